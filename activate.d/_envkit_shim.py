"""Stand in for activation when Python is started without it, as by a notebook, an IDE or cron.

envkit.pth imports this file at every start, so it only waits here; the work is in
etc/envkit/prepare.py, and happens at the first import of a framework.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FRAMEWORKS = ("tensorflow", "jax", "torch")


class FirstImport:
    """An import finder that finds nothing."""

    def __init__(self):
        # type: () -> None
        self.waiting = True  # leaving sys.meta_path during an import would skip the next finder
        self.loader_path = os.environ.get("LD_LIBRARY_PATH", "")  # the loader reads it only once

    def find_spec(self, name, path=None, target=None):
        # type: (str, object, object) -> None
        if self.waiting and name in FRAMEWORKS:
            self.waiting = False
            try:
                if os.environ.get("ENVKIT_DISABLE", "") in ("", "0"):
                    load("prepare").prepare(load("layout"), name, self.loader_path)
            except Exception as error:
                sys.stderr.write("envkit: cannot prepare CUDA for %s: %s\n" % (name, error))


def load(name):
    # type: (str) -> Any
    """One of the scripts in etc/envkit, which is not on sys.path."""
    from importlib.machinery import SourceFileLoader

    # Not sys.prefix, which differs in a virtual environment stacked on this one.
    prefix = os.path.join(os.path.dirname(__file__), "../.." if os.name == "nt" else "../../..")
    module = type(sys)(name)
    module.__file__ = os.path.abspath(os.path.join(prefix, "etc", "envkit", name + ".py"))
    SourceFileLoader(name, module.__file__).exec_module(module)
    return module


sys.meta_path.insert(0, FirstImport())
