"""`clean`: measure and free the caches."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from envkit._base.files import disk_use
from envkit._base.settings.cache import Contents, find_cache, free
from envkit._base.settings.conda import read_conda_settings
from envkit._base.settings.uv import link_mode
from envkit._install.registration import known_environments
from envkit._solve.engines.linked_files import detach


@dataclass(frozen=True, kw_only=True)
class CacheUsage:
    """What the caches hold, and what cleaning them leaves."""

    root: Path
    sizes: dict[Path, int]
    freeable: int  # the rest is hard-linked into environments, which keep it
    linked: list[Path]  # folders that environments may point into
    foreign: dict[Path, list[str]]  # what envkit did not put in each folder
    freed: bool = False


def clean(confirm: Callable[[CacheUsage], bool]) -> CacheUsage:
    """Measure the caches, and free them if `confirm` agrees."""
    conda = read_conda_settings()
    cache = find_cache(conda)
    # Not every environment with symlinks into the cache can be found, so their targets stay.
    keep_linked = link_mode() == "symlink"
    contents = cache.contents(keep_linked=keep_linked)
    ours = {path for part in contents for path in part.ours}
    kept = [path for part in cache.contents() for path in part.ours if path not in ours]
    sizes = {part.folder: _disk_use(part) for part in contents}
    usage = CacheUsage(
        root=cache.root,
        sizes={folder: total for folder, (total, _) in sizes.items()},
        freeable=sum(unshared for _, unshared in sizes.values()),
        linked=[*filter(Path.is_dir, kept)],
        foreign={
            part.folder: [path.name for path in part.others if path not in kept]
            for part in contents
        },
    )
    if not (contents and confirm(usage)):
        return usage
    with cache.exclusively():
        for prefix in known_environments(conda):
            detach(prefix, cache)
        for part in cache.contents(keep_linked=keep_linked):
            free(part)
    return replace(usage, freed=True)


def _disk_use(part: Contents) -> tuple[int, int]:
    sizes = [*map(disk_use, part.ours)]
    return sum(total for total, _ in sizes), sum(unshared for _, unshared in sizes)
