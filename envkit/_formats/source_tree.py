"""What a package's source says of itself and its build, read without running any of it."""

import ast
import contextlib
import email
import mmap
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from envkit._base import toml
from envkit._base.text import text_or_empty
from envkit._base.versions import parse_version
from envkit._formats.folders import walk
from envkit._formats.setup_files import listed_lines, parse_python, setup_cfg, setup_keywords
from envkit._model.package_names import framework_named
from envkit._model.packages import BuildNeed, name_of

# How a setup script asks PyTorch or TensorFlow for the way to compile against it.
_COMPILES = re.compile(r"torch\.utils\.cpp_extension|(tf|tensorflow)\.sysconfig")
_COMPILES_FILES = re.compile(rb"\b(cpp_extension|nvcc|NVCC)\b")
_COMPILES_INLINE = re.compile(rb"\bcuda_sources ?=|\bCUDAExtension\(")
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']*)["']""")


@dataclass(frozen=True, kw_only=True)
class SourceTree:
    """A package's source. A value that only running it would tell is missing."""

    name: str | None
    version: str | None
    requirements: tuple[str, ...]  # an extra's have its marker
    build_requirements: tuple[str, ...]
    frameworks: frozenset[str]  # those that the build cannot do without
    need: BuildNeed | None  # None where it can be built in isolation
    is_package: bool  # it is meant to be installed, and does not only list requirements
    commands: tuple[str, ...]  # the module of each console script

    @property
    def extras(self) -> list[str]:
        return sorted({*map(canonicalize_name, _EXTRA.findall(" ".join(self.requirements)))})

    def requirements_for(self, extras: Collection[str]) -> list[str]:
        """Return the requirements with each extra's marker made true or false."""

        def decided(match: re.Match[str]) -> str:
            return f"python_version {'>' if canonicalize_name(match[1]) in extras else '<'} '0'"

        return [_EXTRA.sub(decided, requirement) for requirement in self.requirements]


def read_source_tree(folder: Path) -> SourceTree:
    """Read a folder's metadata, pyproject.toml, setup.cfg and the syntax tree of its setup.py."""
    script = parse_python(text_or_empty(folder / "setup.py")) or ast.Module([], [])
    pyproject = _pyproject(folder)
    # The most exact first. An sdist's metadata is what its setup script really produced.
    sources = [_metadata(folder), _project_table(pyproject)]
    sources += [setup_cfg(text_or_empty(folder / "setup.cfg")), setup_keywords(script)]

    def first(key: str) -> Any:
        return next((source[key] for source in sources if source.get(key)), None)

    extras, poetry = first("extras_require"), _table(pyproject, "tool", "poetry")
    requirements = [*_valid(_lines(first("install_requires"), folder))]
    for key, listed in extras.items() if isinstance(extras, dict) else ():
        requirements += _valid(_lines(listed, folder), *str(key).split(":", 1))
    to_build = [*_valid(_table(pyproject, "build-system").get("requires"))]
    to_build += _valid(first("setup_requires"))

    names = [*_dotted_names(ast.walk(script))]
    compiling = [name for name in names if _COMPILES.match(name)]
    unconditional = [*_dotted_names(script.body)]
    modules = (name.partition(".")[0] for name in (*unconditional, *compiling))
    needed = [*modules, *map(name_of, to_build)]
    frameworks = frozenset(filter(None, map(framework_named, needed)))
    need: BuildNeed | None = "framework" if frameworks else None
    if compiling or (frameworks and any(source_files(folder, (".cu",)))):
        is_certain = any(name.endswith(".CUDAExtension") for name in unconditional)
        need = "nvcc" if is_certain else "nvcc-if-any"
    name, version = first("name") or poetry.get("name"), first("version") or poetry.get("version")
    is_named = isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII)
    return SourceTree(
        name=canonicalize_name(str(name)) if is_named else None,
        version=version if isinstance(version, str) and parse_version(version) else None,
        requirements=tuple(dict.fromkeys(requirements)),
        build_requirements=tuple(spec for spec in to_build if not framework_named(name_of(spec))),
        frameworks=frameworks,
        need=need,
        is_package=bool(sources[2].get("name") or sources[3])
        or _is_package(folder, pyproject, name),
        commands=tuple(_commands(first("scripts") or poetry.get("scripts"), first("entry_points"))),
    )


def name_for(folder: Path) -> str:
    """Return the name that stands in for a package's own, where its source does not tell that."""
    return canonicalize_name(re.sub(r"[^\w.-]", "-", folder.name))


def declared_scripts(folder: Path) -> Mapping[str, Any]:
    """Return the function of each command that any build of a folder must make."""
    return _table(_pyproject(folder), "project", "scripts")


def _commands(scripts: object, entry_points: object) -> Iterator[str]:
    listed = entry_points.get("console_scripts") if isinstance(entry_points, dict) else None
    for target in (*(scripts.values() if isinstance(scripts, dict) else ()), *listed_lines(listed)):
        yield from re.findall(r"([\w.]+) *:", str(target))[:1]


def _is_package(folder: Path, pyproject: Mapping[str, Any], name: object) -> bool:
    tools = _table(pyproject, "tool")
    switches = _table(tools, "uv").get("package"), _table(tools, "poetry").get("package-mode")
    if False in switches or not name:
        return False
    # Poetry writes a build system into every project, and fails where it then finds no package.
    is_built = "build-system" in pyproject and "poetry" not in tools
    lists_packages = "setuptools" in tools or "packages" in _table(tools, "poetry")
    module = re.sub(r"\W", "_", str(name)).lower()
    places = (f"{parent}/{module}{end}" for parent in (".", "src") for end in ("", ".py"))
    return is_built or lists_packages or any(os.path.exists(folder / place) for place in places)


def source_files(top: Path, endings: tuple[str, ...] = ("",)) -> Iterator[Path]:
    """Yield a folder's files and links, less what builds, tools and environments have left."""
    for folder in walk(top, lambda name: name.endswith(endings)):
        yield from (Path(folder.path, name) for name in (*folder.files, *folder.links))


def compiling_script(folder: Path) -> Path | None:
    """Return a project's script that compiles its CUDA code, in a build or as it runs."""
    files = [*source_files(folder, (".cu", ".py", ".sh", "Makefile"))]
    scripts = [path for path in files if path.suffix != ".cu"]
    pattern = _COMPILES_INLINE if scripts == files else _COMPILES_FILES
    return next((path for path in scripts if _has_match(path, pattern)), None)


def _has_match(script: Path, pattern: re.Pattern[bytes]) -> bool:
    """Search a script of any size, but not the archive at the end of one that unpacks itself."""
    if not os.path.isfile(script):
        return False
    with (
        contextlib.suppress(OSError, ValueError),  # an empty file cannot be mapped
        script.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        end = data.find(b"\0")
        return bool(pattern.search(data, 0, len(data) if end < 0 else end))
    return False


def _lines(listed: object, folder: Path) -> list[str]:
    """Return a list of requirements, with the lines of each file that it names as `-r FILE`."""
    lines = []
    included: set[Path] = set()
    waiting = [(line, folder) for line in listed_lines(listed)]
    for line, parent in waiting:
        if not line.startswith("-r "):
            lines.append(line)
            continue
        file = Path(os.path.realpath(parent / line[3:].strip()))
        if file not in included and os.path.isfile(file):
            included.add(file)
            waiting += ((inner, file.parent) for inner in text_or_empty(file).splitlines())
    return lines


def _valid(listed: object, extra: str = "", condition: str = "") -> Iterator[str]:
    """Yield the requirements among some lines, each with that extra and condition."""
    for line in listed_lines(listed):
        with contextlib.suppress(InvalidRequirement, ValueError):
            requirement = Requirement(re.sub(r"\s+#.*", "", line))
            markers = [requirement.marker, condition, extra and f"extra == {extra!r}"]
            if joined := " and ".join(f"({marker})" for marker in markers if marker):
                requirement.marker = Marker(joined)
            yield str(requirement)


def _metadata(folder: Path) -> dict[str, Any]:
    """Read an sdist's PKG-INFO. Before 2023, setuptools listed the requirements beside it."""
    if not (text := text_or_empty(folder / "PKG-INFO")):
        return {}
    headers = email.message_from_string(text)
    found = {"name": headers["Name"], "version": headers["Version"]}
    if listed := headers.get_all("Requires-Dist"):
        return found | {"install_requires": listed}
    files = [*folder.glob("*.egg-info/requires.txt"), *folder.glob("*/*.egg-info/requires.txt")]
    base, *sections = re.split(r"(?m)^\[(.*)\]$", text_or_empty(files[0]) if files else "")
    extras = dict(zip(sections[::2], sections[1::2], strict=True))
    return found | {"install_requires": base, "extras_require": extras}


def _pyproject(folder: Path) -> Mapping[str, Any]:
    try:
        return toml.loads(text_or_empty(folder / "pyproject.toml"))
    except (ValueError, RecursionError):  # the build will report it
        return {}


def _table(table: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    for key in keys:
        table = inner if isinstance(inner := table.get(key), dict) else {}
    return table


def _project_table(pyproject: Mapping[str, Any]) -> dict[str, Any]:
    project = _table(pyproject, "project")
    files = _table(pyproject, "tool", "setuptools", "dynamic", "dependencies").get("file", [])
    included = [f"-r {file}" for file in (files if isinstance(files, list) else [files])]
    return {
        **project,
        "install_requires": project.get("dependencies") or included,
        "extras_require": project.get("optional-dependencies"),
    }


def _dotted_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Yield what these statements import, and the attributes that these expressions name."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)
