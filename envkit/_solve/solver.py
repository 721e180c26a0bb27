"""The one solver: from a request to a lock whose conda and pip halves agree."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timezone
from typing import TYPE_CHECKING, TypeVar

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.progress import Progress, Silent
from envkit._base.settings.settings import Settings
from envkit._base.settings.vendor import uses_vendor_indexes
from envkit._base.versions import parse_version, with_latest_patch
from envkit._model.dates import DatedFramework
from envkit._model.environment import Plan
from envkit._model.hashes import NO_PINS, HashPins
from envkit._model.package_names import INSTALLERS
from envkit._model.packages import (
    CondaPackage,
    Lock,
    PipPackage,
    conda_spec,
    is_met_by,
    name_of,
    pip_name,
)
from envkit._model.preferences import Preferences
from envkit._model.releases import Release
from envkit._solve.ceilings import Ceilings, as_constraints, ceilings_on, resolve_under
from envkit._solve.channels import Channels
from envkit._solve.engines.embedded import EmbeddedEngine
from envkit._solve.engines.engine import Engine, Unsolvable
from envkit._solve.engines.stubs import Stubs, stub_wheels
from envkit._solve.engines.uv import (
    ANY_FILE,
    OLDEST_UV_PYTHON,
    Declaration,
    Policy,
    SetupScriptError,
    Uv,
)
from envkit._solve.extensions import ExtensionResolver
from envkit._solve.prebuilt import Hosts, Prebuilt
from envkit._solve.relax import Choice, Selection, relax
from envkit._solve.request import Request, Specs
from envkit._solve.same_cuda import resolve_for_one_cuda

if TYPE_CHECKING:
    from envkit._solve.index.pages import Link

_T = TypeVar("_T")
_Attempt = Callable[[Sequence[str], Sequence[str]], _T]  # takes what is wanted, and the limits

# How many linked conflicts `relax` may weigh. conda takes seconds to find each, and uv far less.
PIP_BUDGET, CONDA_BUDGET = 32, 4


class Solver:
    """Solves requests with one engine, under one user's settings."""

    def __init__(
        self,
        settings: Settings,
        engine: Engine | None = None,
        progress: Progress | None = None,
        hash_pins: HashPins = NO_PINS,
    ) -> None:
        self.settings = settings
        self.progress = progress or Silent()
        self.engine = engine or EmbeddedEngine(settings)
        self.hash_pins = hash_pins
        self._extensions = ExtensionResolver(settings, self.progress, hash_pins)
        self._hosts = Hosts(settings, self.progress)
        self._channels: dict[tuple[str, Version], Channels] = {}
        self._vendor_links: dict[tuple[str, str | None], list[Link]] = {}
        self._known_ceilings: dict[tuple[DatedFramework, str, Version], Ceilings] = {}
        self._conda_answers: dict[object, list[CondaPackage]] = {}
        self._for_systems: dict[str | None, Solver] = {}

    def with_hash_pins(self, pins: HashPins) -> "Solver":
        """Return a solver that runs the build code of a pinned source only if its hash is right."""
        return Solver(self.settings, self.engine, self.progress, pins) if pins else self

    def for_system(self, glibc: str | None) -> "Solver":
        """Return the solver for any system with that glibc, or with its platform's usual one."""
        if glibc not in self._for_systems:
            settings = replace(self.settings, portable=True, glibc=glibc)
            self._for_systems[glibc] = Solver(settings, progress=self.progress)
        return self._for_systems[glibc]

    def spare_scripts(self, built: Iterable[PipPackage]) -> None:
        """Take what these sources require on trust, so that no later solve runs their scripts."""
        self._extensions.built |= {
            package.pin: Declaration(package.name, package.version, package.requires or ())
            for package in built
        }

    def solve(self, request: Request) -> Lock:
        """Return the exact packages for a request, or raise `Unsolvable`."""
        installed = request.installed or Lock(platform=request.platform)
        named = {name_of(spec) for spec in request.pip.required if "://" not in spec}
        if moved := sorted(named.intersection(request.from_conda) - {*request.excluded}):
            request = request.taking_from_conda(moved)
        self.anticipate(request)
        ceilings = {**self._ceilings_of_additions(request), **self._framework_ceilings(request)}
        preferred = [*request.conda.preferred, *map(conda_spec, as_constraints(ceilings))]
        preferred += request.preferences.conda_specs
        lock = self._solve_conda(
            replace(request, conda=replace(request.conda, preferred=preferred))
        )
        python = parse_version(lock.version_of("python")) or request.python
        wanted = (*request.pip.required, *request.pip.optional)
        if wanted and python < OLDEST_UV_PYTHON:
            if request.vendor_builds:
                raise UsageError(
                    f"A maker's own build cannot be resolved for Python {python}.",
                    f"Give `--python {OLDEST_UV_PYTHON}` or later.",
                )
            caps = tuple(request.pip.constraints)
            if python.major == 2:
                from envkit._solve.python2 import merged_for_pip  # slow to import

                wanted, caps = merged_for_pip(request, self.settings)
            lock = replace(lock, left_to_pip=wanted, caps_for_pip=caps)
        elif wanted:
            # Where both halves have a package, pip takes conda's version, or else conda pip's.
            provided = lock.python_packages
            ceilings = {name: ceilings[name] for name in ceilings if name not in provided}
            wheels = self._solve_pip(request, python, lock, installed, ceilings)
            if (further := request.with_frameworks_in(wheels)).held != request.held:
                return self.solve(further)
            if moved := [w.name for w in wheels if w.name in request.from_conda and not w.url]:
                return self.solve(request.taking_from_conda(moved))
            clashing = lock.with_wheels(wheels).pip
            if any(w.name in provided and not w.url and w.requires is None for w in clashing):
                shared = [wheel for wheel in wheels if wheel.name in provided]
                with contextlib.suppress(Unsolvable):  # failing that, pip's replaces conda's
                    lock = self._solve_conda(request.pinning_conda_to(shared))
            lock = lock.with_wheels(wheels)
        return lock

    def anticipate(self, request: Request) -> None:
        """Have the channels read while uv works, if this request is sure to need them."""
        if request.conda.required and not (request.installed or request.preferences.builds):
            self.engine.read_ahead(request.platform)

    def channels(self, platform: str, python: Version) -> Channels:
        """Return the searchable channels for that platform and Python, which remember answers."""
        python = with_latest_patch(python)
        return self._channels.setdefault(
            (platform, python), Channels(self.settings, platform, python)
        )

    def _framework_ceilings(self, request: Request) -> Ceilings:
        """Return the newest version that each of the frameworks' own dependencies should have."""
        if not request.held or request.python < OLDEST_UV_PYTHON:
            return {}
        ceilings: dict[str, Version] = {}
        for framework in request.held:
            key = framework, request.platform, with_latest_patch(request.python)
            if key not in self._known_ceilings:
                # Where there are none, the whole request fails too, and says why.
                self._known_ceilings[key] = self._ceilings_of(framework, request) or {}
            for name, version in self._known_ceilings[key].items():
                ceilings[name] = min(version, ceilings.get(name, version))
        free = request.upgraded | request.preferences.names
        return {name: ceilings[name] for name in ceilings if name not in free}

    def _ceilings_of(self, framework: DatedFramework, request: Request) -> Ceilings | None:
        assert framework.day
        if self.settings.conda.offline and not self.settings.offline:
            # Some of the trials are bound to fail, and that is no reason to ask the index.
            from_cache = Solver(replace(self.settings, offline=True), self.engine, self.progress)
            if (cached := from_cache._ceilings_of(framework, request)) is not None:
                return cached
        own = frozenset(map(name_of, framework.requirements))
        pinned = frozenset(name_of(spec) for spec in framework.requirements if "==" in spec)
        # Even for conda's build of the framework, the index tells what it depends on.
        excluded = sorted({*request.excluded} - own)
        alone = replace(request, installed=None, preferences=Preferences(), excluded=excluded)
        python, stubs = with_latest_patch(request.python), Stubs({})

        def resolve(day: date | None, exempt: frozenset[str]) -> list[PipPackage]:
            policy = replace(
                request.policy, exclude_newer=day, exempt=pinned | exempt, later=frozenset()
            )
            return self._resolve(
                replace(alone, policy=policy), python, stubs, framework.requirements, framework.caps
            )

        found = ceilings_on(framework.day, resolve, offline=self.settings.offline)
        return found and {name: found[name] for name in found if name not in pinned}

    def _ceilings_of_additions(self, request: Request) -> Ceilings:
        """Return the version at the cutoff of each package that is added to an environment."""
        day, installed = request.exclude_newer, request.installed
        if not (day and installed):
            return {}
        versions = {package.name: package.version for package in installed.pip}
        new = [
            spec
            for spec in request.pip.required
            if "://" not in spec
            if name_of(spec) not in versions or not is_met_by(spec, versions[name_of(spec)])
        ]
        staying = frozenset({*versions, *INSTALLERS} - {*map(name_of, new)})
        python = with_latest_patch(request.python)
        stubs = stub_wheels(installed.pip, self.settings.cache)

        @functools.cache
        def resolve(day: date | None, exempt: frozenset[str]) -> list[PipPackage]:
            policy = ANY_FILE
            if day:  # An old release that has no wheel for this Python is unlikely to build.
                today = resolve(None, frozenset())
                wheels = frozenset(package.name for package in today if not package.source_only)
                policy = Policy(exclude_newer=day, exempt=staying | exempt, wheels_only=wheels)
            limits = request.pip.constraints
            return self._resolve(replace(request, policy=policy), python, stubs, new, limits)

        with contextlib.suppress(SetupScriptError):
            if new and (found := ceilings_on(day, resolve, offline=self.settings.conda_offline)):
                return {name: version for name, version in found.items() if name not in staying}
        return {}

    def _solve_conda(self, request: Request) -> Lock:
        specs = request.conda
        installed = request.installed.conda if request.installed else request.preferences.builds
        if not (specs.required or specs.optional):
            return Lock(platform=request.platform)

        def attempt(wanted: Sequence[str], limits: Sequence[str]) -> list[CondaPackage]:
            question = (*wanted,), (*limits,), request.platform, *(it.stem for it in installed)
            if question not in self._conda_answers:
                answer = self.engine.solve(wanted, limits, request.platform, installed)
                self._conda_answers[question] = answer
            return self._conda_answers[question]

        packages = _relaxing(attempt, specs, CONDA_BUDGET)
        if ceilings := self._cutoff_ceilings(request, packages):
            older = replace(specs, preferred=[*specs.preferred, *ceilings])
            packages = _relaxing(attempt, older, CONDA_BUDGET)
        return Lock(platform=request.platform, conda=tuple(sorted(packages, key=lambda p: p.name)))

    def _cutoff_ceilings(self, request: Request, packages: Sequence[CondaPackage]) -> list[str]:
        """Return an upper bound for each Python package that is newer than the cutoff.

        A cutoff for the whole channel would also hide Python, OpenSSL and cuDNN.
        """
        if not (day := request.exclude_newer):
            return []
        specs, channels = request.conda, self.channels(request.platform, request.python)
        limits = {name_of(spec): spec for spec in (*specs.required, *specs.constraints)}
        installed = request.installed.by_key if request.installed else {}
        free = INSTALLERS | request.preferences.names
        late = {
            limits.get(name_of(package.name), package.name): package
            for package in packages
            if package.is_python_package
            and not (pip_name(package.name) in free or package.key in installed)
            and _built_on(package) > day
        }
        channels.look_up(late)
        ceilings = []
        for spec, package in late.items():
            older = [record for record in channels.usable(spec) if record.existed_on(day)]
            if older and older[-1].version != package.version:
                ceilings.append(f"{package.name} <={older[-1].version}")
        return ceilings

    def _solve_pip(
        self, request: Request, python: Version, conda: Lock, installed: Lock, ceilings: Ceilings
    ) -> list[PipPackage]:
        arriving = conda.without(installed).python_packages if installed.conda else {}
        pins = [
            *(f"{name}=={version}" for name, version in conda.python_packages.items()),
            *(package.pin for package in installed.pip if package.name not in arriving),
            *request.pip.preferred,
        ]
        # One preference for each package, and the last is the most specific.
        preferred = {name_of(pin): pin for pin in pins}
        stubs = stub_wheels(installed.pip, self.settings.cache)
        attempt = functools.partial(self._resolve, request, python, stubs)
        specs = replace(request.pip, preferred=[*preferred.values()])
        return resolve_under(
            ceilings,
            lambda more: _relaxing(
                attempt, replace(specs, constraints=[*specs.constraints, *more]), PIP_BUDGET
            ),
            offline=self.settings.conda_offline,
        )

    def _resolve(
        self,
        request: Request,
        python: Version,
        stubs: Stubs,
        wanted: Sequence[str],
        limits: Sequence[str],
    ) -> list[PipPackage]:
        def resolve(wanted: Sequence[str], limits: Sequence[str]) -> list[PipPackage]:
            attempt = functools.partial(self._resolve_from_indexes, request, python, stubs, wanted)
            return resolve_for_one_cuda(attempt, limits, request.platform, request.vendor_builds)

        if not (request.wheel_stack and uses_vendor_indexes()):
            return resolve(wanted, limits)
        # What has an address is decided, and an installed copy has that of its stub.
        decided = {name_of(spec) for spec in (*wanted, *stubs.in_place_of(limits)) if "@" in spec}
        decided |= self.hash_pins.names | request.policy.sources_only
        prebuilt = Prebuilt(self._hosts, request.wheel_stack, python, request.platform, decided)
        return prebuilt.resolve(resolve, wanted, limits)

    def _resolve_from_indexes(
        self,
        request: Request,
        python: Version,
        stubs: Stubs,
        wanted: Sequence[str],
        limits: Sequence[str],
    ) -> list[PipPackage]:
        def resolve(
            wanted: Sequence[str], constraints: Sequence[str], policy: Policy, links: str = ""
        ) -> list[PipPackage]:
            resolved = self._extensions.resolve(
                lambda ordinary, declared, excluded, gate: Uv(self.settings).resolve(
                    ordinary,
                    constraints=stubs.in_place_of(constraints),
                    preferences=(
                        request.installed.pip if request.installed else request.preferences.wheels
                    ),
                    excluded=[*request.excluded, *excluded],
                    python=python,
                    platform=request.platform,
                    policy=policy,
                    links=links,
                    declared=declared,
                    gate=gate,
                ),
                wanted,
                no_deps=policy.no_deps,
            )
            return stubs.restored(resolved)

        if not request.vendor_builds or (request.has_vendor_builds and not uses_vendor_indexes()):
            return resolve(wanted, constraints=limits, policy=request.policy)
        from envkit._solve.index import pages, vendor  # slow to import

        offered = [link for build in request.vendor_builds for link in self.vendor_links(build)]
        links = pages.installable(offered, python, request.platform)
        # The page that uv is shown has no upload times.
        policy = replace(request.policy, exempt=request.policy.exempt | {w.name for w in links})
        packages = vendor.resolve_from_vendor(
            links,
            lambda more: resolve(
                wanted, constraints=[*limits, *more], policy=policy, links=vendor.page_of(links)
            ),
        )

        def with_hash(package: PipPackage) -> PipPackage:
            """Have uv download a wheel whose page gives no hash, so that the lock has one."""
            is_installed = package.requires is not None
            if package.hashes or is_installed or package.url not in {link.url for link in links}:
                return package
            [found] = resolve([package.requirement], constraints=(), policy=Policy(no_deps=True))
            return replace(package, hashes=found.hashes)

        return [*map(with_hash, packages)]

    def vendor_links(self, release: Release) -> "list[Link]":
        """Return the wheels on a maker's own index for that build, which are read only once."""
        from envkit._solve.index.vendor import vendor_links  # slow to import

        key = release.framework.name, release.build.local
        if key not in self._vendor_links:
            self._vendor_links[key] = vendor_links(release, self.settings)
        return self._vendor_links[key]


def with_caps_explained(error: Unsolvable, plan: Plan) -> Unsolvable:
    """Return the error, with the reason for each of envkit's caps that the solver cites."""
    cited = [cap for cap in plan.caps if cap.spec in error.message]
    cited += [pin for pin in plan.companions if pin.name in error.packages]
    caps = [f"envkit caps {cap.spec} because {cap.reason}." for cap in cited]
    return Unsolvable(error.message, "\n".join([*dict.fromkeys(caps), error.next_step]))


def _relaxing(attempt: _Attempt[_T], specs: Specs, budget: int) -> _T:
    """Give up the preferences that the solver names, and only then the fewest optional packages."""
    optional = {Choice(spec, costs=[1]): name_of(spec) for spec in specs.optional}

    def suspects(error: Unsolvable) -> list[Choice]:
        blamed = {*error.packages}
        return [choice for choice, name in optional.items() if name in blamed]

    def solve(left_out: Selection) -> _T:
        wanted = [*specs.required, *(choice.name for choice in optional if not left_out[choice])]
        preferred, unrelated = specs.preferred, None
        while True:
            try:
                return attempt(wanted, [*specs.constraints, *preferred])
            except Unsolvable as error:
                blamed = {*error.packages}
                if blamed.intersection(map(name_of, preferred)):
                    preferred = [spec for spec in preferred if name_of(spec) not in blamed]
                elif not all(left_out[choice] for choice in suspects(error)):
                    raise
                elif preferred:
                    # It named no preference, so it is the error to give if this fails too.
                    preferred, unrelated = [], error
                else:
                    raise unrelated or error from None

    return relax(optional, solve, suspects, budget).result


def _built_on(package: CondaPackage) -> date:
    milliseconds = package.record.get("timestamp") or 0
    return datetime.fromtimestamp(milliseconds / 1000, timezone.utc).date()
