"""Which release of TensorFlow somebody is about to build."""

import contextlib
import re
from pathlib import Path

from packaging.version import InvalidVersion, Version

from envkit._errors import EnvkitError
from envkit._prefix.installed import installed_distributions
from envkit._prefix.manifest import read_manifest
from envkit._recipes.catalog import Catalog
from envkit._recipes.model import Release
from envkit._source_build.needs import build_recipe, is_build_recipe
from envkit._text import read_text
from envkit._toolkit.versions import macro_version
from envkit._versions import minor_of

_HEADER = "tensorflow/core/public/version.h"
_MACROS = ("TF_MAJOR_VERSION", "TF_MINOR_VERSION", "TF_PATCH_VERSION")
_BZL = "tensorflow/tf_version.bzl"  # where later releases keep it


def release_to_build(
    catalog: Catalog, folder: Path, prefix: Path | None, platform: str
) -> Release | None:
    """That of the source around `folder`; or the environment's recipe; or what it has installed."""
    version = next(filter(None, map(_version_of_source, (folder, *folder.parents))), None)
    if not version and prefix:
        version = _version_of_recipe(catalog, prefix) or _installed_version(catalog, prefix)
    if not version:
        return None
    patches = [
        release
        for release in catalog.releases
        if (release.framework.name, release.platform) == ("tensorflow", platform)
        and release.minor == minor_of(version)
    ]
    exact = [release for release in patches if release.version == version]
    return next(reversed(exact or patches), None)


def _version_of_source(folder: Path) -> Version | None:
    bzl = read_text(folder / _BZL) if (folder / _BZL).is_file() else ""
    if match := re.search(r'^TF_VERSION = "(\d+(\.\d+)+)', bzl, re.MULTILINE):
        return Version(match[1])
    return macro_version([folder / _HEADER], _MACROS)


def _version_of_recipe(catalog: Catalog, prefix: Path) -> Version | None:
    manifest = read_manifest(prefix)
    if manifest and manifest.recipe and is_build_recipe(manifest.recipe):
        return build_recipe(catalog, manifest.recipe, "linux-64").release.version
    return None


def _installed_version(catalog: Catalog, prefix: Path) -> Version | None:
    with contextlib.suppress(EnvkitError, InvalidVersion):  # no Python, or an odd build
        installed = installed_distributions(prefix)
        for name in catalog.frameworks["tensorflow"].distributions:
            if name in installed:
                return Version(installed[name].version)
    return None
