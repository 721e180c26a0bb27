"""Paths and dependency groups on a command line, as the requirements that they stand for."""

import re
from collections.abc import Sequence
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._base.files import expand_user, local_path
from envkit._formats.project.draft import Draft
from envkit._formats.project.optionals import read_optionals, split_extras
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.source_tree import name_for, read_source_tree
from envkit._model.packages import name_of
from envkit._model.project import Entry, Location, Optionals

_PATH = re.compile(r"[.~/].*|[\w.-]+[/\\][^@;]*|[^@]+\.(whl|tar\.gz)")
PACKAGE_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def with_paths_named(
    words: Sequence[str], editable: Sequence[str], groups: Sequence[str] = ()
) -> tuple[list[str], frozenset[str]]:
    """Return the words with a requirement for each path, and the names of the editable ones.

    The `groups` are those of the project in the working directory.
    """
    in_place = [_requirement_for(path, is_editable=True) for path in editable]
    named = [_requirement_for(word) if _is_path(word) else word for word in words]
    if groups:
        read_optionals(Path(), Optionals(groups=tuple(groups)), draft := Draft())
        for entry in (entry for entry in draft.entries if not entry.is_constraint):
            (in_place if entry.editable else named).append(requirement_of(entry))
    return [*named, *in_place], frozenset(map(name_of, in_place))


def package_name(entry: Entry) -> str:
    """Return an entry's key, which for a bare path only the folder tells."""
    folder = None if entry.name else local_path(entry.url)
    if not folder:
        return entry.key
    return read_source_tree(folder).name or name_for(folder)


def requirement_of(entry: Entry) -> str:
    """Return one of pip's entries in the words of PEP 508."""
    name = package_name(entry) + entry.extras_suffix
    source = f" @ {entry.url}" if entry.url else entry.specifier
    return f"{name}{source}{f' ; {entry.marker}' if entry.marker else ''}"


def _is_path(word: str) -> bool:
    return bool(_PATH.fullmatch(word)) and expand_user(split_extras(word)[0]).exists()


def _requirement_for(text: str, *, is_editable: bool = False) -> str:
    given, extras = split_extras(text)
    path = expand_user(given)
    if (is_editable or path.is_dir()) and not any((path / name).exists() for name in PACKAGE_FILES):
        raise UsageError(
            f"{given} is not a folder with a pyproject.toml or a setup.py.",
            "Name the top folder of the package. For a repository, clone it first.",
        )
    if extras and path.is_dir():  # an installer would only warn of one that it lacks
        read_optionals(path, Optionals(extras=extras, groups=()), Draft())
    suffix = f"[{','.join(extras)}]" if extras else ""
    return requirement_of(parse_pip_spec(path.as_uri() + suffix, Location(path, 1)))
