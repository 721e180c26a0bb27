"""Resolving `sync`: the environment that a file describes, and the packages to keep beside it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from packaging.requirements import Requirement

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import expand_user, local_path
from envkit._base.findings import Finding
from envkit._base.versions import minor_of, parse_version
from envkit._formats.export.read import exported_platforms
from envkit._model.packages import CondaPackage, Lock, PipPackage, conda_key, name_of, pip_name
from envkit._model.solution import Solution
from envkit._model.stack import StackRequest
from envkit._operations.change.current import Current
from envkit._operations.request import EnvironmentRequest
from envkit._operations.resolve import prepare
from envkit._plan.difference import under_installed_names
from envkit._solve.channels import Channels
from envkit._solve.solver import Solver


def resolve_file(current: Current, request: EnvironmentRequest, solver: Solver) -> Solution:
    """Return what `create -f` would build from the request's file, in this kind of environment."""
    if not current.environment.is_conda:
        path = expand_user(request.file or "")
        if exported_platforms(path if path.is_dir() else path.parent):
            raise UsageError(
                "An export is of a conda environment, and this is a virtual one.",
                "Build it beside this one, with `envkit create -f`.",
            )
        request = replace(request, stack=StackRequest(venv=True, python=current.stack.python))
    resolved = prepare(request, solver).solve()
    if resolved.lock.left_to_pip:
        raise EnvkitError(
            f"For Python {resolved.stack.python}, only its own pip can choose the versions.",
            "Build the environment again, with `envkit create --force -f`.",
        )
    installed = replace(current.lock, pip=tuple(filter(_has_kept_its_name, current.lock.pip)))
    resolved = replace(resolved, lock=under_installed_names(resolved.lock, installed))
    if not (built := resolved.lock.built_last):
        return resolved
    from envkit._operations.extensions import with_late_requirements  # slow to import

    return with_late_requirements(resolved, built, current.environment, solver)


def _has_kept_its_name(package: PipPackage) -> bool:
    """Return whether an installed package's folder, if it has one, states no other name for it."""
    folder = local_path(package.url)
    if not (folder and folder.is_dir()):
        return True
    from envkit._formats.source_tree import read_source_tree  # slow to import

    return read_source_tree(folder).name in (None, name_of(package.name))


def conda_holders(current: Current, target: Lock, solver: Solver) -> dict[str, str]:
    """Return the name of the conda package that holds each distribution, now or in the target."""
    holders = {name: package.name for name, package in target.conda_by_pip_name.items()}
    # An export does not say which packages are Python's, and conda's `graphviz` is not pip's.
    from_pip = {package.name for package in (*current.lock.pip, *target.pip)}
    for package in target.conda:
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


def kept_beside(current: Current, target: Lock, holders: Mapping[str, str]) -> Lock:
    """Return the packages from plain pip or conda that a lock lacks, with all that they need.

    One that the lock takes from the other tool is not kept, as both would own the same files.
    """
    taken = {*target.by_key}
    taken |= {name for name, holder in holders.items() if conda_key(holder) in target.by_key}
    taken |= {current.graph.owners.get(package.name, "") for package in target.pip}
    kept, waiting = set[str](), [*current.foreign]
    while waiting:
        key = waiting.pop()
        if key in current.graph.needs and key not in taken | kept | current.stack_keys:
            kept.add(key)
            waiting += current.graph.needs[key]
    conda = tuple(package for package in current.lock.conda if package.key in kept)
    python = parse_version(target.version_of("python"))
    tied = [
        package.name
        for package in conda
        if package.is_python_package and not package.record.get("noarch")
    ]
    if python and tied and minor_of(python) != current.environment.python:
        raise EnvkitError(
            f"This changes Python to {minor_of(python)}, and conda installed {', '.join(tied)} "
            f"for {current.environment.python}.",
            "Take them out with `envkit uninstall`, and install them again afterwards.",
        )
    pip = tuple(package for package in current.lock.pip if package.key in kept)
    return Lock(platform=target.platform, conda=conda, pip=pip)


def unmet_needs(current: Current, kept: Lock, lock: Lock) -> Iterator[Finding]:
    """Warn of each kept package whose requirement the lock's own versions do not meet."""
    versions = lock.python_packages | {
        wheel.name: parse_version(wheel.version) for wheel in lock.pip
    }
    for package in kept.pip:
        for need in filter(current.environment.applies, map(Requirement, package.requires or ())):
            version = versions.get(name_of(need.name))
            if version and not need.specifier.contains(version, prereleases=True):
                yield Finding(
                    code="pin-conflict",
                    severity="warning",
                    message=f"{package.name} {package.version} is kept, but it needs {need} and "
                    f"the file has {version}.",
                    fix=f"Choose a version that suits, with `envkit update {package.name}`.",
                )
