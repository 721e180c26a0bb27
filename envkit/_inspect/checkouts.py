"""The copies of Git repositories from which an environment's editable packages are installed."""

import os
from pathlib import Path

from envkit._base.prefix import CHECKOUT_STAMP, CHECKOUTS
from envkit._base.text import text_or_empty


def address_of_checkout(folder: Path) -> str | None:
    """Return the repository and commit of the checkout that a folder is, or is in."""
    for root in (folder, *folder.parents):
        if root.parent.match(str(CHECKOUTS)):
            return text_or_empty(root / CHECKOUT_STAMP).strip() or None
    return None


def is_untouched_checkout(folder: Path) -> bool:
    """Return whether this is such a copy, in which nothing was written since it was installed."""
    stamp = folder / CHECKOUT_STAMP
    if not (folder.parent.match(str(CHECKOUTS)) and stamp.is_file()):
        return False
    installed = stamp.stat().st_mtime_ns
    for parent, folders, files in os.walk(folder):
        folders[:] = set(folders) - {"__pycache__"}
        # Git renews its index even to show the status.
        written = (Path(parent, name) for name in files if name != "index")
        if any(file.lstat().st_mtime_ns > installed for file in written):
            return False
    return True
