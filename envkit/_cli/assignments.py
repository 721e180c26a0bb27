"""Variables as the commands that set them, for a shell to evaluate."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import PurePath

from envkit._errors import UsageError

_Syntax = Callable[[str, str], str]


def _sh(name: str, value: str) -> str:
    return f"export {name}={shlex.quote(value)}"


def _fish(name: str, value: str) -> str:
    return "set -gx {} '{}'".format(name, re.sub(r"['\\]", r"\\\g<0>", value))


def _csh(name: str, value: str) -> str:
    # Backquotes join the lines, hence the semicolon.
    return "setenv {} '{}';".format(name, re.sub("['!]", r"'\\\g<0>'", value))


def _powershell(name: str, value: str) -> str:
    # It takes typographic quotes for plain ones.
    return "$env:{} = '{}'".format(name, re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", value))


_SYNTAX: dict[str, _Syntax] = {
    **dict.fromkeys(("sh", "bash", "dash", "ksh", "zsh"), _sh),
    "fish": _fish,
    **dict.fromkeys(("csh", "tcsh"), _csh),
    **dict.fromkeys(("pwsh", "powershell"), _powershell),
}


def syntax_of(shell: str | None) -> _Syntax:
    """That of the shell named, or by default of the user's own."""
    if shell is None:
        return _SYNTAX.get(PurePath(os.getenv("SHELL", "")).name, _sh)
    if syntax := _SYNTAX.get(PurePath(shell).name):
        return syntax
    raise UsageError(
        f"envkit does not know a shell named {shell!r}.",
        f"Give `--shell` one of {', '.join(_SYNTAX)}.",
    )
