"""Whether the disks have room for a build, as far as the sizes show it."""

import shutil
from pathlib import Path

from envkit._disk import format_size, nearest_existing
from envkit._engines.conda_cache import unpacked
from envkit._lock.model import Lock
from envkit._settings.cache import Cache

_UNPACKED_PER_BYTE = 2.3  # as for CUDA, cuDNN and the frameworks, which are nearly all of it


def room_warning(prefix: Path, lock: Lock, cache: Cache) -> str | None:
    """Only a warning: wheels may be in uv's cache already, and quotas do not show."""
    cached = sum(each.size for each in lock.conda if unpacked(each, cache).exists())
    store, target = nearest_existing(cache.root), nearest_existing(prefix)
    needs = {store: lock.size - cached}
    if store.stat().st_dev != target.stat().st_dev:  # so files are copied, not linked
        needs[target] = lock.size
    for folder, size in needs.items():
        need, free = int(size * _UNPACKED_PER_BYTE), shutil.disk_usage(folder).free
        if need > free:
            return (
                f"This may need {format_size(need)} in {folder}, which has {format_size(free)} "
                "free. `envkit clean` frees the caches, ENVKIT_CACHE_DIR moves them, and `-p` "
                "moves the environment."
            )
    return None
