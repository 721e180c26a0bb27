"""Adding compilers to an environment that is solved, and sparing it what need not be compiled."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.findings import Finding
from envkit._base.versions import minor_of, parse_version
from envkit._model.catalog import Catalog
from envkit._model.packages import Lock, PipPackage, conda_spec, name_of
from envkit._model.solution import Solution
from envkit._model.stack import Compilers, Stack
from envkit._plan.compilers import (
    NoCompilers,
    ToolkitSearch,
    choose_compilers,
    compiler_variables,
    conda_pins,
    names_in,
    pip_pins,
    with_nvcc,
)
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.uv import Policy
from envkit._solve.request import Request, Specs
from envkit._solve.solver import Solver

_NVCC = "cuda-nvcc-impl"


def ready_to_compile(
    catalog: Catalog,
    environment: Solution,
    search: ToolkitSearch,
    solver: Solver,
    *,
    is_asked: bool,
) -> Solution:
    """Return the environment with compilers, if they were asked for or anything in it needs them.

    Where none can be had, it is refused unless what needs them may do without.
    """
    environment = _with_prebuilt(environment, solver)
    stack, lock = environment.stack, environment.lock
    needs = {package.build_need for package in lock.extensions} - {"framework"}
    had_them = environment.manifest.has_compilers
    if not (is_asked or needs or stack.request.compilers or had_them):
        return environment
    if had_them and not stack.recipes:  # the data does not know this export's framework
        return environment
    try:
        if locked := environment.is_copy and parse_version(lock.version_of(_NVCC)):
            compilers = with_nvcc(catalog, stack, minor_of(locked))
        else:
            compilers = available_compilers(catalog, stack, search, solver)
    except NoCompilers as error:
        if is_asked or "nvcc" in needs or (had_them and needs):
            raise
        warning = Finding(
            code="nvcc-missing",
            severity="warning",
            message=f"The environment gets no nvcc. {error.message}",
            fix=error.next_step,
        )
        return replace(environment, changes=[warning, *environment.changes])
    return _with_compilers(catalog, environment, compilers, solver)


def available_compilers(
    catalog: Catalog, stack: Stack, search: ToolkitSearch, solver: Solver
) -> Compilers:
    """Choose a stack's compilers, and make sure that their nvcc can be had."""
    if solver.settings.portable:  # an export leaves it to each teammate to get that nvcc
        stack = replace(stack, request=replace(stack.request, vendor_indexes=True))
    compilers = choose_compilers(catalog, stack, search)
    if compilers.is_from_nvidia and not solver.settings.portable:
        from envkit._solve.redist import list_archives  # slow to import

        list_archives(solver.settings)
    if not compilers.takes_cuda_from_conda:
        return compilers
    major = compilers.nvcc.major
    same_major = SpecifierSet(f">={major},<{major + 1}")
    if found := nearest_version(solver, stack, _NVCC, compilers.nvcc, same_major):
        return with_nvcc(catalog, stack, minor_of(found))
    raise NoCompilers(
        f"Compiling against {stack.release} needs an nvcc {major}, which the channels lack.",
        "Check that your mirror of conda-forge is complete, or add one with `--channel`.",
    )


def nearest_version(
    solver: Solver, stack: Stack, name: str, wanted: Version, accepted: SpecifierSet
) -> Version | None:
    """Return that version of a conda package, or the lowest above it, or the highest below it."""

    def newest(versions: str) -> Version | None:
        specs = Specs(required=[f"{name} {versions}"])
        try:
            lock = solver.solve(
                Request(platform=stack.release.platform, python=stack.python, conda=specs)
            )
        except Unsolvable:
            return None
        return parse_version(lock.version_of(name))

    if exact := newest(f"{wanted}.*"):
        return exact
    # A solver gives only the newest, so ask again below each answer.
    best = newest(str(accepted))
    while best and best > wanted and (lower := newest(f">{wanted},<{best}")):
        best = lower
    return best


def _with_compilers(
    catalog: Catalog, environment: Solution, compilers: Compilers, solver: Solver
) -> Solution:
    plan, lock = environment.plan, environment.lock
    stack = replace(plan.stack, compilers=compilers)
    conda, pip = conda_pins(stack, compilers), pip_pins(catalog, stack, names_in(lock))
    if not environment.manifest.has_compilers:  # as an export's has, with their packages
        specs = [pin.spec for pin in conda], [pin.spec for pin in pip]
        try:
            lock = with_added(environment, *specs, solver)
        except Unsolvable as error:
            raise Unsolvable(
                error.message,
                f"The environment needs nvcc {compilers.nvcc} and {compilers.name}. Leave out the "
                "compiler or package that conflicts with them.",
                "compiler-mismatch",
            ) from error
        plan = replace(plan, conda=(*plan.conda, *conda), pip=(*plan.pip, *pip))
    variables = compiler_variables(stack, compilers)
    return replace(
        environment,
        plan=replace(plan, stack=stack),
        lock=lock,
        manifest=environment.manifest.with_variables(variables),
        changes=[*environment.changes, *_moved_packages(environment, lock, compilers)],
    )


def with_added(
    environment: Solution,
    conda: Sequence[str],
    pip: Sequence[str],
    solver: Solver,
    *,
    cutoff: date | None = None,
) -> Lock:
    """Return the lock with further packages, and with Python and its packages as they were."""
    lock, base = environment.lock, Request.of(environment.plan)
    fixed = [
        package for package in lock.conda if package.is_python_package or package.name == "python"
    ]
    wheels = [wheel for wheel in lock.pip if not (wheel.url or wheel.build_need)]
    request = Request(
        platform=lock.platform,
        python=base.python,
        conda=Specs(
            required=[*(package.name for package in lock.conda), *conda] if conda else [],
            constraints=[
                *(f"{package.name} =={package.version} {package.build}" for package in fixed),
                *(pin.spec for pin in environment.plan.conda if pin.reason),
            ],
            preferred=environment.plan.extras.conda,
        ),
        pip=Specs(required=pip, constraints=base.pip.constraints),
        excluded=[*base.excluded, *(wheel.name for wheel in lock.pip if wheel not in wheels)],
        installed=replace(lock, pip=tuple(wheels)),
        exclude_newer=cutoff,
    )
    added = solver.with_hash_pins(environment.hash_pins).solve(request).without(lock)
    lock = lock.updated_by(added.with_wheels(w for w in added.pip if w.name not in names_in(lock)))
    if not environment.hash_pins:
        return lock
    from envkit._solve.hashes import with_pinned_hashes  # slow to import

    return with_pinned_hashes(replace(environment, lock=lock), solver.settings).lock


def _moved_packages(environment: Solution, lock: Lock, compilers: Compilers) -> list[Finding]:
    """Report the user's conda packages that had to give way, as a gcc of their own may."""
    asked = {name_of(spec): spec for spec in environment.plan.extras.conda}
    return [
        Finding(
            code="compiler-mismatch",
            severity="warning",
            message=f"{old.name} {lock.version_of(old.name)} replaces `{spec}`, as the compilers "
            f"are nvcc {compilers.nvcc} and {compilers.name}.",
        )
        for old in environment.lock.conda
        if (spec := asked.get(name_of(old.name))) and spec != old.name
        if lock.version_of(old.name) != old.version
    ]


def _with_prebuilt(environment: Solution, solver: Solver) -> Solution:
    """Take conda-forge's CUDA build of an extension, where the framework is conda-forge's too."""
    plan = environment.plan
    if environment.is_copy or plan.stack.release.build.source != "conda-forge":
        return environment
    asked = {name_of(spec): spec for spec in plan.extras.pip}
    for package in (extension for extension in environment.lock.extensions if not extension.url):
        name, _, versions = conda_spec(asked.get(package.name, package.requirement)).partition(" ")
        with contextlib.suppress(Unsolvable):
            lock = with_added(environment, [f"{name} {versions or '*'} cuda*"], [], solver)
            others = tuple(wheel for wheel in lock.pip if wheel.name != package.name)
            environment = replace(environment, lock=replace(lock, pip=others))
    return environment


def with_sdist(package: PipPackage, platform: str, python: Version, solver: Solver) -> PipPackage:
    """Return an extension with the address of its source, which only a fresh solve gives it."""
    if package.url or package.sdist:
        return package
    request = Request(
        platform=platform,
        python=python,
        pip=Specs(required=[package.requirement]),
        policy=Policy(no_deps=True, sources_only=frozenset([package.name])),
    )
    [found] = solver.solve(request).pip
    return replace(package, sdist=found.sdist, hashes=package.hashes or found.hashes)
