"""Findings, as `check`, `doctor` and `explain` all print them."""

from collections.abc import Iterable
from dataclasses import asdict

from envkit._cli import output
from envkit._findings import Finding


def findings_json(findings: Iterable[Finding]) -> list[dict[str, str]]:
    return [*map(asdict, findings)]


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        lead = f"{finding.severity}: "
        output.print_text(output.wrapped(finding.headline, lead))
        # Not folded, so that paths and commands can be copied.
        for label, text in (("evidence", finding.evidence), ("fix", finding.fix)):
            if text:
                lead = f"  {label}: "
                output.print_text(lead + text.replace("\n", "\n" + " " * len(lead)))
        output.print_text()
