"""Recording where a package came from, when its installer saw only a file in the cache."""

import json
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import parse_qs, urldefrag

from envkit._base.files import write_file
from envkit._base.redact import redact
from envkit._base.text import text_or_empty
from envkit._model.packages import PipPackage

_DIRECT_URL = "direct_url.json"


def write_origin(package: PipPackage, metadata: Path, marks: Mapping[str, str] = {}) -> None:
    """Name the package's own source in its metadata folder, and add these further files to it."""
    files = {**marks, **({_DIRECT_URL: json.dumps(_direct_url(package))} if package.url else {})}
    (metadata / _DIRECT_URL).unlink(missing_ok=True)
    for name, text in files.items():
        write_file(metadata / name, text)
    record = metadata / "RECORD"
    rows = [row for row in text_or_empty(record).splitlines() if f"/{_DIRECT_URL}," not in row]
    rows += (f"{metadata.name}/{name},," for name in files)
    write_file(record, "\n".join(rows) + "\n")


def _direct_url(package: PipPackage) -> dict[str, object]:
    """Return a package's address in the form of direct_url.json."""
    address, fragment = urldefrag(redact(str(package.url)))
    origin: dict[str, object] = {key: values[0] for key, values in parse_qs(fragment).items()}
    if address.startswith("git+"):
        repository, _, commit = address.removeprefix("git+").rpartition("@")
        return origin | {"url": repository, "vcs_info": {"vcs": "git", "commit_id": commit}}
    if package.hashes:
        return origin | {"url": address, "archive_info": {}}
    return origin | {"url": address, "dir_info": {"editable": package.editable}}
