"""Reading any environment back as a solution, with the spec that would have led to it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from msgspec import structs

from envkit._base.errors import EnvkitError
from envkit._base.prefix import CONSTRAINTS, PINNED
from envkit._base.versions import parse_version
from envkit._formats.pins import Pins, read_pins
from envkit._formats.source_tree import declared_scripts
from envkit._inspect.environment import InstalledEnvironment, inspect
from envkit._inspect.graph import package_graph
from envkit._inspect.history import asked_of_conda
from envkit._inspect.origins import editable_folder
from envkit._install.stored_caps import StoredCaps
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Manifest, Plan
from envkit._model.graph import PackageGraph
from envkit._model.machine import Machine
from envkit._model.package_names import INSTALLERS, STACK_PARTS
from envkit._model.packages import (
    CONDA_KEY,
    PYTHON,
    Extras,
    Lock,
    is_met_by,
    keys_of,
    name_in,
    name_of,
)
from envkit._model.platforms import platforms
from envkit._model.releases import Framework, Recipe
from envkit._model.requested import Requested, read_requested
from envkit._model.solution import Solution
from envkit._model.spec import History, Spec
from envkit._model.stack import Choice, Stack, StackRequest
from envkit._plan.identify import identify


@dataclass(frozen=True, kw_only=True)
class Current:
    """What is installed, and what envkit has recorded of it. `read_current` makes one."""

    environment: InstalledEnvironment
    lock: Lock
    graph: PackageGraph
    pins: Pins | None
    stack: Stack  # with no recipes, if the data does not describe its framework

    @cached_property
    def solution(self) -> Solution:
        """The environment as the previous solution, from which a change or an export starts."""
        catalog, installed = bundled_catalog(), self.graph.needs.keys()
        parts = {key for key in self.requested.dependencies if _is_stack_part(key)}
        stack_keys = frozenset((parts | self.framework_keys | {PYTHON}) & installed)
        recorded = {*self.requested.dependencies, *keys_of(self.requested.packages)}
        spec = Spec(
            frameworks=tuple(
                Choice((Recipe(release.recipe, release),)) for release in self.stack.releases
            ),
            stack=StackRequest(venv=not self.environment.is_conda, cpu=self.stack.request.cpu),
            packages=Extras.of(dict(self._standing_requests())),
            history=History(as_of=self.requested.as_of),
            channels=self.requested.channels,
            repairs=self.requested.repairs,
            lock_digest=self.requested.lock,
            kept=frozenset(installed - stack_keys),
            foreign=frozenset(installed - recorded - stack_keys),
            limits=Extras(conda=self.caps.users_own(PINNED), pip=self.caps.users_own(CONSTRAINTS)),
        )
        plan = Plan(
            stack=self.stack,
            caps=tuple(self.caps.for_pip()),
            conda_caps=tuple(cap.spec for cap in self.caps.all_in(PINNED)),
            # The other builds of a framework would overwrite the files of the one that is there.
            excluded=tuple(
                name
                for framework, _ in catalog.find_frameworks(self.graph.owners)
                for name in framework.distributions
            ),
        )
        source = "conda" if self.lock.version_of("cudatoolkit") else "wheel"
        return Solution(
            spec=spec,
            plan=plan,
            lock=self.lock,
            manifest=self.environment.manifest or Manifest(cuda_source=source),
            graph=replace(self.graph, frameworks=tuple(self._frameworks), stack_keys=stack_keys),
        )

    @cached_property
    def caps(self) -> StoredCaps:
        return StoredCaps(self.environment, self._frameworks, self.stack.releases)

    @cached_property
    def requested(self) -> Requested:
        """The request record. A copy's says too little, and the first release wrote none."""
        record = read_requested(self.environment.prefix)
        if record and not record.is_copy:
            return record
        listed = record.dependencies if record else [*self.pins.versions] if self.pins else []
        asked, dependencies = self._inferred(listed)
        packages = Extras.of({key: key.removeprefix(CONDA_KEY) for key in sorted(asked)})
        inferred = Requested(conda=packages.conda, pip=packages.pip, dependencies=(*dependencies,))
        if not record:
            return inferred
        return structs.replace(
            record,
            conda=inferred.conda,
            pip=inferred.pip,
            dependencies=inferred.dependencies,
            is_copy=False,
        )

    @cached_property
    def conda_holders(self) -> dict[str, str]:
        """The conda package that installed each distribution, even if pip has overwritten it."""
        holders = {name: package.name for name, package in self.lock.conda_by_pip_name.items()}
        for metadata, holder in self.environment.conda_owners.items():
            holders[name_of(metadata.rpartition(".")[0].partition("-")[0])] = holder
        return holders

    @cached_property
    def outdated_editables(self) -> set[str]:
        """The editable packages whose folders have since declared further or other commands."""
        return {
            package.name
            for package in self.environment.pip_packages
            if (folder := editable_folder(package.metadata))
            for name, function in declared_scripts(folder).items()
            if package.scripts.get(name, "").replace(" ", "") != str(function).replace(" ", "")
        }

    @cached_property
    def framework_keys(self) -> set[str]:
        return {
            key
            for key in self.graph.needs
            if any(framework.is_named_by(name_in(key)) for framework in self._frameworks)
        }

    @cached_property
    def _frameworks(self) -> list[Framework]:
        found = bundled_catalog().find_frameworks({*map(name_in, self.graph.needs)})
        return [release.framework for release in self.stack.releases] or [
            framework for framework, _ in found[:1]
        ]

    def _standing_requests(self) -> Iterator[tuple[str, str]]:
        """Yield each request by its key, less any limit that plain pip or conda has overruled."""
        pinned = self.pins.versions if self.pins else {}
        for key, spec in keys_of(self.requested.packages).items():
            if self.graph.owners.get(key, key) not in self.graph.needs:
                continue
            if key.startswith(CONDA_KEY):
                record = self.environment.conda[key.removeprefix(CONDA_KEY)]
                is_met = pinned.get(key) == f"{record.version}={record.build}"
            else:
                found = self.environment.packages.get(key)
                is_met = not found or is_met_by(spec, str(found.version))
            yield key, spec if is_met else key.removeprefix(CONDA_KEY)

    def _inferred(self, listed: Collection[str]) -> tuple[set[str], set[str]]:
        """Split the packages that envkit installed into those asked for and their dependencies.

        A package was asked for if no other of them needs it, if conda's history names it, or if
        it was installed again by hand.
        """
        graph, installed = self.graph, self.graph.needs.keys()
        base = {key for key in installed if _is_stack_part(key) or name_in(key) in INSTALLERS}
        base |= {*self.framework_keys, PYTHON}
        dependencies, ours = graph.closure(base), installed & {*listed}
        asked = ours - dependencies - {need for key in ours for need in graph.needs[key]}
        asked |= (ours & asked_of_conda(self.environment.prefix)) - base
        asked |= (ours & self._reinstalled) - dependencies
        asked |= ours - dependencies - graph.closure(asked)  # these need only each other
        return asked, ours - asked if listed else dependencies

    @property
    def _reinstalled(self) -> set[str]:
        """The packages that the user has installed with pip or uv since the pins were written."""
        if not self.pins:
            return set()
        pinned_at, packages = self.pins.path.stat().st_mtime, self.environment.packages
        marks = {name: package.metadata / "REQUESTED" for name, package in packages.items()}
        return {
            name
            for name, pinned in self.pins.versions.items()
            if name in packages
            if (pinned and parse_version(pinned) != packages[name].version)
            or (marks[name].exists() and marks[name].stat().st_mtime > pinned_at)
        }


def read_current(prefix: Path, machine: Machine | None = None) -> Current:
    """Read an environment, and how its stack fits a machine if one is given."""
    environment = inspect(prefix)
    if not (environment.python and environment.site_packages):
        raise EnvkitError(f"There is no Python in {prefix}.", "Name an environment that has one.")
    (lock, graph), manifest = package_graph(environment), environment.manifest
    if machine is None:  # conda can build an environment for another platform
        subdirs = {str(package.record.get("subdir")) for package in lock.conda}
        lock = replace(lock, platform=min(subdirs & {*platforms()}, default=lock.platform))
        machine = Machine(platform=lock.platform)
    stack = identify(
        bundled_catalog(), lock, machine, manifest.recipe if manifest else None, environment.python
    )
    # With no framework, only the record shows that a later one is to be for the CPU.
    record = None if stack.recipes else read_requested(prefix)
    cpu = stack.request.cpu or bool(record and record.cpu)
    stack = replace(stack, request=replace(stack.request, venv=not environment.is_conda, cpu=cpu))
    return Current(
        environment=environment, lock=lock, graph=graph, pins=read_pins(prefix), stack=stack
    )


def _is_stack_part(key: str) -> bool:
    return bool(STACK_PARTS.fullmatch(name_in(key)))
