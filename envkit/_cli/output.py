"""Printing results on stdout with credentials redacted, and asking questions on the terminal."""

import json
import os
import re
import shlex
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from shutil import get_terminal_size
from typing import Any

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.findings import Finding
from envkit._base.redact import redact


def print_json(value: object) -> None:
    print(json.dumps(_redacted(value), indent=2))


def _redacted(value: object) -> object:
    """Redact each string alone, since in JSON text a pattern could run past a closing quote."""
    if isinstance(value, dict):
        return {_redacted(key): _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_redacted, value)]
    return redact(value) if isinstance(value, str) else value


def print_text(text: str = "") -> None:
    # A console that cannot show a path's letters is no reason to fail.
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(redact(text).encode(encoding, "backslashreplace").decode(encoding))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table with its columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def print_rows(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    for line in aligned(rows):
        print_text(indent + line)


def print_bullets(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        print_text(_wrapped(sentence, "  - "))


def _wrapped(text: str, lead: str) -> str:
    """Wrap text for a terminal. Elsewhere a line stays whole, for grep."""
    if not sys.stdout.isatty():
        return lead + text
    return textwrap.fill(
        text,
        min(get_terminal_size().columns, 100),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def quoted(word: object) -> str:
    """Quote a word as the user would type it in a command."""
    if os.name == "nt":
        return str(word) if re.fullmatch(r"[\w.:\\/-]+", str(word)) else f'"{word}"'
    return shlex.quote(str(word))


def can_ask() -> bool:
    """Return whether there is a terminal on which to ask a question."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def ask(question: str) -> bool:
    """Ask a yes-or-no question. The default answer is no."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def confirm(plan: str, what: str, *, as_json: bool, yes: bool) -> None:
    """Show a plan, and raise unless the user agrees to it or has done so with `-y`."""
    if not as_json:
        print_text(plan + "\n")
        sys.stdout.flush()
    if yes:
        return
    if not can_ask():
        raise UsageError(f"There is no terminal to confirm {what}.", "Add `-y`.")
    if as_json:
        print(redact(plan), file=sys.stderr)
    if not ask("Go ahead?"):
        raise EnvkitError("Nothing was changed.")


def print_dry_run(plan: str) -> None:
    print_text(f"{plan}\n\nThis was a dry run: nothing was changed.")


def print_state(prefix: Path, details: dict[str, Any], *, dry_run: bool, has_change: bool) -> None:
    """Print the JSON of a repair or an undo, which begins with whether anything was changed."""
    state = {"prefix": str(prefix), "dry_run": dry_run, "changed": has_change and not dry_run}
    print_json(state | details)


def findings_json(findings: Iterable[Finding]) -> list[dict[str, str]]:
    keys = ("code", "severity", "message", "evidence", "fix")
    return [{key: getattr(finding, key) for key in keys} for finding in findings]


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        lead = f"{finding.severity}: "
        print_text(_wrapped(finding.headline, lead))
        # These are not wrapped, so that paths and commands can be copied.
        for label, text in (("evidence", finding.evidence), ("fix", finding.fix)):
            if text:
                lead = f"  {label}: "
                print_text(lead + text.replace("\n", "\n" + " " * len(lead)))
        print_text()
