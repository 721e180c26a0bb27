"""Taking over a wheel whose download has dropped, which uv would only ever start again.

uv unpacks a wheel as it arrives, which is the fastest way and leaves no bytes to go on from. So a
wheel is fetched as a file, with resumption, only once the connection has proved unreliable.
"""

import contextlib
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging import tags

from envkit._base.errors import EnvkitError
from envkit._base.files import file_digest
from envkit._base.prefix import python_folders, site_packages_of
from envkit._base.settings import uv as uv_settings
from envkit._base.settings.settings import Settings
from envkit._formats.origin import write_origin
from envkit._inspect.environment import inspect
from envkit._model.packages import PipPackage


class ResumedWheels:
    """The wheels for one environment that envkit has fetched itself, now or in an earlier build."""

    def __init__(self, prefix: Path, settings: Settings) -> None:
        self._prefix, self._settings = prefix, settings
        self._python = [*python_folders(prefix)]

    def in_place_of(self, package: PipPackage) -> PipPackage:
        """Return the package, at the address of its file in the cache if it has one."""
        for path in self._folder(package).glob("*"):
            # uv wants a file at an address to have every hash that it is given.
            if (digest := f"sha256:{file_digest(path)}") in package.hashes:
                return replace(package, url=path.as_uri(), hashes=(digest,))
        return package

    def fetch(self, package: PipPackage) -> None:
        """Put a package's wheel into the cache. If that fails, uv tries again and says why."""
        from envkit._solve.sources import fetch_file  # slow to import

        with contextlib.suppress(EnvkitError):
            if located := package if package.url else self._on_an_index(package):
                digests = {digest.removeprefix("sha256:") for digest in package.hashes}
                file = fetch_file(str(located.url), digests, self._settings)
                self._folder(package).mkdir(exist_ok=True)
                file.replace(self._folder(package) / located.filename)

    def restore_origins(self, packages: Sequence[PipPackage], root: Path) -> None:
        """Have the packages under a folder name their real source, and not the cache."""
        for package in packages:
            if any(self._folder(package).glob("*")):
                installed = inspect(self._prefix).packages_in(site_packages_of(root))
                write_origin(package, installed[package.name].metadata)

    def _folder(self, package: PipPackage) -> Path:
        key = hashlib.sha256(repr((self._python, package.hashes)).encode()).hexdigest()[:32]
        return self._settings.cache.sources / f"{key}.wheel"

    def _on_an_index(self, package: PipPackage) -> PipPackage | None:
        """Return the package at the address of the locked wheel that best suits this machine."""
        # These are slow to import.
        from envkit._solve.index.client import Client
        from envkit._solve.index.pages import installable, read_page

        pip, environment, links = self._settings.pip, inspect(self._prefix), []
        assert environment.python
        for index in (pip.index_url or uv_settings.default_index(), *pip.extra_index_urls):
            with (
                contextlib.suppress(EnvkitError),
                contextlib.closing(Client(replace(pip, index_url=index))) as client,
            ):
                links += read_page(client, f"{client.index_url}/{package.name}/")
        locked = (link for link in links if f"sha256:{link.sha256}" in package.hashes)
        usable = installable(locked, environment.python, environment.platform)
        for platform in (*tags.platform_tags(), "any"):
            for link in reversed(usable):
                if any(tag.platform == platform for tag in link.tags):
                    return replace(package, url=link.url)
        return None
