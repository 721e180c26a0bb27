"""Keeping packages from overwriting each other: conda's and pip's, or two with one module."""

from collections.abc import Sequence

from packaging.version import Version

from envkit._model.environment import Plan
from envkit._model.graph import closure
from envkit._model.modules import known_modules
from envkit._model.package_names import INSTALLERS, framework_named
from envkit._model.packages import Lock, PipPackage, name_of, pip_name
from envkit._solve.project.candidates import Candidates, Rejection

_BASE = {"python", "pip"}  # nearly every package depends on these


def avoid_clashes(candidates: Sequence[Candidates], plan: Plan, lock: Lock) -> bool:
    """Move to PyPI the conda packages that need one of pip's. Return whether any was moved."""
    wheels = {package.name for package in lock.pip} - INSTALLERS
    planned = {pin.name for pin in plan.conda}
    clashing = {
        name_of(package.name)
        for package in lock.conda
        if package.is_python_package
        if (name := pip_name(package.name)) in wheels or framework_named(name)
        if name_of(package.name) not in planned
    }
    needs = {
        name_of(package.name): {*map(name_of, package.record.get("depends", ()))} - _BASE
        for package in lock.conda
    }
    moved = False
    for choice in candidates:
        name = name_of(choice.entry.name)
        if not choice.is_from_conda or name in {"python", *INSTALLERS}:
            continue
        found = closure([name], needs) & clashing
        # With no other source, pip's copy on top of conda's is better than no package.
        if found and any(option and option.source == "pip" for option in choice.remaining):
            reason = f"conda's build would bring a second copy of {min(found)}."
            choice.reject(Rejection("pin-conflict", reason))
            moved = True
    return moved


def matching_pins(candidates: Sequence[Candidates], packages: Sequence[PipPackage]) -> set[str]:
    """Return pins that give one version to the packages that write one module, as OpenCV's do."""
    versions = {
        wheel.name: Version(wheel.version) for wheel in packages if wheel.version and not wheel.url
    }
    pinned = {
        choice.entry.key for choice in candidates if choice.current and choice.current.is_pinned
    }
    pins = set()
    for providers in known_modules().distributions.values():
        present = [name for name in providers if name in versions]
        if len({versions[name] for name in present}) > 1:
            version = min(versions[name] for name in pinned.intersection(present) or present)
            pins |= {f"{name}=={version}" for name in present}
    return pins
