"""How long-running work tells the user what it is doing."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from envkit._base.files import format_size
from envkit._base.redact import redact

# It is called with a package's name and the bytes that have arrived. None means all of them.
DownloadCallback = Callable[[str, int | None], None]
# It is called with the number of files that are compiled, and the number that there are.
StepCallback = Callable[[int, int], None]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def some_of(items: Sequence[object], most: int = 5, separator: str = ", ") -> str:
    """List the first few items, and say how many more there are."""
    shown, more = separator.join(map(str, items[:most])), len(items) - most
    return f"{shown}{separator.lstrip(',')}and {more:,} more" if more > 0 else shown


class Progress:
    """Progress as plain lines on stderr. The command line extends it with bars."""

    def say(self, text: str) -> None:
        print(redact(text), file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def working(self, text: str) -> Iterator[None]:
        """Show that a step of unknown length is under way."""
        self.say(f"{text}...")
        yield

    @contextlib.contextmanager
    def fetching(self, what: str, sizes: Mapping[str, int]) -> Iterator[DownloadCallback]:
        """Show that packages of these sizes are being installed."""
        total = sum(sizes.values())
        size = format_size(total) if total else "size unknown"
        with self._downloading(what, size, sizes) as on_bytes:
            yield on_bytes
        self.say(f"Installed {what} ({size})")

    @contextlib.contextmanager
    def building(self, name: str, detail: str) -> Iterator[StepCallback]:
        """Show that a package is being compiled, and then how long that took."""
        start = time.monotonic()

        def elapsed() -> str:
            return "{}:{:02}".format(*divmod(int(time.monotonic() - start), 60))

        self.say(f"Building {name} ({detail})...")
        with self._compiling(name, elapsed) as on_step:
            yield on_step
        self.say(f"Built {name} in {elapsed()}")

    @contextlib.contextmanager
    def _compiling(self, name: str, elapsed: Callable[[], str]) -> Iterator[StepCallback]:
        has_ended = threading.Event()

        def every_minute() -> None:  # a build that does not use ninja reports no steps
            while not has_ended.wait(60):
                self.say(f"  {name}: still building after {elapsed()}")

        threading.Thread(target=every_minute, daemon=True).start()
        try:
            yield lambda done, total: self.say(
                f"  {name}: {done} of {total} files after {elapsed()}"
            )
        finally:
            has_ended.set()

    @contextlib.contextmanager
    def _downloading(
        self, what: str, size: str, sizes: Mapping[str, int]
    ) -> Iterator[DownloadCallback]:
        self.say(f"Installing {what} ({size})...")
        yield lambda name, count: None


class Silent(Progress):
    """Progress for a step that is too small a part of the work to be shown."""

    def say(self, text: str) -> None:
        pass
