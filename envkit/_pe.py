"""What Windows' loader reads from a DLL."""

import os
from dataclasses import dataclass
from pathlib import Path

_EXPORTS, _IMPORTS = 0, 1  # among the data directories
_NAME_FIELD = 12  # of the export directory


@dataclass(frozen=True, kw_only=True)
class Pe:
    soname: str | None  # the name that it was linked under, which renaming does not change
    needed: tuple[str, ...]


def read_pe(path: Path) -> Pe | None:
    """None for anything that a 64-bit process could not load."""
    if not os.path.isfile(path):
        return None
    import pefile  # type: ignore[import-untyped]  # slow to import, and rarely needed on Linux

    try:
        with pefile.PE(str(path), fast_load=True) as image:
            if image.PE_TYPE != pefile.OPTIONAL_HEADER_MAGIC_PE_PLUS:
                return None
            image.parse_data_directories([_IMPORTS], import_dllnames_only=True)
            imports = getattr(image, "DIRECTORY_ENTRY_IMPORT", ())
            exports = image.OPTIONAL_HEADER.DATA_DIRECTORY[_EXPORTS].VirtualAddress
            name = exports and image.get_dword_at_rva(exports + _NAME_FIELD)
            return Pe(
                soname=os.fsdecode(image.get_string_at_rva(name)) if name else None,
                needed=tuple(os.fsdecode(each.dll) for each in imports),
            )
    except Exception:  # pefile raises the base class for a file that it cannot open
        return None
