"""Reading a project from a file or a folder."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.prefix import is_safe_name
from envkit._base.versions import allows_minor
from envkit._formats.export.read import exported_platforms, exports_below
from envkit._formats.folders import walk
from envkit._formats.project import discover
from envkit._formats.project.code import read_code
from envkit._formats.project.combine import combine
from envkit._formats.project.draft import Draft
from envkit._formats.project.kinds import read_file
from envkit._formats.project.lock_entries import manifest_of
from envkit._formats.project.own_modules import OwnModules
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.project.pyproject import minor_entry
from envkit._formats.project.reading import Reading
from envkit._formats.project.saved import add_notebooks, add_saved_files
from envkit._formats.source_tree import compiling_script, name_for, read_source_tree
from envkit._model.hashes import HashPins
from envkit._model.modules import known_modules
from envkit._model.package_names import framework_of
from envkit._model.packages import PipPackage, name_of
from envkit._model.project import Entry, Location, Optionals, Project, ProjectCode
from envkit._model.spec import Cutoff
from envkit._model.stack import PYTHON_2

_SIGNS_OF_A_PROJECT = (".git", "README.md", "pyproject.toml")


class NothingListed(UsageError):
    """A folder says nothing of what it needs."""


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
    top = Reading(path, declared is not None, pending)
    reading = _read_folder(top) if is_folder else _read_named_file(path)
    if is_folder and not top.is_declared:
        add_saved_files(reading)
    if is_folder or path.name == "pyproject.toml" or optionals != Optionals():
        reading.add_optionals(optionals)
    if declared:
        reading.drafts.insert(0, Draft(entries=[*declared]))
    is_code = any(path in draft.scripts or draft.notebook for draft in reading.drafts)
    # A lone file may be among downloads that are not its own.
    has_code = is_folder or (
        not is_code and (_is_a_project(path.parent) or any(path.parent.glob("*.py")))
    )
    is_read = (has_code or is_code) and not top.is_declared
    code = _read_code(reading, is_whole=has_code) if is_read else ProjectCode()
    if is_folder and not (reading.drafts or top.is_declared or _uses_a_known_package(code)):
        example = f", such as {reading.unread[0]}" if reading.unread else ""
        raise NothingListed(
            f"{path} has no file that lists packages, such as environment.yml, requirements.txt "
            "or pyproject.toml, and no code that imports a known package.",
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
    name = _name_in(drafts) or (path.stem if is_code and not is_folder else None)
    return Project(
        path=argument,
        files=tuple(reading.files),
        name=name if is_safe_name(name) else None,
        entries=tuple(entries),
        settings=tuple(dict.fromkeys(setting for draft in drafts for setting in draft.settings)),
        absent=frozenset(entry.url for entry in entries if _is_missing(entry.url)),
        unread=tuple(file for file in reading.unread if file not in reading.files),
        is_folder=is_folder,
        is_to_run=is_folder or is_code,
        is_declared=top.is_declared,
        members=tuple(reading.members),
        hash_pins=HashPins(tuple(entry for listed in needed for entry in listed if entry.hashes)),
        findings=(
            *reading.findings,
            *(note for draft in drafts for note in draft.findings),
            *disagreements,
        ),
        code=code,
        compiling_script=compiling_script(reading.root) if has_code else None,
        packages=tuple(packages),
        suggested_python=_suggested("python", reading),
        suggested_cuda=_suggested("cuda", reading),
        suggested_time=_latest(draft.suggested_time for draft in drafts),
        last_run=_latest(draft.last_run for draft in drafts),
    )


def _uses_a_known_package(code: ProjectCode) -> bool:
    providers = (known_modules().providers_of(found.module) for found in code.imports)
    return bool(code.uses) or any(providers)


def _suggested(kind: str, reading: Reading) -> Version | None:
    settings = (setting for draft in reading.drafts for setting in draft.settings)
    return next((Version(setting.text) for setting in settings if setting.kind == kind), None)


def _latest(times: Iterable[Cutoff | None]) -> Cutoff | None:
    return max(filter(None, times), key=lambda time: time.day, default=None)


def _read_code(reading: Reading, *, is_whole: bool) -> ProjectCode:
    """Read the folder's code, or only the named file's. If that is Python 2, ask for Python 2."""
    pins = (entry.specifier for entry in reading.entries if entry.key == "python")
    suggested = _suggested("python", reading) or PYTHON_2
    code = read_code(
        OwnModules(reading.root, reading.members, is_walked=is_whole),
        scripts=[script for draft in reading.drafts for script in draft.scripts],
        notebooks=[draft.notebook for draft in reading.drafts if draft.notebook],
        may_be_python_2=suggested.major == 2 and all(allows_minor(pin, PYTHON_2) for pin in pins),
    )
    if code.python_2:
        reading.drafts.append(draft := Draft())
        draft.add(
            replace(minor_entry(PYTHON_2, code.python_2), origin="import", is_constraint=True)
        )
        draft.note(f"The code is Python 2, going by {code.python_2}.", "`--python` overrules that.")
    return code


def _name_in(drafts: Sequence[Draft]) -> str | None:
    """Return the name in the file that lists the framework, or in one of more authority."""
    for draft in drafts:
        stated = (entry for entry in draft.entries if entry.origin != "lock")
        if draft.name or any(map(framework_of, stated)):
            return draft.name
    return None


def _is_a_project(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in _SIGNS_OF_A_PROJECT)


def _read_named_file(path: Path) -> Reading:
    """Read a file, with the manifest of a lock, or the lists beside a record or a script."""
    reading, draft = Reading(path.parent), Draft()
    is_notebook = path.suffix.lower() == ".ipynb"
    if not is_notebook:
        read_file(path, draft)
        reading.drafts.append(draft)
    if manifest := manifest_of(path):
        reading.read([manifest])
    elif path.name.lower() in discover.RECORDS:
        reading.read(discover.find_files(path.parent).listings)
    elif is_notebook or path in draft.scripts:
        reading.unread += discover.find_files(path.parent).listings
        if _is_a_project(path.parent) and not draft.entries:
            reading.read(reading.unread)
    if is_notebook:
        add_notebooks(reading, [path])
    return reading


def _read_folder(top: Reading) -> Reading:
    """Read the top of a folder. Where that lists nothing, look for the project inside it."""
    folder, found = top.root, top.find_files(top.root)
    top.unread += found.others
    top.read(found.listings)
    # A script's own requirements are for itself alone, where the folder has others.
    inline = [] if top.is_declared else discover.inline_scripts(folder)
    top.unread += inline
    top.read([] if top.lists_packages else inline)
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


def _projects_inside(top: Reading, subfolders: Sequence[Path]) -> list[Reading]:
    """Return the outermost projects that list packages, or are one."""
    outermost: dict[Path, Reading] = {}
    for path in subfolders:
        if path.parent not in outermost:
            project = top.inner(path)
            if project.lists_packages or read_source_tree(path).is_package:
                outermost[path] = project
    return [*outermost.values()]


def _packages_that_agree(projects: Sequence[Reading]) -> list[Reading]:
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


def _read_package(folder: Path, reading: Reading) -> PipPackage | None:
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
        name=tree.name or name_for(root),
        version=tree.version,
        url=root.as_uri(),
        editable=True,
        # Its environment is still of use where no nvcc is to be had.
        build_need="nvcc-if-any" if tree.need == "nvcc" else tree.need,
        is_project=True,
    )


def _without_itself(draft: Draft, reading: Reading, packages: Sequence[PipPackage]) -> list[Entry]:
    """Leave out the lines that install the project, from its folder or from anywhere else."""
    names = [*(package.name for package in packages), *(source.name for source in reading.drafts)]
    names.append(os.path.basename(os.path.abspath(reading.root)))
    own = {canonicalize_name(name) for name in names if name}

    def is_itself(entry: Entry) -> bool:
        if entry.is_hint:
            return entry.key.removesuffix("-nightly") in own and not framework_of(entry)
        return any(entry.url == package.url or entry.key == package.name for package in packages)

    return [entry for entry in draft.entries if not is_itself(entry)]


def _note_submodules(folder: Path, reading: Reading) -> None:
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
