"""The pins of a project that an environment does not keep."""

from collections.abc import Iterable

from packaging.version import Version

from envkit._base.versions import parse_version, without_local
from envkit._model.package_names import framework_of, is_not_python
from envkit._model.packages import Lock, pip_name
from envkit._model.project import Entry
from envkit._model.solution import LostPin
from envkit._model.stack import Stack


def locked_version(entry: Entry, lock: Lock) -> str | None:
    """Return the version of an entry's package in either half of a lock."""
    if is_not_python(entry):
        return next((package.version for package in lock.conda if package.name == entry.name), None)
    from_conda = (package.version for package in lock.conda if pip_name(package.name) == entry.key)
    from_pip = (package.version for package in lock.pip if package.name == entry.key)
    return next(from_pip, next(from_conda, None))


def lost_pins(
    requested: Iterable[Entry], left_out: Iterable[Entry], stack: Stack, lock: Lock
) -> list[LostPin]:
    """Return the entries that are locked at a version which they exclude, or are left out."""
    releases = {release.framework.name: release.version for release in stack.releases}
    lost = []
    for entry in requested:
        is_framework = entry.key != "jaxlib" and framework_of(entry) in releases
        version: Version | None = parse_version(locked_version(entry, lock))
        version = releases[str(framework_of(entry))] if is_framework else version
        allowed = without_local(entry.specifier)
        if version and not (entry.is_suggestion or allowed.contains(version, prereleases=True)):
            lost.append(LostPin(entry.key, entry.written, str(version)))
    lost += [
        LostPin(entry.key or entry.written, entry.written, None)
        for entry in left_out
        if not (entry.is_constraint or entry.origin == "import" or locked_version(entry, lock))
    ]
    return [*{pin.name: pin for pin in lost}.values()]
