"""An export's files, read back as the lock that they were written from."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import file_digest
from envkit._base.text import read_text
from envkit._base.yaml import load_yaml
from envkit._formats.export import names
from envkit._formats.export.hook_wheel import FILE_PATTERN, Caps, read_wheel
from envkit._model.environment import Manifest
from envkit._model.packages import CondaPackage, Lock, PipPackage
from envkit._model.platforms import platforms

_T = TypeVar("_T")
_EXPLICIT = re.compile(
    rf"(?P<url>\w+://[^\s#]+/{names.CONDA_FILE})"
    r"#((sha256:)?(?P<sha256>[0-9a-f]{64})|(?P<md5>[0-9a-f]{32}))",
    re.ASCII,
)
_HASH = re.compile(r"\s+--hash=(sha256:[0-9a-f]{64})(?=\s|$)")
_CHECKOUT = re.compile(r"-e (?P<url>git\+\S+)[#&]egg=(?P<name>\w[\w.-]*)", re.ASCII)
_LOCAL = re.compile(r"(?P<editable>-e )?(file:)?(?P<path>\.[\w./%+~-]*)", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Export:
    """One platform's part of an export."""

    name: str
    lock: Lock
    manifest: Manifest
    caps: Caps
    edits: list[str]  # entries that its environment.yml has gained or lost since


def exported_platforms(folder: Path) -> list[str]:
    if not any(folder.glob(FILE_PATTERN)):
        return []
    return [platform for platform in platforms() if (folder / names.conda_lock(platform)).is_file()]


def exports_below(folder: Path) -> list[Path]:
    """Return the subfolders that hold an export."""
    files = sorted(folder.glob(f"[!.]*/{names.MAIN_FILE}"))
    return [file.parent for file in files if exported_platforms(file.parent)]


def environment_file_for(folder: Path, platform: str) -> Path:
    further = folder / names.environment_file(platform)
    return further if further.exists() else folder / names.MAIN_FILE


def read_export(folder: Path, platform: str) -> Export:
    conda = _read_lock(folder / names.conda_lock(platform), _conda_package)
    pip = _read_lock(
        folder / names.pip_lock(platform), lambda line: _pip_package(line, folder, True)
    )
    if (unhashed := folder / names.pip_unhashed(platform)).exists():
        pip |= _read_lock(unhashed, lambda line: _pip_package(line, folder, False))
    wheel = next((line for line in pip if Path(line).match(FILE_PATTERN)), None)
    if wheel is None:
        raise UsageError(
            f"{folder / names.pip_lock(platform)} does not name the wheel of hooks.",
            "Restore the file, or ask for a new export.",
        )
    document = load_yaml(environment_file_for(folder, platform))
    document = document if isinstance(document, dict) else {}
    locked = {package.spec for package in conda.values()} | pip.keys()
    manifest, caps = _checked_wheel(folder / wheel, pip.pop(wheel))
    if (extensions := folder / names.pip_extensions(platform)).exists():
        found = _read_lock(extensions, lambda line: _pip_package(line, folder, False))
        for spec, extension in found.items():
            pip[spec] = replace(extension, build_need="nvcc-if-any")
    return Export(
        name=str(document.get("name") or ""),
        lock=Lock(platform=platform, conda=tuple(conda.values()), pip=tuple(pip.values())),
        manifest=manifest,
        caps=caps,
        edits=sorted(locked ^ set(_entries(document.get("dependencies")))),
    )


def _read_lock(path: Path, parse: Callable[[str], _T]) -> dict[str, _T]:
    """Parse a lock file into its packages, keyed by each line's text without its hashes."""
    found, line = {}, ""
    for number, part in enumerate(read_text(path).splitlines(), 1):
        line = f"{line} {part}".strip()
        if line.endswith("\\"):
            line = line[:-1]
            continue
        if line and line[0] != "#" and line != "@EXPLICIT":
            try:
                found[_HASH.sub("", line)] = parse(line)
            except ValueError as error:
                raise UsageError(
                    f"{path}, line {number}: {str(error).splitlines()[0]}.",
                    "Restore the file, or ask for a new export.",
                ) from error
        line = ""
    return found


def _conda_package(line: str) -> CondaPackage:
    if not (match := _EXPLICIT.fullmatch(names.with_home(line))):
        raise ValueError("expected a package's address, `#` and its hash")
    record = {key: unquote(value) for key, value in match.groupdict().items() if value}
    return CondaPackage(record | {"url": match["url"], "build_number": 0})


def _pip_package(line: str, folder: Path, needs_hash: bool) -> PipPackage:
    text, hashes = _HASH.sub("", line), tuple(_HASH.findall(line))
    if needs_hash and not hashes:
        raise ValueError("expected a requirement and its `--hash=sha256:`")
    if local := _LOCAL.fullmatch(text):
        path = Path(os.path.abspath(folder / unquote(local["path"])))
        return PipPackage(
            name=canonicalize_name(path.name.split("-")[0] if path.is_file() else path.name),
            version=None,
            url=path.as_uri(),
            editable=bool(local["editable"]),
            hashes=hashes,
        )
    if checkout := _CHECKOUT.fullmatch(text):
        name = canonicalize_name(checkout["name"])
        return PipPackage(name=name, version=None, url=checkout["url"], editable=True)
    requirement = Requirement(text)
    versions = [clause.version for clause in requirement.specifier if clause.operator == "=="]
    if not (requirement.url or versions):
        raise ValueError(f"expected {requirement.name} to be pinned with `==`")
    package = PipPackage(
        name=canonicalize_name(requirement.name),
        version=next(iter(versions), None),
        url=requirement.url,
        hashes=hashes,
    )
    with contextlib.suppress(InvalidWheelFilename):
        return replace(package, version=str(parse_wheel_filename(package.filename)[1]))
    return package


def _checked_wheel(path: Path, locked: PipPackage) -> tuple[Manifest, Caps]:
    if f"sha256:{file_digest(path)}" not in locked.hashes:
        raise EnvkitError(
            f"Hash mismatch for {path}: it is not the file that was exported.",
            "Restore it, or ask for a new export.",
        )
    return read_wheel(path)


def _entries(dependencies: Any) -> Iterator[str]:
    for entry in dependencies if isinstance(dependencies, list) else ():
        if isinstance(entry, dict):
            yield from _entries(entry.get("pip"))
        else:
            yield str(entry)
