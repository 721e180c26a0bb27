"""What every command does once it has locked: realize the change, build, and check."""

import contextlib
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from envkit._base.errors import EnvkitError
from envkit._base.findings import Finding, has_errors, remedies_in
from envkit._inspect.environment import inspect
from envkit._inspect.failed_imports import FailedImport
from envkit._inspect.machine import detect_machine
from envkit._install.bytecode import Listing, provide_bytecode
from envkit._install.change import Change
from envkit._install.journal import Journal
from envkit._install.realize import AfterWheels, Realized, realize
from envkit._install.recovery import all_or_nothing
from envkit._install.smoke_test import SmokeTestError, smoke_test
from envkit._model.packages import Extras, Lock, PipPackage, keys_of
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.target import Target
from envkit._operations.verify.imports import check_imports, modules_to_import
from envkit._operations.verify.result import ImportCheck, ProjectImports, TestRun, Verification
from envkit._plan.edit import remedied
from envkit._solve.engines.uv import OLDEST_UV_PYTHON
from envkit._solve.lock import lock
from envkit._solve.solver import Solver


@dataclass(frozen=True, kw_only=True)
class Checks:
    """Which checks to run on an environment."""

    imports: bool = True
    gpu: bool = True
    test: str | None = None  # a shell command that must pass
    time_limit: float | None = None  # for each import, and for the GPU


@dataclass(frozen=True)
class Build:
    """What became of an extension, or of the project itself."""

    package: PipPackage
    status: Literal["built", "cached", "failed"]
    log: Path | None = None
    findings: Sequence[Finding] = ()


@dataclass
class Outcome:
    """A change, whether it was made, and the checks that ran on it."""

    change: Change
    changed: bool = False
    was_taken_back: bool = False
    checked: Sequence[str] = ()
    builds: list[Build] = field(default_factory=list)
    imports: ImportCheck = field(default_factory=ImportCheck)
    project_imports: ProjectImports = field(default_factory=ProjectImports)
    verification: Verification | None = None
    test: TestRun | None = None
    tried: Sequence[str] = ()  # the repairs that did not help
    kernel: str | None = None

    @property
    def build_failures(self) -> list[Finding]:
        return [finding for build in self.builds for finding in build.findings]

    @property
    def findings(self) -> list[Finding]:
        checks = *self.build_failures, *self.imports.findings, *self.project_imports.findings
        return [*self.change.solution.changes, *checks, *(self.test.findings if self.test else ())]

    @property
    def failed_imports(self) -> list[FailedImport]:
        return [*self.imports.errors, *self.project_imports.errors]

    @property
    def is_whole(self) -> bool:
        """Whether every extension was built, all that is needed imports, and any test passes."""
        imports_fail = self.imports.failed or has_errors(self.project_imports.findings)
        return not (self.build_failures or imports_fail or (self.test and self.test.status))

    @property
    def failed(self) -> bool:
        return not self.is_whole or bool(self.verification and self.verification.failed)


class Flow:
    """Carries out a change step by step. The command decides which steps may be taken back."""

    def __init__(self, change: Change, target: Target, solver: Solver, checks: Checks) -> None:
        self.outcome = Outcome(change)
        self.planned, self._target, self._solver, self._checks = change, target, solver, checks
        self._prefix, self._progress = change.prefix, solver.progress
        self._installed = change.solution
        self._bytecode: Listing | None = None

    def install(self, journal: Journal | None) -> None:
        """Install all that needs no build, and test a new stack. Bytecode is compiled meanwhile."""
        change, cache = self.planned, self._solver.settings.cache
        first = change.without({package.key for package in change.difference.added.built_last})
        changed = {package.name for package in change.packages}
        compiling: list[Future[Listing | None]] = []
        is_new_stack = change.is_new_stack and bool(changed)

        def compile_bytecode(solution: Solution) -> None:
            modules = self._modules(solution).items()
            new = [module for module, name in modules if is_new_stack or name in changed]
            compiling.append(pool.submit(provide_bytecode, self._prefix, new, cache))

        with ThreadPoolExecutor() as pool:
            self._realize(first, journal, compile_bytecode)
            if is_new_stack:
                with self._progress.working("Checking, and compiling bytecode"):
                    self.outcome.checked = self._smoke_test()
                    wait(compiling)
            self._bytecode = compiling[0].result()

    def build(
        self, packages: Iterable[PipPackage], journal: Journal | None = None, *, keeps: bool = False
    ) -> None:
        """Build each, whatever became of the others. With no journal, each is whole by itself."""
        for package in packages:
            # These are slow to import.
            from envkit._install.extensions import BuildFailed
            from envkit._operations.builds import failure_findings

            before = self._installed, self.outcome.change
            steps = (
                contextlib.nullcontext(journal)
                if journal
                else all_or_nothing(self._prefix, keeps=keeps)
            )
            try:
                with steps as own_journal:
                    build = self._build(package, own_journal)
            except EnvkitError as error:
                self._progress.say(f"{package.name} could not be built.")
                self._installed, self.outcome.change = before
                log = error.log if isinstance(error, BuildFailed) else None
                findings = failure_findings(package, error, self._installed.stack.releases)
                build = Build(package, "failed", log, findings)
            self.outcome.builds.append(build)

    def check_imports(self, *, everything: bool = False) -> None:
        """Import the frameworks, and each package that was asked for and may have been affected."""
        solution, limit = self._installed, self._checks.time_limit
        if self._checks.imports and (everything or self.planned.packages):
            with self._progress.working("Importing"):
                modules = self._modules(solution, everything=everything)
                self.outcome.imports = check_imports(self._prefix, solution, modules, limit)
            if self._bytecode and not (everything or self.planned.current):
                self._bytecode.add(self.outcome.imports.sources)

    def check_project(self) -> None:
        """Try what the project imports, and then the user's own test. All is installed by now."""
        solution, outcome, checks = self._installed, self.outcome, self._checks
        outcome.change = replace(outcome.change, solution=solution)
        if checks.imports and solution.project_to_run:
            from envkit._operations.verify.project_imports import check_project_imports

            with self._progress.working("Checking what the project imports"):
                outcome.project_imports = check_project_imports(
                    self._prefix, solution, checks.time_limit
                )
        if checks.test:
            from envkit._operations.verify.test_command import run_test  # slow to import

            self._progress.say(f"Running `{checks.test}`...")
            outcome.test = run_test(self._prefix, checks.test, solution)

    def _build(self, package: PipPackage, journal: Journal) -> Build:
        """Build a package. What it turns out to require is a remedy, so lock and realize again."""
        from envkit._operations.builds import revealed_requirements  # slow to import

        before, planned = self._installed.lock, self.planned.solution.lock
        log = self._add(Lock(platform=before.platform, pip=(package,)), journal).log
        # Only now is its name certain.
        [built] = [new for new in self._installed.lock.pip if new not in before.pip] or [package]
        # The planned packages that are yet to be built are not lacking.
        known = replace(self._installed, lock=planned.updated_by(self._installed.lock))
        if needs := revealed_requirements(known, [built], inspect(self._prefix)):
            with self._solver.settings.cache.in_use():
                solution = lock(remedied(known.spec, needs), self._target, self._solver, known)
            late, change = solution.lock.without(known.lock), self.outcome.change
            difference = replace(change.difference, added=change.difference.added.updated_by(late))
            self.outcome.change = replace(change, difference=difference)
            self._installed = replace(self._installed, spec=solution.spec)
            self._add(late.without_extensions(), journal)
            for extension in late.built_last:
                self._build(extension, journal)
        return Build(built, "built" if log or package.is_project else "cached", log)

    def _add(self, added: Lock, journal: Journal) -> Realized:
        whole = self._installed.lock.updated_by(added.without_extensions())
        step = self.planned.step(replace(self._installed, lock=whole), added)
        return self._realize(step, journal)

    def _realize(
        self, change: Change, journal: Journal | None, after_wheels: AfterWheels = lambda _: None
    ) -> Realized:
        realized = realize(change, journal, self._solver, self._target.search, after_wheels)
        self._installed = realized.solution
        self.outcome.changed |= realized.changed
        return realized

    def _smoke_test(self) -> list[str]:
        try:
            return smoke_test(self._prefix, self._installed.stack)
        except SmokeTestError as error:
            if self._installed.is_copy:  # which has its original's faults
                is_locked = self._installed.spec.lock_digest
                lead = "As it is locked" if is_locked else "Like the environment that was exported"
                self._progress.say(f"{lead}, {error.reason}. Try `envkit fix`.")
                return []
            if self.planned.current:
                error.message = f"The change was taken back, since after it {error.reason}"
            raise

    def _modules(self, solution: Solution, *, everything: bool = False) -> dict[str, str]:
        """A package may break when it changes, or when anything that it needs does."""
        packages, moved = solution.spec.packages, self.planned.difference.added.by_key.keys()
        if (current := self.planned.current) and not everything:
            before = keys_of(current.solution.spec.packages)
            at_risk = {
                key: text
                for key, text in keys_of(packages).items()
                if before.get(key) != text or not moved.isdisjoint(current.graph.closure([key]))
            }
            packages = Extras.of(at_risk)
        return modules_to_import(self._prefix, solution, packages)


def verified(outcome: Outcome, checks: Checks, solver: Solver) -> Outcome:
    """Try a new stack on this machine's GPU, if there is one and its framework imports."""
    change, stack = outcome.change, outcome.change.solution.stack
    if stack.fit not in ("native", "jit") or stack.source_build or not change.moves_release:
        return outcome
    does_import = stack.release.framework.name not in outcome.imports.failed
    if not (checks.gpu and does_import and detect_machine().gpus):
        return outcome
    from envkit._operations.verify.verify import verify  # slow to import

    return replace(outcome, verification=verify(change.prefix, checks.time_limit, solver.progress))


def second_try(spec: Spec, outcome: Outcome, solver: Solver) -> Spec | None:
    """Return the spec with the remedies for its failed imports, unless that has been tried."""
    again = remedied(spec, remedies_in(outcome.imports.findings))
    # Only uv can hold a framework's dependencies to a day.
    if spec.dates or not again.dates or outcome.change.solution.stack.python < OLDEST_UV_PYTHON:
        return None
    names, days = " and ".join(again.dates), " and ".join(map(str, again.dates.values()))
    solver.progress.say(
        f"{names} did not import. Trying again with the dependencies of {days}, "
        "the day of release..."
    )
    return again
