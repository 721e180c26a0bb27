"""An interactive shell in an environment.

The user's start-up files often put another Python first on PATH, so each shell is given commands
to run after them: put the environment first again, renew envkit's hook and mark the prompt.
"""

import os
import shutil
import tempfile
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._base.prefix import hook_path, is_conda_environment, path_entries
from envkit._install.launch import run_activated

_SH = """
export PATH="$_ENVKIT_BIN:$PATH"
[ ! -f "$_ENVKIT_HOOK.sh" ] || . "$_ENVKIT_HOOK.sh"
PS1="($_ENVKIT_NAME) ${PS1-}"
"""
_ZSHENV = """
_envkit_folder=$ZDOTDIR ZDOTDIR=$_ENVKIT_START_UP
[ ! -f "$ZDOTDIR/.zshenv" ] || . "$ZDOTDIR/.zshenv"
_ENVKIT_START_UP=$ZDOTDIR ZDOTDIR=$_envkit_folder
"""
_FISH = """
set -gx PATH $_ENVKIT_BIN $PATH
test -f $_ENVKIT_HOOK.fish; and source $_ENVKIT_HOOK.fish
functions -c fish_prompt _envkit_prompt
function fish_prompt; printf '(%s) ' $_ENVKIT_NAME; _envkit_prompt; end
"""
_POWERSHELL = """
$env:PATH = $env:_ENVKIT_BIN + [IO.Path]::PathSeparator + $env:PATH
if (Test-Path -LiteralPath "$env:_ENVKIT_HOOK.ps1") { . "$env:_ENVKIT_HOOK.ps1" }
$global:_envkit_prompt = $function:prompt
function global:prompt { "($env:_ENVKIT_NAME) " + (& $_envkit_prompt) }
"""


def open_shell(prefix: Path) -> int:
    """Run the user's shell in an environment, and return its exit status."""
    shell = _users_shell()
    hook = prefix / hook_path("activate", "sh", venv=not is_conda_environment(prefix))
    variables = {
        "_ENVKIT_BIN": os.pathsep.join(map(str, path_entries(prefix))),
        "_ENVKIT_HOOK": str(hook.with_suffix("")),
        # Shells expand their prompts.
        "_ENVKIT_NAME": "".join(char for char in prefix.name if char.isalnum() or char in " ._-"),
        # Or `conda init` would switch to base.
        "CONDA_AUTO_ACTIVATE_BASE": "false",
    }
    with tempfile.TemporaryDirectory() as folder:
        arguments, shell_variables = _start_up(Path(shell).stem.lower(), Path(folder))
        return run_activated(prefix, [shell, *arguments], variables | shell_variables)


def _start_up(shell: str, folder: Path) -> tuple[list[str], dict[str, str]]:
    """Return the arguments and variables that make a shell run its commands, kept in `folder`."""
    script = folder / "rc"
    match shell:
        case "bash":
            script.write_text(f"[ ! -f ~/.bashrc ] || . ~/.bashrc{_SH}")
            return ["--rcfile", str(script)], {}
        case "dash" | "sh":
            script.write_text(f'[ ! -f "$_ENVKIT_START_UP" ] || . "$_ENVKIT_START_UP"{_SH}')
            return [], {"ENV": str(script), "_ENVKIT_START_UP": os.getenv("ENV", "")}
        case "zsh":
            (folder / ".zshenv").write_text(_ZSHENV)
            own = 'ZDOTDIR=$_ENVKIT_START_UP\n[ ! -f "$ZDOTDIR/.zshrc" ] || . "$ZDOTDIR/.zshrc"'
            (folder / ".zshrc").write_text(own + _SH)
            users_folder = os.getenv("ZDOTDIR", str(Path.home()))
            return [], {"ZDOTDIR": str(folder), "_ENVKIT_START_UP": users_folder}
        case "fish":
            return ["--init-command", _FISH], {}
        case "pwsh" | "powershell":
            return ["-NoLogo", "-NoExit", "-Command", _POWERSHELL], {}
        case "cmd":
            return ["/k", "prompt", "(%_ENVKIT_NAME%)$S$P$G"], {}
    return [], {}


def _users_shell() -> str:
    name = os.getenv("SHELL") or "sh"
    if os.name == "nt" and not shutil.which(name):
        name = "cmd" if os.getenv("PROMPT") else "powershell"  # only cmd exports its prompt
    if found := shutil.which(name):
        return found
    raise UsageError(f"Cannot find the shell {name}.", "Set SHELL to the one that you want.")
