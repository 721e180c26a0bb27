"""The GPU architectures that a build names, or that its embedded kernels are compiled for."""

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.version import Version

# A fat binary's magic number, format version and header size, then the size of its entries.
_FATBIN = re.compile(rb"\x50\xed\x55\xba\x01\x00\x10\x00(.{8})", re.DOTALL)
# An entry's kind, header size, payload size and architecture.
_ENTRY = struct.Struct("<H2xIQ12xI")
_PREFIXES = {1: "compute", 2: "sm"}


@dataclass(frozen=True)
class Architectures:
    machine_code: tuple[Version, ...]
    ptx: tuple[Version, ...]


def capabilities(names: Iterable[str]) -> tuple[Version, ...]:
    """The capabilities that `sm_86`, `compute_90a`, `120` or `3.5` stand for."""
    numbers = {int(re.sub(r"\D", "", name)) for name in names}
    return tuple(Version(f"{number // 10}.{number % 10}") for number in sorted(numbers))


def named(names: Iterable[str]) -> Architectures:
    """Architectures from nvcc's names, where `sm_` is machine code and `compute_` is PTX."""
    names = list(names)
    return Architectures(
        capabilities(name for name in names if name.startswith("sm_")),
        capabilities(name for name in names if name.startswith("compute_")),
    )


def embedded(binary: bytes) -> Architectures | None:
    """Those of every fat binary that lies wholly within these bytes."""
    names = set()
    for header in _FATBIN.finditer(binary):
        position = header.end()
        end = position + int.from_bytes(header[1], "little")
        while position + _ENTRY.size <= end <= len(binary):
            kind, header_size, payload_size, number = _ENTRY.unpack_from(binary, position)
            if kind not in _PREFIXES or header_size < _ENTRY.size:
                break
            names.add(f"{_PREFIXES[kind]}_{number}")
            position += header_size + payload_size
    return named(names) if names else None
