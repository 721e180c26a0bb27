"""Filling a new prefix: its packages, caps, pins, hooks and layout."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from envkit._base.files import format_size, nearest_existing
from envkit._base.prefix import REQUEST
from envkit._base.progress import Progress
from envkit._base.settings.cache import Cache
from envkit._base.settings.settings import Settings
from envkit._formats.hooks import hook_files
from envkit._formats.pins import render_pins
from envkit._inspect.environment import InstalledEnvironment
from envkit._inspect.origins import pinned_hashes_in
from envkit._inspect.toolkits import usual_trees
from envkit._install.apply import apply, build_layout
from envkit._install.toolkit_root import link_toolkit, needs_toolkit_root
from envkit._model.catalog import bundled_catalog
from envkit._model.packages import Extras, Lock, PipPackage, keys_of, name_of
from envkit._model.requested import Requested
from envkit._model.solution import Solution
from envkit._model.target import SearchPaths
from envkit._plan.caps import cap_files
from envkit._solve.engines.embedded import unpacked_folder
from envkit._solve.engines.uv import Uv
from envkit._solve.engines.venv import make_venv
from envkit._solve.solver import Solver

_UNPACKED_PER_BYTE = 2.3  # as for CUDA, cuDNN and the frameworks, which are nearly all of it


def build(
    prefix: Path,
    environment: Solution,
    solver: Solver,
    search: SearchPaths,
    progress: Progress,
    after_wheels: Callable[[], object],
) -> Solution:
    """Fill an empty prefix, and return what went into it."""
    plan, stack, manifest = environment.plan, environment.stack, environment.manifest
    if stack.request.venv:
        make_venv(prefix, stack.python, stack.request.interpreter, Uv(solver.settings))

    def own_files(installed: InstalledEnvironment) -> dict[Path, bytes]:
        nonlocal environment
        environment = as_installed(environment, installed)
        return {
            **{prefix / path: content for path, content in environment.caps.items()},
            **records(prefix, environment, solver.settings),
            **hook_files(prefix, manifest),
        }

    apply(
        prefix,
        environment.lock,
        solver,
        progress,
        files=own_files,
        specs=plan.conda_specs,
        compilers=None if stack.source_build else stack.compilers,
        after_wheels=after_wheels,
    )
    if needs_toolkit_root(manifest.variables):
        trees = stack.compilers.trees if stack.compilers else ()
        link_toolkit(prefix, manifest.variables, trees or usual_trees(search))
        build_layout(prefix)  # again, to link the root's ptxas
    return environment


def as_installed(environment: Solution, installed: InstalledEnvironment) -> Solution:
    """Add what only the installed packages show: pip's choices and the frameworks' limits."""
    lock, plan = environment.lock, environment.plan
    if lock.left_to_pip:
        pip = (
            PipPackage(
                name=found.name,
                version=found.stated_version,
                pinned_hashes=pinned_hashes_in(found.metadata),
            )
            for found in installed.pip_packages
        )
        environment = replace(environment, lock=replace(lock, pip=tuple(pip), left_to_pip=()))
    if environment.is_copy:
        return environment
    requirements = [
        (release, need)
        for release in plan.stack.releases
        if (found := installed.packages.get(release.build.dist))
        for need in found.requirements
    ]
    return replace(environment, caps=cap_files(plan, requirements))


def records(prefix: Path, resolved: Solution, settings: Settings) -> dict[Path, bytes]:
    """Return the files that say what was asked for and what was installed, by their paths."""
    files = render_pins(prefix, resolved.lock, settings.channels, resolved.plan.reasons)
    if resolved.is_copy:  # an export does not say what was asked for
        return files
    return files | {prefix / REQUEST: requested_in(resolved).to_json()}


def requested_in(resolved: Solution) -> Requested:
    """Return the record of what a new environment was asked for."""
    plan, catalog = resolved.plan, bundled_catalog()
    named = keys_of(plan.extras)
    # A plan has CuPy's build for its CUDA in place of `cupy`, which suits any later stack too.
    companions = (catalog.companion_named(name) for name in sorted(plan.stack.request.companions))
    pip = [
        *(spec for spec in plan.extras.pip if name_of(spec) in resolved.lock.by_key),
        *(
            companion.name
            for companion in companions
            if companion and companion.distributions and companion.name not in named
        ),
    ]
    packages = Extras(conda=plan.extras.conda, pip=tuple(pip))
    requested = Requested(packages=packages, cutoff=plan.cutoff).for_machine(plan.stack.machine)
    return requested.with_installed(resolved.lock.by_key)


def disk_space_warning(prefix: Path, lock: Lock, cache: Cache) -> str | None:
    """Return a warning if the disk looks too full for a lock.

    It is not an error, since wheels may be in uv's cache already and quotas do not show.
    """
    cached = sum(conda.size for conda in lock.conda if unpacked_folder(conda, cache).exists())
    store, target = nearest_existing(cache.root), nearest_existing(prefix)
    needs = {store: lock.size - cached}
    if store.stat().st_dev != target.stat().st_dev:  # so files are copied, not linked
        needs[target] = lock.size
    for folder, size in needs.items():
        need, free = int(size * _UNPACKED_PER_BYTE), shutil.disk_usage(folder).free
        if need > free:
            return (
                f"This may need {format_size(need)} in {folder}, which has {format_size(free)} "
                "free. `envkit clean` frees the caches, ENVKIT_CACHE_DIR moves them, and `-p` "
                "moves the environment."
            )
    return None
