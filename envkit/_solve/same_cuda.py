"""Keeping the wheels of a framework's maker to the CUDA of the framework beside them.

The usual index has one wheel of each release, whose name and requirements do not show its CUDA.
A constraint cannot rule it out in advance, as `!=1.0` would also rule out the maker's `1.0+cu128`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from envkit._base.settings.vendor import SWITCH, uses_vendor_indexes
from envkit._base.versions import cuda_from_local, parse_version
from envkit._model.catalog import bundled_catalog
from envkit._model.packages import Lock, PipPackage
from envkit._model.releases import Framework, Release
from envkit._plan.identify import known_recipes
from envkit._solve.engines.engine import Unsolvable


@dataclass(frozen=True)
class _Ban:
    """A wheel of the usual index that must not be installed."""

    name: str
    version: Version
    reason: str
    framework: Framework


def resolve_for_one_cuda(
    resolve: Callable[[Sequence[str]], list[PipPackage]],
    limits: Sequence[str],
    platform: str,
    builds: Sequence[Release],
) -> list[PipPackage]:
    """Resolve again until no wheel is for another CUDA. `resolve` takes the limits.

    `builds` are those that come from their makers' own indexes.
    """
    bans: list[_Ban] = []
    while True:
        try:
            packages = resolve([*limits, *(f"{ban.name}!={ban.version}" for ban in bans)])
        except Unsolvable as error:
            if not bans:
                raise
            raise _with_bans_explained(error, bans) from error
        lock = Lock(platform=platform, pip=tuple(packages))
        if not (further := [*_stand_ins(lock, builds), *_other_cudas(lock, builds)]):
            return packages
        bans += further


def _fresh_from_index(lock: Lock, name: str) -> Version | None:
    """Return a package's version if the usual index's wheel of it is about to be installed."""
    for package in lock.pip:
        is_wheel = not (package.url or package.source_only or package.build_need)
        if package.name == name and is_wheel and package.requires is None:
            version = parse_version(package.version)
            return None if not version or version.local else version
    return None


def _stand_ins(lock: Lock, builds: Sequence[Release]) -> Iterator[_Ban]:
    """Yield the usual build of a framework, where the maker's has the same plain version."""
    for release in builds:
        build = release.build
        if build.plain_version and (version := _fresh_from_index(lock, build.dist)):
            yield _Ban(build.dist, version, f"it is not the {build.local} build", release.framework)


def _other_cudas(lock: Lock, builds: Sequence[Release]) -> Iterator[_Ban]:
    catalog = bundled_catalog()
    for companion in catalog.companions.values():
        version = _fresh_from_index(lock, companion.name) if companion.built_for else None
        framework = catalog.frameworks.get(companion.follows or "")
        if not (version and framework and (cuda := _cuda_of(framework, lock, builds))):
            continue
        beside = f"and this {framework.title} is built for CUDA {cuda}"
        built_for = companion.cuda_on_index(version, lock.platform)
        if built_for and not companion.runs_beside(version, built_for, cuda):
            yield _Ban(companion.name, version, f"it needs CUDA {built_for}, {beside}", framework)
        elif companion.lacks_gpu_on_index(version, lock.platform):
            yield _Ban(companion.name, version, f"it has no code for the GPU, {beside}", framework)


def _cuda_of(framework: Framework, lock: Lock, builds: Sequence[Release]) -> Version | None:
    """Return the CUDA of the framework's build, which may have come only as a dependency."""
    version = parse_version(lock.version_of(framework.distributions[0]))
    known = (*builds, *(recipe.release for recipe in known_recipes(bundled_catalog(), lock, None)))
    if version and version.local == "cpu":
        return None
    described = (release.build.cuda for release in known if release.framework == framework)
    return (version and cuda_from_local(version)) or next(described, None)


def _with_bans_explained(error: Unsolvable, bans: Sequence[_Ban]) -> Unsolvable:
    """Add the reasons as hints, which stay with the message and are not read for names to blame."""
    versions: dict[tuple[str, str], list[str]] = {}
    for ban in sorted(bans, key=lambda ban: ban.version):
        versions.setdefault((ban.name, ban.reason), []).append(str(ban.version))
    hints = [
        f"envkit rules out your index's {name} {', '.join(banned)}: {reason}."
        for (name, reason), banned in versions.items()
    ]
    if vendor := bans[0].framework.vendor:
        hints.append(
            f"{vendor.title} has no wheel that could take its place. `--cuda` names another build."
            if uses_vendor_indexes()
            else f"{vendor.title} has builds for other CUDAs, but {SWITCH}=0 rules it out."
        )
    message = "\nhint: ".join([error.message, *hints])
    return Unsolvable(message, error.next_step)
