"""A Python script, with the requirements that it states in its comments by PEP 723."""

import re
from pathlib import Path

from envkit._formats.project.draft import Draft, place_at
from envkit._formats.project.pyproject import PyprojectReader

_OPENING = re.compile(r"(?m)^# /// script[ \t]*$")
_BLOCK = re.compile(r"(?:\n#.*)*(?=\n# ///[ \t]*$)", re.M)


def has_metadata(text: str) -> bool:
    return bool(_OPENING.search(text))


def read_inline_script(path: Path, text: str, draft: Draft) -> None:
    draft.scripts.append(path)
    if not (opening := _OPENING.search(text)):
        return
    place = place_at(path, text, opening.start())
    if not (block := _BLOCK.match(text, opening.end())):
        draft.note(
            f"{place}: this block of metadata is not used, as it is never closed.",
            "Start each of its lines with `#`, and end it with the line `# ///`.",
            "warning",
        )
        return
    # The empty lines keep each value on the line that it has in the script.
    document = "\n" * (place.line - 1) + re.sub(r"\n# ?", "\n", block[0])
    PyprojectReader(path, document, draft).read_script()
