"""What is left running when a job is stopped, or envkit is killed."""

import fcntl
import signal
import subprocess
import sys
import threading
import time

from support.stopping import living_in_group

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
KILLED_AT_THE_FORK = """
import os, signal, sys
from envkit._base import processes

def kill_parent(parent=os.getpid()):
    os.kill(parent, signal.SIGKILL)
    while os.getppid() == parent:
        os.sched_yield()

os.register_at_fork(after_in_child=kill_parent)
processes.run(["mkdir", sys.argv[1]])
"""


def test_a_stopped_build_ends_its_compilers(tmp_path):
    is_compiling = threading.Event()
    command = [sys.executable, "-c", BUILDER, tmp_path / "lock"]
    with processes.started(command, on_line=lambda _: is_compiling.set(), as_job=True):
        is_compiling.wait()
    with (tmp_path / "lock").open() as lock:
        assert fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB) is None


def test_a_child_does_not_start_once_its_parent_is_killed(tmp_path):
    command = [sys.executable, "-c", KILLED_AT_THE_FORK, tmp_path / "prefix"]
    parent = subprocess.Popen(command, start_new_session=True)
    assert parent.wait() == -signal.SIGKILL
    while living_in_group(parent.pid):
        time.sleep(0.01)
    assert not (tmp_path / "prefix").exists()
