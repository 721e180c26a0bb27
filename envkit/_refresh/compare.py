"""The differences between one release's record and its wheels."""

from collections.abc import Iterator, Mapping
from typing import Any

from packaging.version import Version

from envkit._recipes.model import Release, Toolkit
from envkit._refresh.build import Build, shown_values
from envkit._refresh.difference import Difference
from envkit._refresh.publication import Publication


def compare(
    publication: Publication, build: Build, toolkits: Mapping[Version, Toolkit]
) -> Iterator[Difference]:
    release, version = publication.nearest, publication.version
    if publication.is_new:
        yield _difference(release, version, "version", None, version)
    else:
        for key, value in shown_values(build, release, toolkits).items():
            if not agrees(key, getattr(release, key), value):
                yield _difference(release, version, key, getattr(release, key), value)
    if build.cuda and build.cuda not in toolkits:
        yield _difference(release, version, "toolkit", None, build.cuda)


def withdrawn(release: Release) -> Difference:
    return _difference(release, release.version, "version", release.version, None)


def agrees(key: str, recorded: Any, published: Any) -> bool:
    if key == "cudnn" and recorded and published:
        # A wheel that shows only the major contradicts no minor.
        return bool(recorded.release[: len(published.release)] == published.release)
    if isinstance(recorded, tuple):
        return set(recorded) == set(published)
    return bool(recorded == published)


def _difference(
    release: Release, version: Version, field: str, recorded: Any, published: Any
) -> Difference:
    return Difference(
        framework=release.framework.name,
        platform=release.platform,
        version=str(version),
        field=field,
        recorded=_as_text(recorded),
        published=_as_text(published),
    )


def _as_text(value: Any) -> str | None:
    if not value:
        return None
    return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
