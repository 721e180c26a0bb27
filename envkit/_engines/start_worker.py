"""Starting py-rattler's process, with the user's network settings."""

import contextlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from envkit import _child
from envkit._engines.engine import proxy_variables, tls_variables
from envkit._redact import redact
from envkit._settings.settings import Settings


def start_worker(
    settings: Settings, on_line: Callable[[str], bool] = lambda line: False, **request: Any
) -> contextlib.AbstractContextManager[_child.Child]:
    conda = settings.conda
    request |= {
        **_routes(settings),
        "verify_tls": conda.verifies_tls,
        "read_timeout": conda.read_timeout,
        "offline": settings.offline,
        "index_cache": str(settings.cache.conda_indexes),
    }
    return _child.started(
        [sys.executable, "-m", "envkit._engines.worker"],
        cwd=Path(__file__).parents[2],  # `-m` imports from there, so not the user's folder
        env=tls_variables(conda.ca_bundle) | proxy_variables(conda.proxies),
        stdin=json.dumps(request),
        on_line=on_line,
    )


def _routes(settings: Settings) -> dict[str, Any]:
    """py-rattler copies a channel's address into its cache and into every record.

    So it gets addresses with no secret in them, and separately where those lead and how to log in.
    """
    channels, mirrors, logins = [], {}, {}
    for addresses in map(settings.conda.channel_addresses, settings.channels):
        channels.append(public := redact(addresses[0]))
        targets = []
        for url in map(urlsplit, addresses):
            if url.username:
                logins[url.hostname] = unquote(url.username), unquote(url.password or "")
            targets.append(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl())
        if targets != [public]:
            mirrors[public] = targets
    return {"channels": channels, "mirrors": mirrors, "logins": logins}
