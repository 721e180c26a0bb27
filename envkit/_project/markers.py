"""Which entries apply to a platform and a Python."""

from collections.abc import Iterable, Sequence

from packaging.markers import UndefinedComparison
from packaging.version import Version

from envkit._project.model import Entry

_SYSTEM_KEYS = ("sys_platform", "platform_system", "os_name", "platform_machine")
_SYSTEMS = {
    "linux-64": ("linux", "Linux", "posix", "x86_64"),
    "win-64": ("win32", "Windows", "nt", "AMD64"),
    "osx-64": ("darwin", "Darwin", "posix", "x86_64"),
}


def variants(
    entries: Sequence[Entry], platform: str, pythons: Iterable[Version]
) -> list[tuple[list[Entry], list[Version]]]:
    """Each distinct list of entries with the Pythons that get it, the newest first."""
    groups: dict[tuple[int, ...], list[Version]] = {}
    for python in sorted(pythons, reverse=True):
        values = _marker_values(platform, python)
        indexes = tuple(index for index, each in enumerate(entries) if _applies(each, values))
        groups.setdefault(indexes, []).append(python)
    return [([entries[index] for index in key], group) for key, group in groups.items()]


def _marker_values(platform: str, python: Version) -> dict[str, str]:
    late_patch = f"{python}.99"
    return dict(zip(_SYSTEM_KEYS, _SYSTEMS.get(platform, ()), strict=False)) | {
        "python_version": str(python),
        "python_full_version": late_patch,
        "implementation_version": late_patch,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "extra": "",
    }


def _applies(entry: Entry, values: dict[str, str]) -> bool:
    try:
        return entry.marker is None or entry.marker.evaluate(values)
    except (UndefinedComparison, ValueError) as error:
        raise entry.place.error("its marker compares values that cannot be compared") from error
