"""The platforms of `recipes/platforms.yaml`, under conda's names."""

import functools
import re

from packaging.version import Version

from envkit._base.files import RECIPES
from envkit._base.versions import with_latest_patch
from envkit._model.documents import Record, read_data

DEFAULT_PLATFORM = "linux-64"


class Platform(Record, frozen=True, kw_only=True):
    """An operating system and processor, as conda, pip and the loader each see it."""

    title: str
    markers: dict[str, str]
    library_file: str
    wheel_tags: str
    uv_target: str
    virtual_packages: dict[str, str]
    own_packages: tuple[str, ...] = ()
    has_cuda: bool = True
    drivers: str | None = None  # the platform whose driver numbers apply, if it is another
    image_platform: str | None = None  # as Docker names it
    micromamba: str | None = None  # the file that builds a container image, `#` and its SHA-256

    def takes_wheel(self, tag: str) -> bool:
        """Return whether a wheel with this platform tag can be installed here."""
        return tag == "any" or bool(re.fullmatch(self.wheel_tags, tag))

    def uv_target_with(self, glibc: str | None) -> str:
        """Return uv's name for the platform, with the newest glibc up to this that uv knows."""
        known = (17, 28, *range(31, 41))
        usable = [minor for minor in known if glibc and minor <= int(glibc.split(".")[1])]
        return (
            re.sub(r"(?<=_2_)\d+$", str(usable[-1]), self.uv_target) if usable else self.uv_target
        )

    def has_own(self, package: str) -> bool:
        """Return whether a package is one that exists only for this system."""
        return bool(re.fullmatch("|".join(self.own_packages), package))


@functools.cache
def platforms() -> dict[str, Platform]:
    """Return every platform that the data covers, by name."""
    return read_data(RECIPES / "platforms.yaml", dict[str, Platform])


def has_cuda(platform: str) -> bool:
    """Return False for a platform to which no NVIDIA GPU can be fitted."""
    return platform not in platforms() or platforms()[platform].has_cuda


def library_file(name: str, version: str, platform: str) -> str:
    """Return the name under which a CUDA library is loaded, such as `libcublas.so.11`."""
    pattern = platforms()[platform].library_file
    return pattern.format(name=name, version=version, digits=version.replace(".", ""))


def markers_for_minor(platform: str, python: Version) -> dict[str, str]:
    """Return the values of environment markers for the latest patch of a Python."""
    return marker_values(platform, str(with_latest_patch(python)))


def marker_values(platform: str, python: str | None = None, extra: str = "") -> dict[str, str]:
    """Return the values of environment markers on a platform. `python` is a full version."""
    values = {**(platforms()[platform].markers if platform in platforms() else {}), "extra": extra}
    if python:
        values |= {
            "python_version": ".".join(python.split(".")[:2]),
            "python_full_version": python,
            "implementation_version": python,
            "implementation_name": "cpython",
            "platform_python_implementation": "CPython",
        }
    return values
