"""A project's time: the day as of which its unpinned packages are resolved."""

from dataclasses import replace
from datetime import date

from packaging.version import Version

from envkit._model.catalog import Catalog
from envkit._model.package_names import WITH_PKG_RESOURCES
from envkit._model.packages import Pin
from envkit._model.releases import Release
from envkit._model.spec import Cutoff, History

_PKG_RESOURCES_REMOVED = date(2026, 2, 8)


def installer_limits(day: date | None) -> list[Pin]:
    """Return what a cutoff asks of setuptools, to which it does not otherwise apply."""
    reason = "packages of the project's time import pkg_resources, which setuptools 82 removed"
    return [Pin(WITH_PKG_RESOURCES, reason)] if day and day < _PKG_RESOURCES_REMOVED else []


def project_cutoff(catalog: Catalog, release: Release | None, history: History) -> Cutoff | None:
    """Return the cutoff of a project that is built with a release, or None for today."""
    if history.as_of:
        return Cutoff(history.as_of, "as `--as-of` asks")
    if history.is_current:
        return None
    release = history.written_for or release
    superseded = release and _superseded(catalog, release)
    last = history.known_time
    if superseded and not (last and last.day <= superseded.day):
        return replace(superseded, fallback=last)
    return last


def _superseded(catalog: Catalog, release: Release) -> Cutoff | None:
    """Return the day on which the first later minor came out after this one did."""
    firsts: dict[Version, Release] = {}
    releases = catalog.releases_on(release.platform, release.framework.name)
    for known in sorted(releases, key=lambda known: known.released):
        firsts.setdefault(known.minor, known)
    for first in firsts.values():
        if first.minor > release.minor and first.released > firsts[release.minor].released:
            if first.released < release.released:
                return Cutoff(release.released, f"when {release} came out")
            return Cutoff(first.released, f"when {first} ended the era of {release.minor}")
    return None
