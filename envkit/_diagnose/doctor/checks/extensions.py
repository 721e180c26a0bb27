"""Checks that compiled extensions suit the framework and the GPU, and that nvcc does too."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envkit._base.files import local_path
from envkit._base.findings import Finding
from envkit._base.prefix import CUDA_HOME, NVCC
from envkit._base.progress import some_of
from envkit._base.remedies import AddCompilers, Rebuild
from envkit._diagnose.doctor.examination import Examination, fix_command, pip_command
from envkit._inspect.environment import InstalledPackage
from envkit._inspect.extensions import (
    ExtensionBinary,
    extension_binaries,
    is_built_by_envkit,
    lacking_in_torch,
)
from envkit._inspect.frameworks import InstalledFramework
from envkit._inspect.origins import origin_of
from envkit._inspect.toolkits import toolkits_on_machine
from envkit._inspect.versions import toolkit_of
from envkit._model.catalog import Catalog
from envkit._model.extensions import extension_data
from envkit._model.packages import PipPackage
from envkit._model.releases import Kernels, Recipe
from envkit._model.stack import OLDEST_PYTHON, Stack, StackRequest
from envkit._plan import fit
from envkit._plan.compilers import NoCompilers, choose_compilers, nvcc_suits
from envkit._plan.stack import toolkit_at


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    """Find the extensions that cannot work, going by their files alone, and a missing nvcc."""
    frameworks = (*examination.gpu_frameworks, *examination.cpu_frameworks)
    torch = next((framework for framework in frameworks if framework.package.name == "torch"), None)
    for package in examination.environment.packages.values() if torch else ():
        assert torch
        if catalog.companion_named(package.name):
            continue  # which is to be replaced, and not compiled
        binaries = extension_binaries(package)
        if fault := next(_faults(examination, torch, binaries), None) if binaries else None:
            source, nvcc = source_of(package), suitable_nvcc(examination)
            obstacle = None if nvcc else _why_no_compilers(catalog, examination)
            reason, evidence = f"{package} {fault[0]}", fault[1]
            yield Finding(
                code="extension-abi-mismatch",
                message=f"{reason}.",
                evidence=evidence,
                fix=_how_to_rebuild(examination, source, nvcc, obstacle),
                remedy=Rebuild(package.name, reason) if source and not obstacle else None,
            )
    if examination.manifest and examination.manifest.has_compilers:
        yield from _nvcc_findings(catalog, examination)


def _faults(
    examination: Examination, torch: InstalledFramework, binaries: list[ExtensionBinary]
) -> Iterator[tuple[str, str]]:
    if lacking := lacking_in_torch(binaries, torch.package):
        yield "was built for another PyTorch", f"{torch.package} lacks {some_of(lacking, 1)}"
    for binary in binaries if torch.cuda else ():
        assert torch.cuda
        runtime = re.search(r"libcudart\.so\.(\d+)", " ".join(binary.needed))
        if runtime and int(runtime[1]) != torch.cuda.major:
            built = f"was built for CUDA {runtime[1]}, and {torch.package} for CUDA {torch.cuda}"
            yield built, str(binary.path)
        for gpu in examination.machine.gpus:
            # Some of a library's kernels may be meant for certain GPUs only.
            groups = binary.kernels
            if groups and all(fit.group_fit(kernels, gpu) == "unsupported" for kernels in groups):
                yield f"has no kernels for {gpu}", f"{binary.path} has {_targets(groups[0])}"


def _targets(kernels: Kernels) -> str:
    ptx = (f"PTX for {target.capability}" for target in kernels.ptx)
    return ", ".join([*(f"code for {code}" for code in kernels.machine_code), *ptx])


def source_of(package: InstalledPackage) -> PipPackage | None:
    """Return where an extension can be built from. Its name on an index may be a stranger's."""
    origin = replace(origin_of(package), version=package.version.public, build_need="nvcc")
    if origin.url and not origin.filename.endswith(".whl"):
        path = local_path(origin.url)
        return origin if path is None or origin.url.startswith("git+") or path.exists() else None
    is_known = extension_data().is_known(package.name, package.version, None)
    # Every pip that writes this file also records an origin that is not an index.
    is_from_index = not origin.url and (package.metadata / "REQUESTED").exists()
    if is_known or is_built_by_envkit(package) or (is_from_index and not package.version.local):
        return replace(origin, url=None)
    return None


def _how_to_rebuild(
    examination: Examination,
    source: PipPackage | None,
    nvcc: Version | None,
    obstacle: NoCompilers | None,
) -> str:
    if source and not obstacle:
        return fix_command(examination)
    target = (source.url or source.requirement) if source else "SOURCE"
    options = ("--no-build-isolation", "--no-cache-dir", "--no-deps", "--force-reinstall")
    editable = ["-e"] if source and source.editable else []
    pip = pip_command(examination, "install", *options, *editable, target)
    if obstacle:
        return f"{obstacle.message}\nWith an nvcc of the framework's CUDA in CUDA_HOME: {pip}"
    first = "" if nvcc else f"{fix_command(examination)} --compilers\n"
    return f"{first}Delete the `build` folder in its source, and build it again: {pip}"


def installed_stack(catalog: Catalog, examination: Examination) -> Stack:
    """Return the GPU frameworks as they are installed, for choosing compilers that suit them."""
    environment, installed = examination.environment, examination.gpu_frameworks
    releases = (framework.release for framework in installed)
    return Stack(
        recipes=tuple(Recipe(release.recipe, release) for release in releases),
        machine=examination.machine,
        request=StackRequest(venv=not environment.is_conda),
        python=environment.python or OLDEST_PYTHON,
        toolkit=toolkit_at(catalog, installed[0].cuda) if installed else None,
    )


def suitable_nvcc(examination: Examination) -> Version | None:
    """Return the version of the nvcc that the hooks offer, if it runs and suits the framework."""
    if not (examination.manifest and examination.manifest.has_compilers):
        return None
    return _if_suitable(examination.environment.prefix / NVCC, examination)


def _if_suitable(nvcc: Path, examination: Examination) -> Version | None:
    cuda = next((installed.cuda for installed in examination.gpu_frameworks), None)
    version = toolkit_of(nvcc) if os.path.isfile(nvcc) else None
    return version if version and cuda and nvcc_suits(version, cuda) else None


def _why_no_compilers(catalog: Catalog, examination: Examination) -> NoCompilers | None:
    """Return the reason, if `fix` can add no compilers."""
    try:
        stack = installed_stack(catalog, examination)
        choose_compilers(catalog, stack, lambda: toolkits_on_machine(examination.search))
    except NoCompilers as error:
        return error
    return None


def _nvcc_findings(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    prefix = examination.environment.prefix
    for installed in examination.gpu_frameworks[:1]:
        stack = f"{installed.package} with CUDA {installed.cuda}"
        home = examination.activation.variables.get("CUDA_HOME")
        if not suitable_nvcc(examination):
            obstacle = _why_no_compilers(catalog, examination)
            yield Finding(
                code="nvcc-missing",
                severity="warning",
                message=f"The environment is meant to compile, but has no nvcc that suits {stack}.",
                evidence=str(prefix / NVCC),
                fix=obstacle.next_step if obstacle else fix_command(examination),
                remedy=None if obstacle else AddCompilers(),
            )
        elif (
            home
            and Path(home.value) != prefix / CUDA_HOME
            and not _if_suitable(Path(home.value, NVCC), examination)
        ):
            yield Finding(
                code="nvcc-missing",
                severity="warning",
                message=f"CUDA_HOME hides the environment's nvcc, and has none that suits {stack}.",
                evidence=f"CUDA_HOME={home.value}, from {home.origin}",
                fix="Unset it there, and activate the environment again.",
            )
