"""The versions that headers, tools and libraries state for themselves."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.version import Version

from envkit import _child
from envkit._errors import EnvkitError

_ASK_CUDNN = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cudnnGetCudartVersion())"


def macro_version(headers: Iterable[Path], macros: Sequence[str]) -> Version | None:
    text = "\n".join(map(_text_of, headers))
    found = [re.search(rf"^\s*#\s*define\s+{name}\s+(\d+)", text, re.MULTILINE) for name in macros]
    numbers = [match[1] for match in found if match]
    return Version(".".join(numbers)) if found and found[0] else None


def cuda_version(include: Path) -> Version | None:
    """Of the toolkit whose headers are in this folder."""
    number = macro_version([include / "cuda.h"], ["CUDA_VERSION"])
    return _decoded(number.major) if number else None


def newest_gcc(include: Path) -> int | None:
    """The last major version that this toolkit's nvcc accepts."""
    text = _text_of(include / "crt" / "host_config.h")
    match = re.search(r"#\s*if __GNUC__ > (\d+)\s*#\s*error", text)
    return int(match[1]) if match else None


def tool_version(tool: Path) -> Version | None:
    """The toolkit that nvcc or ptxas belongs to."""
    match = re.search(r"release (\d+\.\d+)", output_of(tool, "--version"))
    return Version(match[1]) if match else None


def cudnn_built_for(library: Path) -> Version | None:
    """One cuDNN is built for several CUDAs under the same file names, so only it can tell."""
    answer = output_of(sys.executable, "-I", "-S", "-c", _ASK_CUDNN, library).strip()
    return _decoded(int(answer)) if answer.isdecimal() else None


def output_of(*command: str | Path) -> str:
    """Empty if it does not run. It is started outside any project, whose files could sway it."""
    try:
        outcome = _child.run(command, env={"LC_ALL": "C"}, cwd=Path(os.sep))
    except EnvkitError:
        return ""
    return "" if outcome.status else outcome.stdout


def _decoded(number: int) -> Version:
    return Version(f"{number // 1000}.{number % 1000 // 10}")


def _text_of(path: Path) -> str:
    try:
        return path.read_text("latin-1")
    except OSError:
        return ""
