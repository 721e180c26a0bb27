"""Sole use of a folder that exists only while somebody is working in it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from envkit._errors import EnvkitError


@contextlib.contextmanager
def held_alone(folder: Path, if_taken: EnvkitError) -> Iterator[None]:
    from filelock import FileLock, Timeout  # slow to import, and most commands only look

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise if_taken from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # Windows deletes it on release
            os.remove(lock.lock_file)
        lock.release()
        with contextlib.suppress(OSError):  # it holds something to keep, or the next run has begun
            folder.rmdir()
