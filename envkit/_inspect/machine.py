"""The machine that envkit is running on."""

import ctypes
import functools
import os
import platform
import re
import sys
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envkit._base.host import host_platform
from envkit._inspect.driver import lacks_driver
from envkit._model.machine import Machine

_DRIVER_LIBRARY = re.compile(r"libcuda\.so\.(\d{3,}(?:\.\d+){1,2})")
_CU_INIT = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cuInit(0))"
_CU_INIT_SECONDS = 60
_STARTED = (0, 100)  # success, and no visible device
_INIT_ERRORS = {
    803: "it does not support that kernel driver",
    804: "forward compatibility is for data-centre GPUs only",
}


def detect_machine() -> Machine:
    """Return this machine's platform, driver and visible GPUs."""
    machine = Machine(platform=host_platform(), wsl="microsoft" in platform.release().lower())
    if lacks_driver():
        return machine
    from envkit._inspect.nvml import with_driver_and_gpus

    machine = with_driver_and_gpus(machine)
    library = _loaded_libcuda() if machine.driver and sys.platform == "linux" else None
    return with_libcuda(machine, library) if library else machine


def with_libcuda(machine: Machine, library: Path) -> Machine:
    """Return the machine as seen by a program that loads this real file as libcuda.

    NVML knows only the kernel driver. A forward-compatibility package has a later libcuda, which
    names its version as the driver's own does, and which alone can say whether it runs here.
    """
    if not machine.driver or machine.wsl:
        return machine
    notes = tuple(note for note in machine.notes if note != machine.driver_fault)
    machine = replace(machine, compat_driver=None, driver_fault=None, notes=notes)
    named = _DRIVER_LIBRARY.fullmatch(library.name)
    if not (named and machine.driver) or Version(named[1]) == Version(machine.driver):
        return machine
    status = _cu_init(library)
    if status in _STARTED:
        return replace(machine, compat_driver=named[1])
    if status not in _INIT_ERRORS:
        return machine
    fault = (
        f"{library} is loaded in place of the library of driver {machine.driver}, and cannot "
        f"start: {_INIT_ERRORS[status]} (CUDA error {status})."
    )
    return replace(machine, driver_fault=fault, notes=(*notes, fault))


def _loaded_libcuda() -> Path | None:
    """Return the file that the loader takes for libcuda.so.1."""
    try:
        ctypes.CDLL("libcuda.so.1")
        maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
    except OSError:
        return None
    found = re.search(r" (/.*/libcuda\.so[.\d]*)$", maps, re.MULTILINE)
    return Path(found[1]) if found else None


@functools.cache
def _cu_init(library: Path) -> int | None:
    """Return the status of cuInit, called in a child process since it can hang or crash."""
    from envkit._base.processes import started

    with started([sys.executable, "-I", "-c", _CU_INIT, library]) as child:
        answer = child.wait().stdout.strip() if child.ends_within(_CU_INIT_SECONDS) else ""
    return int(answer) if answer.isdecimal() else None
