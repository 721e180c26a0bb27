"""This machine's places in which CUDA may be installed, and its room for a build."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from envkit._base.text import text_or_empty
from envkit._model.target import SearchPaths

_CONTROL_GROUP = Path("/sys/fs/cgroup")
_ROOT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDNN_HOME", "CUDNN_PATH")
_USUAL_ROOTS: tuple[str, ...] = ("usr/local/cud*", "opt/cud*", "usr", "usr/lib/cuda")
_WINDOWS_ROOTS = ("NVIDIA GPU Computing Toolkit/CUDA/v*", "NVIDIA/CUDNN/v*")


def named_roots() -> list[Path]:
    """Return the toolkits that the user's variables name."""
    values = map(os.getenv, _ROOT_VARIABLES)
    return [Path(value) for value in values if value and os.path.isabs(value)]


def usual_roots(search: SearchPaths) -> list[Path]:
    """Return the toolkits that are where installers put them."""
    base, patterns = search.system_root, _USUAL_ROOTS
    if os.name == "nt":
        base, patterns = Path(os.getenv("PROGRAMFILES", base)), _WINDOWS_ROOTS
    return [root for pattern in patterns for root in default_then_newest(base.glob(pattern))]


def default_then_newest(roots: Iterable[Path]) -> list[Path]:
    """Sort toolkits in order of preference: `cuda`, then `cuda-12.4`, then `cuda-11.8`."""
    return sorted(roots, key=lambda root: [-int(part) for part in re.findall(r"\d+", root.name)])


def usable_cores() -> int:
    """Return the cores that this process may use, which under a scheduler are not all of them."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quota = re.match(r"(\d+) (\d+)", text_or_empty(_CONTROL_GROUP / "cpu.max"))
    return min(cores, max(int(quota[1]) // int(quota[2]), 1)) if quota else cores


def available_memory() -> int | None:
    """Return the bytes that can be used without swapping, within a container's or job's limit."""
    free = re.search(r"MemAvailable:\s*(\d+) kB", text_or_empty(Path("/proc/meminfo")))
    own = re.search(r"(?m)^0::/(.*)", text_or_empty(Path("/proc/self/cgroup")))
    group = Path(own[1] if own else "")
    limits = [_CONTROL_GROUP / folder / "memory.max" for folder in (group, *group.parents)]
    texts = map(text_or_empty, (*limits, _CONTROL_GROUP / "memory/memory.limit_in_bytes"))
    sizes = [int(text) for text in texts if text.strip().isdecimal()]
    return min([*sizes, int(free[1]) * 1024]) if free else None
