"""Where each version of a package applies, in a poetry.lock that lists several and no markers.

Before format 2.1, Poetry solved again when it installed. It took the newest locked version that the
Python allows, and that the project and the other packages do there.
"""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._formats.project.draft import Draft
from envkit._formats.project.pyproject import (
    PyprojectReader,
    poetry_entry,
    poetry_tables,
    python_marker,
)
from envkit._model.catalog import bundled_catalog
from envkit._model.platforms import markers_for_minor, platforms
from envkit._model.project import Entry, Location

_NOWHERE = "python_version < '0'"


def fork_markers(lock: Path, packages: Sequence[dict[str, Any]]) -> dict[int, str]:
    """Return a marker for each package that shares its name, by its position in the lock."""
    positions = defaultdict[str, list[int]](list)
    for index, package in enumerate(packages):
        positions[canonicalize_name(package["name"])].append(index)
    forked = {name: indexes for name, indexes in positions.items() if len(indexes) > 1}
    if not forked:
        return {}
    needs = defaultdict[str, list[Entry]](list)
    for need in (*_projects_needs(lock), *_needs_among(lock, packages, set(forked))):
        needs[need.name].append(need)
    pythons = {python for release in bundled_catalog().releases for python in release.build.python}
    places: dict[int, list[str]] = {index: [] for indexes in forked.values() for index in indexes}
    for platform, facts in platforms().items():
        system = [
            f"{key} == {facts.markers[key]!r}" for key in ("sys_platform", "platform_machine")
        ]
        for python in sorted(pythons):
            values = markers_for_minor(platform, python)
            for name, indexes in forked.items():
                usable = {
                    Version(packages[index]["version"]): index
                    for index in indexes
                    if _suits(packages[index], needs[name], values)
                }
                if usable:
                    place = " and ".join([*system, f"python_version == '{python}'"])
                    places[usable[max(usable)]].append(place)
    return {index: " or ".join(found) or _NOWHERE for index, found in places.items()}


def _suits(package: dict[str, Any], needs: Sequence[Entry], values: dict[str, str]) -> bool:
    pythons = python_marker(package.get("python-versions", ""))
    return (not pythons or Marker(pythons).evaluate(values)) and all(
        need.specifier.contains(package["version"], prereleases=True)
        for need in needs
        if not need.marker or need.marker.evaluate(values)
    )


def _projects_needs(lock: Path) -> list[Entry]:
    manifest, draft = lock.with_name("pyproject.toml"), Draft()
    with contextlib.suppress(UsageError):  # it is absent, or its own reading reports the fault
        PyprojectReader(manifest, draft.read(manifest), draft).read()
    return draft.entries


def _needs_among(lock: Path, packages: Sequence[dict[str, Any]], forked: set[str]) -> list[Entry]:
    """Return what the packages with one version require of those with several."""
    needs = []
    for package in packages:
        if canonicalize_name(package["name"]) in forked:
            continue
        for name, value in package.get("dependencies", {}).items():
            for table in poetry_tables(value):
                # No specifier can say "or", so such a limit is left to the solver.
                is_plain = not table.get("optional") and "|" not in table.get("version", "")
                if is_plain and canonicalize_name(name) in forked:
                    needs.append(poetry_entry(name, table, Location(lock, 1)))
    return needs
