"""Checks that XLA would find a libdevice and a ptxas that it can use."""

from collections.abc import Iterator

from packaging.version import Version

from envkit._base.findings import Code, Finding, Severity
from envkit._diagnose.doctor.examination import Examination, Runtime, Tool, fix_command, needed
from envkit._diagnose.doctor.providers import machine_for, packages_providing, stack_for
from envkit._diagnose.doctor.xla import LIBDEVICE, ptxas_name
from envkit._inspect.frameworks import toolkit_for
from envkit._model.catalog import Catalog
from envkit._model.stack import PYTHON_2

_Problem = tuple[Severity, str]  # with its message


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    for runtime in examination.runtimes:
        for code, name, tool, (severity, message) in _problems(catalog, examination, runtime):
            yield Finding(
                code=code,
                severity=severity,
                message=message,
                evidence=_evidence(runtime, name, tool),
                fix=_fix(catalog, examination, runtime, name),
                remedy=needed(runtime, [name]),
            )


def _problems(
    catalog: Catalog, examination: Examination, runtime: Runtime
) -> Iterator[tuple[Code, str, Tool, _Problem]]:
    """Yield what is wrong with one framework's libdevice and ptxas, after the file's name."""
    if not (runtime.libdevice and runtime.ptxas):
        return
    ptxas = ptxas_name(examination.environment)
    tools: list[tuple[Code, str, Tool]] = [("libdevice-missing", LIBDEVICE.name, runtime.libdevice)]
    # Python 2 cannot install its wheel, and the releases for it let the driver do that work.
    if examination.environment.python != PYTHON_2:
        tools.append(("ptxas-missing", ptxas, runtime.ptxas))
    for code, name, tool in tools:
        if problem := _missing_tool(catalog, examination, runtime, name, tool):
            yield code, name, tool, problem
    if problem := _old_ptxas(catalog, examination, runtime):
        yield "ptxas-too-old", ptxas, runtime.ptxas, problem


def _missing_tool(
    catalog: Catalog, examination: Examination, runtime: Runtime, name: str, tool: Tool
) -> _Problem | None:
    release, cuda = runtime.installed.release, runtime.installed.cuda
    machine = machine_for(examination, runtime)
    if tool.file is None:
        message = f"XLA finds no {name}, so {release} cannot compile for the GPU."
        if name not in runtime.own and _is_blocked_by_driver(catalog, examination, runtime):
            return "info", f"{message} Driver {machine.driver} is too old for the one on offer."
        # TensorFlow 1 uses XLA only when asked to.
        is_optional = release.framework.name == "tensorflow" and release.minor.major < 2
        return "warning" if is_optional else "error", message

    version = tool.file.version
    is_own = runtime.own_copy_of(tool.file) or examination.environment.holds(tool.file.path)
    # CUDA 11's files serve every earlier release.
    if is_own or not (version and cuda and version.major > max(cuda.major, 11)):
        return None
    toolkit = toolkit_for(catalog, version)
    floor = toolkit.driver_floor.get(machine.driver_platform) if toolkit else None
    return (
        "error" if machine.driver_is_below(floor) else "warning",
        f"XLA finds no {name} in the environment, so it takes that of CUDA {version.major}, and "
        f"{release} was built for CUDA {cuda}.",
    )


def _is_blocked_by_driver(catalog: Catalog, examination: Examination, runtime: Runtime) -> bool:
    stack = stack_for(catalog, examination, runtime)
    return bool(stack and stack.toolkit and stack.toolkit.ptxas and not stack.ptxas)


def _old_ptxas(catalog: Catalog, examination: Examination, runtime: Runtime) -> _Problem | None:
    release, cuda = runtime.installed.release, runtime.installed.cuda
    file = runtime.ptxas and runtime.ptxas.file
    if not (file and file.version and cuda):
        return None
    # Within a major version, XLA writes PTX for the ptxas at hand; but 11.0's has known bugs.
    floor = Version(str(cuda.major))
    if cuda >= Version("11.1"):
        floor = max(floor, Version("11.1"))
    if file.version < floor:
        return "error", f"{release} needs ptxas {floor} or later, and runs {file.version}."
    toolkit = toolkit_for(catalog, file.version)
    for gpu in examination.machine.gpus:
        is_known = any(gpu.capability in known.capabilities for known in catalog.toolkits.values())
        if toolkit and is_known and gpu.capability > toolkit.capabilities.last:
            return "warning", (
                f"ptxas {file.version} does not know {gpu}, so XLA fails or leaves its work to "
                "the driver, which is slow."
            )
    return None


def _evidence(runtime: Runtime, name: str, tool: Tool) -> str:
    if tool.file and tool.through:
        return f"{tool.file}, through {tool.through.origin}"
    lines = [f"it looks in {', '.join(tool.searched)}"] if tool.searched else []
    fallback = runtime.copy_at_hand(name)
    lines.append(f"there is one at {fallback}" if fallback else "the environment has none")
    return "\n".join(lines)


def _fix(catalog: Catalog, examination: Examination, runtime: Runtime, name: str) -> str:
    at_hand = runtime.copy_at_hand(name)
    if at_hand or not packages_providing(catalog, examination, runtime, [name]).unavailable:
        return fix_command(examination)
    if _is_blocked_by_driver(catalog, examination, runtime):
        return f"Upgrade the NVIDIA driver, then: {fix_command(examination)}"
    cuda = runtime.installed.cuda
    return f"Put the `bin` of a CUDA {cuda} toolkit on PATH, and its root in XLA_FLAGS."
