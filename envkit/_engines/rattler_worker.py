"""py-rattler in a process of its own, run as a script.

It reads one JSON request on stdin, writes its result on stdout and reports progress on stderr. The
separate process takes its own proxy and certificate variables, can be killed at once, and can skip
interpreter shutdown, where py-rattler sometimes crashes. It must work from py-rattler 0.26.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError
from rattler.install import InstallerReporter

UNSOLVABLE = 3


class Reporter(InstallerReporter):
    def __init__(self) -> None:
        self.names: list[str] = []
        self.failed_scripts: list[str] = []
        self.reported_at = 0.0

    def token(self, name: str) -> int:
        self.names.append(name)
        return self.names.index(name)

    def report(self, token: int, count: int | None) -> None:
        try:
            os.write(2, f"@{json.dumps([self.names[token], count])}\n".encode())
        except OSError:
            os._exit(1)  # envkit was killed, and the next run is going to clear this prefix

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return self.token(package_name)

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        if time.monotonic() - self.reported_at > 0.1:
            self.reported_at = time.monotonic()
            self.report(download_idx, progress)

    def on_populate_cache_complete(self, cache_entry: int) -> None:
        self.report(cache_entry, None)

    def on_post_link_start(self, package_name: str, script_path: str) -> int:
        return self.token(package_name)

    def on_post_link_complete(self, index: int, success: bool) -> None:
        if not success:
            self.failed_scripts.append(self.names[index])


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


async def solve(request: dict[str, Any]) -> list[dict[str, Any]]:
    action: Any = "force-cache-only" if request["offline"] else "cache-or-fetch"
    gateway = rattler.Gateway(
        cache_dir=request["cache"],
        default_config=rattler.SourceConfig(cache_action=action),
        client=make_client(request),
    )
    build: Any = getattr(rattler, "BuildString", str)("0")
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), build)
        for name, version in request["virtual_packages"].items()
    ]
    records = await rattler.solve(
        request["channels"],
        request["specs"],
        gateway=gateway,
        platforms=[request["platform"], "noarch"],
        virtual_packages=virtual,
        constraints=request["constraints"],
        channel_priority=rattler.ChannelPriority.Disabled,
    )
    return [
        {**json.loads(record.to_json()), "fn": record.file_name, "url": record.url}
        for record in records
    ]


def to_record(fields: dict[str, Any]) -> rattler.RepoDataRecord:
    # By way of a file, as the constructor's arguments differ between versions.
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index.json")
        index.write_text(json.dumps(fields), "utf-8")
        package = rattler.PackageRecord.from_index_json(index, size=fields.get("size"))
    for digest in ("sha256", "md5"):
        if fields.get(digest):
            setattr(package, digest, bytes.fromhex(fields[digest]))
    channel, _, file_name = fields["url"].rsplit("/", 2)
    return rattler.RepoDataRecord(package, fields.get("fn", file_name), fields["url"], channel)


async def install(request: dict[str, Any]) -> None:
    reporter = Reporter()  # type: ignore[abstract]  # the other callbacks do nothing
    await rattler.install(
        [*map(to_record, request["records"])],
        request["prefix"],
        cache_dir=request["cache"],
        platform=rattler.Platform(request["platform"]),
        client=make_client(request),
        execute_link_scripts=True,
        show_progress=False,
        reporter=reporter,
    )
    if reporter.failed_scripts:
        raise RuntimeError(f"the post-link script of {reporter.failed_scripts[0]} failed")


def main() -> int:
    request = json.load(sys.stdin)
    try:
        action: Any = {"solve": solve, "install": install}[request["action"]]
        print(json.dumps(asyncio.run(action(request))), flush=True)
    except BaseException as error:  # a Rust panic is no Exception
        print(error, file=sys.stderr, flush=True)
        return UNSOLVABLE if isinstance(error, SolverError) else 1
    return 0


if __name__ == "__main__":
    os._exit(main())
