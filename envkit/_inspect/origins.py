"""Where an installed package came from, if that was not an index."""

import json
from dataclasses import replace
from pathlib import Path

from packaging.direct_url import DirectUrl, DirectUrlValidationError

from envkit._base.text import read_text, text_or_empty
from envkit._model.packages import PipPackage


def with_origin(package: PipPackage, metadata: Path) -> PipPackage:
    """Return the package with the origin that its installer recorded, if that was not an index."""
    try:
        origin = DirectUrl.from_dict(json.loads(text_or_empty(metadata / "direct_url.json")))
    except (ValueError, DirectUrlValidationError):
        return package
    url = origin.url
    if vcs := origin.vcs_info:
        url = f"{vcs.vcs}+{url}@{vcs.commit_id}"
    if origin.subdirectory:
        url += f"#subdirectory={origin.subdirectory}"
    return replace(package, url=url, editable=bool(origin.dir_info and origin.dir_info.editable))


def developed_packages(site_packages: Path) -> list[PipPackage]:
    """Return the packages of `setup.py develop`, which `pip install -e` ran until 2022."""
    packages = []
    for link in sorted(site_packages.glob("*.egg-link")):
        folder = Path(*read_text(link).splitlines()[:2])
        url = (site_packages / folder).resolve().as_uri()
        packages.append(PipPackage(name=link.stem.lower(), version=None, url=url, editable=True))
    return packages
