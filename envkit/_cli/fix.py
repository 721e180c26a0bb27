"""`envkit fix`: the plan of a repair, its result, and what an undo took back."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from envkit._base.files import format_size
from envkit._base.findings import Finding, has_errors
from envkit._base.prefix import MANIFEST, PINNED
from envkit._base.progress import counted
from envkit._cli import options, output, where
from envkit._install.undo_record import PackageChange
from envkit._operations.fix import UndoResult, fix, undo
from envkit._operations.fix_plan import FixPlan
from envkit._plan.reasons import nvcc_origin


def fix_command(arguments: Namespace) -> int:
    if file := where.project_from(arguments):
        from envkit._cli.project import fix_project  # slow to import

        return fix_project(file, arguments, _fix)
    return _fix(arguments)


def _fix(arguments: Namespace) -> int:
    prefix, machine = options.target_environment(arguments)
    if arguments.undo:
        return _undo(prefix, arguments)
    options.recall_channels(arguments, prefix)
    causes = _fix_from_log(prefix, arguments) if arguments.log else []
    if arguments.log and not causes:
        return 0
    fixed = fix(
        prefix,
        machine,
        options.search_paths(arguments),
        options.solver_from(arguments),
        None if arguments.dry_run else lambda plan: _confirm(plan_text(plan), arguments),
        with_compilers=arguments.compilers,
    )
    if fixed.plan.is_empty:
        fixed = replace(fixed, findings=[*causes, *fixed.findings])
    if arguments.json:
        found = output.findings_json(fixed.findings)
        details = _plan_json(fixed.plan) | {"repairs": [], "findings": found}
        output.print_state(prefix, details, dry_run=arguments.dry_run, has_change=fixed.changed)
    elif fixed.changed or fixed.plan.is_empty:
        remaining = [finding for finding in fixed.findings if finding.severity != "info"]
        lead = "Done." if fixed.changed else "There is nothing to change."
        output.print_text(f"{lead} What remains:\n" if remaining else lead)
        output.print_findings(remaining)
        if fixed.undo_steps:
            times = f", run {fixed.undo_steps} times," if fixed.undo_steps > 1 else ""
            output.print_text(
                f"Activate the environment again. `envkit fix --undo`{times} takes this back."
            )
    else:
        output.print_dry_run(plan_text(fixed.plan))
    # After a dry run the findings are those that the plan is about, and no failure.
    return int(has_errors(fixed.findings) and not arguments.dry_run)


def _fix_from_log(prefix: Path, arguments: Namespace) -> list[Finding]:
    """Repair what a log shows, or return its causes if only `doctor`'s remedies are left."""
    # These are slow to import.
    from envkit._cli.change import change_text
    from envkit._cli.diagnose import read_log
    from envkit._cli.outcome import repairs_json
    from envkit._operations.diagnose import end_of_log
    from envkit._operations.repairs.logs import NO_FAULT, Cure, Mender

    def text_of(cure: Cure) -> str:
        assert cure.change
        return "\n".join([*(repair.message for repair in cure.repairs), change_text(cure.change)])

    mender = Mender(
        prefix, options.change_target(arguments, prefix), options.solver_from(arguments)
    )
    confirm = None if arguments.dry_run else lambda cure: _confirm(text_of(cure), arguments)
    cure = mender.cure(read_log(arguments.log, end_of_log), confirm)
    if cure.causes and not cure.change:
        return cure.causes
    if arguments.json:
        details = {
            "packages": [*map(asdict, cure.change.packages)] if cure.change else [],
            "rebuilds": [],
            "repairs": repairs_json(cure.repairs),
            "findings": [],
        }
        output.print_state(prefix, details, dry_run=arguments.dry_run, has_change=bool(cure.change))
    elif not cure.change:
        output.print_text(f"{NO_FAULT}, so nothing was changed.")
    elif arguments.dry_run:
        output.print_dry_run(text_of(cure))
    else:
        output.print_text("Done. Run your command again. `envkit fix --undo` takes this back.")
    return []


def _confirm(plan: str, arguments: Namespace) -> None:
    output.confirm(plan, "the repair", as_json=arguments.json, yes=arguments.yes)


def _undo(prefix: Path, arguments: Namespace) -> int:
    undone = undo(prefix, dry_run=arguments.dry_run)
    if arguments.json:
        details = {
            "packages": [*map(asdict, undone.record.packages)] if undone else [],
            "kept": [*map(str, undone.kept)] if undone else [],
        }
        output.print_state(prefix, details, dry_run=arguments.dry_run, has_change=bool(undone))
    elif undone:
        output.print_text(_undo_text(prefix, undone, dry_run=arguments.dry_run))
    else:
        output.print_text(f"There is no repair of {prefix} to take back.")
    return 0


def plan_text(plan: FixPlan) -> str:
    """Describe a repair as a list of steps."""
    change, prefix, steps = plan.change, plan.change.prefix, []
    if plan.relocated:
        steps.append(
            f"Write its own path in place of {plan.moved_from} in {len(plan.relocated)} files"
        )
    if hooks := [path for path in plan.hooks if path != prefix / MANIFEST]:
        folders = dict.fromkeys(str(path.parent.relative_to(prefix)) for path in hooks)
        steps.append(
            "Write the hooks that offer CUDA's libraries, libdevice and ptxas "
            f"({counted(len(hooks), 'file')}, in {', '.join(folders)})"
        )
    steps += [f"Link {path}" for path in _new_links(plan)]
    left_out = change.solution.manifest.left_out
    steps += [f"Stop offering {path}" for path in left_out if path not in plan.manifest.left_out]
    steps += [f"Set {name}={value} on activation" for name, value in _new_variables(plan).items()]
    steps += map(_describe_change, change.packages)
    if (compilers := change.compilers) and not compilers.takes_cuda_from_conda:
        steps.append(f"Take nvcc {compilers.nvcc} from {nvcc_origin(compilers)}")
    for source, reason in plan.rebuilds:
        where = " in its own folder, which an undo does not restore" if source.editable else ""
        steps.append(f"Build {source.name} again{where}: {reason}")
    if change.appended:
        names = " and ".join(str(path.relative_to(prefix)) for path in change.appended)
        steps.append(f"Add the framework's limits to {names}")
    if plan.mends_pinned:
        steps.append(f"Take envkit's comments out of {PINNED} for good, as mamba stops at them")
    if plan.records:
        steps.append("Bring the pins up to date")
    size = change.difference.added.size
    download = f"\nIt downloads up to {format_size(size)}." if size else ""
    return f"The repair of {prefix}:\n{_bullets(steps or [f'Renew {MANIFEST}'])}{download}"


def _new_links(plan: FixPlan) -> list[str]:
    linked = plan.change.solution.manifest.external_libraries
    return [path for path in linked if path not in plan.manifest.external_libraries]


def _new_variables(plan: FixPlan) -> dict[str, str]:
    variables = plan.change.solution.manifest.variables.items()
    return {name: value for name, value in variables if plan.manifest.variables.get(name) != value}


def _plan_json(plan: FixPlan) -> dict[str, Any]:
    change = plan.change
    files = [*plan.relocated, *plan.hooks, *change.appended, *plan.records]
    if plan.mends_pinned:
        files.append(change.prefix / PINNED)
    return {
        "files": [*map(str, dict.fromkeys(files))],
        "links": _new_links(plan),
        "variables": _new_variables(plan),
        "packages": [asdict(package) for package in change.packages if package.after is not None],
        "rebuilds": [source.name for source, _ in plan.rebuilds],
    }


def _undo_text(prefix: Path, undone: UndoResult, *, dry_run: bool) -> str:
    record = undone.record
    steps = [
        f"{change.name} {change.after or '(removed)'}: "
        + (f"back to {change.before}" if change.before else "removed")
        for change in record.packages
    ]
    restored = sum(file.existed for file in record.files)
    steps.append(f"files: {restored} restored, and the rest of the repair's deleted")
    steps += [f"your later edits are kept in {path}" for path in undone.kept]
    lead = "This would take back" if dry_run else "Took back"
    return f"{lead} the last repair of {prefix}:\n{_bullets(steps)}"


def _describe_change(change: PackageChange) -> str:
    if change.after is None:
        return f"Remove {change.name} {change.before}, whose place another takes"
    new = f"{change.after} ({change.source}): {change.reason}"
    if change.before in (None, change.after):
        return f"Install {change.name} {new}"
    return f"Replace {change.name} {change.before} with {new}"


def _bullets(steps: Iterable[str]) -> str:
    return "\n".join(f"  - {step}" for step in steps)
