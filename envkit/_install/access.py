"""Who may use an environment: any number of commands that read it, or one that changes it.

Both lock the environment's folder. A change also holds a lock file, which other machines see. Each
first takes back what a killed command left, so it never works on half a change.
"""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._base.locks import LOCK_FILE, Busy, being_changed, folder_lock, in_use
from envkit._base.prefix import CHANGE_JOURNAL, REPAIR_JOURNAL, require_built

# An operation may call another, as `fix` calls `doctor`.
_HELD: ContextVar[tuple[Path, ...]] = ContextVar("held", default=())
# Installing or removing a package touches one of these, whichever tool does it.
_SIGNS_OF_CHANGE = (REPAIR_JOURNAL, "conda-meta", "Lib/site-packages/*-info", "lib/py*/*/*-info")


@contextlib.contextmanager
def reading(prefix: Path, *, alone: bool = False) -> Iterator[None]:
    """Keep changes out of an environment, or refuse if one is unfinished.

    A command that may go on to change it reads `alone`, and then needs only `journals_locked`.
    """
    if prefix in _HELD.get():
        yield
        return
    settle(prefix)
    busy = in_use(prefix) if alone else being_changed(prefix)
    with folder_lock(prefix, busy, shared=not alone), _holding(prefix):
        yield


@contextlib.contextmanager
def changing(prefix: Path, *, keep_killed_repair: bool = False) -> Iterator[None]:
    """Keep every other command out of an environment, or refuse if one is at work on it."""
    if prefix in _HELD.get():
        yield
        return
    with folder_lock(prefix, in_use(prefix)), _holding(prefix), journals_locked(prefix):
        if _is_half_changed(prefix):
            from envkit._install.recovery import recover  # slow to import

            _require_owner(prefix)
            recover(prefix, keep_repair=keep_killed_repair)
        yield


def settle(prefix: Path) -> None:
    """Take back what a killed command left. Raise `Busy` if that command is alive."""
    has_lock_file = os.path.exists(prefix / REPAIR_JOURNAL / LOCK_FILE)
    if (has_lock_file and os.access(prefix, os.W_OK)) or _is_half_changed(prefix):
        _require_owner(prefix)
        try:
            with changing(prefix):
                pass
        except Busy:
            raise being_changed(prefix) from None


def journals_locked(prefix: Path) -> contextlib.AbstractContextManager[None]:
    """Hold the lock file of a change. Whoever cannot write it can change nothing either."""
    from envkit._install.journal import Journal  # slow to import

    return Journal(prefix).locked() if os.access(prefix, os.W_OK) else contextlib.nullcontext()


@contextlib.contextmanager
def unchanged(prefix: Path) -> Iterator[None]:
    """Fail if packages change during the block. No lock stops pip, conda or another machine."""
    before = _modification_times(prefix)
    changed = EnvkitError(
        f"{prefix} was changed while envkit was reading it.",
        "Run the command again once that change has finished.",
    )
    try:
        yield
    except (OSError, EnvkitError) as error:
        if _modification_times(prefix) != before:
            raise changed from error
        raise
    if _modification_times(prefix) != before:
        raise changed


def _require_owner(prefix: Path) -> None:
    if not os.access(prefix, os.W_OK):
        raise Busy(
            f"A change to {prefix} is unfinished.",
            "Wait for it to finish. If it was killed, its owner's next command takes it back.",
        )


@contextlib.contextmanager
def _holding(prefix: Path) -> Iterator[None]:
    require_built(prefix)  # `create --force` may have replaced it since it was looked up
    token = _HELD.set((*_HELD.get(), prefix))
    try:
        yield
    finally:
        _HELD.reset(token)


def _is_half_changed(prefix: Path) -> bool:
    if (prefix / CHANGE_JOURNAL).exists():
        return True
    if not (prefix / REPAIR_JOURNAL).exists():
        return False
    from envkit._install.undo_record import read_record, record_paths  # `run` seldom needs them

    with contextlib.suppress(EnvkitError, OSError):  # `fix` says what is wrong with the record
        paths = record_paths(prefix / REPAIR_JOURNAL)
        return bool(paths) and not read_record(paths[-1]).finished
    return False


def _modification_times(prefix: Path) -> dict[Path, int]:
    times = {}
    for path in (prefix, *(path for pattern in _SIGNS_OF_CHANGE for path in prefix.glob(pattern))):
        with contextlib.suppress(FileNotFoundError):
            times[path] = path.stat().st_mtime_ns
    return times
