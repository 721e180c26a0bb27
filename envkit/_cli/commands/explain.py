import os
import sys
from argparse import Namespace

from envkit._cli import output
from envkit._cli.findings_view import findings_json, print_findings
from envkit._errors import UsageError
from envkit._explain.diagnose import explain
from envkit._explain.reading import decoded
from envkit._findings import Finding, has_errors


def execute(arguments: Namespace) -> int:
    findings = _explain_stdin() if arguments.log == "-" else _explain_file(arguments.log)
    if arguments.json:
        output.print_json({"findings": findings_json(findings)})
    elif findings:
        print_findings(findings)
    else:
        output.print_text(
            "The log shows no known fault of the environment.\n"
            "Check that it includes stderr (2>&1). `envkit doctor` examines the environment itself."
        )
    return int(has_errors(findings))


def _explain_stdin() -> list[Finding]:
    if sys.stdin is None:
        raise UsageError("There is no standard input to read.", "Name the log's file.")
    if output.can_ask():
        end = "Ctrl-Z and Enter" if os.name == "nt" else "Ctrl-D"
        print(f"Paste the log, then press {end}.", file=sys.stderr)
    with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
        return explain(decoded(stream, "The input"))


def _explain_file(path: str) -> list[Finding]:
    try:
        with open(path, "rb") as stream:
            return explain(decoded(stream, path))
    except OSError as error:
        raise UsageError(
            f"Cannot read {path[:200]}: {error.strerror}.",
            "Name a log's file, or pipe the text in: python train.py 2>&1 | envkit explain",
        ) from error
