"""Reading the files of a `recipes/` folder into typed values."""

import contextlib
import functools
import pickle
import sys
from collections.abc import Collection, Iterator
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from envkit._base.errors import UsageError
from envkit._base.files import RECIPES, write_file

_T = TypeVar("_T")


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A value that is written in a data file, with a key for each field."""


def load_document(path: Path) -> Any:
    """Load a data file's YAML. Parsing is a third of what `list` does, so ours are cached."""
    if path.parent != RECIPES:
        return _parse(path)
    source = path.read_bytes()
    cache = Path(cache_from_source(__file__)).with_name(f"{path.stem}.data")
    with contextlib.suppress(Exception):  # whatever is wrong with it, it is only a copy
        cached_source, document = pickle.loads(cache.read_bytes())
        if cached_source == source:
            return document
    document = _parse(path)
    if not sys.dont_write_bytecode:
        with contextlib.suppress(OSError):
            write_file(cache, pickle.dumps((source, document), protocol=4))
    return document


def read_data(path: Path, kind: type[_T]) -> _T:
    """Load a data file, and validate the whole of it against a type."""
    return convert(load_document(path), kind, path)


def convert(value: Any, kind: type[_T], where: object) -> _T:
    """Validate part of a document against a type. `where` names that part in an error."""
    try:
        return msgspec.convert(value, kind, dec_hook=_from_text)
    except msgspec.ValidationError as error:
        raise invalid_data(where, str(error)) from error


def invalid_data(where: object, fault: str) -> UsageError:
    """Return the error for a fault in a data file."""
    return UsageError(f"{where}: {fault}.", "docs/development/data.md describes the format.")


def inherited_rows(
    rows: list[dict[str, Any]], where: str, uninherited: Collection[str]
) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield each row with what it inherits from the one above, and its place. Null clears a key."""
    above: dict[str, Any] = {}
    for number, row in enumerate(rows):
        whole = {key: value for key, value in (above | row).items() if value is not None}
        above = {key: value for key, value in whole.items() if key not in uninherited}
        yield whole, f"{where}[{number}]"


def _parse(path: Path) -> Any:
    from envkit._base.yaml import load_yaml

    return load_yaml(path, fast=True)


def _from_text(kind: type, value: object) -> object:
    """Build a version, a specifier or the like from its string."""
    if not isinstance(value, str):
        # The usual cause is an unquoted 3.10, which YAML reads as the number 3.1.
        raise TypeError(f"expected a string, found {value!r}")
    return _parsed(kind, value)


@functools.cache  # most values come hundreds of times
def _parsed(kind: type, text: str) -> object:
    return kind(text)
