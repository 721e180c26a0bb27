"""Installing a lock's pip half. The environment's own pip reads the user's settings itself."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envkit._base import processes
from envkit._base.prefix import python_of
from envkit._base.progress import Progress
from envkit._base.settings.settings import Settings
from envkit._base.versions import parse_version
from envkit._formats.environment_file import requirements_txt
from envkit._formats.origin import record_pinned_hashes
from envkit._inspect.environment import inspect
from envkit._model.packages import Lock, PipPackage
from envkit._solve.engines.engine import failure
from envkit._solve.engines.uv import OLDEST_UV_PYTHON, Uv, install_wheels

# Settings that would send the packages somewhere else, or stop pip outside a virtual environment.
PIP_OVERRIDES = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PYTHONNOUSERSITE": "1"}


def install_pip_half(
    lock: Lock,
    prefix: Path,
    settings: Settings,
    progress: Progress,
    *,
    installed_python: Version | None = None,
    into: Path | None = None,
) -> None:
    """Install as `install_wheels` does, or with pip for a Python that uv cannot install into."""
    python = parse_version(lock.version_of("python")) or installed_python
    if lock.left_to_pip or (lock.pip and python and python < OLDEST_UV_PYTHON):
        flags = ["--no-deps", "--ignore-installed", f"--prefix={into}"] if into else []
        install_with_pip(lock, prefix, settings, progress, flags)
    else:
        install_wheels(Uv(settings), lock.pip, prefix, progress, into)


def install_with_pip(
    lock: Lock, prefix: Path, settings: Settings, progress: Progress, flags: Sequence[str] = ()
) -> None:
    """Install a lock's pip half, and then whatever the lock leaves to pip to resolve."""
    what = f"{len(lock.pip)} pip packages" if lock.pip else "the pip packages"
    sizes = {package.name: package.size for package in lock.pip}
    if settings.offline:
        flags = [*flags, "--no-index"]
    with progress.fetching(what, sizes), tempfile.TemporaryDirectory() as folder:
        for options, text in _runs(lock, prefix):
            if not text:
                continue
            Path(folder, "requirements.txt").write_text(text, "utf-8-sig")
            Path(folder, "caps.txt").write_text("\n".join(lock.caps_for_pip), "utf-8")
            command = ["-m", "pip", "install", "-r", "requirements.txt", "-c", "caps.txt", *options]
            result = processes.run(
                [python_of(prefix), *command, *flags],
                env={**PIP_OVERRIDES, "PYTHONPATH": ""},
                cwd=Path(folder),
            )
            if result.status:
                raise failure(f"install {what}", result)
    record_pinned_hashes((*lock.pip, *_pinned_in(prefix, lock)), prefix)


def _runs(lock: Lock, prefix: Path) -> Iterator[tuple[list[str], str]]:
    """Yield the options and the requirements of each run, once the one before it has ended."""
    # pip wants a hash for every requirement in a run or for none, and a checkout has none.
    wheels = [wheel.for_installer for wheel in lock.pip]
    yield ["--no-deps"], requirements_txt(wheel for wheel in wheels if wheel.hashes)
    yield ["--no-deps"], requirements_txt(wheel for wheel in wheels if not wheel.hashes)
    # Many packages dropped their wheels for an old Python before they dropped the Python itself.
    yield ["--prefer-binary"], "\n".join(lock.left_to_pip)
    yield ["--no-deps", "--force-reinstall"], requirements_txt(_pinned_in(prefix, lock))


def _pinned_in(prefix: Path, lock: Lock) -> list[PipPackage]:
    """Return the packages that pip has chosen at a version whose hashes the project pins."""
    if not lock.pinned_for_pip:
        return []
    taken = {found.name: found for found in inspect(prefix).pip_packages}
    pinned = {
        pin.name: replace(pin, version=found.stated_version).for_installer
        for pin in lock.pinned_for_pip
        if (found := taken.get(pin.name)) and parse_version(pin.version) in (None, found.version)
    }
    return [*pinned.values()]
