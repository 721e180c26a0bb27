"""Channels by the names that a teammate's own settings can lead to their own mirror."""

from collections.abc import Iterable
from pathlib import Path

from envkit._lock.model import CondaPackage
from envkit._redact import redact
from envkit._settings.settings import DEFAULT_CHANNEL, Settings

_HOME = "file://${HOME}/"  # conda and mamba expand it


def address_of(package: CondaPackage) -> str:
    return redact(package.url).rsplit("/", 2)[0]


def is_conda_forge(address: str, settings: Settings) -> bool:
    mirrors = map(redact, settings.conda.channel_addresses(DEFAULT_CHANNEL))
    return address.endswith(f"/{DEFAULT_CHANNEL}") or address in mirrors


def channels_of(packages: Iterable[CondaPackage], settings: Settings) -> list[str]:
    """conda-forge comes last, or under strict priority it would hide the others' builds."""
    addresses = sorted(set(map(address_of, packages)))
    others = [address for address in addresses if not is_conda_forge(address, settings)]
    return others + [DEFAULT_CHANNEL] * (others != addresses)


def without_home(url: str) -> str:
    home = f"{Path.home().as_uri().rstrip('/')}/"
    return url.replace(home, _HOME, 1) if url.startswith(home) and home != "file:/" else url


def with_home(url: str) -> str:
    return url.replace(_HOME, f"{Path.home().as_uri()}/", 1)
