"""Keeping the record of failed imports true, so that `doctor` never passes over one."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from envkit._base.files import write_file
from envkit._base.prefix import FAILED_IMPORTS
from envkit._inspect.environment import inspect
from envkit._inspect.failed_imports import (
    FailedImport,
    FailedImports,
    digest_of_packages,
    read_failed_imports,
)
from envkit._operations.verify.imports import try_imports


def remember_failures(prefix: Path, new: Sequence[FailedImport] = ()) -> None:
    """Record these, and each earlier failure that recurs."""
    path = prefix / FAILED_IMPORTS
    if not ((new or path.exists()) and os.access(prefix, os.W_OK)):
        return
    environment, known = inspect(prefix), {*map(str, new)}
    earlier = [old for old in read_failed_imports(environment).imports if str(old) not in known]
    failures = try_imports(prefix, [(old.module, old.name) for old in earlier], None, isolates=True)
    recurring = [
        msgspec.structs.replace(old, error=failure.summary)
        for old, failure in zip(earlier, failures, strict=True)
        if failure
    ]
    if imports := (*new, *recurring):
        record = FailedImports(packages=digest_of_packages(environment), imports=imports)
        write_file(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")
    else:
        path.unlink()
