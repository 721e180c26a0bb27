"""The remedies for the failure that ends a log, whether or not the data knows its cause.

A name that the user's own code misses may be a typing error, so that is no finding. A repair first
looks for a release that has it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from envkit._base.findings import Finding, remedies_in
from envkit._base.remedies import Load, OneOf, ProvideName
from envkit._base.text import text_or_empty
from envkit._diagnose.explain.diagnose import explain
from envkit._formats.project.python_file import names_used
from envkit._formats.project.syntax import oldest_python
from envkit._model.modules import known_modules

_START = "Traceback (most recent call last)"
_CHAINED = re.compile(r"(another exception occurred|cause of the following exception):\s*$")
_LINES_WITHOUT_TRACEBACK = 200
# Python's own frames, and then pytest's.
_FRAME = re.compile(
    r'(?m)^\s*(?:File "(?P<file>[^"<]+)", line \d+(?:, in (?P<function>\S+))?.*|'
    r"(?P<tested>\S+\.py):\d+: (?:in )?\S+)$"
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
_UNFIT_BINARY = re.compile(
    r"-packages/(?P<path>[\w./+-]+): (?:undefined symbol|ELF load command)"
    r"|' not found \(required by [^)]*-packages/(?P<required_by>[\w./+-]+)\)"
)
_NEEDS_PYTHON = {
    "'type' object is not subscriptable": "3.9",
    "unsupported operand type(s) for |: 'type'": "3.10",
    "is not allowed: use default_factory": "3.10",
}


@dataclass(frozen=True)
class _Frame:
    file: str
    code: str
    function: str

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
    loads = _loads_in(failure.rpartition(_START)[2])
    remedies = tuple(dict.fromkeys([*known, *names, *loads]))
    return OneOf(remedies) if remedies else None


def broken_package(failure: str) -> list[Finding]:
    """Report a package that fails as it is imported, for a cause that no user's code can have."""
    traceback = failure.rpartition(_START)[2]
    if not (load := next(_loads_in(traceback), None)):
        return []
    if needed := next((name for name in _names_in(traceback) if name.used_in), None):
        cause = f"it needs {needed}, which is missing"
    elif load.is_binary or load.python or "SyntaxError" in traceback:
        other = "system or framework" if load.is_binary else "Python"
        cause = f"{load.path} is for another {other}"
    else:
        return []
    fix = "`envkit fix --log FILE` looks for the releases that work together."
    message = f"{load.module} cannot be imported, as {cause}."
    return [Finding(code="import-failed", message=message, fix=fix)]


def _frames_of(traceback: str) -> list[_Frame]:
    """Return the frames, the innermost first."""
    return [
        _Frame(match["file"] or match["tested"], match["code"] or "", match["function"] or "")
        for match in reversed([*_FRAME.finditer(traceback)])
    ]


def _loads_in(traceback: str) -> Iterator[Load]:
    """Where an import failed, blame the innermost package, and then the one that was imported."""
    frames = [frame for frame in _frames_of(traceback) if frame.in_site_packages]
    imported = [frame for frame in frames if frame.function == "<module>"]
    if "SyntaxError" in traceback:  # whose file never got as far as a frame of its own
        imported = imported or frames[:1]
    if binary := _UNFIT_BINARY.search(traceback):
        path = binary["path"] or binary["required_by"]
        yield Load(_module_at(str(imported[-1].in_site_packages) if imported else path), path)
    elif imported:
        innermost, outermost = str(frames[0].in_site_packages), str(imported[-1].in_site_packages)
        yield Load(_module_at(outermost), innermost, _python_for(traceback, frames[0]))
        if innermost.partition("/")[0] != outermost.partition("/")[0]:
            yield Load(_module_at(outermost), outermost)


def _module_at(path: str) -> str:
    return path.partition(".")[0].removesuffix("/__init__").replace("/", ".")


def _python_for(traceback: str, frame: _Frame) -> str | None:
    """Return the nearest Python that takes the code on which this one has failed."""
    if "SyntaxError" not in traceback:
        return next((python for text, python in _NEEDS_PYTHON.items() if text in traceback), None)
    if re.search(r"\basync *=|\.async\b", frame.code):  # it became a keyword in 3.7
        return "3.6"
    source = text_or_empty(Path(frame.file))
    oldest = oldest_python(source) if source else None
    return str(oldest) if oldest else None


def _names_in(traceback: str) -> Iterator[ProvideName]:
    frames = _frames_of(traceback)
    for match in (match for pattern in _MISSING for match in re.finditer(pattern, traceback)):
        name = ".".join(filter(None, (match["module"] or "numpy", match.groupdict().get("name"))))
        yield ProvideName(name, _user_of(name, frames))
    # A module's own `__getattr__` words its refusal as it likes.
    if frames[1:] and frames[0].function == "__getattr__" and (path := frames[0].in_site_packages):
        error = re.split(r"(?m)^\w*Error: ?", traceback)[-1][:200]
        for word in re.findall(r"[`'\"](?:\w+\.)*(\w+)[`'\"]", error)[:1]:
            if "removed" in error and word in re.findall(r"\w+", frames[1].code):
                name = f"{_module_at(path)}.{word}"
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
