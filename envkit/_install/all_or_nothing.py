"""Making a change of several steps whole or not at all, even if envkit is killed.

The steps go into a journal of their own. One rename takes it away once the last has been checked,
so a journal that is found there belongs to a change that must be recovered.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from envkit._base.files import delete_tree
from envkit._base.prefix import CHANGE_JOURNAL
from envkit._base.signals import uninterrupted
from envkit._install.access import changing
from envkit._install.journal import Journal
from envkit._install.recovery import roll_back_last, take_back_last


@contextlib.contextmanager
def all_or_nothing(prefix: Path) -> Iterator[Journal]:
    """Lock an environment, and yield a journal whose steps last only if the block ends well."""
    journal, folder = Journal(prefix, CHANGE_JOURNAL), prefix / CHANGE_JOURNAL
    with changing(prefix):
        try:
            folder.mkdir()
            yield journal
            folder.rename(Journal(prefix).new_stage() / "finished")
        finally:
            with uninterrupted():
                while journal.count:
                    try:
                        take_back_last(prefix, journal)
                    except OSError:  # on a full disk, only renames still work
                        roll_back_last(prefix, journal)
                delete_tree(folder)
