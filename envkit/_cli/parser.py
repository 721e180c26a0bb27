"""Every command and flag. This module imports nothing heavy, so that `--help` is quick."""

import argparse
from collections.abc import Sequence

from envkit import __version__

_PLATFORMS = ("linux-64", "win-64", "osx-64")
_RECIPE = "such as tf2.9-gpu, tf2.9.1-gpu or tf-gpu"


def parse(argv: Sequence[str] | None, prog: str) -> argparse.Namespace:
    parser = _build_parser(prog)
    arguments, rest = parser.parse_known_args(argv)
    # Before Python 3.12, argparse takes no positional arguments after a flag.
    if rest and hasattr(arguments, "packages") and not any(word[:1] == "-" for word in rest):
        arguments.packages += rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


def _build_parser(prog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=prog,
        description="GPU environments for TensorFlow, JAX and PyTorch that work and keep working.",
        epilog=f"Start with: {prog} create tf2.9-gpu",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"envkit {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, *, reports: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if reports:
            added.add_argument("--json", action="store_true", help="print the result as JSON")
        return added

    listing = command("list", "list the recipes, or those that fit the flags")
    listing.add_argument("--cuda", metavar="V", help="only those built against this CUDA")
    listing.add_argument("--cudnn", metavar="V", help="only those built against this cuDNN")
    _add_machine(listing)

    show = command("show", "show the stack that a recipe would install, and why")
    show.add_argument("recipe", metavar="RECIPE", help=_RECIPE)
    _add_choices(show)
    _add_machine(show)

    create = command("create", "build an environment")
    create.add_argument("recipe", nargs="?", metavar="RECIPE", help=_RECIPE)
    _add_packages(create)
    create.add_argument(
        "-f", "--file", help="an export to rebuild, or a project's file or folder to revive"
    )
    create.add_argument("--as-of", metavar="DATE", help="with -f: the project's time")
    _add_environment(create, "by default, named after the recipe")
    _add_choices(create)
    _add_machine(create)
    _add_sources(create)
    _add_cuda_roots(create)
    create.add_argument("--dry-run", action="store_true", help="solve and print the plan only")
    create.add_argument("--force", action="store_true", help="replace an existing environment")
    create.add_argument("--kernel", action="store_true", help="register it as a Jupyter kernel")
    create.add_argument("--no-verify", action="store_true", help="do not try the GPU at the end")
    _add_yes(create)

    run = command("run", "run a command in an environment, with or without conda", reports=False)
    _add_environment(run, "by default, the active one")
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="what to run")

    shell = command("shell", "open a shell in an environment, with or without conda", reports=False)
    _add_environment(shell, "by default, the active one")

    remove = command("remove", "delete an environment")
    _add_environment(remove, None)
    _add_yes(remove)

    clean = command("clean", "show and free envkit's caches")
    clean.add_argument("--dry-run", action="store_true", help="show them only")
    _add_yes(clean)

    export = command("export", "write files from which a teammate builds the same environment")
    export.add_argument("recipe", nargs="?", metavar="RECIPE", help="in place of an environment")
    _add_packages(export)
    export.add_argument("-o", "--output", required=True, metavar="DIR", help="where to write them")
    export.add_argument("--force", action="store_true", help="overwrite files that are there")
    _add_environment(export, "by default, the active one")
    _add_choices(export, venv=False)
    _add_machine(export, platform=False).add_argument(
        "--platform",
        action="append",
        default=[],
        choices=_PLATFORMS,
        dest="platforms",
        help="a further platform to write files for; repeatable",
    )
    _add_sources(export)
    export.set_defaults(platform=None, venv=False, cuda_root=[])

    check = command("check", "say what a project's file needs, and what is wrong with it")
    check.add_argument("file", metavar="FILE", help="such as requirements.txt, or a folder")
    _add_machine(check)

    doctor = command("doctor", "find out why an environment cannot use the GPU")
    _add_environment(doctor, "by default, the active one")
    _add_machine(doctor)
    _add_cuda_roots(doctor)
    doctor.add_argument("--markdown", action="store_true", help="print a report for a bug tracker")
    doctor.add_argument("--build", action="store_true", help="check for building from source")

    fix = command("fix", "repair an environment, whoever made it")
    _add_environment(fix, "by default, the active one")
    _add_machine(fix)
    _add_cuda_roots(fix)
    _add_sources(fix, builds=False)
    fix.add_argument("--dry-run", action="store_true", help="print the plan only")
    fix.add_argument("--undo", action="store_true", help="take back the last repair")
    _add_yes(fix)

    explain = command("explain", "name the cause of an error in a log")
    explain.add_argument("log", nargs="?", default="-", metavar="LOG", help="by default, stdin")

    verify = command("verify", "run real operations on the GPU, and compare with the CPU")
    _add_environment(verify, "by default, the active one")
    verify.add_argument("--timeout", metavar="SECONDS", help="the time limit")

    toolkit = command("toolkit", "assemble one consistent CUDA root, for building from source")
    toolkit.add_argument("-o", "--output", required=True, metavar="DIR", help="where to make it")
    toolkit.add_argument(
        "--root",
        action="append",
        default=[],
        metavar="DIR",
        help="a tree to search, in place of the usual ones; repeatable",
    )
    toolkit.add_argument("--cuda", metavar="V", help="which toolkit, if there are several")
    toolkit.add_argument("--shell", metavar="NAME", help="whose syntax to print; by default, yours")

    refresh = command("refresh", "for maintainers: bring a recipes folder up to date")
    refresh.add_argument("folder", metavar="DIR", help="the recipes folder of a checkout")
    refresh.add_argument("--check", action="store_true", help="only compare; exit 1 if it differs")
    return parser


def _add_environment(parser: argparse.ArgumentParser, default: str | None) -> None:
    section = parser.add_argument_group("environment", default)
    group = section.add_mutually_exclusive_group(required=default is None)
    group.add_argument("-n", "--name", help="its name")
    group.add_argument("-p", "--prefix", help="its folder")


def _add_packages(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "packages",
        nargs="*",
        default=[],
        metavar="PACKAGE",
        help="more packages: pip requirements, or conda-forge::NAME",
    )


def _add_choices(parser: argparse.ArgumentParser, *, venv: bool = True) -> None:
    group = parser.add_argument_group("stack")
    group.add_argument("--python", metavar="V", help="its version, or with --venv its path")
    if venv:
        group.add_argument(
            "--venv", action="store_true", help="a plain virtual environment, from wheels alone"
        )
    group.add_argument(
        "--tested", action="store_true", help="the CUDA and cuDNN of the framework's own table"
    )


def _add_machine(
    parser: argparse.ArgumentParser, *, platform: bool = True
) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("another machine", "such as a cluster's compute node")
    group.add_argument(
        "--gpu", action="append", default=[], help="a capability or a card's name; repeatable"
    )
    group.add_argument("--driver", metavar="V", help="its NVIDIA driver")
    if platform:
        group.add_argument("--platform", choices=_PLATFORMS, help="its platform")
    return group


def _add_sources(parser: argparse.ArgumentParser, *, builds: bool = True) -> None:
    group = parser.add_argument_group("solving")
    group.add_argument(
        "-c", "--channel", action="append", default=[], help="a further conda channel; repeatable"
    )
    group.add_argument("--offline", action="store_true", help="use only what is in the caches")
    if builds:
        group.add_argument(
            "--engine",
            choices=("embedded", "conda"),
            default="embedded",
            help="py-rattler and uv (the default), or your conda and pip",
        )
        group.add_argument(
            "--allow-unsupported", action="store_true", help="go on even if it cannot use the GPU"
        )


def _add_cuda_roots(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cuda-root",
        action="append",
        default=[],
        metavar="DIR",
        help="a further place to search for CUDA libraries; repeatable",
    )


def _add_yes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="answer yes to any question")
