"""The pins that an environment keeps of its own packages: writing them, and reading them back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from envkit import __version__
from envkit._base.prefix import SCRIPTS
from envkit._base.redact import redact
from envkit._base.text import text_or_empty
from envkit._formats.environment_file import environment_yml, requirements_txt
from envkit._model.packages import Lock, conda_key, name_of

_CONDA_PINS, _PIP_PINS = SCRIPTS / "environment.yml", SCRIPTS / "requirements.txt"
# `name=version=build` is conda's. `name==version` and `name @ URL` are pip's.
_ENTRY = re.compile(
    r"""(?mx) ^[ \t]*(-[ \t]+)?['"]? (?P<name>\w[\w.-]*)
    (==(?P<version>[^\s'"]+) | =(?P<conda>[^\s'"]+) | [ ]@[ ]\S+)
    ['"]? ([ \t]+\#[ ](?P<reason>.*))?"""
)


@dataclass(frozen=True)
class Pins:
    """An environment's pins. Editable packages are not among them, as their lines have no name."""

    path: Path
    # By key: conda's as `version=build`, and None for a package that an address names.
    versions: Mapping[str, str | None]
    reasons: Mapping[str, str]


def pins_file(prefix: Path, lock: Lock) -> Path:
    """Return where an environment keeps the list of what was installed."""
    return prefix / (_CONDA_PINS if lock.conda else _PIP_PINS)


def render_pins(
    prefix: Path, lock: Lock, channels: Sequence[str], reasons: Mapping[str, str]
) -> dict[Path, bytes]:
    """Return the file that lists what was installed, by its path."""
    if lock.conda:
        header = f"What envkit {__version__} installed. `envkit export` makes files to share."
        text = environment_yml(
            lock, name=prefix.name, channels=channels, reasons=reasons, header=header
        )
    else:
        text = redact(requirements_txt(lock.pip))
    return {pins_file(prefix, lock): text.encode()}


def read_pins(prefix: Path) -> Pins | None:
    path = next(filter(Path.is_file, (prefix / _CONDA_PINS, prefix / _PIP_PINS)), None)
    if path is None:
        return None
    versions, reasons = {}, {}
    for entry in _ENTRY.finditer(text_or_empty(path)):
        key = conda_key(entry["name"]) if entry["conda"] else name_of(entry["name"])
        versions[key] = entry["conda"] or entry["version"]
        if entry["reason"]:
            reasons[entry["name"]] = entry["reason"].strip()
    return Pins(path, versions, reasons)
