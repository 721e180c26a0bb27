"""Reading one package from a channel, and going on from where a dropped connection stopped."""

import asyncio
import hashlib
import io
import queue
import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import rattler
from rattler.package_streaming import download_to_writer

OnProgress = Callable[[int | None], None]  # takes the bytes downloaded, and None at the end
Connect = Callable[[int], rattler.Client]  # gives a client that asks for the bytes from there on

CHUNK = 2**18  # stays in the processor's cache
_CHUNKS_AHEAD = 64
_HEAD = 1024


class Download(io.RawIOBase):
    """A download as a file to read from start to end, hashed on its way.

    A failure ends the file early, and is kept in `error`.
    """

    def __init__(self, connect: Connect, url: str, on_progress: OnProgress) -> None:
        self.sha256 = hashlib.sha256()
        self.error: Exception | None = None
        self._on_progress, self._size = on_progress, 0
        self._head = b""
        self._repeated: int | None = None  # what this reply has still to repeat, once that is known
        self._filling, self._unread = bytearray(), memoryview(b"")
        self._chunks: queue.Queue[bytearray | None] = queue.Queue(_CHUNKS_AHEAD)
        self._upcoming = iter(self._chunks.get, None)
        threading.Thread(target=self._fetch, args=(connect, url), daemon=True).start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or memoryview(next(self._upcoming, b""))
        count = min(len(buffer), len(unread))
        buffer[:count], self._unread = unread[:count], unread[count:]
        return count

    def close(self) -> None:
        super().close()
        for _ in self._upcoming:  # the fetching thread may be blocked on a full queue
            pass

    def _fetch(self, connect: Connect, url: str) -> None:
        self._on_progress(0)
        try:
            while not self._reaches_the_end(connect(self._size), url):
                pass
            self._flush_chunk()
        except Exception as error:
            self.error = error
        finally:
            self._on_progress(None)
            self._chunks.put(None)

    def _reaches_the_end(self, client: rattler.Client, url: str) -> bool:
        """Make one request. A failure is final only if the request brought nothing new."""
        start, self._repeated = self._size, None
        try:
            asyncio.run(download_to_writer(client, url, SimpleNamespace(write=self._receive)))
        except Exception:
            if self.closed or self._size == start:
                raise
            return False
        return True

    def _receive(self, data: bytes) -> None:
        if self.closed:
            raise BrokenPipeError
        if self._repeated is None:
            # A server may ignore the range and start over, and py-rattler shows no status.
            starts_over = data[: len(self._head)] == self._head[: len(data)]
            self._repeated = self._size if starts_over else 0
        new, self._repeated = data[self._repeated :], max(self._repeated - len(data), 0)
        self._head += new[: _HEAD - len(self._head)]
        self._size += len(new)
        self._on_progress(self._size - self._repeated)
        self._filling += new
        if len(self._filling) >= CHUNK:
            self._flush_chunk()

    def _flush_chunk(self) -> None:
        chunk, self._filling = self._filling, bytearray()
        self.sha256.update(chunk)
        self._chunks.put(chunk)
