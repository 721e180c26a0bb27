"""All the settings that a solve or a build depends on."""

from collections.abc import Sequence
from dataclasses import dataclass

from envkit._base.settings.cache import Cache, find_cache
from envkit._base.settings.conda import CondaSettings, read_conda_settings
from envkit._base.settings.pip import PipSettings, read_pip_settings

DEFAULT_CHANNEL = "conda-forge"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """conda's and pip's settings, with envkit's cache and the channels to use."""

    conda: CondaSettings
    pip: PipSettings
    cache: Cache
    channels: tuple[str, ...]
    offline: bool
    portable: bool = False  # solve for any current system, not just this one
    glibc: str | None = None  # of that system, in place of the platform's usual one
    dry_run: bool = False  # then no source on this machine runs its build code

    @property
    def extra_channels(self) -> tuple[str, ...]:
        """The channels that the user has named besides conda-forge."""
        return self.channels[1:]

    @property
    def conda_offline(self) -> bool:
        """Whether the channels are out of reach, by `--offline` or by conda's own setting."""
        return self.offline or self.conda.offline


def read_settings(extra_channels: Sequence[str] = (), *, offline: bool = False) -> Settings:
    conda = read_conda_settings()
    return Settings(
        conda=conda,
        pip=read_pip_settings(),
        cache=find_cache(conda),
        channels=tuple(dict.fromkeys([DEFAULT_CHANNEL, *extra_channels])),
        offline=offline,
    )
