"""The other releases of an environment's packages: finding them, reading them and trying them."""

import functools
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from envkit._base.prefix import site_packages_of
from envkit._base.progress import Silent
from envkit._base.remedies import Repair
from envkit._inspect.environment import InstalledPackage
from envkit._install.current import Current
from envkit._model.catalog import bundled_catalog
from envkit._model.package_names import framework_named
from envkit._model.packages import PipPackage
from envkit._operations.verify.imports import Failure, Name, try_imports
from envkit._solve.engines.uv import Policy, Uv
from envkit._solve.index.pages import Index, Link
from envkit._solve.index.releases import MOST_STRIDES, nearest_release, wheels_of
from envkit._solve.index.wheel import Wheel, open_wheel
from envkit._solve.solver import Solver

Option = tuple[Repair, ...]  # repairs that only work together


@dataclass(frozen=True)
class Releases:
    """Searches the index on behalf of one environment as it is now."""

    current: Current
    index: Index | None
    solver: Solver

    def wheels(self, package: str, python: Version | None) -> dict[Version, Link]:
        platform = self.current.lock.platform
        return wheels_of(self.index, package, platform, python) if self.index else {}

    def all_wheels(self, link: Link) -> list[Link]:
        assert self.index
        return self.index.releases(link.name, self.current.lock.platform)[link.version]

    def opened(self, link: Link) -> AbstractContextManager[Wheel]:
        assert self.index
        return open_wheel(self.index.client, link)

    def is_from_index(self, package: InstalledPackage) -> bool:
        """A framework moves only with its whole stack, and a namesake may be a stranger's."""
        found = self.current.solution.distributions.get(package.name)
        return bool(found and not found.url and not framework_named(package.name))

    def failure_with(self, link: Link, name: Name, *, as_released: bool = False) -> Failure | None:
        """Import a name with this release in a scratch folder, ahead of the installed one.

        `as_released` puts the dependencies of its own day beside it, but for any framework.
        """
        uv, prefix = Uv(self.solver.settings), self.current.environment.prefix
        packages = [PipPackage(name=link.name, version=str(link.version))]
        if as_released:
            frameworks = bundled_catalog().frameworks.values()
            packages = uv.resolve(
                [packages[0].pin],
                constraints=(),
                excluded=[name for framework in frameworks for name in framework.distributions],
                python=self.current.stack.python,
                platform=self.current.lock.platform,
                policy=Policy(exclude_newer=link.uploaded),
            )
        with tempfile.TemporaryDirectory() as folder:
            uv.install(packages, prefix, Silent(), into=Path(folder))
            first = {"PYTHONPATH": str(site_packages_of(Path(folder)))}
            [failure] = try_imports(prefix, [name], None, isolates=True, variables=first)
        return failure

    def holder_of(self, name: str) -> InstalledPackage | None:
        """Return the installed package with the innermost of the modules that a name is in."""
        parts = name.split(".")
        stems = ("/".join(parts[:length]) for length in range(len(parts), 0, -1))
        files = (f"{stem}{ending}" for stem in stems for ending in ("/__init__.py", ".py"))
        return next(filter(None, map(self.owners.get, files)), None)

    @functools.cached_property
    def owners(self) -> dict[str, InstalledPackage]:
        """The package of each module and library, by its path below site-packages."""
        environment, owners = self.current.environment, dict[str, InstalledPackage]()
        for package in environment.packages.values():
            files = package.listed_files
            if not files and (holder := environment.conda_owners.get(package.metadata.name)):
                files = [
                    path.as_posix().partition("site-packages/")[2]
                    for path in environment.conda[holder].files
                ]
            owners |= {file: package for file in files if file.endswith(".py") or ".so" in file}
        return owners


def described(option: Option) -> str:
    return " ".join(repair.message for repair in option)


def nearest_wheel(
    wheels: dict[Version, Link],
    start: Version,
    passes: Callable[[Link], bool],
    strides: int = MOST_STRIDES,
) -> Link | None:
    found = nearest_release([*wheels], start, lambda version: passes(wheels[version]), strides)
    return wheels[found] if found else None


def move_to(package: InstalledPackage, version: Version, which: str) -> Repair:
    is_older = version < package.version
    nearest = "last" if is_older else "first"
    return Repair(
        code="dependency-too-new" if is_older else "dependency-too-old",
        message=f"Move {package} to {version}, the {nearest} release {which}.",
        source="pip",
        requirement=f"{package.name}{'<=' if is_older else '>='}{version}",
    )


def take_python(version: Version, reason: str, *, is_older: bool = True) -> Repair:
    return Repair(
        code="python-too-new" if is_older else "python-too-old",
        message=f"Take Python {version}, as {reason}.",
        source="python",
        requirement=str(version),
    )
