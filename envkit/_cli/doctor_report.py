"""What `doctor` prints: a summary with the findings, or a report for a bug tracker."""

import contextlib
import getpass
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from envkit import __version__
from envkit._cli import output
from envkit._cli.findings_view import print_findings
from envkit._doctor.model import Examination, File
from envkit._findings import Finding
from envkit._machine.libraries import is_cuda_library

_HOME_FOLDER = re.compile(r"(/home/|/Users/|[\\/]Users[\\/]+)[^\\/\s:'\"]+")


def print_report(examination: Examination, findings: Sequence[Finding]) -> None:
    output.print_rows(_summary(examination))
    output.print_text()
    print_findings(findings)
    output.print_text(verdict(findings))


def verdict(findings: Sequence[Finding]) -> str:
    counts = {
        kind: sum(each.severity == kind for each in findings) for kind in ("error", "warning")
    }
    parts = [f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count]
    return f"{' and '.join(parts)}." if parts else "No problems found."


def markdown_report(examination: Examination, findings: Sequence[Finding]) -> str:
    text = _markdown("doctor", _summary(examination), findings, _files(examination))
    return anonymous(text, examination.environment.prefix)


def build_markdown_report(prefix: Path | None, findings: Sequence[Finding]) -> str:
    return anonymous(_markdown("doctor --build", [], findings, []), prefix)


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
    return "\n".join([*lines, "", verdict(findings)])


def anonymous(text: str, prefix: Path | None) -> str:
    """Without the names of the user, the machine and the environment's folders."""
    for path, stand_in in [*([(prefix, "$PREFIX")] if prefix else []), (Path.home(), "~")]:
        for spelling in sorted({str(path), str(path.resolve())} - {path.anchor}, key=len)[::-1]:
            text = re.sub(rf"{re.escape(spelling)}(?![\w-])", stand_in, text)
    text = _HOME_FOLDER.sub(r"\1USER", text)
    names = {platform.node(): "HOST", platform.node().partition(".")[0]: "HOST"}
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        names[getpass.getuser()] = "USER"
    for name, stand_in in names.items():
        if name not in ("", "root", "user"):  # which say nothing, and are ordinary words
            text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stand_in, text)
    return text


def _summary(examination: Examination) -> list[tuple[str, str]]:
    environment = examination.environment
    kind = "conda" if environment.is_conda else "venv"
    python = f"Python {environment.python}" if environment.python else "no Python"
    hooks = f"hooks {examination.activation.hooks}"
    rows = [("Environment", f"{environment.prefix} ({kind}, {python}, {hooks})")]
    for build in (runtime.build for runtime in examination.runtimes):
        source = "conda" if build.package.from_conda else "pip"
        rows.append(("Framework", f"{build.release} from {source}, built for CUDA {build.cuda}"))
    rows += [("Framework", f"{build.release}, for the CPU") for build in examination.cpu_builds]
    return [*rows, ("Machine", str(examination.machine))]


def _files(examination: Examination) -> list[str]:
    files: dict[str, File | None] = {}
    for runtime in examination.runtimes:
        files |= {n: each.file for n, each in runtime.libraries.items() if is_cuda_library(n)}
        tools = {"libdevice": runtime.libdevice, "ptxas": runtime.ptxas}
        files |= {name: tool.file for name, tool in tools.items() if tool}
    return [f"{name}: {file or 'not found'}" for name, file in files.items()]


def _code_block(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]  # unlike a fence, no text can end it early
