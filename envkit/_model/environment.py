"""An environment as it is planned, and as its manifest records it."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import date
from pathlib import Path

import msgspec

from envkit._base.prefix import CUDA_HOME, MANIFEST, PREFIX
from envkit._base.text import stored_json
from envkit._model.dates import DatedFramework
from envkit._model.extensions import extension_data
from envkit._model.packages import Extras, Pin
from envkit._model.preferences import Preferences
from envkit._model.stack import Stack

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The packages to ask for: those that make up a stack, and those that the user adds."""

    stack: Stack
    conda: tuple[Pin, ...] = ()
    pip: tuple[Pin, ...] = ()
    caps: tuple[Pin, ...] = ()
    conda_caps: tuple[str, ...] = ()  # those in an installed environment's file for conda
    companions: tuple[Pin, ...] = ()  # limits on packages that must suit the stack, if installed
    extras: Extras = field(default_factory=Extras)
    variables: Mapping[str, str] = field(default_factory=dict)
    external_libraries: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()  # distributions that would overwrite the files of one of these
    recommended: tuple[str, ...] = ()  # packages of pip's that are left out if they cannot be had
    dated: tuple[DatedFramework, ...] = ()  # empty where the versions are already decided
    cutoff: date | None = None  # a project's date, as of which its unpinned packages are taken
    preferences: Preferences = field(default_factory=Preferences)

    @property
    def conda_specs(self) -> list[str]:
        return [*(pin.spec for pin in self.conda), *self.extras.conda]

    @property
    def pip_requirements(self) -> list[str]:
        return [*(pin.spec for pin in self.pip), *self.extras.pip]

    @property
    def reasons(self) -> dict[str, str]:
        pins = (*self.companions, *self.conda, *self.pip, *self.caps)
        return {pin.name: pin.reason for pin in pins}

    @property
    def limits(self) -> tuple[Pin, ...]:
        """The caps, and the versions of the companions."""
        return *self.caps, *self.companions


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """envkit's record of an environment, which the layout script and the shim also read."""

    recipe: str | None = None
    cuda_source: str = "conda"
    variables: Mapping[str, str] = field(default_factory=dict)
    # Files for the layout that it would not find by itself: libraries, libdevice and ptxas.
    external_libraries: tuple[str, ...] = ()
    # Files that it would find and must not take, relative to the prefix.
    left_out: tuple[str, ...] = ()

    @property
    def outside_files(self) -> list[str]:
        return [*filter(os.path.isabs, self.external_libraries)]

    @property
    def has_compilers(self) -> bool:
        """Whether the hooks offer compilers for extensions."""
        return self.variables.get("CUDA_HOME") == f"{PREFIX}/{CUDA_HOME}"

    def with_variables(self, variables: Mapping[str, str]) -> "Manifest":
        return replace(self, variables={**self.variables, **variables})

    def portable(self) -> "Manifest":
        """Drop this machine's own files and GPU, and take back the files that were displaced."""
        own_gpu = extension_data().architecture_variables if self.has_compilers else ()
        variables = {name: value for name, value in self.variables.items() if name not in own_gpu}
        if not (outside := self.outside_files):
            return replace(self, variables=variables)
        inside = tuple(path for path in self.external_libraries if path not in outside)
        return replace(self, variables=variables, external_libraries=inside, left_out=())

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"


def read_manifest(prefix: Path) -> Manifest | None:
    path = prefix / MANIFEST
    if not path.exists():
        return None
    rebuild = "Rebuild the environment with `envkit create --force`."
    with stored_json(path, newest_format=FORMAT, if_damaged=rebuild) as stored:
        return msgspec.convert({key.name: stored[key.name] for key in fields(Manifest)}, Manifest)
