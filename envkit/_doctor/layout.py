"""The layout that the hooks would build, asked of the layout script without running it."""

import functools
import runpy
from dataclasses import asdict
from pathlib import Path
from typing import Any

from envkit._doctor.model import Environment
from envkit._prefix.manifest import Manifest
from envkit._resources import HOOK_SOURCES


def layout_links(environment: Environment, manifest: Manifest) -> dict[Path, Path]:
    links = _script()["wanted_links"](
        asdict(manifest),
        str(environment.prefix),
        str(environment.site_packages or environment.prefix),
        environment.is_windows,
    )
    return {environment.layout / name: Path(source) for name, source in links.items()}


@functools.cache
def _script() -> dict[str, Any]:
    return runpy.run_path(str(HOOK_SOURCES / "layout.py"))
