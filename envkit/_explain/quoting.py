"""Quoting a log as evidence: briefly, and without its credentials."""

import re

from envkit._redact import redact

_LONGEST = 320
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
    # The well-known kinds of token, by their form.
    re.compile(r"()\b(?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|pypi-|xox.-|AKIA|eyJ)[\w.-]{16,}"),
    # A password in a URL whose line was wrapped before the @.
    re.compile(r"(://)[^/\s:]+:(?!\d+\b)[^/\s]*"),
]


def quote(text: bytes, start: int, end: int) -> str:
    """The lines around a match, less the logger's header, and cut short if they are long."""
    before = _HEADER.sub(b"", text[max(start - _LONGEST, 0) : start].rpartition(b"\n")[2])
    if len(before) > _LONGEST // 2:
        before = b""  # a part of it could begin within a secret, with nothing to tell that by
    after = text[end : end + 2 * _LONGEST].partition(b"\n")[0]
    quoted = redact(" ".join((before + text[start:end] + after).decode(errors="ignore").split()))
    for secret in _SECRETS:
        quoted = secret.sub(r"\1***", quoted)
    return quoted if len(quoted) <= _LONGEST else quoted[:_LONGEST].rsplit(" ", 1)[0]
