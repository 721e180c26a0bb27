"""`envkit init` and `lock`, and what the other commands do inside a project."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from envkit._base.errors import EnvkitError, UsageError
from envkit._cli import options, output
from envkit._cli.project_report import lock_json, print_lock, print_synced, synced_json
from envkit._formats.team.find import LOCK_FILE, find_project_file
from envkit._install.project_state import ProjectChange
from envkit._model.requested import read_requested
from envkit._operations.team import edits
from envkit._operations.team.files import TeamProject
from envkit._operations.team.init import init, new_project
from envkit._operations.team.locking import Invocation, Relocked, relock, with_machine
from envkit._operations.team.sync import Synced, add_kernel, adopt_repairs, catch_up, remember, sync
from envkit._plan.machines import entry_for

# The flags of `sync -f`, and where a project keeps each.
_SETTINGS = {
    "file": "`envkit sync -p .conda -f FILE` does that to its environment.",
    "as_of": "Set `as-of` in the project file.",
    "python": "Run `envkit update --python X.Y`.",
    "group": "Run `envkit install --group NAME`.",
    "extra": "Run `envkit install -e '.[NAME]'`.",
}


@contextlib.contextmanager
def opened(file: Path, arguments: Namespace) -> Iterator[tuple[TeamProject, Invocation]]:
    """Yield a project, which no other command changes meanwhile, and what the flags say."""
    team = TeamProject(file)
    if team.state.has_environment:
        options.recall_channels(arguments, team.state.prefix)
    call = Invocation(
        command=arguments.command,
        target=options.target_from(arguments),
        solver=options.solver_from(arguments),
        checks=replace(options.checks_from(arguments), test=None),
        machine=getattr(arguments, "machine", None),
        allow_unsupported=getattr(arguments, "allow_unsupported", False),
        dry_run=getattr(arguments, "dry_run", False) or getattr(arguments, "check", False),
    )
    with team.state.changing(call.solver.progress, only_recovers=call.dry_run):
        yield team, call


def init_command(arguments: Namespace) -> int:
    flags = options.spec_from(arguments)
    with opened(new_project(Path.cwd()).file, arguments) as (team, call):
        relocked = init(new_project(team.root), arguments.packages, flags, arguments.test, call)
        files = _write(relocked, call)
        if not arguments.test:
            _report_lock(relocked, files, arguments)
            if not arguments.json:
                output.print_text("\nCommit them. `envkit run -- COMMAND` builds the environment.")
            return 0
        call = replace(call, machine=None, checks=replace(call.checks, test=arguments.test))
        synced = sync(TeamProject(team.file), call, is_locked=False, repairs=True)
    relocked = synced.relocked if synced.repairs else relocked
    synced = replace(synced, relocked=relocked, files=tuple(sorted({*files, *synced.files})))
    return _report(synced, arguments)


def lock_command(arguments: Namespace) -> int:
    if not (file := find_project_file(Path.cwd())):
        raise UsageError("This folder is in no project.", "`envkit init` makes it one.")
    is_described = arguments.gpu or arguments.driver or arguments.platform or arguments.cpu
    if is_described and arguments.add_machine is None:
        raise UsageError("A project's machines are in its file.", "Add `--add-machine NAME`.")
    with opened(file, arguments) as (team, call):
        if arguments.check:
            team.require_fresh_lock()
            _report_lock(Relocked(team), (), arguments)
            return 0
        if arguments.add_machine is not None:
            machine = call.target.machine
            machine = replace(machine, gpus=()) if arguments.cpu else machine
            glibc = None if is_described else call.glibc
            entry = entry_for(machine, glibc, wants_gpu=bool(arguments.driver))
            team = with_machine(team, arguments.add_machine, entry)
        relocked = relock(team, call)
        _report_lock(relocked, _write(relocked, call), arguments)
    return 0


def change_project(file: Path, arguments: Namespace) -> int:
    """Carry out `install`, `uninstall`, `update` or `sync`."""
    with opened(file, arguments) as (team, call):
        if arguments.command == "sync":
            synced = _sync(team, call, arguments)
        elif arguments.command == "install":
            words = arguments.packages
            team = edits.installing(team, words, arguments.editable, arguments.group)
            synced = edits.make_edit(team, call, named=edits.names_in(words))
        elif arguments.command == "uninstall":
            synced = edits.make_edit(edits.uninstalling(team, arguments.packages), call)
        else:
            python = options.spec_from(arguments).stack.python
            team, moves = edits.updating(team, arguments.packages, python)
            synced = edits.make_edit(team, call, moves)
    return _report(synced, arguments)


def _sync(team: TeamProject, call: Invocation, arguments: Namespace) -> Synced:
    for flag, advice in _SETTINGS.items():
        if getattr(arguments, flag):
            raise UsageError(
                f"A project's environment follows its {LOCK_FILE}, and not "
                f"`--{flag.replace('_', '-')}`.",
                advice,
            )
    if call.checks.imports:
        call = replace(call, checks=replace(call.checks, test=team.table.test))
    synced = sync(team, call, is_locked=arguments.locked, repairs=not arguments.no_repair)
    if arguments.kernel and not (call.dry_run or synced.outcome.was_taken_back):
        synced.outcome.kernel = add_kernel(TeamProject(team.file), call)
    return synced


def prepare_to_run(file: Path, arguments: Namespace) -> None:
    """Bring a project up to date for a command, whose standard output stays its own."""
    with opened(file, arguments) as (team, call), contextlib.redirect_stdout(sys.stderr):
        if not (synced := catch_up(team, call)):
            if warning := team.state.local.warning:
                output.print_text(f"warning: {warning}")
            return
        print_synced(synced, dry_run=False)
    if not synced.matches_lock:
        raise EnvkitError(
            "The command was not run, as the environment lacks some of the lock's packages.",
            f"To use it as it is, add `-p {output.quoted(team.state.prefix)}`.",
        )


def keep_repairs(file: Path, arguments: Namespace) -> None:
    """Give the team the repairs that a command has just made, if any."""
    with opened(file, arguments) as (team, call), contextlib.redirect_stdout(sys.stderr):
        record = read_requested(team.state.prefix)
        if record and {*record.repairs} - {*team.table.repairs}:
            print_synced(adopt_repairs(team, call), dry_run=False)


def fix_project(file: Path, arguments: Namespace, fix: Callable[[Namespace], int]) -> int:
    """Install what is locked, and then repair whatever is still wrong."""
    if arguments.undo:
        raise UsageError("A project's repairs go with its files.", "Run `envkit undo`.")
    if arguments.dry_run:
        return fix(arguments)
    if arguments.compilers:
        with opened(file, arguments) as (team, call), contextlib.redirect_stdout(sys.stderr):
            print_synced(edits.make_edit(edits.with_compilers(team), call), dry_run=False)
    prepare_to_run(file, arguments)
    status = fix(arguments)
    keep_repairs(file, arguments)
    with opened(file, arguments) as (team, call):  # what this machine needs is no cause to sync
        remember(team, call, team.state.local)
    return status


def _write(relocked: Relocked, call: Invocation) -> tuple[str, ...]:
    files = relocked.team.changes
    if not call.dry_run:
        relocked.team.state.commit(ProjectChange(command=call.command, files=files))
    return tuple(files)


def _report_lock(relocked: Relocked, files: tuple[str, ...], arguments: Namespace) -> None:
    dry_run = getattr(arguments, "dry_run", False)
    if arguments.json:
        output.print_json(
            lock_json(relocked) | {"files": files, "changed": bool(files) and not dry_run}
        )
        return
    print_lock(relocked)
    verb = "This would write" if dry_run else "Wrote"
    output.print_text(f"\n{verb} {', '.join(files)}." if files else f"\n{LOCK_FILE} is up to date.")


def _report(synced: Synced, arguments: Namespace) -> int:
    dry_run = getattr(arguments, "dry_run", False)
    if arguments.json:
        output.print_json(synced_json(synced, dry_run=dry_run))
    else:
        print_synced(synced, dry_run=dry_run)
    return int(synced.outcome.failed)
