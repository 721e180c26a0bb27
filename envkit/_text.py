"""Reading text files, however they were saved."""

import codecs
import io
from pathlib import Path

from envkit._errors import UsageError


def read_text(path: Path, max_bytes: int | None = None) -> str:
    """The file's text, whatever its byte-order mark and line endings."""
    try:
        with path.open("rb") as file:
            data = file.read(None if max_bytes is None else max_bytes + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror}.", "Check the path and its permissions."
        ) from error
    if max_bytes is not None and len(data) > max_bytes:
        raise UsageError(
            f"{path} is larger than the limit of {max_bytes:,} bytes.",
            "Check that it is the file you meant.",
        )
    encoding = "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
    # A stray byte is usually in a comment, and no reason to refuse the rest.
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()


def text_or_empty(path: Path) -> str:
    """For a file that may tell something, and need not be there."""
    try:
        return path.read_text("utf-8", errors="replace")
    except OSError:
        return ""
