"""`envkit install`, `uninstall`, `update` and `sync`: the plan of a change, and its result."""

import functools
import re
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from envkit._base.errors import UsageError
from envkit._base.files import format_size
from envkit._base.versions import parse_version
from envkit._cli import options, output, where
from envkit._cli.outcome import check_rows, checks_json, outcome_json, print_outcome, solution_rows
from envkit._formats.pins import pins_file
from envkit._install.change import Change
from envkit._install.current import Current
from envkit._install.undo_record import PackageChange
from envkit._model.packages import CONDA_KEY, keys_of
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._operations.change import ChangeOptions, change, updatable
from envkit._operations.flow import Outcome
from envkit._plan.edit import installing, uninstalling, updating, updating_all
from envkit._plan.reasons import summary, warnings


def change_command(arguments: Namespace) -> int:
    words, editable = getattr(arguments, "packages", []), frozenset[str]()
    if arguments.command == "install" and not (words or arguments.editable or arguments.group):
        raise UsageError(
            "There is nothing to install.", "Name a package, `-e PATH` or `--group NAME`."
        )
    if file := where.project_from(arguments):
        from envkit._cli.project import change_project  # slow to import

        return change_project(file, arguments)
    if arguments.command == "sync":
        _require_a_file(arguments)
    elif arguments.command == "install":
        from envkit._formats.project.local_packages import with_paths_named  # slow to import

        words, editable = with_paths_named(words, arguments.editable, arguments.group)
    prefix = where.prefix_from(arguments)
    target = options.change_target(arguments, prefix)
    options.recall_channels(arguments, prefix)
    flags, solver = options.spec_from(arguments), options.solver_from(arguments)

    def edit(current: Current) -> tuple[Spec, Solution | None]:
        if arguments.command == "sync":
            from envkit._operations.sync import syncing  # slow to import

            agrees = functools.partial(options.agrees, arguments)
            path, optionals = options.file_from(arguments)
            return syncing(current, flags, str(path), target, solver, agrees, optionals)
        previous = current.solution
        if arguments.command == "install":
            spec = replace(installing(previous, words), editable=editable)
        elif arguments.command == "uninstall":
            spec = uninstalling(previous, words)
        elif words or flags.stack.python:
            spec = updating(previous, words, flags.stack.python)
        else:
            spec = updating_all(previous, updatable(previous.lock, solver.settings))
        return replace(
            spec, channels=flags.channels, allow_unsupported=flags.allow_unsupported
        ), previous

    def confirm(planned: Change) -> None:
        output.confirm(
            change_text(planned), "the change", as_json=arguments.json, yes=arguments.yes
        )

    chosen = ChangeOptions(
        command=arguments.command,
        confirm=None if arguments.dry_run else confirm,
        checks=options.checks_from(arguments),
    )
    outcome = change(prefix, edit, target, chosen, solver)
    # These two go through all the packages, and so pass over those from plain pip or conda.
    is_sweeping = arguments.command == "sync" or not (words or arguments.python)
    kept = passed_over(outcome.change) if is_sweeping else []
    if arguments.json:
        output.print_json(change_json(outcome, kept, dry_run=arguments.dry_run))
    elif arguments.dry_run and outcome.change.packages:
        output.print_findings(outcome.findings)
        output.print_dry_run(change_text(outcome.change))
    else:
        _print_result(outcome, kept)
    return int(outcome.failed)


install_command = uninstall_command = update_command = sync_command = change_command


def _require_a_file(arguments: Namespace) -> None:
    if not arguments.file:
        is_named = arguments.name or arguments.prefix
        raise UsageError(
            "Outside a project, `sync` needs a file.",
            "Name one with `-f FILE`."
            + ("" if is_named else f"\n{where.ways_to_an_environment()}"),
        )
    if arguments.kernel:
        raise UsageError("`--kernel` is for a project's own environment.", "Use `create --kernel`.")


def passed_over(planned: Change) -> list[str]:
    keys = planned.solution.spec.foreign.difference(planned.difference.added.by_key)
    return sorted(key.removeprefix(CONDA_KEY) for key in keys)


def change_text(planned: Change) -> str:
    assert planned.current
    before, after = planned.current.stack, planned.solution.stack
    lines = [f"The change to {planned.prefix}:"]
    is_same = before.recipes and after.recipes and summary(before) == summary(after)
    if planned.is_new_stack and after.recipes and not is_same:
        lines += [f"  From  {summary(before)}"] if before.recipes else []
        lines += [f"  To    {summary(after)}", *(f"  {text}" for text in warnings(after)), ""]
    lines += package_lines(planned.packages)
    lines += output.aligned(solution_rows(planned.solution))
    if size := planned.difference.added.size:
        lines.append(f"It downloads up to {format_size(size)}.")
    return "\n".join(lines)


def package_lines(changes: Iterable[PackageChange]) -> list[str]:
    rows = [(_verb(change), change.name, _versions(change), change.source) for change in changes]
    return [f"  {line}" for line in output.aligned(rows)]


def _verb(change: PackageChange) -> str:
    if change.before is None or change.after is None:
        return "Install" if change.before is None else "Remove"
    before, after = parse_version(change.before), parse_version(change.after)
    if before and after and before != after:
        return "Upgrade" if after > before else "Downgrade"
    return "Reinstall" if change.before == change.after else "Replace"


def _versions(change: PackageChange) -> str:
    return " -> ".join(dict.fromkeys(filter(None, (change.before, change.after))))


def _print_result(outcome: Outcome, kept: list[str]) -> None:
    planned, prefix, spec = outcome.change, outcome.change.prefix, outcome.change.solution.spec
    assert planned.current
    output.print_findings(outcome.findings)
    if outcome.was_taken_back:
        hint = " `--no-verify` makes the change in spite of that." if outcome.imports.failed else ""
        output.print_text(f"The change was taken back, so {prefix} is as it was.{hint}")
        return
    limited = [
        text
        for key, text in keys_of(planned.current.solution.spec.packages).items()
        if key in spec.unlocked
        and keys_of(spec.packages).get(key) == text
        and re.search("<|==|~=", text)
    ]
    rows = [("Pins", str(pins_file(prefix, planned.current.lock)))]
    rows += [("Checked", ", ".join(outcome.checked))] if outcome.checked else []
    rows += check_rows(outcome)
    rows += [("Kept", f"{', '.join(kept)}, from plain pip or conda")] if kept else []
    rows += [("Limited", f"by your request for {', '.join(limited)}")] if limited else []
    output.print_text(f"Changed {prefix}" if outcome.changed else "No package has to change.")
    print_outcome([*rows, *solution_rows(planned.solution)], outcome)
    if outcome.changed and planned.solution.manifest != planned.current.solution.manifest:
        output.print_text("\nIf the environment is active, activate it again.")


def change_json(outcome: Outcome, kept: list[str], *, dry_run: bool) -> dict[str, Any]:
    planned = outcome.change
    solution = (
        planned.current.solution if planned.current and outcome.was_taken_back else planned.solution
    )
    return (
        outcome_json(outcome, dry_run=dry_run)
        | checks_json(outcome)
        | {
            "recipe": solution.manifest.recipe,
            "changed": outcome.changed,
            "packages": [*map(asdict, planned.packages)],
            "download_size": planned.difference.added.size,
            "kept": kept,
        }
    )
