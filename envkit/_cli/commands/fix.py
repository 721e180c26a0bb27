import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from envkit._cli import fix_report, output
from envkit._cli.findings_view import findings_json, print_findings
from envkit._cli.patient import patient_from
from envkit._doctor.diagnose import findings_for
from envkit._errors import EnvkitError, UsageError
from envkit._findings import has_errors
from envkit._fix.journal import Journal
from envkit._fix.plan import Repair
from envkit._fix.repair import repair, undo
from envkit._settings.settings import read_settings


def execute(arguments: Namespace) -> int:
    prefix, machine = patient_from(arguments)
    if arguments.undo:
        return _undo(prefix, arguments)
    if arguments.dry_run and (last := Journal(prefix).last()) and not last.finished:
        raise EnvkitError(
            f"A repair of {prefix} is under way, or was killed.",
            "`envkit fix` starts it afresh, and `envkit fix --undo` takes it back.",
        )
    plan = repair(
        prefix,
        lambda plan: _confirm(plan, arguments),
        machine=machine,
        cuda_roots=arguments.cuda_root,
        settings=read_settings(arguments.channel, offline=arguments.offline),
    )
    changed = not (plan.is_empty or arguments.dry_run)
    findings = findings_for(prefix, machine, arguments.cuda_root)
    # After a dry run the findings are those that the plan is about, and no failure.
    failed = has_errors(findings) and not arguments.dry_run
    if arguments.json:
        state = {"prefix": str(prefix), "dry_run": arguments.dry_run, "changed": changed}
        output.print_json(
            state | fix_report.plan_json(plan) | {"findings": findings_json(findings)}
        )
    elif changed or plan.is_empty:
        remaining = [finding for finding in findings if finding.severity != "info"]
        lead = "Done." if changed else "There is nothing to change."
        output.print_text(f"{lead} What remains:\n" if remaining else lead)
        print_findings(remaining)
        if changed:
            output.print_text(
                "Activate the environment again. `envkit fix --undo` takes this back."
            )
    else:
        output.print_text("This was a dry run: nothing was changed.")
    return int(failed)


def _confirm(plan: Repair, arguments: Namespace) -> bool:
    if not arguments.json:
        output.print_text(fix_report.plan_text(plan) + "\n")
        sys.stdout.flush()
    if arguments.dry_run or arguments.yes:
        return not arguments.dry_run
    if not output.can_ask():
        raise UsageError("There is no terminal to confirm the repair.", "Add `-y`.")
    if arguments.json:
        print(fix_report.plan_text(plan), file=sys.stderr)
    if not output.ask("Go ahead?"):
        raise EnvkitError("Nothing was changed.")
    return True


def _undo(prefix: Path, arguments: Namespace) -> int:
    undone = undo(prefix, dry_run=arguments.dry_run)
    if arguments.json:
        output.print_json(
            {
                "prefix": str(prefix),
                "dry_run": arguments.dry_run,
                "changed": bool(undone) and not arguments.dry_run,
                "packages": [*map(asdict, undone.record.packages)] if undone else [],
                "kept": [*map(str, undone.kept)] if undone else [],
            }
        )
    elif undone:
        output.print_text(fix_report.undo_text(prefix, undone, dry_run=arguments.dry_run))
    else:
        output.print_text(f"There is no repair of {prefix} to take back.")
    return 0
