"""The GPU architectures that a build names, or that its embedded kernels are compiled for."""

import io
import itertools
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from packaging.version import Version
from zstandard import ZstdDecompressor, ZstdError

from envkit._model.releases import Kernels, PtxTarget, capability_from

# A fat binary's magic number, format version and header size, then the size of its entries.
_FATBIN = re.compile(rb"\x50\xed\x55\xba\x01\x00\x10\x00(.{8})", re.DOTALL)
_FATBIN_HEADER_SIZE = 16
_LARGEST_FATBIN = 256 << 20
# An entry's kind, header size, payload size, minor and major version, architecture and flags.
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ")
_PTX, _CUBIN = 1, 2
_LZ4, _ZSTD = 0x2000, 0x8000
_PTX_PREAMBLE = 1024  # bytes, which hold its `.target` line


@dataclass(frozen=True)
class KernelGroup:
    """The fat binaries of one library that have the same targets."""

    kernels: Kernels
    count: int = 0
    size: int = 0


def capabilities(names: Iterable[str]) -> tuple[Version, ...]:
    """Return the compute capabilities for names such as `sm_86`, `compute_90a`, `120` or `3.5`."""
    return tuple(sorted(set(map(capability_from, names))))


def parse_targets(names: Iterable[str]) -> Kernels:
    """Parse nvcc's target names, in which `sm_` is a cubin and `compute_` is PTX."""
    names = list(names)
    targets = filter(None, (re.fullmatch(r"compute_(\d+)([af]?)", name) for name in names))
    return Kernels(
        machine_code=capabilities(name for name in names if name.startswith("sm_")),
        ptx=tuple(sorted({PtxTarget(f"{capability_from(name[1])}{name[2]}") for name in targets})),
    )


def embedded(chunks: Iterable[bytes]) -> list[KernelGroup]:
    """Return the groups of kernels in a library that is read in chunks, the largest first."""
    groups: dict[Kernels, KernelGroup] = {}
    for entries in _fat_binaries(chunks):
        if (kernels := _kernels_of(entries)) != Kernels():
            group = groups.get(kernels, KernelGroup(kernels))
            groups[kernels] = replace(group, count=group.count + 1, size=group.size + len(entries))
    return sorted(groups.values(), key=lambda group: -group.size)


def _fat_binaries(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the entries of each fat binary, even one that spans several chunks."""
    pending = b""
    for chunk in itertools.chain(filter(None, chunks), [b""]):
        pending += chunk
        rest = max(len(pending) - _FATBIN_HEADER_SIZE + 1, 0)
        for header in _FATBIN.finditer(pending):
            size = int.from_bytes(header[1], "little")
            if header.end() + size <= len(pending):
                yield pending[header.end() : header.end() + size]
            elif chunk and size <= _LARGEST_FATBIN:
                rest = header.start()
                break
        pending = pending[rest:]


def _kernels_of(entries: bytes) -> Kernels:
    machine_code, ptx, versions, position = set(), set(), set(), 0
    while position + _ENTRY.size <= len(entries):
        kind, header_size, size, minor, major, number, flags = _ENTRY.unpack_from(entries, position)
        if kind not in (_PTX, _CUBIN) or header_size < _ENTRY.size:
            break
        position += header_size
        if kind == _CUBIN:
            machine_code.add(capability_from(str(number)))
        else:
            # The header says 90 for sm_90a too; only the text tells them apart.
            text = _preamble(entries[position : position + size], flags)
            specific = re.search(rb"\.target\s+sm_\d+([af])\b", text)
            suffix = specific[1].decode() if specific else ""
            ptx.add(PtxTarget(f"{capability_from(str(number))}{suffix}"))
            versions.add(Version(f"{major}.{minor}"))
        position += size
    return Kernels(
        machine_code=tuple(sorted(machine_code)),
        ptx=tuple(sorted(ptx)),
        ptx_version=max(versions, default=None),
    )


def _preamble(payload: bytes, flags: int) -> bytes:
    if flags & _LZ4:
        return _lz4_start(payload)
    if not flags & _ZSTD:
        return payload[:_PTX_PREAMBLE]
    try:
        return ZstdDecompressor().stream_reader(io.BytesIO(payload)).read(_PTX_PREAMBLE)
    except ZstdError as error:
        raise ValueError(f"its PTX is damaged ({error})") from error


def _lz4_start(block: bytes) -> bytes:
    """Decompress the start of an LZ4 block: a series of literals and copies of earlier output."""
    source, text = io.BytesIO(block), bytearray()

    def length(nibble: int) -> int:
        total, more = nibble, nibble == 15
        while more:
            total += (byte := int.from_bytes(source.read(1), "little"))
            more = byte == 255
        return total

    while len(text) < _PTX_PREAMBLE and (token := source.read(1)):
        text += source.read(length(token[0] >> 4))
        distance = int.from_bytes(source.read(2), "little")
        if not 0 < distance <= len(text):
            break
        for _ in range(min(length(token[0] & 15) + 4, _PTX_PREAMBLE)):
            text.append(text[-distance])
    return bytes(text)
