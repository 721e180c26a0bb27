"""Completion, by the Tab key in real shells."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest
from support.tools import tool

# The start of each shell, and the line that the manual gives for it.
SETUPS = {
    "bash": (["--norc", "-i"], 'eval "$(envkit completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload -U compinit && compinit -u; eval "$(envkit completion zsh)"'),
}
CASES = {
    "envkit unin": "envkit uninstall",
    "envkit create tf2.9-": "envkit create tf2.9-gpu",
    "envkit create tf-gpu --no-v": "envkit create tf-gpu --no-verify",
    "envkit install -n pap": "envkit install -n paper",
    "envkit uninstall -n paper tensorf": "envkit uninstall -n paper tensorflow",
}


@pytest.fixture
def typist(user):
    user.env |= {"PATH": f"{Path(sys.executable).parent}:{user.env['PATH']}", "TERM": "dumb"}
    user.envkit("create", "tf2.9-gpu", "-n", "paper", "--no-verify")
    return user


@pytest.mark.parametrize("shell", SETUPS)
def test_the_tab_key(typist, shell):
    flags, setup = SETUPS[shell]
    # Ctrl-A goes to the start of the completed line, which is then printed instead of run.
    lines = [setup, *(f"{typed}\t\x01echo >>completed " for typed in CASES), "exit"]
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        [tool("setsid"), "--ctty", tool(shell), *flags],
        env=typist.env | {"PS1": "ready> "},
        cwd=typist.home,
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
    ):
        for number, line in enumerate(lines):
            shown = b""
            while (b"done%d" % number if number else b"ready> ") not in shown.replace(b"$((", b" "):
                assert select.select([keyboard], [], [], 60)[0], shown
                shown += os.read(keyboard, 4096)
            os.write(keyboard, f"{line}\x05; echo done$(({number + 1}))\n".encode())
    os.close(keyboard)
    os.close(terminal)
    assert (typist.home / "completed").read_text().splitlines() == [*CASES.values()]


def test_fish(typist):
    script = "envkit completion fish | source; for line in $argv; complete -C $line; end"
    lines = typist.run(tool("fish"), "--no-config", "-c", script, *CASES).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [whole.split()[-1] for whole in CASES.values()]
