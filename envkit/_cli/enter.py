"""`envkit run` and `shell`. They come before every command of the user's, so they import little."""

import sys
from argparse import Namespace
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._cli import where
from envkit._inspect.driver import gpus_here
from envkit._install.project_clone import ProjectClone
from envkit._operations.enter import run, shell


def run_command(arguments: Namespace) -> int:
    command = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not command:
        raise UsageError(
            "There is no command to run.", "Try: envkit run -n NAME -- python train.py"
        )
    prefix = _up_to_date(arguments)
    if not arguments.fix:
        return run(prefix, command)
    # These are slow to import.
    from envkit._cli import options
    from envkit._operations.repairs.logs import Mender, run_and_fix

    options.recall_channels(arguments, prefix)
    target, solver = options.change_target(arguments, prefix), options.solver_from(arguments)
    status = run_and_fix(Mender(prefix, target, solver), command)
    if file := where.project_from(arguments):
        from envkit._cli.project import keep_repairs

        keep_repairs(file, arguments)
    return status


def _up_to_date(arguments: Namespace) -> Path:
    """Return the environment to enter. A project's is first made to match its files."""
    if not (file := where.project_from(arguments)):
        return where.prefix_from(arguments)
    state = ProjectClone(file.parent)
    is_chosen = arguments.machine in (None, state.local.machine)
    if not (state.is_nested or (is_chosen and state.is_up_to_date(gpus_here()))):
        from envkit._cli.project import prepare_to_run  # slow to import

        prepare_to_run(file, arguments)
    elif state.local.warning:
        print(f"warning: {state.local.warning}", file=sys.stderr)
    return state.prefix


def shell_command(arguments: Namespace) -> int:
    prefix = _up_to_date(arguments)
    print(f"Opening a shell in {prefix}; `exit` leaves it.", file=sys.stderr)
    return shell(prefix)
