"""Sending envkit a signal at an exact point of its work, and seeing what survives."""

import contextlib
import itertools
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import pytest

import envkit

# Ctrl-C takes the same path through envkit as SIGTERM.
SIGNALS = [pytest.param(signal.SIGINT, marks=pytest.mark.slow), signal.SIGTERM, signal.SIGKILL]


def run_until(arguments, number, count, event, text):
    """Run a command in a child, which signals itself before the nth audit event with that text."""

    def child():
        seen = itertools.count(1)

        def watch(name, details):
            if name == event and text in repr(details) and next(seen) == count:
                os.kill(os.getpid(), number)

        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
        sys.addaudithook(watch)
        os._exit(envkit.main([*map(str, arguments)]))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode


def status_after(number):
    return -number if number == signal.SIGKILL else 128 + number


def living_in_group(group):
    """`killpg(group, 0)` would also count the dead that init has yet to collect."""
    living = []
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, _, fields = file.read_text(errors="replace").rpartition(")")
            state, _, its_group = fields.split()[:3]
            if int(its_group) == group and state != "Z":
                living.append(name)
    return living
