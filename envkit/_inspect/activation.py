"""The variables that activating an environment would set."""

import json
import os
import sys
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._base.prefix import SCRIPTS, is_conda_environment, path_entries
from envkit._base.text import stored_json


def activation_variables(prefix: Path) -> dict[str, str]:
    """Return the variables under which to start an `activated_command`."""
    variables = variables_before_hooks(prefix)
    return _after_cmd_hooks(prefix, variables) if os.name == "nt" else variables


def hooks_folder(prefix: Path) -> Path:
    return prefix / ("etc/conda" if is_conda_environment(prefix) else SCRIPTS) / "activate.d"


def activated_path(prefix: Path) -> str:
    """Return the value of PATH with the environment's folders first."""
    return os.pathsep.join([*map(str, path_entries(prefix)), os.getenv("PATH") or os.defpath])


def _after_cmd_hooks(prefix: Path, variables: dict[str, str]) -> dict[str, str]:
    """Run the hooks apart from the command, since no quoting keeps cmd out of its arguments."""
    import tempfile  # `run` needs these only on Windows

    from envkit._base import processes

    hooks = sorted(hooks_folder(prefix).glob("*.bat"))
    names = {f"_ENVKIT_HOOK{number}": str(hook) for number, hook in enumerate(hooks)}
    lines = [f'@call "%{name}%" 1>&2' for name in names]
    lines.append(
        '@"%_ENVKIT_HOOK%" -I -S -c "import json, os; print(json.dumps(dict(os.environ)))"'
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "hooks.bat").write_text("\n".join(lines) + "\n")
        result = processes.run(
            [os.getenv("COMSPEC", "cmd.exe"), "/d", "/c", r".\hooks.bat"],
            env=variables | names | {"_ENVKIT_HOOK": sys.executable},
            cwd=Path(folder),
        )
    try:
        after = json.loads(result.stdout)
    except ValueError as error:
        raise EnvkitError(
            f"The activation hooks failed:\n{result.error_output}",
            f"They are in {hooks_folder(prefix)}.",
        ) from error
    return {name: value for name, value in after.items() if not name.startswith("_ENVKIT_HOOK")}


def variables_before_hooks(prefix: Path) -> dict[str, str]:
    """Return what `conda activate --stack`, or a virtual environment's script, sets itself."""
    variables = {"PATH": activated_path(prefix)}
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
    """Return the variables that packages declare, then those of `conda env config vars`."""
    variables: dict[str, str] = {}
    for path in (*sorted(prefix.glob("etc/conda/env_vars.d/*")), *prefix.glob("conda-meta/state")):
        with stored_json(path, if_damaged="Correct or delete it.") as stored:
            variables |= stored.get("env_vars", {}) if path.name == "state" else stored
    return {name: str(value) for name, value in variables.items() if value != "***unset***"}
