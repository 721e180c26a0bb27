"""`pixi.lock` and `conda-lock.yml`, which hold conda's and pip's packages for several platforms."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import rattler
from packaging.markers import Marker

from envkit._base.redact import redact
from envkit._formats.project.conda_spec import parse_conda_spec
from envkit._formats.project.lock_entries import LockFile, git_source, sha256_hashes
from envkit._formats.project.pixi import best_environment, platform_test
from envkit._formats.project.pyproject import minor_entry
from envkit._model.platforms import DEFAULT_PLATFORM, platforms
from envkit._model.project import Entry

_NOT_FROM_AN_INDEX = re.compile(r"direct\+|(?!https?://)")


def conda_lock_entries(lock: LockFile) -> Iterator[Entry]:
    """A platform that the lock lacks gets the versions of Linux, or else of the lock's first."""
    environments = dict(_parsed(lock).environments())
    if not environments:
        return
    environment = environments[best_environment(environments)]
    locked = {str(platform.subdir): platform for platform in environment.platforms()}
    usual, *others = sorted(locked, key=lambda name: (name != DEFAULT_PLATFORM, name)) or [""]
    tests = {name: platform_test(name) for name in others if name in platforms()}
    tests[usual] = " and ".join(platform_test(name, is_negated=True) for name in tests)
    for name, test in tests.items() if locked else ():
        packages = environment.packages(locked[name]) or ()
        for entry in filter(None, (_entry(package, lock) for package in packages)):
            yield replace(entry, marker=Marker(test) if test else None)
            # Python is chosen before any marker is evaluated.
            if entry.name == "python" and entry.version and test and name == usual:
                yield replace(
                    minor_entry(entry.version, entry.place), is_constraint=not lock.is_alone
                )


def _parsed(lock: LockFile) -> rattler.LockFile:
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "lock.yml")).write_text(lock.text, "utf-8")
        try:
            return rattler.LockFile.from_path(copy)
        except Exception as error:  # its errors have no base of their own
            fault = redact(" ".join(str(error).split())[:200]).rstrip(".")
            line = re.search(r"at line (\d+)", fault)
            raise lock.error(fault, int(line[1]) if line else 1) from error


def _entry(package: Any, lock: LockFile) -> Entry | None:
    name, location = str(package.name), str(package.location)
    if isinstance(package, rattler.CondaLockedPackage):
        record = package.package_record
        if not (record and location.endswith((".conda", ".tar.bz2"))):  # pixi builds it
            return None
        place = lock.place(name, location)
        spec = f"{name}=={package.version}={record.build}"
        channel = parse_conda_spec(location, place).channel
        return replace(
            parse_conda_spec(spec, place), channel=channel, is_constraint=not lock.is_alone
        )
    source = {}
    if location.startswith("git+"):
        source = git_source(location)
    elif _NOT_FROM_AN_INDEX.match(location):
        source = {"url" if "://" in location else "path": location.removeprefix("direct+")}
    hashes = []
    with contextlib.suppress(AttributeError):  # which is how it says that there is none
        hashes = sha256_hashes([package.hashes.sha256.hex()])
    entry = lock.entry(name, str(package.version), source, hashes, None, location)
    if lock.is_alone:
        return replace(entry, is_constraint=False)
    return None if lock.is_on_this_machine(entry) else entry
