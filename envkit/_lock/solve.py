"""Solving the conda and pip halves of a plan so that they agree."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from envkit._engines.engine import Engine, Unsolvable
from envkit._engines.uv import ANY_FILE, OLDEST_UV_PYTHON, Policy, Uv
from envkit._errors import EnvkitError
from envkit._lock.conda_syntax import conda_spec, pip_name
from envkit._lock.model import CondaPackage, Lock, PipPackage
from envkit._plan.packages import Plan
from envkit._versions import parse_version


def solve(
    plan: Plan,
    engine: Engine,
    uv: Uv,
    *,
    pip_constraints: Sequence[str] = (),
    policy: Policy = ANY_FILE,
) -> Lock:
    caps = [cap.spec for cap in plan.caps]
    lock = _solve_conda(plan, engine, caps)
    python = Version(lock.version_of("python") or str(plan.stack.python))
    if python < OLDEST_UV_PYTHON:
        limits = (*caps, *pip_constraints)
        return replace(lock, left_to_pip=tuple(plan.pip_requirements), caps_for_pip=limits)

    def resolve(constraints: list[str]) -> list[PipPackage]:
        return uv.resolve(
            plan.pip_requirements,
            constraints=[*constraints, *pip_constraints],
            excluded=plan.rival_distributions,
            python=python,
            platform=lock.platform,
            policy=policy,
        )

    # Where both halves have a package, pip takes conda's version; failing that, conda takes pip's.
    provided = _python_packages(lock.conda)
    try:
        wheels = resolve([*caps, *(f"{name}=={version}" for name, version in provided.items())])
    except Unsolvable:
        try:
            wheels = resolve(caps)
        except Unsolvable as error:
            raise explained(error, plan) from error
        shared = [wheel.requirement for wheel in wheels if wheel.name in provided and not wheel.url]
        with contextlib.suppress(Unsolvable):  # and failing that, pip's replaces conda's
            lock = _solve_conda(plan, engine, [*caps, *shared])
    return _with_wheels(lock, wheels)


def solve_around(wheels: Sequence[PipPackage], plan: Plan, engine: Engine) -> Lock:
    """For a pip half that is already resolved: conda takes its versions, or fails."""
    pins = [wheel.requirement for wheel in wheels if not wheel.url]
    lock = _solve_conda(plan, engine, [*(cap.spec for cap in plan.caps), *pins])
    return _with_wheels(lock, wheels)


def _with_wheels(lock: Lock, wheels: Sequence[PipPackage]) -> Lock:
    provided = _python_packages(lock.conda)
    missing = [
        wheel
        for wheel in wheels
        if wheel.url or provided.get(wheel.name) != Version(wheel.version or "0")
    ]
    return replace(lock, pip=tuple(missing))


def _solve_conda(plan: Plan, engine: Engine, constraints: list[str]) -> Lock:
    platform = plan.stack.release.platform
    if not plan.conda:
        return Lock(platform=platform)
    packages = engine.solve(plan.conda_specs, [*map(conda_spec, constraints)], platform)
    return Lock(platform=platform, conda=tuple(sorted(packages, key=lambda each: each.name)))


def _python_packages(packages: tuple[CondaPackage, ...]) -> dict[str, Version]:
    return {
        pip_name(package.name): version
        for package in packages
        if package.is_python_package and (version := parse_version(package.version))
    }


def explained(error: Unsolvable, plan: Plan) -> EnvkitError:
    involved = [cap for cap in plan.caps if cap.spec in error.message]
    caps = [f"envkit caps {cap.spec} because {cap.reason}." for cap in involved]
    return Unsolvable(error.message, "\n".join([*caps, error.next_step]))
