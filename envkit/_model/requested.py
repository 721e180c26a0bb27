"""The request record: what the user asked of an environment, apart from what was solved."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from envkit._base.prefix import REQUEST
from envkit._base.redact import redact
from envkit._base.text import stored_json
from envkit._model.machine import Gpu, Machine
from envkit._model.packages import Extras, keys_of

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Requested:
    """Why each package is there. One that is in neither list came from plain pip or conda."""

    packages: Extras = field(default_factory=Extras)
    dependencies: frozenset[str] = frozenset()  # the keys of all else that envkit installed
    # The machine that the stack was chosen for, which a cluster's login node cannot show.
    capabilities: tuple[Version, ...] = ()
    driver: str | None = None

    @property
    def keys(self) -> frozenset[str]:
        """The keys of all the packages that envkit installed."""
        return self.dependencies.union(keys_of(self.packages))

    def with_installed(self, keys: Iterable[str]) -> "Requested":
        """Return the record with these packages as dependencies, unless they were asked for."""
        dependencies = self.dependencies.union(keys).difference(keys_of(self.packages))
        return replace(self, dependencies=dependencies)

    def for_machine(self, machine: Machine) -> "Requested":
        capabilities = tuple(dict.fromkeys(gpu.capability for gpu in machine.gpus))
        return replace(self, capabilities=capabilities, driver=machine.driver)

    def machine_or(self, found: Machine) -> Machine:
        """Return the machine that was found, or if it has no GPU the one that was recorded."""
        if found.gpus:
            return found
        gpus = tuple(map(Gpu, self.capabilities))
        return replace(found, gpus=gpus, driver=found.driver or self.driver)

    def to_json(self) -> str:
        stored = {
            "format": FORMAT,
            "conda": self.packages.conda,
            "pip": [*map(redact, self.packages.pip)],
            "gpus": [*map(str, self.capabilities)],
            "driver": self.driver,
            "dependencies": sorted(self.dependencies),
        }
        return json.dumps(stored, indent=2) + "\n"


def read_requested(prefix: Path) -> Requested | None:
    path = prefix / REQUEST
    if not path.exists():
        return None
    advice = "Correct it, or delete it: envkit then goes by the pins."
    with stored_json(path, newest_format=FORMAT, if_damaged=advice) as stored:
        for spec in _texts(stored["pip"]):
            Requirement(spec)
        return Requested(
            packages=Extras(conda=_texts(stored["conda"]), pip=_texts(stored["pip"])),
            dependencies=frozenset(_texts(stored["dependencies"])),
            capabilities=tuple(map(Version, stored["gpus"])),
            driver=stored["driver"],
        )


def _texts(value: object) -> tuple[str, ...]:
    if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        raise ValueError(f"expected a list of packages, found {value!r}")
    return tuple(value)
