"""Finding the toolkits on this machine, and reading what each one holds."""

import fnmatch
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.files import expand_user
from envkit._inspect import versions
from envkit._inspect.binaries import read_elf
from envkit._inspect.environment import names_in
from envkit._inspect.libraries import is_stub
from envkit._inspect.system import default_then_newest, named_roots, usual_roots
from envkit._model import toolkit
from envkit._model.target import SearchPaths
from envkit._model.toolkit import Compiler, InstalledPart, Part, ToolkitInventory

_INSIDE = ("cud*", "local/cud*", "usr/local/cud*", "opt/cud*", "usr")
_LIBRARY = re.compile(r"lib(?P<stem>[\w-]+?)(\.so\.(?P<version>\d+(\.\d+)*)|(_static\w*)?\.a)")
ROOT_RECORD = ".envkit-toolkit.json"


def toolkits_on_machine(search: SearchPaths) -> ToolkitInventory:
    """Return what is under `--cuda-root`, and then what is in the usual places."""
    return take_inventory([*trees_under(search.cuda_roots, "--cuda-root"), *usual_trees(search)])


def usual_trees(search: SearchPaths) -> list[Path]:
    """Return the toolkits that the user's variables and PATH point at, then the usual ones."""
    trees = named_roots()
    if os.path.isabs(active := os.getenv("CONDA_PREFIX", "")):
        trees.append(Path(active))
    if nvcc := shutil.which("nvcc"):
        trees.append(Path(os.path.realpath(nvcc)).parent.parent)
    return _distinct([*trees, *usual_roots(search)])


def trees_under(roots: Sequence[str], flag: str) -> list[Path]:
    """Return the toolkits in each root: a toolkit, a folder of them, or a whole file system."""
    trees = []
    for text in roots:
        root = expand_user(text)
        if not (text and root.is_dir()):
            raise UsageError(f"{text!r} is not a folder.", f"Give `{flag}` a toolkit's folder.")
        trees.append(root)
        for pattern in _INSIDE:
            trees += default_then_newest(root.glob(pattern))
    return _distinct(trees)


def _distinct(trees: Iterable[Path]) -> list[Path]:
    # Links are resolved, since the next toolkit to be installed takes over /usr/local/cuda.
    resolved = dict.fromkeys(Path(os.path.realpath(tree)) for tree in trees)
    # envkit's own roots are left out, since their links would end up pointing at themselves.
    return [tree for tree in resolved if os.path.isdir(tree) and not is_root(tree)]


def take_inventory(trees: Sequence[Path]) -> ToolkitInventory:
    """Return every nvcc, and every copy of a CUDA library, in these folders."""
    trees = [*dict.fromkeys(trees)]
    return ToolkitInventory(
        [*filter(None, map(_compiler_in, trees))],
        [copy for tree in trees for copy in _copies_in(tree)],
    )


def _compiler_in(tree: Path) -> Compiler | None:
    files = {}
    for path in toolkit.TOOLS:
        name = path.partition("bin/")[2]
        places = (tree / folder / name for folder in toolkit.TOOL_FOLDERS)
        if found := next(filter(os.path.isfile, places), None):
            files[path] = found
    if "bin/nvcc" not in files or not (version := versions.toolkit_of(files["bin/nvcc"])):
        return None
    # People copy a later ptxas into their toolkit, for XLA.
    if "bin/ptxas" in files and versions.toolkit_of(files["bin/ptxas"]) not in (version, None):
        del files["bin/ptxas"]
    for compiler in filter(os.path.isfile, map(tree.joinpath, toolkit.HOST_COMPILERS)):
        files[f"bin/{compiler.name}"] = compiler
    for folder in reversed(toolkit.LIBDEVICE_FOLDERS):
        files |= _matching(tree / folder, ["libdevice*.bc"], "nvvm/libdevice")
    for folder in ("include", "lib64"):
        files |= _matching(tree / "nvvm" / folder, ["*nvvm*"], f"nvvm/{folder}")
    return Compiler(tree=tree, version=version, files=files)


def _copies_in(tree: Path) -> Iterator[InstalledPart]:
    includes = [tree / folder for folder in toolkit.HEADER_FOLDERS]
    cuda = next(filter(None, map(versions.cuda_version, includes)), None)
    for part in toolkit.PARTS:
        include = next((path for path in includes if os.path.isfile(path / part.header)), None)
        if include is None:
            continue
        headers = _matching(include, part.headers, "include")
        # From cuDNN 8 the version has a header of its own.
        versioned = [include / part.header, include / f"{part.library}_version.h"]
        version = versions.macro_version(versioned, part.version_macros)
        for library in _libraries_in(tree, part):
            elf = read_elf(library)
            soname = (elf and elf.soname) or library.name
            abi, real = _version_in(soname), _version_in(os.path.realpath(library))
            if not abi:
                continue
            yield InstalledPart(
                part=part,
                tree=tree,
                library=library,
                abi=abi,
                version=cuda if part is toolkit.RUNTIME else version,
                file_version=Version(real) if real not in ("", abi) else None,
                cuda=_cuda_of(part, library, cuda),
                imports=elf.needed if elf else (),
                files=headers | _library_files(library, abi, part),
            )


def _cuda_of(part: Part, library: Path, of_its_tree: Version | None) -> Version | None:
    if part is toolkit.CUDNN:
        return versions.cudnn_built_for(library)
    return of_its_tree if part.comes == "toolkit" else None


def _libraries_in(tree: Path, part: Part) -> list[Path]:
    """Return each real file once, under its shortest name, which outlives a patch upgrade."""
    distinct: dict[str, Path] = {}
    for folder in toolkit.LIBRARY_FOLDERS:
        names = _matching(tree / folder, [f"lib{part.library}.so.[0-9]*"], "")
        for path in sorted(names.values(), key=lambda path: len(path.name)):
            distinct.setdefault(os.path.realpath(path), path)
    return [path for path in distinct.values() if not is_stub(path)]


def _library_files(library: Path, abi: str, part: Part) -> dict[str, Path]:
    files: dict[str, Path] = {}
    patterns = [f"lib{stem}[._]*" for stem in (part.library, *part.companions)]
    found = _matching(library.parent, patterns, "lib64")
    for path in sorted(found, key=len):
        if not (match := _LIBRARY.fullmatch(found[path].name)):
            continue
        if not match["version"]:
            files[path] = found[path]
        elif _belongs(match["version"], abi, found[path], library, part):
            files[path] = found[path]
            # The tree's own bare name may stand for another version, or be missing.
            files.setdefault(f"lib64/lib{match['stem']}.so", found[path])
    if part is toolkit.RUNTIME:
        stubs = ["libcuda.so", "libnvidia-ml.so"]
        files |= _matching(library.parent / "stubs", stubs, "lib64/stubs")
    return files


def _belongs(version: str, abi: str, path: Path, library: Path, part: Part) -> bool:
    """Return whether a file goes with `library`, in a folder that may hold several versions."""
    if path.name.startswith(f"lib{part.library}.so."):
        return path.samefile(library)
    return version.split(".")[0] == abi.split(".")[0]


def _version_in(path: str) -> str:
    match = _LIBRARY.fullmatch(os.path.basename(path))
    return (match and match["version"]) or ""


def _matching(folder: Path, patterns: Iterable[str], under: str) -> dict[str, Path]:
    names = names_in(folder)
    return {
        f"{under}/{name}": folder / name
        for pattern in patterns
        for name in fnmatch.filter(names, pattern)
        if os.path.exists(folder / name)
    }


def is_root(folder: Path) -> bool:
    """Return whether a folder is a toolkit root that envkit made."""
    return os.path.isfile(folder / ROOT_RECORD)
