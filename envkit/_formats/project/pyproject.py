"""`pyproject.toml`, with the tables of Poetry, setuptools and uv, and Pipenv's `Pipfile`."""

import contextlib
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.markers import default_environment
from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.versions import minor_of
from envkit._formats.project.conda_spec import parse_conda_spec
from envkit._formats.project.draft import Draft
from envkit._formats.project.pip_spec import parse_marker, parse_pip_spec
from envkit._formats.project.requirements import RequirementsReader
from envkit._formats.project.toml_file import TomlFile
from envkit._model.catalog import bundled_catalog
from envkit._model.package_names import framework_of
from envkit._model.packages import name_of
from envkit._model.project import Entry, Location, ProjectSetting
from envkit._model.spec import Cutoff

Offered = dict[str, Callable[[], list[Entry]]]  # extras or groups, each parsed only if it is chosen
_GPU_EXTRA = re.compile(r"(?i)gpu|cuda|^cu\d+$")
_SOURCE_KEYS = ("git", "url", "path", "rev", "tag", "branch", "subdirectory")
_CLAUSE = re.compile(r"(?:(\^|~(?!=)|===|[<>=!~]=|[<>=])\s*)?([^\s,]+)")


class PyprojectReader:
    def __init__(self, path: Path, text: str, draft: Draft) -> None:
        self.file, self._draft = TomlFile(path, text), draft

    def read(self) -> None:
        name = self.file.at("project.name", str) or self.file.at("tool.poetry.name", str)
        self._draft.name = self._draft.name or name or None
        if python := self.file.at("project.requires-python", str):
            self._draft.add(python_entry(python, self.file.place("requires-python")))
        required = self._requirements(self.file.at("project.dependencies", list))
        for name, value in self.file.at("tool.poetry.dependencies", dict).items():
            if name.lower() == "python":
                versions = self.file.expect(name, value, str)
                self._draft.add(python_entry(versions, self.file.key_place(name)))
            else:
                required += self._poetry_entries(name, value)
        extras = self._listed("project.optional-dependencies", self._requirements)
        self._draft.add_all(required + chosen_extra(required, extras))

        files = self.file.at("tool.setuptools.dynamic.dependencies", dict).get("file", [])
        for file in files if isinstance(files, list) else [files]:
            place = self.file.place(self.file.expect("file", file, str))
            RequirementsReader(self._draft, (self.file.path,)).include(file, place)
        self._add_indexes(
            self.file.at("tool.poetry.source", list) + self.file.at("tool.uv.index", list)
        )

    def read_script(self) -> None:
        """Read the metadata of PEP 723, whose keys are those of `[project]`."""
        if python := self.file.at("requires-python", str):
            self._draft.add(python_entry(python, self.file.key_place("requires-python")))
        self._draft.add_all(self._requirements(self.file.at("dependencies", list)))
        self._add_indexes(self.file.at("tool.uv.index", list))
        with contextlib.suppress(ValueError):  # it may also be a span of time
            day = date.fromisoformat(str(self.file.at("tool.uv", dict).get("exclude-newer"))[:10])
            self._draft.last_run = Cutoff(day, "its `exclude-newer`")

    def extras(self) -> Offered:
        """Return a function for each extra, which gives its entries."""

        def from_poetry(names: list[Any]) -> list[Entry]:
            optional = self.file.at("tool.poetry.dependencies", dict)
            chosen = (name for name in optional if canonicalize_name(name) in map(name_of, names))
            return self._poetry_table({name: optional[name] for name in chosen})

        return self._listed("tool.poetry.extras", from_poetry) | self._listed(
            "project.optional-dependencies", self._requirements
        )

    def groups(self) -> Offered:
        """Return a function for each dependency group, which gives its entries."""
        standard = self.file.at("dependency-groups", dict)
        poetry = {
            name: self.file.expect(name, table, dict).get("dependencies", {})
            for name, table in self.file.at("tool.poetry.group", dict).items()
        }
        if old := self.file.at("tool.poetry.dev-dependencies", dict):
            poetry["dev"] = old | poetry.get("dev", {})
        listed = self.file.at("tool.uv.dev-dependencies", list)
        from_uv = {"dev": listed} if listed else {}

        def entries(name: str) -> list[Entry]:
            try:
                texts = resolve_dependency_groups(standard, name) if name in standard else ()
            except Exception as error:  # a group of exceptions, which Python 3.10 cannot name
                fault = str(getattr(error, "exceptions", [error])[0]).splitlines()[0]
                raise self.file.key_place(name).error(f"this group is faulty: {fault}") from error
            table = self.file.inside(poetry, name, dict)
            return self._requirements([*texts, *from_uv.get(name, ())]) + self._poetry_table(table)

        return {name: functools.partial(entries, name) for name in (*standard, *poetry, *from_uv)}

    def _listed(self, key: str, parse: Callable[[list[Any]], list[Entry]]) -> Offered:
        return {
            name: functools.partial(parse, self.file.expect(name, texts, list))
            for name, texts in self.file.at(key, dict).items()
        }

    def _poetry_table(self, table: Mapping[str, Any]) -> list[Entry]:
        return [
            entry
            for name, value in table.items()
            for entry in self._poetry_entries(name, value, is_wanted=True)
        ]

    def read_pipfile(self) -> None:
        """Read a Pipfile, whose packages are written as Poetry's are."""
        if python := self.file.at("requires.python_version", str):
            self._draft.add(python_entry(f"{python}.*", self.file.key_place("python_version")))
        for name, value in self.file.at("packages", dict).items():
            if isinstance(value, dict):  # a few of its keys have other names
                names = {"ref": "rev", "file": "url"}
                value = {names.get(key, key): item for key, item in value.items()}
                value["markers"] = pipfile_marker(value)
            self._draft.add_all(self._poetry_entries(name, value))
        # Every Pipfile starts with the default index, under this name.
        sources = [
            self.file.expect("source", source, dict) for source in self.file.at("source", list)
        ]
        self._add_indexes([source for source in sources if source.get("name") != "pypi"])

    def _add_indexes(self, indexes: list[Any]) -> None:
        for index in indexes:
            if url := self.file.inside(self.file.expect("index", index, dict), "url", str):
                self._draft.settings.append(ProjectSetting("index", url, self.file.place(url)))

    def _requirements(self, texts: list[Any]) -> list[Entry]:
        sources = {
            canonicalize_name(name): source
            for name, source in self.file.at("tool.uv.sources", dict).items()
        }
        entries = []
        for text in texts:
            entry = parse_pip_spec(
                self.file.expect("dependencies", text, str), self.file.place(text)
            )
            source = sources.get(canonicalize_name(entry.name))
            entries.append(self._with_source(entry, source) if isinstance(source, dict) else entry)
        return entries

    def _poetry_entries(self, name: str, value: object, *, is_wanted: bool = False) -> list[Entry]:
        place, entries = self.file.key_place(name), []
        for table in poetry_tables(value):
            for key in ("version", "python", "platform", "markers"):
                self.file.expect(name, table.get(key, ""), str)
            self.file.expect(name, table.get("extras", []), list)
            entry = poetry_entry(name, table, place)
            if is_wanted or not table.get("optional") or framework_of(entry):
                entries.append(self._with_source(entry, table))
        return entries

    def _with_source(self, entry: Entry, table: dict[str, Any]) -> Entry:
        for key in _SOURCE_KEYS:
            self.file.expect(entry.name, table.get(key, ""), str)
        return with_source(entry, table)


def python_entry(versions: str, place: Location) -> Entry:
    """Return the entry for a limit on Python, in the words of PEP 440 or of Poetry."""
    return replace(parse_pip_spec(f"python{_pep440(versions)}", place), source="conda")


def minor_entry(python: Version, place: Location) -> Entry:
    """Return the entry for a Python's minor version, of which any patch will do."""
    return parse_conda_spec(f"python={minor_of(python)}", place)


def poetry_tables(value: object) -> list[dict[str, Any]]:
    """Return a dependency's constraints, of which Poetry takes one or several, each as a table."""
    constraints = value if isinstance(value, list) else [value]
    return [item if isinstance(item, dict) else {"version": item} for item in constraints]


def poetry_entry(name: str, table: Mapping[str, Any], place: Location) -> Entry:
    """Return one of Poetry's dependencies, without its source."""
    extras, system = ",".join(map(str, table.get("extras", []))), table.get("platform")
    entry = parse_pip_spec(f"{name}[{extras}]{_pep440(table.get('version', ''))}", place)
    pythons = python_marker(table.get("python", ""))
    tests = (table.get("markers"), pythons, system and f"sys_platform == {system!r}")
    condition = " and ".join(f"({test})" for test in tests if test)
    return replace(entry, marker=parse_marker(condition, place)) if condition else entry


def with_source(entry: Entry, table: Mapping[str, Any]) -> Entry:
    """Apply a `git`, `url` or `path` source, which Poetry and uv write in the same way."""
    git, url, path, rev, tag, branch, folder = (table.get(key, "") for key in _SOURCE_KEYS)
    if git:
        revision = rev or tag or branch
        url = f"git+{git.removeprefix('git+')}" + (revision and f"@{revision}")
    if url and folder:
        url += f"#subdirectory={folder}"
    if not (url or path):
        return entry
    located = parse_pip_spec(f"{entry.name} @ {url or path}", entry.place)
    editable = located.url.startswith("file:") and (table.get("develop") or table.get("editable"))
    return replace(entry, url=located.url, specifier=located.specifier, editable=bool(editable))


def pipfile_marker(package: Mapping[str, Any]) -> str:
    """Return a Pipenv package's marker, of which any variable may be a key of its own."""
    tests = [f"{key} {package[key]}" for key in default_environment() if key in package]
    return " and ".join(f"({test})" for test in (package.get("markers"), *tests) if test)


def chosen_extra(required: list[Entry], groups: Offered) -> list[Entry]:
    """Return the optional dependencies for the GPU, or else the group with the framework."""
    names = sorted(groups, key=lambda name: not _GPU_EXTRA.search(name))
    if frameworks := {*filter(None, map(framework_of, required))}:
        entries = groups[names[0]]() if names and _GPU_EXTRA.search(names[0]) else []
        known = bundled_catalog().frameworks.values()
        # The group may offer the GPU to users of another framework too.
        allowed = {*frameworks, None}
        allowed |= {framework.name for framework in known if framework.auxiliary}
        return [entry for entry in entries if framework_of(entry) in allowed]
    parsed = (groups[name]() for name in names)
    return next((entries for entries in parsed if any(map(framework_of, entries))), [])


def _pep440(versions: str) -> str:
    """Convert Poetry's version constraint to a PEP 440 specifier."""
    # No specifier can say "or", and the last alternative is the latest.
    clauses = _CLAUSE.findall(versions.rpartition("|")[2])
    return ",".join(_poetry_clause(*clause) for clause in clauses if clause[1] != "*")


def python_marker(versions: str) -> str:
    """Convert Poetry's constraint on Python to an environment marker."""
    return " or ".join(
        " and ".join(
            f"python_full_version {operator} {version!r}"
            for operator, version in _CLAUSE.findall(_pep440(alternative))
        )
        for alternative in re.split(r"\|+", re.sub(r"^(\d+\.\d+)$", r"\1.*", versions))
    )


def _poetry_clause(operator: str, version: str) -> str:
    numbers = re.match(r"\d{1,9}(\.\d{1,9})*", version, re.ASCII)
    if operator not in ("^", "~") or not numbers:
        return f"{'==' if operator in ('', '=') else operator}{version}"
    parts = [*map(int, numbers[0].split("."))]
    if operator == "~":
        kept = parts[:2]
    else:
        kept = parts[: next((index + 1 for index, part in enumerate(parts) if part), None)]
    return f">={version},<{'.'.join(map(str, [*kept[:-1], kept[-1] + 1]))}"
