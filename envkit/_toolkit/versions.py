"""The versions that headers, tools and libraries state for themselves."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.version import Version

from envkit import _child
from envkit._errors import EnvkitError
from envkit._text import text_or_empty
from envkit._versions import cuda_from_number, minor_of

_TIME_LIMIT = 60
_ASK_CUDNN = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cudnnGetCudartVersion())"


def macro_version(headers: Iterable[Path], macros: Sequence[str]) -> Version | None:
    text = "\n".join(map(text_or_empty, headers))
    found = [re.search(rf"^\s*#\s*define\s+{name}\s+(\d+)", text, re.MULTILINE) for name in macros]
    numbers = [match[1] for match in found if match]
    return Version(".".join(numbers)) if found and found[0] else None


def cuda_version(include: Path) -> Version | None:
    """Of the toolkit whose headers are in this folder."""
    number = macro_version([include / "cuda.h"], ["CUDA_VERSION"])
    return cuda_from_number(number.major) if number else None


def newest_gcc(include: Path) -> int | None:
    """The last major version that this toolkit's nvcc accepts."""
    text = text_or_empty(include / "crt" / "host_config.h")
    match = re.search(r"#\s*if __GNUC__ > (\d+)\s*#\s*error", text)
    return int(match[1]) if match else None


def tool_version(tool: Path) -> Version | None:
    """Of nvcc or ptxas, with its patch."""
    said = output_of(tool, "--version")
    match = re.search(r"\bV(\d+\.\d+\.\d+)", said) or re.search(r"release (\d+\.\d+)", said)
    return Version(match[1]) if match else None


def toolkit_of(tool: Path) -> Version | None:
    version = tool_version(tool)
    return version and minor_of(version)


def cudnn_built_for(library: Path) -> Version | None:
    """One cuDNN is built for several CUDAs under the same file names, so only it can tell."""
    answer = output_of(sys.executable, "-I", "-S", "-c", _ASK_CUDNN, library).strip()
    return cuda_from_number(int(answer)) if answer.isdecimal() else None


def output_of(*command: str | Path) -> str:
    """Empty if it does not run. It is started outside any project, whose files could sway it."""
    with (
        contextlib.suppress(EnvkitError),
        _child.started(command, env={"LC_ALL": "C"}, cwd=Path(os.sep)) as child,
    ):
        if child.ends_within(_TIME_LIMIT) and not (outcome := child.wait()).status:
            return outcome.stdout
    return ""
