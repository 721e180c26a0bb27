"""What must be installed and removed to get from one lock to another."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from urllib.parse import parse_qs, urldefrag

from envkit._base.files import local_path
from envkit._base.redact import redact
from envkit._base.versions import minor_of, parse_version
from envkit._model.package_names import framework_named
from envkit._model.packages import Lock, PipPackage, pip_name


@dataclass(frozen=True)
class Difference:
    """The packages to install, in place of any with the same keys, and those to remove."""

    added: Lock
    removed: Lock
    is_new_python: bool = False


def difference(
    before: Lock, after: Lock, holders: Mapping[str, str] = {}, outdated: Collection[str] = ()
) -> Difference:
    """Return what differs, and what must be installed again because something under it does.

    `holders` name the conda package that holds a distribution, where the locks do not show it.
    The `outdated` Python packages are installed again, whatever the locks say.
    """
    pythons = {
        minor_of(found)
        for lock in (before, after)
        if (found := parse_version(lock.version_of("python")))
    }
    is_new_python, stems = len(pythons) > 1, {package.stem for package in before.conda}
    # Both locks are asked, because an export's does not say what its packages depend on.
    in_either = (*before.conda, *after.conda)
    for_python = {package.name for package in in_either if package.is_python_package}
    conda = [
        package
        for package in after.conda
        if package.stem not in stems or (is_new_python and package.name in for_python)
    ]
    old = {package.name: package for package in before.pip if package.name not in outdated}
    moved = {package.name for package in after.pip if not _is_same(old.get(package.name), package)}
    removed = before.excluding(after.by_key)
    # Where pip's package has overwritten conda's, a change to conda's takes the files of both.
    holders = {**{pip_name(name): name for name in for_python}, **holders}
    changing = {package.name for package in (*conda, *removed.conda)}
    shared = {name for name, holder in holders.items() if holder in changing}
    is_new_framework = any(map(framework_named, moved | shared))
    pip = [
        package
        for package in after.pip
        if is_new_python
        or package.name in moved | shared
        or (is_new_framework and package.build_need)
    ]
    # The other way round, conda's must be put back once pip's has gone.
    overwritten = {holders.get(package.name) for package in removed.pip} - changing
    conda += [package for package in after.conda if package.name in overwritten]
    return Difference(replace(after, conda=tuple(conda), pip=tuple(pip)), removed, is_new_python)


def under_installed_names(lock: Lock, installed: Lock) -> Lock:
    """Give each source the name that its build turned out to have, if it is installed.

    Where only running a setup script would tell the name, a lock has the folder's in its place.
    An editable folder also keeps the path by which it was installed.
    """
    by_place = {place_of(package): package for package in installed.pip if package.url}
    names = {package.name for package in by_place.values()}

    def as_installed(package: PipPackage) -> PipPackage:
        found = by_place.get(place_of(package), package) if package.url else package
        name = package.name if package.name in names else found.name
        return replace(package, name=name, url=found.url if found.editable else package.url)

    return replace(
        lock, pip=tuple(sorted(map(as_installed, lock.pip), key=lambda package: package.name))
    )


def _is_same(old: PipPackage | None, new: PipPackage) -> bool:
    if old is None or old.editable != new.editable:
        return False
    # Only the pins that it was checked against tell which file was installed.
    is_checked = old.pinned_hashes and {*old.pinned_hashes} <= {*new.pinned_hashes}
    if new.pinned_hashes and not is_checked:
        return False
    before, after = parse_version(old.version), parse_version(new.version)
    if not (old.url or new.url):
        # An extension's build may add a local part to the version of its source.
        is_built = new.build_need and before and after and before.public == after.public
        return bool(is_built) or (before or old.version) == (after or new.version)
    if old.filename.endswith(".whl"):  # which is the same file from any mirror
        return old.filename == new.filename
    return place_of(old) == place_of(new)


def place_of(package: PipPackage) -> tuple[str, str]:
    """Return a source's address and its subfolder, however a tool has spelt them."""
    address, fragment = urldefrag(redact(package.url or ""))
    inner = "".join(parse_qs(fragment).get("subdirectory", ()))
    if address.startswith("file:"):
        return os.path.realpath(local_path(address) or ""), inner
    return address.rstrip("/"), inner
