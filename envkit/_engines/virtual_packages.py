"""What the solver may assume of the target system."""

import platform

from envkit._machine.model import host_platform

# For a machine that is not this one: the oldest glibc that current wheels support.
PORTABLE_GLIBC = "2.28"


def virtual_packages(target: str, *, portable: bool = False) -> dict[str, str]:
    # envkit checks the driver itself, and must solve on machines that have none.
    packages = {"__cuda": "99"}
    if target == "win-64":
        return packages | {"__win": "10"}
    if target == "osx-64":
        return packages | {"__unix": "0", "__osx": "10.13"}
    library, version = platform.libc_ver()
    is_local = target == host_platform() and library == "glibc" and not portable
    glibc = version if is_local else PORTABLE_GLIBC
    return packages | {"__unix": "0", "__linux": "4.18", "__glibc": glibc}
