"""A Python script, with the requirements that it states in its comments by PEP 723."""

import re
from pathlib import Path

from envkit._formats.project.draft import Draft
from envkit._formats.project.pyproject import PyprojectReader
from envkit._formats.project.toml_file import TomlFile
from envkit._model.project import Location

_OPENING = re.compile(r"(?m)^# /// script[ \t]*$")
_BLOCK = re.compile(r"(?:\n#.*)*(?=\n# ///[ \t]*$)", re.M)


def has_metadata(text: str) -> bool:
    return bool(_OPENING.search(text))


def read_inline_script(path: Path, text: str, draft: Draft) -> None:
    draft.scripts.append(path)
    if not (opening := _OPENING.search(text)):
        return
    line = text.count("\n", 0, opening.start()) + 1
    if not (block := _BLOCK.match(text, opening.end())):
        draft.note(
            f"{Location(path, line)}: this block of metadata is not used, as it is never closed.",
            "Start each of its lines with `#`, and end it with the line `# ///`.",
            "warning",
        )
        return
    # The empty lines keep each value on the line that it has in the script.
    document = "\n" * (line - 1) + re.sub(r"\n# ?", "\n", block[0])
    PyprojectReader(TomlFile(path, document), draft).read_script()
