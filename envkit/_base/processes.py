"""Child processes that cannot outlive the block that started them."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from envkit._base.errors import EnvkitError

_LINES_SHOWN = 40
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class ProcessResult:
    status: int
    stdout: str
    stderr: str

    @property
    def error_output(self) -> str:
        """The end of the child's output, indented for quoting in an error."""
        output = self.stderr.strip() or self.stdout.strip()
        return quoted_output(output or f"exit status {self.status}")


def quoted_output(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.strip().splitlines()[-_LINES_SHOWN:])


class Stop(Exception):
    """Raised by an `on_line` to have the child killed."""


class Child:
    """A running child process, whose stderr is read as it comes."""

    def __init__(
        self, process: "subprocess.Popen[str]", stdout: IO[bytes], on_line: Callable[[str], bool]
    ) -> None:
        self._process, self._stdout = process, stdout
        self._stderr: list[str] = []
        self._reader = threading.Thread(target=self._read_stderr, args=(on_line,), daemon=True)
        self._reader.start()

    def ends_within(self, seconds: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode is not None

    def send(self, line: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):  # it has ended, and `wait` says why
            print(line, file=self._process.stdin, flush=True)

    def receive(self) -> str | None:
        """Return the next whole line of stdout, or None if the child has ended."""
        assert self._process.stdout
        line = self._process.stdout.readline()
        return line if line.endswith("\n") else None

    def wait(self) -> ProcessResult:
        status = self._process.wait()
        self._reader.join(timeout=5)  # a grandchild may be holding the pipe open
        self._stdout.seek(0)
        return ProcessResult(
            status, self._stdout.read().decode(errors="replace"), "".join(self._stderr)
        )

    def _read_stderr(self, on_line: Callable[[str], bool]) -> None:
        pipe = self._process.stderr or self._process.stdout
        assert pipe
        with pipe as lines:
            try:
                self._stderr.extend(line for line in lines if not on_line(line.rstrip()))
            except Stop:
                self._process.kill()


def _kill_with_parent() -> Callable[[], None] | None:
    """After a SIGKILL, an installer must not go on writing to a prefix that the next run clears."""
    if sys.platform != "linux":
        return None
    import ctypes

    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def in_child() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:  # it was killed since the fork, so no signal will come
            os._exit(1)

    return in_child


@contextlib.contextmanager
def started(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    on_line: Callable[[str], bool] = lambda line: False,
    as_job: bool = False,
    converses: bool = False,
) -> Iterator[Child]:
    """Start a command, and kill it when the block ends.

    `on_line` sees each line of stderr as it comes, and returns True if it has dealt with it.
    With `as_job` it sees stdout as well, and whatever the command has started is killed with it.
    A child that `converses` gets its input from `send`, and gives its output to `receive`.
    """
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as stdout:
        source.write(stdin.encode())
        source.seek(0)
        try:
            process = subprocess.Popen(
                command,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                stdin=subprocess.PIPE if converses else source,
                stdout=subprocess.PIPE if as_job or converses else stdout,
                stderr=subprocess.STDOUT if as_job else subprocess.PIPE,
                start_new_session=as_job,
                encoding="utf-8",
                errors="replace",
                preexec_fn=_kill_with_parent(),
            )
        except OSError as error:
            raise EnvkitError(
                f"Cannot start {command[0]}: {error.strerror}.",
                "Check that it is installed, on a file system that allows programs to run.",
            ) from error
        try:
            yield Child(process, stdout, on_line)
        finally:
            if as_job:
                _end_group(process)
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout) if converses else ()):
                with contextlib.suppress(OSError):  # it did not read all that was sent
                    pipe.close()


def _end_group(process: "subprocess.Popen[str]") -> None:
    """Ask first, since ninja gives each compiler a group of its own, which only it can end."""
    if sys.platform == "win32":
        return
    with contextlib.suppress(OSError):  # they have all ended
        os.killpg(process.pid, signal.SIGTERM)
        for _ in range(20):
            process.poll()
            os.killpg(process.pid, 0)
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)


def run(
    command: Sequence[str | Path], *, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> ProcessResult:
    """Run a command to its end. The arguments are those of `started`."""
    with started(command, env=env, cwd=cwd) as child:
        return child.wait()
