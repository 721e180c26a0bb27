"""The files on this machine, and the packages, that can provide what a framework lacks."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._diagnose.doctor.examination import Examination, ImportContext, Library, Runtime
from envkit._diagnose.doctor.loader import DRIVERS, LIBSTDCXX, ZLIBS, companions_with_libraries
from envkit._diagnose.doctor.xla import LIBDEVICE, ptxas_name
from envkit._inspect.binaries import read_elf
from envkit._inspect.environment import InstalledEnvironment
from envkit._inspect.frameworks import InstalledFramework
from envkit._inspect.libraries import (
    find_libraries,
    folders_for,
    is_cuda_library,
    toolkits_in,
)
from envkit._inspect.machine import with_libcuda
from envkit._inspect.versions import CudaFile, cuda_file
from envkit._model.catalog import Catalog
from envkit._model.machine import Machine
from envkit._model.packages import Extras, Pin
from envkit._model.releases import Recipe, component_of, component_with, stem_of
from envkit._model.stack import Stack, StackRequest
from envkit._plan.packages import make_plan
from envkit._plan.sharing import accepts_cudnn
from envkit._plan.stack import choose_stack

_CONDA_PACKAGES = {
    "libz.so.1": "libzlib",
    "zlibwapi.dll": "libzlib-wapi",
    LIBSTDCXX: "libstdcxx-ng",
}


def is_cudnn_too_old(installed: InstalledFramework, cudnn: CudaFile | None) -> bool:
    """Return whether the framework rejects this cuDNN. One of unknown version is accepted."""
    if not (cudnn and cudnn.version and installed.opens):
        return False  # PyTorch opens none, as it links the cuDNN that it needs.
    return not accepts_cudnn(installed.release, cudnn.version)


def fallback_libraries(
    context: ImportContext, loaded: Mapping[str, Library], folders: Sequence[Path]
) -> dict[str, CudaFile]:
    """Find files on the machine that can replace those the framework cannot load."""
    installed, environment, packages = context.installed, context.environment, context.packages
    assert installed.cuda

    def suits(path: Path) -> bool:
        is_cudnn = stem_of(path.name) == "cudnn"
        return not (is_cudnn and is_cudnn_too_old(installed, cuda_file(path, packages)))

    wanted = [name for name in loaded if is_cuda_library(name) or name in ZLIBS]
    missing = [
        name
        for name in wanted
        if not ((file := loaded[name].file) and loaded[name].is_usable and suits(file.path))
    ]
    found: dict[str, Path] = {}
    if missing:
        # A library goes with those that it needs: one version's cuBLAS with its own cuBLASLt.
        missing[:0] = filter(None, (loaded[name].needed_by for name in missing))
        own = environment.prefix / ("Library/bin" if environment.is_windows else "lib")
        found |= find_libraries([name for name in missing if name in ZLIBS], [own]).found
        found = find_libraries(missing, folders_for(installed.cuda, folders), suits).found | found

    usable = [lib.file.path for lib in loaded.values() if lib.file and lib.is_usable]
    for path in (*found.values(), *usable):
        if stem_of(path.name) == "cudart" and not environment.holds(path):
            found = _tools_beside(path, environment) | found
    if (cxx := loaded.get(LIBSTDCXX)) and cxx.missing_versions:
        newer = read_elf(path := environment.prefix / "lib" / LIBSTDCXX)
        if newer and newer.defines >= {version for version, _ in cxx.missing_versions}:
            found[LIBSTDCXX] = path
    return {name: cuda_file(path, packages) for name, path in found.items()}


def _tools_beside(runtime: Path, environment: InstalledEnvironment) -> dict[str, Path]:
    """Return libdevice and ptxas from the toolkit that holds this libcudart."""
    for root in Path(os.path.realpath(runtime)).parents[1:4]:  # above lib64 or targets/*/lib
        if (root / LIBDEVICE).is_file():
            tools = (root / LIBDEVICE, root / "bin" / ptxas_name(environment))
            return {path.name: path for path in tools if path.is_file()}
    return {}


def toolkits_among(folders: Sequence[Path]) -> dict[Version, Path]:
    """Return the first of the folders that holds each version of CUDA."""
    return {version: folder for folder in reversed(folders) for version in toolkits_in(folder)}


@dataclass
class Providers:
    """The packages that provide some files, and the files that no package provides."""

    conda: dict[str, Pin] = field(default_factory=dict)
    pip: dict[str, Pin] = field(default_factory=dict)
    unavailable: list[str] = field(default_factory=list)


def packages_providing(
    catalog: Catalog,
    examination: Examination,
    runtime: Runtime,
    names: Iterable[str],
    *,
    more_channels: bool = False,
) -> Providers:
    """Choose packages for the files as `create` would. CUDA 8 and 9 need `more_channels`."""
    installed, environment = runtime.installed, examination.environment
    conda: dict[str, Pin] = {}
    wheels: dict[str, Pin] = {}
    if stack := stack_for(catalog, examination, runtime):
        plan = make_plan(stack, Extras())
        wheels = {component_of(pin.name): pin for pin in plan.pip}
        if environment.is_conda and (more_channels or stack.source != "elsewhere"):
            conda = {pin.name: pin for pin in plan.conda}
    declared = {component_of(wheel.name): wheel for wheel in installed.gpu_requires}

    result = Providers()
    for name in names:
        component = component_with(name)
        package = "cudnn" if component == "cudnn" else "cudatoolkit"
        if name in _CONDA_PACKAGES and environment.is_conda:
            result.conda[name] = _upgrade_pin(_CONDA_PACKAGES[name], name, examination)
        elif wheel := _wheel(component, wheels.get(component), declared.get(component), runtime):
            result.pip[wheel.name] = wheel
        elif package in conda and name not in _CONDA_PACKAGES and component != "cuda-nvcc":
            result.conda[package] = conda[package]
            # A cuDNN build is for one toolkit.
            if "cudnn" in conda and "cudnn" in environment.conda:
                result.conda["cudnn"] = conda["cudnn"]
        else:
            result.unavailable.append(name)
    if any(component_of(name) == "cuda-runtime" for name in result.pip):
        # With no toolkit at all, add the parts that are opened only later, such as NVRTC and NCCL.
        for component, pin in wheels.items():
            wheel = _wheel(component, pin, declared.get(component), runtime)
            is_nvidia = wheel and wheel.name.startswith("nvidia-")
            if wheel and is_nvidia and wheel.name not in examination.packages:
                result.pip.setdefault(wheel.name, wheel)
    return result


def machine_for(examination: Examination, runtime: Runtime) -> Machine:
    """Return the machine with the environment's libcuda, which may come from cuda-compat."""
    library = runtime.libraries.get(DRIVERS[0])
    if examination.is_local and library and library.file and not library.is_stub:
        return with_libcuda(examination.machine, library.file.real)
    return examination.machine


def stack_for(catalog: Catalog, examination: Examination, runtime: Runtime) -> Stack | None:
    """Return the stack that `create` would choose for the installed release."""
    release = runtime.installed.release
    if runtime.installed.toolkit is None:
        return None
    recipe, machine = Recipe(release.recipe, release), machine_for(examination, runtime)
    loading = {known.name for known in companions_with_libraries(catalog, examination.packages)}
    # Nothing is to come from a maker's index, so it does not matter whether that is allowed.
    request = StackRequest(companions=frozenset(loading), vendor_indexes=True)
    try:
        venv = not examination.environment.is_conda
        return choose_stack(catalog, recipe, machine, replace(request, venv=venv))
    except UsageError:  # Its libraries are not published as wheels, but ptxas is.
        return choose_stack(catalog, recipe, machine, request)


def _wheel(
    component: str, chosen: Pin | None, declared: Requirement | None, runtime: Runtime
) -> Pin | None:
    """Prefer the framework's own requirement, unless envkit's choice also allows for the GPU."""
    if chosen and declared and component == "cudnn":
        version = Version(chosen.spec.rpartition("=")[2])
        declared = None if version in declared.specifier else declared
    if declared and not (chosen and component == "cuda-nvcc"):
        return Pin(
            f"{declared.name}{declared.specifier}", f"{runtime.installed.release} asks for it"
        )
    if chosen and component == "nvjitlink":  # It must be as new as the libraries that call it.
        return Pin(chosen.spec.replace("==", ">="), chosen.reason)
    return chosen


def _upgrade_pin(package: str, library: str, examination: Examination) -> Pin:
    record = examination.environment.conda.get(package)
    return Pin(f"{package} >{record.version}" if record else package, f"it has {library}")
