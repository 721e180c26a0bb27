"""`run` and `shell`: using an environment, with or without conda."""

import sys
from collections.abc import Sequence
from pathlib import Path

from envkit._base.locks import Busy
from envkit._install.access import settle
from envkit._install.launch import run_activated


def run(prefix: Path, command: Sequence[str]) -> int:
    """Run a command in an activated environment, and return its exit status."""
    _settle_or_warn(prefix)
    return run_activated(prefix, command)


def shell(prefix: Path) -> int:
    """Open the user's shell in an activated environment, and return its exit status."""
    from envkit._install.shell import open_shell  # which `run` does not need

    _settle_or_warn(prefix)
    return open_shell(prefix)


def _settle_or_warn(prefix: Path) -> None:
    """Like activation, a command takes no lock: it may run for days, or be a part of the change."""
    try:
        settle(prefix)
    except Busy as busy:
        print(f"warning: {busy.message} Its packages may change at any moment.", file=sys.stderr)
