"""Holding a lock to the hashes that a project pins.

The installers check the bytes that they install. This finds the files for them to take, and refuses
a package that has none before anything is installed.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from packaging import tags
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.files import file_digest, local_path
from envkit._base.redact import redact
from envkit._base.settings.settings import Settings
from envkit._base.versions import with_latest_patch
from envkit._model.hashes import HashMismatch, HashPins
from envkit._model.packages import PipPackage, file_name
from envkit._model.solution import Solution
from envkit._solve.engines.uv import Uv
from envkit._solve.sources import fetch_unless_cached


def with_pinned_hashes(solution: Solution, settings: Settings) -> Solution:
    """Return the solution with each pinned package held to its pins, or refuse it."""
    lock, python = solution.lock, solution.stack.python
    pins = solution.spec.hash_pins.on(lock.platform, python)
    held, mismatches = [], []
    for package in lock.pip:
        own = pins.covering(package)
        if package.pinned_hashes or not (own and _is_a_file(package)):
            held.append(package)
            continue
        others = _other_listings(package, python, lock.platform, settings)
        try:
            held.append(_held_to(own, package, others, settings))
        except HashMismatch as mismatch:
            mismatches.append(mismatch.message)
    if mismatches:
        raise HashMismatch("\n".join(mismatches))
    for_pip = tuple(_for_pip(pins, settings)) if lock.left_to_pip else ()
    return replace(solution, lock=replace(lock, pip=tuple(held), pinned_for_pip=for_pip))


def check_source(package: PipPackage, pins: HashPins, settings: Settings) -> None:
    """Refuse a source archive that is about to be run, if the project pins other hashes for it."""
    if (own := pins.covering(package)) and _is_a_file(package):
        _first_pinned(own, package, [*filter(None, [package.url or package.sdist])], settings)


def _is_a_file(package: PipPackage) -> bool:
    """Return False for a repository or a folder, which has no hash."""
    path = local_path(package.url)
    return not ((package.url or "").startswith("git+") or (path and path.is_dir()))


def _held_to(
    pins: HashPins, package: PipPackage, others: Iterable[PipPackage], settings: Settings
) -> PipPackage:
    """Return the package with its pins, and with its file if that has to be named."""
    if package.url:
        package = replace(package, files={package.url: _sha256_of(package)})
    listed = pins.listed_files(package)
    if listed and len(listed) == len(package.files) and not package.source_only:
        return _with_hashes(package, package.hashes if package.url else pins.accepted)
    files = {**package.files}
    for listing in () if listed or package.url else others:
        files |= listing.files
    listed = pins.listed_files(replace(package, files=files))
    # The index's word is taken only for a wheel, whose installation is part of the transaction.
    best = _best_first(listed or files)
    if listed and _is_wheel(best[0]):
        url, digest = best[0], f"sha256:{files[best[0]]}"
    else:
        url, digest = _first_pinned(pins, package, best, settings)
    if package.url:  # uv wants a file at an address to have every hash that it is given
        return _with_hashes(package, [digest])
    is_source = not _is_wheel(url)
    package = replace(package, pinned_file=(url, digest), source_only=is_source)
    package = replace(package, sdist=url) if is_source else replace(package, build_need=None)
    return _with_hashes(package, [*pins.accepted, digest])


def _with_hashes(package: PipPackage, hashes: Iterable[str]) -> PipPackage:
    """Keep the SHA-256 hashes, which every installer and every export can take."""
    kept = tuple(sorted({digest for digest in hashes if digest.startswith("sha256:")}))
    return replace(package, hashes=kept, pinned_hashes=kept)


def _sha256_of(package: PipPackage) -> str | None:
    return package.hashes[0].removeprefix("sha256:") if package.hashes else None


def _first_pinned(
    pins: HashPins, package: PipPackage, urls: Iterable[str], settings: Settings
) -> tuple[str, str]:
    """Download files until one is pinned, and return its address and its SHA-256."""

    def hashes_of(file: Path) -> list[str]:
        return [f"{algorithm}:{file_digest(file, algorithm)}" for algorithm in pins.algorithms]

    places = " and ".join(dict.fromkeys(str(pin.place) for pin in pins.entries))
    what = f"{package.name} {package.version or ''}".strip() or redact(str(package.url))
    lines = [f"Hash mismatch for {what}: no file that suits has a hash pinned in {places}."]
    for url in urls:
        file = fetch_unless_cached(url, lambda copy: pins.accepts(hashes_of(copy)), settings)
        if pins.accepts(hashes := hashes_of(file)):
            return url, f"sha256:{file_digest(file)}"
        lines.append(f"  {redact(url)} has {', '.join(hashes)}")
    raise HashMismatch("\n".join(lines))


def _other_listings(
    package: PipPackage, python: Version, platform: str, settings: Settings
) -> Iterator[PipPackage]:
    """Yield a release as each index lists it today. uv had only one, and perhaps as of a day."""
    pip = settings.pip
    sources = [
        replace(pip, index_url=index, extra_index_urls=(), find_links=())
        for index in (pip.index_url, *pip.extra_index_urls)
    ]
    sources += (replace(pip, no_index=True, find_links=(links,)) for links in pip.find_links)
    for source in sources:
        with contextlib.suppress(EnvkitError):  # it lacks the release
            uv = Uv(replace(settings, pip=source))
            yield uv.look_up(package, with_latest_patch(python), platform)


def _is_wheel(url: str) -> bool:
    return file_name(url).endswith(".whl")


def _best_first(urls: Iterable[str]) -> list[str]:
    """Sort files that all suit as an installer would: the most specific wheel first."""
    ranks = {platform: -rank for rank, platform in enumerate(tags.platform_tags())}

    def merit(url: str) -> tuple[object, ...]:
        try:
            *_, build, wheel_tags = parse_wheel_filename(file_name(url))
        except ValueError:  # a source
            return ()
        fit = max((tag.abi != "none", ranks.get(tag.platform, -len(ranks))) for tag in wheel_tags)
        return fit, build

    return sorted(urls, key=merit, reverse=True)


def _for_pip(pins: HashPins, settings: Settings) -> Iterator[PipPackage]:
    """Yield each pinned package, for a Python on which only its own pip chooses the versions."""
    for pin in pins.entries:
        if pin.url:
            check_source(PipPackage(name=pin.name, version=None, url=pin.url), pins, settings)
            continue
        package = PipPackage(name=pin.name, version=str(pin.version))
        own = pins.covering(package) or HashPins((pin,))
        if not own.accepted:
            raise HashMismatch(f"The project's files pin different hashes for {pin}.")
        is_exact = pin.version and "*" not in str(pin.specifier)
        version = package.version if is_exact else None
        yield replace(package, version=version, pinned_hashes=tuple(own.accepted))
