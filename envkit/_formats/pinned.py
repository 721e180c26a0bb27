"""Taking comments out of conda's pins, where mamba and micromamba take them for packages."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from envkit._base.files import write_file
from envkit._base.prefix import CONSTRAINTS, PINNED

# The releases 2636586 and 620c09a wrote these there. pip's constraints still have them.
_CREATED = re.compile(rb"# Written by envkit\. ")
_STOCK_COMMENT = re.compile(
    rb"# (Written by envkit\. .*|Added by `envkit fix`\. .*|.* \d\S* requires it|you added it"
    rb"|the CUDA libraries suit this release)"
)


def is_stock_comment(line: bytes) -> bool:
    """Return whether a line is a comment in envkit's own words."""
    from envkit._model.catalog import bundled_catalog  # `run` seldom needs it

    frameworks, text = bundled_catalog().frameworks.values(), line.strip()
    reasons = tuple(cap.reason.encode() for framework in frameworks for cap in framework.caps)
    return bool(_STOCK_COMMENT.fullmatch(text)) or (text[:1] == b"#" and text.endswith(reasons))


def without_own_comments(pinned: bytes, constraints: bytes) -> bytes:
    """Return conda's pins without envkit's comments. Every other line stays as it is.

    The reasons for pip's caps are in pip's file too, and those for conda's own come before them.
    """
    lines = pinned.splitlines(keepends=True)
    if not any(_STOCK_COMMENT.fullmatch(line.strip()) for line in lines):
        return pinned
    shared, is_among_condas = {*map(bytes.strip, constraints.splitlines())}, False
    kept = []
    for line in lines:
        if _CREATED.match(line):
            is_among_condas = True
        elif not line.startswith(b"# "):
            is_among_condas = is_among_condas and bool(line.strip())
            kept.append(line)
        elif line.strip() in shared or is_stock_comment(line):
            is_among_condas = False
        elif not is_among_condas:
            kept.append(line)
    return b"".join(kept)


def mended_caps(caps: Mapping[PurePosixPath, bytes]) -> Mapping[PurePosixPath, bytes]:
    """Return the files of caps, with none of envkit's comments among conda's pins."""
    if PINNED not in caps:
        return caps
    return {**caps, PINNED: without_own_comments(caps[PINNED], caps.get(CONSTRAINTS, b""))}


def mended_pinned(prefix: Path) -> bytes | None:
    """Return an environment's pins without envkit's comments, if they have any."""
    pinned = _bytes_or_empty(prefix / PINNED)
    mended = without_own_comments(pinned, _bytes_or_empty(prefix / CONSTRAINTS))
    return None if mended == pinned else mended


def mend_pinned(prefix: Path) -> None:
    """Take envkit's comments out of an environment's pins, if it can be written.

    No journal records this, as an undo would only break mamba again.
    """
    if (mended := mended_pinned(prefix)) is not None:
        with contextlib.suppress(OSError):
            write_file(prefix / PINNED, mended)


def _bytes_or_empty(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
