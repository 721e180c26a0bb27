"""What an export calls its files and its channels."""

from collections.abc import Iterable
from pathlib import Path

from envkit._base.redact import redact
from envkit._base.settings.settings import DEFAULT_CHANNEL, Settings
from envkit._model.packages import CondaPackage

MAIN_FILE = "environment.yml"
# The end of a conda package's address, with a group for each field of its record that it tells.
CONDA_FILE = (
    r"(?P<subdir>[\w-]+)/(?P<fn>(?P<name>\w[\w.-]*)-(?P<version>[\w.+!%]+)"
    r"-(?P<build>[\w.+%]+)\.(conda|tar\.bz2))"
)

_HOME = "file://${HOME}/"  # conda and mamba expand it


def environment_file(platform: str) -> str:
    return f"environment.{platform}.yml"


def conda_lock(platform: str) -> str:
    return f"conda-{platform}.lock"


def pip_lock(platform: str) -> str:
    return f"pip-{platform}.lock"


def pylock(platform: str) -> str:
    return f"pylock.{platform}.toml"


def pip_unhashed(platform: str) -> str:
    """Name the file of requirements without hashes, which pip will not mix with hashed ones."""
    return f"pip-{platform}.unhashed.txt"


def pip_extensions(platform: str) -> str:
    """Name the file of the packages that can be built only once the others are installed."""
    return f"pip-{platform}.extensions.txt"


def address_of(package: CondaPackage) -> str:
    """Return the address of a package's channel, without credentials."""
    return redact(package.url).rsplit("/", 2)[0]


def is_conda_forge(address: str, settings: Settings) -> bool:
    mirrors = map(redact, settings.conda.channel_addresses(DEFAULT_CHANNEL))
    return address.endswith(f"/{DEFAULT_CHANNEL}") or address in mirrors


def channels_of(packages: Iterable[CondaPackage], settings: Settings) -> list[str]:
    """Return the packages' channels, with conda-forge last so that it hides no other's builds."""
    addresses = sorted(set(map(address_of, packages)))
    others = [address for address in addresses if not is_conda_forge(address, settings)]
    return others if others == addresses else [*others, DEFAULT_CHANNEL]


def without_home(url: str) -> str:
    home = f"{Path.home().as_uri().rstrip('/')}/"
    return url.replace(home, _HOME, 1) if url.startswith(home) and home != "file:/" else url


def with_home(url: str) -> str:
    return url.replace(_HOME, f"{Path.home().as_uri()}/", 1)


def from_own_mirror(package: CondaPackage, settings: Settings) -> CondaPackage:
    """Point a conda-forge package at the user's mirror, as the exporter's may be out of reach."""
    own, theirs = settings.conda.channel_addresses(DEFAULT_CHANNEL)[0], address_of(package)
    if "://" not in own or not is_conda_forge(theirs, settings):
        return package
    return CondaPackage({**package.record, "url": package.url.replace(theirs, redact(own), 1)})
