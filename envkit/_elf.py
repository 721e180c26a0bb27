"""What the loader reads from an ELF file."""

from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile


@dataclass(frozen=True, kw_only=True)
class Elf:
    soname: str | None
    needed: tuple[str, ...]
    rpath: tuple[str, ...]
    runpath: tuple[str, ...]


def read_elf(path: Path) -> Elf | None:
    """None for anything that a 64-bit process could not load."""
    tags: dict[str, list[str]] = {"soname": [], "needed": [], "rpath": [], "runpath": []}
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            if elf.elfclass != 64:
                return None
            for segment in elf.iter_segments("PT_DYNAMIC"):
                assert isinstance(segment, DynamicSegment)
                for tag in segment.iter_tags():
                    if (kind := str(tag["d_tag"]).removeprefix("DT_").lower()) in tags:
                        tags[kind].append(getattr(tag, kind))
    except (OSError, ELFError, ValueError, OverflowError):
        return None
    return Elf(
        soname=next(iter(tags["soname"]), None),
        needed=tuple(tags["needed"]),
        rpath=tuple(folder for value in tags["rpath"] for folder in value.split(":")),
        runpath=tuple(folder for value in tags["runpath"] for folder in value.split(":")),
    )
