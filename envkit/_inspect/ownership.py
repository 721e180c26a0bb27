"""Which files of an environment belong to its packages, and which somebody else put there."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from envkit._base.prefix import python_folders
from envkit._base.text import text_or_empty
from envkit._inspect.checkouts import is_untouched_checkout
from envkit._inspect.environment import InstalledEnvironment, InstalledPackage

# conda, venv, uv, envkit and packages' scripts write these at the top, and keep no record.
_USUAL_AT_TOP = re.compile(
    r"""(?ix) bin | sbin | lib | lib64 | libexec | include | etc | share | man | ssl | var
    | scripts | library | dlls | libs | menu | conda-meta | nltk_data | \.envkit-.*
    | pyvenv\.cfg | pip\.(conf|ini) | \.(condarc|mambarc|gitignore|lock|messages\.txt|nonadmin)
    | cachedir\.tag | pip-selfcheck\.json"""
)
# A project may have folders of these names too, so in a virtual environment they are looked into.
_SHARED_FOLDERS = ("bin", "scripts", "lib", "lib64", "include", "etc", "share")
_USUAL_IN_SHARED_FOLDER = re.compile(
    r"""(?ix) (python|pypy)w?[\d.]*t?(\.exe)? | (pre|post)?(de)?activate([._].*)? | pydoc\.bat
    | \U0001d70bthon | ptxas | site | site-packages | envkit | jupyter | man | python-wheels"""
)
_DISPOSABLE = re.compile(r"(?i)__pycache__|.*\.py[co]|\.?(.*_)?cache|\.ds_store|thumbs\.db|\.nfs.*")
_USUAL_IN_SITE_PACKAGES = re.compile(
    r"""(?x) .*\.(dist-info|egg-info|egg-link) | ~.* | README.* | \.lock | _virtualenv\.(py|pth)
    | (easy-install|setuptools|envkit)\.pth | _envkit_shim\.py"""
)


class Ownership:
    """The files that an environment's packages have recorded, and the folders that hold them."""

    def __init__(self, environment: InstalledEnvironment) -> None:
        self._environment, self._prefix = environment, environment.prefix
        folders = [*python_folders(self._prefix).values(), environment.site_packages]
        self._site_folders = [*filter(None, dict.fromkeys(folders))]
        self._owned: set[str] = set()
        for name in map(os.path.normcase, self._recorded()):
            while name and name not in self._owned:
                self._owned.add(name)
                name = os.path.dirname(name)

    def owns(self, path: Path) -> bool:
        """Return whether a package installed this file, or anything in this folder."""
        return os.path.normcase(path.relative_to(self._prefix)) in self._owned

    def foreign_paths(self) -> list[Path]:
        """Return what is plainly not the environment's: user files, checkouts, environments."""
        found = [path for path in self._unusual_entries() if _has_user_data(path)]
        found += filter(os.path.lexists, [self._prefix / "envs"])
        found += self._nested_projects(found)
        return sorted(set(found))

    def unpackaged_modules(self) -> list[Path]:
        """Return what Python would find in site-packages although no installer recorded it."""
        return [
            path
            for folder in self._site_folders
            for path in sorted(folder.iterdir())
            if not (self.owns(path) or _USUAL_IN_SITE_PACKAGES.fullmatch(path.name))
            and _has_user_data(path)
        ]

    def _unusual_entries(self) -> Iterator[Path]:
        is_venv = not self._environment.is_conda
        for top in self._prefix.iterdir():
            if not (self.owns(top) or _USUAL_AT_TOP.fullmatch(top.name)):
                yield top
            elif is_venv and top.name.lower() in _SHARED_FOLDERS and not top.is_symlink():
                for path in top.glob("*"):
                    is_usual = _USUAL_IN_SHARED_FOLDER.fullmatch(path.name)
                    if not (is_usual or self.owns(path) or _is_installed_script(path)):
                        yield path

    def _nested_projects(self, known: list[Path]) -> list[Path]:
        found = []
        for parent, folders, files in os.walk(self._prefix):
            folder, names = Path(parent), {*folders, *files}
            is_top = folder == self._prefix
            markers = names & {".git"}
            if not is_top:
                markers |= {"conda-meta"}.intersection(folders) | {"pyvenv.cfg"}.intersection(files)
            is_disposable = _DISPOSABLE.fullmatch("" if is_top else folder.name)
            if folder in known or is_disposable or (markers and is_untouched_checkout(folder)):
                folders.clear()
            elif not all(self.owns(folder / marker) for marker in markers):
                found.append(folder / ".git" if is_top else folder)
                folders[:] = set(folders) - markers if is_top else ()
        return found

    def _recorded(self) -> Iterator[str]:
        for record in self._environment.conda.values():
            yield from record.fields["files"]
        for folder in self._site_folders:
            base = os.path.relpath(folder, self._prefix)
            for package in self._environment.packages_in(folder).values():
                for name in package.listed_files or _modules_of(package):
                    path = os.path.normpath(os.path.join(base, name))
                    yield os.path.relpath(path, self._prefix) if os.path.isabs(path) else path


def _modules_of(package: InstalledPackage) -> list[str]:
    """Guess a package's files, since the oldest installers list at most its modules."""
    listed = text_or_empty(package.metadata / "top_level.txt").split()
    modules = listed or [package.metadata.name.split("-")[0]]
    return [name + suffix for name in modules for suffix in ("", ".py")]


def _has_user_data(path: Path) -> bool:
    """Return whether anything but caches, bytecode and empty folders would be lost with it."""
    if _DISPOSABLE.fullmatch(path.name):
        return False
    if path.is_symlink() or not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
        return True
    is_cache = (path / "CACHEDIR.TAG").exists() and not (path / "pyvenv.cfg").exists()
    return not is_cache and any(map(_has_user_data, path.iterdir()))


def _is_installed_script(path: Path) -> bool:
    """Return whether a script has the mark of `setup.py install`, which keeps no list of them."""
    return path.is_file() and path.stat().st_size < 4096 and "EASY-INSTALL" in text_or_empty(path)
