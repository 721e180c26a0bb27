"""Starting py-rattler's worker, and keeping one for as long as there are questions for it.

Reading a channel's index takes ten times as long as most solves, and a project needs many solves.
"""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from envkit._base import processes
from envkit._base.errors import EnvkitError
from envkit._base.settings.network import proxy_variables, tls_variables
from envkit._base.settings.settings import Settings
from envkit._solve.engines.engine import failure, unsolvable


class _Readers(contextlib.ExitStack):
    """A worker for each set of channels, which answers questions until the stack is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._workers: dict[str, processes.Child] = {}

    def worker(self, settings: Settings) -> processes.Child:
        key = repr(_channel_settings(settings))
        if key not in self._workers or self._workers[key].ends_within(0):
            self._workers[key] = self.enter_context(start_worker(settings, action="answer"))
        return self._workers[key]


_READERS: ContextVar[_Readers | None] = ContextVar("readers", default=None)


@contextlib.contextmanager
def channels_read_once() -> Iterator[_Readers]:
    """Have the questions in this block, and in any inside it, share their workers."""
    if readers := _READERS.get():
        yield readers
        return
    with _Readers() as readers:
        readers.callback(_READERS.reset, _READERS.set(readers))
        yield readers


def read_ahead(settings: Settings, platform: str) -> None:
    """Start to read the channels, for a question that is to come in the same block."""
    if readers := _READERS.get():
        readers.worker(settings).send(json.dumps({"action": "read_ahead", "platform": platform}))


def ask(settings: Settings, **question: Any) -> Any:
    """Return the worker's answer to a question about the channels, or raise `Unsolvable`."""
    with channels_read_once() as readers:
        worker = readers.worker(settings)
        worker.send(json.dumps(question))
        if not (line := worker.receive()):
            raise worker_failure("read the conda channels", worker.wait(), settings)
    if "conflict" in (reply := json.loads(line)):
        raise unsolvable("conda packages", processes.quoted_output(reply["conflict"]))
    return reply["answer"]


@contextlib.contextmanager
def start_worker(
    settings: Settings, on_line: Callable[[str], bool] = lambda line: False, **request: Any
) -> Iterator[processes.Child]:
    """Start py-rattler in a child process, on a request and these settings."""
    with processes.started(
        [sys.executable, "-m", "envkit._solve.engines.worker"],
        cwd=Path(__file__).parents[3],  # `-m` imports from there, so not the user's folder
        env=tls_variables(settings.conda.ca_bundle) | proxy_variables(settings.conda.proxies),
        on_line=on_line,
        converses=True,
    ) as worker:
        worker.send(json.dumps(request | _channel_settings(settings), default=str))
        yield worker


def worker_failure(doing: str, result: processes.ProcessResult, settings: Settings) -> EnvkitError:
    error = failure(doing, result)
    if settings.conda.values.get("client_ssl_cert"):
        error.next_step = "Only `--engine conda` can present your `client_ssl_cert`."
    return error


def _channel_settings(settings: Settings) -> dict[str, Any]:
    conda = settings.conda
    return {
        # The worker runs in another folder, so a relative path must be made absolute here.
        "channels": [
            conda.channel_addresses(name)[0] if name.startswith(".") else name
            for name in settings.channels
        ],
        "condarc": conda.values,
        "read_timeout": conda.read_timeout,
        "offline": settings.conda_offline,
        "index_cache": str(settings.cache.conda_indexes),
    }
