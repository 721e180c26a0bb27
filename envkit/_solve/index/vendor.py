"""Taking a maker's own packages, and no others, from that maker's index.

uv would take any package from an index that it is given. So envkit reads the maker's pages itself,
and shows uv only the wheels of that maker's packages. Each is then locked by its address and hash,
so that no installer of an export needs to be told of the index.
"""

import contextlib
import hashlib
import html
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import quote, urlsplit

from envkit._base.errors import EnvkitError
from envkit._base.files import write_file
from envkit._base.redact import redact
from envkit._base.settings.settings import Settings
from envkit._base.settings.vendor import SWITCH, mirror_in, uses_vendor_indexes
from envkit._base.text import text_or_empty
from envkit._base.versions import parse_version
from envkit._model.packages import PipPackage
from envkit._model.prebuilt import WheelHost
from envkit._model.releases import Release, VendorIndex
from envkit._solve.engines.engine import GO_ONLINE, Unsolvable
from envkit._solve.index.client import Client, HttpStatusError
from envkit._solve.index.pages import Link, links_in, read_page

_ABSENT = (403, 404)  # a bucket that may not be listed answers 403


def vendor_links(release: Release, settings: Settings) -> list[Link]:
    """Return the wheels that a release's maker offers of its own packages, for that build."""
    vendor = release.vendor
    assert vendor
    require_allowed(vendor, f"{release}+{release.build.local}")
    address = mirror_in(vendor.variable) or vendor.address
    saved = _saved_page(address, release.build.local, settings)
    if not settings.offline:
        links = _read_pages(release, vendor, address, settings)
        write_file(saved, page_of(links).encode())
    elif saved.exists():
        links = links_in(saved.read_text("utf-8"), "")
    else:
        raise EnvkitError(
            f"{release} is from {vendor.title}, which is not in the cache.", GO_ONLINE
        )
    return [replace(link, url=_on_mirror(link.url, vendor.address, address)) for link in links]


def require_allowed(vendor: VendorIndex, what: str) -> None:
    """Refuse to go on if the user has turned the makers' indexes off."""
    if not uses_vendor_indexes():
        raise EnvkitError(
            f"{what} is to be had only from {vendor.title}, which {SWITCH}=0 rules out.",
            f"Unset {SWITCH}. {vendor.variable} can name a mirror.",
            "package-unavailable",
        )


def _read_pages(
    release: Release, vendor: VendorIndex, address: str, settings: Settings
) -> list[Link]:
    def unusable(reason: str) -> EnvkitError:
        return EnvkitError(
            f"This build of {release} is on {vendor.title}, which cannot be used. {reason}",
            f"Set {vendor.variable} to the address of a mirror of it. With {SWITCH}=0, envkit "
            "looks for another build, on your own index and channels.",
            "package-unavailable",
        )

    try:
        client = Client(replace(settings.pip, index_url=address, no_index=False))
    except EnvkitError:
        raise unusable(f"{vendor.variable} is not an http or https address.") from None
    paths = (
        vendor.page.format(local=release.build.local, package=name) for name in vendor.packages
    )
    pages = dict.fromkeys(
        f"{client.index_url}/{path}" if path else client.index_url for path in paths
    )
    links: list[Link] = []
    with contextlib.closing(client):
        for page in pages:
            try:
                links += (link for link in read_page(client, page) if link.name in vendor.packages)
            except EnvkitError as error:
                # The framework's page comes first. A build need not have the other packages.
                if not (links and isinstance(error, HttpStatusError) and error.status in _ABSENT):
                    raise unusable(error.message) from None
            if not links:
                raise unusable(f"{page} lists no wheels of {vendor.packages[0]}.")
    return [link for link in links if not link.yanked]


def links_on_host(host: WheelHost, path: str, settings: Settings) -> list[Link]:
    """Return the wheels that a page on a maker's server lists, or the one that is at this path."""
    saved = _saved_page(host.in_use, path, settings)
    if settings.offline:
        links = links_in(text_or_empty(saved), "")
    elif links := _read_path(host, path, settings):
        write_file(saved, page_of(links).encode())
    return [replace(link, url=_on_mirror(link.url, host.address, host.in_use)) for link in links]


def _read_path(host: WheelHost, path: str, settings: Settings) -> list[Link]:
    pip = replace(settings.pip, index_url=host.in_use, no_index=False)
    with contextlib.closing(Client(pip)) as client:
        url = f"{client.index_url}/{quote(path)}"
        try:
            if not path.endswith(".whl"):
                return [link for link in read_page(client, url) if not link.yanked]
            client.download(url, {"Range": "bytes=0-0"}, io.BytesIO())
        except HttpStatusError as error:
            if error.status in _ABSENT:
                return []
            raise
    return links_in(f'<a href="{html.escape(url)}">', url)


def _saved_page(address: str, part: str | None, settings: Settings) -> Path:
    """Return where the links are kept for a run with `--offline`."""
    key = hashlib.sha256(f"{redact(address)} {part}".encode()).hexdigest()
    return settings.cache.vendor_pages / f"{key[:16]}.html"


def _on_mirror(url: str, makers_address: str, address: str) -> str:
    """Return a file's address on the mirror, with its login, if the mirror has the file.

    A caching proxy keeps the maker's own links, which name its host or a sibling of that.
    """
    file, mirror, maker = urlsplit(url), urlsplit(address), urlsplit(makers_address)
    name, _, domain = maker.netloc.partition(".")
    is_makers = fnmatch(file.netloc, f"{name}*.{domain}") and file.path.startswith(f"{maker.path}/")
    if is_makers and mirror != maker:
        return address.rstrip("/") + file.path.removeprefix(maker.path)
    is_same = (file.scheme, file.netloc) == (mirror.scheme, mirror.netloc.rpartition("@")[2])
    return file._replace(netloc=mirror.netloc).geturl() if is_same else url


def page_of(links: Iterable[Link]) -> str:
    """Return a page of these links, as `--find-links` takes it."""
    targets = (f"{link.url}#sha256={link.sha256}" if link.sha256 else link.url for link in links)
    return "".join(f'<a href="{html.escape(target)}">wheel</a>\n' for target in targets)


def resolve_from_vendor(
    links: Sequence[Link], resolve: Callable[[Sequence[str]], list[PipPackage]]
) -> list[PipPackage]:
    """Resolve so that each of the maker's packages is one of these wheels, if any of them will do.

    `resolve` takes further limits.
    """
    offered = {(link.name, link.version): link for link in links}

    def link_of(package: PipPackage) -> Link | None:
        version = None if package.url else parse_version(package.version)
        return offered.get((package.name, version)) if version else None

    def stray_in(packages: Iterable[PipPackage], name: str) -> PipPackage | None:
        strays = (package for package in packages if not (package.url or link_of(package)))
        return next((package for package in strays if package.name == name), None)

    packages, limits = resolve(()), list[str]()
    for name in dict.fromkeys(link.name for link in links):
        newest = max(link.version for link in links if link.name == name)
        tried, further = packages, [f"{name}<={newest.public}"]
        # The usual index may have the only wheel that suits, as of xformers for PyTorch 2.0.
        with contextlib.suppress(Unsolvable):
            while stray := stray_in(tried, name):
                further.append(f"{name}!={stray.version}")
                tried = resolve([*limits, *further])
            if tried is not packages:
                packages, limits = tried, [*limits, *further]
    return [
        replace(package, url=link.url, hashes=link.hashes)
        if (link := link_of(package))
        else package
        for package in packages
    ]
