"""A change: the way from an environment as it is, or from nothing, to a solution."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from envkit._base.prefix import NO_USER_SITE, REQUEST
from envkit._base.redact import redact
from envkit._base.settings.settings import Settings
from envkit._formats.export.names import channels_of
from envkit._formats.hooks import hook_files
from envkit._formats.pins import render_pins
from envkit._install.current import Current
from envkit._install.undo_record import PackageChange
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Machine
from envkit._model.packages import CONDA_KEY, Extras, Lock, keys_of, name_in, name_of
from envkit._model.requested import Requested
from envkit._model.solution import Solution
from envkit._model.stack import Compilers
from envkit._plan.difference import Difference, difference


@dataclass(frozen=True, kw_only=True)
class Change:
    """All that `realize` is to do to a prefix, and so what a dry run shows."""

    prefix: Path
    command: str  # for conda's history
    current: Current | None  # None for a new environment
    solution: Solution
    difference: Difference
    is_new_stack: bool  # and so has new caps, and must be tested
    renews_hooks: bool = True
    files: Mapping[Path, bytes] = field(default_factory=dict)  # to write beside those
    appended: Mapping[Path, str] = field(default_factory=dict)  # to files that the user may edit
    compilers: Compilers | None  # whose nvcc is to be brought in
    reasons: Mapping[str, str]  # to give in the pins
    machine: Machine  # that the stack was chosen for
    keeps_records: bool = True

    @property
    def moves_release(self) -> bool:
        """Whether a framework arrives, leaves, or goes to another release or build."""
        return not self.current or self.current.stack.releases != self.solution.stack.releases

    @cached_property
    def packages(self) -> list[PackageChange]:
        """Each package that changes, in order of name."""
        return sorted(self._packages(), key=lambda change: change.name)

    def step(self, solution: Solution, added: Lock) -> "Change":
        """Return a change that only installs these further packages, and so leads to a solution."""
        more = Difference(added, Lock(platform=added.platform))
        return replace(
            self,
            solution=solution,
            difference=more,
            is_new_stack=False,
            renews_hooks=False,
            appended={},
            compilers=None,
        )

    def without(self, keys: Set[str]) -> "Change":
        """Return the change with these packages left out of it."""
        lock, added = self.solution.lock, self.difference.added
        return replace(
            self,
            solution=replace(self.solution, lock=lock.excluding(keys)),
            difference=replace(self.difference, added=added.excluding(keys)),
        )

    def hooks(self) -> dict[Path, bytes]:
        """Return the hooks and the manifest, by their paths. The prefix must have a Python."""
        python = self.solution.stack.python if self.difference.is_new_python else None
        return hook_files(self.prefix, self.solution.manifest, python) if self.renews_hooks else {}

    def records(self, settings: Settings) -> dict[Path, bytes]:
        """Return the pins and the request record, by their paths."""
        if not self.keeps_records:
            return {}
        spec, lock = self.solution.spec, self.solution.lock
        names = {*lock.by_key, *lock.conda_by_pip_name}
        asked = {key: text for key, text in keys_of(spec.packages).items() if _is_among(names, key)}
        packages = Extras.of(asked)
        requested = Requested(
            conda=packages.conda,
            pip=tuple(map(redact, packages.pip)),
            gpus=tuple(dict.fromkeys(str(gpu.capability) for gpu in self.machine.gpus)),
            driver=self.machine.driver,
            dependencies=tuple(sorted(lock.by_key.keys() - asked.keys() - spec.foreign)),
            as_of=self.solution.plan.cutoff or spec.history.as_of,
            channels=tuple(channel for channel in spec.channels if redact(channel) == channel),
            repairs=spec.repairs,
            lock=spec.lock_digest,
            cpu=self.solution.stack.request.cpu,
            is_copy=self.solution.is_copy and not spec.lock_digest,
        )
        pins = render_pins(self.prefix, lock, channels_of(lock.conda, settings), self.reasons)
        return pins | {self.prefix / REQUEST: requested.to_json()}

    def _packages(self) -> Iterator[PackageChange]:
        spec, added, current = self.solution.spec, self.difference.added, self.current
        before = {**current.graph.from_conda, **current.lock.by_key} if current else {}
        reasons = self.solution.plan.reasons
        reasons |= dict.fromkeys(map(name_in, keys_of(spec.packages)), "you asked for it")
        reasons |= {name_of(need.spec): need.reason for need in spec.additions}
        # On an old Python, only its own pip will tell the version.
        after = {name_of(text): text[len(name_of(text)) :] for text in added.left_to_pip}
        after |= {key: package.version or "" for key, package in added.by_key.items()}
        for key in (*after, *self.difference.removed.by_key):
            name = key.removeprefix(CONDA_KEY)
            reason = reasons.get(name_in(key)) or "it has to suit the others"
            yield PackageChange(
                name=name,
                source="pip" if name == key else "conda",
                before=(before[key].version or "") if key in before else None,
                after=after.get(key),
                reason=reason if key in after else "",
            )


def change_to(
    solution: Solution,
    prefix: Path,
    command: str,
    current: Current | None = None,
    holders: Mapping[str, str] | None = None,
) -> Change:
    """Compare a solution with what is installed. `holders` are as `difference` takes them."""
    stack, is_new_stack = solution.stack, not solution.is_installed
    before = current.lock if current else Lock(platform=solution.lock.platform)
    holders = holders or (current.conda_holders if current else {})
    follows_project = solution.spec.project or solution.spec.lock_digest
    outdated = current.outdated_editables if current and follows_project else ()
    change = Change(
        prefix=prefix,
        command=command,
        current=current,
        solution=solution,
        difference=difference(before, solution.lock, holders, outdated),
        is_new_stack=is_new_stack,
        compilers=None if stack.source_build else stack.compilers,
        reasons=solution.plan.reasons,
        machine=stack.machine,
    )
    if not current:
        return change
    old, new = current.solution.manifest, solution.manifest
    if NO_USER_SITE in old.variables:
        new = new.with_variables({NO_USER_SITE: old.variables[NO_USER_SITE]})
    if is_new_stack and old.outside_files and not change.moves_release:
        new = replace(new, external_libraries=old.external_libraries, left_out=old.left_out)
    if not is_new_stack:
        change = replace(
            change, machine=current.requested.machine_or(Machine(platform=before.platform))
        )
    if not is_new_stack or (solution.is_copy and not change.moves_release):
        change = replace(change, reasons=current.pins.reasons if current.pins else {})
    return replace(
        change,
        solution=replace(solution, manifest=new),
        renews_hooks=is_new_stack or new != old,
        compilers=change.compilers if change.packages else None,
    )


def _is_among(names: set[str], key: str) -> bool:
    """Return whether a package is among these, if only as a build under another name."""
    companion = bundled_catalog().companion_named(key)
    return not names.isdisjoint(companion.names if companion else [key])
