"""The ways to make a package load: another release or wheel, another Python, or a build."""

from collections.abc import Iterator

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.remedies import Load, Repair
from envkit._inspect.environment import InstalledPackage
from envkit._model.catalog import bundled_catalog
from envkit._model.extensions import extension_data
from envkit._model.packages import PipPackage
from envkit._model.spec import Spec
from envkit._operations.repairs.releases import (
    Option,
    Releases,
    move_to,
    nearest_wheel,
    take_python,
)
from envkit._operations.verify.imports import Name, lacking_here, try_imports
from envkit._plan.prebuilt import wheel_stack
from envkit._plan.repairs import as_written
from envkit._solve.engines.uv import Uv
from envkit._solve.index.pages import Link

_STRIDES = 3  # far fewer than for a name, since each trial installs a release and imports it


def ways_to_load(needed: Load, releases: Releases, spec: Spec) -> Iterator[Option]:
    """Yield nothing unless the import fails here and now, as a log may be old or another's."""
    current, package = releases.current, releases.owners.get(needed.path)
    if not package or bundled_catalog().companion_named(package.name):
        return
    found = current.solution.distributions.get(package.name)
    is_prebuilt = bool(found and extension_data().is_prebuilt(found))
    if not (is_prebuilt or releases.is_from_index(package)):
        return
    # An extension finds the framework's libraries only once those are loaded.
    first = [release.framework.name for release in current.stack.releases if needed.is_binary]
    name = ", ".join([*first, needed.module]), None
    [failure] = try_imports(current.environment.prefix, [name], None, isolates=True)
    if not failure or lacking_here(failure.error, failure.log):
        return
    another = (
        _another_makers_wheel(package, releases)
        if is_prebuilt
        else _nearest_that_imports(package, name, releases)
    )
    same = (
        _built_here(package, releases) if needed.is_binary else _python(needed, package, releases)
    )
    for way in (same, another) if as_written(spec, package.name) else (another, same):
        yield from way


def _nearest_that_imports(
    package: InstalledPackage, name: Name, releases: Releases
) -> Iterator[Option]:
    def imports(link: Link) -> bool:
        try:
            return not releases.failure_with(link, name)
        except EnvkitError:  # it is for another Python, or a newer system
            return False

    wheels = releases.wheels(package.name, releases.current.stack.python)
    if link := nearest_wheel(wheels, package.version, imports, _STRIDES):
        yield (move_to(package, link.version, "that imports here"),)


def _another_makers_wheel(package: InstalledPackage, releases: Releases) -> Iterator[Option]:
    wheels, stack = extension_data().about(package.name).wheels, wheel_stack(releases.current.stack)
    expected = wheels.releases_for(stack.torch) if wheels and wheels.file and stack else []
    if earlier := [release for release in expected if release < Version(package.version.public)]:
        message = f"Move {package}, whose wheel does not load here, to {max(earlier)}."
        requirement = f"{package.name}=={max(earlier)}"
        yield (Repair(code="wheel-unfit", message=message, source="pip", requirement=requirement),)


def _built_here(package: InstalledPackage, releases: Releases) -> Iterator[Option]:
    if extension_data().about(package.name).address:  # its name on an index is a stranger's
        return
    current = releases.current
    release = PipPackage(name=package.name, version=package.version.public)
    try:
        source = Uv(releases.solver.settings).source_of(
            release, current.stack.python, current.lock.platform
        )
    except EnvkitError:  # it has none
        return
    message = f"Build {package} from source, as its wheel does not load here."
    requirement = f"{package.name} @ {source.sdist}"
    yield (Repair(code="wheel-unfit", message=message, source="pip", requirement=requirement),)


def _python(needed: Load, package: InstalledPackage, releases: Releases) -> Iterator[Option]:
    if needed.python and (wanted := Version(needed.python)) != (
        now := releases.current.stack.python
    ):
        yield (take_python(wanted, f"{package} does not load on {now}", is_older=wanted < now),)
