"""What envkit has to say about a stack, under a stable code."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True, kw_only=True)
class Finding:
    code: str
    severity: Severity = "error"
    message: str
    evidence: str = ""
    fix: str = ""
