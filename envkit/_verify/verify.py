"""Trying an environment's framework on the GPU, step by step."""

import io
import re
import time
from pathlib import Path

from envkit._explain.diagnose import explain
from envkit._findings import Finding, has_errors, root_cause_first
from envkit._machine.detect import detect_machine
from envkit._verify.attempt import attempt
from envkit._verify.result import Step, Verification
from envkit._verify.subject import Subject, find_subject

DEFAULT_TIME_LIMIT = 300.0
_SETUP = ("import", "device")
_OPERATIONS = ("matmul", "convolution", "xla")
_LINES_SHOWN = 3
# The frames of a traceback, and the frameworks' notices.
_ROUTINE = re.compile(r"\s|Traceback |During handling |Original stack |[\d :.-]+ I |I\d{4} ")


def verify(prefix: Path, time_limit: float = DEFAULT_TIME_LIMIT) -> Verification:
    """Run each operation on the first visible GPU, within that many seconds for them all."""
    if subject := find_subject(prefix):
        return run_steps(prefix, subject, "gpu", time_limit)
    missing = Finding(
        code="framework-missing",
        message="There is no TensorFlow, JAX or PyTorch in this environment.",
        evidence=str(prefix),
        fix="Name another with `-n NAME`, or build one: `envkit list` shows the recipes.",
    )
    steps = [Step(name, "not-run", "there is no framework") for name in _SETUP + _OPERATIONS]
    return Verification(framework=None, version=None, steps=tuple(steps), findings=(missing,))


def run_steps(prefix: Path, subject: Subject, device: str, time_limit: float) -> Verification:
    """A process ends at its first error or crash, and a fresh one takes the remaining steps."""
    deadline = time.monotonic() + time_limit
    done: dict[str, Step] = {}
    if not subject.has_xla:
        done["xla"] = Step("xla", "not-applicable", f"this {subject.framework.title} has no XLA")
    logs, obstacle = [], None
    while not obstacle and (remaining := [name for name in _OPERATIONS if name not in done]):
        seconds = deadline - time.monotonic()
        tried = attempt(prefix, subject.framework.name, device, remaining, seconds)
        done = {step.name: step for step in tried.steps} | done
        if any(step.status == "failed" for step in tried.steps):
            logs.append(tried.log.strip())
        if tried.timed_out:
            obstacle = "the time ran out"
        elif tried.steps[-1].name in _SETUP:
            obstacle = f"stopped at the {tried.steps[-1].name} step"

    steps = [
        done.get(name) or Step(name, "not-run", obstacle or "") for name in _SETUP + _OPERATIONS
    ]
    findings = _causes(subject, logs)
    if device == "gpu" and "device" in done and done["device"].status == "failed":
        findings = _with_driver(findings)
    return Verification(
        framework=subject.framework.name,
        version=subject.version,
        steps=tuple(steps),
        findings=tuple(findings),
        output="" if has_errors(findings) else "\n".join(map(_last_words, logs)).strip(),
    )


def _causes(subject: Subject, logs: list[str]) -> list[Finding]:
    if not logs:
        return []
    text = "\n".join([*logs, f"{subject.framework.name}=={subject.version}"])
    return [each for each in explain(io.StringIO(text)) if each.code != "harmless"]


def _last_words(log: str) -> str:
    lines = [line[:300] for line in log.splitlines() if line and not _ROUTINE.match(line)]
    return "\n".join(lines[-_LINES_SHOWN:])


def _with_driver(findings: list[Finding]) -> list[Finding]:
    """JAX falls back to the CPU without a word where there is no driver."""
    if has_errors(findings) or (machine := detect_machine()).gpus:
        return findings
    absent = Finding(
        code="driver-missing",
        message="No NVIDIA driver offers this process a GPU.",
        evidence=" ".join(machine.notes),
        fix="Run it where `nvidia-smi` lists one. `envkit doctor` needs no GPU.",
    )
    return root_cause_first([absent, *findings])
