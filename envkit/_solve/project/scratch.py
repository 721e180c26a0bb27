"""Throwaway Pythons, for the setup scripts that must run on the project's own version."""

from pathlib import Path

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.host import host_platform
from envkit._base.prefix import python_of
from envkit._base.progress import Silent
from envkit._base.versions import minor_of
from envkit._model.packages import PipPackage
from envkit._model.stack import Stack
from envkit._solve.engines.uv import Uv
from envkit._solve.hashes import check_source
from envkit._solve.request import Request, Specs
from envkit._solve.solver import Solver
from envkit._solve.sources import fetch_file

MAX_SOURCE_BYTES = 2_000_000
MAX_BUILD_SECONDS = 60


class ScratchPythons:
    """Installs a Python only when it is asked for, as few projects need one."""

    def __init__(self, solver: Solver, stack: Stack, folder: Path) -> None:
        self._solver, self._stack, self._folder = solver, stack, folder
        self._builds: dict[tuple[str, Version], bool] = {}

    def interpreter(self, python: Version) -> str | None:
        """Return the path of that Python. A virtual environment has only the one it was given."""
        if self._stack.request.venv:
            return self._stack.request.interpreter
        python = minor_of(python)
        if not (prefix := self._folder / str(python)).exists():
            specs = Specs(required=[f"python {python}.*"])
            request = Request(platform=host_platform(), python=python, conda=specs)
            self._solver.engine.install(self._solver.solve(request), prefix, [], Silent())
        return str(python_of(prefix))

    def can_build(self, package: PipPackage, python: Version) -> bool:
        """Return whether a package is small, and does build. uv then keeps its wheel."""
        key = package.requirement, python
        if key not in self._builds:
            try:
                self._builds[key] = self._build(package, python)
            except EnvkitError:
                self._builds[key] = False
        return self._builds[key]

    def _build(self, package: PipPackage, python: Version) -> bool:
        settings = self._solver.settings
        if not package.sdist or self._stack.machine.platform != host_platform():
            return False
        size = package.size or fetch_file(package.sdist, set(), settings).stat().st_size
        if size > MAX_SOURCE_BYTES or not (interpreter := self.interpreter(python)):
            return False
        check_source(package, self._solver.hash_pins, settings)
        self._solver.progress.say(
            f"{package.name} {package.version} has no wheel for Python {minor_of(python)}. "
            "Running its setup script, to see whether it builds..."
        )
        return Uv(settings).builds(package, interpreter, MAX_BUILD_SECONDS)
