"""Child processes that cannot outlive the block that started them."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from envkit._errors import EnvkitError

_LINES_SHOWN = 40
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        """The end of what the child said, indented for quoting in an error."""
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()[-_LINES_SHOWN:]
        return "\n".join(f"  {line}" for line in lines or [f"exit status {self.status}"])


def _die_with_parent() -> Callable[[], object] | None:
    """After a SIGKILL, an installer must not go on writing to a prefix that the next run clears."""
    if sys.platform != "linux":
        return None
    import ctypes

    return functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGKILL)


@contextlib.contextmanager
def started(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    on_line: Callable[[str], bool] = lambda line: False,
) -> Iterator[Callable[[], Outcome]]:
    """Start a child and give a function that waits for it.

    `on_line` sees each line of stderr as it comes, and returns True for those it has dealt with.
    """
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as stdout:
        source.write(stdin.encode())
        source.seek(0)
        try:
            process = subprocess.Popen(
                command,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                stdin=source,
                stdout=stdout,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                preexec_fn=_die_with_parent(),
            )
        except OSError as error:
            raise EnvkitError(
                f"Cannot start {command[0]}: {error.strerror}.",
                "Check that it is installed, on a file system that allows programs to run.",
            ) from error
        kept: list[str] = []

        def read_stderr() -> None:
            assert process.stderr
            with process.stderr as lines:
                kept.extend(line for line in lines if not on_line(line.rstrip()))

        def wait() -> Outcome:
            status = process.wait()
            reader.join(timeout=5)  # a grandchild may be holding the pipe open
            stdout.seek(0)
            return Outcome(status, stdout.read().decode(errors="replace"), "".join(kept))

        reader = threading.Thread(target=read_stderr, daemon=True)
        try:
            reader.start()
            yield wait
        finally:
            process.kill()
            process.wait()


def run(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    on_line: Callable[[str], bool] = lambda line: False,
) -> Outcome:
    with started(command, env=env, cwd=cwd, stdin=stdin, on_line=on_line) as wait:
        return wait()
