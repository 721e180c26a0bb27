"""Taking envkit's own lines out of a file that the user has edited since they were written."""

import re
from collections import Counter

_CAPS_ENTRY = rb"[^\s=]*[/\\]envkit[/\\]constraints\.txt(?!\S)"


def with_edits(original: bytes, written: bytes, edited: bytes) -> bytes:
    """Return the original with the lines added and deleted that turned `written` into `edited`."""
    if edited.startswith(written):
        kept, added = original, edited[len(written) :]
    else:
        deleted, known = _lines(written) - _lines(edited), _lines(written) | _lines(original)
        kept = b"".join(line for line in original.splitlines(True) if line.strip() not in deleted)
        added = b"".join(line for line in edited.splitlines(True) if line.strip() not in known)
    if kept.endswith(added):  # an interrupted rollback has merged them already
        return kept
    return with_lines(kept, added)


def with_lines(text: bytes, added: bytes) -> bytes:
    """Return a file's text with more at its end, which starts on a line of its own."""
    gap = b"\n" if added and text and not text.endswith(b"\n") else b""
    return text + gap + added


def _lines(text: bytes) -> set[bytes]:
    return {*map(bytes.strip, text.splitlines())}


def without_lines(text: bytes, appended: bytes, original: bytes) -> bytes:
    """Return an edited file without whichever of the appended lines it still has."""
    if appended and appended in text:
        return text.replace(appended, b"", 1)
    lines = text.splitlines(keepends=True)
    added = Counter(map(bytes.strip, lines)) - Counter(map(bytes.strip, original.splitlines()))
    ours = added & Counter(map(bytes.strip, appended.splitlines()))
    kept = []
    for line in reversed(lines):
        if ours[line.strip()]:
            ours[line.strip()] -= 1
        else:
            kept.append(line)
    return b"".join(reversed(kept))


def without_caps_setting(settings: bytes, original: bytes) -> bytes:
    """Return pip's edited settings without the entry that names envkit's caps."""
    alone = rb"(?m)^[ \t]*constraint[ \t]*=[ \t]*%s\s*?(\n|\Z)(?![ \t]+[^\s=:]+\s*$)" % _CAPS_ENTRY
    settings = re.sub(rb" ?%s" % _CAPS_ENTRY, b"", re.sub(alone, b"", settings))
    if b"[install]" in original:
        return settings
    return re.sub(rb"(?m)^\[install\]\s*(?=^\[|\Z)", b"", settings)
