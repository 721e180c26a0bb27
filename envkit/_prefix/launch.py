"""Running a command in an environment, activated as conda would, but without conda."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from envkit import _child
from envkit._errors import EnvkitError
from envkit._hooks.files import SCRIPTS
from envkit._prefix.paths import is_conda_environment, path_entries
from envkit._signals import on_stop
from envkit._stored import stored_json

# The command is held in the arguments of the outer script, where no hook's `set --` can reach it.
_SOURCE_HOOKS = """
activate() { for hook in "$1"/*.sh; do [ ! -f "$hook" ] || . "$hook"; done; }
activate "$1" >&2 </dev/null
shift
exec "$@"
"""


def activated_command(prefix: Path, command: Sequence[str | Path]) -> list[str]:
    """The command, wrapped so that it runs after the environment's activation hooks."""
    program, *arguments = map(str, command)
    if os.name == "nt":  # where the hooks' work is in `activation_variables`
        return [shutil.which(program, path=_search_path(prefix)) or program, *arguments]
    shell = shutil.which("bash") or "/bin/sh"  # many packages' hooks assume bash
    return [shell, "-c", _SOURCE_HOOKS, "envkit", str(_hooks_of(prefix)), program, *arguments]


def activation_variables(prefix: Path) -> dict[str, str]:
    """The variables under which to start an `activated_command`."""
    variables = variables_before_hooks(prefix)
    return _after_cmd_hooks(prefix, variables) if os.name == "nt" else variables


def _hooks_of(prefix: Path) -> Path:
    return prefix / ("etc/conda" if is_conda_environment(prefix) else SCRIPTS) / "activate.d"


def _search_path(prefix: Path) -> str:
    return os.pathsep.join([*map(str, path_entries(prefix)), os.getenv("PATH") or os.defpath])


def _after_cmd_hooks(prefix: Path, variables: dict[str, str]) -> dict[str, str]:
    """Run the hooks apart from the command, since no quoting keeps cmd out of its arguments."""
    hooks = sorted(_hooks_of(prefix).glob("*.bat"))
    names = {f"_ENVKIT_HOOK{number}": str(hook) for number, hook in enumerate(hooks)}
    lines = [f'@call "%{name}%" 1>&2' for name in names]
    lines.append(
        '@"%_ENVKIT_HOOK%" -I -S -c "import json, os; print(json.dumps(dict(os.environ)))"'
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "hooks.bat").write_text("\n".join(lines) + "\n")
        outcome = _child.run(
            [os.getenv("COMSPEC", "cmd.exe"), "/d", "/c", r".\hooks.bat"],
            env=variables | names | {"_ENVKIT_HOOK": sys.executable},
            cwd=Path(folder),
        )
    try:
        after = json.loads(outcome.stdout)
    except ValueError as error:
        raise EnvkitError(
            f"The activation hooks failed:\n{outcome.complaint}",
            f"They are in {_hooks_of(prefix)}.",
        ) from error
    return {name: value for name, value in after.items() if not name.startswith("_ENVKIT_HOOK")}


def variables_before_hooks(prefix: Path) -> dict[str, str]:
    """What `conda activate --stack`, or a virtual environment's script, sets itself."""
    variables = {"PATH": _search_path(prefix)}
    if not is_conda_environment(prefix):
        return variables | {"VIRTUAL_ENV": str(prefix)}
    level = int(text) if (text := os.getenv("CONDA_SHLVL", "")).isdecimal() else 0
    if level and (active := os.getenv("CONDA_PREFIX")):
        variables |= {f"CONDA_PREFIX_{level}": active, f"CONDA_STACKED_{level + 1}": "true"}
    variables |= {
        "CONDA_PREFIX": str(prefix),
        "CONDA_DEFAULT_ENV": prefix.name,
        "CONDA_PROMPT_MODIFIER": f"({prefix.name}) ",
        "CONDA_SHLVL": str(level + 1),
    }
    return variables | _configured_variables(prefix)


def _configured_variables(prefix: Path) -> dict[str, str]:
    """Those that packages declare, then those from `conda env config vars`."""
    variables: dict[str, str] = {}
    for path in (*sorted(prefix.glob("etc/conda/env_vars.d/*")), *prefix.glob("conda-meta/state")):
        with stored_json(path, if_damaged="Correct or delete it.") as stored:
            variables |= stored.get("env_vars", {}) if path.name == "state" else stored
    return {name: str(value) for name, value in variables.items() if value != "***unset***"}


def run_activated(
    prefix: Path, command: Sequence[str | Path], variables: dict[str, str] | None = None
) -> int:
    """Run it on this terminal, and return its exit status as a shell would."""
    environment = {**os.environ, **activation_variables(prefix), **(variables or {})}
    # Descriptors stay open, for the shell's `<(...)` and a scheduler's own.
    process = subprocess.Popen(activated_command(prefix, command), env=environment, close_fds=False)

    def forward(number: int) -> None:
        # A terminal tells the child itself.
        if number != signal.SIGINT or not (os.isatty(0) or os.name == "nt"):
            process.send_signal(number)

    with on_stop(forward):
        status = process.wait()
    return 128 - status if status < 0 else status
