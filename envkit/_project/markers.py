"""Which entries apply to a platform and a Python."""

from collections.abc import Iterable, Sequence

from packaging.markers import UndefinedComparison
from packaging.version import Version

from envkit._platforms import marker_values
from envkit._project.model import Entry
from envkit._versions import late_patch


def variants(
    entries: Sequence[Entry], platform: str, pythons: Iterable[Version]
) -> list[tuple[list[Entry], list[Version]]]:
    """Each distinct list of entries with the Pythons that get it, the newest first."""
    groups: dict[tuple[int, ...], list[Version]] = {}
    for python in sorted(pythons, reverse=True):
        values = marker_values(platform, str(late_patch(python)))
        indexes = tuple(index for index, each in enumerate(entries) if _applies(each, values))
        groups.setdefault(indexes, []).append(python)
    return [([entries[index] for index in key], group) for key, group in groups.items()]


def _applies(entry: Entry, values: dict[str, str]) -> bool:
    try:
        return entry.marker is None or entry.marker.evaluate(values)
    except (UndefinedComparison, ValueError) as error:
        raise entry.place.error("its marker compares values that cannot be compared") from error
