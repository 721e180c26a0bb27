"""The ways to meet a remedy, found from the index's own wheels. The least change comes first."""

import contextlib
import functools
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.prefix import site_packages_of
from envkit._base.progress import Silent
from envkit._base.remedies import OneOf, ProvideName, Remedy, Repair, Require
from envkit._base.text import text_or_empty
from envkit._inspect.environment import InstalledPackage
from envkit._install.current import Current
from envkit._model.modules import StandardRemoval, known_modules
from envkit._model.package_names import framework_named
from envkit._model.packages import PipPackage, name_of
from envkit._model.spec import Spec
from envkit._operations.verify.imports import try_imports
from envkit._plan.repairs import as_written, package_of
from envkit._solve.engines.uv import Uv
from envkit._solve.index.client import Client
from envkit._solve.index.names import has_name, uses
from envkit._solve.index.pages import Index, Link, pythons
from envkit._solve.index.releases import nearest_release, wheels_of
from envkit._solve.index.wheel import open_wheel
from envkit._solve.solver import Solver

Option = tuple[Repair, ...]  # repairs that only work together
_AFTER_EVERY_RELEASE = Version("9999!0")


@contextlib.contextmanager
def open_index(solver: Solver) -> Iterator[Index | None]:
    """Yield the index to search, unless the user's settings rule that out."""
    if solver.settings.offline or solver.settings.pip.no_index:
        yield None
        return
    with contextlib.closing(Client(solver.settings.pip)) as client:
        yield Index(client)


@dataclass(frozen=True)
class Options:
    """Finds repairs for one environment as it is now."""

    current: Current
    spec: Spec  # as the user wrote it
    folder: Path | None  # whose own modules no package may stand in for
    index: Index | None
    solver: Solver

    def for_remedy(self, remedy: Remedy) -> Iterator[Option]:
        """Yield each way. The index is searched only when the next one is asked for."""
        for option in self._options(remedy):
            yield tuple(
                replace(repair, written=as_written(self.spec, package_of(repair)))
                for repair in option
            )

    def _options(self, remedy: Remedy) -> Iterator[Option]:
        match remedy:
            case OneOf(remedies):
                for inner in remedies:
                    yield from self._options(inner)
            case Require(spec, reason, source):
                code = "system-package-missing" if source == "conda" else "dependency-too-new"
                yield (
                    Repair(
                        code=code,
                        message=f"Take {spec}, as {reason}.",
                        source=source,
                        requirement=spec,
                    ),
                )
            case ProvideName():
                yield from self._for_name(remedy)

    def _for_name(self, needed: ProvideName) -> Iterator[Option]:
        removal, user = (
            known_modules().standard_removal_of(needed.name),
            self._owners.get(needed.used_in or ""),
        )
        without = self._without_the_use(user, needed)
        if removal and self.current.stack.python > removal.last:
            ways, holder = [without, _older_python(needed, removal)], "python"
            if removal.backport:
                ways.insert(0, _backport(needed, removal.backport))
            yield from self._in_order(ways, moved_first=user, otherwise=holder)
        elif holder_package := self._holder_of(needed.name):
            ways = [self._with_the_name(holder_package, needed), without]
            yield from self._in_order(
                ways, moved_first=holder_package, otherwise=user.name if user else ""
            )
        elif not self._is_own(needed.name):
            yield from self._providing(needed, user)
            yield from without

    def _in_order(
        self, ways: list[Iterator[Option]], moved_first: InstalledPackage | None, otherwise: str
    ) -> Iterator[Option]:
        """Swap the last two ways if the first of them would move a pin, and the other would not."""
        if (
            moved_first
            and as_written(self.spec, moved_first.name)
            and not as_written(self.spec, otherwise)
        ):
            ways[-2:] = reversed(ways[-2:])
        for way in ways:
            yield from way

    def _with_the_name(self, package: InstalledPackage, needed: ProvideName) -> Iterator[Option]:
        """Move a package to the nearest release that has a name, on another Python if need be."""
        if not self._is_from_index(package):
            return
        python = self.current.stack.python
        for wheels in (self._wheels(package.name, python), self._wheels(package.name, None)):
            if not (
                found := self._nearest(
                    wheels, package.version, functools.partial(self._has, needed)
                )
            ):
                continue
            repair = _moved(package, found.version, f"with {needed}")
            older = [known for known in pythons(self._all_wheels(found)) if known < python]
            if found.version in self._wheels(package.name, python):
                yield (repair,)
            elif older:
                yield (
                    repair,
                    _python(
                        older[-1], f"{package.name} {found.version} has no wheel for a later one"
                    ),
                )
            return

    def _without_the_use(
        self, user: InstalledPackage | None, needed: ProvideName
    ) -> Iterator[Option]:
        """Move the package that uses a name to the nearest release that does without it."""
        if not (user and (path := needed.used_in) and self._is_from_index(user)):
            return
        if not uses(text_or_empty(user.metadata.parent / path), needed):
            return  # it does so in a way that reading cannot show

        def does_without(link: Link) -> bool:
            assert self.index
            with open_wheel(self.index.client, link) as wheel:
                source = wheel.read(f"^{re.escape(path)}").decode(errors="replace")
            # An early release that lacks the file lacks what that does, too.
            return bool(source or link.version > user.version) and not uses(source, needed)

        wheels = self._wheels(user.name, self.current.stack.python)
        if link := self._nearest(wheels, user.version, does_without):
            yield (_moved(user, link.version, f"that does without {needed}"),)

    def _providing(self, needed: ProvideName, user: InstalledPackage | None) -> Iterator[Option]:
        """Add a distribution that the data or a package's metadata names, and never a guess."""
        top, installed = name_of(needed.name.partition(".")[0]), self.current.environment.packages
        declared = (
            need.name
            for package in ([user] if user else installed.values())
            for need in package.requirements
            if top in need.name and not need.url
        )
        known = known_modules().providers_of(needed.name)[:1]
        for name in dict.fromkeys([*known, *declared]):
            if package := installed.get(name):
                yield from self._with_the_name(package, needed)
                continue
            wheels = self._wheels(name, self.current.stack.python)
            link = self._nearest(wheels, _AFTER_EVERY_RELEASE, functools.partial(self._has, needed))
            if link or (name in known and not wheels):
                limit = f"<={link.version}" if link and link.version != max(wheels) else ""
                message = f"Add {name}{limit}, as {user or 'the code'} imports {needed}."
                yield (
                    Repair(
                        code="module-missing",
                        message=message,
                        source="pip",
                        requirement=name + limit,
                    ),
                )

    def _nearest(
        self, wheels: dict[Version, Link], start: Version, passes: Callable[[Link], bool]
    ) -> Link | None:
        found = nearest_release([*wheels], start, lambda version: passes(wheels[version]))
        return wheels[found] if found else None

    def _has(self, needed: ProvideName, link: Link) -> bool:
        assert self.index
        with open_wheel(self.index.client, link) as wheel:
            answer = has_name(wheel, needed)
        is_call = needed.keyword or needed.positional
        return answer == "yes" or (
            answer == "maybe" and not is_call and self._imports(link, needed)
        )

    def _imports(self, link: Link, needed: ProvideName) -> bool:
        """Settle a "maybe" by importing the release from a scratch folder, ahead of the rest."""
        prefix, (module, _, name) = self.current.environment.prefix, needed.name.partition(".")
        with tempfile.TemporaryDirectory() as folder:
            try:
                release = PipPackage(name=link.name, version=str(link.version))
                Uv(self.solver.settings).install([release], prefix, Silent(), into=Path(folder))
            except EnvkitError:  # it is for another Python
                return False
            first = {"PYTHONPATH": str(site_packages_of(Path(folder)))}
            [failure] = try_imports(prefix, [(module, name)], None, isolates=True, variables=first)
        # Any other failure is with the installed dependencies, which would move with it.
        return not (failure and f"'{needed.name.rpartition('.')[2]}'" in failure.error)

    def _wheels(self, package: str, python: Version | None) -> dict[Version, Link]:
        platform = self.current.lock.platform
        return wheels_of(self.index, package, platform, python) if self.index else {}

    def _all_wheels(self, link: Link) -> list[Link]:
        assert self.index
        return self.index.releases(link.name, self.current.lock.platform)[link.version]

    def _is_from_index(self, package: InstalledPackage) -> bool:
        """A framework moves only with its whole stack, and a namesake may be a stranger's."""
        found = self.current.solution.distributions.get(package.name)
        return bool(found and not found.url and not framework_named(package.name))

    def _holder_of(self, name: str) -> InstalledPackage | None:
        """Return the installed package with the innermost of the modules that a name is in."""
        parts = name.split(".")
        stems = ("/".join(parts[:length]) for length in range(len(parts), 0, -1))
        files = (f"{stem}{ending}" for stem in stems for ending in ("/__init__.py", ".py"))
        return next(filter(None, map(self._owners.get, files)), None)

    def _is_own(self, name: str) -> bool:
        top = name.partition(".")[0]
        patterns = (
            f"{depth}{top}{ending}" for depth in ("", "*/", "*/*/") for ending in (".py", "/*.py")
        )
        return any(self.folder and any(self.folder.glob(pattern)) for pattern in patterns)

    @functools.cached_property
    def _owners(self) -> dict[str, InstalledPackage]:
        """The package of each Python file, by its path below site-packages."""
        environment, owners = self.current.environment, dict[str, InstalledPackage]()
        for package in environment.packages.values():
            files = package.listed_files
            if not files and (holder := environment.conda_owners.get(package.metadata.name)):
                files = [
                    path.as_posix().partition("site-packages/")[2]
                    for path in environment.conda[holder].files
                ]
            owners |= {file: package for file in files if file.endswith(".py")}
        return owners


def _moved(package: InstalledPackage, version: Version, which: str) -> Repair:
    is_older = version < package.version
    nearest = "last" if is_older else "first"
    return Repair(
        code="dependency-too-new" if is_older else "dependency-too-old",
        message=f"Move {package} to {version}, the {nearest} release {which}.",
        source="pip",
        requirement=f"{package.name}{'<=' if is_older else '>='}{version}",
    )


def _python(version: Version, reason: str) -> Repair:
    message = f"Take Python {version}, as {reason}."
    return Repair(code="python-too-new", message=message, source="python", requirement=str(version))


def _older_python(needed: ProvideName, removal: StandardRemoval) -> Iterator[Option]:
    yield (_python(removal.last, f"it is the last with {needed}"),)


def _backport(needed: ProvideName, package: str) -> Iterator[Option]:
    message = f"Add {package}, which brings back the {needed} that Python has removed."
    yield (Repair(code="python-too-new", message=message, source="pip", requirement=package),)
