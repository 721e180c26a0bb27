"""py-rattler clients for the channels, each with its own login, proxy and mirrors.

A py-rattler client has one login for a host and one proxy for a scheme, so channels that differ in
either get separate clients. It copies a channel's address into its cache and into every record, so
it is given addresses with no secret in them, and separately where those lead.
"""

import json
import os
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import rattler

from envkit._base.redact import redact, split_login
from envkit._base.settings.conda import CondaSettings
from envkit._base.settings.network import environment, proxy_variables

# py-rattler 0.26 takes a plain string.
NO_BUILD: Any = getattr(rattler, "BuildString", str)("0")
_VARIABLES_LOCK = threading.Lock()


@dataclass(frozen=True)
class _Access:
    """What channels must have in common to share a client."""

    logins: frozenset[tuple[str, str]]  # each host's `user:password`
    proxy: str | None  # None leaves it to the proxy variables, and "" is a direct connection
    mirrors: tuple[str, ...]  # where the channel really is, token and all, if that differs


class Network:
    """The clients for one request to the worker."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._request, self._conda = request, CondaSettings(values=request["condarc"])
        self._access: dict[str, _Access] = {}  # by the channel's public address
        self._clients: dict[_Access, rattler.Client] = {}

    def sources(self) -> tuple[list[Any], rattler.Gateway]:
        """Return the channels to solve with or search, and the gateway to do it through."""
        channels = list(dict.fromkeys(map(self._add, self._request["channels"])))
        action: Any = "force-cache-only" if self._request["offline"] else "cache-or-fetch"
        gateways = {
            access: rattler.Gateway(
                cache_dir=self._request["index_cache"],
                default_config=rattler.SourceConfig(cache_action=action),
                client=self._client(access),
            )
            for access in set(self._access.values())
        }
        main = self._access[channels[0]]
        return [
            channel if access == main else _SeparateChannel(channel, gateways[access])
            for channel, access in self._access.items()
        ], gateways[main]

    def package_clients(self, urls: list[str]) -> dict[str, rattler.Client]:
        """Return the client for each package's URL."""
        named = [*self._request["channels"], *self._conda.values.get("channels", ())]
        for channel in {redact(url).rsplit("/", 2)[0] for url in urls}:
            # A lock may use a channel that only .condarc knows how to log in to.
            parts = urlsplit(channel).path.split("/")
            endings = ["/".join(parts[start:]) for start in range(1, len(parts))]
            candidates = [name for name in (*named, *endings) if name]
            self._add(next((name for name in candidates if self._public(name) == channel), channel))
        return {url: self.from_byte(url, 0) for url in urls}

    def from_byte(self, url: str, start: int) -> rattler.Client:
        """Return a client that asks for a package from this byte on, after `package_clients`."""
        access = self._access[_public(redact(url).rsplit("/", 2)[0])]
        headers = {"Range": f"bytes={start}-"}
        return self._new_client(access, headers) if start else self._client(access)

    def _public(self, channel: str) -> str:
        return _public(self._conda.channel_addresses(channel)[0])

    def _add(self, channel: str) -> str:
        """Record how to reach a channel, and return its public address."""
        addresses = self._conda.channel_addresses(channel)
        self._check_allowed(addresses)
        public = _public(addresses[0])
        if public in self._access:
            return public
        proxy = self._conda.host_proxy(public)
        logins: dict[str, str] = {}
        targets = []
        for url, login in map(split_login, addresses):
            url = url if "://" in url else _public(url)
            host = urlsplit(url).hostname or ""
            # A fallback mirror is skipped if this client would give it another's login or proxy.
            if self._conda.host_proxy(url) == proxy and logins.setdefault(host, login) == login:
                targets.append(url)
        self._access[public] = _Access(
            logins=frozenset((host, login) for host, login in logins.items() if login),
            proxy=proxy,
            mirrors=() if targets == [public] else tuple(targets),
        )
        return public

    def _check_allowed(self, addresses: list[str]) -> None:
        denied, allowed = (
            set(map(_public, self._conda.listed_addresses(key)))
            for key in ("denylist_channels", "allowlist_channels")
        )
        for address in map(_public, addresses):
            if address in denied:
                raise PermissionError(f"{address} is in conda's `denylist_channels`.")
            if allowed and address not in allowed:
                raise PermissionError(f"{address} is not in conda's `allowlist_channels`.")

    def _client(self, access: _Access) -> rattler.Client:
        if access not in self._clients:
            self._clients[access] = self._new_client(access, {})
        return self._clients[access]

    def _new_client(self, access: _Access, headers: dict[str, str]) -> rattler.Client:
        lines = [f"tls-no-verify = {json.dumps(not self._conda.verifies_tls)}", "[mirrors]"]
        lines += [
            f"{json.dumps(channel)} = {json.dumps(access.mirrors)}"
            for channel in self._access
            if access.mirrors and self._access[channel] == access
        ]
        logins = {}
        for host, login in access.logins:
            name, _, password = map(unquote, login.partition(":"))
            logins[host] = {"BasicHTTP": {"username": name, "password": password}}
        variables = {}
        if access.proxy is not None:
            bypassed = "" if access.proxy else "*"
            variables = proxy_variables(dict.fromkeys(("http", "https", "all"), access.proxy))
            variables |= proxy_variables({"no": bypassed})
        with tempfile.TemporaryDirectory() as folder:  # the client reads all this only once
            if logins:
                variables["RATTLER_AUTH_FILE"] = os.path.join(folder, "logins.json")
                Path(variables["RATTLER_AUTH_FILE"]).write_text(json.dumps(logins), "utf-8")
            config = rattler.Config.from_toml("\n".join(lines))
            with _VARIABLES_LOCK, environment(variables):
                return rattler.Client.from_config(config, headers=headers)


class _SeparateChannel:
    """A channel that is read through a gateway of its own, as a py-rattler `RepoDataSource`."""

    def __init__(self, address: str, gateway: rattler.Gateway) -> None:
        self._address, self._gateway = address, gateway

    async def fetch_package_records(self, platform: Any, name: Any) -> list[rattler.RepoDataRecord]:
        specs = [name.normalized]
        found = await self._gateway.query([self._address], [platform], specs, recursive=False)
        return [record for records in found for record in records]

    def package_names(self, platform: Any) -> list[str]:
        return []  # asked only for specs with a pattern for a name, which envkit has none of


def _public(address: str) -> str:
    """Return a channel's URL without secrets. A bare name gets py-rattler's default host."""
    return rattler.Channel(redact(address)).base_url.rstrip("/")
