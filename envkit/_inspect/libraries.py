"""CUDA libraries that are already on this machine."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.files import expand_user
from envkit._base.prefix import LAYOUT
from envkit._inspect.binaries import Elf, Pe, read_elf, read_pe
from envkit._inspect.system import named_roots, usual_roots
from envkit._model.catalog import bundled_catalog
from envkit._model.releases import stem_of
from envkit._model.target import SearchPaths

_FOLDERS = (
    *("", "lib64", "lib", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"),
    *("targets/x86_64-linux/lib", "targets/sbsa-linux/lib", "bin"),
)
_VERSION = re.compile(r"(?:\.so\.|64_)([\d.]*\d)")
# cuDNN 8 and 9 open these as they run.
_CUDNN_PART = re.compile(rb"cudnn_(?:graph|(?:ops|cnn|adv)(?:_infer|_train)?)(?=\.so|64_)")
_CUDNN_LOADER_SIZE = 4 * 10**6  # earlier versions are one file of several hundred MB


@dataclass(frozen=True)
class LibrarySearch:
    """The libraries that a search found, by name, and those that it did not."""

    found: dict[str, Path]
    missing: tuple[str, ...]


def is_cuda_library(name: str) -> bool:
    return stem_of(name).startswith(tuple(map(str.lower, bundled_catalog().cuda_libraries)))


def read_library(path: Path) -> Elf | Pe | None:
    return read_pe(path) if path.suffix.lower() in (".dll", ".pyd") else read_elf(path)


def is_stub(path: Path) -> bool:
    """Return whether a library is one of a toolkit's stubs, which serve only for linking."""
    return Path(os.path.realpath(path)).parent.name == "stubs"


def soname_matches(name: str, library: Elf | Pe) -> bool:
    """Return whether a file's name gives the same version as the soname within it."""
    given, actual = map(_VERSION.search, (name, library.soname or name))
    return not (given and actual) or given[1] == actual[1]


def library_folders(search: SearchPaths) -> list[Path]:
    """Return the folders that may hold CUDA libraries, best first."""
    roots = []
    for text in search.cuda_roots:  # each is a toolkit, or a folder of them such as /usr/local
        root = expand_user(text)
        if not root.is_dir():
            raise UsageError(f"{root} is not a folder.", "Give `--cuda-root` a toolkit's folder.")
        roots += [root, *sorted(root.glob("cud*")), *sorted(root.glob("v[0-9]*"))]
        if root.name.startswith("cuda"):  # NVIDIA's 10.1 packages put cuBLAS under cuda-10.2
            roots += sorted(root.parent.glob("cuda-*"))
    search_path = os.getenv("PATH" if os.name == "nt" else "LD_LIBRARY_PATH", "")
    roots += named_roots()
    roots += [Path(text) for text in search_path.split(os.pathsep) if os.path.isabs(text)]
    roots += usual_roots(search)
    # Links are resolved, since the next toolkit to be installed takes over /usr/local/cuda.
    folders = (Path(os.path.realpath(root / name)) for root in roots for name in _FOLDERS)
    # An active environment's layout is left out, since it may be deleted.
    return [
        folder
        for folder in dict.fromkeys(folders)
        if os.path.isdir(folder) and not folder.parent.match(str(LAYOUT))
    ]


def toolkits_in(folder: Path) -> set[Version]:
    """Return the CUDA versions whose runtime is in a folder."""
    versions = set()
    for path in filter(Path.is_file, folder.glob("*cudart*")):
        name = Path(os.path.realpath(path)).name
        if match := re.match(r"libcudart\.so\.(\d+)(?:\.(\d+))?|cudart64_(1\d|\d)(\d?)\.", name):
            major, minor = match[1] or match[3], match[2] or match[4] or 0
            versions.add(Version(f"{major}.{minor}"))
    return versions


def folders_for(cuda: Version, folders: Iterable[Path]) -> list[Path]:
    """Return the folders that suit a CUDA, nearest first.

    Those of other majors are left out, since they reuse such names as libcurand.so.10.
    """
    ranked = []
    for folder in folders:
        held = toolkits_in(folder)
        distances = [abs(found.minor - cuda.minor) for found in held if found.major == cuda.major]
        is_shared = folder.is_relative_to("/usr/lib")
        if distances or not held or is_shared:
            ranked.append((min(distances, default=100), folder))
    return [folder for _, folder in sorted(ranked, key=lambda pair: pair[0])]


def find_libraries(
    names: Iterable[str],
    folders: Sequence[Path],
    suits: Callable[[Path], bool] = lambda path: True,
) -> LibrarySearch:
    """Find the named libraries, and the CUDA libraries that they need in turn."""
    found: dict[str, Path] = {}
    missing: list[str] = []

    def take(name: str, places: Sequence[Path]) -> None:
        if name in found or name in missing:
            return
        for path in (folder / name for folder in places):
            library = read_library(path)
            if library and soname_matches(name, library) and not is_stub(path) and suits(path):
                found[name] = path
                beside = Path(os.path.realpath(path)).parent
                for needed in (*filter(is_cuda_library, library.needed), *cudnn_sublibraries(path)):
                    take(needed, [beside, path.parent, *folders])
                return
        missing.append(name)

    for name in names:
        take(name, folders)
    return LibrarySearch(found, tuple(missing))


def cudnn_sublibraries(path: Path) -> list[str]:
    """Return the libraries that this one opens as it runs, which only cuDNN does."""
    if stem_of(path.name) != "cudnn" or path.stat().st_size > _CUDNN_LOADER_SIZE:
        return []
    named = map(bytes.decode, _CUDNN_PART.findall(path.read_bytes()))
    beside = path.parent.glob(path.name.replace("cudnn", "cudnn_*"))
    return sorted(
        {path.name.replace("cudnn", part) for part in named} | {part.name for part in beside}
    )
