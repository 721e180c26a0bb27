"""The contents of a published wheel, as data. Nothing in it is imported or run."""

import ast
import contextlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from packaging.metadata import parse_email
from packaging.requirements import Requirement

from envkit._errors import EnvkitError
from envkit._platforms import marker_values
from envkit._refresh.client import Client
from envkit._refresh.index import Link
from envkit._refresh.remote_file import RemoteFile

_READ_AHEAD = 1 << 17
_CHUNK = 8 << 20
_LARGEST_MEMBER = 256 << 20


class Wheel:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def read(self, pattern: str) -> bytes:
        """The first member whose path ends with the pattern; empty if there is none."""
        if not (member := self._find(pattern)):
            return b""
        if member.file_size > _LARGEST_MEMBER:
            raise ValueError(f"{member.filename} is implausibly large")
        return self._archive.read(member)

    def chunks(self, pattern: str) -> Iterator[bytes]:
        """Like `read`, for a member so large that the caller will want to stop early."""
        if member := self._find(pattern):
            with self._archive.open(member) as file:
                yield from iter(lambda: file.read(_CHUNK), b"")

    def constants(self, pattern: str) -> dict[str, Any]:
        """The literals that a module assigns at its top level."""
        found = {}
        for statement in ast.parse(self.read(pattern)).body:
            match statement:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ):
                    with contextlib.suppress(TypeError, ValueError):
                        found[name] = _literal(value)
        return found

    def requirements(self, platform: str, extra: str = "") -> list[Requirement]:
        """What it requires on that platform with that extra, without the markers."""
        machine = marker_values(platform, extra=extra)
        metadata, _ = parse_email(self.read(r"^[^/]+\.dist-info/METADATA"))
        found = []
        for requirement in map(Requirement, metadata.get("requires_dist", [])):
            if not requirement.marker or requirement.marker.evaluate(machine):
                requirement.marker = None
                found.append(requirement)
        return found

    def _find(self, pattern: str) -> zipfile.ZipInfo | None:
        path = re.compile(f"(?:{pattern})$")
        return next((item for item in self._archive.infolist() if path.search(item.filename)), None)


@contextlib.contextmanager
def open_wheel(client: Client, link: Link) -> Iterator[Wheel]:
    """Whatever proves malformed while the wheel is open is reported under its name."""
    try:
        with (
            io.BufferedReader(RemoteFile(client, link.url), _READ_AHEAD) as file,
            zipfile.ZipFile(file) as archive,
        ):
            yield Wheel(archive)
    except (
        EOFError,
        OSError,
        RuntimeError,
        SyntaxError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise EnvkitError(
            f"Cannot read {link.filename}: {error}.",
            "Try another index in case this copy is damaged; otherwise add the release by hand.",
        ) from error


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Attribute(attr="OrderedDict"), args=[pairs]):
            return dict(ast.literal_eval(pairs))
    return ast.literal_eval(node)
