"""Addresses as a lock holds them, with nothing of one machine, and as each person has them."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from envkit._base.errors import UsageError
from envkit._base.files import local_path, relative_path
from envkit._base.redact import redact, split_login
from envkit._base.settings.settings import DEFAULT_CHANNEL, Settings
from envkit._base.settings.vendor import mirror_in
from envkit._formats.export.names import address_of, is_conda_forge
from envkit._model.extensions import extension_data
from envkit._model.packages import CondaPackage, Lock, PipPackage
from envkit._model.stack import Stack

_FILE_ADDRESS = re.compile(r"file:///[^\s#@\[]*")
_RELATIVE = re.compile(r"(?P<lead>(git\+)?)(?P<path>\.\.?(/[^#@]*)?)(?P<rest>([#@].*)?)")


def relative_to(root: Path, text: str) -> str:
    """Return a text with its `file:` addresses as paths from the project, and no credentials."""

    def relative(found: re.Match[str]) -> str:
        path = quote(relative_path(local_path(found[0]) or "", root))
        return "./" if path == "." else path if path.startswith("../") else f"./{path}"

    return _FILE_ADDRESS.sub(relative, redact(text))


def absolute(root: Path, location: str) -> str:
    if not (found := _RELATIVE.fullmatch(location)):
        return location
    path = Path(os.path.abspath(root / unquote(found["path"])))
    return f"{found['lead']}{path.as_uri()}{found['rest']}"


def made_public(lock: Lock, stack: Stack, settings: Settings) -> Lock:
    """Return a lock with the public address of each channel and maker, in place of a mirror's."""

    def public(package: CondaPackage) -> CondaPackage:
        address = address_of(package)
        is_usual = is_conda_forge(address, settings)
        return _moved(package, _public(DEFAULT_CHANNEL if is_usual else _last_part(address)))

    pip = (replace(wheel, url=_makers_address(wheel, stack)) for wheel in lock.pip)
    return replace(lock, conda=tuple(map(public, lock.conda)), pip=tuple(pip))


def made_own(lock: Lock, settings: Settings, listed: Iterable[str]) -> Lock:
    """Return a lock with this user's channels, and the logins of the `listed` addresses.

    Only a channel's name is taken from the lock, since a file never chooses where that is.
    """
    firsts = [settings.conda.channel_addresses(name)[0] for name in settings.channels]
    addresses = [redact(first) if "://" in first else _public(first) for first in firsts]
    channels = {_last_part(address): address for address in addresses[1:]}
    channels[DEFAULT_CHANNEL] = addresses[0]
    if lacking := sorted({_last_part(address_of(conda)) for conda in lock.conda} - {*channels}):
        raise UsageError(
            f"The lock has packages of the channel {lacking[0]}, and a file never chooses where "
            "packages come from.",
            "Name that channel, or its address, with `envkit sync --channel`.",
        )
    logins = {urlsplit(bare).netloc: login for bare, login in map(split_login, listed) if login}

    def with_login(wheel: PipPackage) -> PipPackage:
        login = logins.get(urlsplit(wheel.url or "").netloc)
        return (
            replace(wheel, url=str(wheel.url).replace("://", f"://{login}@", 1)) if login else wheel
        )

    conda = (_moved(package, channels[_last_part(address_of(package))]) for package in lock.conda)
    return replace(lock, conda=tuple(conda), pip=tuple(map(with_login, lock.pip)))


def _public(channel: str) -> str:
    from rattler import Channel  # slow to import

    return str(Channel(channel).base_url).rstrip("/")


def _last_part(address: str) -> str:
    return address.rstrip("/").rpartition("/")[2]


def _moved(package: CondaPackage, channel: str) -> CondaPackage:
    subdir, file = redact(package.url).rsplit("/", 2)[1:]
    return CondaPackage({**package.record, "url": f"{channel}/{subdir}/{file}", "channel": channel})


def _makers_address(wheel: PipPackage, stack: Stack) -> str | None:
    if not wheel.url:
        return None
    url, prebuilt = redact(wheel.url), extension_data().about(wheel.name).wheels
    if prebuilt and url.startswith(f"{(mirror := redact(prebuilt.host.in_use))}/"):
        return prebuilt.host.address + url.removeprefix(mirror)
    for release in stack.releases:
        vendor = release.vendor
        if vendor and wheel.name in vendor.packages and (own := mirror_in(vendor.variable)):
            own = redact(own).rstrip("/")
            below = f"/{release.build.local}/{_last_part(url)}"
            if urlsplit(url).netloc == urlsplit(own).netloc:
                return vendor.address + (url.removeprefix(own) if url.startswith(own) else below)
    return url
