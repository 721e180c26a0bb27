"""py-rattler's ways to the channels, set up as the request says."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import rattler

from envkit._engines.worker.watch import Watch

# py-rattler 0.26 takes a plain string.
NO_BUILD: Any = getattr(rattler, "BuildString", str)("0")


def make_client(request: dict[str, Any]) -> rattler.Client:
    lines = [f"tls-no-verify = {json.dumps(not request['verify_tls'])}", "[mirrors]"]
    lines += [f"{json.dumps(key)} = {json.dumps(urls)}" for key, urls in request["mirrors"].items()]
    logins = {
        host: {"BasicHTTP": {"username": name, "password": password}}
        for host, (name, password) in request["logins"].items()
    }
    with tempfile.TemporaryDirectory() as folder:  # the client reads the file only once
        if logins:
            os.environ["RATTLER_AUTH_FILE"] = os.path.join(folder, "logins.json")
            Path(os.environ["RATTLER_AUTH_FILE"]).write_text(json.dumps(logins), "utf-8")
        return rattler.Client.from_config(rattler.Config.from_toml("\n".join(lines)))


def make_gateway(request: dict[str, Any], watch: Watch) -> rattler.Gateway:
    watch.awaited["the index"] = 0
    action: Any = "force-cache-only" if request["offline"] else "cache-or-fetch"
    return rattler.Gateway(
        cache_dir=request["index_cache"],
        default_config=rattler.SourceConfig(cache_action=action),
        client=make_client(request),
    )
