"""The data files, parsed. That is a third of what `list` does, so ours are kept as bytecode is."""

import contextlib
import pickle
import sys
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from envkit._disk import write_file
from envkit._resources import RECIPES


def load_document(path: Path) -> Any:
    if path.parent != RECIPES:
        return _parse(path)
    source, kept = (
        path.read_bytes(),
        Path(cache_from_source(__file__)).with_name(f"{path.stem}.data"),
    )
    with contextlib.suppress(Exception):  # whatever is wrong with it, it is only a copy
        kept_source, document = pickle.loads(kept.read_bytes())
        if kept_source == source:
            return document
    document = _parse(path)
    if not sys.dont_write_bytecode:
        with contextlib.suppress(OSError):
            write_file(kept, pickle.dumps((source, document), protocol=4))
    return document


def _parse(path: Path) -> Any:
    from envkit._yaml import load_yaml

    return load_yaml(path, quickly=True)
