import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from envkit._cli import create_report
from envkit._cli.order import Order, order_from_recipe
from envkit._engines.conda import CondaEngine
from envkit._engines.embedded import EmbeddedEngine
from envkit._engines.engine import Engine
from envkit._engines.uv import Uv
from envkit._errors import EnvkitError, UsageError
from envkit._machine.model import host_platform
from envkit._plan.reasons import warnings
from envkit._prefix import locate, transaction
from envkit._prefix.build import build
from envkit._prefix.guards import check_deletable
from envkit._prefix.registry import set_registered
from envkit._progress import open_progress
from envkit._settings.settings import Settings, read_settings
from envkit._verify.smoke import smoke_test


def execute(arguments: Namespace) -> int:
    settings = read_settings(arguments.channel, offline=arguments.offline)
    order = _order(arguments)
    if (platform := order.stack.machine.platform) != host_platform() and not arguments.dry_run:
        raise UsageError(
            f"An environment for {platform} cannot be built on {host_platform()}.",
            "`--dry-run` shows its plan, and `envkit export` writes files for it.",
        )
    name = order.name if arguments.name is None else arguments.name
    prefix = locate.locate(settings.conda, name, arguments.prefix)
    locate.check_usable(prefix)
    engine = _engine(arguments, settings)

    if arguments.dry_run:
        with open_progress() as progress, settings.cache.in_use(), progress.working("Solving"):
            solved = order.solve(engine, Uv(settings))
        create_report.print_plan(prefix, solved, settings, arguments)
        return 0

    with transaction.claim(prefix) as change, open_progress() as progress:
        _check_target(prefix, settings, arguments.force)
        for warning in warnings(order.stack):
            progress.say(warning)
        with settings.cache.in_use():
            with progress.working("Solving"):
                solved = order.solve(engine, Uv(settings))
            change.begin()
            lock = build(prefix, solved.plan, solved.lock, engine, settings, progress)
        with progress.working("Checking"):
            checked = smoke_test(prefix, solved.plan.stack)
        change.commit()
    set_registered(prefix, bool(lock.conda) and settings.conda.registers_envs)
    create_report.print_result(prefix, replace(solved, lock=lock), checked, settings, arguments)
    return 0


def _order(arguments: Namespace) -> Order:
    if arguments.file is not None:
        from envkit._cli.order_from_project import order_from_project

        return order_from_project(arguments)
    if arguments.recipe is None:
        raise UsageError("Name a recipe, or a file with `-f`.", "`envkit list` shows the recipes.")
    if arguments.as_of is not None:
        raise UsageError("`--as-of` applies to a project's file.", "Name one with `-f FILE`.")
    return order_from_recipe(arguments)


def _engine(arguments: Namespace, settings: Settings) -> Engine:
    if arguments.engine == "embedded":
        return EmbeddedEngine(settings)
    if arguments.venv:
        raise UsageError("conda does not build virtual environments.", "Leave out `--engine`.")
    return CondaEngine(settings)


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
