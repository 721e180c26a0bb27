"""Installing conda packages, with the large ones fetched beside py-rattler's work."""

import asyncio
import functools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import rattler

from envkit._solve.engines.worker import unpack
from envkit._solve.engines.worker.network import Network
from envkit._solve.engines.worker.records import to_record
from envkit._solve.engines.worker.watch import Watch

_FETCHED_AT_ONCE = 6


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
            [*map(to_record, records)],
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
