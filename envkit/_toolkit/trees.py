"""The folders that may hold a toolkit, or a piece of one."""

import glob
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from envkit._disk import typed_path
from envkit._errors import UsageError
from envkit._toolkit.root import is_root

_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDNN_HOME", "CUDNN_PATH", "CONDA_PREFIX")
_USUAL = ("/usr/local/cud*", "/opt/cud*", "/usr")
_INSIDE = ("cud*", "local/cud*", "usr/local/cud*", "opt/cud*", "usr")


def usual_trees() -> list[Path]:
    """What the user's variables and PATH point at, and then the usual places."""
    trees = [Path(text) for text in map(os.getenv, _VARIABLES) if text and os.path.isabs(text)]
    if nvcc := shutil.which("nvcc"):
        trees.append(Path(os.path.realpath(nvcc)).parent.parent)
    for pattern in _USUAL:
        trees += _default_then_newest(map(Path, glob.glob(pattern)))
    return _distinct(trees)


def trees_under(roots: Sequence[str], flag: str) -> list[Path]:
    """A root is a toolkit, a folder of them such as /usr/local, or a whole file system."""
    trees = []
    for text in roots:
        root = typed_path(text)
        if not (text and root.is_dir()):
            raise UsageError(f"{text!r} is not a folder.", f"Give `{flag}` a toolkit's folder.")
        trees.append(root)
        for pattern in _INSIDE:
            trees += _default_then_newest(root.glob(pattern))
    return _distinct(trees)


def _default_then_newest(trees: Iterable[Path]) -> list[Path]:
    return sorted(trees, key=lambda tree: [-int(n) for n in re.findall(r"\d+", tree.name)])


def _distinct(trees: Iterable[Path]) -> list[Path]:
    # Resolved, as /usr/local/cuda is a link that the next toolkit takes over.
    resolved = dict.fromkeys(Path(os.path.realpath(tree)) for tree in trees)
    # Not a root of our own, whose links would end up pointing at themselves.
    return [tree for tree in resolved if os.path.isdir(tree) and not is_root(tree)]
