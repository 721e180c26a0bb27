"""The embedded engine: py-rattler for conda packages and uv for wheels, side by side."""

import contextlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._base.files import delete_tree, file_digest, local_path, write_file
from envkit._base.locks import Busy, folder_lock
from envkit._base.progress import Progress, counted
from envkit._base.redact import redact
from envkit._base.settings.cache import Cache
from envkit._base.settings.settings import Settings
from envkit._model.packages import CondaPackage, Lock
from envkit._solve.engines.engine import GO_ONLINE, virtual_packages
from envkit._solve.engines.linked_files import share_conda_records
from envkit._solve.engines.pip import install_pip_half
from envkit._solve.engines.worker import ARRIVED, FELL_BACK, FIRST_LINKED
from envkit._solve.engines.workers import ask, read_ahead, start_worker, worker_failure

_LARGE_LIBRARY = 64 * 10**6


class EmbeddedEngine:
    """The default engine, which needs neither conda nor pip on the machine."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def read_ahead(self, platform: str) -> None:
        read_ahead(self._settings, platform)

    def solve(
        self,
        specs: Sequence[str],
        constraints: Sequence[str],
        platform: str,
        installed: Sequence[CondaPackage] = (),
    ) -> list[CondaPackage]:
        records = ask(
            self._settings,
            action="solve",
            specs=specs,
            constraints=constraints,
            installed=[package.record for package in installed],
            platform=platform,
            virtual_packages=virtual_packages(platform, self._settings),
        )
        return [*map(CondaPackage, records)]

    def install(
        self,
        lock: Lock,
        prefix: Path,
        specs: Sequence[str],
        progress: Progress,
        after_wheels: Callable[[], object] = lambda: None,
    ) -> None:
        with self._python_first(lock, prefix, progress) if lock.conda else contextlib.nullcontext():
            install_pip_half(lock, prefix, self._settings, progress)
            after_wheels()
        _complete_records(prefix, lock, specs)

    def stage(
        self, lock: Lock, beside: Lock, folder: Path, prefix: Path, progress: Progress
    ) -> None:
        """Install the conda half into a folder, to be moved to a prefix. No link script runs.

        The packages of `beside` are linked there too, only because the others need them for that.
        """
        whole = beside.updated_by(lock)
        with self._python_first(whole, folder, progress, prefix, shown=lock):
            pass
        _complete_records(folder, whole, [])

    @contextlib.contextmanager
    def _python_first(
        self,
        lock: Lock,
        prefix: Path,
        progress: Progress,
        destination: Path | None = None,
        shown: Lock | None = None,
    ) -> Iterator[None]:
        """Install the conda half. The block needs only Python, and runs while CUDA unpacks."""
        _prepare_cache(lock.conda, self._settings)
        _say_if_busy(self._settings.cache, progress)
        sizes = {package.name: package.size for package in (shown or lock).conda}
        what = counted(len(sizes), "conda package")
        has_python = threading.Event()

        def on_line(line: str) -> bool:
            if line == FIRST_LINKED:
                has_python.set()
            elif line.startswith(ARRIVED):
                arrival(*json.loads(line.removeprefix(ARRIVED)))
            elif line.startswith(FELL_BACK) and os.getenv("ENVKIT_DEBUG"):
                name, reason = json.loads(line.removeprefix(FELL_BACK))
                progress.say(f"The fast unpacker left {name} to py-rattler: {reason}")
            return line.startswith((FIRST_LINKED, ARRIVED, FELL_BACK))

        def finish() -> None:
            if (result := worker.wait()).status:
                raise worker_failure(f"install {what}", result, self._settings)

        with (
            progress.fetching(what, sizes) as arrival,
            start_worker(
                self._settings,
                on_line,
                action="install",
                first=[package.record for package in lock.conda if not _is_large_library(package)],
                later=[package.record for package in lock.conda if _is_large_library(package)],
                platform=lock.platform,
                prefix=str(prefix),
                destination=destination,
                cache=str(self._settings.cache.conda_packages),
            ) as worker,
        ):
            while not has_python.is_set():
                if worker.ends_within(0.02):
                    finish()
                    break
            yield
            finish()


def _is_large_library(package: CondaPackage) -> bool:
    if package.name in ("cudatoolkit", "cudnn"):  # an explicit file gives no sizes
        return True
    return (
        package.size > _LARGE_LIBRARY and not package.is_python_package and package.name != "python"
    )


def unpacked_folder(package: CondaPackage, cache: Cache) -> Path:
    return cache.conda_packages / package.stem


def _prepare_cache(packages: Sequence[CondaPackage], settings: Settings) -> None:
    """Drop damaged entries, which py-rattler trusts, and hash local files, which 0.26 skips."""
    for package in packages:
        folder = unpacked_folder(package, settings.cache)
        if not folder.with_name(f"{folder.name}.lock").exists() or _is_damaged(folder):
            delete_tree(folder)
        if archive := local_path(package.url):
            _check_hash(package, archive)
        elif settings.conda_offline and not folder.exists():
            raise EnvkitError(f"{folder.name} is not in the cache.", GO_ONLINE)


def _say_if_busy(cache: Cache, progress: Progress) -> None:
    """Tell the user if another install holds the cache, for which py-rattler waits silently."""
    busy = Busy("Waiting for another build that is using the cache.")
    try:
        with folder_lock(cache.conda_packages / ".cache.lock", busy, shared=True):
            pass
    except Busy:
        progress.say(busy.message)


def _is_damaged(folder: Path) -> bool:
    """Detect a scratch disk's purge of old files, or an edit through a hard link."""
    try:
        listing = folder / "info" / "paths.json"  # which the oldest packages lack
        entries = json.loads(listing.read_bytes())["paths"] if listing.exists() else []
        return not (folder / "info" / "index.json").exists() or any(
            os.stat(f"{folder}/{entry['_path']}").st_size != entry["size_in_bytes"]
            for entry in entries
            if entry["path_type"] == "hardlink" and "size_in_bytes" in entry
        )
    except (OSError, ValueError, KeyError):
        return True


def _check_hash(package: CondaPackage, archive: Path) -> None:
    kind = "sha256" if package.record.get("sha256") else "md5"
    digest = file_digest(archive, kind)
    if (expected := package.record.get(kind)) and digest != expected:
        raise EnvkitError(
            f"Hash mismatch for {archive}: its {kind} is {digest}, not {expected}.",
            "This is not the file that was locked. Check the channel and the lock.",
        )


def history_lines(
    command: str, removed: Sequence[CondaPackage], added: Sequence[CondaPackage]
) -> list[str]:
    """Return an entry for conda's history, up to the lines that give its specs."""
    lines = [f"==> {time.strftime('%Y-%m-%d %H:%M:%S')} <==", f"# cmd: envkit {command}"]
    for sign, packages in (("-", removed), ("+", added)):
        for package in packages:
            channel = redact(package.record.get("url") or "").rpartition("/")[0]
            lines.append(f"{sign}{channel}::{package.stem}")
    return lines


def _complete_records(prefix: Path, lock: Lock, specs: Sequence[str]) -> None:
    """Write what conda expects in `conda-meta` and py-rattler leaves out."""
    if not lock.conda:
        return
    share_conda_records(prefix)
    for package in lock.conda:
        if "depends" not in package.record:  # a line of an explicit file says no more than its name
            path = prefix / "conda-meta" / f"{package.stem}.json"
            record = json.loads(path.read_bytes())
            index = Path(record["extracted_package_dir"], "info", "index.json")
            write_file(path, json.dumps(record | json.loads(index.read_bytes()), indent=2))
    history = [*history_lines("create", (), lock.conda), f"# update specs: {list(specs)!r}"]
    write_file(prefix / "conda-meta" / "history", "\n".join(history) + "\n")
