"""Making a change of several steps whole or not at all, even if envkit is killed.

The steps go into a journal of their own. One rename takes it away once the last has been checked,
so a journal that is found there belongs to a change that must be rolled back.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from envkit._base.files import delete_tree
from envkit._base.prefix import CHANGE_JOURNAL
from envkit._base.progress import Progress
from envkit._base.signals import uninterrupted
from envkit._install.apply import roll_back_last, roll_back_unfinished
from envkit._install.journal import Busy, Journal


@contextlib.contextmanager
def all_or_nothing(prefix: Path) -> Iterator[Journal]:
    """Lock an environment, and yield a journal whose steps last only if the block ends well."""
    repairs, folder = Journal(prefix), prefix / CHANGE_JOURNAL
    with repairs.locked():
        _roll_back(prefix)
        if (last := repairs.last()) and not last.finished:  # a killed `fix` left it
            repairs.require_undoable()
            roll_back_unfinished(prefix, repairs)
        try:
            folder.mkdir()
            yield Journal(prefix, CHANGE_JOURNAL)
            folder.rename(repairs.new_stage() / "finished")
        finally:
            with uninterrupted():
                _roll_back(prefix)


def restore_after_kill(prefix: Path, progress: Progress) -> None:
    """Roll back a change whose envkit was killed. One that is still under way is left to finish."""
    if not os.access(prefix, os.W_OK):
        progress.say(f"A change to {prefix} is unfinished. Its owner's next command takes it back.")
        return
    with contextlib.suppress(Busy), Journal(prefix).locked(), uninterrupted():
        journal = Journal(prefix, CHANGE_JOURNAL)
        steps = journal.count
        journal.require_undoable()
        _roll_back(prefix)
        if steps:
            progress.say(f"An interrupted change to {prefix} has been taken back.")


def _roll_back(prefix: Path) -> None:
    journal = Journal(prefix, CHANGE_JOURNAL)
    while journal.count:
        roll_back_last(prefix, journal)
    delete_tree(prefix / CHANGE_JOURNAL)
