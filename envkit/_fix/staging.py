"""Installing packages into a scratch folder, so that nothing changes until all have arrived."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from envkit._doctor.model import Environment
from envkit._doctor.packages import own_packages, packages_in
from envkit._engines.conda_meta import history_heading
from envkit._engines.embedded import EmbeddedEngine
from envkit._engines.pip import install_with_pip
from envkit._engines.uv import Uv
from envkit._errors import EnvkitError
from envkit._fix.contents import conda_files, package_files
from envkit._lock.model import Lock
from envkit._progress import Progress
from envkit._redact import redact
from envkit._settings.settings import Settings


@dataclass
class Staged:
    new: dict[Path, Path] = field(default_factory=dict)  # by destination
    old: list[Path] = field(default_factory=list)  # the files of the packages that they replace
    receipts: list[Path] = field(default_factory=list)  # each new package's metadata
    history: str = ""


def stage(
    lock: Lock, environment: Environment, folder: Path, settings: Settings, progress: Progress
) -> Staged:
    staged = Staged()
    if lock.conda:
        (folder / "conda").mkdir()
        only_conda = replace(lock, pip=(), left_to_pip=())
        EmbeddedEngine(settings).install(only_conda, folder / "conda", [], progress)
        _take_conda(staged, lock, folder / "conda", environment)
    if lock.pip:
        Uv(settings).install(lock.pip, environment.prefix, progress, into=folder / "pip")
    elif lock.left_to_pip:
        apart = ["--no-deps", "--ignore-installed", f"--prefix={folder / 'pip'}"]
        install_with_pip(lock, environment.prefix, settings, progress, apart)
    _take_pip(staged, folder / "pip", environment)
    return staged


def _take_pip(staged: Staged, folder: Path, environment: Environment) -> None:
    assert environment.site_packages
    site_packages = folder / environment.site_packages.relative_to(environment.prefix)
    installed = own_packages(environment)
    for name, package in packages_in(site_packages, "environment", environment).items():
        staged.receipts.append(environment.site_packages / package.metadata.name)
        staged.old += package_files(installed[name], environment) if name in installed else []
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if path != folder / ".lock":
                staged.new[environment.prefix / path.relative_to(folder)] = path


def _take_conda(staged: Staged, lock: Lock, folder: Path, environment: Environment) -> None:
    prefix = environment.prefix
    history = [history_heading("fix")]
    for package in lock.conda:
        receipt = Path("conda-meta", f"{package.stem}.json")
        record = json.loads((folder / receipt).read_bytes())
        if any("prefix_placeholder" in each for each in record["paths_data"]["paths"]):
            raise EnvkitError(
                f"{package.stem} records where it is installed, so envkit could not take it back.",
                f"Install it with `conda install {package.name}={package.version}`, and run the "
                "command again.",
            )
        staged.new |= {prefix / name: folder / name for name in (*record["files"], receipt)}
        staged.receipts.append(prefix / receipt)
        channel = redact(package.url).rpartition("/")[0]
        if old := environment.conda.get(package.name):
            staged.old += [*conda_files(old, prefix), old.path]
            history.append(f"-{channel}::{old.path.stem}")
        history.append(f"+{channel}::{package.stem}")
    staged.history = "\n".join(history) + "\n"
