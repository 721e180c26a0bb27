"""Bytecode for the modules that a first import will load, kept in the cache from build to build.

uv writes none, and compiling it is two thirds of the first `import tensorflow`. Compiling every
file would cost several times as much, so only those are taken that the imports in the source lead
to. Whatever is missed, Python compiles as usual, and it checks each file against its source.
"""

import contextlib
import hashlib
import os
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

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


class _Module(NamedTuple):
    source: str
    bytecode: str
    cached: str


def provide_bytecode(prefix: Path, modules: Iterable[str], cache: Cache) -> None:
    """Give these modules, and those that they import, bytecode from the cache or the compiler."""
    environment = inspect(prefix)
    if not (environment.site_packages and environment.python):
        return
    tag = "cpython-{}{}".format(*environment.python.release)
    store = cache.bytecode / tag
    stamp_at = 8 if environment.python >= Version("3.7") else 4
    names = [name for module in modules for name in module.split(", ")]
    with cache.in_use(), contextlib.suppress(OSError):  # it only saves time
        store.mkdir(parents=True, exist_ok=True)
        missing = []
        for source, digest in _imported_files(str(environment.site_packages), names):
            folder, name = os.path.split(source)
            bytecode = f"{folder}/__pycache__/{name[:-3]}.{tag}.pyc"
            module = _Module(source, bytecode, f"{store}/{digest}.pyc")
            if not (os.path.exists(bytecode) or _take(module, stamp_at)):
                missing.append(module)
        _compile(prefix, [module.source for module in missing])
        for module in missing:
            with contextlib.suppress(OSError):  # it has a syntax error, or another run was first
                _keep(module)


def _imported_files(site_packages: str, modules: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each source that importing these modules reads, with a digest of its name and text."""
    waiting, seen = [*modules], {"", *modules}
    listings: dict[str, frozenset[str]] = {}

    def holds(folder: str, name: str) -> bool:
        if folder not in listings:
            listings[folder] = frozenset(os.listdir(folder) if os.path.isdir(folder) else ())
        return name in listings[folder]

    while waiting:
        module = waiting.pop()
        parent, _, name = module.rpartition(".")
        folder = os.path.join(site_packages, *filter(None, parent.split(".")))
        found = [parent]
        is_package = holds(folder, name) and holds(os.path.join(folder, name), "__init__.py")
        if is_package or holds(folder, f"{name}.py"):
            path = os.path.join(folder, f"{name}/__init__.py" if is_package else f"{name}.py")
            with open(path, "rb") as file:
                text = file.read()
            yield path, hashlib.sha256(module.encode() + b"\0" + text).hexdigest()[:32]
            found += _imports_in(text, module if is_package else parent)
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


def _take(module: _Module, stamp_at: int) -> bool:
    """Link the cache's file, or copy it if it is stamped with the time of another copy's source."""
    try:
        with open(module.cached, "rb") as file:
            head, status = file.read(stamp_at + 4), os.stat(module.source)
            stamp = struct.pack("<I", int(status.st_mtime) & 0xFFFFFFFF)
            os.makedirs(os.path.dirname(module.bytecode), exist_ok=True)
            is_as_readable = not status.st_mode & ~os.fstat(file.fileno()).st_mode & 0o444
            if head[stamp_at:] == stamp and is_as_readable:
                with contextlib.suppress(OSError):  # another file system
                    os.link(module.cached, module.bytecode)
                    return True
            write_file(Path(module.bytecode), head[:stamp_at] + stamp + file.read())
    except OSError:
        return False
    return True


def _keep(module: _Module) -> None:
    try:
        os.link(module.bytecode, module.cached)
    except OSError:
        write_file(Path(module.cached), Path(module.bytecode).read_bytes())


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
