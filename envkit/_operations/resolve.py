"""Resolving a recipe, an export or a project into an environment, for `create` and `export`."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.prefix import is_safe_name
from envkit._base.settings.vendor import mirror_in
from envkit._formats.export import read
from envkit._formats.export.names import from_own_mirror
from envkit._inspect.toolkits import toolkits_on_machine
from envkit._model import toolkit
from envkit._model.catalog import build_recipe, bundled_catalog, is_build_recipe
from envkit._model.environment import Plan
from envkit._model.machine import Machine
from envkit._model.packages import Extras, Lock, name_of
from envkit._model.solution import Solution
from envkit._model.stack import Stack, StackRequest
from envkit._model.target import SearchPaths
from envkit._operations.request import (
    EnvironmentRequest,
    PendingEnvironment,
    checked_plan,
    require_supported,
    where_to_get_cuda,
)
from envkit._plan.arguments import names_nvcc, parse_additions, parse_extras, parse_main
from envkit._plan.arrivals import left_on_the_cpu
from envkit._plan.identify import identify
from envkit._plan.packages import resolved_environment
from envkit._plan.select import candidate_stacks
from envkit._plan.source_build import (
    check_buildable,
    choose_build_stack,
    make_build_plan,
    needs_local_nvcc,
)
from envkit._plan.stack import older_pythons
from envkit._plan.toolkit import plan_roots
from envkit._solve.compilers import ready_to_compile
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.request import Request
from envkit._solve.solver import Solver, with_caps_explained
from envkit._solve.source_build import nearest_available
from envkit._solve.stack import Wanted, solve_stack


def prepare(request: EnvironmentRequest, solver: Solver) -> PendingEnvironment:
    """Choose the stack for a request, or refuse it before anything is downloaded."""
    if is_build_recipe(request.recipe) and request.file is None:
        return _choose(request, solver)
    request = _with_nvcc_as_compilers(request)
    pending = _choose(request, solver)
    search = functools.cache(functools.partial(toolkits_on_machine, request.search))

    def solve() -> Solution:
        is_asked = request.stack.compilers
        return ready_to_compile(
            bundled_catalog(), pending.solve(), search, solver, is_asked=is_asked
        )

    return replace(pending, solve=solve)


def _with_nvcc_as_compilers(request: EnvironmentRequest) -> EnvironmentRequest:
    """Read `conda-forge::cuda-nvcc` as `--compilers`, since conda would take the newest CUDA's."""
    words = [*filter(None, [request.recipe]), *request.packages]
    if not any(map(names_nvcc, words)):
        return request
    recipe, *packages = [word for word in words if not names_nvcc(word)] or [""]
    stack = replace(request.stack, compilers=True)
    return replace(request, recipe=recipe or None, packages=packages, stack=stack)


def _choose(request: EnvironmentRequest, solver: Solver) -> PendingEnvironment:
    if request.file is not None:
        if exported := _from_export(request, request.file, solver):
            return exported
        from envkit._operations.resolve_project import from_project  # slow to import

        return from_project(request, request.file, solver)
    if request.recipe is None:
        raise UsageError("Name a recipe, or a file with `-f`.", "`envkit list` shows the recipes.")
    if request.as_of is not None:
        raise UsageError("`--as-of` applies to a project's file.", "Name one with `-f FILE`.")
    from_name = _from_build_recipe if is_build_recipe(request.recipe) else _from_recipe
    return from_name(request, request.recipe, solver)


def _solve_plan(plan: Plan, solver: Solver) -> Solution:
    try:
        return resolved_environment(plan, solver.solve(Request.of(plan)))
    except Unsolvable as error:
        raise with_caps_explained(error, plan) from error


def _from_recipe(request: EnvironmentRequest, recipe: str, solver: Solver) -> PendingEnvironment:
    catalog, machine = bundled_catalog(), request.machine
    main = parse_main(catalog, recipe, machine.platform)
    additions = parse_additions(catalog, request.packages, main.framework, machine.platform)
    extras = additions.extras

    def stacks_for(wanted: Wanted) -> Iterator[Stack]:
        asked = replace(request.stack, companions=wanted.companions)
        return candidate_stacks(catalog, [main, *wanted.frameworks], machine, asked)

    def solve_one(stack: Stack) -> Solution:
        plan = checked_plan(stack, extras, request, solver.settings)
        try:
            if len(stack.recipes) > 1:  # most fail in uv, which answers far sooner than conda
                _solve_plan(replace(plan, conda=(), extras=Extras(pip=extras.pip)), solver)
            return _solve_plan(plan, solver)
        except Unsolvable as error:
            if stack.source == "elsewhere" and {"cudatoolkit", "cudnn"} & {*error.packages}:
                raise Unsolvable(error.message, where_to_get_cuda(stack)) from error
            # A framework often has builds for a new Python before the packages around it do.
            is_from_conda = any(release.build.source == "conda-forge" for release in stack.releases)
            is_too_new = error.lacks_wheel_for_python or is_from_conda
            for python in older_pythons(stack) if is_too_new else ():
                older = checked_plan(
                    replace(stack, python=python), extras, request, solver.settings
                )
                with contextlib.suppress(Unsolvable):
                    return _solve_plan(older, solver)
            raise

    def solve() -> Solution:
        solved = solve_stack(catalog, wanted, stacks_for, solve_one)
        named = {*map(name_of, extras.pip)}
        return replace(solved, changes=left_on_the_cpu(catalog, solved.stack, solved.lock, named))

    wanted = Wanted(additions.frameworks, additions.companions)
    stack = next(stacks_for(wanted))
    checked_plan(stack, extras, request, solver.settings)
    name = catalog.recipe_spelling(recipe)
    name = name if catalog.is_recipe_name(name) else stack.recipe.name
    return PendingEnvironment(default_name=name, stack=stack, solve=solve)


def _from_build_recipe(
    request: EnvironmentRequest, recipe: str, solver: Solver
) -> PendingEnvironment:
    extras = parse_extras(request.packages)
    stack = source_build_stack(recipe, request.machine, request.stack, request.search)
    if stack.problems and not request.allow_unsupported:
        raise EnvkitError(
            "\n".join(problem.headline for problem in stack.problems),
            "Build another release, or name the GPU to build for with `--gpu`. "
            "`--allow-unsupported` makes the environment anyway.",
            stack.problems[0].code,
        )

    def solve() -> Solution:
        available = nearest_available(bundled_catalog(), stack, solver)
        return _solve_plan(make_build_plan(available, extras), solver)

    return PendingEnvironment(default_name=recipe.lower(), stack=stack, solve=solve)


def source_build_stack(
    name: str, machine: Machine, request: StackRequest, search: SearchPaths
) -> Stack:
    """Choose the stack for a recipe such as `tf2.15-build`, with a local nvcc if it needs one."""
    if machine.platform != "linux-64":
        raise UsageError(
            f"Build recipes are for linux-64, not {machine.platform}.",
            "Use WSL2, or install the compiler and CUDA yourself: `envkit doctor --build` checks "
            "them.",
        )
    if request.cuda:
        raise UsageError(
            "`--cuda` chooses among a release's published builds.",
            "Leave it out. `--cuda-root` names a toolkit to build with.",
        )
    if request.venv:
        raise UsageError(
            "A virtual environment cannot hold Bazel and a compiler.", "Leave out `--venv`."
        )
    catalog, on_machine = bundled_catalog(), []
    recipe = build_recipe(catalog, name, machine.platform)
    check_buildable(recipe)
    if needs_local_nvcc(recipe.release):
        on_machine = plan_roots(catalog, toolkits_on_machine(search), toolkit.PARTS_BUT_CUDNN)
    return choose_build_stack(catalog, recipe, machine, request, on_machine)


def _from_export(
    request: EnvironmentRequest, path: str, solver: Solver
) -> PendingEnvironment | None:
    """Take an export's locked packages. Return None for anything that must be solved afresh."""
    given, platform = Path(path).expanduser(), request.machine.platform
    folder = given if given.is_dir() else given.parent
    exported, file = read.exported_platforms(folder), read.environment_file_for(folder, platform)
    is_other_stack = replace(request.stack, compilers=False) != StackRequest()
    is_changed = request.recipe or request.as_of or is_other_stack
    if is_changed or not exported or given not in (folder, file):
        return None
    export = read.read_export(folder, platform) if platform in exported else None
    if given == file and (export is None or export.edits):
        return None
    afresh = f"`envkit create -f {file}` solves that file afresh"
    if export is None:
        raise UsageError(
            f"This export is for {', '.join(exported)}, not {platform}.",
            f"Ask for one made with `--platform {platform}`; or {afresh}.",
        )
    if export.edits:
        raise UsageError(
            f"{file} and the lock files beside it differ in {', '.join(export.edits[:4])}.",
            f"Export again; or {afresh}.",
        )

    conda = tuple(from_own_mirror(package, solver.settings) for package in export.lock.conda)
    lock = replace(export.lock, conda=conda)
    stack = identify(bundled_catalog(), lock, request.machine, export.manifest.recipe)
    require_supported(stack, request)
    copy = Solution(
        plan=Plan(stack=stack, extras=Extras(conda=tuple(package.name for package in conda))),
        lock=lock,
        manifest=export.manifest,
        caps=export.caps,
        is_copy=True,
    )
    name = export.name if is_safe_name(export.name) else "env"

    def solve() -> Solution:
        return replace(copy, lock=_from_vendor_mirrors(lock, stack, solver))

    return PendingEnvironment(default_name=name, stack=stack, solve=solve)


def _from_vendor_mirrors(lock: Lock, stack: Stack, solver: Solver) -> Lock:
    """Point a maker's wheels at the user's mirror, if there is one. Their hashes still hold."""
    addresses: dict[str, str] = {}
    for release in stack.releases:
        if vendor := release.vendor:
            from envkit._solve.index.vendor import require_allowed  # slow to import

            require_allowed(vendor, f"This export's {release}")
            links = solver.vendor_links(release) if mirror_in(vendor.variable) else []
            addresses |= {link.filename: link.url for link in links}
    pip = (replace(wheel, url=addresses.get(wheel.filename, wheel.url)) for wheel in lock.pip)
    return replace(lock, pip=tuple(pip))
