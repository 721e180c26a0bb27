"""Whether this machine has NVIDIA's driver. `run` needs this, so it imports little."""

import ctypes
import sys


def lacks_driver() -> bool:
    """Return True where NVML is surely absent, so that its slow module need not be imported."""
    if sys.platform != "linux":
        return sys.platform == "darwin"
    try:
        ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return True
    return False


def gpus_here() -> str:
    """Describe this machine's GPUs and driver, as its `Machine` does."""
    if lacks_driver():
        return "no GPU"
    from envkit._inspect.machine import detect_machine

    return str(detect_machine())
