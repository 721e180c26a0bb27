"""The data folders, which are top-level in a checkout and inside the package in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE.parent if (_PACKAGE.parent / "activate.d").is_dir() else _PACKAGE / "_data"

RECIPES = _ROOT / "recipes"
HOOK_SOURCES = _ROOT / "activate.d"
