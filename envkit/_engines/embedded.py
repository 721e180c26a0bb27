"""The embedded engine: py-rattler for conda packages and uv for wheels, side by side."""

import contextlib
import json
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from envkit import _child
from envkit._engines import conda_cache, conda_meta
from envkit._engines.engine import failure, unsolvable
from envkit._engines.pip import install_with_pip
from envkit._engines.start_worker import start_worker
from envkit._engines.uv import Uv
from envkit._engines.virtual_packages import virtual_packages
from envkit._engines.wheel_cache import install_wheels
from envkit._engines.worker import ARRIVED, FIRST_LINKED, UNSOLVABLE
from envkit._errors import EnvkitError
from envkit._lock.model import CondaPackage, Lock
from envkit._progress import Progress
from envkit._settings.settings import Settings

_LARGE = 64 * 10**6


class EmbeddedEngine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def solve(
        self, specs: Sequence[str], constraints: Sequence[str], platform: str
    ) -> list[CondaPackage]:
        with start_worker(
            self._settings,
            action="solve",
            specs=specs,
            constraints=constraints,
            platform=platform,
            virtual_packages=virtual_packages(platform, portable=self._settings.portable),
        ) as worker:
            outcome = worker.wait()
        if outcome.status == UNSOLVABLE:
            raise unsolvable("conda packages", outcome.complaint)
        if outcome.status:
            raise self._failure("read the conda channels", outcome)
        return [CondaPackage(record) for record in json.loads(outcome.stdout)]

    def install(self, lock: Lock, prefix: Path, specs: Sequence[str], progress: Progress) -> None:
        with self._python_first(lock, prefix, progress) if lock.conda else contextlib.nullcontext():
            if lock.left_to_pip:
                install_with_pip(lock, prefix, self._settings, progress)
            else:
                install_wheels(Uv(self._settings), lock.pip, prefix, progress)
        conda_meta.complete(prefix, lock, specs)

    @contextlib.contextmanager
    def _python_first(self, lock: Lock, prefix: Path, progress: Progress) -> Iterator[None]:
        """Install the conda half. The block needs only Python, and runs while CUDA unpacks."""
        conda_cache.prepare(lock.conda, self._settings)
        if conda_cache.is_busy(self._settings.cache):
            progress.say("Waiting for another build that is using the cache.")
        what = f"{len(lock.conda)} conda packages"
        has_python = threading.Event()

        def on_line(line: str) -> bool:
            if line == FIRST_LINKED:
                has_python.set()
            elif line.startswith(ARRIVED):
                arrival(*json.loads(line.removeprefix(ARRIVED)))
            return line.startswith((FIRST_LINKED, ARRIVED))

        def finish() -> None:
            if (outcome := worker.wait()).status:
                raise self._failure(f"install {what}", outcome)

        with (
            progress.fetching(what, {each.name: each.size for each in lock.conda}) as arrival,
            start_worker(
                self._settings,
                on_line,
                action="install",
                first=[each.record for each in lock.conda if not _is_large_library(each)],
                later=[each.record for each in lock.conda if _is_large_library(each)],
                platform=lock.platform,
                prefix=str(prefix),
                cache=str(self._settings.cache.conda_packages),
            ) as worker,
        ):
            while not has_python.is_set():
                if worker.ends_within(0.02):
                    finish()
                    break
            yield
            finish()

    def _failure(self, doing: str, outcome: _child.Outcome) -> EnvkitError:
        error = failure(doing, outcome)
        if self._settings.conda.values.get("client_ssl_cert"):
            error.next_step = "Only `--engine conda` can present your `client_ssl_cert`."
        return error


def _is_large_library(package: CondaPackage) -> bool:
    if package.name in ("cudatoolkit", "cudnn"):  # an explicit file gives no sizes
        return True
    return package.size > _LARGE and not package.is_python_package and package.name != "python"
