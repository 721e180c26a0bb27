"""The embedded engine: py-rattler for conda packages and uv for wheels, side by side."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from envkit import _child
from envkit._engines import conda_cache, conda_meta
from envkit._engines.engine import failure, unsolvable
from envkit._engines.pip import install_with_pip
from envkit._engines.start_worker import start_worker
from envkit._engines.uv import Uv
from envkit._engines.virtual_packages import virtual_packages
from envkit._engines.wheel_cache import install_wheels
from envkit._engines.worker import UNSOLVABLE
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
        ) as wait:
            outcome = wait()
        if outcome.status == UNSOLVABLE:
            raise unsolvable("conda packages", outcome.complaint)
        if outcome.status:
            raise self._failure("read the conda channels", outcome)
        return [CondaPackage(record) for record in json.loads(outcome.stdout)]

    def install(self, lock: Lock, prefix: Path, specs: Sequence[str], progress: Progress) -> None:
        # uv needs only Python, so it can work while the large libraries are still unpacking.
        large = [*filter(_is_large_library, lock.conda)]
        small = [package for package in lock.conda if package not in large]
        with self._installing(
            replace(lock, conda=tuple(small)),
            small,
            f"{len(small)} conda packages",
            prefix,
            progress,
        ):
            pass
        names = ", ".join(package.name for package in large)
        with self._installing(lock, large, names, prefix, progress):
            if lock.left_to_pip:
                install_with_pip(lock, prefix, self._settings, progress)
            else:
                install_wheels(Uv(self._settings), lock.pip, prefix, progress)
        conda_meta.complete(prefix, lock, specs)

    @contextlib.contextmanager
    def _installing(
        self,
        wanted: Lock,
        new: Sequence[CondaPackage],
        what: str,
        prefix: Path,
        progress: Progress,
    ) -> Iterator[None]:
        """Bring the prefix to `wanted`, in the background while the block runs."""
        if not new:
            yield
            return
        conda_cache.prepare(new, self._settings)
        if conda_cache.is_busy(self._settings.cache):
            progress.say("Waiting for another build that is using the cache.")
        with (
            progress.fetching(what, {package.name: package.size for package in new}) as arrival,
            start_worker(
                self._settings,
                arrival,
                action="install",
                records=[package.record for package in wanted.conda],
                platform=wanted.platform,
                prefix=str(prefix),
                cache=str(self._settings.cache.conda_packages),
            ) as wait,
        ):
            yield
            if (outcome := wait()).status:
                raise self._failure(f"install {what}", outcome)

    def _failure(self, doing: str, outcome: _child.Outcome) -> EnvkitError:
        error = failure(doing, outcome)
        if self._settings.conda.values.get("client_ssl_cert"):
            error.next_step = "Only `--engine conda` can present your `client_ssl_cert`."
        return error


def _is_large_library(package: CondaPackage) -> bool:
    if not package.size:  # an explicit file gives none
        return package.name in ("cudatoolkit", "cudnn")
    return package.size > _LARGE and not package.is_python_package and package.name != "python"
