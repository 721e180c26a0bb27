"""A project's extras and dependency groups: those that are asked for, and those passed over."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from envkit._base.errors import UsageError
from envkit._base.findings import Finding
from envkit._formats.project.draft import Draft
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.project.pyproject import Offered, PyprojectReader
from envkit._formats.project.requirements import RequirementsReader
from envkit._formats.source_tree import read_source_tree
from envkit._model.project import Entry, Location, Optionals, finding

DEFAULT_GROUP = "dev"


def split_extras(text: str) -> tuple[str, tuple[str, ...]]:
    """Split a path such as `.[viz,test]` from its extras, unless a file has that very name."""
    match = re.fullmatch(r"(.+)\[([\w.,\s-]*)\]", text)
    if not match or Path(text).exists():
        return text, ()
    return match[1], tuple(map(canonicalize_name, re.findall(r"[\w.-]+", match[2])))


def group_file(folder: Path, group: str) -> Path:
    """Return where a project with no pyproject.toml keeps a group."""
    return folder / f"requirements-{group}.txt"


def has_group(folder: Path, name: str, pending: Mapping[Path, bytes]) -> bool:
    return name in _offered(folder, Draft(pending=pending))[1]


def read_optionals(
    folder: Path, asked: Optionals, draft: Draft, *, default_gives_way: bool = False
) -> list[Finding]:
    """Add the entries that are asked for to a draft, and return a note on the other groups."""
    extras, groups = _offered(folder, draft)
    wanted = asked.groups
    if wanted is None:
        wanted = (DEFAULT_GROUP,) if DEFAULT_GROUP in groups else ()
    own = functools.cache(lambda: read_source_tree(folder).name)
    seen = set[str]()

    def of_extra(name: str) -> Iterator[Entry]:
        if (name := canonicalize_name(name)) not in seen:
            seen.add(name)
            yield from expanded(_chosen("extra", name, extras, folder))

    def expanded(entries: list[Entry]) -> Iterator[Entry]:
        """One may stand for others, as `all = ["thing[viz,test]"]` does."""
        for entry in entries:
            if entry.extras and not entry.url and entry.name == own():
                yield from itertools.chain.from_iterable(map(of_extra, entry.extras))
            else:
                yield entry

    for name in asked.extras:
        draft.add_all(of_extra(name))
    for name in wanted:
        file = group_file(folder, name)
        if canonicalize_name(name) not in groups and draft.has(file):
            RequirementsReader(draft, (file,)).read(draft.read(file))
            continue
        is_hint = default_gives_way and asked.groups is None
        for entry in expanded(_chosen("dependency group", name, groups, folder)):
            draft.add(replace(entry, origin="group") if is_hint else entry)
    if not (others := sorted(groups.keys() - map(canonicalize_name, wanted))):
        return []
    message = f"These dependency groups are not installed: {', '.join(others)}."
    return [finding("project-changed", "info", message, (), "`--group NAME` adds one.")]


def _offered(folder: Path, draft: Draft) -> tuple[Offered, Offered]:
    """Return the extras and the groups by their names."""
    extras: Offered = {}
    groups: Offered = {}
    if script := next(filter(Path.is_file, (folder / "setup.py", folder / "setup.cfg")), None):
        tree, place = read_source_tree(folder), Location(script, 1)
        for name in tree.extras:
            own = sorted({*tree.requirements_for([name])} - {*tree.requirements_for(())})
            extras[name] = functools.partial(_parsed, own, place)
    if draft.has(path := folder / "pyproject.toml"):
        reader = PyprojectReader(path, draft.read(path), draft)
        extras, groups = extras | reader.extras(), reader.groups()
    return _normalised(extras), _normalised(groups)


def _parsed(texts: list[str], place: Location) -> list[Entry]:
    return [parse_pip_spec(text, place) for text in texts]


def _normalised(offered: Offered) -> Offered:
    return {canonicalize_name(name): entries for name, entries in offered.items()}


def _chosen(kind: str, name: str, offered: Offered, folder: Path) -> list[Entry]:
    if entries := offered.get(canonicalize_name(name)):
        return entries()
    raise UsageError(
        f"The project in {folder.absolute()} has no {kind} named {name!r}.",
        f"It has: {', '.join(sorted(offered))}." if offered else "It has none at all.",
    )
