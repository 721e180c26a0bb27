"""The request record: the spec and the target that an environment keeps beside its pins."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.version import Version

from envkit._base.prefix import REQUEST
from envkit._base.remedies import Repair
from envkit._base.text import stored_json
from envkit._model.machine import Gpu, Machine
from envkit._model.packages import Extras

FORMAT = 1


class Requested(msgspec.Struct, frozen=True, kw_only=True):
    """Why each package is there. One that is in no list came from plain pip or conda."""

    format: int = FORMAT
    conda: tuple[str, ...]
    pip: tuple[str, ...]
    # The machine that the stack was chosen for, which a cluster's login node cannot show.
    gpus: tuple[str, ...] = ()
    driver: str | None = None
    dependencies: tuple[str, ...]  # the keys of all else that envkit installed
    as_of: date | None = None  # the project's date, as of which further packages are resolved
    channels: tuple[str, ...] = ()
    repairs: tuple[Repair, ...] = ()
    lock: str | None = None  # the digest of the project's lock that it was made to match
    cpu: bool = False  # its frameworks are to have no CUDA
    is_copy: bool = False  # of an export, which does not say which packages were asked for

    def __post_init__(self) -> None:
        for requirement in self.pip:
            Requirement(requirement)
        for capability in self.gpus:
            Version(capability)

    @property
    def packages(self) -> Extras:
        return Extras(conda=self.conda, pip=self.pip)

    def machine_or(self, found: Machine) -> Machine:
        """Return the machine that was found, or if it has no GPU the one that was recorded."""
        if found.gpus:
            return found
        gpus = tuple(Gpu(Version(capability)) for capability in self.gpus)
        return replace(found, gpus=gpus, driver=found.driver or self.driver)

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def read_requested(prefix: Path) -> Requested | None:
    path = prefix / REQUEST
    if not path.exists():
        return None
    advice = "Correct it, or delete it: envkit then goes by the pins."
    with stored_json(path, newest_format=FORMAT, if_damaged=advice) as fields:
        return msgspec.convert(fields, Requested)
