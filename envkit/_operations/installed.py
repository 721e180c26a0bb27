"""Describing an installed environment as a resolved one, so that it can be exported."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.files import local_path
from envkit._base.prefix import CONSTRAINTS, LAYOUT, PINNED, bin_of, python_of
from envkit._base.text import text_or_empty
from envkit._base.versions import minor_of
from envkit._inspect.environment import InstalledEnvironment, inspect
from envkit._inspect.extensions import extension_binaries, is_built_by_envkit
from envkit._inspect.graph import installed_lock
from envkit._inspect.ownership import Ownership
from envkit._model.catalog import Catalog
from envkit._model.environment import Manifest, Plan
from envkit._model.machine import Machine
from envkit._model.packages import CondaPackage, Extras, Lock, Pin, PipPackage, conda_spec, name_of
from envkit._model.platforms import host_platform, platforms
from envkit._model.solution import Solution
from envkit._model.stack import Stack
from envkit._plan.identify import identify
from envkit._plan.reasons import PTXAS_REASON
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.uv import OLDEST_UV_PYTHON, Policy
from envkit._solve.engines.venv import interpreter_at
from envkit._solve.request import Request, Specs
from envkit._solve.solver import Solver

Warn = Callable[[str], None]
# The activate scripts of venv, virtualenv and uv set these by themselves.
_VENV_VARIABLES = {
    *("PATH", "PS1", "PYTHONHOME", "VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT"),
    *("TCL_LIBRARY", "TK_LIBRARY", "PKG_CONFIG_PATH", "SCRIPT_PATH"),
}


def resolve_installed(prefix: Path, catalog: Catalog, solver: Solver, warn: Warn) -> Solution:
    """Lock an environment's packages as they are, and warn of what an export cannot carry."""
    environment = inspect(prefix)
    installed = installed_lock(environment)
    conda = [*installed.conda]
    subdirs = sorted({str(package.record.get("subdir")) for package in conda} & {*platforms()})
    platform = next(iter(subdirs), host_platform())
    if without_url := [package.name for package in conda if not package.record.get("url")]:
        raise EnvkitError(
            f"conda has no record of where {', '.join(without_url)} came from.",
            "Reinstall them with `conda install --force-reinstall`.",
        )
    pip = [with_build_need(package, environment) for package in installed.pip]

    if not conda:
        conda = _python_for_venv(prefix, platform, pip, solver)
        warn(f"{prefix.name} is a virtual environment. The export takes Python from conda-forge.")
    lock = Lock(platform=platform, conda=tuple(conda))
    lock = replace(lock, pip=_with_hashes(pip, lock, solver, warn))

    manifest = environment.manifest
    stack = identify(
        catalog, lock, Machine(platform=platform), manifest.recipe if manifest else None
    )
    if manifest is None:
        manifest = Manifest(cuda_source="conda" if lock.version_of("cudatoolkit") else "wheel")
        if stack.recipes and not (prefix / LAYOUT).exists():
            warn("The export adds hooks but no packages. `envkit doctor` names any that it lacks.")
    _warn_of_omissions(environment, manifest, warn)
    # Packages are named as a user would ask for them, so that another platform can solve them.
    from_index = tuple(package.name for package in lock.pip if not package.url)
    extras = Extras(conda=tuple(_leaves(conda)), pip=from_index)
    return Solution(
        plan=Plan(stack=stack, caps=_pin_reasons(stack), extras=extras),
        lock=lock,
        manifest=manifest.portable(),
        is_copy=True,
        caps={
            path: (prefix / path).read_bytes()
            for path in (CONSTRAINTS, PINNED)
            if (prefix / path).exists()
        },
    )


def with_build_need(package: PipPackage, environment: InstalledEnvironment) -> PipPackage:
    """Mark an installed package that was compiled here, and so must be compiled again."""
    found = environment.packages.get(package.name)
    if not (found and package.version):
        return package
    # A local version from an index is a maker's build, of which there may be no source.
    is_prebuilt = package.filename.endswith(".whl") or (found.version.local and not package.url)
    folder = local_path(package.url) if package.editable else None
    if is_built_by_envkit(found) or (not is_prebuilt and extension_binaries(found, folder)):
        version = package.version if package.url else found.version.public
        return replace(package, version=version, build_need="nvcc-if-any")
    return package


def _leaves(packages: Sequence[CondaPackage]) -> list[str]:
    """Return the packages that no other needs, which the user must have asked for."""
    needed = {name_of(spec) for package in packages for spec in package.record.get("depends", ())}
    return [package.name for package in packages if name_of(package.name) not in needed]


def _python_for_venv(
    prefix: Path, platform: str, pip: Sequence[PipPackage], solver: Solver
) -> list[CondaPackage]:
    version = interpreter_at(str(python_of(prefix))).version
    specs = Specs(
        required=[f"python {minor_of(version)}.*", "pip"],
        # Failing that, pip replaces conda's pip or setuptools with the version that was here.
        preferred=[conda_spec(package.requirement) for package in pip if not package.url],
    )
    return [*solver.solve(Request(platform=platform, python=version, conda=specs)).conda]


def _with_hashes(
    packages: Sequence[PipPackage], lock: Lock, solver: Solver, warn: Warn
) -> tuple[PipPackage, ...]:
    """Add each package's hashes from the index, unless it was held to a project's own."""
    python = Version(lock.version_of("python") or "0")

    def look_up(wanted: Sequence[PipPackage]) -> list[PipPackage]:
        request = Request(
            platform=lock.platform,
            python=max(python, OLDEST_UV_PYTHON),
            pip=Specs(required=[package.requirement for package in wanted]),
            policy=Policy(no_deps=True),
        )
        try:
            return [*solver.solve(request).pip]
        except Unsolvable:
            if len(wanted) == 1:
                warn(f"The index has no {wanted[0].requirement}. A teammate needs its source too.")
                return []
            return look_up(wanted[: len(wanted) // 2]) + look_up(wanted[len(wanted) // 2 :])

    wanted = [package for package in packages if (package.url or "http").startswith("http")]
    hashes = {package.name: package.hashes for package in (look_up(wanted) if wanted else ())}
    return tuple(
        replace(package, hashes=package.pinned_hashes or hashes.get(package.name, ()))
        for package in packages
    )


def _pin_reasons(stack: Stack) -> tuple[Pin, ...]:
    """Return the reasons that the export gives beside the stack's packages."""
    if not stack.toolkit:
        return ()
    release = stack.release
    major = stack.toolkit.version.major
    cuda = f"{release} was built against CUDA {release.build.cuda}, and loads its library names"
    cudnn = f"{release} accepts cuDNN {release.build.cudnn} or a later minor"
    reasons = {
        **{name_of(cap.spec): cap.reason for cap in release.caps},
        **dict.fromkeys(("cudatoolkit", stack.toolkit.wheel_name("cuda-runtime")), cuda),
        **dict.fromkeys(("cudnn", f"nvidia-cudnn-cu{major}"), cudnn),
        f"nvidia-cuda-nvcc-cu{max(major, 11)}": f"ptxas: {PTXAS_REASON}",
    }
    return tuple(Pin(name, reason) for name, reason in reasons.items())


def _warn_of_omissions(environment: InstalledEnvironment, manifest: Manifest, warn: Warn) -> None:
    prefix = environment.prefix
    if manifest.outside_files:
        names = ", ".join(Path(path).name for path in manifest.outside_files)
        warn(f"{names} came from outside the environment. A teammate must run `envkit fix`.")
    for state in prefix.glob("conda-meta/state"):
        if names := ", ".join(json.loads(state.read_bytes() or "{}").get("env_vars", ())):
            warn(f"The variables {names} are not exported, as their values may be secret.")
    ownership = Ownership(environment)
    modules = ownership.unpackaged_modules()
    for egg in (path for path in modules if path.suffix == ".egg"):
        warn(
            f"{egg.name} is left out, as an egg does not say where it came from. "
            "Install it with pip, and export again."
        )
    if names := ", ".join(path.name for path in modules if path.suffix != ".egg"):
        warn(f"No package owns {names} in site-packages, so the export leaves that out.")
    hooks = [
        str(path.relative_to(prefix))
        for pattern in ("etc/conda/*activate.d/*", "etc/conda/env_vars.d/*", "bin/p*activate")
        for path in sorted(prefix.glob(pattern))
        if path.stem != "envkit" and not ownership.owns(path)
    ]
    if hooks:
        warn(f"Your own activation hooks are not exported: {', '.join(hooks)}.")
    if not environment.is_conda:
        exported = re.findall(r"(?m)^\s*export (\w+)", text_or_empty(bin_of(prefix) / "activate"))
        if names := ", ".join(sorted(set(exported) - _VENV_VARIABLES)):
            warn(
                f"The variables {names}, which you added to the activate script, are not exported."
            )
        if environment.system_sites:
            warn(
                "The packages that this environment borrows from its base Python are not exported."
            )
