"""Reading a lock file, and those of uv, Poetry and Pipenv in particular."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from envkit._formats.project.draft import Draft
from envkit._formats.project.lock_entries import LOCK_AGAIN, LockFile, git_source, lock_marker
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.project.poetry_forks import fork_markers
from envkit._formats.project.pyproject import pipfile_marker
from envkit._formats.project.toml_file import TomlFile
from envkit._model.project import Entry, Location

_Table = dict[str, Any]


def read_lock(path: Path, text: str, draft: Draft) -> None:
    """Add each locked package. Those that the project does not itself require are constraints."""
    try:
        for entry in _reader_of(path.name.lower())(LockFile(path, text)):
            draft.add(replace(entry, origin="lock"))
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise Location(path, getattr(error, "lineno", 1)).error(
            "this is not a lock file that envkit can read", LOCK_AGAIN
        ) from error


def _reader_of(name: str) -> Callable[[LockFile], Iterator[Entry]]:
    if name.endswith(".toml"):
        from envkit._formats.project.pylock import pylock_entries  # slow to import

        return pylock_entries
    if reader := {"uv.lock": _uv, "poetry.lock": _poetry, "pipfile.lock": _pipenv}.get(name):
        return reader
    from envkit._formats.project.conda_locks import conda_lock_entries  # slow to import

    return conda_lock_entries


def _required(entry: Entry, extras: Iterable[str] = ()) -> Entry:
    checked = parse_pip_spec(f"{entry.name}[{','.join(extras)}]", entry.place)
    return replace(entry, extras=checked.extras, is_constraint=False)


def _uv(lock: LockFile) -> Iterator[Entry]:
    document = TomlFile(lock.path, lock.text).document
    yield from lock.python(document.get("requires-python"), "requires-python")
    packages = document.get("package", [])
    roots = [package for package in packages if "." in package["source"].values()]
    entries = dict[str, Entry]()
    for package in packages:
        if "." in package["source"].values() or "virtual" in package["source"]:
            continue
        files = [*package.get("wheels", []), package.get("sdist", {})]
        # A package has several versions where the lock forks, by Python or by platform.
        marker = " or ".join(package.get("resolution-markers", []))
        hashes = (file["hash"] for file in files if "hash" in file)
        source, version = _uv_source(package["source"]), package.get("version")
        entry = entries[package["name"]] = lock.entry(
            package["name"], version, source, hashes, marker
        )
        if not lock.is_on_this_machine(entry):
            yield entry
    for need in (need for root in roots for need in root.get("dependencies", [])):
        # Beside a manifest, which may have changed since, a lock only narrows a remote source.
        if not (locked := entries.get(need["name"])):
            continue
        if lock.is_alone or not locked.url or lock.is_on_this_machine(locked):
            wanted = locked if locked.url else locked.loosened()
            condition = lock_marker(need.get("marker"), locked.place)
            yield _required(replace(wanted, hashes=(), marker=condition), need.get("extra", []))


def _uv_source(source: _Table) -> _Table:
    if "registry" in source:
        return {}
    if "git" in source:
        return git_source(source["git"])
    path = source.get("editable") or source.get("directory")
    return source | {"path": path} if path else source


def _poetry(lock: LockFile) -> Iterator[Entry]:
    document = TomlFile(lock.path, lock.text).document
    metadata, packages = document.get("metadata", {}), document.get("package", [])
    yield from lock.python(metadata.get("python-versions"), "python-versions")
    # Before Poetry 1.3 the files were listed at the end, and before 1.0 only their SHA-256.
    listed = {canonicalize_name(name): files for name, files in metadata.get("files", {}).items()}
    for name, digests in metadata.get("hashes", {}).items():
        listed[canonicalize_name(name)] = [{"hash": f"sha256:{digest}"} for digest in digests]
    forks = fork_markers(lock.path, packages)
    for index, package in enumerate(packages):
        marker = package.get("markers") or package.get("marker")
        marker = marker.get("main") if isinstance(marker, dict) else marker
        files = package.get("files") or listed.get(canonicalize_name(package["name"]), [])
        entry = lock.entry(
            package["name"],
            package["version"],
            _poetry_source(package),
            (file["hash"] for file in files if file.get("hash")),
            marker or forks.get(index),
        )
        is_main = "main" in package.get("groups", [package.get("category", "main")])
        # Older locks have no markers, so it is for pyproject.toml to say what this system needs.
        if lock.is_alone and is_main and not package.get("optional"):
            yield _required(entry)
        elif not lock.is_on_this_machine(entry):
            yield entry


def _poetry_source(package: _Table) -> _Table:
    source = package.get("source", {})
    match source.get("type"):
        case "git":
            commit = source.get("resolved_reference") or source.get("reference", "")
            folder = source.get("subdirectory", "")
            return {"git": source["url"], "rev": commit, "subdirectory": folder}
        case "url":
            return {"url": source["url"], "subdirectory": source.get("subdirectory", "")}
        case "directory" | "file":
            return {"path": source["url"], "develop": package.get("develop")}
    return {}  # an index


def _pipenv(lock: LockFile) -> Iterator[Entry]:
    document = json.loads(lock.text)
    requires = document.get("_meta", {}).get("requires", {})
    if python := requires.get("python_version") or requires.get("python_full_version"):
        yield from lock.python(f"{'.'.join(python.split('.')[:2])}.*", '"python_')
    main = document["default"]
    for name, package in (document.get("develop", {}) | main).items():
        version, source = package.get("version", "").removeprefix("=="), _pipenv_source(package)
        if not (version or source):
            if name in main and lock.is_alone:
                yield parse_pip_spec(name, lock.place(name))
            continue
        entry = lock.entry(
            name, version, source, package.get("hashes", []), pipfile_marker(package)
        )
        if name in main and lock.is_alone:
            yield _required(entry, package.get("extras", []))
        elif not lock.is_on_this_machine(entry):
            yield entry


def _pipenv_source(package: _Table) -> _Table:
    if system := next((name for name in ("hg", "svn", "bzr") if name in package), None):
        return {"url": f"{system}+{package[system].removeprefix(f'{system}+')}"}
    if not {"git", "file", "path"} & package.keys():
        return {}
    return package | {"url": package.get("file", ""), "rev": package.get("ref", "")}
