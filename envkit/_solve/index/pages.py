"""The files that a package index lists."""

import contextlib
import functools
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urldefrag, urljoin

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import BuildTag, canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.redact import redact
from envkit._base.settings.settings import Settings
from envkit._model.packages import file_name
from envkit._model.platforms import platforms
from envkit._solve.index.client import Client

_ACCEPT = (
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, "
    "text/html;q=0.1"
)
_CHECK_INDEX = "Check that pip's index-url names a simple index that carries this project."


@dataclass(frozen=True, kw_only=True)
class Link:
    """A wheel that a project's page lists. Where sources are asked for, those have no tags."""

    name: str
    filename: str
    url: str
    sha256: str | None
    version: Version
    build: BuildTag
    tags: frozenset[Tag]
    yanked: bool
    uploaded: date | None

    @property
    def is_final(self) -> bool:
        return not (self.yanked or self.version.is_prerelease or self.version.local)

    @property
    def hashes(self) -> tuple[str, ...]:
        """Its hash as a lock has it, if the page gives one."""
        return (f"sha256:{self.sha256}",) if self.sha256 else ()

    def fits(self, platform: str) -> bool:
        return any(platforms()[platform].takes_wheel(tag.platform) for tag in self.tags)

    def runs_on(self, python: Version) -> bool:
        accepted = _interpreters_and_abis(python.major, python.minor)
        return any((tag.interpreter, tag.abi) in accepted for tag in self.tags)


@functools.cache
def _interpreters_and_abis(major: int, minor: int) -> set[tuple[str, str]]:
    """Return those of the wheels that a CPython can install, on whichever platform."""
    interpreter = f"cp{major}{minor}"
    abis = [f"{interpreter}mu"] if major == 2 else [interpreter, f"{interpreter}m"]
    known = (
        *cpython_tags((major, minor), abis, ["any"]),
        *compatible_tags((major, minor), interpreter, ["any"]),
    )
    return {(tag.interpreter, tag.abi) for tag in known}


class Index:
    """A package index with the simple API. Each project's page is read once."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._links = functools.cache(self._read_page)

    def releases(self, project: str, platform: str) -> dict[Version, list[Link]]:
        """Return the unyanked wheels of each final version, with the latest rebuild last."""
        if not _wheels(self._links(project)):
            # A sign-in page would otherwise read as the withdrawal of every release.
            raise EnvkitError(f"{redact(self._page(project))} lists no wheels.", _CHECK_INDEX)
        found: dict[Version, list[Link]] = {}
        for link in sorted(self._links(project), key=lambda link: (link.build, link.filename)):
            if link.is_final and link.fits(platform):
                found.setdefault(link.version, []).append(link)
        return found

    def one_file_each(self, project: str, platform: str) -> dict[Version, Link]:
        """Return each final version's first wheel, or else its source, the oldest version first."""
        links = (link for link in self._links(project) if link.is_final)
        usable = (link for link in links if link.fits(platform) or not link.tags)
        found: dict[Version, Link] = {}
        for link in sorted(
            usable, key=lambda link: (link.version, not link.tags, str(link.uploaded))
        ):
            found.setdefault(link.version, link)
        return found

    def _page(self, project: str) -> str:
        return f"{self.client.index_url}/{canonicalize_name(project)}/"

    def _read_page(self, project: str) -> list[Link]:
        return _files_on(self.client, self._page(project))


@contextlib.contextmanager
def open_index(settings: Settings) -> Iterator[Index | None]:
    """Yield the index to search, unless the user's settings rule that out or name a folder."""
    is_folder = (settings.pip.index_url or "").startswith("file:")
    if settings.offline or settings.pip.no_index or is_folder:
        yield None
        return
    with contextlib.closing(Client(settings.pip)) as client:
        yield Index(client)


def read_page(client: Client, url: str) -> list[Link]:
    """Return the wheels on a project's page, or on any page of links."""
    return _wheels(_files_on(client, url))


def _files_on(client: Client, url: str) -> list[Link]:
    body = io.BytesIO()
    reply = client.download(url, {"Accept": _ACCEPT}, body)
    text = body.getvalue().decode(errors="replace")
    try:
        is_json = "json" in reply.headers.get("Content-Type", "")
        return _links(json.loads(text)["files"] if is_json else _Anchors(text).entries, reply.url)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise EnvkitError(f"{redact(url)} is not a project page.", _CHECK_INDEX) from None


def links_in(html: str, page: str) -> list[Link]:
    """Return the wheels in the HTML of a page."""
    return _wheels(_links(_Anchors(html).entries, page))


def _wheels(links: Iterable[Link]) -> list[Link]:
    return [link for link in links if link.tags]


def _links(entries: Iterable[dict[str, Any]], page: str) -> list[Link]:
    return [link for entry in entries if (link := _link(entry, page))]


def installable(links: Iterable[Link], python: Version, platform: str) -> list[Link]:
    """Return the wheels for that Python and platform, with the latest rebuild of each last."""
    suiting = (link for link in links if link.runs_on(python) and link.fits(platform))
    return sorted(suiting, key=lambda link: link.build)


def pythons(links: Iterable[Link]) -> tuple[Version, ...]:
    """Return the CPython versions that have a wheel, not counting free-threaded builds."""
    found = {
        Version(f"{match[1]}.{match[2]}")
        for link in links
        for tag in link.tags
        if (match := re.fullmatch(r"cp(\d)(\d+)", tag.interpreter)) and not tag.abi.endswith("t")
    }
    return tuple(sorted(found))


def _link(entry: dict[str, Any], page: str) -> Link | None:
    try:
        if entry["filename"].endswith(".whl"):
            name, version, build, tags = parse_wheel_filename(entry["filename"])
        else:
            (name, version), build, tags = parse_sdist_filename(entry["filename"]), (), frozenset()
    except ValueError:
        return None
    uploaded = entry.get("upload-time")
    url, fragment = urldefrag(urljoin(page, entry["url"]))
    digest = re.fullmatch("sha256=([0-9a-f]{64})", fragment)
    return Link(
        name=name,
        filename=entry["filename"],
        url=url,
        sha256=digest[1] if digest else entry.get("hashes", {}).get("sha256"),
        version=version,
        build=build,
        tags=tags,
        yanked=bool(entry.get("yanked")),
        uploaded=date.fromisoformat(uploaded[:10]) if uploaded else None,
    )


class _Anchors(HTMLParser):
    """An HTML page's files, in the shape that a JSON page gives them."""

    def __init__(self, page: str) -> None:
        super().__init__()
        self.entries: list[dict[str, Any]] = []
        self._base = ""
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        href = attributes.get("href")
        if href and tag == "base":
            self._base = href
        elif href and tag == "a":
            self.entries.append(
                {
                    "filename": file_name(href),
                    "url": urljoin(self._base, href) if self._base else href,
                    "yanked": "data-yanked" in attributes,
                    "upload-time": attributes.get("data-upload-time"),
                }
            )
