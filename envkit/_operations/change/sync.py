"""Resolving `sync`: the environment that a file describes, and the packages to keep beside it."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.requirements import Requirement

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import expand_user
from envkit._base.findings import Finding
from envkit._base.versions import minor_of, parse_version
from envkit._formats.export.read import exported_platforms
from envkit._model.environment import ResolvedEnvironment
from envkit._model.packages import Lock, name_of
from envkit._model.stack import StackRequest
from envkit._operations.change.current import Current, name_in
from envkit._operations.request import EnvironmentRequest
from envkit._operations.resolve import prepare
from envkit._solve.solver import Solver


def resolve_file(
    current: Current, request: EnvironmentRequest, solver: Solver
) -> ResolvedEnvironment:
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
    return resolved


def kept_beside(current: Current, target: Lock) -> Lock:
    """Return the packages from plain pip or conda that a lock lacks, with all that they need."""
    taken = {*target.by_key, *target.python_packages}
    wheels = {package.name for package in target.pip}
    kept, waiting = set[str](), [*current.foreign]
    while waiting:
        key = waiting.pop()
        is_replaced = key in taken or (
            name_in(key) in wheels and name_in(key) in current.graph.from_conda
        )
        if key in current.graph.needs and not (is_replaced or key in kept | current.stack_keys):
            kept.add(key)
            waiting += current.graph.needs[key]
    conda = tuple(package for package in current.lock.conda if package.key in kept)
    python = parse_version(target.version_of("python"))
    tied = [one.name for one in conda if one.is_python_package and not one.record.get("noarch")]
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
    versions = lock.python_packages | {one.name: parse_version(one.version) for one in lock.pip}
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
