"""The project's time: the day as of which its unpinned packages are resolved."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timezone
from pathlib import Path

from packaging.version import Version

from envkit import _child
from envkit._recipes.catalog import Catalog
from envkit._recipes.model import Release


@dataclass(frozen=True)
class Moment:
    day: date
    reason: str


def project_time(
    catalog: Catalog, release: Release, as_of: date | None, committed: date | None
) -> Moment | None:
    """None for the present."""
    if as_of:
        return Moment(as_of, "as `--as-of` asks")
    era = _end_of_era(catalog, release)
    if committed and not (era and era.day < committed):
        return Moment(committed, "the day of the file's last commit")
    return era


def _end_of_era(catalog: Catalog, release: Release) -> Moment | None:
    """The day of the first later minor to come out after this one did."""
    firsts: dict[Version, Release] = {}
    for other in sorted(catalog.releases, key=lambda each: each.released):
        if (other.framework.name, other.platform) == (release.framework.name, release.platform):
            firsts.setdefault(other.minor, other)
    for other in firsts.values():
        if other.minor > release.minor and other.released > firsts[release.minor].released:
            if other.released < release.released:
                return Moment(release.released, f"when {release} came out")
            return Moment(other.released, f"when {other} ended the era of {release.minor}")
    return None


def last_commit(files: Iterable[Path]) -> date | None:
    git = shutil.which("git")
    return max((day for file in files if git and (day := _committed(git, file))), default=None)


def _committed(git: str, file: Path) -> date | None:
    file = file.resolve()
    # Plumbing, which runs no program that a downloaded repository's own settings name.
    command = ["-c", "core.fsmonitor=false", "--literal-pathspecs", "rev-list", "-1"]
    outcome = _child.run(
        [git, "-C", file.parent, *command, "--format=%at", "HEAD", "--", file.name],
        env={"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""},
    )
    try:
        return datetime.fromtimestamp(int(outcome.stdout.split()[-1]), timezone.utc).date()
    except (IndexError, ValueError, OverflowError, OSError):
        return None  # not in a repository, or never committed
