"""Checks that an import would get Python packages that the framework can work with."""

from collections.abc import Iterator
from dataclasses import dataclass

from packaging.requirements import Requirement

from envkit._base.findings import IMPORT_CRITICAL_PACKAGES, Finding, Severity
from envkit._base.progress import some_of
from envkit._base.remedies import HideUserSite, Require
from envkit._base.versions import exceeded_bounds
from envkit._diagnose.doctor.examination import Examination, fix_command
from envkit._inspect.environment import InstalledPackage
from envkit._inspect.frameworks import InstalledFramework
from envkit._model.catalog import Catalog

_MAX_LISTED = 8


@dataclass(frozen=True)
class Limit:
    """A framework's limit on the version of another package."""

    requirement: Requirement
    reason: str
    is_known_to_break: bool  # rather than only declared


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    broken = [*_exceeded_limits(examination)]
    for package, installed, limit in broken:
        lowest = min(exceeded_bounds(package.version, limit.requirement.specifier))
        is_fatal = package.name in IMPORT_CRITICAL_PACKAGES and (
            limit.is_known_to_break or package.version.major > lowest.major
        )
        wanted = Require(f"{package.name}{limit.requirement.specifier}", limit.reason)
        yield Finding(
            code=IMPORT_CRITICAL_PACKAGES.get(package.name, "dependency-too-new"),
            severity="error" if is_fatal else "warning",
            message=f"{installed.release} needs {wanted.spec}, and this is {package.version}: "
            f"{limit.reason}.",
            evidence=str(package.metadata),
            fix=fix_command(examination),
            remedy=wanted if package.is_replaceable else _hiding(examination, package),
        )
    yield from _shadowing(examination, {package.name for package, _, _ in broken})


def limits_of(installed: InstalledFramework) -> list[Limit]:
    """Return the known caps on a framework's dependencies, then its own vital requirements."""
    limits = [Limit(cap.requirement, cap.reason, True) for cap in installed.release.caps]
    for requirement in installed.requires:
        if requirement.name in IMPORT_CRITICAL_PACKAGES:
            limits.append(Limit(requirement, "that is its own requirement", False))
    return limits


def _exceeded_limits(
    examination: Examination,
) -> Iterator[tuple[InstalledPackage, InstalledFramework, Limit]]:
    """Yield each package that is too new, with the framework and the limit that it exceeds."""
    for installed in examination.frameworks:
        seen = set()
        for limit in limits_of(installed):
            package = examination.packages.get(limit.requirement.name)
            if not package or package.name in seen:
                continue
            if package.from_conda and installed.package.from_conda:
                continue  # conda-forge patches and rebuilds, so the wheels' limits do not apply.
            if exceeded_bounds(package.version, limit.requirement.specifier):
                seen.add(package.name)
                yield package, installed, limit


def _hiding(examination: Examination, package: InstalledPackage) -> HideUserSite | None:
    """Return the remedy for an outside package, unless it would hide a framework's only copy."""
    frameworks = (installed.package for installed in examination.frameworks)
    is_needed = any(
        found.site == "user" and found.name not in examination.shadowed for found in frameworks
    )
    return HideUserSite() if package.site == "user" and not is_needed else None


def _shadowing(examination: Examination, broken: set[str]) -> Iterator[Finding]:
    """Report the outside packages that hide another version, or that are a framework."""
    frameworks = {installed.package.name for installed in examination.frameworks}
    own, critical = examination.shadowed, broken | frameworks
    suspects = [
        package
        for name, package in examination.packages.items()
        if name in frameworks or own.get(name, package).version != package.version
    ]
    for site in ("user", "PYTHONPATH"):
        found = [package for package in suspects if package.site == site]
        if not found:
            continue
        found.sort(key=lambda package: package.name not in critical)
        lines = [
            f"{package} "
            + (f"hides {own[package.name].version}" if package.name in own else "is only there")
            for package in found
        ]
        severity: Severity = "error" if found[0].name in critical & own.keys() else "warning"
        fix = fix_command(examination)
        if site == "PYTHONPATH":
            fix = "Take that folder off PYTHONPATH."
        elif any(package.name not in own for package in found):
            fix = "Set PYTHONNOUSERSITE=1, and install the framework into the environment itself."
        yield Finding(
            code="user-site-shadowing",
            severity=severity,
            message=f"Python imports packages from {found[0].metadata.parent} ahead of the "
            "environment's own.",
            evidence=some_of(lines, _MAX_LISTED, "\n"),
            fix=fix,
            remedy=_hiding(examination, found[0]),
        )
