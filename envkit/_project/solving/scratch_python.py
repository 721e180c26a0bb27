"""A throwaway copy of the project's Python, to run the setup scripts that fail on envkit's own."""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from envkit._engines.engine import Engine
from envkit._lock.model import Lock
from envkit._machine.model import host_platform
from envkit._plan.packages import Plan
from envkit._prefix.paths import python_of
from envkit._progress import Progress
from envkit._versions import minor_of


class _Silent(Progress):
    def say(self, text: str) -> None:
        pass


@contextlib.contextmanager
def scratch_python(plan: Plan, engine: Engine) -> Iterator[Callable[[], str | None]]:
    """Gives a function that installs it on the first call, as most projects never need it."""
    with tempfile.TemporaryDirectory() as folder:

        @functools.cache
        def interpreter() -> str | None:
            if not plan.conda:
                return plan.stack.choices.interpreter
            specs = [f"python {minor_of(plan.stack.python)}.*"]
            packages = tuple(engine.solve(specs, [], host_platform()))
            engine.install(
                Lock(platform=host_platform(), conda=packages), Path(folder), [], _Silent()
            )
            return str(python_of(Path(folder)))

        yield interpreter
