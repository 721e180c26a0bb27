"""Reading a project from a file or a folder."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from envkit._base.errors import UsageError
from envkit._base.findings import Finding
from envkit._base.prefix import is_safe_name
from envkit._formats.export.names import pip_extensions
from envkit._formats.export.read import exported_platforms, exports_below
from envkit._formats.folders import walk
from envkit._formats.project import commands, discover, setup_script
from envkit._formats.project.code import read_code
from envkit._formats.project.combine import combine
from envkit._formats.project.draft import Draft
from envkit._formats.project.environment import EnvironmentReader
from envkit._formats.project.listing import is_listing, read_listing
from envkit._formats.project.locks import read_lock
from envkit._formats.project.optionals import read_optionals
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.project.pyproject import PyprojectReader
from envkit._formats.project.requirements import RequirementsReader
from envkit._formats.source_tree import compiling_script, read_source_tree
from envkit._model.hashes import HashPins
from envkit._model.package_names import framework_of, framework_required_by
from envkit._model.packages import PipPackage, name_of
from envkit._model.project import Entry, Location, Optionals, Project, ProjectCode, finding

_SIGNS_OF_A_PROJECT = (".git", "README.md", "pyproject.toml")
_UNSUPPORTED = re.compile(r"(?i)(?!requirements).*\.(lock|ipynb|py|json)")
_READERS: dict[str, Callable[[Path, str, Draft], None]] = {
    **dict.fromkeys(discover.LOCKS, read_lock),
    "setup.py": setup_script.read_setup_py,
    "setup.cfg": setup_script.read_setup_cfg,
    ".python-version": setup_script.read_python_version,
    "pipfile": lambda *given: PyprojectReader(*given).read_pipfile(),
}


class NothingListed(UsageError):
    """A folder says nothing of what it needs."""


@dataclass
class _Reading:
    """The files of one project as they are read, each into a draft of its own."""

    root: Path
    is_declared: bool = False
    pending: Mapping[Path, bytes] = field(default_factory=dict)
    drafts: list[Draft] = field(default_factory=list)
    unread: list[Path] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    members: list[Path] = field(default_factory=list)  # the subfolders that hold its packages

    @property
    def entries(self) -> list[Entry]:
        return [entry for draft in self.drafts for entry in draft.entries]

    @property
    def files(self) -> list[Path]:
        return [*dict.fromkeys(file for draft in self.drafts for file in draft.files)]

    @property
    def lists_packages(self) -> bool:
        return any(entry.key != "python" for entry in self.entries)

    @property
    def has_framework(self) -> bool:
        return any(framework_of(entry) or framework_required_by(entry) for entry in self.entries)

    def find_files(self, folder: Path) -> discover.ProjectFiles:
        """With a project file, neither hints nor other tools' locks have a say."""
        found = discover.find_files(folder)
        if (new := folder / "requirements.txt") in self.pending and new not in found.listings:
            found = replace(found, listings=[new, *found.listings])
        if not self.is_declared:
            return found
        listings = [file for file in found.listings if file.name.lower() not in discover.LOCKS]
        return discover.ProjectFiles(listings, [], [])

    def inner(self, folder: Path) -> "_Reading":
        """Read the lists of a subfolder."""
        found = self.find_files(folder)
        project = _Reading(folder, self.is_declared, self.pending, unread=found.others)
        project.read(found.listings)
        return project

    def read(self, paths: Sequence[Path]) -> None:
        """Read each file. A faulty one stops the reading only if the project needs it."""
        for path in paths:
            try:
                if path not in self.files:
                    _read_file(path, draft := Draft(pending=self.pending))
                    if draft != Draft(files=draft.files):
                        self.drafts.append(draft)
            except UsageError as error:
                if self.is_declared or not any(map(framework_of, self.entries)):
                    raise
                self.note(f"{path.name} is not used. {error.message}", error.next_step)

    def add_optionals(self, asked: Optionals) -> None:
        draft = Draft(pending=self.pending)
        try:
            notes = read_optionals(self.root, asked, draft, default_gives_way=not self.is_declared)
        except UsageError as error:
            if self.is_declared or asked != Optionals():
                raise
            self.note(f"The dependency groups are not used. {error.message}", error.next_step)
            return
        self.findings += notes
        self.drafts += [draft] if draft.entries else []

    def note(self, message: str, fix: str) -> None:
        self.findings.append(finding("project-changed", "warning", message, (), fix))


def read_project(
    argument: str,
    optionals: Optionals = Optionals(),
    *,
    declared: Sequence[Entry] | None = None,
    pending: Mapping[Path, bytes] = {},
) -> Project:
    """Read one file and those that it includes, or all that a folder says of its needs.

    `declared` are the entries of its project file, if it is to be read as one that has such a file.
    `pending` are read in place of the files on disk.
    """
    if "://" in argument:  # as a path it would lose a slash, and so keep its password in a message
        raise UsageError(
            f"{argument} is an address, and envkit reads only local files.",
            "Download or clone the project, and name its file or folder.",
        )
    path = Path(argument)
    is_folder = os.path.isdir(path)
    top = _Reading(path, declared is not None, pending)
    reading = _read_folder(top) if is_folder else _read_named_file(path)
    if is_folder or path.name == "pyproject.toml" or optionals != Optionals():
        reading.add_optionals(optionals)
    if declared:
        reading.drafts.insert(0, Draft(entries=[*declared]))
    # A lone file may be among downloads that are not its own.
    has_code = is_folder or _is_a_project(path.parent)
    is_read = has_code and not top.is_declared
    code = read_code(reading.root, reading.members) if is_read else ProjectCode()
    if is_folder and not (reading.drafts or code.uses or top.is_declared):
        example = f", such as {reading.unread[0]}" if reading.unread else ""
        raise NothingListed(
            f"{path} has no file that lists packages, such as environment.yml, requirements.txt "
            "or pyproject.toml, and no code that imports a framework.",
            f"Name the project's file itself{example}.",
        )
    if is_folder:
        _note_submodules(path, reading)
        for export in () if top.is_declared else exports_below(path):
            reading.note(
                f"{export} holds an export, whose exact packages are not those of this plan.",
                f"To build those instead: envkit create -f {shlex.quote(str(export))}",
            )
    folders = (reading.members or [reading.root]) if is_folder else []
    packages = [*filter(None, (_read_package(folder, reading) for folder in folders))]
    drafts = reading.drafts
    needed = [_without_itself(draft, reading, packages) for draft in drafts]
    entries, disagreements = combine(needed)
    name = _name_in(drafts)
    return Project(
        path=argument,
        files=tuple(reading.files),
        name=name if is_safe_name(name) else None,
        entries=tuple(entries),
        settings=tuple(dict.fromkeys(setting for draft in drafts for setting in draft.settings)),
        absent=frozenset(entry.url for entry in entries if _is_missing(entry.url)),
        unread=tuple(file for file in reading.unread if file not in reading.files),
        is_folder=is_folder,
        is_declared=top.is_declared,
        members=tuple(reading.members),
        hash_pins=HashPins(tuple(entry for listed in needed for entry in listed if entry.hashes)),
        findings=(*reading.findings, *disagreements),
        code=code,
        compiling_script=compiling_script(reading.root) if has_code else None,
        packages=tuple(packages),
        suggested_python=next((draft.python for draft in drafts if draft.python), None),
        suggested_cuda=next((draft.cuda for draft in drafts if draft.cuda), None),
        image_date=next((draft.image_date for draft in drafts if draft.image_date), None),
    )


def _name_in(drafts: Sequence[Draft]) -> str | None:
    """Return the name in the file that lists the framework, or in one of more authority."""
    for draft in drafts:
        stated = (entry for entry in draft.entries if entry.origin != "lock")
        if draft.name or any(map(framework_of, stated)):
            return draft.name
    return None


def _is_a_project(folder: Path) -> bool:
    has_sign = any(os.path.exists(folder / name) for name in _SIGNS_OF_A_PROJECT)
    return has_sign or any(folder.glob("*.py"))


def _read_named_file(path: Path) -> _Reading:
    _read_file(path, draft := Draft())
    reading = _Reading(path.parent, drafts=[draft])
    manifest = discover.LOCKS.get(path.name.lower())
    if manifest and (beside := path.with_name(manifest)).is_file():
        reading.read([beside])
    return reading


def _read_folder(top: _Reading) -> _Reading:
    """Read the top of a folder. Where that lists nothing, look for the project inside it."""
    folder, found = top.root, top.find_files(top.root)
    top.unread += found.others
    top.read(found.listings)
    near, deep = ([], []) if top.lists_packages else discover.subfolders(folder)
    outermost = _projects_inside(top, near)
    if members := _packages_that_agree(outermost):
        top.members = [member.root for member in members]
        top.drafts += (draft for member in members for draft in member.drafts)
        top.findings += (found for member in members for found in member.findings)
        top.unread += (file for inner in outermost for file in (*inner.unread, *inner.files))
        top.read(found.hints)
        return top
    # A project file says where the project is, so a subfolder with code of its own is another.
    inner = [project for project in outermost if project.lists_packages]
    inner = [project for project in inner if not (top.is_declared and _is_separate(project.root))]
    inner = [project for project in inner if project.has_framework] or inner
    # A folder such as `env/` holds the files of the project around it.
    if len(inner) == 1 and not _has_code(inner[0].root):
        inner[0].root = folder
    if not inner:
        top.unread += (file for path in deep for file in discover.find_files(path).listings)
    if len(inner) == 1:
        [top] = inner
        top.unread += found.others
        top.read(top.find_files(top.root).hints)
    top.read(found.hints)
    if len(inner) > 1:
        roots = (shlex.quote(str(reading.root)) for reading in inner)
        listed = "\n".join(f"envkit create -f {root}" for root in roots)
        several = f"{folder} holds {len(inner)} projects"
        if not top.has_framework:
            raise UsageError(f"{several}.", f"Name one of them:\n{listed}")
        top.note(f"{several}, which are not installed.", f"To build one instead:\n{listed}")
    return top


def _projects_inside(top: _Reading, subfolders: Sequence[Path]) -> list[_Reading]:
    """Return the outermost projects that list packages, or are one."""
    outermost: dict[Path, _Reading] = {}
    for path in subfolders:
        if path.parent not in outermost:
            project = top.inner(path)
            if project.lists_packages or read_source_tree(path).is_package:
                outermost[path] = project
    return [*outermost.values()]


def _packages_that_agree(projects: Sequence[_Reading]) -> list[_Reading]:
    """Return those that are packages, if there are several and one environment can hold them."""
    trees = [read_source_tree(project.root) for project in projects]
    members = [project for project, tree in zip(projects, trees, strict=True) if tree.is_package]
    names = [tree.name for tree in trees if tree.is_package and tree.name]
    is_enough = any(member.has_framework for member in members) or members == projects
    if len(members) < 2 or len({*names}) < len(names) or not is_enough:
        return []
    needs = [combine([draft.entries for draft in member.drafts])[0] for member in members]
    _, disagreements = combine(needs)
    return [] if disagreements else members


def _is_separate(folder: Path) -> bool:
    return bool(exported_platforms(folder)) or _has_code(folder)


def _has_code(top: Path) -> bool:
    return any(folder.files for folder in walk(top, lambda name: name.endswith(".py")))


def _read_file(path: Path, draft: Draft) -> None:
    text, suffix = draft.read(path), path.suffix.lower()
    if reader := _READERS.get(path.name.lower()):
        reader(path, text, draft)
    elif _UNSUPPORTED.fullmatch(path.name):
        raise UsageError(
            f"envkit does not read files such as {path.name}.",
            "Give it the project's folder, or a file such as environment.yml or requirements.txt.",
        )
    elif discover.DOCKERFILE.fullmatch(path.name):
        commands.read_dockerfile(path, text, draft)
    elif suffix in (".sh", ".bash"):
        commands.read_script(path, text, draft)
    elif suffix in (".md", ".rst") or (
        discover.README.fullmatch(path.name) and path.name.lower() != "install.txt"
    ):
        commands.read_readme(path, text, draft)
    elif suffix == ".toml" or re.search(r"^\[(project|tool\.[\w.-]+)\]", text, re.M):
        PyprojectReader(path, text, draft).read()
    elif re.search(r"^ *dependencies *:", text, re.M | re.I):
        EnvironmentReader(path, text, draft).read()
        # An export keeps its extensions apart, as conda cannot build them along with the rest.
        for extensions in sorted(path.parent.glob(pip_extensions("*")))[:1]:
            _read_file(extensions, draft)
    elif is_listing(text):
        read_listing(path, text, draft)
    elif suffix in (".yml", ".yaml"):
        EnvironmentReader(path, text, draft).read()
    else:
        RequirementsReader(draft, (path,)).read(text)


def _read_package(folder: Path, reading: _Reading) -> PipPackage | None:
    """Return a folder as an editable package, and add what building it needs to the reading."""
    tree, root = read_source_tree(folder), Path(os.path.abspath(folder))
    if not tree.is_package:
        return None
    if tree.need:  # it is built in the environment, whose own versions of its tools have to do
        place = Location(folder / "setup.py", 1)
        names = {*map(name_of, tree.build_requirements), *tree.frameworks, "setuptools", "wheel"}
        reading.drafts.append(tools := Draft())
        for name in sorted(names):
            tools.add(parse_pip_spec(name, place))
    return PipPackage(
        name=tree.name or canonicalize_name(re.sub(r"[^\w.-]", "-", root.name)),
        version=tree.version,
        url=root.as_uri(),
        editable=True,
        # Its environment is still of use where no nvcc is to be had.
        build_need="nvcc-if-any" if tree.need == "nvcc" else tree.need,
        is_project=True,
    )


def _without_itself(draft: Draft, reading: _Reading, packages: Sequence[PipPackage]) -> list[Entry]:
    """Leave out the lines that install the project, from its folder or from anywhere else."""
    names = [*(package.name for package in packages), *(source.name for source in reading.drafts)]
    names.append(os.path.basename(os.path.abspath(reading.root)))
    own = {canonicalize_name(name) for name in names if name}

    def is_itself(entry: Entry) -> bool:
        if entry.is_hint:
            return entry.key.removesuffix("-nightly") in own and not framework_of(entry)
        return any(entry.url == package.url or entry.key == package.name for package in packages)

    return [entry for entry in draft.entries if not is_itself(entry)]


def _note_submodules(folder: Path, reading: _Reading) -> None:
    if missing := discover.missing_submodules(folder):
        names = ", ".join(
            str(path.relative_to(folder)) for path in missing if folder in path.parents
        )
        reading.note(
            f"These Git submodules are not checked out: {names}.",
            f"git -C {shlex.quote(str(folder))} submodule update --init --recursive",
        )


def _is_missing(url: str) -> bool:
    """Return whether an address is of a path that does not exist, or of an empty folder."""
    if not (match := re.match(r"file:(?://[^/]*)?(?:/(?=[A-Za-z]:))?([^#]*)", url)):
        return False
    path = unquote(match[1])
    return not os.path.exists(path) or next(os.walk(path), None) == (path, [], [])
