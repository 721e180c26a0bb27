"""Every command and flag. This module imports nothing heavy, so that `--help` is quick."""

import argparse
import os
from argparse import REMAINDER, ArgumentParser, Namespace
from collections.abc import Sequence

from envkit import __version__
from envkit._base.errors import UsageError

TYPE_CHECKING = False  # importing `typing` would add a tenth to the time of `--help`
if TYPE_CHECKING:
    from typing import NoReturn

_RECIPE = "such as tf2.9-gpu, tf2.9.1-gpu, tf-gpu or torch2.5-cpu"
# For the commands that may have to solve, and take no flags for that.
_NO_FLAGS = {"gpu": (), "driver": None, "platform": None, "channel": (), "offline": False}


class _Parser(ArgumentParser):
    """A parser whose errors are envkit's own, so that they are redacted and can be JSON."""

    def error(self, message: str) -> "NoReturn":
        raise UsageError(f"{message}.", f"`{self.prog} --help` shows the usage.")


def parse(words: Sequence[str], prog: str) -> Namespace:
    """Read a command line. `--help` and `--version` print their text and raise SystemExit."""
    parser = _Parser(
        prog=prog,
        description="GPU environments for TensorFlow, JAX, PyTorch and ONNX Runtime.",
        epilog=f"Start with: {prog} create tf2.9-gpu",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"envkit {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    # Setting up the commands that were not asked for would only take time.
    is_completing = "_ARGCOMPLETE" in os.environ and prog == "envkit"
    for name in [name for name in words[:1] if name in _COMMANDS] or _COMMANDS:
        module, add_flags, summary = _COMMANDS[name]
        is_named = name in words or is_completing
        command = commands.add_parser(
            name, help=summary, description=summary, allow_abbrev=False, add_help=is_named
        )
        if is_named:
            if name not in ("run", "shell", "completion"):  # their output is no result
                command.add_argument("--json", action="store_true", help="print the result as JSON")
            add_flags(command)
            command.set_defaults(module=module)

    if is_completing:
        from envkit._cli.completion import complete

        complete(parser, commands.choices)
    if not words:
        parser.exit(2, parser.format_help())
    if words[0].startswith("-") and not {"-h", "--help", "--version"} & {*words}:
        parser.error(f"a command must come before {_flag_name(words[0])}")
    arguments, rest = parser.parse_known_args(words)
    # Before Python 3.12, argparse takes no positional arguments after a flag.
    if rest and hasattr(arguments, "packages") and not any(word[:1] == "-" for word in rest):
        arguments.packages += rest
    elif rest:
        # What follows a mistyped flag may be a password.
        unknown = [_flag_name(word) for word in rest if word.startswith("-")] or rest
        command.error(f"unrecognized arguments: {' '.join(unknown)}")
    return arguments


def _platforms() -> list[str]:
    from envkit._model.platforms import platforms  # which `envkit --help` does not need

    return [*platforms()]


def _flag_name(word: str) -> str:
    """Return the flag without any value that is joined to it."""
    return word.partition("=")[0] if word.startswith("--") else word[:2]


def _list(parser: ArgumentParser) -> None:
    parser.add_argument("--cuda", metavar="V", help="only those built against this CUDA")
    parser.add_argument("--cudnn", metavar="V", help="only those built against this cuDNN")
    parser.add_argument("--cpu", action="store_true", help="the builds with no CUDA instead")
    _add_machine(parser)


def _show(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help=_RECIPE)
    _add_packages(parser)
    _add_stack(parser)
    _add_machine(parser)


def _create(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", nargs="?", metavar="RECIPE", help=_RECIPE)
    _add_packages(parser)
    parser.add_argument(
        "-f",
        "--file",
        type=_not_empty,
        help="an export to rebuild, or a project's file or folder to revive",
    )
    parser.add_argument("--as-of", metavar="DATE", help="with -f: the project's time")
    _add_optionals(parser)
    _add_environment(parser, "by default, named after the recipe")
    _add_compilers(_add_stack(parser))
    _add_machine(parser)
    _add_solving(parser).add_argument(
        "--refresh", action="store_true", help="solve again, even if that was done within the hour"
    )
    _add_cuda_roots(parser)
    parser.add_argument("--dry-run", action="store_true", help="solve and print the plan only")
    parser.add_argument("--force", action="store_true", help="replace an existing environment")
    _add_delete_other_files(parser)
    parser.add_argument("--kernel", action="store_true", help="register it as a Jupyter kernel")
    _add_checks(parser)
    parser.add_argument("--test", type=_not_empty, metavar="CMD", help="a command that must pass")
    parser.add_argument("--no-repair", action="store_true", help="build exactly the first plan")
    _add_yes(parser)


def _install(parser: ArgumentParser) -> None:
    _add_packages(parser, "recipes, pip requirements, paths, or conda-forge::NAME")
    _add_repeatable(
        parser, "-e", "--editable", metavar="PATH", text="a package's folder, to be used in place"
    )
    _add_groups(parser, "install this dependency group; in a project, add the packages to it")
    _add_change(parser)


def _uninstall(parser: ArgumentParser) -> None:
    _add_packages(parser, "their names", "+")
    _add_change(parser)


def _update(parser: ArgumentParser) -> None:
    _add_packages(parser, "recipes to move to, or packages; by default, all but the GPU stack")
    parser.add_argument("--python", metavar="V", help="move to this version of Python")
    _add_change(parser)


def _sync(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-f",
        "--file",
        type=_not_empty,
        help="an export, or a project's file or folder; by default, the project's lock",
    )
    _add_optionals(parser)
    project = parser.add_argument_group("in a project")
    project.add_argument("--locked", action="store_true", help="refuse a lock that is stale")
    _add_machine_name(project)
    project.add_argument("--kernel", action="store_true", help="register it as a Jupyter kernel")
    project.add_argument("--no-repair", action="store_true", help="install exactly what is locked")
    parser.add_argument("--as-of", metavar="DATE", help="the project's time")
    parser.add_argument("--python", metavar="V", help="its version, in place of the project's")
    _add_change(parser)


def _init(parser: ArgumentParser) -> None:
    _add_packages(parser, "recipes, pip requirements, or conda-forge::NAME")
    parser.add_argument("--python", metavar="V", help="its version")
    parser.add_argument("--as-of", metavar="DATE", help="the project's time")
    parser.add_argument("--cpu", action="store_true", help="lock builds with no CUDA")
    parser.add_argument(
        "--test", type=_not_empty, metavar="CMD", help="a command that must pass; this builds too"
    )
    _add_machine(parser).add_argument("--machine", metavar="NAME", help="its name in the project")
    _add_allow_unsupported(_add_solving(parser, creates=False))
    _add_yes(parser)
    parser.set_defaults(cuda=None, tested=False, venv=False)


def _lock(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--check", action="store_true", help="write nothing; exit 1 if it is stale")
    group.add_argument(
        "--add-machine", metavar="NAME", help="list this machine, or the one that is described"
    )
    _add_machine(parser).add_argument("--cpu", action="store_true", help="it has no GPU")
    _add_allow_unsupported(_add_solving(parser, creates=False))
    parser.add_argument("--dry-run", action="store_true", help="solve and print the result only")
    _add_yes(parser)


def _undo(parser: ArgumentParser) -> None:
    _add_environment(parser)
    parser.add_argument("--dry-run", action="store_true", help="print what would be taken back")
    _add_yes(parser)
    parser.set_defaults(**_NO_FLAGS)


def _add_groups(parser: ArgumentParser, text: str) -> None:
    parser.add_argument(
        "--group", type=_not_empty, action="append", default=[], metavar="NAME", help=text
    )


def _add_optionals(parser: ArgumentParser) -> None:
    _add_groups(parser, "with -f: a dependency group, in place of `dev`; repeatable")
    _add_repeatable(
        parser,
        "--extra",
        metavar="NAME",
        text="with -f: one of the project's extras, as in -f '.[viz]'",
    )


def _add_machine_name(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--machine", metavar="NAME", help="the project's machine that this one is")


def _add_change(parser: ArgumentParser) -> None:
    _add_environment(parser)
    _add_machine(parser, platform=False)
    _add_allow_unsupported(_add_solving(parser, creates=False))
    _add_cuda_roots(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the change only")
    _add_checks(parser)
    _add_yes(parser)
    parser.set_defaults(platform=None, python=None, cuda=None, cpu=False, tested=False, venv=False)


def _add_checks(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-verify", action="store_true", help="try neither the imports nor the GPU"
    )
    parser.add_argument(
        "--timeout", metavar="SECONDS", help="the limit for each import, and the GPU"
    )


def _run(parser: ArgumentParser) -> None:
    _shell(parser)
    parser.add_argument(
        "--fix", action="store_true", help="while it fails, repair and run it again"
    )
    parser.add_argument("words", nargs=REMAINDER, metavar="-- COMMAND", help="what to run")


def _shell(parser: ArgumentParser) -> None:
    _add_environment(parser)
    _add_machine_name(parser)
    parser.set_defaults(**_NO_FLAGS)


def _remove(parser: ArgumentParser) -> None:
    _add_environment(parser, None)
    _add_delete_other_files(parser)
    _add_yes(parser)


def _clean(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show them only")
    _add_yes(parser)


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", nargs="?", metavar="RECIPE", help="in place of an environment")
    _add_packages(parser)
    parser.add_argument(
        "-o", "--output", required=True, type=_not_empty, metavar="DIR", help="where to write them"
    )
    parser.add_argument(
        "--container", action="store_true", help="also write a Dockerfile and an apptainer.def"
    )
    parser.add_argument("--force", action="store_true", help="overwrite files that are there")
    _add_environment(parser)
    _add_compilers(_add_stack(parser, venv=False))
    _add_machine(parser, platform=False).add_argument(
        "--platform",
        action="append",
        default=[],
        choices=_platforms(),
        dest="platforms",
        help="a further platform to write files for; repeatable",
    )
    _add_solving(parser)
    parser.set_defaults(platform=None, venv=False)


def _pack(parser: ArgumentParser) -> None:
    _add_environment(parser)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=_not_empty,
        metavar="FILE",
        help="the archive: a .tar.gz, a .tar.zst or a .tar",
    )
    parser.add_argument("--force", action="store_true", help="overwrite it if it is there")


def _completion(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to print it for")


def _check(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", type=_not_empty, metavar="FILE", help="such as requirements.txt, or a folder"
    )
    _add_machine(parser)


def _doctor(parser: ArgumentParser) -> None:
    _add_environment(parser)
    _add_machine(parser)
    _add_cuda_roots(parser)
    parser.add_argument("--markdown", action="store_true", help="print a report for a bug tracker")
    parser.add_argument("--build", action="store_true", help="check for building from source")


def _fix(parser: ArgumentParser) -> None:
    _add_environment(parser)
    _add_machine(parser)
    _add_cuda_roots(parser)
    _add_solving(parser, creates=False)
    _add_compilers(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the plan only")
    parser.add_argument("--undo", action="store_true", help="take back the last repair")
    parser.add_argument(
        "--log", type=_not_empty, metavar="FILE", help="repair what it shows; - is stdin"
    )
    _add_yes(parser)


def _explain(parser: ArgumentParser) -> None:
    parser.add_argument("log", nargs="?", default="-", metavar="LOG", help="by default, stdin")


def _verify(parser: ArgumentParser) -> None:
    _add_environment(parser)
    parser.add_argument("--timeout", metavar="SECONDS", help="the time limit")


def _toolkit(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="where to make it")
    _add_repeatable(
        parser, "--root", metavar="DIR", text="a tree to search, in place of the usual ones"
    )
    parser.add_argument("--cuda", metavar="V", help="which toolkit, if there are several")
    parser.add_argument("--shell", metavar="NAME", help="whose syntax to print; by default, yours")


def _refresh(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=_not_empty, metavar="DIR", help="the recipes folder of a checkout"
    )
    parser.add_argument("--check", action="store_true", help="only compare; exit 1 if it differs")


def _not_empty(text: str) -> str:
    """Refuse an empty path, as from an unset variable, which would mean the working directory."""
    if not text.strip():
        raise argparse.ArgumentTypeError("the value is empty")
    return text


def _add_environment(
    parser: ArgumentParser, default: str | None = "by default the project's, or else the active one"
) -> None:
    """Add `-n` and `-p`. One of them is required unless `default` says what is taken instead."""
    section = parser.add_argument_group("environment", default)
    group = section.add_mutually_exclusive_group(required=default is None)
    group.add_argument("-n", "--name", help="its name")
    group.add_argument("-p", "--prefix", help="its folder")


def _add_packages(
    parser: ArgumentParser,
    text: str = "further recipes, pip requirements, or conda-forge::NAME",
    count: str = "*",
) -> None:
    parser.add_argument("packages", nargs=count, default=[], metavar="PACKAGE", help=text)


def _add_stack(parser: ArgumentParser, *, venv: bool = True) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("stack")
    group.add_argument("--python", metavar="V", help="its version, or with --venv its path")
    group.add_argument("--cuda", metavar="V", help="the release's build for this CUDA")
    group.add_argument("--cpu", action="store_true", help="a build with no CUDA")
    if venv:
        group.add_argument(
            "--venv", action="store_true", help="a plain virtual environment, from wheels alone"
        )
    group.add_argument(
        "--tested", action="store_true", help="the CUDA and cuDNN of the framework's own table"
    )
    return group


def _add_compilers(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--compilers", action="store_true", help="add an nvcc and a gcc that suit the framework"
    )


def _add_machine(parser: ArgumentParser, *, platform: bool = True) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("another machine", "such as a cluster's compute node")
    group.add_argument(
        "--gpu", action="append", default=[], help="a capability or a card's name; repeatable"
    )
    group.add_argument("--driver", metavar="V", help="its NVIDIA driver")
    if platform:
        group.add_argument("--platform", choices=_platforms(), help="its platform")
    return group


def _add_solving(parser: ArgumentParser, *, creates: bool = True) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("solving")
    _add_repeatable(group, "-c", "--channel", metavar="CHANNEL", text="a further conda channel")
    group.add_argument("--offline", action="store_true", help="use only what is in the caches")
    if creates:
        group.add_argument(
            "--engine",
            choices=("embedded", "conda"),
            default="embedded",
            help="py-rattler and uv (the default), or your conda and pip",
        )
        _add_allow_unsupported(group)
    return group


def _add_allow_unsupported(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--allow-unsupported", action="store_true", help="go on even if it cannot use the GPU"
    )


def _add_cuda_roots(parser: ArgumentParser) -> None:
    _add_repeatable(
        parser, "--cuda-root", metavar="DIR", text="a further place to search for CUDA libraries"
    )


def _add_repeatable(
    parser: argparse._ActionsContainer, *flags: str, metavar: str, text: str
) -> None:
    parser.add_argument(
        *flags,
        type=_not_empty,
        action="append",
        default=[],
        metavar=metavar,
        help=f"{text}; repeatable",
    )


def _add_delete_other_files(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--delete-other-files",
        action="store_true",
        help="delete the environment's folder even if it also holds files of yours",
    )


def _add_yes(parser: ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="answer yes to any question")


# Each command has the module with its NAME_command function, its flags, and its summary.
_COMMANDS = {
    "list": ("recipes", _list, "list the recipes, or those that fit the flags"),
    "show": ("recipes", _show, "show the stack that a recipe would install, and why"),
    "create": ("create", _create, "build an environment"),
    "envs": ("environments", lambda parser: None, "list your environments"),
    "install": ("change", _install, "add packages to an environment, and keep its GPU stack whole"),
    "uninstall": ("change", _uninstall, "remove packages, and whatever only they needed"),
    "update": ("change", _update, "bring packages up to date, or move to another recipe"),
    "init": ("project", _init, "make this folder a project, and lock it for this machine"),
    "lock": ("project", _lock, "bring a project's lock up to date, for all its machines"),
    "sync": ("change", _sync, "make an environment match a lock, an export or a project's file"),
    "undo": ("undo", _undo, "take back the last change, with the files that it edited"),
    "run": ("enter", _run, "run a command in an environment, with or without conda"),
    "shell": ("enter", _shell, "open a shell in an environment, with or without conda"),
    "remove": ("environments", _remove, "delete an environment"),
    "clean": ("environments", _clean, "show and free envkit's caches"),
    "export": ("create", _export, "write files from which a teammate builds the same environment"),
    "pack": ("environments", _pack, "write one archive, for a machine with no network"),
    "check": ("diagnose", _check, "say what a project needs, and what is wrong with it"),
    "doctor": ("doctor", _doctor, "find out why an environment cannot use the GPU"),
    "fix": ("fix", _fix, "repair an environment, whoever made it"),
    "explain": ("diagnose", _explain, "name the cause of an error in a log"),
    "verify": ("diagnose", _verify, "run real operations on the GPU, and compare with the CPU"),
    "toolkit": ("toolkit", _toolkit, "assemble one consistent CUDA root, for building from source"),
    "completion": ("completion", _completion, "print the code that gives a shell completion"),
    "refresh": ("recipes", _refresh, "for maintainers: bring a recipes folder up to date"),
}
