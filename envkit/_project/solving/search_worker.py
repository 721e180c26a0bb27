"""Lists the builds that match conda specs, in a process of its own like the engine's worker."""

import asyncio
import json
import os
import sys
from typing import Any

import rattler

from envkit._engines.worker.__main__ import make_client
from envkit._engines.worker.watch import Watch


async def search(request: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    action: Any = "force-cache-only" if request["offline"] else "cache-or-fetch"
    gateway = rattler.Gateway(
        cache_dir=request["cache"],
        default_config=rattler.SourceConfig(cache_action=action),
        client=make_client(request),
    )
    specs = {text: rattler.MatchSpec(text) for text in request["specs"]}
    sources = await gateway.query(
        request["channels"],
        [request["platform"], "noarch"],
        sorted({text.split()[0] for text in specs}),
        recursive=False,
    )
    by_name: dict[str, list[rattler.RepoDataRecord]] = {}
    for record in (record for records in sources for record in records):
        by_name.setdefault(record.name.normalized, []).append(record)
    build: Any = getattr(rattler, "BuildString", str)("0")
    python = rattler.PackageRecord("python", request["python"], build, 0, "noarch")
    return {
        text: [
            describe(record, python)
            for record in sorted(by_name.get(text.split()[0], ()), key=lambda each: each.version)
            if spec.matches(record)
        ]
        for text, spec in specs.items()
    }


def describe(record: rattler.RepoDataRecord, python: rattler.PackageRecord) -> dict[str, Any]:
    # Only the version: a build of Python that it asks for is the solver's affair.
    needs = [" ".join(each.split()[:2]) for each in record.depends if each.split()[0] == "python"]
    return {
        "version": str(record.version),
        "built": record.timestamp and record.timestamp.date().isoformat(),
        "is_python_package": bool(needs),
        "suits_python": all(rattler.MatchSpec(need).matches(python) for need in needs),
    }


def main() -> int:
    request = json.load(sys.stdin)
    watch = Watch()  # type: ignore[abstract]  # none of its callbacks is used
    watch.awaited["the index"] = 0
    watch.exit_if_stalled(request["read_timeout"])
    try:
        print(json.dumps(asyncio.run(search(request))), flush=True)
    except BaseException as error:  # a Rust panic is no Exception
        print(error, file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())
