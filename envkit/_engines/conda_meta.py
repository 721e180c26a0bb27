"""Finishing what py-rattler leaves in `conda-meta`, so that conda takes the prefix as its own."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from envkit._disk import write_file
from envkit._errors import EnvkitError
from envkit._lock.model import CondaPackage, Lock
from envkit._redact import redact
from envkit._settings.cache import Cache


def complete(prefix: Path, lock: Lock, specs: Sequence[str], cache: Cache) -> None:
    if not lock.conda:
        return
    history = [f"==> {time.strftime('%Y-%m-%d %H:%M:%S')} <==", "# cmd: envkit create"]
    for package in lock.conda:
        url = redact(package.url)
        history.append(f"+{url.rpartition('/')[0]}::{_stem(package)}")
        if url != package.url:
            path = prefix / "conda-meta" / f"{_stem(package)}.json"
            record = json.loads(path.read_bytes())
            record |= {"url": url, "channel": redact(record["channel"])}
            write_file(path, json.dumps(record, indent=2))
    history.append(f"# update specs: {list(specs)!r}")
    write_file(prefix / "conda-meta" / "history", "\n".join(history) + "\n")


def require_cached(packages: Sequence[CondaPackage], cache: Cache) -> None:
    for package in packages:
        unpacked = cache.conda_packages / _stem(package)
        if not package.url.startswith("file:") and not unpacked.exists():
            raise EnvkitError(
                f"{_stem(package)} is not in the cache.",
                "Run the same command once without `--offline`, to fill the cache.",
            )


def _stem(package: CondaPackage) -> str:
    return f"{package.name}-{package.version}-{package.build}"
