"""`sync`: the spec that a file describes, and the installed packages that stay beside it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from packaging.requirements import Requirement

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import expand_user, local_path
from envkit._base.findings import Finding
from envkit._base.versions import minor_of, parse_version
from envkit._formats.export.read import exported_platforms
from envkit._install.current import Current
from envkit._model.graph import closure
from envkit._model.packages import (
    CondaPackage,
    Lock,
    PipPackage,
    conda_key,
    is_met_by,
    name_of,
    pip_name,
)
from envkit._model.project import Optionals
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.target import Target
from envkit._operations.specs import Confirm, read_spec
from envkit._plan.difference import under_installed_names
from envkit._plan.edit import remedied
from envkit._plan.repairs import with_repairs
from envkit._solve.channels import Channels
from envkit._solve.lock import lock
from envkit._solve.solver import Solver


def syncing(
    current: Current,
    flags: Spec,
    path: str,
    target: Target,
    solver: Solver,
    confirm: Confirm,
    optionals: Optionals,
) -> tuple[Spec, Solution | None]:
    """Return what `create -f` would read from a file, for this kind of environment."""
    if not current.environment.is_conda:
        given = expand_user(path)
        if exported_platforms(given if given.is_dir() else given.parent):
            raise UsageError(
                "An export is of a conda environment, and this is a virtual one.",
                "Build it beside this one, with `envkit create -f`.",
            )
        if flags.stack.python not in (None, current.stack.python):
            raise UsageError("A virtual environment keeps its Python.", "Leave out `--python`.")
        flags = replace(flags, stack=replace(flags.stack, venv=True, python=current.stack.python))
    flags = replace(flags, stack=replace(flags.stack, cpu=current.stack.request.cpu))
    spec, export = read_spec(flags, (), path, target, solver, confirm, optionals)
    found = (repair for repair in current.requested.repairs if repair not in spec.repairs)
    return spec if export else with_repairs(spec, found), export


def beside_installed(
    solution: Solution, current: Current, target: Target, solver: Solver
) -> tuple[Solution, dict[str, str]]:
    """Add what the installed builds require, and the packages that came from plain pip or conda.

    Also return the name of the conda package that holds each distribution, now or afterwards.
    """
    if solution.lock.left_to_pip:
        raise EnvkitError(
            f"For Python {solution.stack.python}, only its own pip can choose the versions.",
            "Build the environment again, with `envkit create --force -f`.",
        )
    installed = replace(current.lock, pip=tuple(filter(_has_kept_its_name, current.lock.pip)))
    solution = replace(solution, lock=under_installed_names(solution.lock, installed))
    if built := solution.lock.built_last:
        from envkit._operations.builds import revealed_requirements  # slow to import

        if needs := revealed_requirements(solution, built, current.environment):
            solution = lock(remedied(solution.spec, needs), target, solver, solution)
    holders = _conda_holders(current, solution.lock, solver)
    kept = _kept_beside(current, solution.lock, holders)
    foreign = current.solution.spec.foreign.intersection(kept.by_key)
    solution = replace(
        solution, spec=replace(solution.spec, foreign=foreign), lock=solution.lock.updated_by(kept)
    )
    return replace(
        solution, changes=[*solution.changes, *_unmet_needs(current, kept, solution)]
    ), holders


def _has_kept_its_name(package: PipPackage) -> bool:
    """Return whether an installed package's folder, if it has one, states no other name for it."""
    folder = local_path(package.url)
    if not (folder and folder.is_dir()):
        return True
    from envkit._formats.source_tree import read_source_tree  # slow to import

    return read_source_tree(folder).name in (None, name_of(package.name))


def _conda_holders(current: Current, wanted: Lock, solver: Solver) -> dict[str, str]:
    holders = {name: package.name for name, package in wanted.conda_by_pip_name.items()}
    # An export does not say which packages are Python's, and conda's `graphviz` is not pip's.
    from_pip = {package.name for package in (*current.lock.pip, *wanted.pip)}
    for package in wanted.conda:
        name, is_new = pip_name(package.name), package.key not in current.graph.needs
        is_unknown = is_new and "depends" not in package.record
        if is_unknown and name in from_pip and _is_for_python(package, current, solver):
            holders[name] = package.name
    return current.conda_holders | holders


def _is_for_python(package: CondaPackage, current: Current, solver: Solver) -> bool:
    """Go by the custom of naming builds, or else ask the package's own channel."""
    if re.search(r"py(\d|h|_)", package.build):
        return True
    own = replace(solver.settings, channels=(package.url.rsplit("/", 2)[0],))
    records = Channels(own, current.lock.platform, current.stack.python).records(package.name)
    return any(record.is_python_package for record in records)


def _kept_beside(current: Current, wanted: Lock, holders: Mapping[str, str]) -> Lock:
    """Return the packages from plain pip or conda that a lock lacks, with all that they need.

    One that the lock takes from the other tool is not kept, as both would own the same files.
    """
    taken = {*wanted.by_key}
    taken |= {name for name, holder in holders.items() if conda_key(holder) in wanted.by_key}
    taken |= {current.graph.owners.get(package.name, "") for package in wanted.pip}
    taken |= current.solution.graph.stack_keys
    needs = {key: needed for key, needed in current.graph.needs.items() if key not in taken}
    kept = current.lock.only(closure(current.solution.spec.foreign, needs))
    python = parse_version(wanted.version_of("python"))
    tied = [
        package.name
        for package in kept.conda
        if package.is_python_package and not package.record.get("noarch")
    ]
    if python and tied and minor_of(python) != current.environment.python:
        raise EnvkitError(
            f"This changes Python to {minor_of(python)}, and conda installed {', '.join(tied)} "
            f"for {current.environment.python}.",
            "Take them out with `envkit uninstall`, and install them again afterwards.",
        )
    return kept


def _unmet_needs(current: Current, kept: Lock, solution: Solution) -> Iterator[Finding]:
    """Warn of each kept package whose requirement the file's own versions do not meet."""
    distributions = solution.distributions
    for package in kept.pip:
        for need in filter(current.environment.applies, map(Requirement, package.requires or ())):
            found = distributions.get(name_of(need.name))
            if found and not is_met_by(str(need), found.version):
                yield Finding(
                    code="pin-conflict",
                    severity="warning",
                    message=f"{package.name} {package.version} is kept, but it needs {need} and "
                    f"the file has {found.version}.",
                    fix=f"Choose a version that suits, with `envkit update {package.name}`.",
                )
