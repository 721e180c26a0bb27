"""Checking that a new environment's frameworks, and the packages asked for, can be imported."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from envkit._base.findings import Finding
from envkit._base.remedies import Backdate
from envkit._inspect.environment import inspect
from envkit._inspect.machine import detect_machine
from envkit._inspect.modules import main_module
from envkit._model.catalog import bundled_catalog
from envkit._model.package_names import INSTALLERS
from envkit._model.packages import Extras, name_of, pip_name
from envkit._model.releases import Release
from envkit._model.solution import Solution
from envkit._operations.verify.attempt import ScriptRun, describe_exit, run_script
from envkit._operations.verify.result import ImportCheck

SCRIPT = Path(__file__).with_name("import_modules.py")
DEFAULT_TIME_LIMIT = 300.0  # for each module
_NEEDS_DRIVER = re.compile(
    r"(libcuda|libnvidia-ml)\.so[.\d]*: cannot open|nvcuda\.dll|Found no NVIDIA driver"
    r"|NVML Shared Library Not Found|cudaError(InsufficientDriver|NoDevice)|CUDA_ERROR_NO_DEVICE"
    r"|no CUDA-capable device|CUDA driver version is insufficient|No CUDA GPUs are available"
)
_NEEDS_DISPLAY = re.compile(
    r"(?i)\bDISPLAY\b|NoSuchDisplay|connect to X server"
    r"|lib(GLU?|EGL|X\w+|xcb[\w-]*|SM|ICE)\.so[.\d]*: cannot open"
)


@dataclass(frozen=True)
class _Failure:
    module: str
    error: str
    log: str


def check_imports(
    prefix: Path, solution: Solution, packages: Mapping[str, str], time_limit: float | None
) -> ImportCheck:
    """Import what `modules_to_import` gave in the activated environment, and explain failures."""
    failed, findings = [], []
    for failure in _failures(prefix, [*packages], time_limit or DEFAULT_TIME_LIMIT):
        package, lacking = packages[failure.module], lacking_here(failure.error, failure.log)
        if lacking:
            findings.append(_excused(package, failure, lacking))
        else:
            failed.append(package)
            findings += _explained(package, failure, solution)
    return ImportCheck(
        checked=tuple(packages.values()), failed=tuple(failed), findings=(*dict.fromkeys(findings),)
    )


def modules_to_import(prefix: Path, solution: Solution, asked: Extras) -> dict[str, str]:
    """Return the modules to import, the frameworks' first, each with the name of its package."""
    catalog, plan, installed = bundled_catalog(), solution.plan, inspect(prefix)
    frameworks = [
        release.framework for release in plan.stack.releases if not plan.stack.source_build
    ]
    requested = [*_names(asked.pip, solution), *map(pip_name, map(name_of, asked.conda))]
    if solution.is_copy or not plan.stack.recipes:
        frameworks = [framework for framework, _ in catalog.find_frameworks(installed.packages)]
    requested += (pin.name for pin in plan.pip if catalog.companion_named(pin.name))
    found = {framework.name: framework.name for framework in frameworks}
    extensions = {built.name for built in solution.lock.extensions if not built.is_project}
    # An extension finds the framework's libraries only once those are loaded.
    first = "".join(f"{framework.name}, " for framework in frameworks)
    for name in (*requested, *sorted(extensions)):
        package = None if name in INSTALLERS else installed.packages.get(name)
        if package and (module := main_module(package)):
            found.setdefault(first + module if name in extensions else module, name)
    return found


def _names(requirements: Iterable[str], solution: Solution) -> Iterator[str]:
    """Yield the name of each requirement, which for a bare address only the lock knows."""
    for requirement in requirements:
        yield name_of(requirement)
        for package in solution.lock.pip:
            if package.url and package.url in requirement:
                yield package.name


def _failures(prefix: Path, modules: Sequence[str], seconds: float) -> Iterator[_Failure]:
    """Import all in one process. After a failure, go on in another."""
    while modules:
        run = run_script(prefix, SCRIPT, [str(seconds), *modules], seconds * (len(modules) + 1))
        passed = sum(not event["error"] for event in run.events)
        if not passed:
            yield _Failure(modules[0], describe_failure(run, seconds), run.log)
        # One that failed after others is tried again first, as they may have been the cause.
        modules = modules[passed or 1 :]


def describe_failure(run: ScriptRun, seconds: float) -> str:
    """Return why a script's first import failed, crashed or hung."""
    if run.events:
        return " ".join(run.events[0]["error"].split())[:600]
    if run.status is None or re.search(r"(?m)^Timeout \(", run.log):
        return f"it had not finished after {seconds:g} seconds, which `--timeout` raises"
    return describe_exit(run.status)


def lacking_here(error: str, log: str) -> str | None:
    """Return what this machine lacks, if that alone is why an import failed."""
    text = error if ": " in error else log
    if _NEEDS_DRIVER.search(f"{text}\n{log}") and not detect_machine().gpus:
        return "NVIDIA driver or GPU"
    has_display = os.name == "nt" or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
    return "display" if _NEEDS_DISPLAY.search(text) and not has_display else None


def _excused(package: str, failure: _Failure, lacking: str) -> Finding:
    return Finding(
        code="import-failed",
        severity="warning",
        message=f"{package} cannot be imported on this machine, which has no {lacking}.",
        evidence=failure.error,
        fix=f"Try `import {failure.module}` where you will use it.",
    )


def causes_in(log: str, releases: Sequence[Release]) -> list[Finding]:
    """Return what `explain` finds wrong in the output of a step that failed."""
    from envkit._diagnose.explain.diagnose import explain  # slow to import

    versions = (f"{release.framework.name}=={release.version}" for release in releases[:1])
    found = explain(io.StringIO("\n".join([log, *versions])))
    # A machine without a GPU makes the frameworks complain, but stops no import or build.
    errors = (finding for finding in found if finding.severity == "error")
    return [error for error in errors if error.code != "driver-missing"]


def _explained(package: str, failure: _Failure, solution: Solution) -> list[Finding]:
    causes = causes_in(failure.log, solution.stack.releases)
    version = solution.lock.version_of(package)
    # A dependency that came out after the framework did is the likeliest cause.
    is_dated = any(framework.name == package for framework in solution.plan.dated)
    release_days = {release.framework.name: release.released for release in solution.stack.releases}
    failed = Finding(
        code="import-failed",
        message=f"{' '.join(filter(None, (package, version)))} cannot be imported.",
        evidence=f"import {failure.module}: {failure.error}",
        fix="See its cause below."
        if causes
        else f"Ask for another version of {package}, or add what it lacks, with `envkit install`.",
        remedy=Backdate(package, release_days[package]) if is_dated else None,
    )
    return [failed, *causes]
