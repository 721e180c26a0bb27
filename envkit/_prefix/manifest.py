"""envkit's record of an environment, which the layout script and the shim also read."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path

from envkit._hooks.files import SCRIPTS
from envkit._plan.packages import Plan
from envkit._stored import stored_json

FORMAT = 1
MANIFEST = SCRIPTS / "manifest.json"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    recipe: str | None = None
    cuda_source: str = "conda"
    variables: Mapping[str, str] = field(default_factory=dict)
    # Files for the layout that it would not find by itself: libraries, libdevice and ptxas.
    external_libraries: tuple[str, ...] = ()
    # Files that it would find and must not take, relative to the prefix.
    left_out: tuple[str, ...] = ()

    @classmethod
    def of(cls, plan: Plan) -> "Manifest":
        return cls(
            recipe=plan.stack.recipe.name,
            cuda_source="wheel" if plan.stack.source in ("wheel", "framework") else "conda",
            variables=plan.variables,
            external_libraries=plan.external_libraries,
        )

    @property
    def outside_files(self) -> list[str]:
        return [*filter(os.path.isabs, self.external_libraries)]

    def portable(self) -> "Manifest":
        """Without this machine's own files, and so with those that they displaced."""
        if not (outside := self.outside_files):
            return self
        inside = tuple(path for path in self.external_libraries if path not in outside)
        return replace(self, external_libraries=inside, left_out=())

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"


def read_manifest(prefix: Path) -> Manifest | None:
    path = prefix / MANIFEST
    if not path.exists():
        return None
    rebuild = "Rebuild the environment with `envkit create --force`."
    with stored_json(path, newest_format=FORMAT, if_damaged=rebuild) as stored:
        stored["external_libraries"] = tuple(stored["external_libraries"])
        stored["left_out"] = tuple(stored["left_out"])
        return Manifest(**{each.name: stored[each.name] for each in fields(Manifest)})
