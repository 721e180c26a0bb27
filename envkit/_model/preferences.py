"""Preferences: the versions to keep from an earlier lock, or to share with another machine's."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from envkit._model.packages import (
    CONDA_KEY,
    CondaPackage,
    Lock,
    PipPackage,
    conda_spec,
    name_in,
    pip_name,
)


@dataclass(frozen=True, kw_only=True)
class Preferences:
    """Each gives way to any requirement, and none is held to a project's or a recipe's date."""

    versions: Mapping[str, str] = field(default_factory=dict, hash=False)  # by key
    builds: tuple[CondaPackage, ...] = field(default=(), hash=False)  # for this very platform
    newest: frozenset[str] = frozenset()  # the names of the packages that are being updated

    @property
    def names(self) -> frozenset[str]:
        """The Python packages to which no date applies."""
        return self.newest.union(package.name for package in self.wheels)

    @property
    def wheels(self) -> list[PipPackage]:
        return [
            PipPackage(name=key, version=version)
            for key, version in sorted(self.versions.items())
            if not key.startswith(CONDA_KEY)
        ]

    @property
    def conda_specs(self) -> list[str]:
        """The versions of the packages for which no build is preferred, in conda's words."""
        built = {pip_name(package.name) for package in self.builds}
        return [
            f"{key.removeprefix(CONDA_KEY)} =={version}"
            if key.startswith(CONDA_KEY)
            else conda_spec(f"{key}=={version}")
            for key, version in sorted(self.versions.items())
            if name_in(key) not in built
        ]

    def with_versions(self, versions: Mapping[str, str]) -> "Preferences":
        """Prefer these, and no longer any build of another version."""
        by_name = {name_in(key): version for key, version in versions.items()}
        builds = (
            build
            for build in self.builds
            if by_name.get(pip_name(build.name), build.version) == build.version
        )
        return replace(self, versions={**self.versions, **versions}, builds=tuple(builds))

    def with_builds_of(self, lock: Lock) -> "Preferences":
        """Prefer a lock's builds too, where they are of the preferred version and none is yet."""
        others = replace(self, builds=lock.conda).with_versions(self.versions).builds
        builds = {package.name: package for package in (*others, *self.builds)}
        return replace(self, builds=tuple(builds.values()))

    def updating(self, names: Collection[str]) -> "Preferences":
        """Prefer nothing for these packages."""
        return Preferences(
            versions={key: old for key, old in self.versions.items() if name_in(key) not in names},
            builds=tuple(build for build in self.builds if pip_name(build.name) not in names),
            newest=self.newest.union(names),
        )
