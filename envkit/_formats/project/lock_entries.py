"""What the readers of all lock files share: a package's version or source, and its hashes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from packaging.markers import Marker

from envkit._base.errors import UsageError
from envkit._formats.project.pip_spec import parse_hash, parse_marker, parse_pip_spec
from envkit._formats.project.pyproject import python_entry, with_source
from envkit._model.project import Entry, Location

# Each lock, the most trusted first, pins what one of these files beside it asks for.
_MANIFESTS = {
    r"uv\.lock": ("pyproject.toml",),
    r"poetry\.lock": ("pyproject.toml",),
    r"pipfile\.lock": ("Pipfile",),
    r"pixi\.lock": ("pixi.toml", "pyproject.toml"),
    r"(.*[.-])?conda-lock\.ya?ml": ("environment.yml", "environment.yaml", "pyproject.toml"),
    r"pylock(\.[^.]+)?\.toml": ("pyproject.toml",),
}
LOCKS = [re.compile(pattern, re.IGNORECASE) for pattern in _MANIFESTS]
LOCK_AGAIN = "Lock the project again, or delete it."


def is_lock(name: str) -> bool:
    return any(lock.fullmatch(name) for lock in LOCKS)


def manifest_of(path: Path) -> Path | None:
    """Return the file that a lock was made from, if it is there."""
    names = (
        name for lock in LOCKS if lock.fullmatch(path.name) for name in _MANIFESTS[lock.pattern]
    )
    return next(filter(Path.is_file, map(path.with_name, names)), None)


class LockFile:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text
        numbered = reversed([*enumerate(text.split("\n"), 1)])
        self._lines = {line.strip(" \t-"): number for number, line in numbered}
        self.is_alone = not manifest_of(path)

    def place(self, name: str, url: str = "") -> Location:
        spellings = (
            f'name = "{name}"',
            f'"{name}": {{',
            f"conda: {url}",
            f"pypi: {url}",
            f"url: {url}",
        )
        return Location(self.path, next(filter(None, map(self._lines.get, spellings)), 1))

    def entry(
        self,
        name: str,
        version: str,
        source: Mapping[str, Any],
        hashes: Iterable[str],
        marker: str | None,
        url: str = "",
    ) -> Entry:
        """Return a package as a constraint. A `source` has the keys that a pyproject.toml's has."""
        place = self.place(name, url)
        entry = parse_pip_spec(name if source else f"{name}=={version}", place)
        return replace(
            with_source(entry, source),
            hashes=tuple(parse_hash(text, place) for text in hashes),
            marker=lock_marker(marker, place),
            is_constraint=True,
        )

    def python(self, versions: str | None, key: str) -> Iterator[Entry]:
        """Yield the Pythons that the lock is for. They only narrow what the manifest allows."""
        if versions and versions != "*":
            number = next((line for text, line in self._lines.items() if key in text[:30]), 1)
            entry = python_entry(versions, Location(self.path, number))
            yield replace(entry, is_constraint=not self.is_alone)

    def error(self, fault: str, line: int = 1) -> UsageError:
        message = f"this is not a lock that envkit can read: {fault}"
        return Location(self.path, line).error(message, LOCK_AGAIN)

    @staticmethod
    def is_on_this_machine(entry: Entry) -> bool:
        return entry.url.startswith("file:") and not entry.hashes


def lock_marker(text: str | None, place: Location) -> Marker | None:
    # A lock's extras and groups are those of the project, none of which is asked for here.
    return parse_marker(text, place) if text and "extra" not in text else None


def sha256_hashes(digests: Iterable[str]) -> list[str]:
    """Read a format that demands a digest, so that a tool which has none must write zeros."""
    return [f"sha256:{digest}" for digest in digests if digest.strip("0")]


def git_source(url: str) -> dict[str, str]:
    """Read uv's way to lock one, as in https://host/repository?subdirectory=x&tag=v1#COMMIT."""
    parts = urlsplit(url)
    [folder] = parse_qs(parts.query).get("subdirectory", [""])
    return {"git": re.split("[?#]", url)[0], "rev": parts.fragment, "subdirectory": folder}
