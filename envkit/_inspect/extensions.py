"""The installed packages that were compiled against a framework, and what their binaries need."""

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from envkit._base.text import text_or_empty
from envkit._inspect.binaries import read_elf, read_section, read_symbols
from envkit._inspect.environment import InstalledPackage
from envkit._inspect.origins import editable_folder
from envkit._model.package_names import framework_named
from envkit._model.releases import Kernels

BUILD_MARK = "ENVKIT_EXTENSION"  # a file in the metadata of what envkit has built
# The start of a C++ symbol in one of PyTorch's namespaces.
_TORCH_SYMBOL = re.compile(rb"_Z(T[VIS])?NK?(3c10|2at|5torch|6caffe2)\d")
_TORCH_LIBRARY = re.compile(r"lib(c10|torch|caffe2)\w*\.so")
_KERNELS_READ = 2**24  # bytes; every file of one build is compiled for the same GPUs


@dataclass(frozen=True)
class ExtensionBinary:
    """A library that links to PyTorch's own."""

    path: Path
    needed: tuple[str, ...]

    @property
    def kernels(self) -> list[Kernels]:
        from envkit._inspect.kernels import embedded  # slow to import

        try:
            section = read_section(self.path, ".nv_fatbin", _KERNELS_READ)
            return [group.kernels for group in embedded([section])]
        except ValueError:
            return []


def is_built_by_envkit(package: InstalledPackage) -> bool:
    return (package.metadata / BUILD_MARK).exists()


def extension_binaries(package: InstalledPackage) -> list[ExtensionBinary]:
    """Return a package's libraries that link to PyTorch, unless an index could have published it.

    No public index takes a wheel with the bare `linux` tag, and skipping the rest keeps this quick.
    """
    wheel = text_or_empty(package.metadata / "WHEEL")
    is_portable = wheel and not re.search(r"(?m)^Tag: .*-linux_", wheel)
    if is_portable or package.from_conda or framework_named(package.name):
        return []
    found = []
    for path in (*package.libraries, *_editable_libraries(package)):
        if (elf := read_elf(path)) and any(map(_TORCH_LIBRARY.fullmatch, elf.needed)):
            found.append(ExtensionBinary(path, elf.needed))
    return found


def _editable_libraries(package: InstalledPackage) -> Iterator[Path]:
    if folder := editable_folder(package.metadata):
        for pattern in ("*.so", "*/*.so", "*/*/*.so"):
            found = folder.glob(pattern)
            yield from (path for path in found if path.relative_to(folder).parts[0] != "build")


def lacking_in_torch(binaries: list[ExtensionBinary], torch: InstalledPackage) -> list[str]:
    """Return PyTorch's libraries and symbols that these need and the installed release lacks."""
    folder = torch.metadata.parent / "torch" / "lib"
    if not (offered := _names_in_libraries(folder)):
        return []
    libraries = {name for binary in binaries for name in binary.needed}
    missing = [
        name
        for name in libraries
        if _TORCH_LIBRARY.fullmatch(name) and not (folder / name).exists()
    ]
    tables = [read_symbols(binary.path) for binary in binaries]
    own = {name for table in tables for name in table.defined}
    wanted = {name for table in tables for name in table.undefined if _TORCH_SYMBOL.match(name)}
    # A linker stores a name that is the end of another only once.
    lacking = (
        name for name in wanted - own - {*offered.split(b"\0")} if name + b"\0" not in offered
    )
    return [*sorted(missing), *sorted(map(os.fsdecode, lacking))]


@functools.cache
def _names_in_libraries(folder: Path) -> bytes:
    """Return the string tables, which are far quicker to read than the symbols."""
    libraries = (path for path in folder.glob("lib*.so") if _TORCH_LIBRARY.fullmatch(path.name))
    return b"".join(read_section(path, ".dynstr") for path in libraries)
