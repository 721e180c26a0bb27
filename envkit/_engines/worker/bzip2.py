"""Unpacking large .tar.bz2 packages on every core, where py-rattler would use one.

The result goes into py-rattler's cache. That format is private to it: if it changes, py-rattler
finds the entry invalid and fetches the package itself.
"""

import asyncio
import os
import tarfile
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import rattler
from filelock import FileLock
from rattler.package_streaming import download_to_path

from envkit._disk import delete_tree, file_digest

_WORTH_IT = 8 * 10**6
_MOST_THREADS = 16  # each holds several MB
_CHUNK = 2**20


def suits(record: Mapping[str, Any]) -> bool:
    return bool(
        record["url"].startswith("http")
        and record["url"].endswith(".tar.bz2")
        and record.get("sha256")
        and (record.get("size", 0) > _WORTH_IT or record["name"] in ("cudatoolkit", "cudnn"))
        and hasattr(tarfile, "tar_filter")
        and find_spec("rapidgzip")
    )


async def fill_cache(
    record: Mapping[str, Any],
    cache: Path,
    client: rattler.Client,
    arrived: Callable[[int | None], None],
) -> None:
    """`arrived` is told of the bytes downloaded, and then None."""
    stem = "{name}-{version}-{build}".format_map(record)
    scratch = cache / f".{stem}.unpacking"
    with FileLock(cache / f".{stem}.envkit-lock"):
        if (cache / stem).exists():
            return
        delete_tree(scratch)  # what a kill left
        scratch.mkdir()
        try:
            archive = scratch / "archive"
            download = asyncio.ensure_future(download_to_path(client, record["url"], archive))
            while not download.done():
                arrived(archive.stat().st_size if archive.exists() else 0)
                await asyncio.wait([download], timeout=0.1)
            arrived(None)
            if download.exception() or file_digest(archive) != record["sha256"]:
                return  # py-rattler retries, or says what is wrong
            _unpack(archive, scratch / "files")
            revision = (1).to_bytes(8, "big")
            (cache / f"{stem}.lock").write_bytes(revision + bytes.fromhex(record["sha256"]))
            (scratch / "files").rename(cache / stem)
        finally:
            delete_tree(scratch)


def _unpack(archive: Path, folder: Path) -> None:
    from rapidgzip import IndexedBzip2File

    # A cluster job may have far fewer cores than its node.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with (
        IndexedBzip2File(str(archive), parallelization=min(cores or 1, _MOST_THREADS)) as stream,
        tarfile.open(fileobj=stream, mode="r|", bufsize=_CHUNK) as tar,
    ):
        tar.copybufsize = _CHUNK  # type: ignore[attr-defined]
        tar.extractall(folder, filter="tar")
