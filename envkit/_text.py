"""Reading the text files that people write."""

import codecs
from pathlib import Path

from envkit._errors import UsageError


def read_text(path: Path) -> str:
    """The file's text, whatever its byte-order mark and line endings."""
    try:
        with path.open("rb") as file:
            is_utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        # A stray byte is usually in a comment, and no reason to refuse the rest.
        return path.read_text("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror}.", "Check the path and its permissions."
        ) from error
