"""The files that belong to an installed package."""

import csv
import os
from pathlib import Path

from envkit._doctor.model import CondaRecord, Environment, Package
from envkit._errors import EnvkitError
from envkit._lock.conda_syntax import pip_name
from envkit._prefix.installed import read_conda_record
from envkit._text import read_text


def conda_files(record: CondaRecord, prefix: Path) -> list[Path]:
    return [prefix / name for name in read_conda_record(record.path)["files"]]


def package_files(package: Package, environment: Environment) -> list[Path]:
    metadata = package.metadata
    owners = [each for name, each in environment.conda.items() if pip_name(name) == package.name]
    if (metadata / "RECORD").is_file():
        rows = csv.reader(read_text(metadata / "RECORD").splitlines())
        listed = [metadata.parent / row[0] for row in rows if row]
    elif package.from_conda:
        listed = conda_files(owners[0], environment.prefix)
    elif (metadata / "installed-files.txt").is_file():
        listed = [
            metadata / line for line in read_text(metadata / "installed-files.txt").splitlines()
        ]
    else:
        raise EnvkitError(
            f"{package} has to be replaced, but {metadata} does not list its files.",
            "Remove it with the tool that installed it, and run the command again.",
        )
    return [Path(os.path.normpath(path)) for path in (*listed, *metadata.rglob("*"))]


def is_intact(package: Package, environment: Environment) -> bool:
    return all(
        each.exists() or each.suffix == ".pyc" for each in package_files(package, environment)
    )
