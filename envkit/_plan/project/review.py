"""Reviewing a project offline: its stack, its faults, and the changes to its pins."""

import functools
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from packaging.markers import UndefinedComparison
from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.findings import Finding, root_cause_first
from envkit._base.versions import allows_minor, minor_of
from envkit._model.catalog import Catalog
from envkit._model.machine import Machine
from envkit._model.platforms import markers_for_minor
from envkit._model.project import Entry, Project, finding
from envkit._model.releases import Recipe
from envkit._model.spec import Spec
from envkit._model.stack import OLDEST_PYTHON, Choice, Stack, StackRequest
from envkit._plan import fit
from envkit._plan.project import compatibility
from envkit._plan.project.code import additions
from envkit._plan.project.cuda import leave_out_cuda, rewrite_cuda
from envkit._plan.project.cutoff import project_cutoff
from envkit._plan.project.extensions import is_prebuilt_for, rewrite_extensions, why_it_compiles
from envkit._plan.project.frameworks import (
    FrameworkRequirement,
    cuda_asked_by,
    cuda_tag,
    framework_requirements,
)
from envkit._plan.project.hints import report_unfollowed, rewrite_hints
from envkit._plan.project.open_version import Clues
from envkit._plan.project.others import OtherFramework
from envkit._plan.project.portability import make_portable
from envkit._plan.project.python import first_python, first_stack
from envkit._plan.project.release import ReleaseChooser
from envkit._plan.project.rewrite import Rewrite, report_reading, report_settings
from envkit._plan.select import can_share, other_builds_advice


@dataclass(frozen=True, kw_only=True)
class Review:
    """The stack that a project needs, what stands in its way, and what was changed."""

    framework: str | None = None
    others: Sequence[str] = ()  # the project's further frameworks
    version: Version | None = None
    cuda: Version | None = None
    stack: Stack | None = None
    choices: Sequence[Choice] = ()  # what the stack was chosen from, the main framework first
    other_pythons: Sequence[Version] = ()  # that the project and the release also allow
    is_open: bool = False  # the files do not say which release it is
    day: date | None = None  # the time by which that was then decided
    nearest: Recipe | None = None  # a release that removes the obstacles, and needs no porting
    nearest_others: Sequence[Recipe] = ()  # of the further frameworks that must move with it
    requested: Sequence[Entry] = ()  # what the files ask of this machine
    entries: Sequence[Entry] = ()  # what is left to install beside the stack
    left_out: Sequence[Entry] = ()
    obstacles: Sequence[Finding] = ()  # which only the user can remove
    changes: Sequence[Finding] = ()

    @property
    def frameworks(self) -> dict[str, Version | None]:
        """Every framework, the main one first, with its release if the stack holds one."""
        named = dict.fromkeys(filter(None, (self.framework, *self.others)))
        releases = self.stack.releases if self.stack else []
        return named | {release.framework.name: release.version for release in releases}

    @property
    def findings(self) -> list[Finding]:
        # A release that is undecided or cannot run comes before any fault in its pins.
        return [*root_cause_first(self.obstacles), *root_cause_first(self.changes)]


def review(
    catalog: Catalog,
    spec: Spec,
    machine: Machine,
    *,
    python: Version | None = None,
    is_complete: bool = False,
    is_trial: bool = False,
) -> Review:
    """Review a spec's project for a machine, on `python` if that is one which the project allows.

    If the spec `is_complete`, the stack holds no further frameworks but the spec's. A trial only
    asks whether the spec is accepted, and gets no suggestion.

    Markers may choose the release by Python, and the release limits Python, so each distinct set
    of entries is reviewed, and the first that agrees with its Python is returned.
    """
    project, forced, tried = spec.project, spec.stack.python, python
    assert project
    reviewer = functools.partial(
        _Reviewer, catalog, spec, project, machine, tried, is_complete, is_trial
    )
    pins = [pin.specifier for pin in project.entries if pin.key == "python" and not pin.marker]
    known = {python for release in catalog.releases for python in release.build.python}
    allowed = [python for python in known if all(allows_minor(pin, python) for pin in pins)]
    pythons = [minor_of(forced)] if forced else {*(allowed or known), *filter(None, [tried])}
    reviews = [
        (reviewer(entries, group, allowed).run(), group)
        for entries, group in _variants(project.entries, machine.platform, pythons)
        if forced or not tried or tried in group
    ]
    consistent = (found for found, group in reviews if found.stack and found.stack.python in group)
    result = next(consistent, reviews[0][0])
    others = result.stack.pythons if result.stack and not (forced or tried) else []
    within_pins = [python for python in others if python in allowed]
    return replace(result, other_pythons=within_pins or others)


@dataclass(frozen=True)
class _Reviewer:
    catalog: Catalog
    spec: Spec
    project: Project
    machine: Machine
    python: Version | None
    is_complete: bool
    is_trial: bool
    entries: list[Entry]
    pythons: list[Version]  # those for which these are the entries
    allowed_pythons: list[Version]

    def run(self) -> Review:
        if self.spec.frameworks and not self._frameworks:
            name, why = self.spec.frameworks[0].recipes[0].name, "the packages require it"
            return replace(self, spec=replace(self.spec, recipe=name, why_recipe=why)).run()
        rewrite = Rewrite(list(self.entries), [*self.project.findings])
        report_reading(rewrite, self.project)
        report_settings(rewrite, self.project, self.spec.channels)
        make_portable(rewrite, self.project, self.machine.platform)
        rewrite_hints(rewrite, self.project)
        if self._is_without_cuda:
            leave_out_cuda(rewrite, self.catalog)
        requested, compiles = [*rewrite.entries], self._why_it_compiles(rewrite.entries)
        if not self._frameworks:
            return self._without_framework(rewrite)

        required, chooser, recipe = self._frameworks[0], self._chooser, self.spec.recipe
        decision = (
            chooser.from_name(recipe, self.spec.why_recipe) if recipe else chooser.from_file()
        )
        usual_cuda = decision.recipe.release.build.cuda if decision.recipe else None
        result = Review(
            framework=required.framework,
            others=[other.name for other in self._others],
            version=decision.version,
            cuda=self._asked_cuda(required) or usual_cuda,
            is_open=decision.is_open,
            day=decision.day,
            requested=requested,
        )
        stack = None
        if decision.recipe:
            stack, choices = self._stack(decision.recipe, compiles=bool(compiles))
            result = replace(result, choices=choices)
            report_unfollowed(rewrite, self.project, stack)
        self._rewrite_frameworks(rewrite, stack)
        if stack is None:
            obstacles = [*decision.findings, *self._gpu_problems(required, result.cuda)]
            result = replace(result, obstacles=obstacles, changes=rewrite.findings)
            is_undecided = obstacles[0].code == "version-ambiguous"
            return result if is_undecided else self._with_way_out(result)

        forced = self.spec.stack.python is not None
        compatibility.rewrite_python(rewrite, stack, self.allowed_pythons, forced)
        for release in stack.releases:
            compatibility.apply_caps(rewrite, release)
        compatibility.rewrite_companions(rewrite, self.catalog, stack)
        rewrite_cuda(rewrite, self.catalog, stack, required)
        unbuilt = [entry for entry in requested if not is_prebuilt_for(stack, entry)]
        if compiles := self._why_it_compiles(unbuilt):
            rewrite.note(f"The environment needs compilers, as {compiles}.")
        result = replace(
            result,
            stack=stack,
            entries=rewrite.entries,
            left_out=rewrite.left_out,
            obstacles=stack.problems,
            changes=[*decision.findings, *rewrite.findings],
        )
        return self._with_way_out(result) if stack.problems else result

    @property
    def _is_without_cuda(self) -> bool:
        return self.spec.stack.rules_out_cuda(self.machine.platform)

    def _why_it_compiles(self, entries: Sequence[Entry]) -> str | None:
        return None if self._is_without_cuda else why_it_compiles(self.project, entries)

    @property
    def _companions(self) -> frozenset[str]:
        listed = compatibility.companions_among(self.catalog, self.entries)
        if self._is_without_cuda:
            listed = listed.difference(self.catalog.cpu_builds.needs_cuda)
        return listed | self.spec.stack.companions

    def _clues(self, required: FrameworkRequirement) -> Clues:
        return Clues(
            project=self.project,
            framework=self.catalog.frameworks[required.framework],
            required=required,
            entries=self.entries,
            pythons=self.pythons,
            history=self.spec.history,
            takes_prebuilt=self.spec.stack.vendor_indexes,
        )

    @functools.cached_property
    def _chooser(self) -> ReleaseChooser:
        return ReleaseChooser(
            catalog=self.catalog,
            machine=self.machine,
            request=replace(self.spec.stack, companions=self._companions),
            clues=self._clues(self._frameworks[0]),
            accepts=lambda recipe: bool(self._trial(recipe)),
            shares=self._shares if self._others else None,
        )

    @functools.cached_property
    def _others(self) -> list[OtherFramework]:
        main, *others = map(self._clues, self._frameworks)
        platform = self.machine.platform
        return [OtherFramework(self.catalog, clues, main.framework, platform) for clues in others]

    def _shares(self, recipe: Recipe) -> bool:
        """Return whether the frameworks that have a say in the main release fit beside this one."""
        # Where the project's time is known, only its code can give a reason to leave it.
        is_dated = bool(self.spec.history.known_time)
        mute = {
            other.name
            for other in self._others
            if other.is_optional and (other.is_idle or (is_dated and not other.reliance.computing))
        }
        choices = [choice for choice in self._choices(recipe) if choice.framework.name not in mute]
        return can_share(self.catalog, choices, self.machine, self._chooser.request)

    def _trial(self, recipe: Recipe, moving: Sequence[OtherFramework] = ()) -> Stack | None:
        """Return the stack that `create` would take with that recipe, if these others may move."""
        named = {choice.framework.name for choice in self.spec.frameworks}
        moved = (other.moved_choice(recipe.release) for other in moving if other.name not in named)
        further = (*self.spec.frameworks, *filter(None, moved))
        try:
            result = review(
                self.catalog,
                replace(self.spec, recipe=recipe.name, frameworks=further),
                self.machine,
                python=self.python,
                is_complete=self.is_complete,
                is_trial=True,
            )
        except UsageError:
            return None
        return None if result.obstacles else result.stack

    def _ways_out(self, result: Review, wanted: Version) -> Iterator[tuple[Recipe, Stack | None]]:
        """Yield recipes with their trials, the least change first. The main one is last to move."""
        near = self._chooser.near(wanted)
        needs_porting = self._chooser.clues.framework.needs_porting
        unported = [recipe for recipe in near if not needs_porting(wanted, recipe.release.minor)]
        required = [other for other in self._others if not other.is_optional]
        on_gpu = [other for other in self._others if other.is_for_stack]
        if result.stack and required:
            yield result.stack.recipe, self._trial(result.stack.recipe, required)
        for recipe in unported if on_gpu else ():
            if (stack := self._trial(recipe)) and len(stack.recipes) > len(on_gpu):
                yield recipe, stack
        for recipe in unported if on_gpu else ():
            yield recipe, self._trial(recipe, on_gpu)
        for recipe in near:
            yield (
                recipe,
                self._trial(recipe) or (self._trial(recipe, required) if required else None),
            )

    def _with_way_out(self, result: Review) -> Review:
        """Add to each obstacle a command that is itself accepted for this machine."""
        if self.is_trial:
            return result
        wanted, stack = result.version or Version("0"), result.stack
        accepted = (way for way in self._ways_out(result, wanted) if way[1])
        nearest, trial = next(accepted, (None, None))
        others = {other.name: other for other in self._others}
        moved = [
            recipe
            for recipe in (trial.recipes[1:] if trial else ())
            if (other := others.get(recipe.release.framework.name)) and not other.allows(recipe)
        ]
        steps = [self._chooser.suggestion(wanted, nearest, moved)]
        steps += other_builds_advice(self.catalog, stack) if stack else []
        obstacles = [
            replace(obstacle, fix="\n".join([*steps, obstacle.fix]).strip())
            for obstacle in result.obstacles
        ]
        result = replace(result, obstacles=obstacles)
        if not nearest or self._chooser.clues.framework.needs_porting(
            wanted, nearest.release.minor
        ):
            return result
        # A recipe on the command line is the user's own choice, as any porting is.
        if self.spec.recipe and not (stack and nearest == stack.recipe):
            return result
        return replace(result, nearest=nearest, nearest_others=moved)

    @functools.cached_property
    def _frameworks(self) -> list[FrameworkRequirement]:
        required = framework_requirements(self.entries, self.project.code)
        implied = self.spec.history.allowed_by_others
        required = required or framework_requirements(self.entries, self.project.code, implied)
        found = {requirement.framework: requirement for requirement in required}
        if not self.spec.recipe:
            return [*found.values()]
        recipe = self.catalog.candidates(self.spec.recipe, self.machine.platform)[0]
        name = recipe.release.framework.name
        return [found.pop(name, FrameworkRequirement(name, ())), *found.values()]

    def _without_framework(self, rewrite: Rewrite) -> Review:
        """Review a project that gets no CUDA. One that lists nothing at all is refused."""
        example, path = next(iter(self.catalog.frameworks.values())).recipe, self.project.path
        result = Review(requested=[*rewrite.entries], changes=rewrite.findings)
        missing = Finding(
            code="framework-missing",
            message=f"{path} names none of {self.catalog.titles('and')}.",
            evidence=", ".join(map(str, self.project.files)),
            fix=f"Name the release, as in: envkit create {example}-gpu -f {shlex.quote(path)}",
        )
        imports_any = self.project.is_to_run and additions(self.project.code, ())
        if not (rewrite.entries or imports_any or self.project.is_declared):
            return replace(result, obstacles=[missing])
        stack = self._first_stack((), self.spec.stack)
        stack, forced = self._on_first_python(stack), self.spec.stack.python is not None
        compatibility.rewrite_python(rewrite, stack, self.allowed_pythons, forced)
        report_unfollowed(rewrite, self.project, stack)
        changes = [replace(missing, severity="warning"), *rewrite.findings]
        return replace(
            result, stack=stack, entries=rewrite.entries, left_out=rewrite.left_out, changes=changes
        )

    def _asked_cuda(self, required: FrameworkRequirement) -> Version | None:
        """Return the CUDA of the build that the project names. TensorFlow's pins name none."""
        if required.framework == "tensorflow":
            return None
        indexes = [setting.text for setting in self.project.settings if setting.kind == "index"]
        asked = (required.tagged_cuda, *map(cuda_asked_by, self.entries), cuda_tag(indexes))
        return next(filter(None, asked), None)

    def _gpu_problems(self, required: FrameworkRequirement, cuda: Version | None) -> list[Finding]:
        """Report the GPUs that the toolkit rules out, for a release that has no recipe."""
        if not (toolkit := cuda and self.catalog.toolkit_up_to(cuda)):
            return []
        span = toolkit.capabilities
        limit = f"CUDA {cuda} supports capabilities {span.first} to {span.last}, so it cannot use"
        return [
            finding("gpu-unsupported", "error", f"{limit} {gpu}.", required.pins)
            for gpu in self.machine.gpus
            if not fit.runs_on(span, gpu.capability)
        ]

    def _rewrite_frameworks(self, rewrite: Rewrite, stack: Stack | None) -> None:
        """Drop the entries of the stack's frameworks, and leave any other as a plain package."""
        in_stack = stack.recipes if stack else ()
        recipes = {chosen.release.framework.name: chosen for chosen in in_stack}
        for other in self._others if stack else ():
            if stack and (recipe := recipes.get(other.name)):
                compatibility.report_moved_framework(rewrite, other, recipe, stack.release)
            else:
                compatibility.keep_other_framework(rewrite, other)
        compatibility.rewrite_dependants(rewrite)
        rewrite_extensions(rewrite, stack)
        for required in self._frameworks:
            if recipe := recipes.get(required.framework):
                compatibility.replace_framework(rewrite, required, recipe.release)

    def _choices(self, main: Recipe, moving: Sequence[OtherFramework] = ()) -> list[Choice]:
        """Return what would do for each framework of the stack, the main one first."""
        further = {choice.framework.name: choice for choice in self.spec.frameworks}
        for other in () if self.is_complete else self._others:
            choose = other.moved_choice if other in moving else other.choice
            if (given := further.get(other.name)) and given.is_optional:
                # It was found in a lock, and the GPU is no reason to leave its pin unasked.
                pinned = tuple(filter(other.allows, given.recipes))
                further[other.name] = replace(given, recipes=pinned or given.recipes)
            elif not given and (choice := choose(main.release)):
                further[other.name] = choice
        further.pop(main.release.framework.name, None)
        return [Choice((main,)), *further.values()]

    def _stack(self, recipe: Recipe, *, compiles: bool) -> tuple[Stack, list[Choice]]:
        required = self._frameworks[0]
        suggested = self.project.suggested_cuda if recipe.release.framework.pins_its_cuda else None
        request = replace(
            self.spec.stack,
            preferred_cuda=self._asked_cuda(required) or required.tagged_major or suggested,
            companions=self._companions,
            compilers=self.spec.stack.compilers or compiles,
        )
        choices = self._choices(recipe)
        stack = self._first_stack(choices, request)
        if stack.problems and (lesser := [other for other in self._others if other.gives_way]):
            wider = self._choices(recipe, lesser)
            if not (moved := self._first_stack(wider, request)).problems:
                stack, choices = moved, wider
        return self._on_first_python(stack), choices

    def _first_stack(self, choices: Sequence[Choice], request: StackRequest) -> Stack:
        return first_stack(self.catalog, choices, self.machine, request, self.allowed_pythons)

    def _on_first_python(self, stack: Stack) -> Stack:
        request = stack.request
        if request.python or not stack.pythons:
            return stack
        history, suggested = self.spec.history, self.project.suggested_python
        # The oldest can be neither dated nor repaired, which a mere hint is not worth.
        wishes = (self.python, suggested if suggested != OLDEST_PYTHON else None)
        cutoff = project_cutoff(self.catalog, next(iter(stack.releases), None), history)
        python = first_python(stack, self.pythons, wishes, cutoff.day if cutoff else None)
        if python == stack.python:
            return stack
        return replace(stack, python=python, request=replace(request, python=python))


def _variants(
    entries: Sequence[Entry], platform: str, pythons: Iterable[Version]
) -> list[tuple[list[Entry], list[Version]]]:
    """Return each distinct list of entries with the Pythons that get it, the newest first."""
    groups: dict[tuple[int, ...], list[Version]] = {}
    for python in sorted(pythons, reverse=True):
        values = markers_for_minor(platform, python)
        indexes = tuple(index for index, entry in enumerate(entries) if _applies(entry, values))
        groups.setdefault(indexes, []).append(python)
    return [([entries[index] for index in key], group) for key, group in groups.items()]


def _applies(entry: Entry, values: dict[str, str]) -> bool:
    try:
        return entry.marker is None or entry.marker.evaluate(values)
    except (UndefinedComparison, ValueError) as error:
        raise entry.place.error("its marker compares values that cannot be compared") from error
