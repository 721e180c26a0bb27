"""A project's further frameworks: which of them need the GPU, and which releases would do."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.versions import bound_of, without_local
from envkit._model.catalog import Catalog
from envkit._model.releases import Framework, Recipe, Release
from envkit._model.stack import Choice
from envkit._plan.project.code import Reliance, reliance_on
from envkit._plan.project.cutoff import project_cutoff
from envkit._plan.project.frameworks import is_deliberate, suits
from envkit._plan.project.open_version import Clues, released_by
from envkit._plan.select import choice_within


@dataclass(frozen=True)
class OtherFramework:
    """A framework that a project has beside its main one."""

    catalog: Catalog
    clues: Clues
    main: Framework
    platform: str

    @property
    def name(self) -> str:
        return self.clues.framework.name

    @functools.cached_property
    def reliance(self) -> Reliance:
        return reliance_on(self.clues.framework, self.clues.project.code)

    @functools.cached_property
    def _main_reliance(self) -> Reliance:
        return reliance_on(self.main, self.clues.project.code)

    @property
    def is_idle(self) -> bool:
        """Whether the code shows that nothing is computed with it."""
        is_shown = self.reliance.loading or self._main_reliance.computing
        return bool(is_shown) and not self.reliance.computing

    @property
    def wants_gpu(self) -> bool:
        required = self.clues.required
        if required.names_a_cpu_build or self.reliance.computing or required.asks_for_gpu:
            return not required.names_a_cpu_build
        return not self.is_idle and is_deliberate(required, self.clues.entries)

    @property
    def is_optional(self) -> bool:
        """Whether it can stay a plain package for the CPU, as it brings no CUDA with it."""
        return not self.clues.framework.pins_its_cuda

    @property
    def is_for_stack(self) -> bool:
        """Whether the stack should hold it, as it wants the GPU or brings a CUDA in any case."""
        return not self.is_optional or self.wants_gpu

    @property
    def gives_way(self) -> bool:
        """Whether its pin moves like any package's, as the code trains only with the main one."""
        is_lesser = self.is_idle or (self._main_reliance.training and not self.reliance.training)
        return bool(is_lesser) and not self.is_optional

    def allows(self, recipe: Recipe) -> bool:
        return recipe.release.version in self._limits

    def choice(self, main: Release) -> Choice | None:
        """Return the releases that its pins allow: the likely ones, then those of the time."""
        if not (self._allowed and self.is_for_stack):
            return None
        history, likely = self.clues.history, self._likely
        recipes = self._like(likely[-1].release.version, self._allowed)
        cutoff = project_cutoff(self.catalog, main, history)
        then = released_by(recipes, cutoff.day) if cutoff else recipes
        later = [recipe for recipe in reversed(recipes) if recipe not in then]
        first = [recipe for recipe in then if recipe in likely] or likely[:1]
        rest = (recipe for recipe in (*then, *later) if recipe not in first)
        return Choice((*first, *rest), self.is_optional)

    def moved_choice(self, main: Release) -> Choice | None:
        """Return those releases and then all others that need no porting, the nearest first."""
        allowed = self.choice(main)
        bounds = filter(None, map(bound_of, self._limits))
        pinned = allowed.recipes[0].release.version if allowed else max(bounds, default=None)
        if not (pinned and self.is_for_stack):
            return None
        every = choice_within(self.catalog, self.clues.framework, SpecifierSet(), self.platform)
        usable = [recipe for recipe in self._like(pinned, every.recipes) if not self.allows(recipe)]
        later = [recipe for recipe in reversed(usable) if recipe.release.version > pinned]
        earlier = [recipe for recipe in usable if recipe.release.version < pinned]
        recipes = (*(allowed.recipes if allowed else ()), *later, *earlier)
        return Choice(recipes) if recipes else None

    @functools.cached_property
    def _limits(self) -> SpecifierSet:
        pins = self.clues.required.pins
        return without_local(pins[0].specifier) if pins else SpecifierSet()

    @functools.cached_property
    def _allowed(self) -> list[Recipe]:
        """The releases that its own pin allows, or else its companions', the newest first."""
        clues, limits = self.clues, self._limits
        within = choice_within(self.catalog, clues.framework, limits, self.platform)
        return [
            recipe
            for recipe in within.recipes
            if limits or not any(suits(pin, recipe.release) is False for pin in clues.entries)
        ]

    @functools.cached_property
    def _likely(self) -> Sequence[Recipe]:
        return self.clues.narrow(self._allowed[::-1]).recipes

    def _like(self, version: Version, recipes: Sequence[Recipe]) -> list[Recipe]:
        needs_porting = self.clues.framework.needs_porting
        return [recipe for recipe in recipes if not needs_porting(version, recipe.release.version)]
