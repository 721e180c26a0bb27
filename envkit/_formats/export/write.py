"""Rendering an export's files, and writing them without losing any of the user's."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import (
    can_write,
    delete_temporary_files,
    differing,
    local_path,
    relative_path,
    write_files,
)
from envkit._base.redact import redact
from envkit._base.settings.settings import Settings
from envkit._base.signals import uninterrupted
from envkit._formats.environment_file import environment_yml
from envkit._formats.export import names
from envkit._formats.export.hook_wheel import FILE_PATTERN, make_wheel
from envkit._formats.export.names import channels_of, without_home
from envkit._formats.export.pylock import pylock_text
from envkit._formats.export.sources import made_portable
from envkit._model.package_names import HOOKS_DISTRIBUTION
from envkit._model.packages import PipPackage
from envkit._model.platforms import platforms
from envkit._model.solution import Solution

_HEADER = """\
For {platform}. Create it with conda, mamba or micromamba:
    conda env create -f {file}
Recent conda replaces an existing environment named {name} without asking; -n picks another name.
Keep the wheel beside this file, in a writable folder: it holds the hooks that find CUDA.
With envkit, `envkit create -f FOLDER` also checks your GPU, and the hashes in the lock files."""
_SECOND_COMMAND = """
It also builds the extensions. With conda alone, go on in this folder, on the machine with the GPU:
    conda run -n {name} {command}"""
_NO_NVCC = """
conda-forge has no nvcc for this CUDA, so first set CUDA_HOME to a toolkit of that version."""


def render(
    resolved: Solution,
    *,
    name: str,
    file: str,
    folder: Path,
    settings: Settings,
    warn: Callable[[str], None],
) -> dict[str, bytes]:
    """Render one platform's files by name, with `file`, its environment.yml, last."""
    lock = resolved.lock
    wheel_name, wheel = make_wheel(resolved.manifest, resolved.caps, resolved.stack.python)
    wheel_hash = f"sha256:{hashlib.sha256(wheel).hexdigest()}"
    ordinary = [package for package in lock.pip if not (package.build_need or package.is_project)]
    packages = _portable(ordinary, folder, warn)
    local = {
        package.name: _local_line(package, folder)
        for package in packages
        if local_path(package.url)
    }
    remote = [package for package in packages if package.name not in local]
    hashed = [package.hashed_requirement for package in remote if package.hashes]
    hashed.append(f"./{wheel_name} \\\n    --hash={wheel_hash}")
    unhashed = [*(package.requirement for package in remote if not package.hashes), *local.values()]

    channels = channels_of(lock.conda, settings)
    for channel in filter(local_path, channels):
        warn(f"The channel {channel} is a folder on this machine. A teammate needs it too.")
    texts = {
        names.conda_lock(lock.platform): _lines(
            f"conda create --name NAME --file {names.conda_lock(lock.platform)}",
            [f"# platform: {lock.platform}", "@EXPLICIT"]
            + [without_home(package.explicit_line) for package in lock.conda],
        ),
        names.pip_lock(lock.platform): _lines(_pip_command(names.pip_lock(lock.platform)), hashed),
    }
    hooks = PipPackage(
        name=HOOKS_DISTRIBUTION,
        version=None,
        url=(folder / wheel_name).as_uri(),
        hashes=(wheel_hash,),
    )
    texts[names.pylock(lock.platform)] = pylock_text(
        [*packages, hooks], resolved.stack.python, lock.platform, folder
    )
    if unhashed:
        unhashed_file = names.pip_unhashed(lock.platform)
        texts[unhashed_file] = _lines(_pip_command(unhashed_file), unhashed)
    header = _HEADER.format(platform=lock.platform, file=file, name=name)
    if extensions := _portable(lock.extensions, folder, warn):
        extensions_file = names.pip_extensions(lock.platform)
        command = _pip_command(extensions_file, "--no-build-isolation", "--no-cache-dir")
        texts[extensions_file] = _lines(command, _extension_lines(extensions, folder))
        header += _SECOND_COMMAND.format(name=name, command=command)
        if resolved.manifest.has_compilers and not lock.version_of("cuda-nvcc-impl"):
            header += _NO_NVCC
    texts[file] = environment_yml(
        replace(lock, pip=tuple(remote)),
        name=name,
        channels=[*map(without_home, channels)],
        reasons=resolved.plan.reasons,
        header=header,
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
    """Return a local package's line, relative to the export, which is where conda runs pip."""
    source = Path(os.path.realpath(local_path(package.url) or ""))
    relative = relative_path(source, folder.resolve())
    path = relative if relative.split("/")[0] in (".", "..") else f"./{relative}"
    if quote(path) != path:  # pip would split it at a space or a #
        path = f"file:{quote(path)}"
    return f"-e {path}" if package.editable else path


def _extension_lines(packages: Sequence[PipPackage], folder: Path) -> list[str]:
    """Return a line for each. pip wants a hash for every requirement in a file, or for none."""
    has_hashes = all(package.hashes and not local_path(package.url) for package in packages)
    return [
        _local_line(package, folder)
        if local_path(package.url)
        else (package.hashed_requirement if has_hashes else package.requirement)
        for package in packages
    ]


def _pip_command(file: str, *options: str) -> str:
    return " ".join(["python -m pip install --no-deps", *options, "-r", file])


def _lines(command: str, lines: Sequence[str]) -> str:
    head = [
        "# Written by `envkit export`. To use it without envkit, in this folder:",
        f"#     {command}",
    ]
    return "\n".join([*head, *lines]) + "\n"


def check_folder(folder: Path, force: bool) -> None:
    """Refuse a folder that is unwritable or already holds an export, before any solving."""
    if not can_write(folder):
        raise UsageError(f"Cannot write files in {folder}.", "Give `-o` another folder.")
    if not force and os.path.lexists(folder / names.MAIN_FILE):
        raise _exists_error(folder, [names.MAIN_FILE])


def write_export(folder: Path, files: Mapping[str, bytes], force: bool) -> list[str]:
    """Write the files, and return the names of an earlier export's that are now out of date."""
    # A file that is already right is what a killed export leaves.
    changed = differing({folder / name: content for name, content in files.items()})
    taken = [path.name for path in changed if os.path.lexists(path)]
    if taken and not force:
        raise _exists_error(folder, taken)
    with uninterrupted():
        delete_temporary_files(folder)
        in_order = sorted(files, key=lambda name: name == names.MAIN_FILE)
        write_files({folder / name: files[name] for name in in_order})
        return _clear_leftovers(folder, files) if force else []


def _clear_leftovers(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    stale = []
    for platform in platforms():
        lock = names.pip_lock(platform)
        if lock not in files and (folder / lock).exists():
            stale.append(lock)
        elif lock in files:
            for name in {names.pip_unhashed(platform), names.pip_extensions(platform)} - {*files}:
                (folder / name).unlink(missing_ok=True)
    still_named = b"".join((folder / name).read_bytes() for name in stale)
    for wheel in folder.glob(FILE_PATTERN):
        if wheel.name not in files and wheel.name.encode() not in still_named:
            wheel.unlink()
    return stale


def _exists_error(folder: Path, taken: list[str]) -> EnvkitError:
    return EnvkitError(
        f"{folder} already has {', '.join(taken)}.",
        "Give `-o` another folder, or overwrite with `--force`.",
    )
