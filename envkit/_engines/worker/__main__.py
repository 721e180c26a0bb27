"""Read one JSON request on stdin, write its result on stdout, and report progress on stderr.

A separate process takes its own proxy and certificate variables, can be killed at once, and can
skip interpreter shutdown, where py-rattler sometimes crashes. It must work from py-rattler 0.26.
"""

import asyncio
import functools
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError

from envkit._engines.worker import UNSOLVABLE, bzip2
from envkit._engines.worker.network import NO_BUILD, make_client, make_gateway
from envkit._engines.worker.search import search
from envkit._engines.worker.watch import Watch


async def solve(request: dict[str, Any], watch: Watch) -> list[dict[str, Any]]:
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), NO_BUILD)
        for name, version in request["virtual_packages"].items()
    ]
    records = await rattler.solve(
        request["channels"],
        request["specs"],
        gateway=make_gateway(request, watch),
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


async def install(request: dict[str, Any], watch: Watch) -> None:
    client = make_client(request)
    for record in filter(bzip2.suits, request["records"]):
        arrived = functools.partial(watch.arrived, record["name"])
        await bzip2.fill_cache(record, Path(request["cache"]), client, arrived)
    await rattler.install(
        [*map(to_record, request["records"])],
        request["prefix"],
        cache_dir=request["cache"],
        platform=rattler.Platform(request["platform"]),
        client=client,
        execute_link_scripts=True,
        show_progress=False,
        reporter=watch,
    )
    if watch.failed_scripts:
        raise RuntimeError(f"the post-link script of {watch.failed_scripts[0]} failed")


def main() -> int:
    request = json.load(sys.stdin)
    watch = Watch()  # type: ignore[abstract]  # the other callbacks do nothing
    watch.exit_if_stalled(request["read_timeout"])
    try:
        action: Any = {"solve": solve, "search": search, "install": install}[request["action"]]
        print(json.dumps(asyncio.run(action(request, watch))), flush=True)
    except BaseException as error:  # a Rust panic is no Exception
        print(error, file=sys.stderr, flush=True)
        return UNSOLVABLE if isinstance(error, SolverError) else 1
    return 0


if __name__ == "__main__":
    os._exit(main())
