"""A project's TOML file, whose faults are reported with their lines."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from envkit._base import toml
from envkit._base.yaml import MAX_NESTING
from envkit._formats.project.draft import locate, place_at
from envkit._model.project import Location, quoted

_T = TypeVar("_T")
_TYPE_NAMES: dict[type, str] = {dict: "a table", list: "an array", str: "a string"}
# The parser's time grows with the square of a dotted key's parts.
_TOO_DEEP = re.compile(
    rf"""^\[{{0,2}}(?:[\w"' \t-]{{1,100}}\.){{{MAX_NESTING}}}(?=[\w"'])|\[{{{MAX_NESTING + 1}}}""",
    re.M,
)


class TomlFile:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self._text = path, text
        self.document = self._load()

    def at(self, dotted: str, kind: type[_T]) -> _T:
        """Return the value under a dotted key, or an empty one if there is none."""
        *tables, last = dotted.split(".")
        table = self.document
        for key in tables:
            table = self.inside(table, key, dict)
        return self.inside(table, last, kind)

    def inside(self, table: Mapping[str, Any], key: str, kind: type[_T]) -> _T:
        """The same for a key of any of the file's tables."""
        return self.expect(key, table.get(key, kind()), kind)

    def expect(self, key: str, value: object, kind: type[_T]) -> _T:
        if not isinstance(value, kind):
            raise self.place(key).error(f"{quoted(key)} needs {_TYPE_NAMES[kind]} here")
        return value

    def place(self, value: str) -> Location:
        return locate(self.path, self._text, value)

    def key_place(self, key: str) -> Location:
        return locate(self.path, self._text, f"\n{key} ", f"\n{key}=", key)

    def _load(self) -> dict[str, Any]:
        if deep := _TOO_DEEP.search(self._text):
            place = place_at(self.path, self._text, deep.start())
            raise place.error(f"the nesting is deeper than the limit of {MAX_NESTING}")
        try:
            return toml.loads(self._text)
        except RecursionError:
            line, fault = 1, "its tables are nested too deeply"
        except ValueError as error:
            fault, _, where = str(error).partition(" (at ")
            number = re.match(r"line (\d+)", where)
            line = int(number[1]) if number else self._text.rstrip().count("\n") + 1
        raise Location(self.path, line).error(
            f"this is not TOML: {fault[:1].lower()}{fault[1:200]}"
        )
