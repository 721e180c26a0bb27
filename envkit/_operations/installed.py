"""An installed environment as the original of an export, and what no export can carry of it."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._base.prefix import CONSTRAINTS, LAYOUT, PINNED, bin_of
from envkit._base.text import stored_json, text_or_empty
from envkit._inspect.environment import InstalledEnvironment
from envkit._inspect.ownership import Ownership
from envkit._install.current import read_current
from envkit._model.environment import Manifest, Plan
from envkit._model.packages import Pin, name_of
from envkit._model.solution import Solution
from envkit._model.stack import Stack
from envkit._plan.reasons import PTXAS_REASON

Warn = Callable[[str], None]
# The activate scripts of venv, virtualenv and uv set these by themselves.
_VENV_VARIABLES = {
    *("PATH", "PS1", "PYTHONHOME", "VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT"),
    *("TCL_LIBRARY", "TK_LIBRARY", "PKG_CONFIG_PATH", "SCRIPT_PATH"),
}


def installed_copy(prefix: Path, warn: Warn) -> Solution:
    """Return an environment's packages as they are, and warn of what an export cannot carry."""
    current = read_current(prefix)
    environment, lock, manifest = current.environment, current.lock, current.solution.manifest
    if without_url := [package.name for package in lock.conda if not package.record.get("url")]:
        raise EnvkitError(
            f"conda has no record of where {', '.join(without_url)} came from.",
            "Reinstall them with `conda install --force-reinstall`.",
        )
    if not environment.is_conda:
        warn(f"{prefix.name} is a virtual environment. The export takes Python from conda-forge.")
    if current.stack.recipes and not (environment.manifest or (prefix / LAYOUT).exists()):
        warn("The export adds hooks but no packages. `envkit doctor` names any that it lacks.")
    _warn_of_omissions(environment, manifest, warn)
    pip = (current.graph.compiled.get(package.name, package) for package in lock.pip)
    caps = (path for path in (CONSTRAINTS, PINNED) if (prefix / path).exists())
    return replace(
        current.solution,
        plan=Plan(
            stack=replace(current.stack, request=replace(current.stack.request, venv=False)),
            caps=_pin_reasons(current.stack),
        ),
        lock=replace(lock, pip=tuple(pip)),
        caps={path: (prefix / path).read_bytes() for path in caps},
        is_copy=True,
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
    if (state := prefix / "conda-meta/state").exists() and state.stat().st_size:
        with stored_json(state, if_damaged="Correct or delete it.") as stored:
            if names := ", ".join(stored.get("env_vars", ())):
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
