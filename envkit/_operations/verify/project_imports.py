"""Checking that what a project imports exists, without running any of its own code."""

import json
import re
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from envkit._base.findings import Finding
from envkit._model.modules import known_modules
from envkit._model.project import Import, ProjectCode
from envkit._model.solution import Solution
from envkit._operations.verify.attempt import run_script
from envkit._operations.verify.imports import DEFAULT_TIME_LIMIT, describe_failure, lacking_here
from envkit._operations.verify.result import ProjectImports

SCRIPT = Path(__file__).with_name("find_names.py")
_PLACES_SHOWN = 5

_Name = tuple[str, str | None]


def check_project_imports(
    prefix: Path, solution: Solution, code: ProjectCode, time_limit: float | None
) -> ProjectImports:
    """Try each of the project's imports of other packages, and report those that fail."""
    frameworks = [release.framework.name for release in solution.stack.releases]
    # An extension finds the framework's libraries only once those are loaded.
    ordered = sorted(code.imports, key=lambda statement: statement.top not in frameworks)
    names = [*dict.fromkeys((statement.module, statement.name) for statement in ordered)]
    errors = dict(zip(names, _errors(prefix, names, time_limit or DEFAULT_TIME_LIMIT), strict=True))
    failing: dict[str, list[Import]] = defaultdict(list)
    for statement in code.imports:
        if error := errors[statement.module, statement.name]:
            failing[error].append(statement)
    findings = [_finding(error, statements, code) for error, statements in failing.items()]
    return ProjectImports(
        checked=len(names),
        failed=tuple(".".join(filter(None, name)) for name in names if errors[name]),
        findings=tuple(sorted(findings, key=lambda finding: finding.severity)),
    )


def _errors(prefix: Path, names: Sequence[_Name], seconds: float) -> Iterator[str | None]:
    """Yield each name's error, if it has one. After a crash, go on in another process."""
    with tempfile.TemporaryDirectory() as folder:
        while names:
            (listed := Path(folder, "names.json")).write_text(json.dumps(names))
            run = run_script(prefix, SCRIPT, [str(seconds), str(listed)], seconds * len(names) + 60)
            for event in run.events:
                yield event["error"]
            names = names[len(run.events) :]
            # One that crashed after others is tried again first, as they may have been the cause.
            while names and not run.events:
                (module, _), *names = names
                yield f"importing {module} failed: {describe_failure(run, seconds)}"
                if not names or names[0][0] != module:
                    break


def _finding(error: str, statements: list[Import], code: ProjectCode) -> Finding:
    statements = sorted(statements, key=lambda statement: statement.place.path not in code.central)
    first = statements[0]
    places = [
        *{statement.place: f"{statement.place}: {statement}" for statement in statements}.values()
    ]
    more = [f"and {len(places) - _PLACES_SHOWN} more"] if places[_PLACES_SHOWN:] else []
    finding = Finding(
        code="import-failed",
        # The project can be used without a script on the side.
        severity="error" if first.place.path in code.central else "warning",
        message=f"The project's `{first}` fails: {_gist(error)}",
        evidence="\n".join([*places[:_PLACES_SHOWN], *more]),
        fix=_next_step(first, error),
    )
    if lacking := lacking_here(error, ""):
        fix = f"This machine has no {lacking}. Try it where you will use the project."
        return replace(finding, severity="warning", fix=fix)
    return finding


def _gist(error: str) -> str:
    """Return an error on one line. TensorFlow 1 puts a whole traceback inside its message."""
    causes = re.findall(r"(?m)^\w*Error: .*", error) if "Traceback" in error else [error]
    return textwrap.shorten([error, *causes][-1], 400, placeholder=" ...")


def _next_step(statement: Import, error: str) -> str:
    again = "and create the environment again with `--force`"
    name = ".".join(filter(None, (statement.module, statement.name)))
    modules = known_modules()
    if removed := modules.removal_in_code(name) or modules.removal_in_code(statement.module):
        package, removal = removed
        return f"Add '{package}{removal.specifier}' to the command, {again}."
    if not re.search(rf"No module named '{re.escape(statement.top)}'", error):
        return f"Add a version that suits the code, or what it lacks, to the command, {again}."
    if providers := modules.providers_of(name):
        return f"Add {providers[0]} to the command, {again}."
    return (
        f"envkit does not guess which package holds `{statement.top}`, since one of that name may "
        f"be a stranger's. Add the right one to the command, {again}."
    )
