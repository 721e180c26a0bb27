"""Resolving a project's files into an environment."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from textwrap import indent

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.findings import Finding, root_cause_first
from envkit._formats.project.read import read_project
from envkit._inspect.git import last_commit
from envkit._inspect.toolkits import toolkits_on_machine
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Plan
from envkit._model.machine import Machine
from envkit._model.package_names import framework_of, framework_required_by
from envkit._model.packages import Extras, Lock, name_of
from envkit._model.project import Project, merge_findings
from envkit._model.releases import Release
from envkit._model.solution import Solution
from envkit._model.spec import Choice, History
from envkit._model.stack import OLDEST_PYTHON, Stack
from envkit._operations.request import EnvironmentRequest, PendingEnvironment, checked_plan
from envkit._plan.arguments import parse_additions, parse_extras
from envkit._plan.compilers import NoCompilers, choose_compilers
from envkit._plan.packages import resolved_environment
from envkit._plan.project import code
from envkit._plan.project.cutoff import project_cutoff
from envkit._plan.project.extensions import is_known_extension, leave_out_extensions
from envkit._plan.project.losses import lost_pins
from envkit._plan.project.python import python_of_the_time
from envkit._plan.project.review import ProjectRequest, Review, review
from envkit._plan.project.rewrite import Rewrite
from envkit._plan.select import can_be_forced, candidate_stacks
from envkit._plan.stack import NEWEST_DEFAULT_PYTHON
from envkit._solve.hashes import with_pinned_hashes
from envkit._solve.project.changes import describe_changes
from envkit._solve.project.revive import revive
from envkit._solve.solver import Solver
from envkit._solve.stack import Wanted, solve_stack


def from_project(request: EnvironmentRequest, path: str, solver: Solver) -> PendingEnvironment:
    """Read a project and choose its stack, asking the index only what the files leave open."""
    catalog = bundled_catalog()
    recipe, packages = _recipe_and_packages(request)
    additions = parse_additions(catalog, packages, None, request.machine.platform)
    project = read_project(path)
    solver = solver.with_hash_pins(project.hash_pins)
    asked = ProjectRequest(
        recipe=recipe,
        further=additions.frameworks,
        stack=replace(request.stack, companions=additions.companions),
        channels=solver.settings.extra_channels,
        history=History(as_of=request.as_of, last_commit=last_commit(project.dated_files)),
    )
    extras = parse_extras(word for word in packages if not catalog.is_recipe_name(word))
    resolver = _Resolver(project, request, asked, extras, solver).decided()
    wanted = Wanted(resolver.asked.further, additions.companions)
    stack = resolver.plan(next(resolver.stacks_for(wanted)), None)[1].stack

    def solve() -> Solution:
        solved = solve_stack(catalog, wanted, resolver.stacks_for, resolver.solve)
        return with_pinned_hashes(replace(solved, hash_pins=project.hash_pins), solver.settings)

    name = project.name or (recipe or stack.recipe.name).lower()
    return PendingEnvironment(default_name=name, stack=stack, solve=solve)


@dataclass(frozen=True)
class _Resolver:
    project: Project
    request: EnvironmentRequest
    asked: ProjectRequest
    extras: Extras  # from the command line
    solver: Solver

    def decided(self) -> "_Resolver":
        """Return the resolver with what the index tells of an open release, or the nearest one."""
        first = self._review(self.asked)
        is_open = first.is_open or any(choice.recipes[1:] for choice in first.choices)
        if first.framework is None or (is_open and not first.obstacles):
            with self.solver.settings.cache.in_use():
                self = replace(self, asked=replace(self.asked, history=self._survey(first)))
            first = self._review(self.asked)
        history = replace(self.asked.history, written_for=self._written_for())
        self = replace(self, asked=replace(self.asked, history=history))
        if not first.nearest or self._is_overruled(first):
            return self
        causes = " ".join(dict.fromkeys(obstacle.message for obstacle in first.obstacles))
        releases = " and ".join(
            str(recipe.release) for recipe in (first.nearest, *first.nearest_others)
        )
        if not self.request.confirm(f"{causes}\nBuild with {releases} instead?"):
            return self
        moved = [Choice((recipe,)) for recipe in first.nearest_others]
        named = {choice.framework for choice in self.asked.further}
        further = [
            *self.asked.further,
            *(choice for choice in moved if choice.framework not in named),
        ]
        asked = replace(self.asked, further=further)
        if not (first.stack and first.nearest == first.stack.recipe):
            why = "it is the nearest release that works on this machine"
            asked = replace(asked, recipe=first.nearest.release.recipe, why_recipe=why)
        return replace(self, asked=asked)

    def _written_for(self) -> Release | None:
        """Return the release that the project would get on a machine that runs them all."""
        anywhere = Machine(platform=self.request.machine.platform)
        asked = ProjectRequest(history=self.asked.history, is_trial=True)
        own = review(bundled_catalog(), self.project, anywhere, asked)
        # Where the files leave it open, a recipe on the command line is the best clue.
        return own.stack.release if own.stack and not (own.is_open and self.asked.recipe) else None

    def stacks_for(self, wanted: Wanted) -> Iterator[Stack]:
        """Yield the project's stack, and then those with other releases of further frameworks."""
        result, best = self._accepted(wanted, self.asked)
        yield best
        request = replace(best.request, python=self.asked.stack.python)
        for stack in candidate_stacks(bundled_catalog(), result.choices, best.machine, request):
            if stack.name != best.name and not stack.problems:
                yield stack

    def plan(self, stack: Stack, python: Version | None) -> tuple[Review, Plan]:
        """Return the review and the plan for a stack's releases, on one Python."""
        further = [Choice((recipe,)) for recipe in stack.recipes[1:]]
        asked = replace(self.asked, python=python, is_complete=True)
        result, stack = self._accepted(Wanted(further, stack.request.companions), asked)
        # A package on the command line takes the place of the file's.
        rewrite = Rewrite([entry for entry in result.entries if entry.key not in self._named])
        if rewrite.where(is_known_extension):
            search = functools.partial(toolkits_on_machine, self.request.search)
            try:
                choose_compilers(bundled_catalog(), stack, search)
            except NoCompilers as error:
                leave_out_extensions(rewrite, error)
        result = replace(
            result,
            entries=rewrite.entries,
            left_out=[*result.left_out, *rewrite.left_out],
            changes=[*result.changes, *rewrite.findings],
        )
        return result, checked_plan(stack, self.extras, self.request, self.solver.settings)

    def solve(self, stack: Stack) -> Solution:
        project = self.project
        cutoff = project_cutoff(bundled_catalog(), stack.release, self.asked.history)
        revival = revive(project, functools.partial(self.plan, stack), cutoff, self.solver)
        reviewed, solution = revival.review, revival.solution
        # The file's errors have been corrected in this environment, so they are only warnings.
        downgraded = [
            replace(change, severity="warning") if change.severity == "error" else change
            for change in reviewed.changes
        ]
        changes = merge_findings([*downgraded, *describe_changes(solution, cutoff)])
        lock = solution.lock
        if project.package:
            lock = lock.updated_by(Lock(platform=lock.platform, pip=(project.package,)))
        requested = [entry for entry in reviewed.requested if entry.key not in self._named]
        dropped = [choice.entry for choice in solution.candidates if not choice.current]
        wanted = [*requested, *(choice.entry for choice in solution.candidates)]
        return replace(
            resolved_environment(solution.plan, lock, changes),
            lost_pins=lost_pins(
                requested, [*reviewed.left_out, *dropped], solution.plan.stack, lock
            ),
            hinted={
                entry.key: entry.place.path
                for entry in wanted
                if entry.origin in ("readme", "import") and not entry.is_constraint
            },
            project=project if project.is_folder else None,
        )

    @property
    def _named(self) -> set[str]:
        return {*map(name_of, (*self.extras.conda, *self.extras.pip))}

    def _review(self, asked: ProjectRequest) -> Review:
        return review(bundled_catalog(), self.project, self.request.machine, asked)

    def _accepted(self, wanted: Wanted, asked: ProjectRequest) -> tuple[Review, Stack]:
        stack = replace(asked.stack, companions=wanted.companions)
        asked = replace(asked, stack=stack, further=wanted.frameworks)
        result = self._review(asked)
        if not result.stack or (result.obstacles and not self._is_overruled(result)):
            raise _refusal(result)
        return result, result.stack

    def _is_overruled(self, result: Review) -> bool:
        return self.request.allow_unsupported and _can_be_forced(result)

    def _survey(self, result: Review) -> History:
        """Add the time of the pins where Git gives none, and what other packages allow."""
        from envkit._solve.project import survey  # slow to import

        history, platform = self.asked.history, self.request.machine.platform
        entries, known, say = [*result.requested], history.known_time, self.solver.progress.say
        if not known and any(entry.specifier and not framework_of(entry) for entry in entries):
            say("Dating the project by its pins...")
            newest = survey.newest_pin(entries, platform, self.solver.settings)
            history = replace(history, newest_pin=newest)
        day = (
            known.day
            if known
            else max(filter(None, (history.newest_pin, result.day)), default=None)
        )
        if result.stack:
            python = result.stack.python
            imported = [
                addition.entry for addition in code.additions(self.project.code, result.frameworks)
            ]
            entries = [
                entry
                for entry in (*entries, *filter(framework_required_by, imported))
                if entry.specifier or framework_required_by(entry)
            ]
        else:
            pythons = {
                python for release in bundled_catalog().releases for python in release.build.python
            }
            usable = [
                python for python in pythons if OLDEST_PYTHON < python <= NEWEST_DEFAULT_PYTHON
            ]
            python = python_of_the_time(usable, day)
        together = [
            choice.framework.name for choice in result.choices if not choice.framework.auxiliary
        ]
        together = together if together[1:] else []
        if not together and all(
            framework_of(entry) or entry.source == "conda" for entry in entries
        ):
            return history
        say("Asking which framework the project's packages require...")
        found = survey.frameworks_required_by(entries, together, platform, python, day, self.solver)
        return replace(history, allowed_by_others=found)


def _recipe_and_packages(request: EnvironmentRequest) -> tuple[str | None, Sequence[str]]:
    """Split the positional arguments. With `-f`, the first may be a package and not a recipe."""
    first = request.recipe
    if first is None or bundled_catalog().is_recipe_name(first):
        return first and bundled_catalog().recipe_spelling(first), request.packages
    return None, [first, *request.packages]


def _can_be_forced(result: Review) -> bool:
    return result.stack is not None and can_be_forced(bundled_catalog(), result.stack)


def _refusal(result: Review) -> EnvkitError:
    obstacles: list[Finding] = root_cause_first(result.obstacles)
    causes = [f"{found.headline}\n{indent(found.evidence, '  ')}".rstrip() for found in obstacles]
    steps = [*dict.fromkeys(step for found in obstacles for step in found.fix.splitlines())]
    if result.nearest:
        steps.append(
            f"`-y` takes the nearest {'releases' if result.nearest_others else 'release'}."
        )
    if _can_be_forced(result):
        steps.append("`--allow-unsupported` builds it anyway, for the CPU.")
    return EnvkitError("\n".join(causes), "\n".join(steps), obstacles[0].code)
