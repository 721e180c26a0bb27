"""Checks that the packages which are tied to a framework, or to its CUDA, suit it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.findings import Finding, Severity
from envkit._base.remedies import Require
from envkit._base.versions import agree, cuda_from_local, without_local
from envkit._diagnose.doctor.examination import Examination, fix_command, pip_command
from envkit._inspect.binaries import read_elf
from envkit._inspect.environment import InstalledPackage
from envkit._inspect.frameworks import InstalledFramework
from envkit._inspect.origins import origin_of
from envkit._model.catalog import Catalog
from envkit._model.companions import Companion, Suitable

# A wheel's own copy has a hash in its name, as in libcudart.782fcab0.so.11.0.
_CUDA_RUNTIME = re.compile(r"lib(?:cudart|nvrtc)\S*?\.so\.(?:((?:9|10)\.\d)|(\d+))")


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """An installed companion that does not suit what it follows."""

    package: InstalledPackage
    leader: InstalledPackage | None  # None where it follows only CUDA
    reason: str
    suitable: Suitable | None  # None where no release would do
    severity: Severity


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    for found in mismatches(catalog, examination):
        remove = pip_command(examination, "uninstall", found.package.name)
        yield Finding(
            code="companion-mismatch",
            severity=found.severity,
            message=found.reason,
            evidence=str(found.package.metadata),
            fix=fix_command(examination)
            if found.suitable
            else f"Use another release of the framework, or do without it: {remove}",
            remedy=_replacement(found),
        )


def _replacement(found: Mismatch) -> Require | None:
    if not (found.suitable and found.package.is_replaceable):
        return None
    # CuPy's builds have different names and the same files, so the old one has to go.
    old = None if found.suitable.dist == found.package.name else found.package.name
    reason = f"it must suit {found.leader or 'the CUDA in use'}"
    return Require(found.suitable.requirement, reason, replaces=old)


def mismatches(catalog: Catalog, examination: Examination) -> list[Mismatch]:
    """Return the mismatches in the data's order, in which a leader comes before its followers."""
    found: dict[str, Mismatch] = {}
    for companion in catalog.companions.values():
        for package in filter(None, map(examination.packages.get, companion.names)):
            if mismatch := _mismatch(catalog, examination, companion, package, found):
                found[package.name] = mismatch
    return [*found.values()]


def _mismatch(
    catalog: Catalog,
    examination: Examination,
    companion: Companion,
    package: InstalledPackage,
    earlier: Mapping[str, Mismatch],
) -> Mismatch | None:
    leader, framework = _leader(catalog, examination, companion)
    if not (leader if companion.follows else framework):
        return None
    if package.from_conda and (leader is None or leader.from_conda):
        return None  # conda has matched them
    cuda = framework.cuda if framework else None
    cudnn = framework.release.build.cudnn if framework and cuda else None
    suitable = companion.suitable(leader.version if leader else None, cuda, cudnn)
    subject = " with ".join(filter(None, (str(leader or ""), _cuda_phrase(companion, cuda))))

    def because(reason: str, wanted: Suitable | None) -> Mismatch:
        severity = companion.severity if wanted else "error"
        return Mismatch(
            package=package, leader=leader, reason=reason, suitable=wanted, severity=severity
        )

    if suitable is None:
        return because(f"No release of {package.name} works with {subject}.", None)
    specifier = suitable.specifier
    if leader and (moving := earlier.get(leader.name)) and moving.suitable:
        specifier, subject = moving.suitable.specifier, f"the {leader.name} that is needed"
    elif leader:
        specifier &= _declared(examination, leader, package)
    suitable = Suitable(suitable.dist, specifier)
    is_built_here = package.name == companion.name  # CuPy from source has the bare name
    if not _is_within(package, specifier) or not (is_built_here or package.name == suitable.dist):
        return because(f"{subject} needs {suitable.requirement}, and this is {package}.", suitable)
    if leader and not _is_within(leader, needed := _declared(examination, package, leader)):
        return because(f"{package} needs {leader.name}{needed}, and this is {leader}.", suitable)
    built = _built_for(companion, package, examination.environment.platform) if cuda else None
    if cuda and built and not companion.runs_beside(package.version, built, cuda):
        message = f"{package} is built for CUDA {built}, and {leader} for CUDA {cuda}."
        return because(message, suitable)
    return None


def _leader(
    catalog: Catalog, examination: Examination, companion: Companion
) -> tuple[InstalledPackage | None, InstalledFramework | None]:
    """Return the package that a companion follows, and the framework whose CUDA counts for it."""
    packages, on_gpu = examination.packages, examination.gpu_frameworks
    if companion.follows is None:
        return None, next(iter(on_gpu), None)
    known = catalog.frameworks.get(companion.follows)
    names = known.distributions if known else [companion.follows]
    own = (installed for installed in on_gpu if installed.release.framework is known)
    return next(filter(None, map(packages.get, names)), None), next(own, None)


def _cuda_phrase(companion: Companion, cuda: Version | None) -> str | None:
    return f"CUDA {cuda}" if cuda and (companion.by_cuda or companion.distributions) else None


def _declared(
    examination: Examination, package: InstalledPackage, other: InstalledPackage
) -> SpecifierSet:
    """Return the versions of another package that one's own metadata asks for."""
    applying = filter(examination.environment.applies, package.requirements)
    limits = (str(without_local(need.specifier)) for need in applying if need.name == other.name)
    return SpecifierSet(",".join(limits))


def _is_within(package: InstalledPackage, specifier: SpecifierSet) -> bool:
    # A nightly or a build from source counts as the release that it leads to.
    return specifier.contains(package.version.base_version) or package.version in specifier


def _built_for(companion: Companion, package: InstalledPackage, platform: str) -> Version | None:
    """Return the CUDA of a wheel that the framework's maker builds for several."""
    if package.from_conda or not companion.built_for:
        return None
    if tagged := cuda_from_local(package.version):
        return tagged
    is_usual = not (package.version.local or origin_of(package).url)
    listed = companion.cuda_on_index(package.version, platform) if is_usual else None
    # Its libraries outrank the data, but from CUDA 11 their names show only the major.
    linked = _linked_cuda(package)
    return linked if linked and not agree(linked, listed) else listed


def _linked_cuda(package: InstalledPackage) -> Version | None:
    for elf in filter(None, map(read_elf, package.libraries)):
        if runtime := _CUDA_RUNTIME.search(" ".join(elf.needed)):
            return Version(runtime[1] or runtime[2])
    return None
