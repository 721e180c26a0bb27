"""The machine that envkit is running on."""

import ctypes
import platform
import sys

from envkit._machine.model import Machine, host_platform


def detect_machine() -> Machine:
    machine = Machine(platform=host_platform(), wsl="microsoft" in platform.release().lower())
    if sys.platform == "linux":
        try:
            ctypes.CDLL("libnvidia-ml.so.1")
        except OSError:  # no driver, as on a login node: spare it pynvml's slow import
            return machine
    from envkit._machine.nvml import with_driver_and_gpus

    return with_driver_and_gpus(machine)
