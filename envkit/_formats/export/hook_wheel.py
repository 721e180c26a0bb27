"""The hooks as a small wheel, the one way in which an environment.yml can carry files."""

import base64
import hashlib
import io
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from packaging.version import Version

from envkit import __version__
from envkit._base.errors import UsageError
from envkit._base.files import write_file
from envkit._base.prefix import CONSTRAINTS, MANIFEST, PINNED
from envkit._formats.hooks import prefix_files, shim_files
from envkit._formats.pinned import mended_caps
from envkit._model.environment import Manifest, read_manifest
from envkit._model.package_names import HOOKS_DISTRIBUTION

FILE_PATTERN = "conda_envkit_hooks-*-py[23]-none-any.whl"
_STEM = HOOKS_DISTRIBUTION.replace("-", "_")

Caps = Mapping[PurePosixPath, bytes]


def make_wheel(manifest: Manifest, caps: Caps, python: Version) -> tuple[str, bytes]:
    """Return the wheel's file name and bytes, which depend on nothing but its contents."""
    stored = {MANIFEST: manifest.to_json().encode(), **mended_caps(caps)}
    data, shim = prefix_files(manifest.variables) | stored, shim_files()
    # pip skips a version that it has, and no index can offer a local version in its place.
    contents = repr(sorted((str(path), text) for path, text in (data | shim).items()))
    version = f"{__version__}+h{hashlib.sha256(contents.encode()).hexdigest()[:10]}"
    info, tag = f"{_STEM}-{version}.dist-info", f"py{python.major}-none-any"
    members = {
        **{str(path): text for path, text in shim.items()},
        **{f"{_STEM}-{version}.data/data/{path}": text for path, text in sorted(data.items())},
        f"{info}/METADATA": (
            f"Metadata-Version: 2.1\nName: {HOOKS_DISTRIBUTION}\nVersion: {version}\n"
            "Summary: Activation hooks that point the framework at this environment's CUDA\n"
        ).encode(),
        f"{info}/WHEEL": (
            f"Wheel-Version: 1.0\nGenerator: envkit\nRoot-Is-Purelib: true\nTag: {tag}\n"
        ).encode(),
    }
    record = [f"{name},sha256={_digest(text)},{len(text)}\n" for name, text in members.items()]
    members[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:  # uncompressed, as zlib's versions differ
        for name, text in members.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            wheel.writestr(entry, text)
    return f"{_STEM}-{version}-{tag}.whl", content.getvalue()


def read_wheel(path: Path) -> tuple[Manifest, Caps]:
    """Read an export's manifest and caps. Its scripts are ignored, as envkit writes its own."""
    try:
        with zipfile.ZipFile(path) as wheel:
            files = {
                wanted: wheel.read(name)
                for name in wheel.namelist()
                for wanted in (MANIFEST, CONSTRAINTS, PINNED)
                if name.endswith(f".data/data/{wanted}")
            }
        with tempfile.TemporaryDirectory() as folder:
            write_file(Path(folder, MANIFEST), files.pop(MANIFEST))
            return read_manifest(Path(folder)) or Manifest(), mended_caps(files)
    except (zipfile.BadZipFile, KeyError) as error:
        raise UsageError(f"{path} is damaged.", "Ask for a new export.") from error


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
