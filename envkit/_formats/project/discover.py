"""Which of a folder's files say what the project needs."""

import configparser
import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from envkit._base.text import text_or_empty
from envkit._formats.export.read import exported_platforms
from envkit._formats.folders import walk
from envkit._formats.project.commands import has_install_command
from envkit._formats.project.draft import MAX_BYTES
from envkit._formats.project.hosted import is_apt_list, is_runtime
from envkit._formats.project.inline_script import has_metadata
from envkit._formats.project.lock_entries import LOCKS, is_lock
from envkit._formats.project.own_modules import SIDE_FOLDER

RECORDS = ("wandb-metadata.json", "mlmodel")  # of a run, beside the lists that it saved
DOCKERFILE = re.compile(r"(?i)(docker|container)file([._-].*)?|.*\.dockerfile")
README = re.compile(r"(?i)(readme|install(ation)?)(\.(md|markdown|rst|txt))?")
_DEEPEST_PROJECT = 2  # a list further down is a tool's or an experiment's
_ENVIRONMENT = re.compile(r"(?i)(?!\.|.*conda-lock\.).*(env|conda).*\.ya?ml")
_REQUIREMENTS = re.compile(r"(?i)(.*requirements?.*|spec-file|conda.*)\.(txt|in)")
_USUAL_NAMES = ("environment.yml", "environment.yaml", "requirements.txt", "dockerfile")
_MANIFESTS = ("pixi.toml", "pyproject.toml", "setup.cfg", "setup.py", "pipfile")
_METADATA = (*_MANIFESTS, ".python-version", *RECORDS)
_FOR_HOSTS = ("cog.yaml", "cog.yml", "postbuild", "apt.txt", "packages.txt", "runtime.txt")
_BINDER = ("binder", ".binder")
_SCRIPT = re.compile(r"(?i).*(install|setup|env|conda|requirements).*\.(ba)?sh")
_SCRIPT_FOLDER = re.compile(r"(?i)scripts?|.*install.*|setup|docs?")
# Words in a file's name that show it to be for developers, for an option, or for other hardware.
_ASIDE = re.compile(
    r"(?i)(?<![a-z])(dev(elop(ment)?)?|tests?(ing)?|docs?|readthedocs|lint|ci|build|optional|extras?"
    r"|demo|frontend|cpu|no.?(gpu|cuda)|rocm|amd|npu|xpu|tpu|mac(os)?|osx|win(dows)?|arm64)(?![a-z])"
)
_CORE = re.compile(r"(?i)base|common|core|default|main|prod|requirements|runtime|gpu|cuda|torch")


@dataclass(frozen=True)
class ProjectFiles:
    """The files of one folder, each list in order of authority."""

    listings: list[Path]  # those that exist to list packages
    hints: list[Path]  # images' recipes, then scripts and READMEs
    others: list[Path]  # alternatives to either, which are not read


def find_files(folder: Path) -> ProjectFiles:
    files = _files_in(folder)
    by_name = {file.name.lower(): file for file in files}
    environments = [
        file
        for file in _matching(_ENVIRONMENT, files)
        if file.name in _USUAL_NAMES or "dependencies" in text_or_empty(file).lower()
    ]
    if environments and exported_platforms(folder):  # its other files repeat this one
        return ProjectFiles(environments[:1], [], [])
    requirements = _matching(_REQUIREMENTS, files)
    grouped = [file for file in _files_in(folder / "requirements") if file.suffix == ".txt"]
    locks = [file for lock in LOCKS for file in _matching(lock, files)]
    runtimes = [file for file in _for_hosts(files) if is_runtime(file, text_or_empty(file))]
    listings = [
        *_not_aside(locks)[:1],
        *_not_aside(environments)[:1],
        *_main_requirements(_not_aside(requirements), _not_aside(grouped)),
        *(by_name[name] for name in _METADATA if name in by_name),
    ]
    alternatives = [*environments, *requirements, *grouped, *locks]
    listings = [*(listings or alternatives[:1]), *runtimes]
    hints, other_hints = _hints(folder, files)
    others = [file for file in (*alternatives, *other_hints) if file not in listings]
    for binder in (find_files(folder / name) for name in _BINDER if folder.name not in _BINDER):
        if listings:
            others += (*binder.listings, *binder.hints)
        else:
            listings, hints = binder.listings, [*binder.hints, *hints]
    return ProjectFiles(listings, hints, others)


def inline_scripts(folder: Path) -> list[Path]:
    """Return the scripts at the top of a folder that state their own requirements."""
    scripts = _children(folder, lambda entry: entry.name.endswith(".py") and entry.is_file())
    return [script for script in scripts if has_metadata(text_or_empty(script))]


def subfolders(top: Path) -> tuple[list[Path], list[Path]]:
    """Return the folders below that may hold the project itself, and those too deep for that."""
    near: list[Path] = []
    deep: list[Path] = []
    for folder in itertools.islice(walk(top, _may_list_packages), 1, None):
        has_listing = folder.files or folder.links or "requirements" in folder.folders
        if has_listing and not any(map(SIDE_FOLDER.fullmatch, folder.parts)):
            (near if len(folder.parts) <= _DEEPEST_PROJECT else deep).append(Path(folder.path))
    return near, deep


def _may_list_packages(name: str) -> bool:
    is_known = is_lock(name) or name.lower() in _METADATA
    return is_known or bool(_ENVIRONMENT.fullmatch(name) or _REQUIREMENTS.fullmatch(name))


def missing_submodules(folder: Path) -> list[Path]:
    """Return the Git submodules that are declared and not checked out."""
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    lines = text_or_empty(folder / ".gitmodules").split("\n")
    with contextlib.suppress(configparser.Error):  # Git will report it
        parser.read_file(map(str.strip, lines))
    paths = (parser[section].get("path") for section in parser.sections())
    declared = (folder / path.strip('"') for path in paths if path and path.isprintable())
    return [path for path in declared if not next(os.walk(path), ("", [], []))[2]]


def _main_requirements(beside: list[Path], grouped: list[Path]) -> list[Path]:
    """Return the best file, with the usual one that it may only add to, or else a folder's."""
    usual = [file for file in beside if file.name.lower().removeprefix("pre-") in _USUAL_NAMES]
    core = [file for file in grouped if _CORE.search(file.stem)]
    return [*dict.fromkeys(beside[:1] + usual)] or core or grouped


def _hints(folder: Path, files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the best Dockerfile and script with the READMEs, and the others that install."""
    inside = _children(folder, os.DirEntry.is_dir)
    docker = [path for path in inside if path.name.lower() == "docker"]
    below = [path for parent in docker for path in _children(parent, os.DirEntry.is_dir)]
    docker += filter(_is_for_gpu, below)
    in_docker = (file for path in docker for file in _files_in(path))
    dockerfiles = _matching(DOCKERFILE, [*files, *in_docker])
    scripts = _matching(_SCRIPT, files)
    guides = _matching(README, files)
    for path in (path for path in inside if _SCRIPT_FOLDER.fullmatch(path.name)):
        inner = _files_in(path)
        scripts += _matching(_SCRIPT, inner) if "doc" not in path.name.lower() else []
        guides += [file for file in _matching(README, inner) if "install" in file.name.lower()]
    # A larger script is an installer with an archive inside, such as Miniconda's.
    installers = [script for script in scripts if script.stat().st_size > MAX_BYTES]
    scripts = [script for script in scripts if script not in installers]
    scripts = [script for script in scripts if has_install_command(text_or_empty(script))]
    best = [*_not_aside(dockerfiles)[:1], *_not_aside(scripts)[:1]]
    others = [file for file in (*dockerfiles, *scripts, *installers) if file not in best]
    hosted = [
        file
        for file in _for_hosts(files)
        if file.suffix != ".txt" or is_apt_list(file, text_or_empty(file))
    ]
    return [*hosted, *best, *guides], others


def _for_hosts(files: list[Path]) -> list[Path]:
    return [file for file in files if file.name.lower() in _FOR_HOSTS]


def _children(folder: Path, is_wanted: "Callable[[os.DirEntry[str]], bool]") -> list[Path]:
    found = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):  # a link that leads to itself
                if is_wanted(entry):
                    found.append(folder / entry.name)
    return sorted(found)


def _files_in(folder: Path) -> list[Path]:
    def preference(file: Path) -> tuple[object, ...]:
        name = file.name.lower()
        return not _is_for_gpu(file), name not in _USUAL_NAMES, len(name), name

    def is_wanted(entry: "os.DirEntry[str]") -> bool:
        is_hint = any(kind.fullmatch(entry.name) for kind in (DOCKERFILE, README, _SCRIPT))
        is_hint = is_hint or entry.name.lower() in _FOR_HOSTS
        is_grouped = folder.name == "requirements"
        return (is_hint or is_grouped or _may_list_packages(entry.name)) and entry.is_file()

    return sorted(_children(folder, is_wanted), key=preference)


def _is_for_gpu(path: Path) -> bool:
    return bool(re.search("(?i)gpu|cuda", path.name)) and not _ASIDE.search(path.name)


def _matching(pattern: re.Pattern[str], files: Iterable[Path]) -> list[Path]:
    return [file for file in files if pattern.fullmatch(file.name)]


def _not_aside(files: list[Path]) -> list[Path]:
    return [file for file in files if not _ASIDE.search(file.name)]
