import os
from argparse import Namespace
from pathlib import Path

from envkit._cli import create_report, options
from envkit._engines.conda import CondaEngine
from envkit._engines.embedded import EmbeddedEngine
from envkit._engines.engine import Engine
from envkit._engines.uv import Uv
from envkit._errors import EnvkitError, UsageError
from envkit._lock.solve import solve
from envkit._machine.model import host_platform
from envkit._plan.packages import Plan, make_plan, parse_extras
from envkit._plan.reasons import warnings
from envkit._plan.select import refusal, select_stack
from envkit._prefix import locate, transaction
from envkit._prefix.build import build
from envkit._prefix.guards import check_deletable
from envkit._prefix.registry import set_registered
from envkit._progress import open_progress
from envkit._recipes.catalog import bundled_catalog
from envkit._settings.settings import Settings, read_settings
from envkit._verify.smoke import smoke_test


def execute(arguments: Namespace) -> int:
    settings = read_settings(arguments.channel, offline=arguments.offline)
    plan = _plan(arguments)
    name = arguments.recipe.lower() if arguments.name is None else arguments.name
    prefix = locate.locate(settings.conda, name, arguments.prefix)
    locate.check_usable(prefix)
    engine: Engine = (CondaEngine if arguments.engine == "conda" else EmbeddedEngine)(settings)

    if arguments.dry_run:
        with open_progress() as progress, settings.cache.in_use(), progress.working("Solving"):
            lock = solve(plan, engine, Uv(settings))
        create_report.print_plan(prefix, plan, lock, settings, arguments)
        return 0

    with transaction.claim(prefix) as change, open_progress() as progress:
        _check_target(prefix, settings, arguments.force)
        for warning in warnings(plan.stack):
            progress.say(warning)
        with settings.cache.in_use():
            with progress.working("Solving"):
                lock = solve(plan, engine, Uv(settings))
            change.begin()
            lock = build(prefix, plan, lock, engine, settings, progress)
        with progress.working("Checking"):
            checked = smoke_test(prefix, plan.stack)
        change.commit()
    set_registered(prefix, bool(plan.conda) and settings.conda.registers_envs)
    create_report.print_result(prefix, plan, lock, checked, settings, arguments)
    return 0


def _plan(arguments: Namespace) -> Plan:
    catalog = bundled_catalog()
    machine = options.machine_from(arguments, catalog)
    extras = parse_extras(arguments.packages)
    stack = select_stack(catalog, arguments.recipe, machine, options.choices_from(arguments))
    if stack.problems and not arguments.allow_unsupported:
        raise refusal(catalog, stack)
    if machine.platform != host_platform() and not arguments.dry_run:
        raise UsageError(
            f"An environment for {machine.platform} cannot be built on {host_platform()}.",
            "`--dry-run` shows its plan.",
        )
    return make_plan(stack, extras)


def _check_target(prefix: Path, settings: Settings, force: bool) -> None:
    if not os.path.lexists(prefix):
        return
    if not force:
        raise EnvkitError(
            f"{prefix} already exists.",
            "Choose another name with `-n NAME`, or replace the environment with `--force`.",
        )
    if not prefix.is_dir() or any(prefix.iterdir()) or prefix.samefile("."):
        check_deletable(prefix, settings.conda)
