"""Turning the flags that several commands share into typed values."""

import math
import re
import shutil
import sys
from argparse import Namespace
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.host import host_platform
from envkit._cli import output
from envkit._cli.where import prefix_from
from envkit._model.cards import UnknownCardError, describe_machine, parse_gpu
from envkit._model.catalog import Catalog, bundled_catalog
from envkit._model.machine import Machine
from envkit._model.platforms import DEFAULT_PLATFORM, platforms
from envkit._model.stack import StackRequest
from envkit._model.target import SearchPaths, Target

# `list` and `show` are quick because they import no engine, and no parser of requirements.
if TYPE_CHECKING:
    from envkit._model.project import Optionals
    from envkit._model.spec import Spec
    from envkit._operations.flow import Checks
    from envkit._solve.solver import Solver


_MAX_SECONDS = 86400


def version_option(flag: str, text: str | None, example: str, parts: int = 1) -> Version | None:
    """Parse a flag's version, which must have at least that many parts."""
    if text is None:
        return None
    if not re.fullmatch(rf"\d+(\.\d+){{{parts - 1},3}}", text.strip(), re.ASCII):
        raise UsageError(f"{text!r} is not a version.", f"Write it as in `{flag} {example}`.")
    return Version(text)


def time_limit_from(arguments: Namespace) -> float | None:
    """Return the seconds of `--timeout`, if it was given."""
    if getattr(arguments, "timeout", None) is None:
        return None
    try:
        seconds = float(arguments.timeout)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= _MAX_SECONDS:
        raise UsageError(
            f"{arguments.timeout!r} is not a time limit.",
            f"Give a number of seconds above 0 and up to {_MAX_SECONDS}, as in `--timeout 600`.",
        )
    return seconds


def stack_request(arguments: Namespace) -> StackRequest:
    """Return the request that `--python`, `--cuda`, `--tested`, `--venv` and `--compilers` make."""
    python, cuda = arguments.python, version_option("--cuda", arguments.cuda, "11.8")
    compilers = getattr(arguments, "compilers", False)
    request = StackRequest(
        cpu=arguments.cpu,
        tested=arguments.tested,
        venv=arguments.venv,
        cuda=cuda,
        compilers=compilers,
    )
    if arguments.venv:
        from envkit._base.settings.settings import read_settings
        from envkit._solve.engines import venv
        from envkit._solve.engines.uv import Uv

        if python is None:
            found = venv.installed_pythons(Uv(read_settings()))
            return replace(request, installed_pythons=tuple(found))
        if not python[:1].isdigit():
            named = venv.interpreter_at(shutil.which(python) or python)
            return replace(request, python=named.version, interpreter=named.path)
    return replace(request, python=version_option("--python", python, "3.10", parts=2))


def described_machine(arguments: Namespace) -> Machine:
    """Return the machine that the flags describe. An unsupported host counts as Linux."""
    catalog = bundled_catalog()
    default = host_platform() if host_platform() in platforms() else DEFAULT_PLATFORM
    if output.can_ask() and not getattr(arguments, "yes", False):
        # The answers are kept, since a command may read its flags twice.
        arguments.gpu = [_confirmed_card(text, catalog) for text in arguments.gpu]
    return describe_machine(
        arguments.platform or default, arguments.gpu, arguments.driver, catalog.cards
    )


def _confirmed_card(text: str, catalog: Catalog) -> str:
    """Return the name if it means one card, or else ask the user to pick one."""
    try:
        parse_gpu(text, catalog.cards)
    except UnknownCardError as error:
        choices = {str(number): gpu for number, gpu in enumerate(error.candidates, start=1)}
        if not choices:
            raise
        menu = "".join(f"  {number}. {gpu}\n" for number, gpu in choices.items())
        question = f"Which GPU is {text!r}?\n{menu}Type its number, or nothing if it is not here: "
        print(question, end="", file=sys.stderr, flush=True)
        if chosen := choices.get(sys.stdin.readline().strip()):
            return chosen.name
        raise
    return text


def machine_from(arguments: Namespace) -> Machine:
    """Return this machine, unless the flags describe another."""
    described = described_machine(arguments)
    if described.gpus or described.driver or described.platform != host_platform():
        return described
    from envkit._inspect.machine import detect_machine

    return detect_machine()


def search_paths(arguments: Namespace) -> SearchPaths:
    """Return where to search for CUDA: under `--cuda-root` and the system's root."""
    return SearchPaths(tuple(getattr(arguments, "cuda_root", ())), Path(arguments.system_root))


def target_from(arguments: Namespace) -> Target:
    return Target(machine_from(arguments), search_paths(arguments))


def words_from(arguments: Namespace) -> list[str]:
    """Return the recipes and packages that a command names."""
    return [] if arguments.recipe is None else [arguments.recipe, *arguments.packages]


def spec_from(arguments: Namespace) -> "Spec":
    """Return the part of a spec that the flags give."""
    from envkit._model.spec import History, Spec

    return Spec(
        stack=stack_request(arguments),
        history=History(as_of=_date_option(getattr(arguments, "as_of", None))),
        channels=tuple(getattr(arguments, "channel", ())),
        allow_unsupported=getattr(arguments, "allow_unsupported", False),
    )


def checks_from(arguments: Namespace) -> "Checks":
    from envkit._operations.flow import Checks

    is_skipped = getattr(arguments, "no_verify", False)
    return Checks(
        imports=not is_skipped,
        gpu=not (is_skipped or arguments.gpu),  # `--gpu` describes another machine's
        test=getattr(arguments, "test", None),
        time_limit=time_limit_from(arguments),
    )


def solver_from(arguments: Namespace, *, portable: bool = False) -> "Solver":
    """Return a solver with the engine, channels and network that the flags ask for."""
    from envkit._base.settings.settings import read_settings
    from envkit._cli.progress import make_progress
    from envkit._solve.engines.conda import CondaEngine
    from envkit._solve.solver import Solver

    settings = replace(
        read_settings(arguments.channel, offline=arguments.offline),
        portable=portable,
        dry_run=getattr(arguments, "dry_run", False),
    )
    if getattr(arguments, "engine", "embedded") == "embedded":
        return Solver(settings, progress=make_progress())
    if arguments.venv:
        raise UsageError("conda does not build virtual environments.", "Leave out `--engine`.")
    return Solver(settings, CondaEngine(settings), make_progress())


def recall_channels(arguments: Namespace, prefix: Path) -> None:
    """Take the channels that were last named for an environment, unless `--channel` names any."""
    from envkit._model.requested import read_requested

    if not arguments.channel and (recorded := read_requested(prefix)):
        arguments.channel = recorded.channels


def change_target(arguments: Namespace, prefix: Path) -> Target:
    """Return the target of a change. With no GPU in sight, it is the one on record."""
    from envkit._model.requested import read_requested

    machine, recorded = machine_from(arguments), read_requested(prefix)
    command = f"envkit update -p {output.quoted(prefix)}"
    return Target(
        recorded.machine_or(machine) if recorded else machine, search_paths(arguments), command
    )


def agrees(arguments: Namespace, question: str) -> bool:
    return arguments.yes or (output.can_ask() and output.ask(question))


def _date_option(text: str | None) -> date | None:
    if text is None:
        return None
    try:
        return date(*map(int, re.findall(r"^(\d{4})-(\d\d?)-(\d\d?)$", text.strip())[0]))
    except (IndexError, ValueError):
        raise UsageError(
            f"{text!r} is not a date.", "Write it as year-month-day, as in `--as-of 2020-06-30`."
        ) from None


def file_from(arguments: Namespace) -> "tuple[str | None, Optionals]":
    """Return the path after `-f`, and the extras and groups that are asked of it."""
    from envkit._model.project import Optionals

    path, extras = arguments.file, tuple[str, ...]()
    if path:
        from envkit._formats.project.optionals import split_extras  # slow to import

        path, extras = split_extras(path)
    return path, Optionals(extras=(*extras, *arguments.extra), groups=(*arguments.group,) or None)


def target_environment(arguments: Namespace) -> tuple[Path, Machine | None]:
    """Return the prefix for `doctor` or `fix`, and the machine if the flags describe one."""
    from envkit._inspect.environment import inspect

    prefix = prefix_from(arguments)
    if arguments.platform and arguments.platform != (actual := inspect(prefix).platform):
        raise UsageError(
            f"{prefix} is an environment for {actual}, not {arguments.platform}.",
            "Leave out `--platform`.",
        )
    machine = described_machine(arguments)
    return prefix, machine if machine.gpus or machine.driver else None
