"""Where an installed package came from, if that was not an index."""

import json
from dataclasses import replace
from pathlib import Path

from packaging.direct_url import DirectUrl, DirectUrlValidationError

from envkit._base.files import local_path
from envkit._base.prefix import PINNED_HASHES
from envkit._base.text import read_text, text_or_empty
from envkit._inspect.checkouts import address_of_checkout
from envkit._inspect.environment import InstalledPackage
from envkit._model.packages import PipPackage


def origin_of(installed: InstalledPackage) -> PipPackage:
    """Return a package as a lock has it, with its recorded address and pinned hashes, if any."""
    package = PipPackage(
        name=installed.name,
        version=installed.stated_version,
        pinned_hashes=pinned_hashes_in(installed.metadata),
    )
    if not (origin := _direct_url(installed.metadata)):
        return package
    url = origin.url
    if origin.dir_info and url.startswith("file:///") and (folder := local_path(url)):
        # Installers differ in which characters they escape.
        url = address_of_checkout(folder) or folder.absolute().as_uri()
    if vcs := origin.vcs_info:
        url = f"{vcs.vcs}+{url}@{vcs.commit_id}"
    if origin.subdirectory:
        url += f"#subdirectory={origin.subdirectory}"
    return replace(package, url=url, editable=bool(origin.dir_info and origin.dir_info.editable))


def editable_folder(metadata: Path) -> Path | None:
    """Return the folder that holds a package's code, if it is editable."""
    origin = _direct_url(metadata)
    folder = origin and origin.dir_info and origin.dir_info.editable and local_path(origin.url)
    return folder.resolve() if folder else None


def _direct_url(metadata: Path) -> DirectUrl | None:
    try:
        return DirectUrl.from_dict(json.loads(text_or_empty(metadata / "direct_url.json")))
    except (ValueError, DirectUrlValidationError):
        return None


def pinned_hashes_in(metadata: Path) -> tuple[str, ...]:
    """Return the project's hashes against which a package was checked when it was installed."""
    return tuple(text_or_empty(metadata / PINNED_HASHES).split())


def developed_packages(site_packages: Path) -> list[PipPackage]:
    """Return the packages of `setup.py develop`, which `pip install -e` ran until 2022."""
    packages = []
    for link in sorted(site_packages.glob("*.egg-link")):
        folder = site_packages.joinpath(*read_text(link).splitlines()[:2]).resolve()
        url = address_of_checkout(folder) or folder.as_uri()
        packages.append(PipPackage(name=link.stem.lower(), version=None, url=url, editable=True))
    return packages
