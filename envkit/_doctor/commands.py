"""The commands that findings recommend, ready to paste."""

import shlex
import subprocess

from envkit._doctor.model import Examination


def fix_command(examination: Examination) -> str:
    roots = [word for root in examination.cuda_roots for word in ("--cuda-root", root)]
    prefix = str(examination.environment.prefix)
    return _joined(examination, "envkit", "fix", "-p", prefix, *roots)


def pip_command(examination: Examination, *words: str) -> str:
    environment = examination.environment
    python = "bin/python"
    if environment.is_windows:
        python = "python.exe" if environment.is_conda else "Scripts/python.exe"
    return _joined(examination, str(environment.prefix / python), "-m", "pip", *words)


def _joined(examination: Examination, *words: str) -> str:
    is_windows = examination.environment.is_windows
    return subprocess.list2cmdline(words) if is_windows else shlex.join(words)
