"""Keeping credentials out of what envkit prints and writes."""

import re

_USERINFO = re.compile(r"(?<=://)[^/\s]*@")
_CONDA_TOKEN = re.compile(r"(://[^/\s]+(?:/[^/\s]+)*?)/t/[^/\s]+(?=/)")
_SECRET_QUERY = re.compile(
    r"(?i)([?&][\w-]*(?:token|key|sig|secret|pass|auth|cred)[\w-]*=)[^&#\s]+"
)


def redact(text: str) -> str:
    """The text without the passwords and tokens of any URL in it."""
    text = _USERINFO.sub(_keep_ssh_user, text)
    return _SECRET_QUERY.sub(r"\1***", _CONDA_TOKEN.sub(r"\1", text))


def _keep_ssh_user(match: re.Match[str]) -> str:
    return match[0] if match[0] == "git@" else ""
