"""`pylock.toml`, the lock file of PEP 751."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from packaging.pylock import Package, Pylock, PylockValidationError
from packaging.utils import parse_sdist_filename, parse_wheel_filename

from envkit._formats.project.lock_entries import LockFile, sha256_hashes
from envkit._formats.project.toml_file import TomlFile
from envkit._model.project import Entry


def pylock_entries(lock: LockFile) -> Iterator[Entry]:
    try:
        document = Pylock.from_dict(TomlFile(lock.path, lock.text).document)
    except PylockValidationError as error:
        raise lock.error(str(error)) from error
    yield from lock.python(str(document.requires_python or ""), "requires-python")
    defaults = {
        "extras": frozenset[str](),
        "dependency_groups": frozenset(document.default_groups or ()),
    }
    for package in document.packages:
        files = filter(None, (*(package.wheels or ()), package.sdist, package.archive))
        hashes = sha256_hashes(file.hashes.get("sha256", "") for file in files)
        marker = str(package.marker or "")
        is_optional = "extras" in marker or "dependency_groups" in marker
        source = _source(package)
        entry = lock.entry(
            package.name,
            "" if source else _version(package),
            source,
            hashes,
            None if is_optional else marker,
        )
        is_default = not (is_optional and package.marker) or package.marker.evaluate(
            defaults, "lock_file"
        )
        if lock.is_alone and is_default:
            yield replace(entry, is_constraint=False)
        elif not lock.is_on_this_machine(entry):
            yield entry


def _version(package: Package) -> str:
    """A lock may leave the version to the names of the files."""
    if package.version:
        return str(package.version)
    if package.wheels:
        return str(parse_wheel_filename(package.wheels[0].filename)[1])
    assert package.sdist
    return str(parse_sdist_filename(package.sdist.filename)[1])


def _source(package: Package) -> dict[str, Any]:
    if vcs := package.vcs:
        url = f"{vcs.type}+{vcs.url}@{vcs.commit_id}" if vcs.url else ""
        return {"url": url, "path": vcs.path or "", "subdirectory": vcs.subdirectory or ""}
    if folder := package.directory:
        return {"path": f"{folder.path}/{folder.subdirectory or ''}", "editable": folder.editable}
    if archive := package.archive:
        inner = archive.subdirectory or ""
        return {"url": archive.url or "", "path": archive.path or "", "subdirectory": inner}
    return {}
