"""Making py-rattler's package cache fit to install from."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from envkit._disk import delete_tree
from envkit._errors import EnvkitError
from envkit._lock.model import CondaPackage
from envkit._settings.cache import Cache
from envkit._settings.settings import Settings


def stem_of(package: CondaPackage) -> str:
    return f"{package.name}-{package.version}-{package.build}"


def unpacked(package: CondaPackage, cache: Cache) -> Path:
    return cache.conda_packages / stem_of(package)


def prepare(packages: Sequence[CondaPackage], settings: Settings) -> None:
    """py-rattler 0.26 checks the hash of neither a local file nor a folder that it did not fill."""
    for package in packages:
        folder = unpacked(package, settings.cache)
        if not folder.with_name(f"{folder.name}.lock").exists():
            delete_tree(folder)
        if package.url.startswith("file:"):
            _check_hash(package, Path(url2pathname(urlsplit(package.url).path)))
        elif settings.offline and not folder.exists():
            raise EnvkitError(
                f"{folder.name} is not in the cache.",
                "Run the same command once without `--offline`, to fill the cache.",
            )


def _check_hash(package: CondaPackage, archive: Path) -> None:
    kind = "sha256" if package.record.get("sha256") else "md5"
    digest = hashlib.new(kind, usedforsecurity=False)
    with archive.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    if (expected := package.record.get(kind)) and digest.hexdigest() != expected:
        raise EnvkitError(
            f"Hash mismatch for {archive}: its {kind} is {digest.hexdigest()}, not {expected}.",
            "This is not the file that was locked. Check the channel and the lock.",
        )
