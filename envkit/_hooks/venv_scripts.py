"""Making a virtual environment's own activate scripts run the hooks, as conda would."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from envkit._hooks.files import hook_path
from envkit._prefix.paths import bin_of


@dataclass(frozen=True)
class _Script:
    suffix: str
    deactivate_begins: str  # in the scripts of venv, virtualenv and uv alike
    run_hook: str
    separator: str = "\n    {}"


_POWERSHELL = _Script(
    "ps1",
    r"function global:deactivate.*\{",
    'if (Test-Path -LiteralPath "$env:VIRTUAL_ENV/HOOK") { . "$env:VIRTUAL_ENV/HOOK" }',
)
_SCRIPTS = {
    "activate": _Script(
        "sh",
        r"deactivate ?\(\) ?\{",
        'if [ -f "${VIRTUAL_ENV-}/HOOK" ]; then . "$VIRTUAL_ENV/HOOK"; fi',
    ),
    "activate.fish": _Script(
        "fish",
        r"function deactivate\b[^\r\n]*",
        'if test -f "$VIRTUAL_ENV/HOOK"; source "$VIRTUAL_ENV/HOOK"; end',
    ),
    "activate.csh": _Script(
        "csh",
        r"alias deactivate '",
        'test $?VIRTUAL_ENV != 0 && test -f "$VIRTUAL_ENV/HOOK" && source "$VIRTUAL_ENV/HOOK"',
        separator="{}; ",
    ),
    "activate.ps1": _POWERSHELL,
    "Activate.ps1": _POWERSHELL,
}


def patched_scripts(prefix: Path) -> dict[Path, bytes]:
    """Each activate script with two calls added. One that has them comes back as it is."""
    patched = {}
    for path in sorted(bin_of(prefix).iterdir()):
        if path.name in _SCRIPTS:
            text = _patched(path.read_bytes().decode("latin-1"), _SCRIPTS[path.name])
            patched[path] = text.encode("latin-1")
        elif path.name in ("activate.bat", "deactivate.bat") and os.name == "nt":
            patched[path] = _patched_batch(path.read_bytes(), path.stem)
    return patched


def _patched_batch(text: bytes, action: str) -> bytes:
    """cmd has a file for each action. The hook must run while VIRTUAL_ENV is set."""
    hook = f'"%VIRTUAL_ENV%\\{PureWindowsPath(hook_path(action, "bat", venv=True))}"'
    call = f"@if exist {hook} call {hook}\r\n".encode()
    if call in text:
        return text
    return text.rstrip() + b"\r\n" + call if action == "activate" else call + text


def _patched(text: str, script: _Script) -> str:
    activate, deactivate = (
        script.run_hook.replace("HOOK", str(hook_path(action, script.suffix, venv=True)))
        for action in ("activate", "deactivate")
    )
    start = re.search(f"^{script.deactivate_begins}", text, re.MULTILINE)
    if activate in text or not start:  # the shim still covers a script that we do not know
        return text
    head, tail = text[: start.end()], text[start.end() :].rstrip()
    return f"{head}{script.separator.format(deactivate)}{tail}\n\n# Added by envkit.\n{activate}\n"
