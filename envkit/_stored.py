"""JSON that envkit or conda stored, and what to say when it cannot be read."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from envkit._errors import EnvkitError


@contextlib.contextmanager
def stored_json(
    path: Path,
    *,
    if_damaged: str,
    newest_format: int | None = None,
    error_type: type[EnvkitError] = EnvkitError,
) -> Iterator[Any]:
    """The file's value. If the block finds a key missing or a wrong type, that is damage too."""
    try:
        stored = json.loads(path.read_bytes())
        if newest_format and stored["format"] > newest_format:
            raise EnvkitError(
                f"{path} has format {stored['format']}, and this envkit reads up to "
                f"{newest_format}.",
                "Upgrade envkit.",
            )
        yield stored
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise error_type(f"{path} is damaged: {error}.", if_damaged) from error
