"""What a command line asks to have built, whether it names a recipe, an export or a project."""

import contextlib
import re
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace

from envkit._cli import options
from envkit._engines.engine import Engine, Unsolvable
from envkit._engines.uv import Uv
from envkit._errors import EnvkitError
from envkit._lock.solve import solve
from envkit._machine.libraries import find_libraries, library_folders
from envkit._machine.model import host_platform
from envkit._plan.packages import Extras, Plan, make_plan, parse_extras
from envkit._plan.select import refusal, select_stack
from envkit._plan.stack import Stack, older_pythons
from envkit._prefix.blueprint import Blueprint
from envkit._recipes.catalog import bundled_catalog

_NO_WHEEL = re.compile(r"matching\s+Python")


@dataclass(frozen=True, kw_only=True)
class Order:
    name: str  # of the environment, unless the flags give one
    stack: Stack | None
    solve: Callable[[Engine, Uv], Blueprint]


def order_from_recipe(arguments: Namespace) -> Order:
    catalog = bundled_catalog()
    machine = options.machine_from(arguments, catalog)
    extras = parse_extras(arguments.packages)
    stack = select_stack(catalog, arguments.recipe, machine, options.choices_from(arguments))
    plan = checked_plan(stack, extras, arguments)

    def solved(engine: Engine, uv: Uv) -> Blueprint:
        try:
            return Blueprint.of(plan, solve(plan, engine, uv))
        except Unsolvable as error:
            if stack.source == "elsewhere" and "cud" in error.message:
                raise Unsolvable(error.message, _where_to_get_cuda(stack)) from error
            # A framework often has wheels for a new Python before the packages around it do.
            for python in older_pythons(stack) if _NO_WHEEL.search(error.message) else ():
                older = checked_plan(replace(stack, python=python), extras, arguments)
                with contextlib.suppress(Unsolvable):
                    return Blueprint.of(older, solve(older, engine, uv))
            raise

    return Order(name=arguments.recipe.lower(), stack=stack, solve=solved)


def checked_plan(stack: Stack, extras: Extras, arguments: Namespace) -> Plan:
    """The plan, or a refusal before anything is downloaded."""
    require_supported(stack, arguments)
    if stack.source != "elsewhere" or (arguments.channel and not arguments.cuda_root):
        return make_plan(stack, extras)
    folders = library_folders(arguments.cuda_root)
    local = stack.machine.platform == host_platform()
    search = find_libraries(stack.release.libraries, folders if local else [])
    if search.missing:
        raise EnvkitError(
            f"{stack.release} needs CUDA {stack.release.cuda} and cuDNN {stack.release.cudnn}. "
            f"conda-forge does not have them, and this machine lacks {', '.join(search.missing)}.",
            _where_to_get_cuda(stack),
        )
    return make_plan(stack, extras, map(str, search.found.values()))


def require_supported(stack: Stack, arguments: Namespace) -> None:
    if stack.problems and not arguments.allow_unsupported:
        raise refusal(bundled_catalog(), stack)


def _where_to_get_cuda(stack: Stack) -> str:
    release = stack.release
    return (
        f"Name a channel that has `cudatoolkit {release.cuda}` and `cudnn {release.cudnn}` with "
        "`--channel`, or install them from NVIDIA's archive and name the folder with `--cuda-root`."
    )
