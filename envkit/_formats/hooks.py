"""Rendering `activate.d/` into the hooks of a conda or virtual environment."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from packaging.version import Version

from envkit._base.files import HOOK_SOURCES
from envkit._base.prefix import (
    MANIFEST,
    PREFIX,
    SCRIPTS,
    bin_of,
    hook_path,
    is_conda_environment,
    site_packages_of,
)
from envkit._base.versions import minor_of
from envkit._model.catalog import bundled_catalog
from envkit._model.environment import Manifest

ACTIONS = ("activate", "deactivate")

_HELPERS = ("cuda_home.py", "execstack.py", "layout.py", "prepare.py", "stamp.py", "translate.sh")
_TO_FILL = re.compile(r"(?m)^(\w+) = .*# envkit fills this in from its data$")
# Text that is one plain word in every shell, but for its semicolons.
_PLAIN_ASSIGNMENT = re.compile(rf"[A-Z][A-Z0-9_]*=([\w.,:;/+-]|{re.escape(PREFIX)})+", re.ASCII)


@dataclass(frozen=True)
class _Shell:
    suffix: str
    word: str = "{}"
    newline: str = "\n"
    prefix: str = ""  # fish and csh pass on only the names of the variables
    semicolon: str = ";"


_SHELLS = (
    _Shell("sh", prefix='"$CONDA_PREFIX"', semicolon=r"\;"),
    _Shell("fish", semicolon=""),
    _Shell("csh", semicolon=""),
    _Shell("ps1", prefix=PREFIX),
    _Shell("bat", word='"{}"', newline="\r\n", prefix="%CONDA_PREFIX%"),
)


def prefix_files(variables: Mapping[str, str], *, venv: bool = False) -> dict[PurePosixPath, bytes]:
    """Return hooks and scripts by path in the prefix. They set `variables` unless the user has."""
    assignments = [f"{name}={value}" for name, value in sorted(variables.items())]
    if not all(map(_PLAIN_ASSIGNMENT.fullmatch, assignments)):
        raise ValueError(f"hooks cannot carry these variables unquoted: {assignments}")

    files = {SCRIPTS / name: hook_source(name).encode() for name in _HELPERS}
    for shell in _SHELLS:
        text = hook_source(f"envkit.{shell.suffix}").replace("\n", shell.newline)
        defaults = " ".join(map(shell.word.format, assignments)).replace(PREFIX, shell.prefix)
        text = text.replace("@DEFAULTS@", defaults.replace(";", shell.semicolon))
        if venv:
            text = text.replace("CONDA_PREFIX", "VIRTUAL_ENV").replace("etc/conda", str(SCRIPTS))
        for action in ACTIONS:
            path = hook_path(action, shell.suffix, venv=venv)
            files[path] = text.replace("@ACTION@", action).encode()
    return files


def shim_files() -> dict[PurePosixPath, bytes]:
    """Return the start-up shim's files, by path in site-packages."""
    return {
        PurePosixPath(name): hook_source(name).encode()
        for name in ("envkit.pth", "_envkit_shim.py")
    }


def hook_source(name: str) -> str:
    """Return one file of `activate.d/`, with the lists that it takes from the data filled in."""
    catalog = bundled_catalog()
    frameworks, companions = catalog.frameworks.values(), catalog.companions.values()
    lists = {
        "CUDA_LIBRARIES": [*catalog.cuda_libraries],
        "FRAMEWORKS": {framework.name: framework.pins_its_cuda for framework in frameworks}
        | {companion.name: False for companion in companions if companion.libraries},
        "HARMLESS": [path for framework in frameworks for path in framework.executable_stack]
        + [path for companion in companions for path in companion.executable_stack],
    }
    text = (HOOK_SOURCES / name).read_text("utf-8")
    return _TO_FILL.sub(lambda line: f"{line[1]} = {lists[line[1]]!r}", text)


@functools.cache
def hook_script(name: str) -> dict[str, Any]:
    """Return the names that a Python script of `activate.d/` defines, to ask what it would do."""
    names: dict[str, Any] = {"__name__": Path(name).stem, "__file__": str(HOOK_SOURCES / name)}
    exec(hook_source(name), names)
    return names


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
_ACTIVATE_SCRIPTS = {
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


def _patched_scripts(prefix: Path) -> dict[Path, bytes]:
    """Return a venv's activate scripts with calls to the hooks added, unless they have them."""
    patched = {}
    for path in sorted(bin_of(prefix).iterdir()):
        if path.name in _ACTIVATE_SCRIPTS:
            patched[path] = _patched(path.read_bytes(), _ACTIVATE_SCRIPTS[path.name])
        elif path.name in ("activate.bat", "deactivate.bat") and os.name == "nt":
            patched[path] = _patched_batch(path.read_bytes(), path.stem)
    return patched


def _patched_batch(text: bytes, action: str) -> bytes:
    """Add the call to cmd's file for one action, at a point where VIRTUAL_ENV is set."""
    hook = f'"%VIRTUAL_ENV%\\{PureWindowsPath(hook_path(action, "bat", venv=True))}"'
    call = f"@if exist {hook} call {hook}\r\n".encode()
    if call in text:
        return text
    return text.rstrip() + b"\r\n" + call if action == "activate" else call + text


def _patched(text: bytes, script: _Script) -> bytes:
    activate, deactivate = (
        script.run_hook.replace("HOOK", str(hook_path(action, script.suffix, venv=True)))
        for action in ACTIONS
    )
    start = re.search(f"^{script.deactivate_begins}".encode(), text, re.MULTILINE)
    if activate.encode() in text or not start:  # the shim covers a script that we do not know
        return text
    head, tail = text[: start.end()], text[start.end() :].rstrip()
    first, last = script.separator.format(deactivate), f"\n\n# Added by envkit.\n{activate}\n"
    return head + first.encode() + tail + last.encode()


def hook_files(
    prefix: Path, manifest: Manifest, python: Version | None = None
) -> dict[Path, bytes]:
    """Return all the hooks of an environment and its manifest, for a `python` that it is to get."""
    venv = not is_conda_environment(prefix)
    site_packages = site_packages_of(prefix)
    if python and site_packages.parent.name != "Lib":
        site_packages = (
            site_packages.parent.with_name(f"python{minor_of(python)}") / site_packages.name
        )
    files = {
        prefix / path: text for path, text in prefix_files(manifest.variables, venv=venv).items()
    }
    files |= {site_packages / path: text for path, text in shim_files().items()}
    files |= _patched_scripts(prefix) if venv else {}
    return files | {prefix / MANIFEST: manifest.to_json().encode()}
