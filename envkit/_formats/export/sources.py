"""Packages that came from a folder, a repository or a URL, and whether a teammate can have them."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from envkit._base import processes
from envkit._base.files import local_path
from envkit._model.packages import PipPackage


def made_portable(package: PipPackage, export: Path) -> tuple[PipPackage | None, str | None]:
    """Return the package as a teammate can have it, if at all, and a warning if that differs."""
    source = local_path(package.url)
    if source is None:
        return package, None
    if not str(package.url).startswith("git+") and _is_shipped_with(source, export):
        return package, None
    if published := _published(source):
        warning = (
            f"{package.name} is a checkout. The export takes its last commit from {published}."
        )
        return replace(package, url=published, editable=False, hashes=()), warning
    return None, (
        f"{package.name} was installed from {source}, which a teammate does not have, so it is "
        "left out. Put it in the same repository as the export, or push it."
    )


def _is_shipped_with(source: Path, export: Path) -> bool:
    source, export = source.resolve(), export.resolve()
    common = Path(os.path.commonpath([source, export])) if source.drive == export.drive else None
    if common is None or not source.exists() or Path.home().resolve().is_relative_to(common):
        return False
    inside_home = [
        folder for folder in (common, *common.parents) if not Path.home().is_relative_to(folder)
    ]
    return common in (source, export) or any((folder / ".git").exists() for folder in inside_home)


def _published(source: Path) -> str | None:
    """Return a checkout's address and commit, if a remote has that commit."""

    def git(*arguments: str) -> str:
        result = processes.run(["git", "-C", source, *arguments])
        return "" if result.status else result.stdout.strip()

    if not (shutil.which("git") and source.is_dir() and git("ls-files", ".")):
        return None
    branches = git("for-each-ref", "--contains=HEAD", "--format=%(refname:strip=2)", "refs/remotes")
    url = git("remote", "get-url", "--", branches.split("/")[0]) if branches else ""
    if "://" not in url and ":" in url[2:]:
        url = f"ssh://{url.replace(':', '/', 1)}"
    if "://" not in url or url.startswith("file:"):
        return None
    folder = git("rev-parse", "--show-prefix").rstrip("/")
    return f"git+{url}@{git('rev-parse', 'HEAD')}" + (f"#subdirectory={folder}" if folder else "")
