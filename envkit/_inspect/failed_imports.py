"""The imports that failed when envkit last tried them, which `doctor` cannot see in the files."""

import hashlib
from pathlib import Path

import msgspec

from envkit._base.prefix import FAILED_IMPORTS
from envkit._base.text import stored_json, text_or_empty
from envkit._inspect.environment import InstalledEnvironment

FORMAT = 1


class FailedImport(msgspec.Struct, frozen=True, kw_only=True):
    """The import of an installed `package`, or else one that a project's `file` makes."""

    module: str
    name: str | None = None
    error: str
    package: str | None = None
    file: str | None = None

    def __str__(self) -> str:
        return f"from {self.module} import {self.name}" if self.name else f"import {self.module}"

    def still_matters(self, environment: InstalledEnvironment) -> bool:
        if self.package:
            return self.package in environment.packages
        code = text_or_empty(Path(self.file or ""))
        return self.module.partition(".")[0] in code and (self.name or "") in code


class FailedImports(msgspec.Struct, frozen=True, kw_only=True):
    """The contents of the file."""

    format: int = FORMAT
    packages: str = ""  # the digest of those that were installed then
    imports: tuple[FailedImport, ...] = ()


def digest_of_packages(environment: InstalledEnvironment) -> str:
    names = [*map(str, environment.packages.values())]
    names += (record.path.name for record in environment.conda.values())
    return hashlib.sha256("\n".join(sorted(names)).encode()).hexdigest()


def read_failed_imports(environment: InstalledEnvironment) -> FailedImports:
    """Return the record, less what has since been uninstalled or taken out of the code."""
    path = environment.prefix / FAILED_IMPORTS
    if not path.exists():
        return FailedImports()
    with stored_json(path, newest_format=FORMAT, if_damaged="Delete it.") as fields:
        stored = msgspec.convert(fields, FailedImports)
    standing = (failed for failed in stored.imports if failed.still_matters(environment))
    return FailedImports(packages=stored.packages, imports=tuple(standing))
