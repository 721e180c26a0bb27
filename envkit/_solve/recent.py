"""Reusing the solve of a recipe that was built within the last hour."""

import contextlib
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from envkit import __version__
from envkit._base.files import write_file
from envkit._base.redact import redact
from envkit._base.settings import uv as uv_settings
from envkit._model.packages import Lock
from envkit._solve.engines.engine import virtual_packages
from envkit._solve.request import Request
from envkit._solve.solver import Solver

_LONGEST_AGE = 3600  # seconds


class RecentSolver(Solver):
    """A solver that answers from the cache where the request and the settings are the same."""

    def __init__(self, solver: Solver, *, refresh: bool) -> None:
        super().__init__(solver.settings, solver.engine, solver.progress)
        self._refresh = refresh
        self._reused: list[Path] = []
        self._solved: dict[Path, Lock] = {}

    def solve(self, request: Request) -> Lock:
        # The key does not cover a maker's index, and the user's own channel may just have changed.
        if request.vendor_builds or self.settings.extra_channels:
            return super().solve(request)
        path = self.settings.cache.locks / f"{self._key(request)}.json"
        with contextlib.suppress(OSError, msgspec.DecodeError):  # absent or damaged
            if (
                not self._refresh
                and 0 <= (age := time.time() - path.stat().st_mtime) < _LONGEST_AGE
            ):
                lock = msgspec.json.decode(path.read_bytes(), type=Lock)
                self._reused.append(path)
                self.progress.say(
                    f"Using the versions that were solved {max(age // 60, 1):.0f} min ago. "
                    "`--refresh` solves again."
                )
                return lock
        self._solved[path] = super().solve(request)
        return self._solved[path]

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """Keep the solves if the block succeeds, and forget them if it fails."""
        try:
            yield
        except Exception:
            for path in self._reused:
                path.unlink(missing_ok=True)
            raise
        for path, lock in self._solved.items():
            text = msgspec.json.encode(lock).decode()
            # An offline solve may be from indexes of any age.
            if redact(text) == text and not self.settings.conda_offline:
                with contextlib.suppress(OSError):  # it only saves time
                    write_file(path, text)

    def _key(self, request: Request) -> str:
        settings = self.settings
        decisive = (
            __version__,
            type(self.engine).__name__,
            request,
            virtual_packages(request.platform, settings),
            settings.conda.values,
            settings.pip,
            uv_settings.default_index(),
        )
        return hashlib.sha256(repr(decisive).encode()).hexdigest()[:32]
