"""What a project's files say, in one form whatever their kind."""

import bisect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.files import expand_user
from envkit._base.findings import Code, Finding, Severity, root_cause_first
from envkit._base.redact import redact
from envkit._base.versions import bound_of
from envkit._model.hashes import NO_PINS, HashPins
from envkit._model.packages import PipPackage, pip_name
from envkit._model.spec import Cutoff

ANY_VERSION = SpecifierSet()
# Where an entry is from, the most trusted first. All but the first two are hints, and give way to
# those. A `group` is one that is installed without being asked for.
Origin = Literal[
    "lock", "requirements", "group", "image", "notebook", "readme", "output", "model", "import"
]
_ORDER_OF_TRUST = get_args(Origin)


@dataclass(frozen=True)
class Location:
    path: Path
    line: int  # 0 for a part of a notebook that has no lines
    cell: int = 0  # of a notebook, from which the line is then counted

    def __str__(self) -> str:
        parts = {"cell": self.cell, "line": self.line}
        return ", ".join([str(self.path), *(f"{key} {at}" for key, at in parts.items() if at)])

    def error(self, fault: str, next_step: str = "Correct that line and try again.") -> UsageError:
        return UsageError(f"{self}: {fault}.", next_step)


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One package that a file asks for. Its texts are validated, and safe to give an installer."""

    name: str  # empty for a URL that does not tell
    source: Literal["conda", "pip"]
    place: Location = field(compare=False)
    written: str = field(default="", compare=False)  # what the file said, whatever it becomes
    specifier: SpecifierSet = ANY_VERSION
    origin: Origin = field(default="requirements", compare=False)
    # Only conda's entries have these.
    conda_version: str = ""  # which `specifier` cannot always express: 9b, 1.1.1g
    build: str = ""
    channel: str = ""
    # Only pip's entries have these.
    extras: tuple[str, ...] = ()
    marker: Marker | None = None
    url: str = ""
    editable: bool = False
    is_constraint: bool = False
    hashes: tuple[str, ...] = field(default=(), compare=False)  # each as `ALGORITHM:DIGEST`

    def __str__(self) -> str:
        """Return the entry as its installer takes it."""
        if self.source == "conda":
            version = self.conda_version or ("*" if self.build else "")
            return " ".join(filter(None, (self.name, version, self.build)))
        extras = self.extras_suffix
        if not self.url:
            return f"{self.name}{extras}{self.specifier}"
        if self.name and not self.editable:
            return f"{self.name}{extras} @ {self.url}"
        return f"-e {self.url}{extras}" if self.editable else f"{self.url}{extras}"

    @property
    def extras_suffix(self) -> str:
        return f"[{','.join(self.extras)}]" if self.extras else ""

    @property
    def key(self) -> str:
        """Its name on PyPI, under which the two kinds are compared."""
        return pip_name(self.name) if self.source == "conda" else self.name

    @property
    def is_pinned(self) -> bool:
        return bool(self.specifier or self.conda_version)

    @property
    def is_exact(self) -> bool:
        """Whether it names one release, and not a range or a wildcard."""
        return bool(self.version) and "*" not in str(self.specifier)

    @property
    def is_hint(self) -> bool:
        return self.origin not in ("requirements", "lock")

    @property
    def is_listed_package(self) -> bool:
        """Whether a list names it, and not only a hint. Python itself is no package."""
        return not self.is_hint and self.key != "python"

    @property
    def is_suggestion(self) -> bool:
        """Whether it is a hint of a version, which does not ask for the package."""
        return self.is_hint and self.is_constraint

    @property
    def distrust(self) -> int:
        return _ORDER_OF_TRUST.index(self.origin)

    @property
    def version(self) -> Version | None:
        """The version that it names, in full or as the stem of a wildcard."""
        for clause in self.specifier:
            if clause.operator in ("==", "==="):
                return bound_of(clause)
        return None

    def loosened(self) -> "Entry":
        return replace(self, specifier=ANY_VERSION, conda_version="", build="")

    def for_pip(self) -> "Entry":
        return replace(self, name=self.key, source="pip", conda_version="", build="", channel="")


@dataclass(frozen=True)
class ProjectSetting:
    """Text that is not taken for a package: a channel, an option of pip, a variable.

    A word of an install command is `unusable` if it may stand for a package that the project
    needs, and otherwise `needless`. A `system` package is one of apt's with no known stand-in.
    `python` and `cuda` are versions that the authors used.
    """

    kind: (
        Literal["channel", "index", "option", "variable", "include", "python", "cuda"]
        | Literal["unusable", "needless", "system"]
    )
    text: str
    place: Location


@dataclass(frozen=True, kw_only=True)
class Import:
    """An import of another project's module, made whenever its file is imported."""

    module: str
    name: str | None = None  # in `from module import name`
    place: Location
    is_use: bool = False  # it is no statement, but a name that the code reaches through one

    def __str__(self) -> str:
        if self.is_use:
            return f"{self.module}.{self.name}"
        return f"from {self.module} import {self.name}" if self.name else f"import {self.module}"

    @property
    def full_name(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]


@dataclass(frozen=True, kw_only=True)
class NotebookCode:
    """A notebook's cells as one Python file, without their magics and shell lines."""

    path: Path
    text: str
    starts: tuple[int, ...]  # the line on which each cell begins
    is_python_2: bool = False  # by its kernel
    written: frozenset[str] = frozenset()  # the modules that it writes as it runs
    fetches_code: bool = False  # so it may import modules that no package holds

    def place(self, line: int) -> Location:
        cell = bisect.bisect_right(self.starts, line)
        return Location(self.path, line - self.starts[cell - 1] + 1, cell)


@dataclass(frozen=True, kw_only=True)
class ProjectCode:
    """What the syntax trees of a project's files show."""

    imports: tuple[Import, ...] = ()
    # Each dotted name of a framework's that the code relies on, with its first use in each file.
    uses: Mapping[str, tuple[Location, ...]] = field(default_factory=dict)
    # For each file, the project's other files that importing it imports.
    dependencies: Mapping[Path, frozenset[Path]] = field(default_factory=dict)
    # The top-level scripts, the project's packages and commands, and the first script that its
    # README runs, with all that they import.
    central: frozenset[Path] = frozenset()
    documented: frozenset[Path] = frozenset()  # the same, with every script that the README runs
    cython: Mapping[Path, Location] = field(default_factory=dict)  # its own, and an import of each
    notebooks: Mapping[Path, NotebookCode] = field(default_factory=dict)  # those that are to run
    python_2: Location | None = None  # a line that shows it, if the project is written in that
    for_colab: tuple[Import, ...] = ()  # what its main code takes from Colab, and only gets there
    keras_backend: str | None = None  # the framework that the code tells Keras to use
    unparsed: tuple[Path, ...] = ()  # of these, only the unindented imports are known
    unreadable: tuple[Path, ...] = ()  # files and folders


@dataclass(frozen=True, kw_only=True)
class Optionals:
    """The extras and the dependency groups that are asked of a project."""

    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] | None = None  # by default `dev`, if there is one


@dataclass(frozen=True, kw_only=True)
class Project:
    """The packages and settings that a project's files list, and what its code shows."""

    path: str  # as the user gave it
    files: tuple[Path, ...]
    name: str | None
    entries: tuple[Entry, ...]
    settings: tuple[ProjectSetting, ...]
    absent: frozenset[str]  # the file: URLs that lead nowhere on this machine
    unread: tuple[Path, ...]  # a folder's other project files
    is_folder: bool = False
    # A folder, a script or a notebook is to be made whole, where a list is only to be followed.
    is_to_run: bool = False
    # It has a project file, so its lists alone decide what it gets, and its `code` is not read.
    is_declared: bool = False
    members: tuple[Path, ...] = ()  # the subfolders that hold its packages
    hash_pins: HashPins = NO_PINS  # of all its files, whichever decides each version
    findings: tuple[Finding, ...] = ()  # of the reading itself
    code: ProjectCode = field(default_factory=ProjectCode)
    compiling_script: Path | None = None  # one of its own that compiles CUDA code
    packages: tuple[PipPackage, ...] = ()  # the project itself, as far as it can be installed
    # What an image, a notebook or a README suggests, and nothing requires.
    suggested_python: Version | None = None
    suggested_cuda: Version | None = None
    suggested_time: Cutoff | None = None
    last_run: Cutoff | None = None  # as a notebook or a run's record states it

    @property
    def root(self) -> Path:
        """The folder that it is, or that its file is in."""
        path = expand_user(self.path)
        return path if self.is_folder else path.parent

    @property
    def lists_packages(self) -> bool:
        return any(entry.is_listed_package for entry in self.entries)

    @property
    def dated_files(self) -> list[Path]:
        """The files whose history tells the project's time. A README is edited long after."""
        listing = {entry.place.path for entry in self.entries if not entry.is_hint}
        code = sorted(self.code.central or self.code.dependencies)
        return [file for file in self.files if file in listing] or code or [*self.files]


def finding(
    code: Code,
    severity: Severity,
    message: str,
    lines: Iterable[Entry | ProjectSetting],
    fix: str = "",
) -> Finding:
    """Return a finding whose evidence is these lines of a project."""
    evidence = dict.fromkeys(f"{line.place}: {_shown(line)}" for line in lines)
    return Finding(
        code=code, severity=severity, message=message, evidence="\n".join(evidence), fix=fix
    )


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Join the findings that say the same of several lines, and put the root cause first."""
    evidence: dict[Finding, list[str]] = {}
    for finding in findings:
        evidence.setdefault(replace(finding, evidence=""), []).extend(finding.evidence.splitlines())
    return root_cause_first(
        replace(bare, evidence="\n".join(dict.fromkeys(lines))) for bare, lines in evidence.items()
    )


def _shown(line: Entry | ProjectSetting) -> str:
    return quoted(line.text)[1:-1] if isinstance(line, ProjectSetting) else line.written


def quoted(text: str) -> str:
    """Quote a file's text for a message: short, and with no password or control character."""
    text = redact(text[:1000])
    return repr(text if len(text) <= 120 else f"{text[:117]}...")
