"""Running a command in an environment, activated as conda would, but without conda."""

import contextlib
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from envkit._base.signals import on_stop
from envkit._formats.pinned import mend_pinned
from envkit._inspect.activation import activated_path, activation_variables, hooks_folder

# The command is held in the arguments of the outer script, where no hook's `set --` can reach it.
_SOURCE_HOOKS = """
activate() { for hook in "$1"/*.sh; do [ ! -f "$hook" ] || . "$hook"; done; }
activate "$1" >&2 </dev/null
shift
exec "$@"
"""
_WATCHED_BYTES = 1 << 20  # far more than the longest traceback
_LINGER_SECONDS = 2  # a program that the command leaves running holds its pipes open


def activated_command(prefix: Path, command: Sequence[str | Path]) -> list[str]:
    """Return the command, wrapped so that it runs after the environment's activation hooks."""
    program, *arguments = map(str, command)
    if os.name == "nt":  # where the hooks' work is in `activation_variables`
        return [shutil.which(program, path=activated_path(prefix)) or program, *arguments]
    shell = shutil.which("bash") or "/bin/sh"  # many packages' hooks assume bash
    return [shell, "-c", _SOURCE_HOOKS, "envkit", str(hooks_folder(prefix)), program, *arguments]


def run_activated(
    prefix: Path, command: Sequence[str | Path], variables: dict[str, str] | None = None
) -> int:
    """Run a command on this terminal, and return its exit status as a shell would."""
    return _wait_for(_start(prefix, command, variables or {}))


def run_watched(
    prefix: Path, command: Sequence[str], *, cwd: Path | None = None, keeps_stdout: bool = True
) -> tuple[int, str]:
    """Run a command and pass its output on. Return its exit status, and the end of that output."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = _start(prefix, command, {"PYTHONUNBUFFERED": "1"}, cwd=cwd, **pipes)
    tail = bytearray()

    def pass_on(pipe: IO[bytes], descriptor: int) -> None:
        with pipe, open(descriptor, "wb", closefd=False) as stream, contextlib.suppress(OSError):
            while chunk := os.read(pipe.fileno(), 1 << 16):
                tail.extend(chunk)
                del tail[:-_WATCHED_BYTES]
                stream.write(chunk)
                stream.flush()

    streams = ((process.stdout, 1 if keeps_stdout else 2), (process.stderr, 2))
    threads = [threading.Thread(target=pass_on, args=stream, daemon=True) for stream in streams]
    for thread in threads:
        thread.start()
    status = _wait_for(process)
    for thread in threads:
        thread.join(_LINGER_SECONDS)
    return status, tail.decode(errors="replace")


def _start(
    prefix: Path, command: Sequence[str | Path], variables: dict[str, str], **options: Any
) -> subprocess.Popen[bytes]:
    mend_pinned(prefix)
    environment = {**os.environ, **activation_variables(prefix), **variables}
    # Descriptors stay open, for the shell's `<(...)` and a scheduler's own.
    return subprocess.Popen(
        activated_command(prefix, command), env=environment, close_fds=False, **options
    )


def _wait_for(process: subprocess.Popen[bytes]) -> int:
    def forward(number: int) -> None:
        # A terminal tells the child itself.
        if number != signal.SIGINT or not (os.isatty(0) or os.name == "nt"):
            process.send_signal(number)

    with on_stop(forward):
        status = process.wait()
    return 128 - status if status < 0 else status
