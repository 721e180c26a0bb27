"""The fewest package changes that meet an environment's needs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from envkit._doctor.checks.packages import limits_of
from envkit._doctor.model import CondaRecord, Examination, Package
from envkit._doctor.packages import applies, own_packages, requirements_of
from envkit._engines.embedded import EmbeddedEngine
from envkit._engines.engine import Unsolvable
from envkit._engines.uv import OLDEST_UV_PYTHON, Uv
from envkit._fix.contents import conda_files, is_intact
from envkit._lock.model import CondaPackage, Lock, PipPackage
from envkit._plan.packages import Pin, name_of
from envkit._prefix.installed import read_conda_record
from envkit._settings.settings import Settings


def resolve(
    examination: Examination, conda: Sequence[Pin], pip: Sequence[Pin], settings: Settings
) -> Lock:
    """Only the packages to add or replace."""
    environment = examination.environment
    limits = [
        f"{limit.requirement.name}{limit.requirement.specifier}"
        for build in examination.builds
        for limit in limits_of(build)
        if not build.package.from_conda
    ]
    is_for_uv = bool(environment.python and environment.python >= OLDEST_UV_PYTHON)
    try:
        return Lock(
            platform=environment.platform,
            conda=_conda(examination, conda, settings) if conda else (),
            pip=_pip(examination, pip, limits, Uv(settings)) if pip and is_for_uv else (),
            left_to_pip=() if is_for_uv else tuple(pin.spec for pin in pip),
            caps_for_pip=tuple(limits),
        )
    except Unsolvable as error:
        raise Unsolvable(
            error.message,
            "Nothing was changed. Remove the package that conflicts, or build a new environment "
            "with `envkit create`.",
        ) from error


def borrowed_packages(examination: Examination) -> list[Pin]:
    """What the environment's packages need and have only in the user's folder."""
    environment = examination.environment
    own = own_packages(environment)
    required = {each.name for needs in _requirements(own, examination).values() for each in needs}
    return [
        Pin(f"{name}<={package.version.public}", "it was only in the user's own site-packages")
        for name, package in examination.packages.items()
        if package.site == "user" and name in required and name not in own
    ]


def _pip(
    examination: Examination, wanted: Sequence[Pin], limits: Sequence[str], uv: Uv
) -> tuple[PipPackage, ...]:
    environment = examination.environment
    assert environment.python
    installed = own_packages(environment)
    requirements = _requirements(installed, examination)
    frameworks = [build.package.name for build in examination.builds]
    rivals = [name for b in examination.builds for name in b.release.framework.distributions]
    moving = {pin.name: pin.spec for pin in wanted}

    def attempt(constraints: Iterable[str]) -> list[PipPackage]:
        assert environment.python
        return uv.resolve(
            [*moving.values()],
            constraints=[*limits, *constraints],
            excluded=[*frameworks, *rivals],
            python=environment.python,
            platform=environment.platform,
        )

    while True:
        staying = [each for name, each in installed.items() if name not in moving]
        try:
            wheels = attempt(f"{each.name}=={each.version}" for each in staying)
        except Unsolvable:
            wheels = attempt(())
        versions = {wheel.name: Version(wheel.version or "0") for wheel in wheels}
        # A package that needs what is being replaced goes back to a version that does not.
        broken = [
            package
            for package in staying
            if package.name not in (*versions, *frameworks)
            and any(_breaks(each, installed, versions) for each in requirements[package.name])
        ]
        if not broken:
            break
        moving |= {each.name: f"{each.name}<={each.version.public}" for each in broken}

    return tuple(
        wheel
        for wheel in wheels
        if (old := installed.get(wheel.name)) is None
        or old.version != versions[wheel.name]
        or (wheel.name in moving and not is_intact(old, environment))
    )


def _requirements(
    packages: Mapping[str, Package], examination: Examination
) -> dict[str, list[Requirement]]:
    return {
        name: [each for each in requirements_of(package) if applies(each, examination.environment)]
        for name, package in packages.items()
    }


def _breaks(
    requirement: Requirement, installed: Mapping[str, Package], versions: Mapping[str, Version]
) -> bool:
    old, new = installed.get(requirement.name), versions.get(requirement.name)
    if old is None or new is None:
        return False
    accepts = requirement.specifier.contains
    return accepts(old.version, prereleases=True) and not accepts(new, prereleases=True)


def _conda(
    examination: Examination, wanted: Sequence[Pin], settings: Settings
) -> tuple[CondaPackage, ...]:
    installed = examination.environment.conda
    moving = {pin.name for pin in wanted}
    staying = {name: record for name, record in installed.items() if name_of(name) not in moving}
    dependents = [
        spec
        for record in staying.values()
        for spec in read_conda_record(record.path).get("depends", ())
        if name_of(spec) in moving
    ]

    def attempt(operator: str) -> list[CondaPackage]:
        # cuda-version only labels the toolkit, and so goes with it.
        held = [
            f"{name} {operator}{record.version}"
            for name, record in staying.items()
            if name != "cuda-version"
        ]
        specs = [pin.spec for pin in wanted]
        platform = examination.environment.platform
        return EmbeddedEngine(settings).solve(specs, [*dependents, *held], platform)

    try:
        packages = attempt("==")
    except Unsolvable:
        packages = attempt(">=")
    return tuple(
        package
        for package in sorted(packages, key=lambda each: each.name)
        if (old := installed.get(package.name)) is None
        or old.version != package.version
        or (name_of(package.name) in moving and not _has_its_files(old, package, examination))
    )


def _has_its_files(old: CondaRecord, new: CondaPackage, examination: Examination) -> bool:
    files = conda_files(old, examination.environment.prefix)
    return old.build == new.build and all(map(Path.exists, files))
