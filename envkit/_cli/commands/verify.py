import math
from argparse import Namespace

from envkit._cli import output
from envkit._cli.verify_view import print_verification, verification_json
from envkit._errors import UsageError
from envkit._prefix.locate import existing_prefix
from envkit._progress import open_progress
from envkit._settings.conda import read_conda_settings
from envkit._verify.verify import DEFAULT_TIME_LIMIT, verify

_A_DAY = 86400


def execute(arguments: Namespace) -> int:
    time_limit = DEFAULT_TIME_LIMIT if arguments.timeout is None else _seconds(arguments.timeout)
    prefix = existing_prefix(read_conda_settings(), arguments.name, arguments.prefix)
    with open_progress() as progress, progress.working("Trying the GPU"):
        result = verify(prefix, time_limit)
    if arguments.json:
        output.print_json(verification_json(result))
    else:
        print_verification(result)
    return 0 if result.ok else 1


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= _A_DAY:
        raise UsageError(
            f"{text!r} is not a time limit.",
            f"Give a number of seconds above 0 and up to {_A_DAY}, as in `--timeout 600`.",
        )
    return seconds
