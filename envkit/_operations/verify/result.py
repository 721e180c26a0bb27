"""The result of `verify`, and the comparison that decides whether a step passed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from envkit._base.findings import Finding
from envkit._inspect.failed_imports import FailedImport

# This is a share of the largest value. Winograd and FFT convolutions in TensorFloat-32 are off by
# a few thousandths; a broken stack gives zeros, NaNs or noise.
TOLERANCE = 0.01

Status = Literal["passed", "failed", "not-run", "not-applicable"]


@dataclass(frozen=True)
class Step:
    """The result of importing the framework, finding the device, or running one operation."""

    name: str
    status: Status
    detail: str


@dataclass(frozen=True, kw_only=True)
class Verification:
    """The result of each step, and the causes of any failure."""

    framework: str | None
    version: str | None
    steps: tuple[Step, ...]
    findings: tuple[Finding, ...] = ()
    output: str = ""  # the end of the framework's log, if no finding explains a failure
    obstacle: str = ""  # a cause that is no fault of the environment, such as a busy GPU

    @property
    def ok(self) -> bool:
        statuses = {step.status for step in self.steps}
        return statuses - {"not-applicable"} == {"passed"}

    @property
    def was_tried(self) -> bool:
        return any(step.status in ("passed", "failed") for step in self.steps)

    @property
    def failed(self) -> bool:
        """Whether the environment was shown not to work, which is more than not being `ok`."""
        return not self.ok and not self.obstacle


def compare(name: str, actual: Sequence[float], expected: Sequence[float]) -> Step:
    """Pass a step if the device's values agree with the CPU's, within the tolerance."""
    scale = max(map(abs, expected), default=0.0)
    if not scale or not all(map(math.isfinite, expected)):
        return Step(name, "failed", "the CPU gave no result to compare with")
    if len(actual) != len(expected):
        return Step(name, "failed", f"gave {len(actual)} values, and the CPU {len(expected)}")
    errors = [abs(got - wanted) / scale for got, wanted in zip(actual, expected, strict=True)]
    if wrong := sum(not error <= TOLERANCE for error in errors):  # so that NaN is wrong
        return Step(name, "failed", f"ran, but {wrong} of {len(errors)} values are not the CPU's")
    return Step(name, "passed", f"all {len(errors)} values agree with the CPU's")


@dataclass(frozen=True, kw_only=True)
class ImportCheck:
    """The packages that `create` tried to import, and those that are at fault."""

    checked: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()  # also of those that only this machine cannot import
    errors: tuple[FailedImport, ...] = ()
    sources: frozenset[str] = frozenset()  # the files of the modules that were loaded

    def __str__(self) -> str:
        if not self.checked:
            return "not checked"
        line = f"{self.passed} of {len(self.checked)} checked packages import"
        return f"{line}; these fail: {', '.join(self.failed)}" if self.failed else line

    @property
    def passed(self) -> int:
        return len(self.checked) - sum(found.code == "import-failed" for found in self.findings)


@dataclass(frozen=True, kw_only=True)
class ProjectImports:
    """How many modules and names of other packages a project imports, and those that fail."""

    checked: int = 0
    failed: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    errors: tuple[FailedImport, ...] = ()  # those without which it cannot start


@dataclass(frozen=True)
class TestRun:
    """The user's own proof that a project runs, and if it failed, the reasons."""

    command: str
    status: int
    findings: tuple[Finding, ...] = ()
