"""Adding requirements to a solution, with as little else moved as can be."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from envkit._base.remedies import Require
from envkit._base.versions import parse_version
from envkit._model.package_names import framework_named
from envkit._model.packages import PYTHON, Lock, PipPackage, conda_key, name_of
from envkit._model.solution import Solution
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.uv import OLDEST_UV_PYTHON
from envkit._solve.request import Request, Specs
from envkit._solve.solver import Solver


def with_requirements(
    solution: Solution, needs: Sequence[Require], solver: Solver, *, cutoff: date | None = None
) -> Solution:
    """Return the solution with these met. Other packages' own conflicts are left alone."""
    lock = solution.lock.excluding(need.replaces for need in needs)
    solution = replace(solution, lock=lock)
    request = Request(platform=lock.platform, python=solution.stack.python, exclude_newer=cutoff)
    if pip := [need.spec for need in needs if need.source == "pip"]:
        added = _wheels(solution, pip, request, solver)
        left_to_pip = (*lock.left_to_pip, *added.left_to_pip)
        lock = replace(
            lock.updated_by(added),
            left_to_pip=left_to_pip,
            caps_for_pip=lock.caps_for_pip or added.caps_for_pip,
        )
    if conda := [need.spec for need in needs if need.source == "conda"]:
        lock = lock.updated_by(_conda_packages(solution, conda, request, solver))
    return replace(solution, lock=lock)


def _wheels(solution: Solution, wanted: Sequence[str], request: Request, solver: Solver) -> Lock:
    base, moving = Request.of(solution.plan), {*map(name_of, wanted)}
    present = {
        name: package for name, package in solution.distributions.items() if name not in moving
    }
    # Only an installed package tells what it requires. Any other stays, whatever the solver says.
    known = {
        name: package
        for name, package in present.items()
        if package.requires is not None and request.python >= OLDEST_UV_PYTHON
    }
    unknown = [
        name
        for name, package in present.items()
        if name not in known and not _is_from_index(package)
    ]
    # A package that needs what is being replaced goes back to a version that does not.
    followers = [
        f"{name}<={version.public}"
        for name, package in known.items()
        if moving.intersection(map(name_of, package.requires or ()))
        if (version := parse_version(package.version))
    ]
    held = [
        package.pin for package in known.values() if package.url or framework_named(package.name)
    ]
    staying = [package.name for package in solution.lock.pip if package.name in known]
    solved = solver.solve(
        replace(
            request,
            pip=Specs(
                required=[*wanted, *followers, *staying], constraints=[*base.pip.constraints, *held]
            ),
            excluded=[name for name in (*base.excluded, *unknown) if name not in known],
            installed=Lock(
                platform=request.platform,
                pip=tuple(present[name] for name in present if name not in unknown),
            ),
            vendor_builds=[
                release
                for release in base.vendor_builds
                if release.vendor and moving.intersection(release.vendor.packages)
            ],
            has_vendor_builds=True,
            wheel_stack=base.wheel_stack,
        )
    )
    new = solved.without(Lock(platform=request.platform, pip=tuple(known.values())))
    return new.excluding(present.keys() - known.keys())


def _is_from_index(package: PipPackage) -> bool:
    return bool(parse_version(package.version)) and not (package.url or package.build_need)


def _conda_packages(
    solution: Solution, wanted: Sequence[str], request: Request, solver: Solver
) -> Lock:
    plan, moving = solution.plan, {*map(conda_key, wanted)}
    staying = tuple(package for package in solution.lock.conda if package.key not in moving)
    request = replace(request, installed=Lock(platform=request.platform, conda=staying))
    fixed = [
        package.pin for package in staying if package.is_python_package or package.key == PYTHON
    ]
    fixed += [pin.spec for pin in plan.conda if pin.reason and conda_key(pin.spec) not in moving]
    required = [*(package.name for package in staying), *wanted]
    with contextlib.suppress(Unsolvable):
        specs = Specs(required=required, constraints=fixed, preferred=plan.extras.conda)
        return solver.solve(replace(request, conda=specs))
    # The environment may be at odds with itself, so ask only what the others need of these.
    needed = (spec for package in staying for spec in package.record.get("depends", ()))
    limits = [*fixed, *(spec for spec in needed if conda_key(spec) in moving)]
    # cuda-version only labels the toolkit, and so may go down with it.
    limits += [f"{old.name} >={old.version}" for old in staying if old.name != "cuda-version"]
    return solver.solve(replace(request, conda=Specs(required=wanted, constraints=limits)))
