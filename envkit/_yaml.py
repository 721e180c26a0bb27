"""YAML files, with syntax errors told by line."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from envkit._errors import UsageError
from envkit._text import read_text


def load_yaml(path: Path) -> Any:
    try:
        return YAML(typ="safe").load(read_text(path))
    except (YAMLError, ValueError) as error:
        raise syntax_error(path, error) from error


def syntax_error(path: Path, error: Exception) -> UsageError:
    """The parser's complaint, without the excerpt that it quotes, which may hold a password."""
    if isinstance(error, MarkedYAMLError) and error.problem_mark:
        fault = f"{path}, line {error.problem_mark.line + 1}: {error.problem}."
    else:
        fault = f"{path} is not YAML: {str(error).splitlines()[0]}."
    return UsageError(fault, "Correct the file and try again.")
