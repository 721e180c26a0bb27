from argparse import Namespace

from envkit._errors import UsageError
from envkit._prefix.launch import run_activated
from envkit._prefix.locate import existing_prefix
from envkit._settings.conda import read_conda_settings


def execute(arguments: Namespace) -> int:
    command = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not command:
        raise UsageError(
            "There is no command to run.", "Try: envkit run -n NAME -- python train.py"
        )
    prefix = existing_prefix(read_conda_settings(), arguments.name, arguments.prefix)
    return run_activated(prefix, command)
