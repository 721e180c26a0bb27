"""The search for a program's message in a page, whatever its case and line wrapping.

A pattern is the message as the program prints it, but for these:

    ...       up to a line or so of anything
    {a|b}     one of several texts
    {name}    one of the FIELDS below, which is captured
"""

import re
import string
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate

from envkit._base.redact import KNOWN_TOKEN, redact

_MAX_EVIDENCE = 320
_HEADER = re.compile(rb".*\.(?:cc|cpp|h|py):\d+\] ")

_SECRETS = [
    # NAME=value, "name": "value" and --name value, by the name.
    re.compile(
        r"""(?ix) ( (?: token | secret | passw(?:or)?d | pwd | credential | [_-]key | apikey )
                    [\w-]{0,30} ["']? \s? [=:] \s?
                  | --[\w-]{0,30} (?: token | secret | password | key ) \s
                  | \b (?: bearer | basic | authorization:\s?token ) \s )
                  (?: "[^"]*"? | '[^']*'? | \S+ )"""
    ),
    re.compile(f"(){KNOWN_TOKEN.pattern}"),
    # A password in a URL whose line was wrapped before the @.
    re.compile(r"(://)[^/\s:]+:(?!\d+\b)[^/\s]*"),
]


def _library(stems: str) -> str:
    unix = rf"lib(?:{stems})\.(?:so(?:\.\d\d?){{0,3}}|[\d.]{{0,5}}dylib)"
    return rf"{unix}|(?:{stems})64_[\d_]{{1,5}}\.dll"


# These see text in lower case and without white space.
FIELDS = {
    "library": _library(r"cudart|cublas(?:lt)?|cufft|curand|cusolver|cusparse|cudnn[a-z_]{0,30}"),
    "extra_library": _library("cupti|nvrtc|nvrtc-builtins|nvjitlink|nccl|cusparselt|nvtoolsext"),
    "driver_library": r"libcuda\.so(?:\.1)?|nvcuda\.dll|libnvidia-[a-z]{2,15}\.so[.\d]{0,12}",
    "version": r"\d{1,3}\.\d{1,3}(?:\.\d{1,3})?",
    "release": r"\d{1,2}\.\d{1,2}\.\d{1,2}",
    "loaded": r"\d[\d.,]{0,8}\d|\d",
    "built": r"\d[\d.,]{0,8}\d|\d",
    "capability": r"\d\d?(?:\.|minor:)\d|\d{2,3}",
    "requirement": r"[a-z][\w.*+,<=>!~\[\]-]{0,80}",
    "offered": r"none|\d[\w.]{0,20}|(?=\))",
    "module": r"[a-z_][\w.-]{0,80}",
    "name": r"\w{1,80}",
    "header": r"[\w/]{1,60}\.(?:h|cuh)",
    "binary": r"(?:/[\w./+@-]{1,250})?\.so",
    "folder": r"[^'\"]{0,200}",
    # These two run to the end of their word, so that a condition can refuse a longer name.
    "linked": r"(?:cu|nv)\w{1,30}",
    "killed": r"killed\w{0,30}",
    "conda": r"/(?:(?:ana|mini|\.)?conda\d?|(?:mini|mamba)forge\d?|(?:micro)?mamba|envs)",
}

_FIELD_REGEXES = {f"{{{name}}}": f"(?P<{name}>{text})".encode() for name, text in FIELDS.items()}
_PIECE = re.compile(r"(\.\.\.|\{[^{}]+\})")
_SPACE = string.whitespace.encode()
_ONLY_LETTERS = bytes(byte if chr(byte) in string.ascii_lowercase else 32 for byte in range(256))
_GAP = b".{0,200}?"
# A log that varies one message without end must not fill the memory.
_MAX_VARIANTS = 64


@dataclass(frozen=True)
class Match:
    """A place where a pattern matched: the quoted lines and the captured fields."""

    evidence: str
    fields: Mapping[str, str]


class Page:
    """A page of text, and a copy without white space in which patterns are searched for."""

    def __init__(self, text: str) -> None:
        self._text = text.encode(errors="replace")
        self.cased = self._text.translate(None, _SPACE)
        self.squeezed = self.cased.lower()
        self._vocabulary = b" ".join(set(self.squeezed.translate(_ONLY_LETTERS).split()))

    def __contains__(self, text: bytes) -> bool:
        # A long log repeats itself but for its numbers, so a page's vocabulary is quick to search.
        return _longest_letters(text) in self._vocabulary and text in self.squeezed

    @cached_property
    def _words(self) -> list[tuple[int, int]]:
        return [word.span() for word in re.finditer(rb"\S+", self._text)]

    @cached_property
    def _squeezed_ends(self) -> list[int]:
        return [*accumulate(end - start for start, end in self._words)]

    def _word_at(self, offset: int) -> int:
        return bisect_right(self._squeezed_ends, offset)

    def end_of_word(self, offset: int) -> int:
        return self._squeezed_ends[min(self._word_at(offset), len(self._words) - 1)]

    def is_inside_word(self, offset: int) -> bool:
        pair = self.squeezed[max(offset - 1, 0) : offset + 1]
        return offset > 0 and pair.isalpha() and self._word_at(offset - 1) == self._word_at(offset)

    def evidence(self, start: int, end: int) -> str:
        return _quote(self._text, self._in_text(start), self._in_text(end - 1) + 1)

    def _in_text(self, offset: int) -> int:
        word = self._word_at(offset)
        return self._words[word][1] - (self._squeezed_ends[word] - offset)


class PatternSearch:
    """The search for one pattern, page after page."""

    def __init__(self, pattern: str) -> None:
        self._regex, self._required = _compiled(pattern)
        self._ends_in_field = pattern.endswith(tuple(_FIELD_REGEXES))
        self._max_matches = _MAX_VARIANTS if self._regex.groups else 1
        self.matches: dict[tuple[bytes, ...], Match] = {}  # by what their fields captured

    def scan(self, page: Page) -> None:
        """Keep each match whose fields differ from those of all earlier matches."""
        if len(self.matches) == self._max_matches:
            return
        if not all(any(text in page for text in texts) for texts in self._required):
            return
        for match in self._regex.finditer(page.squeezed):
            if match.groups() not in self.matches and not page.is_inside_word(match.start()):
                self.matches[match.groups()] = self._match(page, match)
                if len(self.matches) == self._max_matches:
                    return

    def _match(self, page: Page, match: re.Match[bytes]) -> Match:
        if self._ends_in_field:
            # Otherwise a version would run on into the next line's date.
            limit = page.end_of_word(match.start(self._regex.groups))
            match = self._regex.match(page.squeezed, match.start(), limit) or match
        fields = {name: page.cased[slice(*match.span(name))].decode() for name in match.groupdict()}
        return Match(page.evidence(*match.span()), fields)


@cache
def _compiled(pattern: str) -> tuple[re.Pattern[bytes], list[list[bytes]]]:
    """Return a pattern's regex, and the literals that it needs, which are quicker to rule out."""
    pieces = _PIECE.split(pattern)
    required = sorted(map(_texts_of, pieces), key=lambda texts: -min(map(len, texts)))
    return re.compile(b"".join(map(_regex_of, pieces)), re.DOTALL), required


@cache
def _longest_letters(text: bytes) -> bytes:
    return max(text.translate(_ONLY_LETTERS).split(), key=len, default=b"")


def _regex_of(piece: str) -> bytes:
    if piece == "...":
        return _GAP
    if piece in _FIELD_REGEXES:
        return _FIELD_REGEXES[piece]
    return b"(?:%s)" % b"|".join(map(re.escape, _texts_of(piece)))


def _texts_of(piece: str) -> list[bytes]:
    """Return literals of which at least one is in any text that the piece matches."""
    if piece == "..." or piece in _FIELD_REGEXES:
        return [b""]
    texts = piece[1:-1].split("|") if _PIECE.fullmatch(piece) else [piece]
    return [text.encode().translate(None, _SPACE).lower() for text in texts]


def _quote(text: bytes, start: int, end: int) -> str:
    """Return the lines around a match, without the logger's header or secrets, and shortened."""
    before = _HEADER.sub(b"", text[max(start - _MAX_EVIDENCE, 0) : start].rpartition(b"\n")[2])
    if len(before) > _MAX_EVIDENCE // 2:
        before = b""  # A part of it could begin inside a secret, which would then go undetected.
    after = text[end : end + 2 * _MAX_EVIDENCE].partition(b"\n")[0]
    quoted = redact(" ".join((before + text[start:end] + after).decode(errors="ignore").split()))
    for secret in _SECRETS:
        quoted = secret.sub(r"\1***", quoted)
    return quoted if len(quoted) <= _MAX_EVIDENCE else quoted[:_MAX_EVIDENCE].rsplit(" ", 1)[0]
