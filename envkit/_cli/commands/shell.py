import sys
from argparse import Namespace

from envkit._prefix.locate import existing_prefix
from envkit._prefix.shell import open_shell
from envkit._settings.conda import read_conda_settings


def execute(arguments: Namespace) -> int:
    prefix = existing_prefix(read_conda_settings(), arguments.name, arguments.prefix)
    print(f"Opening a shell in {prefix}; `exit` leaves it.", file=sys.stderr)
    return open_shell(prefix)
