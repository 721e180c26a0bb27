"""A simulation of the dynamic loader, by the rules of ld.so(8) or of LoadLibrary."""

import contextlib
import functools
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envkit._diagnose.doctor.activation import ENVKIT_HOOK
from envkit._diagnose.doctor.examination import ImportContext, Library, PathEntry
from envkit._inspect import libraries
from envkit._inspect.binaries import Elf, Pe, read_elf
from envkit._inspect.versions import cuda_file
from envkit._model.catalog import Catalog, bundled_catalog
from envkit._model.companions import Companion
from envkit._model.platforms import library_file

LIBSTDCXX = "libstdc++.so.6"
ZLIBS = ("libz.so.1", "zlibwapi.dll")
DRIVERS = ("libcuda.so.1", "nvcuda.dll")
BARE_DRIVER = "libcuda.so"
_DRIVER_AND_CUDNN = ("libcuda.so.1", "libcudnn.so.8")
_FRAMEWORK_LIBRARY = re.compile(r"(lib)?(tensorflow|torch|c10)")
_MULTIARCH = f"{platform.machine()}-linux-gnu"
_DEFAULT_FOLDERS = (f"/lib/{_MULTIARCH}", f"/usr/lib/{_MULTIARCH}", "/lib64", "/usr/lib64")


@dataclass(frozen=True)
class _Loaded:
    path: Path  # as it was found: $ORIGIN does not follow links
    binary: Elf | Pe


def load(context: ImportContext) -> dict[str, Library]:
    """Search for every GPU library that the framework needs to import and to find a GPU."""
    installed, loader = context.installed, _Loader(context)
    chain: list[_Loaded] = []
    for path in installed.binaries:
        if binary := libraries.read_library(path):
            chain.insert(0, _Loaded(path, binary))
            loader.follow(chain, None)
    for name in (*installed.opens, DRIVERS[context.environment.is_windows]):
        loader.open(name, chain, None, by_dlopen=True)
    for companion, name in _companions_libraries(context):
        loader.open(name, [], companion, by_dlopen=True)
    if _opens_bare_driver_name(loader.results()):
        loader.open(BARE_DRIVER, chain, "libcudnn.so.8", by_dlopen=True)
    return loader.results()


def companions_with_libraries(catalog: Catalog, packages: Collection[str]) -> list[Companion]:
    """Return the installed companions that load CUDA's libraries themselves."""
    loading = (companion for companion in catalog.companions.values() if companion.libraries)
    return [companion for companion in loading if any(name in packages for name in companion.names)]


def _companions_libraries(context: ImportContext) -> Iterator[tuple[str, str]]:
    """Yield each library that a companion loads from this framework's CUDA, after the companion."""
    release, toolkit = context.installed.release, context.installed.toolkit
    cuda, cudnn = context.installed.cuda, release.build.cudnn
    if not (toolkit and cuda and cudnn):
        return
    versions = {**toolkit.libraries, "cudnn": str(cudnn.major)}
    for companion in companions_with_libraries(bundled_catalog(), context.packages):
        suitable = companion.suitable(None, cuda, cudnn)
        package = context.packages.get(suitable.dist) if suitable else None
        is_own = companion.follows in (None, release.framework.name)
        if package and is_own and not package.from_conda:
            for stem in sorted(versions.keys() & companion.libraries):
                yield package.name, library_file(stem, versions[stem], release.platform)


def _opens_bare_driver_name(loaded: Mapping[str, Library]) -> bool:
    """Return whether this is cuDNN 8.5 on WSL2's driver, the only one without libcuda.so."""
    driver, cudnn = (loaded[name].file if name in loaded else None for name in _DRIVER_AND_CUDNN)
    is_wsl = driver and driver.path.parent.match("wsl/lib")
    return bool(is_wsl and cudnn and cudnn.version and cudnn.version.release[:2] == (8, 5))


class _Loader:
    def __init__(self, context: ImportContext) -> None:
        self._environment, self._activation = context.environment, context.activation
        self._packages, self._search = context.packages, context.search
        self._preloaded = [*_preloaded(context)]
        self._links = {self._key(link): target for link, target in context.activation.links.items()}
        self._results: dict[str, Library] = {}
        self._binaries: dict[str, Elf | Pe] = {}
        python = Path(os.path.realpath(context.environment.prefix / "bin" / "python"))
        self._program = [_Loaded(python, elf)] if (elf := read_elf(python)) else []

    def follow(self, chain: Sequence[_Loaded], needed_by: str | None) -> None:
        """Load what the first binary of the chain needs. The rest are those that led to it."""
        self._binaries.setdefault(chain[0].path.name, chain[0].binary)
        for name in chain[0].binary.needed:
            # A DLL may spell these in capitals, and the checks look them up by name.
            if name.lower() in (LIBSTDCXX, *ZLIBS, *DRIVERS):
                self.open(name.lower(), chain, needed_by)
            elif libraries.is_cuda_library(name) or _FRAMEWORK_LIBRARY.match(name):
                self.open(name, chain, needed_by)

    def open(
        self, name: str, chain: Sequence[_Loaded], needed_by: str | None, *, by_dlopen: bool = False
    ) -> None:
        if self._key(name) in map(self._key, self._results):
            return  # The loader opens each name only once.
        self._results[name] = Library(name=name, needed_by=needed_by)
        for entry in self._search_path(name, chain):
            path = Path(entry.folder, name)
            target = self._links.get(self._key(os.path.normpath(path)), path)
            if binary := libraries.read_library(target):
                is_cuda = libraries.is_cuda_library(name)
                soname_matches = not is_cuda or libraries.soname_matches(name, binary)
                self._results[name] = replace(
                    self._results[name],
                    file=cuda_file(_normalised(target), self._packages),
                    through=entry,
                    actual_soname=None if soname_matches else binary.soname,
                    is_stub=libraries.is_stub(target),
                )
                # The RPATH of a caller of dlopen does not pass to what the library needs.
                inherits = not by_dlopen or self._environment.is_windows
                extended = [_Loaded(path, binary), *(chain if inherits else ())]
                self.follow(extended, name if is_cuda else needed_by)
                for part in libraries.cudnn_sublibraries(target) if soname_matches else ():
                    self.open(part, extended, name, by_dlopen=True)
                return

    def results(self) -> dict[str, Library]:
        found = {
            name: library
            for name, library in self._results.items()
            if not _FRAMEWORK_LIBRARY.match(name)
        }
        if isinstance(cxx := self._binaries.get(LIBSTDCXX), Elf) and cxx.defines:
            missing = [
                (version, name)
                for name, binary in self._binaries.items()
                if isinstance(binary, Elf)
                for version in sorted(binary.libstdcxx_versions - cxx.defines)
            ]
            found[LIBSTDCXX] = replace(found[LIBSTDCXX], missing_versions=tuple(missing))
        return found

    def _key(self, name: str | Path) -> str:
        return str(name).lower() if self._environment.is_windows else str(name)

    def _search_path(self, name: str, chain: Sequence[_Loaded]) -> Iterator[PathEntry]:
        yield from self._preloaded
        variable = self._environment.library_variable
        if self._environment.is_windows:
            # PyTorch adds its own folder; for the others, only PATH is searched.
            own = [loaded.path.parent for loaded in chain if loaded.path.parent.match("torch/lib")]
            system = Path(os.getenv("SYSTEMROOT", "C:/Windows"), "System32")
            for folder in (*own, self._environment.prefix, system):
                yield PathEntry(str(folder), "Windows' search order")
            yield from self._activation.paths[variable]
            return
        chain = [*chain, *self._program]
        runpath = [*_expanded(chain[0], "runpath")] if chain else []
        for loaded in () if runpath else chain:
            if not any(_expanded(loaded, "runpath")):
                yield from _expanded(loaded, "rpath")
        yield from self._activation.paths[variable]
        yield from runpath
        cached = _cached_folders(self._search.on_system("/etc/ld.so.cache")).get(name, ())
        yield from (PathEntry(folder, "ld.so.cache") for folder in cached)
        for folder in map(self._search.on_system, _DEFAULT_FOLDERS):
            yield PathEntry(str(folder), "the loader's defaults")


def _preloaded(context: ImportContext) -> Iterator[PathEntry]:
    """Yield the folders whose libraries Python code loads by path, ahead of any search."""
    installed, environment, activation = context.installed, context.environment, context.activation
    layout = PathEntry(str(environment.layout_libraries), ENVKIT_HOOK)
    is_displaced = activation.paths[environment.library_variable][:1] != (layout,)
    if activation.hooks == "on" and is_displaced and not installed.release.framework.pins_its_cuda:
        yield layout  # The shim preloads these.
    if installed.preloads_wheels:
        for folder in sorted(installed.package.metadata.parent.glob("nvidia/*/lib")):
            yield PathEntry(str(folder), installed.release.framework.title)


def _expanded(loaded: _Loaded, kind: str) -> Iterator[PathEntry]:
    for folder in getattr(loaded.binary, kind, ()):
        origin = str(loaded.path.parent)
        folder = folder.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", origin)
        yield PathEntry(folder, f"the {kind.upper()} of {loaded.path.name}")


def _normalised(path: Path) -> Path:
    """Return the path without `..`, unless a link makes that another file."""
    short = Path(os.path.abspath(path))
    return short if short.exists() and short.samefile(path) else path.resolve()


@functools.cache
def _cached_folders(cache: Path) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    if ldconfig := shutil.which("ldconfig", path=f"/sbin:/usr/sbin:{os.defpath}"):
        with contextlib.suppress(OSError):
            listing = os.fsdecode(
                subprocess.run([ldconfig, "-p", "-C", cache], capture_output=True).stdout
            )
            for name, path in re.findall(r"(?m)^\t(\S+) .* => (.*)$", listing):
                folders.setdefault(name, []).append(os.path.dirname(path))
    return folders
