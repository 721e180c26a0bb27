"""A project as its files describe it, with the edits that a command has yet to write."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._base.files import relative_path
from envkit._base.settings.settings import Settings
from envkit._base.text import decode, edited, read_text
from envkit._formats.project.draft import MAX_BYTES
from envkit._formats.project.optionals import DEFAULT_GROUP, has_group
from envkit._formats.project.read import read_project
from envkit._formats.team import lock_file
from envkit._formats.team.addresses import made_own
from envkit._formats.team.find import LOCK_FILE, OWN_FILE, PYPROJECT
from envkit._formats.team.inputs import inputs_digest, local_files
from envkit._formats.team.table import listing, read_table, setting
from envkit._install.project_state import FileChange, ProjectState
from envkit._model.machine import Machine
from envkit._model.project import Optionals, Project
from envkit._model.solution import Solution
from envkit._model.spec import History, Spec
from envkit._model.team import LockedMachine, MachineEntry, ProjectTable, TeamLock
from envkit._plan.identify import locked_copy
from envkit._plan.repairs import with_repairs


@dataclass(frozen=True)
class TeamProject:
    """The project of one project file. Each edit gives a new value, and touches no file."""

    file: Path
    pending: Mapping[Path, bytes | None] = field(default_factory=dict)  # None deletes a file

    @property
    def root(self) -> Path:
        return self.file.parent

    @property
    def state(self) -> ProjectState:
        return ProjectState(self.root)

    @property
    def lock_path(self) -> Path:
        return self.root / LOCK_FILE

    def text_of(self, path: Path, max_bytes: int = MAX_BYTES) -> str | None:
        if path in self.pending:
            return None if (data := self.pending[path]) is None else decode(data)
        return read_text(path, max_bytes) if path.exists() else None

    def with_edit(self, path: Path, edit: Callable[[str], str]) -> "TeamProject":
        path = Path(os.path.abspath(path))
        old = self.texts.get(path, path.read_bytes() if path.exists() else b"")
        return replace(self, pending={**self.pending, path: edited(old, edit)})

    def with_settings(self, values: Mapping[str, object]) -> "TeamProject":
        return self.with_edit(self.file, setting(self.file, values))

    @property
    def texts(self) -> dict[Path, bytes]:
        """What the readers take in place of the files on disk."""
        return {path: data or b"" for path, data in self.pending.items()}

    def including(self, optionals: Optionals) -> "TeamProject":
        """Return the project with these extras and groups as well as its own."""
        team, used = self, self.table.optionals.groups
        if optionals.extras:
            team = team.with_edit(self.file, listing(self.file, "extras", optionals.extras))
        if used is None:
            used = (DEFAULT_GROUP,) if has_group(self.root, DEFAULT_GROUP, self.texts) else ()
        if new := [group for group in optionals.groups or () if group not in used]:
            team = team.with_edit(self.file, listing(self.file, "groups", [*used, *new]))
        return team

    @property
    def changes(self) -> dict[str, FileChange]:
        names = {relative_path(path, self.root): path for path in self.pending}
        return {
            name: FileChange(before, self.pending[path])
            for name, path in sorted(names.items())
            if (before := self.state.contents(name)) != self.pending[path]
        }

    @cached_property
    def table(self) -> ProjectTable:
        return read_table(self.file, self.text_of(self.file) or "")

    @cached_property
    def project(self) -> Project:
        table = self.table
        return read_project(
            str(self.root), table.optionals, declared=table.conda, pending=self.texts
        )

    @cached_property
    def _lock_text(self) -> str | None:
        return self.text_of(self.lock_path, lock_file.MAX_BYTES)

    @cached_property
    def locked(self) -> TeamLock | None:
        text = self._lock_text
        return None if text is None else lock_file.parse_lock(self.lock_path, text)

    @property
    def locked_machines(self) -> Mapping[str, LockedMachine]:
        return self.locked.machines if self.locked else {}

    @property
    def machines(self) -> Mapping[str, MachineEntry]:
        """The table's machines. Where it lists none, they are those for which it was locked."""
        locked = self.locked_machines
        return self.table.machines or {name: machine.entry for name, machine in locked.items()}

    @cached_property
    def inputs(self) -> str:
        return inputs_digest(self.project, self.table)

    @property
    def input_files(self) -> tuple[str, ...]:
        own = (self.root / name for name in (OWN_FILE, PYPROJECT, LOCK_FILE))
        files = (*own, *self.project.files, *local_files(self.project))
        return tuple(sorted({*map(str, files)}))

    @property
    def stale_machines(self) -> list[str]:
        locked = self.locked_machines
        return [
            name
            for name, entry in self.machines.items()
            if name not in locked
            or (locked[name].entry, locked[name].inputs) != (entry, self.inputs)
        ]

    @property
    def why_stale(self) -> str | None:
        """Why the lock does not match the files, if it does not. This needs no network."""
        stale = self.stale_machines  # which reports a faulty file first
        if not self.locked:
            return f"The project has no {LOCK_FILE}."
        if any(machine.inputs != self.inputs for machine in self.locked.machines.values()):
            return f"The project asks for other packages than when {LOCK_FILE} was written."
        if changed := sorted({*stale, *self.locked.machines.keys() - self.machines.keys()}):
            return (
                f"These machines have changed since {LOCK_FILE} was written: {', '.join(changed)}."
            )
        return None

    def require_fresh_lock(self) -> None:
        if why := self.why_stale:
            raise EnvkitError(why, "Run `envkit lock`, and commit what it writes.", "pins-outdated")

    def spec(self, flags: Spec) -> Spec:
        """Return what the project asks of any machine. The flags take the place of its settings."""
        table, as_of = self.table, flags.history.as_of or self.table.as_of
        stack = replace(
            flags.stack,
            python=flags.stack.python or table.python,
            compilers=flags.stack.compilers or table.compilers,
        )
        spec = replace(
            flags,
            name=self.project.name,
            project=self.project,
            stack=stack,
            history=History(as_of=as_of, is_current=not as_of),
        )
        return with_repairs(spec, table.repairs)

    def digest(self, name: str) -> str:
        """Return what an environment records, to show that it has a machine's locked packages."""
        return hashlib.sha256(f"{name}\n{self._lock_text}".encode()).hexdigest()[:32]

    def solution(
        self, name: str, settings: Settings | None = None, machine: Machine | None = None
    ) -> Solution:
        """Return a machine's locked solution. With `settings`, it has this user's addresses."""
        assert self.locked
        locked, lock = self.locked.machines[name], self.locked.machines[name].lock
        if settings:
            lock = made_own(lock, settings, (entry.url for entry in self.project.entries))
        spec = Spec(
            packages=locked.requested,
            history=History(as_of=self.locked.as_of),
            channels=settings.extra_channels if settings else (),
            repairs=self.table.repairs,
            lock_digest=self.digest(name),
        )
        return locked_copy(spec, replace(locked, lock=lock), machine or locked.entry.machine)
