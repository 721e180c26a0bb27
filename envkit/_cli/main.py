"""Dispatch, and the one place where errors become messages and exit statuses."""

import errno
import importlib
import os
import sys
from collections.abc import Sequence

from envkit._cli.parser import parse
from envkit._errors import EnvkitError


def run(argv: Sequence[str] | None, prog: str = "envkit") -> int:
    try:
        arguments = parse(argv, prog)
    except SystemExit as stop:
        return int(stop.code or 0)
    # Only now, since `--help` needs neither.
    from envkit._redact import redact
    from envkit._signals import interruptible

    try:
        with interruptible():
            module = importlib.import_module(f"envkit._cli.commands.{arguments.command}")
            status = int(module.execute(arguments))
            sys.stdout.flush()
            return status
    except KeyboardInterrupt as stop:
        print("envkit: interrupted", file=sys.stderr)
        return int(getattr(stop, "exit_status", 130))
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if os.getenv("ENVKIT_DEBUG"):
            raise
        told = _told(error)
        print(f"envkit: {redact(str(told))}", file=sys.stderr)
        return told.exit_status


def _told(error: Exception) -> EnvkitError:
    if isinstance(error, EnvkitError):
        return error
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return EnvkitError(
                message, "`envkit clean` frees the caches; ENVKIT_CACHE_DIR moves them."
            )
        return EnvkitError(message, "Check that path and its permissions, and try again.")
    return EnvkitError(
        f"Internal error: {type(error).__name__}: {error}",
        "Please report it, with the output of the same command under ENVKIT_DEBUG=1.",
    )
