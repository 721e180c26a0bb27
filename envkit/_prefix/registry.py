"""conda's list of environments, which `conda env list` reads."""

import contextlib
import os
from pathlib import Path

from filelock import FileLock

from envkit._disk import write_file


def set_registered(prefix: Path, registered: bool) -> None:
    path = (Path.home() / ".conda" / "environments.txt").resolve()
    entry = os.fsencode(prefix)
    # As for conda, a read-only home is no reason to fail.
    with contextlib.suppress(OSError):
        if not (registered or path.exists()):
            return
        with FileLock(path.with_name(".envkit.lock"), timeout=10):
            old = path.read_bytes().splitlines() if path.exists() else []
            if registered != (entry in old):
                new = [*old, entry] if registered else [line for line in old if line != entry]
                write_file(path, b"".join(line + os.linesep.encode() for line in new))
