"""Whether several frameworks, and their companions, can share one CUDA."""

import itertools
from collections.abc import Iterator, Sequence

from packaging.version import Version

from envkit._base.findings import Code, Finding
from envkit._model.catalog import Catalog
from envkit._model.companions import Companion, Suitable
from envkit._model.releases import Release, Toolkit
from envkit._model.stack import Stack, common_pythons


def same_library_names(built: Toolkit, other: Toolkit) -> bool:
    """Return whether `other` has every library of `built` under the same name."""
    return built.libraries.items() <= other.libraries.items()


def accepts_cudnn(release: Release, version: Version) -> bool:
    if release.build.cudnn is None or version.major != release.build.cudnn.major:
        return False
    if release.needs_same_cudnn_minor:
        return version.minor == release.build.cudnn.minor
    return version >= release.build.cudnn


def provider_among(releases: Sequence[Release]) -> Release | None:
    """Return the release whose own wheels of CUDA are then everybody's."""
    pinning = [release for release in releases if release.pins_its_cuda]
    # One that carries its CUDA inside has none to offer, unless it is alone.
    is_alone = len(pinning) == len(releases)
    return next((release for release in pinning if release.build.libraries or is_alone), None)


def conflict(catalog: Catalog, releases: Sequence[Release]) -> Finding | None:
    """Return why these builds cannot be in one environment, on any machine."""
    for first, second in itertools.combinations(releases, 2):
        if code := _conflict_of_pair(catalog, first, second):
            name, key = ("CUDA", "cuda") if code == "cuda-mismatch" else ("cuDNN", "cudnn")
            versions = [getattr(release.build, key) for release in (first, second)]
            return Finding(
                code=code,
                message=f"{first} is built for {name} {versions[0]} and {second} for {name} "
                f"{versions[1]}, so they cannot share an environment's libraries.",
            )
    if len(releases) > 1 and not common_pythons(releases):
        names = " and ".join(map(str, releases))
        return Finding(code="pin-conflict", message=f"No Python has wheels of both {names}.")
    return None


def _conflict_of_pair(catalog: Catalog, *pair: Release) -> Code | None:
    # The one that cannot move comes last: that which pins its CUDA, or else the later.
    guest, host = sorted(
        pair, key=lambda release: (release.pins_its_cuda, release.build.cuda or Version("0"))
    )
    if not (guest.build.cuda and guest.build.cudnn and host.build.cuda and host.build.cudnn):
        return None
    if guest.build.cuda.major != host.build.cuda.major:
        return "cuda-mismatch"
    if host.build.libraries:
        wanted, offered = (catalog.toolkits[cuda] for cuda in (guest.build.cuda, host.build.cuda))
        is_too_old = offered.version < wanted.version and not guest.framework.accepts_earlier_cuda
        if is_too_old or guest.pins_its_cuda or not same_library_names(wanted, offered):
            return "cuda-mismatch"
    cudnn = host.build.cudnn if host.pins_its_cuda else max(guest.build.cudnn, host.build.cudnn)
    return None if all(accepts_cudnn(release, cudnn) for release in pair) else "cudnn-mismatch"


def companions_of(catalog: Catalog, stack: Stack) -> Iterator[tuple[Companion, Suitable | None]]:
    """Yield each companion that the stack has a bearing on, with the versions that suit it."""
    releases = {release.framework.name: release for release in stack.releases}
    for companion in catalog.companions.values():
        if companion.follows is None and releases and not stack.is_without_cuda:
            yield companion, companion.suitable(None, stack.cuda, stack.cudnn_version)
        elif release := releases.get(companion.follows or ""):
            build = release.build
            yield companion, companion.suitable(release.version, build.cuda, build.cudnn)


def what_it_follows(companion: Companion, stack: Stack) -> str:
    """Return the part of a stack that decides a companion's version, as a phrase."""
    for release in stack.releases:
        if release.framework.name == companion.follows:
            return (
                f"{release} with CUDA {release.build.cuda}" if companion.by_cuda else str(release)
            )
    return f"CUDA {stack.cuda}"


def companion_problems(catalog: Catalog, stack: Stack) -> Iterator[Finding]:
    """Yield a finding for each companion that was asked for, and that the stack cannot serve."""
    asked = stack.request.companions
    for companion, suitable in companions_of(catalog, stack) if asked else ():
        for name in sorted(asked.intersection(companion.names)):
            leader = what_it_follows(companion, stack)
            if suitable is None:
                message = f"No release of {name} works with {leader}."
                yield Finding(code="companion-mismatch", message=message)
            elif name not in (companion.name, suitable.dist):
                yield Finding(
                    code="companion-mismatch",
                    message=f"{name} is not built for {leader}.",
                    fix=f"Ask for `{companion.name}`, which here means {suitable.dist}.",
                )
