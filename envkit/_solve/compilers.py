"""Adding compilers to an environment that is solved, and sparing it what need not be compiled."""

import contextlib
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.findings import Finding
from envkit._base.remedies import Require
from envkit._base.versions import minor_of, parse_version
from envkit._inspect.toolkits import toolkits_on_machine
from envkit._model.catalog import bundled_catalog
from envkit._model.extensions import extension_data
from envkit._model.packages import conda_spec, name_of
from envkit._model.solution import Solution
from envkit._model.stack import Compilers, Stack
from envkit._model.target import Target
from envkit._plan.compilers import (
    NVCC_PACKAGE,
    NoCompilers,
    choose_compilers,
    compiler_variables,
    conda_pins,
    names_in,
    pip_pins,
    with_nvcc,
)
from envkit._solve.additions import with_requirements
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.request import Request, Specs
from envkit._solve.solver import Solver


def ready_to_compile(solution: Solution, target: Target, solver: Solver) -> Solution:
    """Return the solution with compilers, if they were asked for or anything in it needs them.

    Where none can be had, it is refused unless what needs them may do without.
    """
    solution = _for_the_cpu(_with_prebuilt(solution, solver))
    stack, is_asked = solution.stack, solution.spec.stack.compilers
    needs = {package.build_need for package in solution.lock.extensions} - {"framework"}
    had_them = solution.manifest.has_compilers
    if stack.is_without_cuda and not (is_asked or "nvcc" in needs):
        return solution
    if solution.is_installed and not is_asked and (had_them or not stack.recipes):
        return solution  # an installed stack has its compilers, or makes do with the user's own
    if not (is_asked or needs or _project_compiles(solution) or had_them):
        return solution
    if had_them and solution.is_copy and not stack.recipes:
        return solution  # the data lacks this export's framework
    try:
        compilers = stack.compilers or _available_compilers(stack, target, solver)
    except NoCompilers as error:
        if is_asked or "nvcc" in needs or (had_them and needs):
            raise
        warning = Finding(
            code="nvcc-missing",
            severity="warning",
            message=f"The environment gets no nvcc. {error.message}",
            fix=error.next_step,
        )
        return replace(solution, changes=[warning, *solution.changes])
    variables = compiler_variables(stack, compilers)
    if had_them and not stack.machine.gpus:  # as on a login node, it keeps its GPU
        variables |= solution.manifest.variables
    if not (had_them and solution.is_copy):  # whose lock has their packages
        solution = _with_packages_of(compilers, solution, solver)
    plan = replace(solution.plan, stack=replace(stack, compilers=compilers))
    return replace(solution, plan=plan, manifest=solution.manifest.with_variables(variables))


def _project_compiles(solution: Solution) -> bool:
    """Return whether the stack was chosen to compile something that has turned out to need it."""
    data, project = extension_data(), solution.spec.project
    prebuilt = {package.name for package in solution.lock.pip if data.is_prebuilt(package)}
    if not (project and prebuilt):
        return solution.stack.request.compilers
    from envkit._plan.project.extensions import why_it_compiles  # slow to import

    others = [entry for entry in project.entries if entry.key not in prebuilt]
    return solution.stack.request.compilers and bool(why_it_compiles(project, others))


def _for_the_cpu(solution: Solution) -> Solution:
    """With no GPU to build for, a package that can do without one is built as any other is."""
    if (solution.stack.machine.gpus and not solution.stack.is_without_cuda) or solution.is_copy:
        return solution
    data, lock = extension_data(), solution.lock
    pip = (
        replace(package, build_need=None) if data.about(package.name).has_cpu_build else package
        for package in lock.pip
    )
    return replace(solution, lock=replace(lock, pip=tuple(pip)))


def _available_compilers(stack: Stack, target: Target, solver: Solver) -> Compilers:
    """Choose a stack's compilers, and make sure that their nvcc can be had."""
    if solver.settings.portable:  # an export leaves it to each teammate to get that nvcc
        stack = replace(stack, request=replace(stack.request, vendor_indexes=True))
    catalog = bundled_catalog()
    compilers = choose_compilers(catalog, stack, lambda: toolkits_on_machine(target.search))
    if compilers.is_from_nvidia and not solver.settings.portable:
        from envkit._solve.redist import list_archives  # slow to import

        list_archives(solver.settings)
    if not compilers.takes_cuda_from_conda:
        return compilers
    major = compilers.nvcc.major
    same_major = SpecifierSet(f">={major},<{major + 1}")
    if found := nearest_version(solver, stack, NVCC_PACKAGE, compilers.nvcc, same_major):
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


def _with_packages_of(compilers: Compilers, solution: Solution, solver: Solver) -> Solution:
    """Add the compilers' packages, and report those of the user's that had to give way."""
    plan, stack = solution.plan, solution.stack
    conda = [] if stack.compilers else conda_pins(stack, compilers)
    pip = pip_pins(bundled_catalog(), stack, {*names_in(solution.lock), *solution.graph.owners})
    needs = [Require(pin.spec, pin.reason, "conda") for pin in conda]
    needs += [Require(pin.spec, pin.reason) for pin in pip]
    named = f"nvcc {compilers.nvcc} and {compilers.name}"
    try:
        lock = with_requirements(solution, needs, solver).lock
    except Unsolvable as error:
        raise Unsolvable(
            error.message,
            f"The environment needs {named}. Leave out the compiler or package that conflicts "
            "with them.",
            "compiler-mismatch",
        ) from error
    asked = {name_of(spec): spec for spec in plan.extras.conda}
    moved = [
        Finding(
            code="compiler-mismatch",
            severity="warning",
            message=f"{old.name} {lock.version_of(old.name)} replaces `{spec}`, as the compilers "
            f"are {named}.",
        )
        for old in solution.lock.conda
        if (spec := asked.get(name_of(old.name))) and spec != old.name
        if lock.version_of(old.name) != old.version
    ]
    plan = replace(plan, conda=(*plan.conda, *conda), pip=(*plan.pip, *pip))
    return replace(solution, plan=plan, lock=lock, changes=[*solution.changes, *moved])


def _with_prebuilt(solution: Solution, solver: Solver) -> Solution:
    """Take conda-forge's CUDA build of an extension, where the framework is conda-forge's too."""
    stack = solution.stack
    if solution.is_copy or not stack.toolkit or stack.release.build.source != "conda-forge":
        return solution
    asked = {name_of(spec): spec for spec in solution.plan.extras.pip}
    for package in (extension for extension in solution.lock.extensions if not extension.url):
        name, _, versions = conda_spec(asked.get(package.name, package.requirement)).partition(" ")
        prebuilt = Require(f"{name} {versions or '*'} cuda*", "", "conda", replaces=package.name)
        with contextlib.suppress(Unsolvable):
            solution = with_requirements(solution, [prebuilt], solver)
    return solution
