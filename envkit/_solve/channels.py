"""Searching the conda channels, for many specs at once, where a solve reports only one gap."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import msgspec
from packaging.version import Version

from envkit._base.settings.settings import Settings
from envkit._solve.engines.workers import ask


@dataclass(frozen=True, kw_only=True)
class ChannelRecord:
    """One file of a conda package, as a channel lists it."""

    version: str
    built: date | None
    is_python_package: bool
    suits_python: bool

    def existed_on(self, day: date) -> bool:
        return self.built is None or self.built <= day  # the oldest records have no time


class Channels:
    """The records that the channels have for one platform, remembered by spec."""

    def __init__(self, settings: Settings, platform: str, python: Version) -> None:
        self._settings, self._platform, self._python = settings, platform, python
        self._known: dict[str, list[ChannelRecord]] = {}

    def __str__(self) -> str:
        return " or ".join(self._settings.channels)

    def records(self, spec: str) -> list[ChannelRecord]:
        """Return the matching records for any Python, in order of version."""
        self.look_up([spec])
        return self._known[spec]

    def usable(self, spec: str) -> list[ChannelRecord]:
        """Return the matching records that suit this Python, in order of version."""
        return [record for record in self.records(spec) if record.suits_python]

    def look_up(self, specs: Iterable[str]) -> None:
        if not (unknown := sorted(set(specs) - self._known.keys())):
            return
        found = ask(
            self._settings,
            action="search",
            specs=unknown,
            platform=self._platform,
            python=str(self._python),
        )
        self._known |= msgspec.convert(found, dict[str, list[ChannelRecord]])
