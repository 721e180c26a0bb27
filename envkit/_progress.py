"""Progress on stderr: bars on a terminal, plain lines anywhere else."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from envkit._disk import format_size
from envkit._redact import redact

if TYPE_CHECKING:
    import rich.progress

# Tells that this many bytes of the named package have arrived; None means all of them.
Arrival = Callable[[str, int | None], None]


class Progress:
    def __init__(self, bars: "rich.progress.Progress | None" = None) -> None:
        self._bars = bars

    def say(self, text: str) -> None:
        print(redact(text), file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def working(self, text: str) -> Iterator[None]:
        if self._bars is None:
            self.say(f"{text}...")
            yield
            return
        task = self._bars.add_task(text, total=None, size="")
        try:
            yield
        finally:
            self._bars.remove_task(task)

    @contextlib.contextmanager
    def fetching(self, what: str, sizes: Mapping[str, int]) -> Iterator[Arrival]:
        total = sum(sizes.values())
        size = format_size(total) if total else "size unknown"
        bars, arrived = self._bars, dict.fromkeys(sizes, 0)
        if bars is None:
            self.say(f"Installing {what} ({size})...")
            yield lambda name, count: None
        else:
            task = bars.add_task(f"Installing {what}", total=total or None, size=size)

            def arrival(name: str, count: int | None) -> None:
                arrived[name] = sizes.get(name, 0) if count is None else count
                done = min(sum(arrived.values()), total - 1)  # linking is still to come
                bars.update(task, completed=done, size=f"{format_size(max(done, 0))} of {size}")

            yield arrival
            bars.remove_task(task)
        self.say(f"Installed {what} ({size})")


@contextlib.contextmanager
def open_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Progress()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.TextColumn("{task.fields[size]}"),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False
    ) as bars:
        yield Progress(bars)
