"""Rendering `activate.d/` into the files of one environment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from envkit._resources import HOOK_SOURCES

SCRIPTS = PurePosixPath("etc/envkit")
LAYOUT = PurePosixPath("share/envkit/cuda")
ACTIONS = ("activate", "deactivate")

# In a variable's value, it stands for wherever the environment is when it is activated.
PREFIX = "{prefix}"

# Text that is one plain word in every shell.
_PLAIN_SETTING = re.compile(rf"[A-Z][A-Z0-9_]*=([\w.,:/+-]|{re.escape(PREFIX)})+", re.ASCII)


@dataclass(frozen=True)
class _Shell:
    suffix: str
    word: str = "{}"
    newline: str = "\n"
    prefix: str = ""  # fish and csh pass on only the names of the variables


_SHELLS = (
    _Shell("sh", prefix='"$CONDA_PREFIX"'),
    _Shell("fish"),
    _Shell("csh"),
    _Shell("ps1", prefix=PREFIX),
    _Shell("bat", word='"{}"', newline="\r\n", prefix="%CONDA_PREFIX%"),
)


def hook_path(action: str, suffix: str, *, venv: bool = False) -> PurePosixPath:
    return (SCRIPTS if venv else PurePosixPath("etc/conda")) / f"{action}.d" / f"envkit.{suffix}"


def prefix_files(variables: Mapping[str, str], *, venv: bool = False) -> dict[PurePosixPath, bytes]:
    """Hooks and scripts by path in the prefix. `variables` are set where the user has not."""
    settings = [f"{name}={value}" for name, value in sorted(variables.items())]
    if not all(map(_PLAIN_SETTING.fullmatch, settings)):
        raise ValueError(f"hooks cannot carry these variables unquoted: {settings}")

    files = {
        SCRIPTS / name: _source(name).encode()
        for name in ("layout.py", "prepare.py", "translate.sh")
    }
    for shell in _SHELLS:
        text = _source(f"envkit.{shell.suffix}").replace("\n", shell.newline)
        defaults = " ".join(map(shell.word.format, settings)).replace(PREFIX, shell.prefix)
        text = text.replace("@DEFAULTS@", defaults)
        if venv:
            text = text.replace("CONDA_PREFIX", "VIRTUAL_ENV").replace("etc/conda", str(SCRIPTS))
        for action in ACTIONS:
            path = hook_path(action, shell.suffix, venv=venv)
            files[path] = text.replace("@ACTION@", action).encode()
    return files


def shim_files() -> dict[PurePosixPath, bytes]:
    """The start-up shim, by path in site-packages."""
    return {
        PurePosixPath(name): _source(name).encode() for name in ("envkit.pth", "_envkit_shim.py")
    }


def _source(name: str) -> str:
    return (HOOK_SOURCES / name).read_text("utf-8")
