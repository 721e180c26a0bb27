"""Fetching large packages into py-rattler's cache, faster than it would.

py-rattler takes two hashes and unpacks on one core, and locks the whole cache meanwhile. The
cache's format is private to it: if that changes, it finds the entry invalid and fetches its own.
"""

import contextlib
import io
import os
import shutil
import struct
import tarfile
import threading
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import rattler
from filelock import FileLock

from envkit._disk import delete_tree
from envkit._engines.worker.download import CHUNK, Arrived, Download

_WORTH_IT = 8 * 10**6
_MOST_THREADS = 16  # each holds about 10 MB
_EVERY_CORE = threading.Lock()
_ZIP_MEMBER = struct.Struct("<4s14xI4xHH")  # signature; sizes of the data, name and extra field
_ZIP64_SIZE = struct.Struct("<4xQ")


def suits(record: Mapping[str, Any]) -> bool:
    return bool(
        record["url"].startswith("http")
        and record.get("sha256")
        and (record.get("size", 0) > _WORTH_IT or record["name"] in ("cudatoolkit", "cudnn"))
        and hasattr(tarfile, "tar_filter")
        and (record["url"].endswith(".conda") or find_spec("rapidgzip"))
    )


def fill_cache(
    record: Mapping[str, Any], cache: Path, client: rattler.Client, arrived: Arrived
) -> None:
    """On any failure it leaves the package to py-rattler, which retries or says what is wrong."""
    stem = "{name}-{version}-{build}".format_map(record)
    scratch = cache / f".{stem}.unpacking"
    with contextlib.suppress(Exception), FileLock(cache / f".{stem}.envkit-lock"):
        if (cache / stem).exists():
            return
        delete_tree(scratch)  # what a kill left
        scratch.mkdir()
        try:
            download = Download(client, record["url"], arrived)
            with io.BufferedReader(download, CHUNK) as stream:
                is_conda = record["url"].endswith(".conda")
                for tar in _zstd_tars(stream) if is_conda else _bzip2_tars(stream, scratch):
                    _extract(tar, scratch / "files")
                _skip(stream)
            if download.sha256.hexdigest() != record["sha256"]:
                return
            revision = (1).to_bytes(8, "big")
            (cache / f"{stem}.lock").write_bytes(revision + bytes.fromhex(record["sha256"]))
            (scratch / "files").rename(cache / stem)
        finally:
            delete_tree(scratch)


def _extract(stream: IO[bytes], folder: Path) -> None:
    with tarfile.open(fileobj=stream, mode="r:") as tar:  # copies less than "r|"
        tar.copybufsize = CHUNK  # type: ignore[attr-defined]
        tar.extractall(folder, filter="tar")


def _zstd_tars(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """A .conda is a zip of stored files. zipfile would need its end before reading its start."""
    from zstandard import ZstdDecompressor

    while (header := _ZIP_MEMBER.unpack(stream.read(_ZIP_MEMBER.size)))[0] == b"PK\3\4":
        _, size, name_size, extra_size = header
        name, extra = stream.read(name_size), stream.read(extra_size)
        if size == 2**32 - 1:
            [size] = _ZIP64_SIZE.unpack_from(extra)
        if not size:
            raise ValueError("the zip gives its sizes only after the data")
        member: Any = _Part(stream, size)
        if name.endswith(b".tar.zst"):
            yield ZstdDecompressor().stream_reader(member, CHUNK, read_across_frames=True)
        _skip(member)


def _bzip2_tars(stream: IO[bytes], scratch: Path) -> Iterator[IO[bytes]]:
    from rapidgzip import IndexedBzip2File

    with (scratch / "archive").open("wb") as file:
        shutil.copyfileobj(stream, file, CHUNK)
    # A cluster job may have far fewer cores than its node.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, _MOST_THREADS)
    with _EVERY_CORE, IndexedBzip2File(file.name, parallelization=threads) as tar:
        yield tar


class _Part:
    """The next `size` bytes of a stream."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._left = stream, size

    def read(self, size: int) -> bytes:
        data = self._stream.read(min(size, self._left))
        self._left -= len(data)
        return data


def _skip(stream: IO[bytes]) -> None:
    while stream.read(CHUNK):
        pass
