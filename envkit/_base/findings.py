"""Findings: problems and notes under stable codes, as docs/reference/findings.md lists them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    from envkit._base.remedies import Remedy

Severity = Literal["error", "warning", "info"]

# Causes come before their effects, since fixing one often clears those after it.
Code = Literal[
    "environment-moved",
    "framework-missing",
    "version-ambiguous",
    "windows-gpu-unsupported",
    "python-too-new",
    "framework-too-new",
    "build-isolation",
    "user-site-shadowing",
    "cpu-only-build",
    "driver-missing",
    "driver-too-old",
    "gpu-unsupported",
    "libcuda-link-missing",
    "xla-flags-malformed",
    "library-path-pollution",
    "libstdcxx-too-old",
    "zlib-missing",
    "executable-stack",
    "files-overwritten",
    "cuda-mismatch",
    "cuda-library-missing",
    "cudnn-mismatch",
    "libdevice-missing",
    "ptxas-missing",
    "ptxas-too-old",
    "nvcc-missing",
    "nvcc-too-old",
    "protobuf-too-new",
    "numpy-too-new",
    "dependency-too-new",
    "dependency-too-old",
    "module-missing",
    "system-package-missing",
    "wheel-unfit",
    "companion-mismatch",
    "extension-abi-mismatch",
    "pin-conflict",
    "package-unavailable",
    "hash-mismatch",
    "toolkit-path-inconsistent",
    "toolkit-incomplete",
    "tensorrt-missing",
    "bazel-compiler-ambiguous",
    "bazel-windows-unsupported",
    "bazel-mismatch",
    "compiler-mismatch",
    "extension-not-built",
    "shm-too-small",
    "pythonpath-malformed",
    "import-failed",
    "test-failed",
    "pins-outdated",
    "project-changed",
    "harmless",
]
CODES: tuple[Code, ...] = get_args(Code)
# New versions of these stop a framework's import. Other packages only break a feature.
IMPORT_CRITICAL_PACKAGES: dict[str, Code] = {
    "numpy": "numpy-too-new",
    "protobuf": "protobuf-too-new",
}
_SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One problem or note, with its evidence and its fix."""

    code: Code
    severity: Severity = "error"
    message: str
    evidence: str = ""
    fix: str = ""  # for the user to read
    remedy: "Remedy | None" = field(default=None, compare=False)  # for envkit to apply

    @property
    def headline(self) -> str:
        return f"{self.message} [{self.code}]"


def root_cause_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings by severity, with causes before their effects, and drop duplicates."""
    return sorted(
        dict.fromkeys(findings),
        key=lambda finding: (_SEVERITIES.index(finding.severity), CODES.index(finding.code)),
    )


def remedies_in(findings: Iterable[Finding]) -> "list[Remedy]":
    return [*dict.fromkeys(finding.remedy for finding in findings if finding.remedy)]


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
