"""`envkit doctor`: a summary with the findings, or a report for a bug tracker."""

import contextlib
import getpass
import platform
import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from envkit import __version__
from envkit._base.errors import UsageError
from envkit._base.findings import Finding, has_errors
from envkit._base.host import host_platform
from envkit._base.progress import counted
from envkit._cli import options, output, where
from envkit._diagnose.doctor.examination import Examination
from envkit._inspect.libraries import is_cuda_library
from envkit._inspect.locate import active_prefix
from envkit._inspect.versions import CudaFile
from envkit._operations.diagnose import doctor, doctor_build

_HOME_FOLDER = re.compile(r"(/home/|/Users/|[\\/]Users[\\/]+)[^\\/\s:'\"]+")


def doctor_command(arguments: Namespace) -> int:
    if arguments.json and arguments.markdown:
        raise UsageError("`--json` and `--markdown` are two forms of one report.", "Choose one.")
    search, rows, files = options.search_paths(arguments), [], []
    if arguments.build:
        # People build with the system's tools too, and so with no environment.
        has_prefix = any(
            (arguments.name, arguments.prefix, active_prefix(), where.project_from(arguments))
        )
        prefix = where.prefix_from(arguments) if has_prefix else None
        findings = doctor_build(prefix, arguments.platform or host_platform(), search)
    else:
        prefix, machine = options.target_environment(arguments)
        diagnosis = doctor(prefix, machine, search)
        findings = diagnosis.findings
        rows, files = _summary(diagnosis.examination), _loaded_files(diagnosis.examination)
    if arguments.json:
        found = output.findings_json(findings)
        output.print_json({"prefix": prefix and str(prefix), "findings": found})
    elif arguments.markdown:
        command = "doctor --build" if arguments.build else "doctor"
        output.print_text(anonymous(_markdown(command, rows, findings, files), prefix))
    else:
        if rows:
            output.print_rows(rows)
            output.print_text()
        output.print_findings(findings)
        output.print_text(_verdict(findings))
    return int(has_errors(findings))


def _verdict(findings: Sequence[Finding]) -> str:
    severities = [finding.severity for finding in findings]
    counts = {kind: severities.count(kind) for kind in ("error", "warning")}
    parts = [counted(count, kind) for kind, count in counts.items() if count]
    return f"{' and '.join(parts)}." if parts else "No problems found."


def _markdown(
    command: str, rows: list[tuple[str, str]], findings: Sequence[Finding], files: list[str]
) -> str:
    rows = [*rows, ("envkit", f"{__version__} on {platform.system()}")]
    lines = [f"## envkit {command}", "", *(f"- **{label}:** `{text}`" for label, text in rows)]
    for finding in findings:
        lines += ["", f"### {finding.severity}: `{finding.code}`", "", finding.message]
        for label, text in (("Evidence", finding.evidence), ("Fix", finding.fix)):
            lines += ["", f"{label}:", "", *_code_block(text.splitlines())] if text else []
    if files:
        lines += ["", "### What would be loaded", "", *_code_block(files)]
    return "\n".join([*lines, "", _verdict(findings)])


def anonymous(text: str, prefix: Path | None) -> str:
    """Replace the names of the user, the machine and the environment's folders in a report."""
    for path, placeholder in [*([(prefix, "$PREFIX")] if prefix else []), (Path.home(), "~")]:
        for spelling in sorted({str(path), str(path.resolve())} - {path.anchor}, key=len)[::-1]:
            text = re.sub(rf"{re.escape(spelling)}(?![\w-])", placeholder, text)
    text = _HOME_FOLDER.sub(r"\1USER", text)
    names = {platform.node(): "HOST", platform.node().partition(".")[0]: "HOST"}
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        names[getpass.getuser()] = "USER"
    for name, placeholder in names.items():
        if name not in ("", "root", "user"):  # which say nothing, and are ordinary words
            text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", placeholder, text)
    return text


def _summary(examination: Examination) -> list[tuple[str, str]]:
    environment = examination.environment
    kind = "conda" if environment.is_conda else "venv"
    python = f"Python {environment.python}" if environment.python else "no Python"
    hooks = f"hooks {examination.activation.hooks}"
    rows = [("Environment", f"{environment.prefix} ({kind}, {python}, {hooks})")]
    for found in examination.gpu_frameworks:
        source = "conda" if found.package.from_conda else "pip"
        rows.append(("Framework", f"{found.release} from {source}, built for CUDA {found.cuda}"))
    rows += [("Framework", f"{found.release}, for the CPU") for found in examination.cpu_frameworks]
    return [*rows, ("Machine", str(examination.machine))]


def _loaded_files(examination: Examination) -> list[str]:
    files: dict[str, CudaFile | None] = {}
    for runtime in examination.runtimes:
        libraries = runtime.libraries.items()
        files |= {name: library.file for name, library in libraries if is_cuda_library(name)}
        tools = {"libdevice": runtime.libdevice, "ptxas": runtime.ptxas}
        files |= {name: tool.file for name, tool in tools.items() if tool}
    return [f"{name}: {file or 'not found'}" for name, file in files.items()]


def _code_block(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]  # unlike a fence, no text can end it early
