"""A project's requirements in its `setup.py` or `setup.cfg`, and its `.python-version`."""

import functools
import re
from pathlib import Path
from typing import Any

from packaging.version import Version

from envkit._formats.project.draft import Draft, locate, place_at
from envkit._formats.project.pyproject import Offered, chosen_extra, minor_entry, python_entry
from envkit._formats.project.requirements import RequirementsReader
from envkit._formats.setup_files import listed_lines, parse_python, setup_cfg, setup_keywords
from envkit._model.project import Entry, Location


def read_setup_py(path: Path, text: str, draft: Draft) -> None:
    if not (script := parse_python(text)):
        raise Location(path, 1).error(
            "this is not Python 3 that envkit can parse",
            "List the project's packages in a requirements.txt.",
        )
    _read_arguments(setup_keywords(script), path, text, draft)


def read_setup_cfg(path: Path, text: str, draft: Draft) -> None:
    _read_arguments(setup_cfg(text), path, text, draft)


def read_python_version(path: Path, text: str, draft: Draft) -> None:
    """Read the first version of CPython. pyenv also takes the name of a virtual environment."""
    if found := re.search(r"(?m)^[ \t]*(?i:c?python[@-]?)?(\d\.\d{1,2})(?!\d)", text):
        draft.add(minor_entry(Version(found[1]), place_at(path, text, found.start())))


def _read_arguments(arguments: dict[str, Any], path: Path, text: str, draft: Draft) -> None:
    def entries(listed: object) -> list[Entry]:
        found = Draft(files=draft.files)
        reader = RequirementsReader(found, (path,))
        for written in listed_lines(listed):
            if line := re.split(r"(?:^|\s)#", written)[0].strip():
                place = locate(path, text, line, line.removeprefix("-r "))
                # A script may put the file's path together in ways that reading does not follow.
                if not line.startswith("-r ") or (path.parent / line[3:]).is_file():
                    reader.read_line(line, place)
        draft.settings += found.settings
        return found.entries

    if isinstance(name := arguments.get("name"), str):
        draft.name = draft.name or name
    if isinstance(python := arguments.get("python_requires"), str):
        draft.add(python_entry(python, locate(path, text, "python_requires")))
    required, extras = entries(arguments.get("install_requires")), arguments.get("extras_require")
    listed = extras if isinstance(extras, dict) else {}
    groups: Offered = {name: functools.partial(entries, listed[name]) for name in listed}
    draft.add_all(required + chosen_extra(required, groups))
