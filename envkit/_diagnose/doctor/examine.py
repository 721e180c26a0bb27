"""The reader of an environment and its surroundings. It writes, imports and downloads nothing."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from envkit._base.prefix import python_folders
from envkit._base.text import read_text
from envkit._diagnose.doctor import loader, providers, xla
from envkit._diagnose.doctor.activation import layout_links, read_activation
from envkit._diagnose.doctor.examination import (
    Activation,
    Examination,
    ImportContext,
    PathEntry,
    Runtime,
)
from envkit._diagnose.doctor.xla_flags import names_a_file
from envkit._inspect.environment import InstalledEnvironment, InstalledPackage, SiteKind, inspect
from envkit._inspect.frameworks import installed_frameworks
from envkit._inspect.libraries import library_folders
from envkit._inspect.machine import detect_machine
from envkit._inspect.versions import cuda_file
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Manifest
from envkit._model.machine import Machine
from envkit._model.target import SearchPaths

# ssh, git, curl and the shells load these.
_SYSTEM_LIBRARIES = ("libssl.so.*", "libcrypto.so.*", "libtinfo.so.*", "libcurl.so.*")


def examine(
    prefix: Path,
    machine: Machine | None = None,
    search: SearchPaths = SearchPaths(),
    *,
    assumed_manifest: Manifest | None = None,
) -> Examination:
    """Read what the checks need to know about an environment.

    `machine` replaces this machine. `assumed_manifest` is taken with its hooks enabled.
    """
    environment = inspect(prefix)
    manifest = assumed_manifest or environment.manifest
    activation = read_activation(environment, manifest, assume_hooks=bool(assumed_manifest))
    packages = _importable_packages(environment, activation)
    frameworks = installed_frameworks(bundled_catalog(), environment, packages)
    folders = library_folders(search)
    flags_file = _flags_file(activation)
    flags = activation.value("XLA_FLAGS") if flags_file is None else flags_file
    offered = [*(activation.links or layout_links(environment, manifest or Manifest())).values()]
    contexts = [
        ImportContext(installed, environment, activation, packages, search)
        for installed in frameworks
        if installed.cuda
    ]
    return Examination(
        environment=environment,
        machine=replace(machine or detect_machine(), platform=environment.platform),
        is_local=machine is None,
        manifest=manifest,
        activation=activation,
        packages=packages,
        shadowed={
            name: package
            for name, package in environment.packages.items()
            if packages[name].site != "environment"
        },
        orphaned=_orphaned(environment),
        runtimes=tuple(_runtime(context, flags, offered, folders) for context in contexts),
        cpu_frameworks=tuple(installed for installed in frameworks if not installed.cuda),
        flags_file=flags_file,
        conda_lib_entries=_conda_lib_entries(activation),
        search=search,
    )


def _runtime(
    context: ImportContext, flags: str, offered: Sequence[Path], folders: Sequence[Path]
) -> Runtime:
    installed, environment, packages = context.installed, context.environment, context.packages
    libraries = loader.load(context)
    libdevice, ptxas = xla.find_tools(context, flags) if installed.release.has_xla else (None, None)
    sought = {*libraries, xla.LIBDEVICE.name, xla.ptxas_name(environment)}
    outside = [folder for folder in folders if not environment.holds(folder)]
    is_complete = all(lib.is_usable or lib.name in loader.DRIVERS for lib in libraries.values())
    own_folders = dict.fromkeys(path.parent for path in offered)
    return Runtime(
        installed=installed,
        libraries=libraries,
        libdevice=libdevice,
        ptxas=ptxas,
        own={path.name: cuda_file(path, packages) for path in offered if path.name in sought},
        on_machine=providers.fallback_libraries(context, libraries, outside),
        other_toolkits={} if is_complete else providers.toolkits_among([*own_folders, *outside]),
    )


def _flags_file(activation: Activation) -> str | None:
    value = activation.value("XLA_FLAGS")
    return read_text(Path(value)) if names_a_file(value) and os.path.isfile(value) else None


def _orphaned(environment: InstalledEnvironment) -> tuple[InstalledPackage, ...]:
    found: list[InstalledPackage] = []
    for folder in python_folders(environment.prefix).values():
        packages = {} if folder == environment.site_packages else environment.packages_in(folder)
        found += [packages[name] for _, name in bundled_catalog().find_frameworks(packages)]
    return tuple(found)


def _conda_lib_entries(activation: Activation) -> dict[PathEntry, tuple[str, ...]]:
    """Return the entries of LD_LIBRARY_PATH that are a conda environment's whole `lib`."""
    found = {}
    for entry in activation.paths["LD_LIBRARY_PATH"]:
        folder = Path(entry.folder)
        if folder.name == "lib" and os.path.isdir(folder.parent / "conda-meta"):
            matches = (sorted(folder.glob(pattern)) for pattern in _SYSTEM_LIBRARIES)
            found[entry] = tuple(paths[0].name for paths in matches if paths)
    return found


def _importable_packages(
    environment: InstalledEnvironment, activation: Activation
) -> dict[str, InstalledPackage]:
    packages: dict[str, InstalledPackage] = {}
    for kind, folder in _sys_path(environment, activation):
        packages = environment.packages_in(folder, kind) | packages
    return packages


def _sys_path(
    environment: InstalledEnvironment, activation: Activation
) -> Iterator[tuple[SiteKind, Path]]:
    own = environment.site_packages
    for entry in activation.paths["PYTHONPATH"]:
        if os.path.isabs(entry.folder):
            yield "environment" if Path(entry.folder) == own else "PYTHONPATH", Path(entry.folder)
    # A virtual environment comes before the user's folder, and a conda environment after it.
    if own and not environment.is_conda:
        yield "environment", own
    if environment.system_sites is not None and not activation.value("PYTHONNOUSERSITE"):
        yield "user", _user_site(environment, activation)
    if own and environment.is_conda:
        yield "environment", own
    for folder in environment.system_sites or ():
        yield "system", folder


def _user_site(environment: InstalledEnvironment, activation: Activation) -> Path:
    base, python = activation.value("PYTHONUSERBASE"), str(environment.python)
    if environment.is_windows:
        root = Path(base or Path(os.getenv("APPDATA") or Path.home(), "Python"))
        return root / f"Python{python.replace('.', '')}" / "site-packages"
    return Path(base or Path.home() / ".local", "lib", f"python{python}", "site-packages")
