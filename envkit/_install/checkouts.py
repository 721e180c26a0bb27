"""Copying a Git repository into an environment, so that its package can be editable there."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from envkit._base.prefix import CHECKOUT_STAMP, CHECKOUTS
from envkit._base.redact import redact
from envkit._inspect.checkouts import is_untouched_checkout
from envkit._solve.sources import Source, copy_to_build, scratch_beside


@contextlib.contextmanager
def checked_out(source: Source, name: str, prefix: Path) -> Iterator[Path]:
    """Yield the package's folder, for a build. Each commit has its own, so no edit is replaced."""
    root = prefix / CHECKOUTS / f"{name}-{str(source.digest)[:12]}"
    if not root.exists():
        with scratch_beside(root) as scratch:
            copy = copy_to_build(source, scratch / "copy").root
            (copy / CHECKOUT_STAMP).write_text(f"{redact(source.url)}\n", "utf-8")
            copy.rename(root)
    was_untouched = is_untouched_checkout(root)
    try:
        yield root / source.subdirectory
    finally:
        if was_untouched:  # what the build has written is not the user's
            (root / CHECKOUT_STAMP).touch()
