"""Taking the wheel that an extension's makers have built for a stack, in place of compiling it.

Their wheels are on no index, and the name of a file is all that ties it to a PyTorch and a CUDA.
So envkit chooses the file, and uv is told its address and locks its hash.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.progress import Progress
from envkit._base.settings.settings import Settings
from envkit._base.versions import parse_version
from envkit._model.extensions import extension_data
from envkit._model.packages import PipPackage, name_of
from envkit._model.prebuilt import MakersWheels, WheelHost, WheelStack
from envkit._solve.engines.engine import Unsolvable

if TYPE_CHECKING:
    from envkit._solve.index.pages import Link

# Resolves requirements under limits.
Resolve = Callable[[Sequence[str], Sequence[str]], list[PipPackage]]
_MOST_TRIALS = 4  # for one package, since each may download a wheel


class Hosts:
    """Looks for wheels on the makers' servers. One that cannot be reached is not asked again."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings, self._progress = settings, progress
        self._unreachable: set[WheelHost] = set()
        self.wheels_at = functools.cache(self._wheels_at)

    def _wheels_at(self, host: WheelHost, path: str, python: Version, platform: str) -> list[Link]:
        from envkit._solve.index import pages, vendor  # slow to import

        if host in self._unreachable:
            return []
        try:
            links = vendor.links_on_host(host, path, self._settings)
        except EnvkitError as error:
            self._unreachable.add(host)
            self._progress.say(
                f"No prebuilt wheel can be had from {host.title}. {error.message} "
                f"{host.variable} can name a mirror."
            )
            return []
        return pages.installable(links, python, platform)


@dataclass(frozen=True)
class Prebuilt:
    """Resolves for one stack and Python, with as many of the makers' wheels as will do."""

    hosts: Hosts
    stack: WheelStack
    python: Version
    platform: str
    excluded: set[str]  # the packages that must not come from there

    def resolve(
        self, resolve: Resolve, wanted: Sequence[str], limits: Sequence[str]
    ) -> list[PipPackage]:
        """Only the release of an extension may move, and no further than it must."""
        taken: dict[str, Link] = {}

        def attempt(links: dict[str, Link]) -> list[PipPackage]:
            addresses = [f"{name} @ {link.url}" for name, link in links.items()]
            return resolve(wanted, [*limits, *addresses])

        def wheels_of(name: str, resolved: Version | None) -> Iterator[Link]:
            specs = (spec for spec in (*wanted, *limits) if name_of(spec) == name)
            clauses = ",".join(str(Requirement(spec).specifier) for spec in specs)
            return self._wheels(name, resolved, SpecifierSet(clauses))

        for name in sorted({*map(name_of, wanted)} - self.excluded):
            known = extension_data().about(name)
            if not (known.wheels and known.address):
                continue
            if link := next(wheels_of(name, None), None):
                taken[name] = link
            elif known.since == Version("0"):  # so all that an index has of it is a stranger's
                raise Unsolvable(
                    f"Cannot solve for the pip packages:\nThere are no usable wheels of {name}.",
                    f"To have it built, ask for: '{name} @ {known.address}'",
                    "package-unavailable",
                )
        packages, tried = attempt(taken), {*self.excluded}
        while sources := [
            package
            for package in packages
            if package.build_need and not (package.url or package.name in tried)
        ]:
            tried.add(name := sources[0].name)
            links = wheels_of(name, parse_version(sources[0].version))
            for link in itertools.islice(links, _MOST_TRIALS):
                with contextlib.suppress(Unsolvable):
                    packages, taken[name] = attempt({**taken, name: link}), link
                    break
        return [_from(taken.get(package.name), package) for package in packages]

    def _wheels(self, name: str, resolved: Version | None, wanted: SpecifierSet) -> Iterator[Link]:
        """Yield one wheel of each release: the resolved one, earlier ones, and then later ones."""
        known = extension_data().about(name)
        is_needed = self.stack.has_gpu if known.has_cpu_build else self.stack.torch
        if not (known.wheels and is_needed):
            return
        wheels, newest = known.wheels, resolved or Version("9999!0")
        listed = {} if wheels.file else self._listed(name, wheels)
        expected = [*filter(None, [resolved]), *wheels.releases_for(self.stack.torch)]
        versions = {*(expected if wheels.file else listed)}
        earlier = sorted((version for version in versions if version <= newest), reverse=True)
        for version in wanted.filter([*earlier, *sorted(versions - {*earlier})], prereleases=True):
            if link := listed.get(version) or self._file(wheels, version):
                yield link

    def _listed(self, name: str, wheels: MakersWheels) -> dict[Version, Link]:
        """Return the releases on the first page that has any."""
        for links in self._search(wheels, None):
            final = (link for link in links if not link.version.is_prerelease)
            if found := {Version(link.version.public): link for link in final if link.name == name}:
                return found
        return {}

    def _file(self, wheels: MakersWheels, version: Version) -> Link | None:
        return next(itertools.chain.from_iterable(self._search(wheels, version)), None)

    def _search(self, wheels: MakersWheels, version: Version | None) -> Iterator[list[Link]]:
        for path in wheels.paths(self.stack, self.python, version):
            yield self.hosts.wheels_at(wheels.host, path, self.python, self.platform)


def _from(link: Link | None, package: PipPackage) -> PipPackage:
    """uv drops a mirror's login, and takes the hash of whatever it has downloaded."""
    return replace(package, url=link.url, hashes=link.hashes or package.hashes) if link else package
