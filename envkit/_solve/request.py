"""What the solver is asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from packaging.version import Version

from envkit._base.versions import parse_version
from envkit._model.catalog import bundled_catalog
from envkit._model.dates import DatedFramework
from envkit._model.environment import Plan
from envkit._model.packages import Lock, PipPackage, conda_spec, name_of
from envkit._model.prebuilt import WheelStack
from envkit._model.preferences import Preferences
from envkit._model.releases import Framework, Release
from envkit._plan.prebuilt import wheel_stack
from envkit._solve.engines.uv import ANY_FILE, Policy


@dataclass(frozen=True, kw_only=True)
class Specs:
    """What is asked of one half of a lock, in that half's own syntax."""

    required: Sequence[str] = ()
    optional: Sequence[str] = ()  # left out if they cannot be had
    constraints: Sequence[str] = ()  # limits on a package, should it be installed
    preferred: Sequence[str] = ()  # limits that give way, before any optional package does


@dataclass(frozen=True, kw_only=True)
class Request:
    """Everything that decides a lock."""

    platform: str
    python: Version  # unless the conda half brings one
    conda: Specs = field(default_factory=Specs)
    pip: Specs = field(default_factory=Specs)
    excluded: Sequence[str] = ()  # distributions that must not come in as dependencies
    vendor_builds: Sequence[Release] = ()  # whose makers' packages come from their own indexes
    has_vendor_builds: bool = False  # they are installed, so their indexes can be done without
    wheel_stack: WheelStack | None = None  # for which an extension's makers may have built it
    from_conda: Sequence[str] = ()  # distributions that conda must provide, if they are needed
    # These stay as they are where they can.
    installed: Lock | None = None
    preferences: Preferences = field(default_factory=Preferences)  # where nothing is installed
    # The cutoff for conda's Python packages, and for those that are added to `installed`. That for
    # the whole index is in `policy`, with its exemptions.
    exclude_newer: date | None = None
    policy: Policy = ANY_FILE
    dated: tuple[DatedFramework, ...] = ()  # whose own dependencies are held to their days
    upgraded: frozenset[str] = frozenset()  # packages that are not held, as the user wants newer

    @classmethod
    def of(cls, plan: Plan, constraints: Sequence[str] = ()) -> "Request":
        """Return the request for a plan's packages, under its caps and these pip constraints."""
        limits, releases = [pin.spec for pin in plan.limits], plan.stack.releases
        required = {*map(name_of, plan.pip_requirements)}
        return cls(
            platform=plan.stack.machine.platform,
            python=plan.stack.python,
            conda=Specs(
                required=plan.conda_specs, constraints=[*map(conda_spec, limits), *plan.conda_caps]
            ),
            pip=Specs(
                required=plan.pip_requirements,
                optional=[name for name in plan.recommended if name not in required],
                constraints=[*limits, *constraints],
            ),
            excluded=plan.excluded,
            dated=plan.dated,
            preferences=plan.preferences,
            wheel_stack=wheel_stack(plan.stack),
            vendor_builds=[release for release in releases if release.vendor],
            from_conda=makers_packages_from_conda(plan),
        )

    @property
    def held(self) -> list[DatedFramework]:
        """The frameworks whose days are earlier than the cutoff."""
        cutoff = self.policy.frameworks_day or date.max
        return [framework for framework in self.dated if (framework.day or cutoff) < cutoff]

    def with_frameworks_in(self, wheels: Iterable[PipPackage]) -> "Request":
        """Return the request with days for the frameworks that came beside the stack's own too."""
        catalog, dated = bundled_catalog(), {framework.name: framework for framework in self.dated}
        by_name = {wheel.name: wheel for wheel in wheels if not wheel.url}
        for framework, name in catalog.find_frameworks(by_name) if dated else ():
            if framework.name not in dated and (version := parse_version(by_name[name].version)):
                release = catalog.nearest_release(framework.name, version, self.platform)
                day = catalog.dates.of(release) if release.version == version else None
                own = DatedFramework.of(release, day)
                dated[framework.name] = replace(own, requirements=(by_name[name].pin,))
        return replace(self, dated=tuple(dated.values()))

    def taking_from_conda(self, names: Sequence[str]) -> "Request":
        """Return the request with these distributions moved from its pip half to its conda half."""
        asked = [
            spec for spec in (*self.pip.required, *self.pip.constraints) if name_of(spec) in names
        ]
        required = [*self.conda.required, *map(conda_spec, (*names, *asked))]
        return replace(
            self, conda=replace(self.conda, required=required), excluded=[*self.excluded, *names]
        )

    def pinning_conda_to(self, wheels: Iterable[PipPackage]) -> "Request":
        """Return the request with conda held to the versions of these wheels."""
        pins = [conda_spec(wheel.requirement) for wheel in wheels if not wheel.url]
        return replace(
            self, conda=replace(self.conda, constraints=[*self.conda.constraints, *pins])
        )


def makers_packages(products: Iterable[Framework | Release]) -> list[str]:
    """Return the packages that are taken from the own indexes of these products' makers."""
    return [name for product in products if product.vendor for name in product.vendor.packages]


def makers_packages_from_conda(plan: Plan) -> list[str]:
    """Return the packages that conda must provide, as a maker's wheels suit only its own build."""
    return makers_packages(
        release.framework for release in plan.stack.releases if release.is_from_conda
    )
