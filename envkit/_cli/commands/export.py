import os
import re
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from envkit._cli import options, output
from envkit._cli.order import order_from_recipe, require_supported
from envkit._disk import typed_path
from envkit._engines.engine import Engine
from envkit._engines.uv import Uv
from envkit._errors import UsageError
from envkit._export import names, platforms, write
from envkit._export.live import read_live
from envkit._export.render import render
from envkit._plan.reasons import warnings
from envkit._prefix.blueprint import Blueprint
from envkit._prefix.locate import existing_prefix, is_fit_name
from envkit._progress import Progress, open_progress
from envkit._recipes.catalog import bundled_catalog
from envkit._settings.settings import Settings, read_settings

_Warn = Callable[[str], None]


def execute(arguments: Namespace) -> int:
    folder = typed_path(arguments.output)
    write.check_folder(folder, arguments.force)
    settings = replace(read_settings(arguments.channel, offline=arguments.offline), portable=True)
    engine, warned = options.engine_from(arguments, settings), list[str]()

    with open_progress() as progress, settings.cache.in_use(), progress.working("Solving"):
        source = _from_recipe if arguments.recipe else _from_environment
        name, main = source(arguments, engine, settings, warned.append)
        further = {
            platform: _elsewhere(main, platform, arguments, engine, settings)
            for platform in arguments.platforms
            if platform != main.lock.platform
        }
    blueprints = {names.environment_file(key): each for key, each in further.items()}
    files: dict[str, bytes] = {}
    for file, each in {names.MAIN_FILE: main, **blueprints}.items():
        files |= render(
            each, name=name, file=file, folder=folder, settings=settings, warn=warned.append
        )
    for stale in write.write_export(folder, files, arguments.force):
        warned.append(f"{stale} and that platform's other files are from an earlier export.")

    differences = {
        key: platforms.differences(main.lock, each.lock) for key, each in further.items()
    }
    _report(folder, sorted(files), [*dict.fromkeys(warned)], differences, arguments.json)
    return 0


def _from_recipe(
    arguments: Namespace, engine: Engine, settings: Settings, warn: _Warn
) -> tuple[str, Blueprint]:
    if arguments.name is not None or arguments.prefix is not None:
        raise UsageError("Export a recipe or an environment, not both.", "Leave one of them out.")
    order = order_from_recipe(arguments)
    blueprint = order.solve(engine, Uv(settings))
    if blueprint.lock.left_to_pip:
        raise UsageError(
            "For Python 3.5, only its own pip can choose the versions.",
            "Build it with `envkit create`, and export that with `-n NAME`.",
        )
    for warning in warnings(order.stack) if order.stack else ():
        warn(warning)
    if blueprint.manifest.outside_files:
        warn("CUDA comes from this machine, not from the export. A teammate must run `envkit fix`.")
    return order.name, replace(blueprint, manifest=blueprint.manifest.portable())


def _from_environment(
    arguments: Namespace, engine: Engine, settings: Settings, warn: _Warn
) -> tuple[str, Blueprint]:
    if arguments.python or arguments.tested:
        raise UsageError(
            "An environment is exported as it is.", "Leave out `--python` and `--tested`."
        )
    prefix = existing_prefix(settings.conda, arguments.name, arguments.prefix)
    # A project's `.venv` is better known by the project's name.
    named = (
        prefix.parent if prefix.name.startswith(".") and prefix.parent != Path.home() else prefix
    )
    name = re.sub(r"[^\w.-]+", "-", named.name).strip(".-")
    blueprint = read_live(prefix, bundled_catalog(), engine, Uv(settings), warn)
    return name if is_fit_name(name) else "env", blueprint


def _elsewhere(
    main: Blueprint, platform: str, arguments: Namespace, engine: Engine, settings: Settings
) -> Blueprint:
    stack = main.stack and platforms.stack_elsewhere(bundled_catalog(), main.stack, platform)
    if stack:
        require_supported(stack, arguments)
    return platforms.solve_elsewhere(main, stack, platform, engine, Uv(settings))


def _report(
    folder: Path,
    files: list[str],
    warned: list[str],
    differences: dict[str, list[dict[str, str | None]]],
    as_json: bool,
) -> None:
    if as_json:
        output.print_json(
            {"folder": str(folder), "files": files, "warnings": warned, "differences": differences}
        )
        return
    for warning in warned:
        Progress().say(f"warning: {warning}")
    output.print_text(f"Wrote to {folder}:")
    output.print_rows([(name,) for name in files], indent="  ")
    for platform, rows in differences.items():
        output.print_text(f"\nOn {platform}, {len(rows)} packages differ:")
        cells = [[value or "-" for value in row.values()] for row in rows]
        output.print_rows([("PACKAGE", "HERE", "THERE"), *cells] if rows else [], indent="  ")
    main = output.quoted(os.path.join(folder.name, names.MAIN_FILE))
    output.print_text(f"\nWith that folder, a teammate runs: conda env create -f {main}")
