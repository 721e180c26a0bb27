"""Fetching large packages into py-rattler's cache, faster than it would.

py-rattler takes two hashes and unpacks on one core, and locks the whole cache meanwhile. The
cache's format is private to it: if that changes, it finds the entry invalid and fetches its own.
"""

import contextlib
import io
import os
import re
import shutil
import struct
import tarfile
import threading
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from filelock import FileLock
from rattler.package_streaming import extract

from envkit._base.files import delete_tree, file_digest
from envkit._solve.engines.worker.download import CHUNK, Connect, Download, OnProgress

_LARGE_DOWNLOAD = 40 * 10**6  # py-rattler is the faster with Python and its like, of many files
# An explicit file gives no sizes, so these names stand in for them.
_LARGE_NAMES = re.compile(
    r"cuda-nv.*|lib(cu(blas|dnn|fft|rand|solver|sparse)|magma|npp|tensorflow|torch).*"
    r"|jaxlib|mkl|nccl|pytorch|tensorflow-base"
)
_MAX_THREADS = 16  # each holds about 10 MB
_ALL_CORES_LOCK = threading.Lock()
_ZIP_MEMBER = struct.Struct("<4s14xI4xHH")  # signature; sizes of the data, name and extra field
_ZIP64_SIZE = struct.Struct("<4xQ")


def is_large_download(record: Mapping[str, Any]) -> bool:
    name, size = record["name"], record.get("size")
    is_large = size > _LARGE_DOWNLOAD if size else _LARGE_NAMES.fullmatch(name)
    return bool(is_large or name in ("cudatoolkit", "cudnn")) and record["url"].startswith("http")


def fill_cache(
    record: Mapping[str, Any], cache: Path, connect: Connect, on_progress: OnProgress
) -> None:
    """Unpack a package into the cache as it downloads, or raise an error that says why not."""
    is_conda = record["url"].endswith(".conda")
    if not record.get("sha256"):
        raise ValueError("its record has no SHA-256")
    if not hasattr(tarfile, "tar_filter"):
        raise RuntimeError("this Python's tarfile has no extraction filters")
    if not (is_conda or find_spec("rapidgzip")):
        raise RuntimeError("rapidgzip is not installed")
    with _new_entry(record, cache) as scratch:
        if (cache / _stem(record)).exists():
            return
        download = Download(connect, record["url"], on_progress)
        with io.BufferedReader(download, CHUNK) as stream:
            try:
                for tar in _zstd_tars(stream) if is_conda else _bzip2_tars(stream, scratch):
                    _extract(tar, scratch / "files")
                _skip(stream)
            except Exception as error:  # a failed download looks like a damaged archive
                raise download.error or error from None
        if (digest := download.sha256.hexdigest()) != record["sha256"]:
            raise download.error or ValueError(f"its SHA-256 is {digest}, not the locked one")
        _publish(scratch / "files", cache / _stem(record), download.sha256.digest())


def ensure_cached(
    record: Mapping[str, Any], cache: Path, connect: Connect, on_progress: OnProgress
) -> None:
    """Put a package of any kind into the cache, for when py-rattler must not fetch it."""
    entry, url = cache / _stem(record), record["url"]
    with _new_entry(record, cache) as scratch:
        expected = bytes.fromhex(record.get("sha256") or "")
        if entry.exists() and Path(f"{entry}.lock").read_bytes().endswith(expected):
            return
        archive = scratch / ("archive.conda" if url.endswith(".conda") else "archive.tar.bz2")
        download = Download(connect, url, on_progress)
        with download, archive.open("wb") as file:
            shutil.copyfileobj(download, file, CHUNK)
        if download.error:
            raise RuntimeError(f"failed to fetch {url}: {download.error}")
        kind = "sha256" if expected else "md5"
        if record.get(kind) and (digest := file_digest(archive, kind)) != record[kind]:
            raise RuntimeError(f"hash mismatch for {url}: its {kind} is {digest}")
        extract(archive, scratch / "files")
        delete_tree(entry)  # another channel's package of the same name
        _publish(scratch / "files", entry, download.sha256.digest())


def _stem(record: Mapping[str, Any]) -> str:
    return "{name}-{version}-{build}".format_map(record)


@contextlib.contextmanager
def _new_entry(record: Mapping[str, Any], cache: Path) -> Iterator[Path]:
    """Lock a package, and yield an empty scratch folder for it."""
    scratch = cache / f".{_stem(record)}.unpacking"
    with FileLock(cache / f".{_stem(record)}.envkit-lock"):
        delete_tree(scratch)  # left by a run that was killed
        scratch.mkdir()
        try:
            yield scratch
        finally:
            delete_tree(scratch)


def _publish(files: Path, entry: Path, sha256: bytes) -> None:
    revision = (1).to_bytes(8, "big")
    Path(f"{entry}.lock").write_bytes(revision + sha256)
    files.rename(entry)


def _extract(stream: IO[bytes], folder: Path) -> None:
    with tarfile.open(fileobj=stream, mode="r:") as tar:  # copies less than "r|"
        tar.copybufsize = CHUNK  # type: ignore[attr-defined]
        tar.extractall(folder, filter="tar")


def _zstd_tars(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield the tars in a .conda as they arrive, where zipfile would need its end first."""
    from zstandard import ZstdDecompressor

    while (header := _ZIP_MEMBER.unpack(stream.read(_ZIP_MEMBER.size)))[0] == b"PK\3\4":
        _, size, name_size, extra_size = header
        name, extra = stream.read(name_size), stream.read(extra_size)
        if size == 2**32 - 1:
            [size] = _ZIP64_SIZE.unpack_from(extra)
        if not size:
            raise ValueError("the zip gives its sizes only after the data")
        member: Any = _LimitedReader(stream, size)
        if name.endswith(b".tar.zst"):
            yield ZstdDecompressor().stream_reader(member, CHUNK, read_across_frames=True)
        _skip(member)


def _bzip2_tars(stream: IO[bytes], scratch: Path) -> Iterator[IO[bytes]]:
    from rapidgzip import IndexedBzip2File

    with (scratch / "archive").open("wb") as file:
        shutil.copyfileobj(stream, file, CHUNK)
    # A cluster job may have far fewer cores than its node.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, _MAX_THREADS)
    with _ALL_CORES_LOCK, IndexedBzip2File(file.name, parallelization=threads) as tar:
        yield tar


class _LimitedReader:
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
