"""Bytecode for the modules that a first import will load, kept in the cache from build to build.

uv writes none, and compiling it is two thirds of the first `import tensorflow`. Compiling every
file would cost several times as much, so only those are taken that the imports in the source lead
to, and those that the import check has loaded before. Whatever is missed, Python compiles as usual,
and it checks each file against its source.
"""

import contextlib
import functools
import hashlib
import json
import os
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from envkit._base import processes
from envkit._base.files import write_file
from envkit._base.prefix import python_of
from envkit._base.settings.cache import Cache
from envkit._inspect.environment import inspect
from envkit._inspect.system import usable_cores

# A line that opens a block at the top level, or an import.
_STATEMENT = re.compile(
    rb"\n(?:((?:def|class|if|else|try|except)\b(?: (?:typing\.)?TYPE_CHECKING| __name__)?)"
    rb"|( {0,8})(?:import +([\w.]+)|from +(\.*)([\w.]*) +import +(\([^)]*|[^\n#]*)))"
)
_RUN_ON_IMPORT = (b"if", b"else", b"try")
_QUOTED_MODULE = re.compile(rb'"(\w+(?:\.\w+)+)"')  # as TensorFlow names Keras
_NAME = re.compile(rb"(?:^|[(,])\s*(?:#[^\n]*\s*)*(\w+)")
_MOST_COMPILERS = 4  # each takes up to 60 MB
_FILES_FOR_A_COMPILER = 50  # fewer are done sooner than another Python starts


@dataclass(frozen=True)
class _Bytecode:
    """The bytecode of one environment, and the cache's for the same Python.

    A source is named by its path from site-packages, and the cache's file by its source's digest.
    """

    site_packages: str
    store: Path
    stamp: slice  # where a file's header has its source's time and size

    def digest(self, source: str) -> str:
        with open(f"{self.site_packages}/{source}", "rb") as file:
            return _digest(source.encode() + b"\0" + file.read())

    def take(self, source: str, digest: str, *, restamp: bool) -> bool:
        """Put the cache's file in place, and return whether the source now has bytecode.

        The file is linked if its stamp fits. With `restamp` it is otherwise copied, and since
        Python will then trust it, the digest must be that of the source as it is now.
        """
        bytecode, cached = self._path(source), f"{self.store}/{digest}.pyc"
        with contextlib.suppress(OSError):
            status = os.stat(f"{self.site_packages}/{source}")
            stamp = struct.pack("<II", int(status.st_mtime) & 0xFFFFFFFF, status.st_size)
            # conda's Python comes with bytecode, but its stamps can be a second out.
            with contextlib.suppress(FileNotFoundError), open(bytecode, "rb", buffering=0) as file:
                if file.read(self.stamp.stop)[self.stamp] == stamp:
                    return True
            with open(cached, "rb", buffering=0) as file:
                head = file.read(self.stamp.stop)
                is_as_readable = not status.st_mode & ~os.fstat(file.fileno()).st_mode & 0o444
                if head[self.stamp] == stamp and is_as_readable and _link(cached, bytecode):
                    return True
                if restamp:
                    write_file(Path(bytecode), head[: self.stamp.start] + stamp + file.readall())
                    return True
        return False

    def keep(self, source: str, digest: str) -> None:
        bytecode, cached = self._path(source), f"{self.store}/{digest}.pyc"
        if os.path.exists(bytecode) and not _link(bytecode, cached):  # a syntax error leaves none
            write_file(Path(cached), Path(bytecode).read_bytes())

    def _path(self, source: str) -> str:
        folder, name = os.path.split(f"{self.site_packages}/{source}")
        return f"{folder}/__pycache__/{name[:-3]}.{self.store.name}.pyc"


@dataclass(frozen=True)
class Listing:
    """The cache's list of the sources that some modules load, among one set of packages."""

    path: Path
    site_packages: str
    folder: str  # which holds every source that may be listed

    def add(self, files: Iterable[str]) -> None:
        """List further sources, so that the next build of these packages has their bytecode."""
        known = _read_listing(self.path)
        sources = (
            file.removeprefix(f"{self.site_packages}{os.sep}")
            .replace(f"{self.folder}{os.sep}", "../")
            .replace(os.sep, "/")
            for file in sorted(files)
            if file.startswith(f"{self.folder}{os.sep}")
        )
        if known and (new := [source for source in sources if source not in known]):
            with contextlib.suppress(OSError):  # it only saves time
                write_file(self.path, json.dumps(known | dict.fromkeys(new, "")))


def provide_bytecode(prefix: Path, modules: Iterable[str], cache: Cache) -> Listing | None:
    """Give these modules, and those that they import, bytecode from the cache or the compiler."""
    environment = inspect(prefix)
    if not (environment.site_packages and environment.python):
        return None
    if environment.python.major < 3:  # whose own pip has compiled every file
        return None
    site_packages, python = str(environment.site_packages), environment.python.release
    store = cache.bytecode / "cpython-{}{}".format(*python)
    bytecode = _Bytecode(site_packages, store, slice(8, 16) if python >= (3, 7) else slice(4, 12))
    names = [name for module in modules for name in module.split(", ")]
    roots = ["../", ""] if environment.is_conda else [""]  # only that has its own standard library
    # Following the imports takes longer than linking, so the result is kept for these packages.
    installed = sorted(package.metadata.name for package in environment.packages.values())
    installed += sorted(record.path.name for record in environment.conda.values())
    listing = store / f"{_digest(repr((names, installed)).encode())}.json"
    with cache.in_use(), contextlib.suppress(OSError):  # it only saves time
        store.mkdir(parents=True, exist_ok=True)
        known = _read_listing(listing)
        files = known or dict.fromkeys(_imported_files(site_packages, roots, names), "")
        missing = []
        for source, digest in files.items():
            if digest and bytecode.take(source, digest, restamp=False):
                continue
            with contextlib.suppress(FileNotFoundError):  # another build of that version had it
                files[source] = bytecode.digest(source)
                if not bytecode.take(source, files[source], restamp=True):
                    missing.append(source)
        _compile(prefix, [os.path.normpath(f"{site_packages}/{source}") for source in missing])
        for source in missing:
            bytecode.keep(source, files[source])
        if missing or not known:
            write_file(listing, json.dumps(files))
    return Listing(listing, site_packages, os.path.normpath(f"{site_packages}/{roots[0]}"))


def _read_listing(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):  # absent or damaged
        return {}


def _link(source: str, target: str) -> bool:
    """Make a hard link in the target's place, and return False if the file system refuses."""
    try:
        os.link(source, target)
    except FileNotFoundError:
        os.mkdir(os.path.dirname(target))
        return _link(source, target)
    except FileExistsError:
        os.unlink(target)
        return _link(source, target)
    except OSError:
        return False
    return True


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _imported_files(
    site_packages: str, roots: Sequence[str], modules: Sequence[str]
) -> Iterator[str]:
    """Yield each source that importing these modules reads, looking in each root in turn."""
    waiting, seen = [*modules], {"", *modules}

    @functools.cache
    def names_in(folder: str) -> frozenset[str]:
        path = f"{site_packages}/{folder}"
        return frozenset(os.listdir(path) if os.path.isdir(path) else ())

    def source_of(package: str, name: str) -> str | None:
        for root in roots:
            folder = root + "".join(f"{part}/" for part in package.split(".") if part)
            if name in names_in(folder) and "__init__.py" in names_in(f"{folder}{name}/"):
                return f"{folder}{name}/__init__.py"
            if f"{name}.py" in names_in(folder):
                return f"{folder}{name}.py"
        return None

    while waiting:
        module = waiting.pop()
        parent, _, name = module.rpartition(".")
        found = [parent]
        if source := source_of(parent, name):
            with open(f"{site_packages}/{source}", "rb") as file:
                text = file.read()
            yield source
            found += _imports_in(text, module if source.endswith("/__init__.py") else parent)
            found += map(bytes.decode, _QUOTED_MODULE.findall(text) if module in modules else ())
        waiting += {*found} - seen
        seen.update(found)


def _imports_in(text: bytes, package: str) -> Iterator[str]:
    """Yield what a module imports, and the names that it takes from each, which may be modules."""
    is_run = True
    for block, indent, plain, dots, origin, names in _STATEMENT.findall(b"\n" + text):
        if block:
            is_run = block in _RUN_ON_IMPORT
        elif indent and not is_run:
            continue
        elif plain:
            yield plain.decode()
        else:
            base = package.rsplit(".", len(dots) - 1)[0] if dots else ""
            module = ".".join(filter(None, (base, origin.decode())))
            yield module
            yield from (f"{module}.{name.decode()}" for name in _NAME.findall(names))


def _compile(prefix: Path, sources: Sequence[str]) -> None:
    count = min(usable_cores(), _MOST_COMPILERS, -(-len(sources) // _FILES_FOR_A_COMPILER))
    command = [str(python_of(prefix)), "-IS", "-Wignore", "-m", "compileall", "-qq", "-i", "-"]
    with contextlib.ExitStack() as stack:
        children = [
            stack.enter_context(
                processes.started(
                    command,
                    env={"SOURCE_DATE_EPOCH": ""},  # with which the files would have no stamp
                    stdin="\n".join(sources[start::count]),
                )
            )
            for start in range(count)
        ]
        for child in children:
            child.wait()
