"""`envkit check`, `explain` and `verify`."""

import io
import os
import sys
import textwrap
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeVar

from envkit._base.errors import UsageError
from envkit._base.findings import has_errors
from envkit._cli import options, output, where
from envkit._cli.progress import make_progress
from envkit._model.catalog import bundled_catalog
from envkit._operations.diagnose import check, explain
from envkit._operations.verify.result import Verification

if TYPE_CHECKING:
    from envkit._plan.project.review import Review

_T = TypeVar("_T")


def check_command(arguments: Namespace) -> int:
    project, result = check(arguments.file, options.machine_from(arguments))
    if arguments.json:
        output.print_json(
            {
                "framework": result.framework,
                "version": result.version and str(result.version),
                "cuda": result.cuda and str(result.cuda),
                "recipe": result.stack.recipe.name if result.stack and result.framework else None,
                "frameworks": [
                    {"framework": name, "version": version and str(version)}
                    for name, version in result.frameworks.items()
                ],
                "files": [*map(str, project.files)],
                "findings": output.findings_json(result.findings),
            }
        )
    else:
        output.print_findings(result.findings)
        sources = [*map(str, project.files)]
        if count := len(project.code.dependencies):
            noun = "file" if count == 1 else "files"
            sources.append(f"the imports of {count:,} Python {noun}")
        output.print_text(f"This is from {', '.join(sources)}.")
        output.print_text(_verdict(result, arguments.file))
    return int(has_errors(result.findings))


def _verdict(result: "Review", path: str) -> str:
    command = f"envkit create -f {output.quoted(path)}"
    if result.framework is None:
        without = f"\nTo build it with none: {command}" if result.stack else ""
        return f"The project's framework is undecided.{without}"
    title = bundled_catalog().frameworks[result.framework].title
    if result.version is None:
        return f"The project needs {title}, and its release is undecided."
    cuda = f" and CUDA {result.cuda}" if result.cuda else ""
    verdict = f"The project needs {title} {result.version}{cuda}."
    if result.obstacles:
        return verdict
    how = "with these changes" if result.changes else "as it is"
    return f"{verdict}\nTo build it {how}: {command}"


def explain_command(arguments: Namespace) -> int:
    findings = read_log(arguments.log, explain)
    if arguments.json:
        output.print_json({"findings": output.findings_json(findings)})
    elif findings:
        output.print_findings(findings)
    else:
        output.print_text(
            "The log shows no known fault of the environment.\n"
            "Check that it includes stderr (2>&1). `envkit doctor` examines the environment,\n"
            "and `envkit fix --log` looks for a release that has a missing name."
        )
    return int(has_errors(findings))


def read_log(path: str, read: Callable[[io.BufferedReader, str], _T]) -> _T:
    """Give `read` a log's file, or for `-` the standard input, and its name for errors."""
    if path == "-":
        if sys.stdin is None:
            raise UsageError("There is no standard input to read.", "Name the log's file.")
        if output.can_ask():
            end = "Ctrl-Z and Enter" if os.name == "nt" else "Ctrl-D"
            print(f"Paste the log, then press {end}.", file=sys.stderr)
        with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            return read(stream, "The input")
    try:
        with open(path, "rb") as stream:
            return read(stream, path)
    except OSError as error:
        raise UsageError(
            f"Cannot read {path[:200]}: {error.strerror}.",
            "Name a log's file, or pipe the text in: python train.py 2>&1 | envkit explain",
        ) from error


def verify_command(arguments: Namespace) -> int:
    from envkit._operations.verify.verify import verify  # slow to import

    time_limit = options.time_limit_from(arguments)
    result = verify(where.prefix_from(arguments), time_limit, make_progress())
    if arguments.json:
        output.print_json(verification_json(result))
    else:
        print_verification(result)
    return 0 if result.ok else 1


def verification_json(result: Verification) -> dict[str, Any]:
    return {
        "ok": result.ok,
        "framework": result.framework,
        "version": result.version,
        "steps": [*map(asdict, result.steps)],
        "findings": output.findings_json(result.findings),
        "output": result.output,
    }


def print_verification(result: Verification) -> None:
    """Print each step, the findings, and whether the GPU was shown to work."""
    rows = [(step.name, step.status.replace("-", " "), step.detail) for step in result.steps]
    output.print_rows(rows, indent="  ")
    output.print_text()
    output.print_findings(result.findings)
    if result.output:
        output.print_text("No known cause accounts for this. The framework's last words were:")
        output.print_text(textwrap.indent(result.output, "  ") + "\n")
    if result.ok:
        output.print_text("The GPU works: each operation gave the CPU's result.")
    elif result.obstacle:
        again = " `envkit verify` tries again." if result.was_tried else ""
        output.print_text(
            f"The GPU was not shown to work, but no fault was found in the environment: "
            f"{result.obstacle}.{again}"
        )
    else:
        output.print_text("The GPU was not shown to work. `envkit doctor` examines the setup.")
