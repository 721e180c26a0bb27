"""The worker's actions: search the channels, solve, and install. A request is JSON on stdin."""

import asyncio
import contextlib
import functools
import json
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError

from envkit._solve.engines.worker import UNSOLVABLE, unpack
from envkit._solve.engines.worker.network import NO_BUILD, Network
from envkit._solve.engines.worker.watch import Watch

_FETCHED_AT_ONCE = 6


async def search(request: dict[str, Any], watch: Watch) -> dict[str, list[dict[str, Any]]]:
    """Return the records that match each spec, in order of version."""
    specs = {text: rattler.MatchSpec(text) for text in request["specs"]}
    channels, gateway = Network(request).sources(watch)
    sources = await gateway.query(
        channels,
        [request["platform"], "noarch"],
        sorted({text.split()[0] for text in specs}),
        recursive=False,
    )
    by_name: dict[str, list[rattler.RepoDataRecord]] = {}
    for record in (record for records in sources for record in records):
        by_name.setdefault(record.name.normalized, []).append(record)
    python = rattler.PackageRecord("python", request["python"], NO_BUILD, 0, "noarch")
    return {
        text: [
            _describe(record, python)
            for record in sorted(by_name.get(text.split()[0], ()), key=attrgetter("version"))
            if spec.matches(record)
        ]
        for text, spec in specs.items()
    }


def _describe(record: rattler.RepoDataRecord, python: rattler.PackageRecord) -> dict[str, Any]:
    # Only the version is compared, and the build of Python is left to the solver.
    needs = [" ".join(spec.split()[:2]) for spec in record.depends if spec.split()[0] == "python"]
    return {
        "version": str(record.version),
        "built": record.timestamp and record.timestamp.date().isoformat(),
        "is_python_package": bool(needs),
        "suits_python": all(rattler.MatchSpec(need).matches(python) for need in needs),
    }


async def solve(request: dict[str, Any], watch: Watch) -> list[dict[str, Any]]:
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), NO_BUILD)
        for name, version in request["virtual_packages"].items()
    ]
    defaults = {"subdir": request["platform"]}  # py-rattler needs it, and `conda-meta` may lack it
    installed = [_to_record(defaults | fields) for fields in request["installed"]]
    solve_with = functools.partial(
        rattler.solve,
        specs=request["specs"],
        platforms=[request["platform"], "noarch"],
        virtual_packages=virtual,
        constraints=request["constraints"],
        locked_packages=installed,
        channel_priority=rattler.ChannelPriority.Disabled,
    )
    records = None
    if installed:  # which may be all that is needed, and then no channel has to be read
        with contextlib.suppress(SolverError):
            records = await solve_with([])
    if records is None:
        sources, gateway = Network(request).sources(watch)
        records = await solve_with(sources, gateway=gateway)
    return [
        {**json.loads(record.to_json()), "fn": record.file_name, "url": record.url}
        for record in records
    ]


async def install(request: dict[str, Any], watch: Watch) -> None:
    """Link the `first` records and say so, then add those for `later`. All download at once."""
    first, later = request["first"], request["later"]
    cache, everything = Path(request["cache"]), [*first, *later]
    network = Network(request)
    clients = network.package_clients([record["url"] for record in everything])
    # py-rattler installs with one client, so what needs another must be in its cache by then.
    [(client, _)] = Counter(clients.values()).most_common(1)
    pool = ThreadPoolExecutor(_FETCHED_AT_ONCE)  # never shut down, as a failure must not wait

    def fetch(record: dict[str, Any]) -> None:
        connect = functools.partial(network.from_byte, record["url"])
        arrived = functools.partial(watch.arrived, record["name"])
        if unpack.is_large_download(record):
            try:
                unpack.fill_cache(record, cache, connect, arrived)
                watch.unpacked.add(record["name"])
            except Exception as error:  # py-rattler retries, or says what is wrong
                watch.fell_back(record["name"], str(error) or repr(error))
        if clients[record["url"]] is not client and not record["url"].startswith("file:"):
            unpack.ensure_cached(record, cache, connect, arrived)

    fetches = {
        record["name"]: pool.submit(fetch, record)
        for record in everything
        if unpack.is_large_download(record) or clients[record["url"]] is not client
    }

    async def link(records: list[dict[str, Any]]) -> None:
        for record in records:
            if record["name"] in fetches:
                await asyncio.wrap_future(fetches[record["name"]])
        await rattler.install(
            [*map(_to_record, records)],
            request["prefix"],
            alternative_target_prefix=request["destination"],
            cache_dir=cache,
            platform=rattler.Platform(request["platform"]),
            client=client,
            execute_link_scripts=not request["destination"],  # they need the whole environment
            show_progress=False,
            reporter=watch,
        )
        if watch.failed_scripts:
            raise RuntimeError(f"the post-link script of {watch.failed_scripts[0]} failed")

    await link(first)
    watch.first_linked()
    if later:
        await link([*first, *later])


def _to_record(fields: dict[str, Any]) -> rattler.RepoDataRecord:
    """Convert a record in the form of repodata to py-rattler's own type."""
    # By way of a file, as the constructor's arguments differ between versions.
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index.json")
        index.write_text(json.dumps(fields), "utf-8")
        package = rattler.PackageRecord.from_index_json(index, size=fields.get("size"))
    for digest in ("sha256", "md5"):
        if fields.get(digest):
            setattr(package, digest, bytes.fromhex(fields[digest]))
    # conda's record of an installed package need not say where it came from.
    unknown = "file:///installed/noarch/{name}-{version}-{build}.conda".format_map(fields)
    url = fields.get("url") or unknown
    channel, _, file_name = url.rsplit("/", 2)
    return rattler.RepoDataRecord(package, fields.get("fn", file_name), url, channel)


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
