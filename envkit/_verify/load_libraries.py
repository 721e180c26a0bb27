"""Run by an environment's own Python: load each named library, and print those that fail."""

import ctypes
import sys

for name in sys.argv[1:]:
    try:
        ctypes.CDLL(name)
    except OSError as error:
        print("{}: {}".format(name, error))
