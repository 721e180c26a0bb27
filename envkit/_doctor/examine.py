"""Reading an environment and its surroundings. Nothing is written, imported or downloaded."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from envkit._doctor import compiler, loader, spares
from envkit._doctor.activation import read_activation
from envkit._doctor.builds import DISTRIBUTIONS, find_builds
from envkit._doctor.environment import read_environment
from envkit._doctor.layout import layout_links
from envkit._doctor.model import (
    Activation,
    Build,
    Entry,
    Environment,
    Examination,
    Package,
    Runtime,
)
from envkit._doctor.packages import importable_packages, own_packages, packages_in
from envkit._doctor.versions import describe
from envkit._doctor.xla_flags import names_a_file
from envkit._machine.libraries import library_folders
from envkit._machine.model import Machine
from envkit._prefix.manifest import Manifest, read_manifest
from envkit._prefix.paths import python_folders
from envkit._recipes.catalog import bundled_catalog
from envkit._text import read_text

# Those that ssh, git, curl and the shells load.
_SYSTEM_LIBRARIES = ("libssl.so.*", "libcrypto.so.*", "libtinfo.so.*", "libcurl.so.*")


def examine(
    prefix: Path,
    machine: Machine | None = None,
    cuda_roots: Sequence[str] = (),
    *,
    supposing: Manifest | None = None,
) -> Examination:
    """`machine` describes another than this. `supposing` asks how it would be with hooks on."""
    environment = read_environment(prefix)
    manifest = supposing or read_manifest(prefix)
    activation = read_activation(environment, manifest, assume_hooks=bool(supposing))
    packages = importable_packages(environment, activation)
    builds = find_builds(bundled_catalog(), environment, packages)
    folders = library_folders(cuda_roots)
    flags_file = _flags_file(activation)
    flags = activation.value("XLA_FLAGS") if flags_file is None else flags_file
    offered = [*(activation.links or layout_links(environment, manifest or Manifest())).values()]
    return Examination(
        environment=environment,
        machine=replace(machine or _this_machine(), platform=environment.platform),
        is_local=machine is None,
        manifest=manifest,
        activation=activation,
        packages=packages,
        shadowed={
            name: package
            for name, package in own_packages(environment).items()
            if packages[name].site != "environment"
        },
        stranded=_stranded(environment),
        runtimes=tuple(
            _runtime(build, environment, activation, flags, packages, offered, folders)
            for build in builds
            if build.cuda
        ),
        cpu_builds=tuple(build for build in builds if not build.cuda),
        flags_file=flags_file,
        whole_lib_folders=_whole_lib_folders(activation),
        cuda_roots=tuple(cuda_roots),
    )


def _this_machine() -> Machine:
    from envkit._machine.detect import detect_machine

    return detect_machine()


def _runtime(
    build: Build,
    environment: Environment,
    activation: Activation,
    flags: str,
    packages: Mapping[str, Package],
    offered: Sequence[Path],
    folders: Sequence[Path],
) -> Runtime:
    libraries = loader.load(build, environment, activation, packages)
    libdevice = ptxas = None
    if build.release.has_xla:
        libdevice, ptxas = compiler.find_tools(build, environment, activation, flags, packages)
    sought = {*libraries, compiler.LIBDEVICE.name, compiler.ptxas_name(environment)}
    outside = [each for each in folders if not environment.holds(each)]
    is_complete = all(each.is_usable or each.name in loader.DRIVERS for each in libraries.values())
    own_folders = dict.fromkeys(path.parent for path in offered)
    return Runtime(
        build=build,
        libraries=libraries,
        libdevice=libdevice,
        ptxas=ptxas,
        own={path.name: describe(path, packages) for path in offered if path.name in sought},
        on_machine=spares.find_spares(build, environment, libraries, outside, packages),
        other_toolkits={} if is_complete else spares.toolkits_among([*own_folders, *outside]),
    )


def _flags_file(activation: Activation) -> str | None:
    value = activation.value("XLA_FLAGS")
    return read_text(Path(value)) if names_a_file(value) and os.path.isfile(value) else None


def _stranded(environment: Environment) -> tuple[Package, ...]:
    return tuple(
        package
        for folder in python_folders(environment.prefix).values()
        if folder != environment.site_packages
        for package in packages_in(folder, "environment", environment).values()
        if any(package.name in names for names in DISTRIBUTIONS.values())
    )


def _whole_lib_folders(activation: Activation) -> dict[Entry, tuple[str, ...]]:
    """The entries of LD_LIBRARY_PATH that are all of a conda environment's `lib`."""
    found = {}
    for entry in activation.paths["LD_LIBRARY_PATH"]:
        folder = Path(entry.folder)
        if folder.name == "lib" and os.path.isdir(folder.parent / "conda-meta"):
            matches = (sorted(folder.glob(pattern)) for pattern in _SYSTEM_LIBRARIES)
            found[entry] = tuple(paths[0].name for paths in matches if paths)
    return found
