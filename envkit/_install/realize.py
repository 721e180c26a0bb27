"""`realize`: the one way to put packages and envkit's own files into a prefix. It never solves."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from envkit._base import processes
from envkit._base.errors import EnvkitError
from envkit._base.files import differing, write_files
from envkit._base.prefix import CONSTRAINTS, LAYOUT, PINNED, SCRIPTS, bin_of
from envkit._base.signals import uninterrupted
from envkit._formats.hooks import shim_files
from envkit._formats.pinned import mend_pinned
from envkit._inspect.activation import activated_path
from envkit._inspect.environment import InstalledEnvironment, InstalledPackage, inspect
from envkit._inspect.origins import pinned_hashes_in
from envkit._inspect.toolkits import usual_trees
from envkit._install.change import Change
from envkit._install.journal import Journal
from envkit._install.later_edits import with_lines
from envkit._install.layout import build_layout
from envkit._install.recovery import roll_back_unfinished
from envkit._install.stage import Staged, stage
from envkit._install.toolkit_root import install_nvcc, link_toolkit, needs_toolkit_root
from envkit._model.packages import CondaPackage, Lock, PipPackage
from envkit._model.solution import Solution
from envkit._model.target import SearchPaths
from envkit._plan.caps import cap_files
from envkit._solve.engines.embedded import history_lines
from envkit._solve.engines.uv import Uv
from envkit._solve.engines.venv import make_venv
from envkit._solve.solver import Solver

AfterWheels = Callable[[Solution], object]


@dataclass(frozen=True)
class Realized:
    """A solution as it was installed, and whether that changed more than the records."""

    solution: Solution
    changed: bool = True
    log: Path | None = None  # of the build, if a package was compiled


def realize(
    change: Change,
    journal: Journal | None,
    solver: Solver,
    search: SearchPaths,
    after_wheels: AfterWheels = lambda _: None,
) -> Realized:
    """Install a change's packages, and write the hooks, caps and records that follow from them.

    With no journal the prefix is new, and is filled in place, since its transaction can discard
    it. Otherwise all is fetched beside it and swapped in as one step, and a failure is rolled back.
    `after_wheels` is called as soon as the Python packages are in place, when CUDA may not yet be.
    """
    if change.compilers and change.compilers.takes_cuda_from_conda:
        change = replace(change, compilers=None)
    if journal is None:
        return _fill(change, solver, search, lambda: after_wheels(change.solution))
    try:
        realized = _swap(change, journal, solver)
    finally:
        with uninterrupted():
            roll_back_unfinished(change.prefix, journal)
    after_wheels(realized.solution)
    return realized


def _fill(
    change: Change, solver: Solver, search: SearchPaths, after_wheels: Callable[[], object]
) -> Realized:
    prefix, solution, settings = change.prefix, change.solution, solver.settings
    stack, variables = solution.stack, solution.manifest.variables
    if stack.request.venv:
        make_venv(prefix, stack.python, stack.request.interpreter, Uv(settings))
    solver.engine.install(
        solution.lock, prefix, solution.plan.conda_specs, solver.progress, after_wheels
    )
    if change.compilers:
        install_nvcc(prefix, change.compilers, settings, solver.progress)
    environment = inspect(prefix)
    if solution.lock.left_to_pip:
        solution = _with_pips_choices(solution, environment.pip_packages)
    change = replace(change, solution=solution)
    write_files(_caps(change, environment.packages) | change.records(settings) | change.hooks())
    build_layout(prefix)
    if needs_toolkit_root(variables):
        trees = stack.compilers.trees if stack.compilers else ()
        link_toolkit(prefix, variables, trees or usual_trees(search))
        build_layout(prefix)  # again, to link the root's ptxas
    return Realized(solution)


def _swap(change: Change, journal: Journal, solver: Solver) -> Realized:
    prefix, added, settings = change.prefix, change.difference.added, solver.settings
    mend_pinned(prefix)
    environment, folder = inspect(prefix), journal.new_stage()
    files = {**change.hooks(), **change.files}
    journal.require_inside([*files, prefix / LAYOUT / "stamp", prefix / "bin" / "ptxas"])
    staged = stage(added, environment, folder, settings, solver.progress)
    if change.compilers:
        with settings.cache.in_use():
            install_nvcc(folder / "nvcc", change.compilers, settings, solver.progress)
        staged.add_folder(folder / "nvcc", prefix)
    deleted = _displace(change, environment, staged) - files.keys()

    built = Lock(platform=added.platform, pip=tuple(build.package for build in staged.builds))
    solution = replace(change.solution, lock=change.solution.lock.updated_by(built))
    if added.left_to_pip:
        solution = _with_pips_choices(solution, staged.packages.values())
    change = replace(change, solution=solution)
    texts = differing(_caps(change, environment.packages | staged.packages) | files)
    changed = any((texts, change.packages, change.appended, change.compilers))
    texts |= differing(change.records(settings))
    log = next((build.log for build in staged.builds), None)
    if not (texts or staged.new or change.difference.removed.by_key or change.appended):
        return Realized(solution, changed, log)

    additions = {**change.appended, **_history(change, staged)}
    # The layout script may write pip's settings, so they are saved as well.
    additions[prefix / ("pip.ini" if os.name == "nt" else "pip.conf")] = ""
    texts = _with_additions(texts, additions)
    new = {**staged.new, **_written(texts, folder), prefix / LAYOUT: None}
    journal.apply(new, [*staged.old_files(environment), *deleted], change.packages, staged.receipts)
    for package in added.conda:
        _run_post_link(prefix, package)
    if changed and (prefix / SCRIPTS / "layout.py").exists():
        build_layout(prefix)
    journal.finish(texts, additions)
    return Realized(solution, changed, log)


def _displace(change: Change, environment: InstalledEnvironment, staged: Staged) -> set[Path]:
    """Add the packages that go to those that are replaced. Return the further files that go."""
    removed, site_packages = change.difference.removed, environment.site_packages
    assert site_packages
    staged.old_conda += (environment.conda[package.name] for package in removed.conda)
    staged.old_pip += filter(None, (environment.packages.get(wheel.name) for wheel in removed.pip))
    deleted = [
        link for link in site_packages.glob("*.egg-link") if link.stem.lower() in removed.by_key
    ]
    if change.difference.is_new_python:  # so nothing in the old one's folder is replaced in place
        staged.old_pip += environment.pip_packages
        deleted += (site_packages / name for name in shim_files())
    return {*deleted}


def _with_pips_choices(solution: Solution, packages: Iterable[InstalledPackage]) -> Solution:
    """Lock the versions that an old Python's own pip has chosen."""
    chosen = (
        PipPackage(
            name=found.name,
            version=found.stated_version,
            pinned_hashes=pinned_hashes_in(found.metadata),
        )
        for found in packages
    )
    lock = solution.lock.updated_by(Lock(platform=solution.lock.platform, pip=tuple(chosen)))
    return replace(solution, lock=replace(lock, left_to_pip=()))


def _caps(change: Change, packages: Mapping[str, InstalledPackage]) -> dict[Path, bytes]:
    """Return a new stack's files of caps, with its frameworks' limits and the user's own lines."""
    solution, files = change.solution, {**change.solution.caps} if change.is_new_stack else {}
    if files and not solution.is_copy:
        requirements = [
            (release, need)
            for release in solution.stack.releases
            if (found := packages.get(release.build.dist))
            for need in found.requirements
        ]
        files = cap_files(solution.plan, requirements)
    if current := change.current:
        changing = [package.name for package in change.packages]
        files = {
            file: current.caps.with_users_lines(file, files[file], changing)
            for file in {CONSTRAINTS, PINNED}.intersection(files)
        }
    return {change.prefix / file: text for file, text in files.items()}


def _history(change: Change, staged: Staged) -> dict[Path, str]:
    """Return the entry for conda's history, whose specs conda holds to in its own later solves."""
    added, solution = change.difference.added.conda, change.solution
    if not (added or staged.old_conda):
        return {}
    lines = history_lines(change.command, [old.package for old in staged.old_conda], added)
    if removed := [package.name for package in change.difference.removed.conda]:
        lines.append(f"# remove specs: {removed!r}")
    stack = [pin.spec for pin in solution.plan.conda] if change.is_new_stack else []
    if specs := [*stack, *solution.spec.packages.conda]:
        lines.append(f"# update specs: {specs!r}")
    return {change.prefix / "conda-meta" / "history": "\n".join(lines) + "\n"}


def _with_additions(
    files: Mapping[Path, bytes], additions: Mapping[Path, str]
) -> dict[Path, bytes]:
    texts = dict(files)
    for path, text in additions.items():
        old = path.read_bytes() if path.is_file() else b""
        texts[path] = with_lines(old, text.encode())
    return texts


def _written(texts: Mapping[Path, bytes], folder: Path) -> dict[Path, Path | None]:
    """Write each text into the scratch folder. An empty one makes no new file."""
    sources: dict[Path, Path | None] = {}
    for index, (path, content) in enumerate(texts.items()):
        (source := folder / str(index)).write_bytes(content)
        if path.is_file():
            shutil.copymode(path, source)
        sources[path] = source if content or path.is_file() else None
    return sources


def _run_post_link(prefix: Path, package: CondaPackage) -> None:
    """Run a package's script as conda would, now that the whole environment is around it."""
    script = bin_of(prefix) / f".{package.name}-post-link.{'bat' if os.name == 'nt' else 'sh'}"
    if not script.exists():
        return
    variables = {
        "PREFIX": str(prefix),
        "PKG_NAME": package.name,
        "PKG_VERSION": package.version,
        "PKG_BUILDNUM": str(package.record.get("build_number", 0)),
        "PATH": activated_path(prefix),
    }
    shell = ["cmd.exe", "/d", "/c"] if os.name == "nt" else [shutil.which("bash") or "/bin/sh"]
    result = processes.run([*shell, script], env=variables)
    (prefix / ".messages.txt").unlink(missing_ok=True)
    if result.status:
        raise EnvkitError(
            f"The post-link script of {package.name} failed:\n{result.error_output}",
            "That package is faulty. Leave it out, or pin another version.",
        )
