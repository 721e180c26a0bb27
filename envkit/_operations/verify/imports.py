"""Checking that a new environment's frameworks, and the packages asked for, can be imported."""

import io
import json
import os
import re
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envkit._base.findings import Finding
from envkit._base.remedies import Backdate, Load, OneOf
from envkit._inspect.environment import inspect
from envkit._inspect.failed_imports import FailedImport
from envkit._inspect.machine import detect_machine
from envkit._inspect.modules import main_module
from envkit._model.catalog import bundled_catalog
from envkit._model.extensions import extension_data
from envkit._model.package_names import INSTALLERS
from envkit._model.packages import Extras, name_of, pip_name
from envkit._model.releases import Release
from envkit._model.solution import Solution
from envkit._operations.verify.attempt import ScriptRun, describe_exit, run_script
from envkit._operations.verify.result import ImportCheck
from envkit._solve.engines.uv import OLDEST_UV_PYTHON

SCRIPT = Path(__file__).with_name("import_names.py")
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


Name = tuple[str, str | None]  # a module, and a name in it


@dataclass(frozen=True)
class Failure:
    """Why an import failed, with what its process printed."""

    module: str
    error: str
    log: str
    traceback: str = ""
    has_crashed: bool = False

    @property
    def summary(self) -> str:
        return " ".join(self.error.split())[:600]


def check_imports(
    prefix: Path, solution: Solution, packages: Mapping[str, str], time_limit: float | None
) -> ImportCheck:
    """Import what `modules_to_import` gave in the activated environment, and explain failures."""
    errors, findings = [], []
    names: list[Name] = [(module, None) for module in packages]
    sources: set[str] = set()
    failures = try_imports(prefix, names, time_limit, isolates=True, on_sources=sources.update)
    for failure in filter(None, failures):
        failure = replace(failure, error=failure.summary)
        package, lacking = packages[failure.module], lacking_here(failure.error, failure.log)
        if lacking:
            findings.append(_excused(package, failure, lacking))
        else:
            errors.append(FailedImport(module=failure.module, error=failure.error, package=package))
            findings += _explained(package, failure, solution)
    return ImportCheck(
        checked=tuple(packages.values()),
        failed=tuple(packages[error.module] for error in errors),
        findings=(*dict.fromkeys(findings),),
        errors=tuple(errors),
        sources=frozenset(sources),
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
    requested += (package.name for package in solution.lock.pip if package.is_checkout)
    extensions = {built.name for built in solution.lock.extensions if not built.is_project}
    extensions.update(
        wheel.name
        for wheel in solution.lock.pip
        if wheel.url and extension_data().is_prebuilt(wheel)
    )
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


def try_imports(
    prefix: Path,
    names: Sequence[Name],
    time_limit: float | None,
    *,
    isolates: bool,
    variables: Mapping[str, str] | None = None,
    on_sources: Callable[[list[str]], object] = lambda files: None,
) -> Iterator[Failure | None]:
    """Yield each name's failure, if any. After a crash, go on in another process.

    With `isolates`, so it does after any failure, which may have left others half imported.
    """
    seconds = time_limit or DEFAULT_TIME_LIMIT
    with tempfile.TemporaryDirectory() as folder:
        while names:
            (listed := Path(folder, "names.json")).write_text(json.dumps(names))
            arguments = [str(seconds), str(listed), *(["--stop"] if isolates else [])]
            run = run_script(prefix, SCRIPT, arguments, seconds * (len(names) + 1) + 60, variables)
            events = run.events[:]
            # One that failed after others is tried again first, as they may have been the cause.
            if isolates and events[1:] and events[-1]["error"]:
                events.pop()
            for (module, _), event in zip(names, events, strict=False):
                on_sources(event["sources"])
                yield event["error"] and Failure(
                    module, event["error"], run.log, event["traceback"]
                )
            if events:
                names = names[len(events) :]
                continue
            crash = Failure(names[0][0], _describe_crash(run, seconds), run.log, has_crashed=True)
            while names and names[0][0] == crash.module:
                yield crash
                names = names[1:]


def _describe_crash(run: ScriptRun, seconds: float) -> str:
    is_alarmed = os.name != "nt" and run.status == -signal.SIGALRM  # as Python 2 is stopped
    if run.status is None or is_alarmed or re.search(r"(?m)^Timeout \(", run.log):
        return f"it had not finished after {seconds:g} seconds, which `--timeout` raises"
    return describe_exit(run.status)


def lacking_here(error: str, log: str) -> str | None:
    """Return what this machine lacks, if that alone is why an import failed."""
    text = error if ": " in error else log
    if _NEEDS_DRIVER.search(f"{text}\n{log}") and not detect_machine().gpus:
        return "NVIDIA driver or GPU"
    has_display = os.name == "nt" or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
    return "display" if _NEEDS_DISPLAY.search(text) and not has_display else None


def _excused(package: str, failure: Failure, lacking: str) -> Finding:
    return Finding(
        code="import-failed",
        severity="warning",
        message=f"{package} cannot be imported on this machine, which has no {lacking}.",
        evidence=failure.error,
        fix=f"Try `import {failure.module}` where you will use it.",
        remedy=remedy_of(failure),
    )


def remedy_of(failure: Failure, causes: list[Finding] | None = None) -> OneOf | None:
    from envkit._diagnose.explain.tracebacks import remedy_for  # slow to import

    remedy = remedy_for(failure.traceback or failure.log, causes)
    if not (remedy and lacking_here(failure.error, "")):
        return remedy
    # No other release would bring a driver or a display.
    others = tuple(inner for inner in remedy.remedies if not isinstance(inner, Load))
    return OneOf(others) if others else None


def causes_in(log: str, releases: Sequence[Release]) -> list[Finding]:
    """Return what `explain` finds wrong in the output of a step that failed."""
    from envkit._diagnose.explain.diagnose import explain  # slow to import

    versions = (f"{release.framework.name}=={release.version}" for release in releases[:1])
    found = explain(io.StringIO("\n".join([log, *versions])))
    # A machine without a GPU makes the frameworks complain, but stops no import or build.
    errors = (finding for finding in found if finding.severity == "error")
    return [error for error in errors if error.code != "driver-missing"]


def _explained(package: str, failure: Failure, solution: Solution) -> list[Finding]:
    causes = causes_in(failure.log, solution.stack.releases)
    version = solution.lock.version_of(package)
    found = remedy_of(failure, causes)
    # A dependency that came out after the framework did is the likeliest cause.
    dated = {framework.name for framework in solution.plan.dated}
    backdated = (
        Backdate(package, release.released)
        for release in solution.stack.releases
        if release.framework.name == package and package in dated
    )
    has_uv = solution.stack.python >= OLDEST_UV_PYTHON
    installer = "`envkit install`" if has_uv else "the environment's pip"
    failed = Finding(
        code="import-failed",
        message=f"{' '.join(filter(None, (package, version)))} cannot be imported.",
        evidence=f"import {failure.module}: {failure.error}",
        fix="See its cause below."
        if causes
        else f"Ask for another version of {package}, or add what it lacks, with {installer}.",
        remedy=OneOf((*backdated, *(found.remedies if found else ()))),
    )
    return [failed, *causes]
