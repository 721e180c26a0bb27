"""`undo` in a project: take back its last change, to its files or to its environment alone."""

from dataclasses import replace

from envkit._base.errors import EnvkitError
from envkit._formats.team.find import LOCK_FILE
from envkit._install.project_state import FileChange, ProjectChange
from envkit._operations import undo as of_environment
from envkit._operations.team.files import TeamProject
from envkit._operations.team.locking import Invocation, Relocked
from envkit._operations.team.sync import NO_CHECKS, bring_in_line
from envkit._operations.undo import Undone


def undo(team: TeamProject, call: Invocation) -> Undone | None:
    state, last = team.state, team.state.last_change()
    own_time = of_environment.time_of_last_change(state.prefix) if state.has_environment else 0
    if own_time > (last[1] if last else 0):
        return of_environment.undo(state.prefix, dry_run=call.dry_run)
    return undo_change(team, call)


def undo_change(team: TeamProject, call: Invocation) -> Undone | None:
    """Restore the files of the last change, and install the lock that was there before it."""
    state = team.state
    if not (last := state.last_change()):
        return None
    number, _, change = last
    if edited := [
        name for name, file in change.files.items() if state.contents(name) != file.after
    ]:
        raise EnvkitError(
            f"The last change was by `envkit {change.command}`, and undoing it would lose what has "
            f"been done to {' and '.join(edited)} since.",
            "Take it back with Git or by hand, and run `envkit sync`.",
        )
    files = {name: FileChange(file.after, file.before) for name, file in change.files.items()}
    undone = Undone(files=[team.root / name for name in files])
    old_lock = files[LOCK_FILE].after if LOCK_FILE in files else None
    if not (old_lock and state.has_environment):
        if not call.dry_run:
            state.commit(ProjectChange(command="undo", files=files, undoes=number))
        return undone
    earlier = TeamProject(team.file, {team.root / name: file.after for name, file in files.items()})
    synced = bring_in_line(
        Relocked(earlier), replace(call, checks=NO_CHECKS), is_edit=True, undoes=number
    )
    if synced.outcome.was_taken_back:
        failure = synced.outcome.build_failures[0]
        raise EnvkitError(f"Nothing was undone. {failure.message}", failure.fix, failure.code)
    return replace(undone, packages=synced.outcome.change.packages)
