"""Installing a lock into a scratch folder, so that a prefix changes only once all has arrived."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from envkit._base.files import write_file
from envkit._base.prefix import bin_of, python_folders, site_packages_of
from envkit._base.progress import Progress
from envkit._base.settings.settings import Settings
from envkit._base.versions import minor_of, parse_version
from envkit._formats.hooks import hook_script
from envkit._inspect.environment import CondaRecord, InstalledEnvironment, InstalledPackage
from envkit._model.graph import closure
from envkit._model.packages import Lock
from envkit._solve.engines.embedded import EmbeddedEngine
from envkit._solve.engines.pip import install_pip_half

if TYPE_CHECKING:
    from envkit._install.extensions import InstalledExtension


@dataclass
class Staged:
    """Files that are ready to be moved into a prefix, and the packages that they replace."""

    new: dict[Path, Path] = field(default_factory=dict)  # by destination
    receipts: list[Path] = field(default_factory=list)  # each new package's metadata
    packages: dict[str, InstalledPackage] = field(default_factory=dict)  # Python's, by name
    builds: "list[InstalledExtension]" = field(default_factory=list)
    old_conda: list[CondaRecord] = field(default_factory=list)
    old_pip: list[InstalledPackage] = field(default_factory=list)

    def add_folder(self, folder: Path, prefix: Path) -> None:
        """Add a scratch folder's files and links."""
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in folders + files):
                if path != folder / ".lock" and (path.is_symlink() or path.is_file()):
                    self.new[prefix / path.relative_to(folder)] = path

    def old_files(self, environment: InstalledEnvironment) -> set[Path]:
        """Return the files of the packages that go, less those that a staying package lists too."""
        old = {path for package in self.old_pip for path in environment.files_of(package)}
        old.update(path for record in self.old_conda for path in (*record.files, record.path))
        names = {path.name for path in old}
        for package in environment.packages.values() if old else ():
            if package not in self.old_pip and package.metadata / "RECORD" not in old:
                listed = (name for name in package.listed_files if os.path.basename(name) in names)
                old.difference_update(package.metadata.parent / name for name in listed)
        return old


def stage(
    lock: Lock,
    environment: InstalledEnvironment,
    folder: Path,
    settings: Settings,
    progress: Progress,
) -> Staged:
    """Install a lock under `folder`, as it is to be. Only an editable build goes straight in."""
    staged, prefix, conda, pip = Staged(), environment.prefix, folder / "conda", folder / "pip"
    if not (lock.conda or lock.pip or lock.left_to_pip):
        return staged
    python = parse_version(lock.version_of("python"))
    is_new_python = python and minor_of(python) != environment.python
    with settings.cache.in_use():
        if lock.conda:
            conda.mkdir()
            beside = _python_for(lock, environment, runs=bool(is_new_python))
            EmbeddedEngine(settings).stage(lock, beside, conda, prefix, progress)
            _collect_conda(staged, lock, conda, environment)
        for package in lock.built_last:
            from envkit._install.extensions import install_extension  # slow to import

            staged.builds.append(install_extension(package, prefix, settings, progress, pip))
        home = conda if is_new_python else prefix
        wheels = lock.without_extensions()
        install_pip_half(
            wheels, home, settings, progress, installed_python=environment.python, into=pip
        )
    if pip.exists():
        _point_scripts_at(prefix, home, bin_of(pip).glob("*") if is_new_python else ())
        _collect_pip(staged, pip, environment)
    return staged


def _python_for(lock: Lock, environment: InstalledEnvironment, *, runs: bool) -> Lock:
    """Return the Python that noarch packages are linked for, and if it `runs` all that it needs."""
    # An export's lock gives no dependencies, so any of its noarch packages may be for Python.
    is_needed = any(
        package.is_python_package or "/noarch/" in package.url for package in lock.conda
    )
    if not (runs or is_needed):
        return Lock(platform=lock.platform)
    records = {name: record.package for name, record in environment.conda.items()}
    depends_of = {name: package.record.get("depends", ()) for name, package in records.items()}
    for package in lock.conda:
        records[package.name] = package
        if "depends" in package.record:
            depends_of[package.name] = package.record["depends"]
    needs = {
        name: [spec.split()[0] for spec in depends_of.get(name, ()) if runs] for name in records
    }
    needed = closure(["python"], needs)
    return replace(lock, conda=tuple(records[name] for name in sorted(needed)))


def _point_scripts_at(prefix: Path, home: Path, scripts: Iterable[Path]) -> None:
    """uv has written the scratch Python's path into the scripts."""
    for script in scripts:
        old = script.read_bytes()
        new = hook_script("relocate.py")["moved_script"](old, bytes(home), bytes(prefix))
        if new != old:
            write_file(script, new)


def _collect_pip(staged: Staged, folder: Path, environment: InstalledEnvironment) -> None:
    site_packages, installed = site_packages_of(folder), environment.packages
    for name, package in environment.packages_in(site_packages).items():
        staged.packages[name] = package
        staged.receipts.append(environment.prefix / package.metadata.relative_to(folder))
        staged.old_pip += [installed[name]] if name in installed else []
    staged.add_folder(folder, environment.prefix)


def _collect_conda(
    staged: Staged, lock: Lock, folder: Path, environment: InstalledEnvironment
) -> None:
    prefix = environment.prefix
    for site_packages in python_folders(folder).values():
        staged.packages |= environment.packages_in(site_packages)
    for package in lock.conda:
        receipt = Path("conda-meta", f"{package.stem}.json")
        record = json.loads((folder / receipt).read_bytes())
        staged.new |= {prefix / name: folder / name for name in (*record["files"], receipt)}
        staged.receipts.append(prefix / receipt)
        if old := environment.conda.get(package.name):
            staged.old_conda.append(old)
