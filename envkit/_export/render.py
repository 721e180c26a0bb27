"""From a blueprint to the files of an export."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from envkit._disk import local_path
from envkit._export import names
from envkit._export.channels import channels_of, without_home
from envkit._export.hook_wheel import make_wheel
from envkit._export.sources import made_portable
from envkit._lock.environment_file import environment_yml
from envkit._lock.model import PipPackage
from envkit._prefix.blueprint import Blueprint
from envkit._redact import redact
from envkit._settings.settings import Settings

_HEADER = """\
For {platform}. Create it with conda, mamba or micromamba:
    conda env create -f {file}
Recent conda replaces an existing environment named {name} without asking; -n picks another name.
Keep the wheel beside this file, in a writable folder: it holds the hooks that find CUDA.
With envkit, `envkit create -f FOLDER` also checks your GPU, and the hashes in the lock files."""


def render(
    blueprint: Blueprint,
    *,
    name: str,
    file: str,
    folder: Path,
    settings: Settings,
    warn: Callable[[str], None],
) -> dict[str, bytes]:
    """One platform's files by name, with `file`, its environment.yml, last."""
    lock = blueprint.lock
    wheel_name, wheel = make_wheel(blueprint.manifest, blueprint.caps)
    packages = _portable(lock.pip, folder, warn)
    local = {each.name: _local_line(each, folder) for each in packages if local_path(each.url)}
    remote = [each for each in packages if each.name not in local]
    hashed = [each.hashed_requirement for each in remote if each.hashes]
    hashed.append(f"./{wheel_name} \\\n    --hash=sha256:{hashlib.sha256(wheel).hexdigest()}")
    unhashed = [*(each.requirement for each in remote if not each.hashes), *local.values()]

    channels = channels_of(lock.conda, settings)
    for channel in filter(local_path, channels):
        warn(f"The channel {channel} is a folder on this machine. A teammate needs it too.")
    texts = {
        names.conda_lock(lock.platform): _lines(
            f"conda create --name NAME --file {names.conda_lock(lock.platform)}",
            [f"# platform: {lock.platform}", "@EXPLICIT"]
            + [without_home(each.explicit_line) for each in lock.conda],
        ),
        names.pip_lock(lock.platform): _lines(_pip_command(names.pip_lock(lock.platform)), hashed),
    }
    if unhashed:
        unhashed_file = names.pip_unhashed(lock.platform)
        texts[unhashed_file] = _lines(_pip_command(unhashed_file), unhashed)
    texts[file] = environment_yml(
        replace(lock, pip=tuple(remote)),
        name=name,
        channels=[*map(without_home, channels)],
        reasons=blueprint.reasons,
        header=_HEADER.format(platform=lock.platform, file=file, name=name),
        more_pip=[*local.values(), f"./{wheel_name}"],
    )
    return {wheel_name: wheel} | {key: redact(text).encode() for key, text in texts.items()}


def _portable(
    packages: Sequence[PipPackage], folder: Path, warn: Callable[[str], None]
) -> list[PipPackage]:
    kept = []
    for package in packages:
        portable, warning = made_portable(package, folder)
        if warning:
            warn(warning)
        if portable and portable.url and redact(portable.url) != portable.url:
            warn(f"The address of {package.name} is exported without its credentials.")
        kept += [portable] if portable else []
    return kept


def _local_line(package: PipPackage, folder: Path) -> str:
    """Relative to the export, which is where conda runs pip."""
    source = Path(os.path.realpath(local_path(package.url) or ""))
    relative = Path(os.path.relpath(source, folder.resolve())).as_posix()
    path = relative if relative.split("/")[0] in (".", "..") else f"./{relative}"
    if quote(path) != path:  # pip would split it at a space or a #
        path = f"file:{quote(path)}"
    return f"-e {path}" if package.editable else path


def _pip_command(file: str) -> str:
    return f"python -m pip install --no-deps -r {file}"


def _lines(command: str, lines: Sequence[str]) -> str:
    head = [
        "# Written by `envkit export`. To use it without envkit, in this folder:",
        f"#     {command}",
    ]
    return "\n".join([*head, *lines]) + "\n"
