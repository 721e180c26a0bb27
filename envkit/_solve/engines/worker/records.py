"""Converting envkit's records of conda packages to py-rattler's."""

import json
import tempfile
from pathlib import Path
from typing import Any

import rattler


def to_record(fields: dict[str, Any]) -> rattler.RepoDataRecord:
    """Convert a record in the form of repodata to py-rattler's own type."""
    # By way of a file, as the constructor's arguments differ between versions.
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index.json")
        index.write_text(json.dumps(fields), "utf-8")
        package = rattler.PackageRecord.from_index_json(index, size=fields.get("size"))
    for digest in ("sha256", "md5"):
        if fields.get(digest):
            setattr(package, digest, bytes.fromhex(fields[digest]))
    # conda's record of an installed package need not say where it came from.
    unknown = "file:///installed/noarch/{name}-{version}-{build}.conda".format_map(fields)
    url = fields.get("url") or unknown
    channel, _, file_name = url.rsplit("/", 2)
    return rattler.RepoDataRecord(package, fields.get("fn", file_name), url, channel)
