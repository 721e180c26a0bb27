"""Run the tests, first fetching all that they need into `.venv` and `.cache`.

Needs only Python; the tests also need gcc, git, ssh and Wine from the system. Arguments go to
pytest, except `--fetch-only`.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts" if os.name == "nt" else "bin") / "python"
PARALLEL = ("--numprocesses=2", "--dist=loadgroup", "--no-loadscope-reorder")


def main(arguments: list[str]) -> int:
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    steps = (
        ["-m", "pip", "install", "--quiet", "--quiet", "--editable", ".[dev]"],
        ["tests/support/tools.py"],
        ["-m", "pytest", *PARALLEL, "-m", "not slow", *arguments],
    )
    for step in steps[:-1] if arguments == ["--fetch-only"] else steps:
        if status := subprocess.call([str(PYTHON), *step], cwd=ROOT):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
