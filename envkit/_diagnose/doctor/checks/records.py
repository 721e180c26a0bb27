"""Checks of what an environment says about itself: where it is, and which packages it holds."""

from collections.abc import Iterator
from pathlib import Path

from envkit._base.findings import Finding
from envkit._base.prefix import PINNED
from envkit._base.progress import some_of
from envkit._base.versions import parse_version
from envkit._diagnose.doctor.examination import Examination, fix_command
from envkit._formats.hooks import hook_script
from envkit._formats.pinned import mended_pinned
from envkit._formats.pins import Pins, read_pins
from envkit._inspect.environment import InstalledEnvironment, InstalledPackage
from envkit._inspect.origins import origin_of
from envkit._model.catalog import Catalog
from envkit._model.package_names import HOOKS_DISTRIBUTION
from envkit._model.packages import CONDA_KEY, conda_key

_MAX_LISTED = 8


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    environment = examination.environment
    if old := moved_from(environment):
        effect = "run the Python that is there" if (old / "bin/python").exists() else "cannot start"
        yield Finding(
            code="environment-moved",
            message=f"The environment was made for another folder, so pip and its other commands "
            f"{effect}.",
            evidence=f"Its files name {old}",
            fix=fix_command(examination),
        )
    if mended_pinned(environment.prefix) is not None:
        yield Finding(
            code="pins-outdated",
            severity="info",
            message="An earlier envkit wrote comments among conda's pins, and mamba and "
            "micromamba stop at them.",
            evidence=str(environment.prefix / PINNED),
            fix=f"{fix_command(examination)}\nThat takes them out, as any change does.",
        )
    if (pins := read_pins(environment.prefix)) and (changes := unpinned_changes(environment, pins)):
        yield Finding(
            code="pins-outdated",
            severity="info",
            message=f"The pins in {pins.path} are out of date.",
            evidence=some_of(changes, _MAX_LISTED, "\n"),
            fix=f"{fix_command(examination)}\nThat writes them again, as `envkit install` does.",
        )


def moved_from(environment: InstalledEnvironment) -> Path | None:
    """Return the folder that the environment was made for, if it is no longer there."""
    old = hook_script("relocate.py")["moved_from"](str(environment.prefix))
    return Path(old) if old and not environment.is_windows else None


def unpinned_changes(environment: InstalledEnvironment, pins: Pins) -> list[str]:
    """Describe each way in which the installed packages differ from the pins."""
    installed = {
        conda_key(name): f"{record.version}={record.build}"
        for name, record in environment.conda.items()
    }
    installed |= {
        name: str(package.version)
        for name, package in environment.packages.items()
        if name in pins.versions or _is_unpinned(package, environment)
    }
    changes = []
    for key in sorted({*installed, *pins.versions}):
        name, now, pinned = key.removeprefix(CONDA_KEY), installed.get(key), pins.versions.get(key)
        if now is None:
            changes.append(f"{name} is no longer installed")
        elif key not in pins.versions:
            changes.append(f"{name} {now} was added")
        elif pinned and not _is_same(key, pinned, now):
            changes.append(f"{name} is {now}, not {pinned}")
    return changes


def _is_unpinned(package: InstalledPackage, environment: InstalledEnvironment) -> bool:
    """Return whether pins should list a package. The cheap tests come first."""
    if package.from_conda or package.name == HOOKS_DISTRIBUTION or not package.stated_version:
        return False
    return not (origin_of(package).editable or package.metadata.name in environment.conda_owners)


def _is_same(key: str, pinned: str, installed: str) -> bool:
    if key.startswith(CONDA_KEY):
        return pinned == installed
    # An extension's build may add a local part to the version that was pinned.
    wanted, found = parse_version(pinned), parse_version(installed)
    return not wanted or wanted in (found, found and parse_version(found.public))
