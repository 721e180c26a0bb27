"""Finding the framework to verify in an environment, and what to expect of it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from envkit._base.host import host_platform
from envkit._base.prefix import LAYOUT
from envkit._base.versions import minor_of, parse_version
from envkit._inspect.environment import inspect
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Gpu, Machine
from envkit._model.releases import Framework, Recipe
from envkit._model.stack import StackRequest
from envkit._plan.fit import kernel_fit
from envkit._plan.stack import choose_stack


@dataclass(frozen=True)
class Subject:
    """The installed framework that is to be verified."""

    framework: Framework
    version: str
    platform: str = field(default_factory=host_platform)

    @cached_property
    def recipe(self) -> Recipe | None:
        """The recipe for this version or, failing that, for its minor version."""
        if not (version := parse_version(self.version)):
            return None
        catalog = bundled_catalog()
        patches, minors = catalog.patches(self.platform), catalog.recipes(self.platform)
        found = [recipe for recipe in patches if recipe.release.version == version]
        found += [recipe for recipe in minors if recipe.release.minor == minor_of(version)]
        name = self.framework.name
        return next((recipe for recipe in found if recipe.release.framework.name == name), None)

    @property
    def has_xla(self) -> bool:
        if recipe := self.recipe:
            return recipe.release.has_xla
        if self.framework.xla is None:
            return False
        # If the version is unreadable, a failed step is better than a skipped one.
        version = parse_version(self.version)
        return version is None or self.framework.xla.contains(version, prereleases=True)

    def needs_jit(self, capability: Version) -> bool:
        """Return whether the driver must compile PTX for that GPU, which slows the first start."""
        recipe = self.recipe
        builds = map(recipe.release.with_build, recipe.release.builds) if recipe else ()
        fits = [kernel_fit(build, Gpu(capability)) for build in builds]
        # Which build is installed is not known here, and too long a wait is the lesser evil.
        return "jit" in fits or (bool(fits) and "native" not in fits)

    def why_no_xla(self, prefix: Path, machine: Machine) -> str | None:
        """Return why XLA is not expected to work, or None if it is."""
        if not self.has_xla:
            return f"this {self.framework.title} has no XLA"
        recipe = self.recipe
        if recipe is None or any((prefix / LAYOUT).glob("bin/ptxas*")):
            return None
        stack = choose_stack(bundled_catalog(), recipe, machine, StackRequest())
        if stack.toolkit and stack.toolkit.ptxas and not stack.ptxas:
            return f"ptxas was left out, as driver {machine.driver} is too old for it"
        return None


def find_subject(prefix: Path) -> Subject | None:
    """Return the framework of the environment's recipe, or else the likeliest to use the GPU."""
    environment = inspect(prefix)
    recipe = environment.manifest.recipe if environment.manifest else None
    for framework, name in bundled_catalog().find_frameworks(environment.packages, recipe):
        package = environment.packages[name]
        return Subject(framework, package.stated_version or str(package.version))
    return None
