"""Checking that what a project imports exists, without running any of its own code."""

import re
import textwrap
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from envkit._base.findings import Finding
from envkit._base.progress import some_of
from envkit._model.modules import known_modules
from envkit._model.project import Import, ProjectCode
from envkit._model.solution import Solution
from envkit._operations.verify.imports import lacking_here, try_imports
from envkit._operations.verify.result import ProjectImports

_PLACES_SHOWN = 5


def check_project_imports(
    prefix: Path, solution: Solution, time_limit: float | None
) -> ProjectImports:
    """Try each of the project's imports of other packages, and report those that fail."""
    assert solution.folder
    code, frameworks = (
        solution.folder.code,
        [release.framework.name for release in solution.stack.releases],
    )
    # An extension finds the framework's libraries only once those are loaded.
    ordered = sorted(code.imports, key=lambda statement: statement.top not in frameworks)
    names = [*dict.fromkeys((statement.module, statement.name) for statement in ordered)]
    failures = dict(zip(names, try_imports(prefix, names, time_limit, isolates=False), strict=True))
    failing: dict[str, list[Import]] = defaultdict(list)
    for statement in code.imports:
        if failure := failures[statement.module, statement.name]:
            lead = f"importing {failure.module} failed: " if failure.has_crashed else ""
            failing[lead + failure.error].append(statement)
    findings = [_finding(error, statements, code) for error, statements in failing.items()]
    return ProjectImports(
        checked=len(names),
        failed=tuple(".".join(filter(None, name)) for name in names if failures[name]),
        findings=tuple(sorted(findings, key=lambda finding: finding.severity)),
    )


def _finding(error: str, statements: list[Import], code: ProjectCode) -> Finding:
    statements = sorted(statements, key=lambda statement: statement.place.path not in code.central)
    first = statements[0]
    places = {statement.place: f"{statement.place}: {statement}" for statement in statements}
    finding = Finding(
        code="import-failed",
        # The project can be used without a script on the side.
        severity="error" if first.place.path in code.central else "warning",
        message=f"The project's `{first}` fails: {_gist(error)}",
        evidence=some_of([*places.values()], _PLACES_SHOWN, "\n"),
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
