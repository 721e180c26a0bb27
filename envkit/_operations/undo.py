"""`undo`: take back an environment's last change or repair, from its journal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._install.access import changing
from envkit._install.guards import require_writable
from envkit._install.journal import Journal
from envkit._install.recovery import last_change, take_back_change
from envkit._install.undo_record import PackageChange
from envkit._operations.fix import undo as undo_repair


@dataclass(frozen=True, kw_only=True)
class Undone:
    """What an undo takes back."""

    packages: Sequence[PackageChange] = ()  # as the undo changes them
    files: Sequence[Path] = ()  # a project's
    kept: Sequence[Path] = ()  # copies of the files that were edited since


def time_of_last_change(prefix: Path) -> float:
    """Return when the last change or repair that can be undone was made, or 0."""
    return max(journal.time for journal in (Journal(prefix), *_journals(prefix).values()))


def undo(prefix: Path, *, dry_run: bool) -> Undone | None:
    """Take back whichever came last. It needs no network."""
    with changing(prefix, keep_killed_repair=True):
        journals = _journals(prefix)
        if all(journal.time < Journal(prefix).time for journal in journals.values()):
            repair = undo_repair(prefix, dry_run=dry_run)
            if repair is None:
                return None
            return Undone(packages=_reversed(repair.record.packages), kept=repair.kept)
        records = [record for journal in journals.values() for record in journal.records]
        for folder, journal in journals.items():
            if obstacles := journal.obstacles():
                raise EnvkitError(
                    "Undoing the last change would harm what has been done since: "
                    f"{'; '.join(obstacles)}.",
                    "Take back that installation first, and run the command again.",
                )
            if dry_run:
                break
            require_writable(prefix)
            take_back_change(prefix, folder)
        return Undone(packages=_reversed([change for own in records for change in own.packages]))


def _journals(prefix: Path) -> dict[Path, Journal]:
    return {
        folder: Journal(prefix, str(folder.relative_to(prefix))) for folder in last_change(prefix)
    }


def _reversed(changes: Sequence[PackageChange]) -> list[PackageChange]:
    return [
        replace(change, before=change.after, after=change.before, reason="") for change in changes
    ]
