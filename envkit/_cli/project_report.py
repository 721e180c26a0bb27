"""What the commands inside a project say of its lock, and of its environment."""

from dataclasses import asdict, replace
from typing import Any

from envkit._base.files import format_size
from envkit._base.findings import Finding
from envkit._base.progress import counted
from envkit._cli import output
from envkit._cli.change import change_json, package_lines, passed_over
from envkit._cli.outcome import (
    check_rows,
    kernel_and_test_json,
    packages_json,
    print_outcome,
    repairs_json,
    solution_rows,
)
from envkit._cli.recipes import stack_json
from envkit._model.solution import Solution
from envkit._operations.team.locking import Relocked
from envkit._operations.team.sync import Synced
from envkit._plan.machines import disagreements
from envkit._plan.reasons import summary


def lock_json(relocked: Relocked) -> dict[str, Any]:
    solutions = _solutions(relocked)
    return {
        "lock": str(relocked.team.lock_path),
        "machines": {name: _machine_json(solution) for name, solution in solutions.items()},
        "differences": disagreements(solutions),
        "findings": output.findings_json(_findings(relocked)),
    }


def _machine_json(solution: Solution) -> dict[str, Any]:
    described = stack_json(solution.stack)
    return {
        "platform": solution.lock.platform,
        "recipe": solution.manifest.recipe,
        **{key: described[key] for key in ("framework", "frameworks", "stack", "fit")},
        "packages": packages_json(solution.lock),
        "download_size": solution.lock.size,
        "lost_pins": [*map(asdict, solution.lost_pins)],
    }


def synced_json(synced: Synced, *, dry_run: bool) -> dict[str, Any]:
    outcome, of_lock = synced.outcome, lock_json(synced.relocked)
    own = change_json(outcome, passed_over(outcome.change), dry_run=dry_run)
    return (
        of_lock
        | own
        | {
            "findings": [*of_lock["findings"], *own["findings"]],
            "machine": synced.machine,
            "files": synced.files,
            "repairs": repairs_json(synced.repairs),
            **kernel_and_test_json(outcome),
        }
    )


def print_lock(relocked: Relocked) -> None:
    """Print each machine's stack, what it goes without, and where the machines differ."""
    solutions = _solutions(relocked)
    output.print_findings(_findings(relocked))
    rows = [("MACHINE", "PLATFORM", "STACK", "PACKAGES", "DOWNLOAD")]
    for name, solution in solutions.items():
        lock = solution.lock
        count, size = str(len(lock.by_key)), format_size(lock.size)
        rows.append((name, lock.platform, summary(solution.stack), count, size))
    output.print_rows(rows)
    lost = [
        (f"{title} on {name}", text)
        for name, solution in solutions.items()
        for title, text in solution_rows(solution)
    ]
    if lost:
        output.print_text()
        output.print_rows(lost)
    if differing := disagreements(solutions):
        output.print_text("\nThe machines have other versions of these:")
        cells = [
            (package, *(versions.get(name, "-") for name in solutions))
            for package, versions in differing.items()
        ]
        output.print_rows([("", *solutions), *cells], indent="  ")
        if relocked.before and relocked.solved.keys() - relocked.before.machines.keys():
            output.print_text("A new machine moves no other. `envkit update` lets them all move.")


def print_synced(synced: Synced, *, dry_run: bool) -> None:
    outcome, planned = synced.outcome, synced.outcome.change
    if synced.relocked.solved and not outcome.was_taken_back:
        print_lock(synced.relocked)
        output.print_text()
    output.print_findings(outcome.findings)
    if outcome.was_taken_back:
        hint = " `--no-verify` makes it in spite of that." if outcome.imports.failed else ""
        output.print_text(f"The change was taken back, so the project is as it was.{hint}")
        return
    if not planned.current:
        verb = "This would build" if dry_run else "Built" if outcome.is_whole else "Installed"
        count = counted(len(planned.solution.lock.by_key), "package")
        output.print_text(f"{verb} {summary(planned.solution.stack)} ({count})")
    elif planned.packages:
        lead = f"{'This would change' if dry_run else 'Changed'} the environment:"
        output.print_text("\n".join([lead, *package_lines(planned.packages), ""]))
    else:
        output.print_text("No package has to change.")
    kept = passed_over(planned)
    rows = {
        "Location": str(planned.prefix),
        "Machine": f"{synced.machine} ({synced.relocked.team.machines[synced.machine]})",
        "Would write" if dry_run else "Wrote": ", ".join(synced.files),
        "Repairs": " ".join(repair.message for repair in synced.repairs),
        "Checked": ", ".join(outcome.checked),
        "Kept": kept and f"{', '.join(kept)}, which the lock does not have",
        "Kernel": outcome.kernel,
    }
    listed = [(title, text) for title, text in rows.items() if text]
    listed += [] if synced.relocked.solved else solution_rows(planned.solution)
    print_outcome([*listed, *(() if dry_run else check_rows(outcome))], outcome)


def _solutions(relocked: Relocked) -> dict[str, Solution]:
    return {name: relocked.team.solution(name) for name in relocked.team.machines}


def _findings(relocked: Relocked) -> list[Finding]:
    """Return each once, with the machines that it is about unless that is all of them."""
    return [
        finding
        if len(names) == len(relocked.team.machines)
        else replace(finding, message=f"On {', '.join(names)}: {finding.message}")
        for finding, names in relocked.findings.items()
    ]
