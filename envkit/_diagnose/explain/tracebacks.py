"""The remedies for the failure that ends a log, whether or not the data knows its cause.

A name that is missing may be a typing error, so `explain` reports none of these by itself. A repair
first looks for a release that has it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from envkit._base.findings import Finding, remedies_in
from envkit._base.remedies import OneOf, ProvideName
from envkit._base.text import text_or_empty
from envkit._diagnose.explain.diagnose import explain
from envkit._formats.project.python_file import names_used
from envkit._model.modules import known_modules

_START = "Traceback (most recent call last)"
_CHAINED = re.compile(r"(another exception occurred|cause of the following exception):\s*$")
_LINES_WITHOUT_TRACEBACK = 200
# Python's own frames, and then pytest's.
_FRAME = re.compile(
    r'(?m)^\s*(?:File "(?P<file>[^"<]+)", line \d+.*|(?P<tested>\S+\.py):\d+: (?:in )?\S+)$'
    r"(?:\n +(?P<code>.+))?"
)
_MISSING = (
    r"No module named '(?P<module>[\w.]+)'",
    r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'",
    r"module '?(?P<module>[\w.]+)'? has no attribute '?(?P<name>\w+)",
    r"AttributeError: `?(?:np|(?P<module>[\w.]+))\.(?P<name>\w+)`? was removed",
    # Before 3.7, Python does not say which module lacks the name.
    r"from (?P<module>\w[\w.]*) import .*\nImportError: cannot import name '(?P<name>\w+)'\n",
)
_REFUSED_CALL = re.compile(
    r"TypeError: (?P<callee>[\w.]+)\(\) (?:got an unexpected keyword argument '(?P<keyword>\w+)'"
    r"|takes .{1,40}? but (?P<count>\d+) )"
)


@dataclass(frozen=True)
class _Frame:
    file: str
    code: str

    @property
    def in_site_packages(self) -> str | None:
        _, found, path = self.file.replace("\\", "/").rpartition("-packages/")
        return path if found else None


def last_failure(log: str) -> str:
    """Return the last traceback with those that led to it. Earlier errors were survived."""
    start = log.rfind(_START)
    if start < 0:
        return "\n".join(log.splitlines()[-_LINES_WITHOUT_TRACEBACK:]) + "\n"
    while (
        _CHAINED.search(log[max(start - 200, 0) : start])
        and (earlier := log.rfind(_START, 0, start)) >= 0
    ):
        start = earlier
    return log[start:]


def remedy_for(failure: str, causes: list[Finding] | None = None) -> OneOf | None:
    """Return whatever might cure a failure. `causes` are what `explain` finds in it."""
    # An earlier error was caught, and so is seldom the cause, unless Python itself lacks the name.
    names = [name for part in reversed(failure.split(_START)) for name in _names_in(part)]
    names.sort(key=lambda needed: not known_modules().standard_removal_of(needed.name))
    known = remedies_in(explain([failure]) if causes is None else causes)
    remedies = tuple(dict.fromkeys([*known, *names]))
    return OneOf(remedies) if remedies else None


def _names_in(traceback: str) -> Iterator[ProvideName]:
    frames = [
        _Frame(match["file"] or match["tested"], match["code"] or "")
        for match in reversed([*_FRAME.finditer(traceback)])
    ]
    for match in (match for pattern in _MISSING for match in re.finditer(pattern, traceback)):
        name = ".".join(filter(None, (match["module"] or "numpy", match.groupdict().get("name"))))
        yield ProvideName(name, _user_of(name, frames))
    if call := _REFUSED_CALL.search(traceback):
        for frame in frames:
            if name := _called(call["callee"], frame):
                count = int(call["count"]) if call["count"] else None
                yield ProvideName(name, _user_of(name, [frame]), call["keyword"], count)
                return


def _user_of(name: str, frames: list[_Frame]) -> str | None:
    """Return the file of the last frame outside the name's own package, if it is a package's."""
    top = name.partition(".")[0]
    for frame in frames:
        path = frame.in_site_packages
        if "/importlib/" not in frame.file and not (path or "").startswith((f"{top}/", f"{top}.")):
            return path
    return None


def _called(callee: str, frame: _Frame) -> str:
    """Return the full name of a function, by the imports of the file that calls it."""
    owner, _, function = callee.rpartition(".")
    owner = owner.rpartition(".")[2]
    written = re.findall(r"([A-Za-z_][\w.]*)\(", frame.code)
    if function == "__init__" and not owner and written:  # before 3.10, Python omits the class
        owner = written[0].rpartition(".")[2]
    for name in (*names_used(text_or_empty(Path(frame.file))), *written):
        module, _, last = name.rpartition(".")
        if module and last == (owner or function):
            return f"{name}.{function}" if owner else name
    return ""
