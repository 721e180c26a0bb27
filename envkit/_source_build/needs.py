"""What one release of TensorFlow needs in order to be built."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._errors import UsageError
from envkit._recipes.catalog import Catalog, Recipe
from envkit._recipes.model import BuildEra, Release, SourceBuilds, Span
from envkit._recipes.reader import read_source_builds
from envkit._resources import RECIPES

SUFFIX = "-build"


@dataclass(frozen=True, kw_only=True)
class Needs:
    release: Release
    era: BuildEra | None
    compiler: str | None  # as the table of tested builds has it, such as "GCC 9.3.1"
    tested_bazel: Span | None  # None for the early Windows releases, which were built with CMake

    @property
    def hermetic(self) -> Mapping[str, Version]:
        """The CUDA and cuDNN that Bazel downloads, in the releases where it does."""
        return self.era.hermetic if self.era else {}

    @property
    def bazel(self) -> SpecifierSet | None:
        """What configure accepts. Where it does not check, the build breaks on another major."""
        if self.era and self.era.bazel:
            return self.era.bazel
        if not (tested := self.tested_bazel):
            return None
        last = tested.last
        end = last.major + 1 if last.major else f"0.{last.minor + 1}"
        return SpecifierSet(f">={tested.first},<{end}")

    def tested_major(self, compiler: str) -> int | None:
        """None if it was tested with a compiler of another make."""
        match = re.match(rf"{compiler} (\d+)", self.compiler or "")
        return int(match[1]) if match else None


@functools.cache
def source_builds() -> SourceBuilds:
    return read_source_builds(RECIPES / "source-builds.yaml")


def spelled(limits: SpecifierSet) -> str:
    """With the lower limit first."""
    return ",".join(sorted(map(str, limits), reverse=True))


def is_build_recipe(name: str | None) -> bool:
    return (name or "").lower().endswith(SUFFIX)


def build_recipe(catalog: Catalog, name: str, platform: str) -> Recipe:
    """`tf2.15-build` builds the release that `tf2.15-gpu` installs."""
    stem = name.lower().removesuffix(SUFFIX)
    if not re.fullmatch(r"tf([\d.]+(post\d+)?)?", stem):
        raise UsageError(
            f"There is no recipe named {name!r}: only TensorFlow has build recipes.",
            "They are named as in tf2.15-build.",
        )
    try:
        recipe = catalog.candidates(f"{stem}-gpu", platform)[0]
    except UsageError as error:
        message, step = (text.replace("-gpu", SUFFIX) for text in (error.message, error.next_step))
        raise UsageError(message, step) from error
    return Recipe(recipe.name.replace("-gpu", SUFFIX), recipe.release)


def needs_of(catalog: Catalog, release: Release) -> Needs:
    """A release that the table of tested builds lacks takes the row before it."""
    so_far = [
        other
        for other in reversed(catalog.releases)
        if (other.framework, other.platform) == (release.framework, release.platform)
        and other.version <= release.version
    ]
    bazel = next(filter(None, (other.bazel for other in so_far)), "").split("-")
    return Needs(
        release=release,
        era=source_builds().era_of(release),
        compiler=next(filter(None, (other.compiler for other in so_far)), None),
        tested_bazel=Span(Version(bazel[0]), Version(bazel[-1])) if bazel[0] else None,
    )
