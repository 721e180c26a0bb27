"""A file on a server, read in parts where the server allows it."""

import io
import re
import tempfile
from typing import IO, Any

from envkit._errors import EnvkitError
from envkit._redact import redact
from envkit._refresh.client import Client, RefusedError

_RANGES_REFUSED = (400, 405, 416, 501)
_LARGEST_IN_MEMORY = 32 << 20
# Offsets would count compressed bytes otherwise.
_UNENCODED = {"Accept-Encoding": "identity"}


class RemoteFile(io.RawIOBase):
    def __init__(self, client: Client, url: str) -> None:
        self._client = client
        self._url = url
        self._position = 0
        self._size = 0
        self._is_whole = False
        self._body: IO[bytes] = tempfile.SpooledTemporaryFile(_LARGEST_IN_MEMORY)  # noqa: SIM115
        # This asks for the size. Some servers refuse ranges that count from the end.
        self._fetch(0, 1)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._body.close()
        super().close()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (0, self._position, self._size)[whence] + offset
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        if not self._is_whole:
            self._fetch(self._position, count)
        self._body.seek(self._position if self._is_whole else 0)
        data = self._body.read(count)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, start: int, count: int) -> None:
        """Fill `_body` from `start`, or with the whole file if the server has no ranges."""
        headers = {**_UNENCODED, "Range": f"bytes={start}-{start + count - 1}"}
        try:
            reply = self._client.download(self._url, headers, self._body)
        except RefusedError as error:
            if error.status not in _RANGES_REFUSED:
                raise
            reply = self._client.download(self._url, _UNENCODED, self._body)
        if reply.status_code == 200:
            self._is_whole = True
            self._size = self._body.seek(0, io.SEEK_END)
        elif sent := re.fullmatch(
            rf"bytes {start}-\d+/(\d+)", reply.headers.get("Content-Range", "")
        ):
            self._size = int(sent[1])
        else:
            raise EnvkitError(
                f"{redact(self._url)} sent another part of the file than the one asked for.",
                "Use another index, or bypass the proxy in front of this one.",
            )
