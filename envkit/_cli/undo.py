"""`envkit undo`."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from envkit._cli import output, where
from envkit._cli.change import package_lines
from envkit._operations.undo import Undone, undo


def undo_command(arguments: Namespace) -> int:
    if file := where.project_from(arguments):
        # These are slow to import.
        from envkit._cli.project import opened
        from envkit._operations.team.undo import undo as undo_in_project

        with opened(file, arguments) as (team, call):
            prefix, undone = team.state.prefix, undo_in_project(team, call)
    else:
        prefix = where.prefix_from(arguments)
        undone = undo(prefix, dry_run=arguments.dry_run)
    if arguments.json:
        listed = undone or Undone()
        details = {
            "packages": [*map(asdict, listed.packages)],
            "files": [*map(str, listed.files)],
            "kept": [*map(str, listed.kept)],
        }
        output.print_state(prefix, details, dry_run=arguments.dry_run, has_change=bool(undone))
    elif undone:
        _print_undone(undone, file, dry_run=arguments.dry_run)
    else:
        output.print_text("There is no change to take back.")
    return 0


def _print_undone(undone: Undone, project_file: Path | None, *, dry_run: bool) -> None:
    lines = [f"{'This would take back' if dry_run else 'Took back'} the last change:"]
    lines += package_lines(undone.packages)
    lines += [f"  Restore  {path}" for path in undone.files]
    lines += [f"Your later edits are kept in {path}." for path in undone.kept]
    if project_file and not undone.files:
        lines.append(
            "That change edited none of the project's files, so `run` and `sync` will install "
            "whatever those ask for. Git takes back a commit that you have pulled."
        )
    output.print_text("\n".join(lines))
