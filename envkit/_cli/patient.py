"""The environment and the machine that `doctor` and `fix` are asked about."""

from argparse import Namespace
from pathlib import Path

from envkit._cli.options import described_machine
from envkit._doctor.environment import read_environment
from envkit._errors import UsageError
from envkit._machine.model import Machine
from envkit._prefix.locate import existing_prefix
from envkit._recipes.catalog import bundled_catalog
from envkit._settings.conda import read_conda_settings


def patient_from(arguments: Namespace) -> tuple[Path, Machine | None]:
    """The machine is None unless the flags describe another than this."""
    prefix = existing_prefix(read_conda_settings(), arguments.name, arguments.prefix)
    if arguments.platform and arguments.platform != (actual := read_environment(prefix).platform):
        raise UsageError(
            f"{prefix} is an environment for {actual}, not {arguments.platform}.",
            "Leave out `--platform`.",
        )
    machine = described_machine(arguments, bundled_catalog())
    return prefix, machine if machine.gpus or machine.driver else None
