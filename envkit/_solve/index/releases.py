"""Finding the release of a package that is nearest to the installed one, and passes a test."""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._solve.index.pages import Index, Link

MOST_STRIDES = 16  # on each side; a name that was there only briefly can fall between two


def wheels_of(
    index: Index, package: str, platform: str, python: Version | None
) -> dict[Version, Link]:
    """Return one wheel of each release that has one for that Python, or for any, oldest first."""
    try:
        releases = index.releases(package, platform)
    except EnvkitError:  # it has no wheels, or is not on the index
        return {}
    suiting = (
        (version, link)
        for version in sorted(releases)
        for link in releases[version]
        if not python or link.runs_on(python)
    )
    return dict(suiting)


def nearest_release(
    versions: Sequence[Version],
    installed: Version,
    passes: Callable[[Version], bool],
    strides: int = MOST_STRIDES,
) -> Version | None:
    """Step outwards in both directions until a release passes, and then bisect back."""
    passes = functools.cache(passes)
    newer = [version for version in versions if version > installed]
    older = [version for version in reversed(versions) if version < installed]
    steps = itertools.chain(
        *itertools.zip_longest(_strides(newer, strides), _strides(older, strides))
    )
    for stride in filter(None, steps):
        if passes(stride[-1]):
            return stride[bisect.bisect_left(stride, True, key=passes)]
    return None


def _strides(versions: Sequence[Version], most: int) -> Iterator[Sequence[Version]]:
    """Split the releases on one side into runs that grow with their distance."""
    start, length, longest = 0, 1, max(4, len(versions) // most)
    while start < len(versions):
        yield versions[start : start + length]
        start, length = start + length, min(2 * length, longest)
