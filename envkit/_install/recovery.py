"""Taking back a change that failed or was killed, and keeping what the user has done since.

A change's steps go into a journal of their own. One rename takes it away once the last has been
checked, so a journal that is found there belongs to a change that must be recovered.
"""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from envkit._base.files import delete_tree
from envkit._base.prefix import CHANGE_JOURNAL, KEPT_CHANGE, LAYOUT, REPAIR_JOURNAL
from envkit._base.progress import Progress
from envkit._base.signals import uninterrupted
from envkit._install.access import changing
from envkit._install.journal import Journal
from envkit._install.layout import delete_layout, renew_layout
from envkit._install.undo_record import record_paths

MOST_KEPT = 5  # each holds the files that it replaced, which may be a whole CUDA
_CONTINUES = "continues"  # a file in a journal that is a later part of the change before it


@contextlib.contextmanager
def all_or_nothing(prefix: Path, *, keeps: bool = False) -> Iterator[Journal]:
    """Lock an environment, and yield a journal whose steps last only if the block ends well.

    With `keeps`, they can be undone later.
    """
    journal, folder = Journal(prefix, CHANGE_JOURNAL), prefix / CHANGE_JOURNAL
    with changing(prefix):
        try:
            folder.mkdir()
            yield journal
            kept = kept_changes(prefix)
            if keeps and journal.count:
                number = int(kept[-1].name.removeprefix(KEPT_CHANGE)) + 1 if kept else 1
                folder.rename(prefix / REPAIR_JOURNAL / f"{KEPT_CHANGE}{number}")
                _discard(prefix, kept[: 1 - MOST_KEPT])
            else:
                _discard(prefix, [folder])
        finally:
            with uninterrupted():
                _take_back_all(prefix)


def kept_changes(prefix: Path) -> list[Path]:
    """Return the journals of the changes that can be undone, the earliest first."""
    folders = (prefix / REPAIR_JOURNAL).glob(f"{KEPT_CHANGE}*")
    return sorted(folders, key=lambda folder: (len(folder.name), folder.name))


def join_changes(prefix: Path, earlier: Collection[Path]) -> None:
    """Make one change of the journals that have been kept since those `earlier` ones."""
    for folder in [folder for folder in kept_changes(prefix) if folder not in earlier][1:]:
        (folder / _CONTINUES).touch()


def last_change(prefix: Path) -> Iterator[Path]:
    """Yield the journals of the last change that can be undone, the latest first."""
    for folder in reversed(kept_changes(prefix)):
        is_first = not (folder / _CONTINUES).exists()
        yield folder
        if is_first:
            return


def take_back_change(prefix: Path, kept: Path) -> None:
    """Undo a finished change, which one rename turns into one that the next command would undo."""
    with uninterrupted():
        kept.rename(prefix / CHANGE_JOURNAL)
        _take_back_all(prefix)


def forget_changes(prefix: Path) -> None:
    """Give up undoing the earlier changes and repairs, as a later one has overtaken them."""
    with changing(prefix):
        steps = (path.parent for path in record_paths(prefix / REPAIR_JOURNAL))
        _discard(prefix, [*kept_changes(prefix), *steps])


def _discard(prefix: Path, folders: Iterable[Path]) -> None:
    """Move each to where it is deleted, as a journal that lacked some steps would do harm."""
    for folder in folders:
        folder.rename(Journal(prefix).new_stage() / "finished")


def _take_back_all(prefix: Path) -> None:
    journal = Journal(prefix, CHANGE_JOURNAL)
    while journal.count:
        try:
            take_back_last(prefix, journal)
        except OSError:  # on a full disk, only renames still work
            roll_back_last(prefix, journal)
    delete_tree(prefix / CHANGE_JOURNAL)


@contextlib.contextmanager
def undoable(prefix: Path, journal: Journal) -> Iterator[Journal]:
    """Yield the journal of repairs, and take back the block's own steps unless it ends well."""
    count = journal.count
    try:
        yield journal
    except BaseException:
        with uninterrupted():
            while journal.count > count:
                take_back_last(prefix, journal)
        raise


def recover(prefix: Path, *, keep_repair: bool = False) -> None:
    """Bring an environment whose journals are locked to a whole state, and say what was done."""
    with uninterrupted():
        if (prefix / CHANGE_JOURNAL).exists():
            _recover_change(prefix)
        repairs = Journal(prefix)
        if not keep_repair and repairs.is_unfinished:
            repairs.require_undoable()
            take_back_last(prefix, repairs)
            Progress().say(f"An interrupted repair of {prefix} has been taken back.")


def take_back_last(prefix: Path, journal: Journal) -> None:
    """Roll back a journal's last step, but not the edits that were made after it."""
    for copy in journal.reopen():
        Progress().say(f"Your later edits are kept in {copy}.")
    roll_back_last(prefix, journal)


def roll_back_unfinished(prefix: Path, journal: Journal) -> None:
    """Roll back the journal's last change, if it is not finished."""
    if journal.is_unfinished:
        roll_back_last(prefix, journal)


def roll_back_last(prefix: Path, journal: Journal) -> None:
    journal.require_inside([prefix / LAYOUT / "stamp"])
    delete_layout(prefix)  # it is not saved, as it follows from the rest
    journal.roll_back()
    renew_layout(prefix)
    journal.forget()


def _recover_change(prefix: Path) -> None:
    journal = Journal(prefix, CHANGE_JOURNAL)
    steps, obstacles = journal.count, journal.obstacles()
    if journal.is_unfinished:
        journal.require_undoable()
    if journal.is_half_done:
        take_back_last(prefix, journal)
    while journal.count and not obstacles:
        take_back_last(prefix, journal)
    # In one rename, as a journal that lacked some of its steps would be rolled back in part.
    delete_tree((prefix / CHANGE_JOURNAL).rename(Journal(prefix).new_stage() / "recovered"))
    if obstacles:
        Progress().say(
            f"An interrupted change to {prefix} stays, since taking it back would harm what you "
            f"have done since: {'; '.join(obstacles)}. Its checks did not finish, so run "
            "`envkit doctor`."
        )
    elif steps:
        Progress().say(f"An interrupted change to {prefix} has been taken back.")
