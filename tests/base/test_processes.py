"""What a job leaves running when it is stopped."""

import fcntl
import sys
import threading

from envkit._base import processes

# Like ninja, it starts its compiler in another process group, and passes a SIGTERM on to it.
BUILDER = """
import fcntl, os, signal, subprocess, sys
fcntl.flock(lock := open(sys.argv[1], "w"), fcntl.LOCK_EX)
compiler = subprocess.Popen(["sleep", "60"], start_new_session=True, pass_fds=[lock.fileno()])
signal.signal(signal.SIGTERM, lambda *_: compiler.terminate())
print("compiling", flush=True)
compiler.wait()
"""


def test_a_stopped_build_ends_its_compilers(tmp_path):
    is_compiling = threading.Event()
    command = [sys.executable, "-c", BUILDER, tmp_path / "lock"]
    with processes.started(command, on_line=lambda _: is_compiling.set(), as_job=True):
        is_compiling.wait()
    with (tmp_path / "lock").open() as lock:
        assert fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
