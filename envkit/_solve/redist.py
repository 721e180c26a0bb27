"""Taking an nvcc from NVIDIA's redistributable archives, where conda-forge has none."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from envkit._base.errors import EnvkitError
from envkit._base.files import unpack_archive
from envkit._base.progress import Progress
from envkit._base.settings.settings import Settings
from envkit._base.settings.vendor import mirror_in
from envkit._model.extensions import extension_data
from envkit._plan.compilers import NoCompilers
from envkit._solve.sources import fetch_file, scratch_beside


@dataclass(frozen=True)
class Archive:
    """One component of the toolkit, as NVIDIA's manifest lists it."""

    component: str
    url: str
    sha256: str
    size: int


def list_archives(settings: Settings) -> list[Archive]:
    """Read NVIDIA's manifest, which also shows that the archives can be reached."""
    redist = extension_data().redist
    address = (mirror_in(redist.variable) or redist.address).rstrip("/")
    url = f"{address}/redistrib_{redist.version}.json"
    try:
        manifest = json.loads(fetch_file(url, set(), settings).read_bytes())
        files = {name: manifest[name]["linux-x86_64"] for name in redist.components}
        return [
            Archive(name, f"{address}/{file['relative_path']}", file["sha256"], int(file["size"]))
            for name, file in files.items()
        ]
    except (EnvkitError, ValueError, LookupError, TypeError) as error:
        reason = (
            error.message if isinstance(error, EnvkitError) else f"{url} is not their manifest."
        )
        raise NoCompilers(
            f"This machine has no nvcc for CUDA {redist.version.major}, and {redist.title} cannot "
            f"be used. {reason}",
            f"Set {redist.variable} to the address of a mirror, or install that toolkit and "
            "name its folder with `--cuda-root DIR`.",
        ) from None


def unpack_toolkit(tree: Path, settings: Settings, progress: Progress) -> None:
    """Merge the archives into one new folder, each after its hash has been checked."""
    archives = list_archives(settings)
    sizes = {archive.component: archive.size for archive in archives}
    with progress.fetching("nvcc from NVIDIA's archives", sizes) as arrival:
        for archive in archives:
            path = fetch_file(archive.url, {archive.sha256}, settings)
            with scratch_beside(tree) as scratch:
                unpack_archive(path, part := scratch / "part")
                shutil.copytree(
                    part, tree, symlinks=True, copy_function=shutil.move, dirs_exist_ok=True
                )
            arrival(archive.component, None)
