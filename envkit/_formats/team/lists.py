"""Adding a package to the project's own lists, and taking one out, with the rest left as it is."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit
from packaging.utils import canonicalize_name

from envkit._base.errors import UsageError
from envkit._base.files import local_path, relative_path
from envkit._formats.project.optionals import DEFAULT_GROUP, group_file
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.team.find import PYPROJECT
from envkit._formats.team.table import inline_table
from envkit._model.packages import conda_spec
from envkit._model.project import Entry, Location, Optionals, Project

Edit = Callable[[str], str]
_YAML_ITEM = re.compile(r"\s*-\s+")
_YAML = (".yml", ".yaml")


def main_list(project: Project, pyproject: str | None) -> Path:
    """Return the file to which a new package belongs. `pyproject` is the text of that file."""
    document = tomlkit.parse(pyproject or "")
    standard = document.get("project", {})
    if "dependencies" in standard or _at(document, "tool.poetry.dependencies") is not None:
        return project.root / PYPROJECT
    lists = filter(_can_be_edited, project.files)
    groups = re.compile(rf"requirements-({DEFAULT_GROUP}|test|docs?)\.txt")
    if found := next((file for file in lists if not groups.fullmatch(file.name)), None):
        return found
    is_standard = standard and "dependencies" not in standard.get("dynamic", ())
    return project.root / (PYPROJECT if is_standard else "requirements.txt")


def group_list(root: Path, group: str) -> Path:
    own = group_file(root, group)
    return own if own.exists() or not (root / PYPROJECT).exists() else root / PYPROJECT


def adding(path: Path, entry: Entry, group: str | None = None) -> Edit:
    """Return the edit that puts a package at the end of a list."""
    if path.name == PYPROJECT:
        return _in_toml(lambda document: _add(document, path, entry, group))
    line = _line_for(entry, path)
    if path.suffix.lower() in _YAML:
        return lambda text: _with_pip_item(text, line, path)

    def edit(text: str) -> str:
        _require_handwritten(text, path)
        gap = "\n" if text and not text.endswith("\n") else ""
        return f"{text}{gap}{line}\n"

    return edit


def replacing(old: Entry, new: Entry | None, optionals: Optionals) -> Edit:
    """Return the edit that puts one entry in the place of another, or only takes that out."""
    path = old.place.path
    if path.name == PYPROJECT:
        return _in_toml(lambda document: _replace(document, old, new, optionals))
    if not _can_be_edited(path):
        raise _by_hand(old.place)

    def edit(text: str) -> str:
        _require_handwritten(text, path)
        lines, first = text.split("\n"), old.place.line - 1
        ends = (at for at in range(first, len(lines)) if not lines[at].endswith("\\"))
        last = next(ends, len(lines) - 1)
        lead = (_YAML_ITEM if path.suffix.lower() in _YAML else re.compile(r"\s*")).match(
            lines[first]
        )
        if not lead:
            raise _by_hand(old.place)
        comment = "".join(re.findall(r"\s+#.*", lines[last])[:1])
        kept = []
        if new:
            is_conda = old.source == "conda"
            if is_conda and (new.url or new.extras or new.marker):
                raise _by_hand(old.place)
            spec = conda_spec(str(new)) if is_conda else _line_for(new, path)
            kept = [f"{lead[0]}{spec}{comment}"]
        return "\n".join([*lines[:first], *kept, *lines[last + 1 :]])

    return edit


def _can_be_edited(path: Path) -> bool:
    is_a_hosts = (
        path.name in ("python_env.yaml", "runtime.txt") and path.parent.name != "requirements"
    )
    return not is_a_hosts and path.suffix.lower() in (".txt", ".in", *_YAML)


def _by_hand(place: Location) -> UsageError:
    return place.error("envkit does not edit this list", "Change it there, and run `envkit sync`.")


def _require_handwritten(text: str, path: Path) -> None:
    if re.search(r"--hash[= ]|@EXPLICIT|^# platform: ", text, re.M):
        raise UsageError(
            f"{path} was written by another tool, which could no longer use it after an edit.",
            "Change it with that tool, and run `envkit sync`.",
        )


def _relative(entry: Entry, file: Path) -> str | None:
    """Return the path of a package on this machine, from the folder of the file that lists it."""
    if not (entry.url.startswith("file:") and (path := local_path(entry.url))):
        return None
    text = relative_path(path, file.parent)
    return text if text.split("/")[0] in (".", "..") else f"./{text}"


def _line_for(entry: Entry, file: Path) -> str:
    if not (path := _relative(entry, file)):
        return entry.written
    line = path + entry.extras_suffix
    if entry.editable:
        return f'-e "{line}"' if " " in path else f"-e {line}"
    return line


def _with_pip_item(text: str, line: str, path: Path) -> str:
    """Add to the `pip:` list of an environment file, which is begun if there is none."""
    lines = text.rstrip("\n").split("\n")

    def find(pattern: str) -> int | None:
        return next((at for at, old in enumerate(lines) if re.fullmatch(pattern, old)), None)

    pip, top = find(r"\s*-\s+pip:\s*(#.*)?"), find(r"dependencies:\s*(#.*)?")
    if top is None or (pip is None and re.search(r"(?m)^[^#]*\bpip:", text)):
        raise _by_hand(Location(path, (top or 0) + 1))
    start = top if pip is None else pip
    depth = -1 if pip is None else lines[pip].index("-")
    end, lead = start, None
    for at in range(start + 1, len(lines)):
        if not lines[at].strip() or lines[at].lstrip().startswith("#"):
            continue
        if re.match(r"\w", lines[at]) or len(lines[at]) - len(lines[at].lstrip()) <= depth:
            break
        end, lead = at, lead or lines[at].partition("-")[0]
    item = f"'{line}'" if re.search(r": | #", line) and "'" not in line else line
    if pip is None:
        lead = "  " if lead is None else lead
        added = [f"{lead}- pip:", f"{lead}  - {item}"]
    else:
        added = [f"{lead or ' ' * (depth + 2)}- {item}"]
    return "\n".join([*lines[: end + 1], *added, *lines[end + 1 :], ""])


def _in_toml(edit: Callable[[Any], None]) -> Edit:
    def edited(text: str) -> str:
        edit(document := tomlkit.parse(text))
        return tomlkit.dumps(document)

    return edited


def _at(document: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        document = document.get(key) if isinstance(document, Mapping) else None
    return document


def _made(document: Any, *keys: str) -> Any:
    for position, key in enumerate(keys, 1):
        document = document.setdefault(key, tomlkit.table(is_super_table=position < len(keys)))
    return document


def _add(document: Any, path: Path, entry: Entry, group: str | None) -> None:
    poetry = f"tool.poetry.group.{group}.dependencies" if group else "tool.poetry.dependencies"
    is_standard = _at(document, f"dependency-groups.{group}" if group else "project.dependencies")
    if is_standard is None and (table := _at(document, poetry)) is not None:
        table[entry.name] = _for_poetry(entry, path)
        return
    owner = _made(document, "dependency-groups" if group else "project")
    key = group or "dependencies"
    if not owner.get(key):
        owner[key] = tomlkit.array().multiline(True)
    owner[key].append(_for_standard(document, entry, path))


def _replace(document: Any, old: Entry, new: Entry | None, optionals: Optionals) -> None:
    path = old.place.path
    for items in _lists(document, optionals):
        for key in items if isinstance(items, Mapping) else range(len(items)):
            if _is_listed_at(items, key, old):
                sources = _at(document, "tool.uv.sources") if old.url else None
                for name in [name for name in sources or () if canonicalize_name(name) == old.name]:
                    del sources[name]  # type: ignore[union-attr]
                if new is None or (isinstance(key, str) and new.name != old.name):
                    del items[key]
                if new and isinstance(key, str):
                    items[key if new.name == old.name else new.name] = _for_poetry(new, path)
                elif new:
                    items[key] = _for_standard(document, new, path)
                return
    raise _by_hand(old.place)


def _is_listed_at(items: Any, key: str | int, entry: Entry) -> bool:
    if isinstance(key, str):
        return canonicalize_name(key) == entry.name
    if not isinstance(items[key], str):  # it includes another group
        return False
    found = parse_pip_spec(items[key], entry.place)
    return found.name == entry.name and found.marker == entry.marker


def _lists(document: Any, optionals: Optionals) -> Iterator[Any]:
    """Yield the arrays and Poetry's tables, with those that are installed before the others."""
    used = {*optionals.extras, *(optionals.groups or [DEFAULT_GROUP])}
    poetry = _at(document, "tool.poetry.group") or {}
    named = [
        *(_at(document, "dependency-groups") or {}).items(),
        *(_at(document, "project.optional-dependencies") or {}).items(),
        *((name, group.get("dependencies")) for name, group in poetry.items()),
        (DEFAULT_GROUP, _at(document, "tool.uv.dev-dependencies")),
        (DEFAULT_GROUP, _at(document, "tool.poetry.dev-dependencies")),
    ]
    main = _at(document, "project.dependencies"), _at(document, "tool.poetry.dependencies")
    optional = (items for name, items in sorted(named, key=lambda pair: pair[0] not in used))
    return filter(None, (*main, *optional))


def _for_standard(document: Any, entry: Entry, file: Path) -> str:
    """Return an array's item. The standard has no relative paths, so those go in uv's table."""
    if not (path := _relative(entry, file)):
        return entry.written
    source = {"path": path, "editable": True} if entry.editable else {"path": path}
    _made(document, "tool", "uv", "sources")[entry.name] = inline_table(source)
    return str(replace(entry, url="", editable=False).loosened())


def _for_poetry(entry: Entry, file: Path) -> Any:
    path, repository = _relative(entry, file), re.fullmatch(r"git\+(.+?)(?:@([^/]+))?", entry.url)
    fields = {
        "version": not entry.url and (str(entry.specifier) or "*"),
        "path": path,
        "develop": entry.editable,
        "git": repository and repository[1],
        "rev": repository and repository[2],
        "url": not (path or repository) and entry.url,
        "extras": [*entry.extras],
        "markers": entry.marker and str(entry.marker),
    }
    given = {key: value for key, value in fields.items() if value}
    return given["version"] if given.keys() == {"version"} else inline_table(given)
