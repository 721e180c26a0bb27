"""Offering installed packages to uv as wheels that hold only metadata.

uv then needs no index for them. That is quick, and it works for a package that no index has.
"""

import hashlib
import io
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from envkit._base.files import write_file
from envkit._base.settings.cache import Cache
from envkit._model.packages import PipPackage

_TAGS = "-0stub-py3-none-any.whl"  # its build tag keeps it apart from any real wheel


@dataclass(frozen=True)
class Stubs:
    """The stub wheels of some installed packages, by their addresses."""

    packages: Mapping[str, PipPackage]

    def in_place_of(self, constraints: Sequence[str]) -> list[str]:
        """Return the constraints, with a stub for each that pins an installed version."""
        stubs = {package.pin: f"{package.name} @ {url}" for url, package in self.packages.items()}
        return [*dict.fromkeys(stubs.get(spec, spec) for spec in constraints)]

    def restored(self, resolved: Iterable[PipPackage]) -> list[PipPackage]:
        """Return a resolution with the installed packages in place of their stubs."""
        by_file = {url.rpartition("/")[2]: package for url, package in self.packages.items()}
        return [by_file.get(package.filename, package) for package in resolved]


def stub_wheels(installed: Iterable[PipPackage], cache: Cache) -> Stubs:
    """Return a stub for each package whose requirements are known."""
    known = (package for package in installed if package.requires is not None)
    return Stubs({_write(package, cache.stubs): package for package in known})


def extras_in(requirements: Iterable[str]) -> list[str]:
    """Return the extras that the markers of a package's requirements name."""
    return sorted({*re.findall(r"""extra == ["']([^"']+)""", " ".join(requirements))})


def _write(package: PipPackage, folder: Path) -> str:
    requires = package.requires or ()
    version = Version(str(package.version))
    fields = [
        *("Metadata-Version: 2.1", f"Name: {package.name}", f"Version: {version}"),
        *(f"Provides-Extra: {extra}" for extra in extras_in(requires)),
        *(f"Requires-Dist: {requirement}" for requirement in requires),
    ]
    stem = f"{package.name.replace('-', '_')}-{version}"
    metadata = "\n".join(fields) + "\n"
    # uv unpacks each address once, so the same stub must always be at the same one.
    path = folder / hashlib.sha256(metadata.encode()).hexdigest()[:24] / f"{stem}{_TAGS}"
    if not path.exists():
        members = {"METADATA": metadata, "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"}
        members["RECORD"] = "".join(f"{stem}.dist-info/{name},,\n" for name in (*members, "RECORD"))
        with zipfile.ZipFile(content := io.BytesIO(), "w") as wheel:
            for name, text in members.items():
                wheel.writestr(f"{stem}.dist-info/{name}", text)
        write_file(path, content.getvalue())
    return f"{path.parent.as_uri()}/{path.name}"
