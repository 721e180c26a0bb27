"""Running the command that the user has given as proof that a project works."""

import os
from pathlib import Path

from envkit._base.findings import Finding
from envkit._diagnose.explain.tracebacks import last_failure, remedy_for
from envkit._install.launch import run_watched
from envkit._model.solution import Solution
from envkit._operations.verify.imports import causes_in
from envkit._operations.verify.result import TestRun


def run_test(prefix: Path, command: str, solution: Solution) -> TestRun:
    """Run it with the system's shell, in the project's folder. Its output goes to stderr."""
    shell, project = ["cmd", "/d", "/c"] if os.name == "nt" else ["sh", "-c"], solution.spec.project
    status, output = run_watched(
        prefix, [*shell, command], cwd=project.root if project else None, keeps_stdout=False
    )
    if not status:
        return TestRun(command, status)
    failure = last_failure(output)
    causes = causes_in(failure, solution.stack.releases)
    failed = Finding(
        code="test-failed",
        message=f"`{command}` exits with {status}.",
        evidence=failure.strip().rpartition("\n")[2][:400],
        fix="See its cause below."
        if causes
        else "Its output is above, and may show a fault of the project's own.",
        remedy=remedy_for(failure, causes),
    )
    return TestRun(command, status, (failed, *causes))
