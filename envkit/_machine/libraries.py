"""CUDA libraries that are already on this machine."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from envkit._elf import read_elf
from envkit._errors import UsageError
from envkit._hooks.files import LAYOUT

_USUAL_ROOTS = ("/usr/local/cuda*", "/opt/cuda*", "/usr/lib/cuda", "/usr/lib/x86_64-linux-gnu")
_ROOT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDNN_HOME", "CUDNN_PATH")
_FOLDERS = ("", "lib64", "lib", "lib/x86_64-linux-gnu", "targets/x86_64-linux/lib")
_CUDA_LIBRARY = re.compile(
    r"lib(cu(dart|blas|dnn|fft|pti|rand|solver|sparse)|nv(JitLink|rtc))[\w-]*\.so\.[\d.]+"
)


@dataclass(frozen=True)
class Search:
    found: dict[str, Path]
    missing: tuple[str, ...]


def library_folders(more_roots: Sequence[str] = ()) -> list[Path]:
    """Where to look, best first. A root is a toolkit, or a folder of them such as /usr/local."""
    roots = []
    for text in more_roots:
        root = Path(os.path.abspath(os.path.expanduser(text)))
        if not root.is_dir():
            raise UsageError(f"{root} is not a folder.", "Give `--cuda-root` a toolkit's folder.")
        roots += [root, *sorted(root.glob("cud*"))]
    named = [*map(os.getenv, _ROOT_VARIABLES), *os.getenv("LD_LIBRARY_PATH", "").split(os.pathsep)]
    roots += [Path(text) for text in named if text and os.path.isabs(text)]
    roots += [Path(text) for pattern in _USUAL_ROOTS for text in sorted(glob.glob(pattern))]
    # Resolved, as /usr/local/cuda is a link that the next toolkit takes over.
    folders = (Path(os.path.realpath(root / name)) for root in roots for name in _FOLDERS)
    # Not an active environment's layout, which may be deleted.
    return [
        folder
        for folder in dict.fromkeys(folders)
        if os.path.isdir(folder) and not folder.parent.match(str(LAYOUT))
    ]


def find_libraries(names: Iterable[str], folders: Sequence[Path]) -> Search:
    """The named libraries, with the CUDA libraries that they need in turn."""
    found: dict[str, Path] = {}
    missing: list[str] = []

    def take(name: str, places: Sequence[Path]) -> None:
        if name in found or name in missing:
            return
        for path in (folder / name for folder in places):
            elf = None if "stubs" in Path(os.path.realpath(path)).parts else read_elf(path)
            # A hand-made link can give one version another's name, but not its soname.
            if elf and elf.soname == name:
                found[name] = path
                for needed in (*filter(_CUDA_LIBRARY.fullmatch, elf.needed), *_parts_of(path)):
                    take(needed, [path.parent, *folders])
                return
        missing.append(name)

    for name in names:
        take(name, folders)
    return Search(found, tuple(missing))


def _parts_of(path: Path) -> list[str]:
    """From version 8, cuDNN opens its other libraries as it runs."""
    stem, _, version = path.name.partition(".so.")
    parts = path.parent.glob(f"libcudnn_*.so.{version}") if stem == "libcudnn" else ()
    return sorted(part.name for part in parts)
