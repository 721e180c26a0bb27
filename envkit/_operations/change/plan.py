"""Planning a change in full, before anything is touched."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from envkit._base.findings import Finding
from envkit._install.build import requested_in
from envkit._install.undo_record import PackageChange
from envkit._model.catalog import bundled_catalog
from envkit._model.packages import CONDA_KEY, CondaPackage, Extras, Lock, PipPackage, keys_of
from envkit._model.requested import Requested
from envkit._model.solution import Solution
from envkit._operations.change.current import Current, name_in
from envkit._operations.change.edit import Edit
from envkit._operations.change.resolve import resolve_edit
from envkit._operations.change.sync import conda_holders, kept_beside, resolve_file, unmet_needs
from envkit._operations.request import EnvironmentRequest
from envkit._plan.difference import Difference, difference
from envkit._solve.solver import Solver


@dataclass(frozen=True, kw_only=True)
class ChangePlan:
    """An environment as it is, as it is to be, and the way from one to the other."""

    current: Current
    resolved: Solution
    difference: Difference
    requested: Requested | None  # None where only the installed packages will tell
    to_import: Extras  # beside the frameworks
    is_new_stack: bool
    kept: Sequence[str] = ()  # the packages from plain pip or conda that the change passes over
    limited: Sequence[str] = ()  # the earlier requests that an update has kept to
    findings: Sequence[Finding] = ()

    @property
    def moves_release(self) -> bool:
        """Whether a framework arrives, leaves, or goes to another release or build."""
        return self.current.stack.releases != self.resolved.stack.releases

    @property
    def packages(self) -> list[PackageChange]:
        """Each package that changes, in order of name."""
        return sorted(self._packages(), key=lambda change: change.name)

    def completed_by(self, resolved: Solution) -> "ChangePlan":
        """Return the plan with the further packages that a build has shown to be needed."""
        late = resolved.lock.without(self.resolved.lock)
        added = self.difference.added.updated_by(late)
        return replace(
            self,
            resolved=resolved,
            difference=replace(self.difference, added=added),
            requested=self.requested and self.requested.with_installed(late.by_key),
        )

    def _packages(self) -> Iterator[PackageChange]:
        before, reasons = self.current.lock.by_key, self.resolved.plan.reasons
        asked = keys_of(self.requested.packages) if self.requested else {}
        for key, package in self.difference.added.by_key.items():
            old = (before[key].version or "") if key in before else None
            reason = "you asked for it" if key in asked else reasons.get(package.name, "")
            yield _change(package, old, package.version or "", reason)
        for package in self.difference.removed.by_key.values():
            yield _change(package, package.version or "", None, "")


def _change(
    package: CondaPackage | PipPackage, before: str | None, after: str | None, reason: str
) -> PackageChange:
    is_conda = isinstance(package, CondaPackage)
    return PackageChange(
        name=package.name,
        source="conda" if is_conda else "pip",
        before=before,
        after=after,
        reason=reason,
    )


def plan_edit(
    current: Current, edit: Edit, request: EnvironmentRequest, solver: Solver
) -> ChangePlan:
    """Plan an `install`, an `uninstall` or an `update`."""
    resolved = resolve_edit(current, edit, request, solver)
    change = difference(current.lock, resolved.lock, current.conda_holders)
    is_new_stack = bool(resolved.caps)
    specs = keys_of(current.requested.packages) | keys_of(edit.packages)
    specs = {key: spec for key, spec in specs.items() if _is_in(resolved.lock, key)}
    for key in edit.removed:
        specs.pop(name_in(key), None)
    requested = replace(current.requested, packages=Extras.of(specs))
    requested = requested.with_installed(change.added.by_key.keys() - current.graph.needs.keys())
    if is_new_stack:
        requested = requested.for_machine(resolved.stack.machine)
    is_sweeping = bool(edit.refreshed and not edit.named)
    if is_sweeping:  # which leaves the project's date behind
        requested = replace(requested, cutoff=None)

    # A package may break when it changes, or when anything that it needs does.
    moved = change.added.by_key.keys()
    at_risk = {
        key: key.removeprefix(CONDA_KEY)
        for key in specs
        if key in moved or not moved.isdisjoint(current.graph.closure([key]))
    }
    return ChangePlan(
        current=current,
        resolved=resolved,
        difference=change,
        requested=requested,
        to_import=Extras.of(at_risk | keys_of(edit.packages)),
        is_new_stack=is_new_stack,
        kept=_names(current.foreign - moved) if is_sweeping else (),
        limited=[
            spec
            for key, spec in keys_of(current.requested.packages).items()
            if key in edit.refreshed and specs.get(key) == spec and re.search("<|==|~=", spec)
        ],
        findings=[*resolved.changes, *_cutoff_notes(resolved, change)],
    )


def plan_sync(current: Current, request: EnvironmentRequest, solver: Solver) -> ChangePlan:
    """Plan a `sync`."""
    resolved = resolve_file(current, request, solver)
    holders = conda_holders(current, resolved.lock, solver)
    kept = kept_beside(current, resolved.lock, holders)
    lock = resolved.lock.updated_by(kept)
    requested = None if resolved.is_copy else requested_in(resolved)
    return ChangePlan(
        current=current,
        resolved=resolved,
        difference=difference(current.lock, lock, holders),
        requested=requested,
        to_import=resolved.plan.extras,
        is_new_stack=True,
        kept=_names(current.foreign.intersection(kept.by_key)),
        findings=[*resolved.changes, *unmet_needs(current, kept, lock)],
    )


def _cutoff_notes(resolved: Solution, change: Difference) -> Iterator[Finding]:
    if (day := resolved.plan.cutoff) and change.added.by_key:
        yield Finding(
            code="project-changed",
            severity="info",
            message=f"New packages are as of {day}, the project's date, unless newer are required.",
            fix="`envkit update PACKAGE` takes the newest version.",
        )


def _is_in(lock: Lock, key: str) -> bool:
    """Return whether a lock has a package, from either half or as a build under another name."""
    companion = bundled_catalog().companion_named(key)
    names = companion.names if companion else [key]
    return not {*lock.by_key, *lock.conda_by_pip_name}.isdisjoint(names)


def _names(keys: set[str]) -> list[str]:
    return sorted(key.removeprefix(CONDA_KEY) for key in keys)
