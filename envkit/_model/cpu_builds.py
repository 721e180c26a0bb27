"""What `recipes/cpu.yaml` says of the builds that need no CUDA."""

from collections.abc import Iterator
from typing import Literal

from packaging.specifiers import SpecifierSet

from envkit._model.documents import Record
from envkit._model.releases import Build, BuildSource, Release


class _Rule(Record, frozen=True, kw_only=True):
    releases: SpecifierSet
    python: SpecifierSet | None = None  # which of the Pythons of the release's CUDA build it has
    accelerator: Literal["cpu", "metal"] = "cpu"
    source: BuildSource = "index"
    dist: str
    extra: str | None = None
    local: str | None = None
    requires: tuple[str, ...] = ()


class CpuBuilds(Record, frozen=True, kw_only=True):
    """The rules by framework and platform, and the packages that such a build leaves out."""

    builds: dict[str, dict[str, tuple[_Rule, ...]]]
    needs_cuda: tuple[str, ...]

    def of(self, release: Release, platform: str) -> Iterator[Build]:
        """Yield a release's builds without CUDA on a platform, the best first."""
        pythons = sorted({python for build in release.builds for python in build.python})
        for rule in self.builds.get(release.framework.name, {}).get(platform, ()):
            if release.version in rule.releases:
                yield Build(
                    accelerator=rule.accelerator,
                    source=rule.source,
                    dist=rule.dist,
                    extra=rule.extra,
                    local=rule.local,
                    requires=rule.requires,
                    python=tuple(rule.python.filter(pythons) if rule.python else pythons),
                )
