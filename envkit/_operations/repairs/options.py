"""The ways to meet a remedy, found from the index's own wheels. The least change comes first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.remedies import Load, NewerPython, OneOf, ProvideName, Remedy, Repair, Require
from envkit._base.text import text_or_empty
from envkit._inspect.environment import InstalledPackage
from envkit._model.catalog import bundled_catalog
from envkit._model.modules import StandardRemoval, known_modules
from envkit._model.packages import name_of
from envkit._model.releases import Release
from envkit._model.spec import Spec
from envkit._operations.repairs.loading import ways_to_load
from envkit._operations.repairs.releases import (
    Option,
    Releases,
    move_to,
    nearest_wheel,
    take_python,
)
from envkit._plan.repairs import FOR_CPU, as_written, package_of
from envkit._solve.index.names import has_name, uses
from envkit._solve.index.pages import Link, pythons

_AFTER_EVERY_RELEASE = Version("9999!0")


@dataclass(frozen=True)
class Options:
    """Finds repairs for one environment as it is now."""

    releases: Releases
    spec: Spec  # as the user wrote it
    folder: Path | None  # whose own modules no package may stand in for
    may_move_framework: bool = False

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
            case NewerPython(version, reason):
                yield (take_python(Version(version), reason, is_older=False),)
            case Load():
                yield from ways_to_load(remedy, self.releases, self.spec)

    def _for_name(self, needed: ProvideName) -> Iterator[Option]:
        removal = known_modules().standard_removal_of(needed.name)
        user = self.releases.owners.get(needed.used_in or "")
        without = self._without_the_use(user, needed)
        if removal and self.releases.current.stack.python > removal.last:
            ways = [without, _older_python(needed, removal)]
            if removal.backport:
                ways.insert(0, _backport(needed, removal.backport))
            yield from self._in_order(ways, moved_first=user, otherwise="python")
        elif holder := self.releases.holder_of(needed.name):
            ways = [self._with_the_name(holder, needed), without]
            yield from self._in_order(ways, moved_first=holder, otherwise=user.name if user else "")
            yield from self._with_another_framework(holder, needed)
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
        if not self.releases.is_from_index(package):
            return
        python = self.releases.current.stack.python
        for_this_python = self.releases.wheels(package.name, python)
        for wheels in (for_this_python, self.releases.wheels(package.name, None)):
            if not (found := self._nearest_with(needed, wheels, package.version)):
                continue
            repair = move_to(package, found.version, f"with {needed}")
            older = [known for known in pythons(self.releases.all_wheels(found)) if known < python]
            if found.version in for_this_python:
                yield (repair,)
            elif older:
                yield (
                    repair,
                    take_python(
                        older[-1], f"{package.name} {found.version} has no wheel for a later one"
                    ),
                )
            return

    def _with_another_framework(
        self, package: InstalledPackage, needed: ProvideName
    ) -> Iterator[Option]:
        """Move the main framework, where the name is its own or that of a package tied to it."""
        catalog, stack = bundled_catalog(), self.releases.current.stack
        if not (self.may_move_framework and stack.recipes):
            return
        framework, companion = stack.release.framework, catalog.companions.get(package.name)
        is_tied = companion and companion.by_release and companion.follows == framework.name
        if not (is_tied or package.name == stack.release.build.dist):
            return
        # A "maybe" would take gigabytes to settle.
        wheels = self.releases.wheels(package.name, None)
        installed = Version(package.version.public)
        link = nearest_wheel(wheels, installed, lambda link: self._read(needed, link) == "yes")
        if not link:
            return

        def brings_it(release: Release) -> bool:
            if not companion:
                return release.version == link.version
            suitable = companion.suitable(release.version, None, None)
            return bool(suitable and link.version in suitable.specifier)

        known = (patch.release for patch in catalog.patches(stack.release.platform))
        if fitting := [
            found for found in known if found.framework == framework and brings_it(found)
        ]:
            release = max(fitting, key=lambda release: release.version)
            repair = Repair(
                code="framework-too-new" if link.version < installed else "framework-too-old",
                message=f"Take {release}, the nearest with {needed}.",
                source="framework",
                requirement=f"{framework.name}=={release.version}",
            )
            yield (repair,)
            # No channel has the oldest CUDAs, which a machine with no GPU can do without.
            is_shared = self.spec.project and self.spec.project.is_declared
            if not (stack.machine.gpus or stack.is_without_cuda or is_shared):
                message = f"{repair.message} It is for the CPU, as its GPU build cannot be had."
                yield (replace(repair, message=message, requirement=repair.requirement + FOR_CPU),)

    def _without_the_use(
        self, user: InstalledPackage | None, needed: ProvideName
    ) -> Iterator[Option]:
        """Move the package that uses a name to the nearest release that does without it."""
        if not (user and (path := needed.used_in) and self.releases.is_from_index(user)):
            return
        if not uses(text_or_empty(user.metadata.parent / path), needed):
            return  # it does so in a way that reading cannot show

        def does_without(link: Link) -> bool:
            with self.releases.opened(link) as wheel:
                source = wheel.read(f"^{re.escape(path)}").decode(errors="replace")
            # An early release that lacks the file lacks what that does, too.
            return bool(source or link.version > user.version) and not uses(source, needed)

        wheels = self.releases.wheels(user.name, self.releases.current.stack.python)
        if link := nearest_wheel(wheels, user.version, does_without):
            yield (move_to(user, link.version, f"that does without {needed}"),)

    def _providing(self, needed: ProvideName, user: InstalledPackage | None) -> Iterator[Option]:
        """Add a distribution that the data or a package's metadata names, and never a guess."""
        top = name_of(needed.name.partition(".")[0])
        installed = self.releases.current.environment.packages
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
            wheels = self.releases.wheels(name, self.releases.current.stack.python)
            link = self._nearest_with(needed, wheels, _AFTER_EVERY_RELEASE)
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

    def _read(self, needed: ProvideName, link: Link) -> str:
        with self.releases.opened(link) as wheel:
            return has_name(wheel, needed)

    def _nearest_with(
        self, needed: ProvideName, wheels: dict[Version, Link], start: Version
    ) -> Link | None:
        is_call = needed.keyword or needed.positional

        def has_it(link: Link) -> bool:
            answer = self._read(needed, link)
            return answer == "yes" or (
                answer == "maybe" and not is_call and self._imports(link, needed)
            )

        return nearest_wheel(wheels, start, has_it)

    def _imports(self, link: Link, needed: ProvideName) -> bool:
        """Settle a "maybe" with a real import."""
        module, _, name = needed.name.partition(".")
        for as_released in (False, True):  # any other failure may be with today's dependencies
            try:
                failure = self.releases.failure_with(link, (module, name), as_released=as_released)
            except EnvkitError:  # it, or else a dependency of its day, is for another Python
                return as_released
            if not failure or f"'{needed.name.rpartition('.')[2]}'" in failure.error:
                return not failure
        return True

    def _is_own(self, name: str) -> bool:
        top = name.partition(".")[0]
        patterns = (
            f"{depth}{top}{ending}" for depth in ("", "*/", "*/*/") for ending in (".py", "/*.py")
        )
        return any(self.folder and any(self.folder.glob(pattern)) for pattern in patterns)


def _older_python(needed: ProvideName, removal: StandardRemoval) -> Iterator[Option]:
    yield (take_python(removal.last, f"it is the last with {needed}"),)


def _backport(needed: ProvideName, package: str) -> Iterator[Option]:
    message = f"Add {package}, which brings back the {needed} that Python has removed."
    yield (Repair(code="python-too-new", message=message, source="pip", requirement=package),)
