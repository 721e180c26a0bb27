"""Choosing the one release that a project needs, or saying why none can be chosen."""

import functools
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.findings import Finding
from envkit._base.versions import allows_minor, minor_of, parse_version, without_local
from envkit._model.catalog import Catalog
from envkit._model.machine import Machine
from envkit._model.project import Entry, finding
from envkit._model.releases import Recipe, Release
from envkit._model.stack import Stack, StackRequest
from envkit._plan.project.frameworks import FrameworkRequirement, pinned_minor
from envkit._plan.project.open_version import Clues
from envkit._plan.stack import choose_stack


@dataclass(frozen=True)
class Decision:
    """The chosen release, or the findings that say why there is none."""

    version: Version | None = None  # the minor, which may be known where there is no recipe
    recipe: Recipe | None = None
    findings: Sequence[Finding] = ()
    is_open: bool = False  # the files did not say
    day: date | None = None  # the time by which an open release was chosen


@dataclass(frozen=True, kw_only=True)
class ReleaseChooser:
    """Chooses a release of the framework that a project requires."""

    catalog: Catalog
    machine: Machine
    request: StackRequest
    clues: Clues
    # Whether `create` would take the project with that recipe, its other frameworks and all.
    accepts: Callable[[Recipe], bool]
    # Whether the others can have the GPU beside that recipe, if the project has any.
    shares: Callable[[Recipe], bool] | None

    @property
    def required(self) -> FrameworkRequirement:
        return self.clues.required

    def from_name(self, name: str, why: str) -> Decision:
        """Choose the recipe on the command line, at the project's patch if it pins one."""
        candidates = self.catalog.candidates(name, self.machine.platform)
        recipe = max(candidates, key=lambda recipe: (self._works(recipe), recipe.release.version))
        if not recipe.name.endswith(f"{recipe.release.version}-gpu"):
            same = [patch for patch in self._patches if patch.release.minor == recipe.release.minor]
            same = list(filter(self._works, same)) or same
            allowed = self._allowed(same, self.required.pins)
            recipe = self._best(allowed) if allowed else self._nearest_patch(same)
        return self._decided(recipe, why)

    def from_file(self) -> Decision:
        """Choose the release that the project's pins allow."""
        pins = self.required.pins
        named = [pin.version for pin in pins if pin.version]
        minors = {*filter(None, map(pinned_minor, pins))}
        if len(minors) > 1:
            pinned = [recipe for pin in pins for recipe in self._allowed(self._patches, [pin])]
            return self._ambiguous(f"The project pins different {self._title} releases.", pinned)
        allowed = self._allowed(self._patches, pins)
        if named and not allowed:
            allowed = self._allowed(self._patches, [next(pin for pin in pins if pin.version)])
        if not allowed:
            return self._unpublished(named)
        is_open = self._patches[-1] in allowed and not minors
        if not is_open or (pins and len({recipe.release.minor for recipe in allowed}) == 1):
            for suggestion in self.required.suggestions:
                suggested = self._allowed(allowed, [suggestion])
                allowed = suggested if any(map(self._works, suggested)) else allowed
            best = self._best(allowed)
            recipe = self._sharing(best.release.minor, [best, *reversed(allowed)]) or best
            return self._decided(recipe, "the project pins it twice")
        return self._open(allowed)

    def _command(self, *recipes: str) -> str:
        words = " ".join(recipes).replace("-gpu", "-cpu" if self.request.cpu else "-gpu")
        return f"envkit create {words} -f {shlex.quote(self.clues.project.path)}"

    def near(self, wanted: Version) -> list[Recipe]:
        """Return the releases that work here by themselves: the nearest first, any to port last."""
        recipes = self.catalog.recipes(self.machine.platform, self.required.framework)
        return [*self._ready_near(wanted, recipes)]

    def suggestion(
        self, wanted: Version, nearest: Recipe | None, others: Sequence[Recipe] = ()
    ) -> str:
        """Return the sentences that name the nearest releases that work on this machine."""
        if nearest is None:
            return f"No {self._title} recipe works on this machine."
        what = "releases that work together" if others else "release that works here"
        names = (nearest.release.recipe, *(recipe.name for recipe in others))
        command = f"The nearest {what}: {self._command(*names)}"
        if self.clues.framework.needs_porting(wanted, nearest.release.version):
            return f"{command}\n{self._porting_advice(wanted, nearest.release)}"
        return command

    def _sharing(self, wanted: Version, recipes: Sequence[Recipe]) -> Recipe | None:
        """Return the nearest release that suits the code and lets the others have the GPU too."""
        if not self.shares:
            return None
        framework, old = self.clues.framework, self.clues.old_name
        suitable = [
            recipe
            for recipe in recipes
            if not framework.needs_porting(wanted, recipe.release.version)
            and (not old or recipe.release.version in old.releases)
        ]
        return next(filter(self.shares, self._ready_near(wanted, suitable)), None)

    def _porting_advice(self, written_for: Version, release: Release) -> str:
        return (
            f"The code is for {self._title} {written_for.major}, and may need porting to run on "
            f"{release}."
        )

    def _ready_near(self, wanted: Version, recipes: Sequence[Recipe]) -> Iterator[Recipe]:
        """Yield the releases that need nothing more from the user: later ones, then earlier."""

        def distance(recipe: Recipe) -> tuple[bool, bool, int]:
            minor, position = recipe.release.minor, minors.index(recipe.release.minor)
            is_earlier = minor < wanted
            needs_porting = self.clues.framework.needs_porting(wanted, minor)
            return needs_porting, is_earlier, -position if is_earlier else position

        minors = sorted({recipe.release.minor for recipe in recipes})
        for recipe in sorted(recipes, key=distance):
            if (stack := self._stack(recipe)) and stack.source != "elsewhere":
                yield recipe

    @property
    def _title(self) -> str:
        return self.clues.framework.title

    @functools.cached_property
    def _patches(self) -> list[Recipe]:
        return self.catalog.patches(self.machine.platform, self.required.framework)

    def _allowed(self, recipes: list[Recipe], pins: Sequence[Entry]) -> list[Recipe]:
        for pin in pins:
            specifier = without_local(pin.specifier)
            recipes = [recipe for recipe in recipes if recipe.release.version in specifier]
        return recipes

    def _stack(self, recipe: Recipe) -> Stack | None:
        """Return the release's stack, if it works on this machine."""
        try:
            stack = choose_stack(self.catalog, recipe, self.machine, self.request)
        except UsageError:  # it lacks the Python or the CUDA that was asked for
            return None
        return None if stack.problems else stack

    def _works(self, recipe: Recipe) -> bool:
        return self._stack(recipe) is not None

    def _imports_here(self, recipe: Recipe) -> bool:
        needing = recipe.release.framework.imports_the_driver
        is_lacking = not (self.machine.gpus or self.machine.driver or self.request.cpu)
        return not (is_lacking and needing and recipe.release.version in needing)

    def _best(self, recipes: Sequence[Recipe]) -> Recipe:
        def rank(recipe: Recipe) -> tuple[object, ...]:
            release = recipe.release
            has_python = any(python in self.clues.pythons for python in release.build.python)
            is_locked = release.version == self.clues.history.preferred.get(release.framework.name)
            return self._works(recipe), has_python, is_locked, not release.avoid, release.version

        return max(recipes, key=rank)

    def _nearest_patch(self, patches: list[Recipe]) -> Recipe:
        """Return the first of a minor's patches at or after its pin, or else the best."""
        pinned = next((pin.version for pin in self.required.pins if pin.version), None)
        if pinned and minor_of(pinned) == patches[0].release.minor:
            for recipe in patches:
                if recipe.release.version >= pinned and not recipe.release.avoid:
                    return recipe
        return self._best(patches)

    def _decided(self, recipe: Recipe, why_not_the_pin: str) -> Decision:
        release = recipe.release
        overruled = [pin for pin in self.required.pins if not self._allowed([recipe], [pin])]
        message = f"{release} replaces the pinned version, as {why_not_the_pin}."
        changes = [finding("project-changed", "warning", message, overruled)] if overruled else []
        return Decision(release.minor, recipe, [*changes, *self._porting_warning(release)])

    def _porting_warning(self, release: Release) -> Iterator[Finding]:
        """Warn where the code, or a pin that was overruled, is for an incompatible generation."""
        framework, old, pins = self.clues.framework, self.clues.old_name, self.required.pins
        allowed = self._allowed(self._patches, pins) if pins else []
        if old:
            allowed = [patch for patch in self._patches if patch.release.version in old.releases]
        meant = allowed[-1].release.version if allowed else None
        if meant and meant < release.version and framework.needs_porting(meant, release.version):
            message = self._porting_advice(meant, release)
            warning = finding("framework-too-new", "warning", message, pins)
            yield replace(warning, evidence=str(old)) if old else warning

    def _open(self, allowed: list[Recipe]) -> Decision:
        """Take the release of the project's time, or the nearest to it that works here."""
        likely = self.clues.narrow(allowed)
        wanted = likely.recipes[-1].release.minor
        suitable = [option for option in reversed(likely.recipes) if option.release.minor == wanted]
        ordered = [*suitable, *reversed(allowed)]
        ordered.sort(key=lambda option: bool(option.release.avoid))
        needs_porting = self.clues.framework.needs_porting
        importable = [*filter(self._imports_here, ordered)]
        if not all(needs_porting(wanted, option.release.version) for option in importable):
            ordered = importable
        accepted = filter(self.accepts, self._ready_near(wanted, ordered) if self.shares else ())
        recipe = (
            self._sharing(wanted, ordered)
            or next(accepted, None)
            or next(self._ready_near(wanted, ordered), suitable[0])
        )
        if needs_porting(wanted, recipe.release.version):
            recipe = suitable[0]  # it cannot run here, and crossing over is for the user to choose
        message = f"The project does not say which {self._title} release it needs. "
        if likely.reasons:
            message += f"Going by {' and '.join(likely.reasons)}, it is {wanted}."
        else:
            message += f"Nothing tells its time, so it gets the newest, {wanted}."
        if recipe.release.minor != wanted:
            message += f" The nearest that works here is {recipe.release.minor}."
        command = self._command(recipe.release.recipe)
        fix = f"To choose another, pin it in the file, or name it as in: {command}"
        warning = finding("version-ambiguous", "warning", message, self.required.entries, fix)
        evidence = "\n".join(filter(None, [warning.evidence, str(self.clues.old_name or "")]))
        findings = [replace(warning, evidence=evidence), *self._porting_warning(recipe.release)]
        return Decision(recipe.release.minor, recipe, findings, is_open=True, day=likely.day)

    def _unpublished(self, named: list[Version]) -> Decision:
        """Decide when no known release is within the pins."""
        version = minor_of(named[0]) if named else self._ceiling()
        same = [patch for patch in self._patches if patch.release.minor == version]
        if named and same and Version(named[0].base_version) >= self._patches[0].release.version:
            return self._decided(self._nearest_patch(same), "that has no GPU wheel")
        if not named and (same or not version) and self._patches:
            return self._ambiguous(f"No known {self._title} release is within the limits.", [])
        known = ""
        if patches := self._patches:
            oldest, newest = patches[0].release.version, patches[-1].release.version
            known = f"; its recipes run from {oldest} to {newest}"
        wanted = f"{self._title} {named[0].public if named else version or ''}".rstrip()
        if why := self.clues.framework.without_gpu.get(self.machine.platform):
            known = f", as {why}"
        message = f"envkit cannot build {wanted} for {self.machine.platform}{known}."
        problem = finding("package-unavailable", "error", message, self.required.entries)
        return Decision(version, None, [problem])

    def _ceiling(self) -> Version | None:
        """Return the last minor within an upper limit, which is what pip would take."""
        for clause in (clause for pin in self.required.pins for clause in pin.specifier):
            if clause.operator[0] in "<~" and (limit := parse_version(clause.version)):
                minor = minor_of(limit)
                if allows_minor(self.required.pins[0].specifier, minor):
                    return minor
                return Version(f"{minor.major}.{minor.minor - 1}") if minor.minor else None
        return None

    def _ambiguous(self, message: str, allowed: list[Recipe]) -> Decision:
        """Leave a contradiction to the user, with a command that decides it."""
        wanted = self.clues.narrow(sorted(allowed, key=self._patches.index) or self._patches)
        minor = wanted.recipes[-1].release.minor
        suggestion = self.suggestion(minor, next(filter(self.accepts, self.near(minor)), None))
        fix = f"Pin it in the file, or name the release.\n{suggestion}"
        problem = finding("version-ambiguous", "error", message, self.required.entries, fix)
        return Decision(findings=[problem])
