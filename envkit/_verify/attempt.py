"""One run of operations.py in the activated environment."""

import json
import os
import signal
import tempfile
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from envkit import _child
from envkit._prefix.launch import activated_command, activation_variables
from envkit._prefix.paths import python_of
from envkit._verify.result import Step, compare

SCRIPT = Path(__file__).with_name("operations.py")
_LINES_KEPT = 5000

_VARIABLES = {
    # The cause of a failure is often in a line that users have silenced.
    "TF_CPP_MIN_LOG_LEVEL": "0",
    "TF_CPP_VMODULE": "dso_loader=1",
    # Other programs may be using the GPU.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    # Code from a cache would prove nothing about libdevice and ptxas.
    "JAX_ENABLE_COMPILATION_CACHE": "false",
    "JAX_DISABLE_JIT": "false",
    "NO_GCE_CHECK": "true",
}


@dataclass(frozen=True)
class Attempt:
    """The steps that were reached, in order, and all that the framework said meanwhile."""

    steps: list[Step]
    log: str
    timed_out: bool


def attempt(
    prefix: Path, framework: str, device: str, operations: Sequence[str], seconds: float
) -> Attempt:
    # An empty folder to work in, since XLA takes a stray libdevice.10.bc from the current one.
    with tempfile.TemporaryDirectory(prefix="envkit-verify-", ignore_cleanup_errors=True) as name:
        report = Path(name, "report")
        report.touch()
        command: list[str | Path] = [
            python_of(prefix),
            SCRIPT,
            report,
            framework,
            device,
            *operations,
        ]
        status, log = _run(prefix, command, Path(name), seconds)
        lines = report.read_text().split("\n")[:-1]  # a kill may have cut the last one short

    events = [*map(json.loads, lines)]
    steps = [*map(_step, events)]
    unfinished = ["import", "device", *operations][len(steps) :]
    if unfinished and not (events and "error" in events[-1]):
        steps.append(Step(unfinished[0], "failed", _ending(status)))
    return Attempt(steps, log, timed_out=status is None)


def _run(
    prefix: Path, command: Sequence[str | Path], folder: Path, seconds: float
) -> tuple[int | None, str]:
    """The exit status, or None if the time ran out, and the output."""
    lines: deque[str] = deque(maxlen=_LINES_KEPT)

    def keep(line: str) -> bool:
        lines.append(line)
        return True

    with _child.started(
        activated_command(prefix, command),
        env=activation_variables(prefix) | _VARIABLES,
        cwd=folder,
        on_line=keep,
    ) as child:
        outcome = child.wait() if child.ends_within(seconds) else None
    # cuDNN complains on stdout.
    log = "\n".join([*lines, outcome.stdout if outcome else ""])
    return outcome.status if outcome else None, log


def _step(event: Mapping[str, Any]) -> Step:
    if "error" in event:
        return Step(event["step"], "failed", f"{event['error']}: {_gist(event['message'])}")
    if "actual" in event:
        return compare(event["step"], event["actual"], event["expected"])
    return Step(event["step"], "passed", event["detail"])


def _gist(message: str) -> str:
    """The first line, except that TensorFlow gives the reason just above the node's name."""
    lines = [line.strip() for line in message.splitlines() if line.strip()] or [""]
    reasons = (line for line, below in pairwise(lines) if below.startswith("[["))
    return next(reasons, lines[0])[:200]


def _ending(status: int | None) -> str:
    if status is None:
        return "stopped at the time limit, which `--timeout` raises"
    if status < 0 and os.name != "nt":
        return f"the process died: {signal.strsignal(-status)}"
    return f"the process ended with status {status}"
