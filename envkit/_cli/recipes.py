"""`envkit list`, `show` and `refresh`, and how any command describes a stack."""

import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from packaging.version import Version

from envkit._cli import options, output
from envkit._model.releases import Recipe
from envkit._model.stack import Stack
from envkit._operations.recipes import list_recipes, show
from envkit._plan.reasons import reasons, summary


def list_command(arguments: Namespace) -> int:
    machine = options.described_machine(arguments)
    cuda = options.version_option("--cuda", arguments.cuda, "11.2")
    cudnn = options.version_option("--cudnn", arguments.cudnn, "8.1")
    found = list_recipes(machine, cuda, cudnn, cpu=arguments.cpu)
    if not found.is_exact:
        instead = "Nothing was built against that, but these can load it."
        print(instead if found.stacks else "No recipe fits; try fewer flags.", file=sys.stderr)
    if arguments.json:
        output.print_json(
            [_recipe_json(stack.recipe) | {"fit": stack.fit} for stack in found.stacks]
        )
    elif found.stacks:
        rows = [("RECIPE", "VERSION", "CUDA", "CUDNN", "PYTHON", "FIT"), *map(_row, found.stacks)]
        output.print_rows([row if machine.gpus else row[:-1] for row in rows])
    return 0


def show_command(arguments: Namespace) -> int:
    target = options.target_from(arguments)
    shown = show(options.words_from(arguments), options.stack_request(arguments), target)
    stack, machine = shown.stack, target.machine
    if arguments.json:
        output.print_json(stack_json(stack) | {"reasons": reasons(stack) + shown.alternatives})
        return 0
    output.print_text(f"{stack.name}: {summary(stack)}")
    output.print_text(f"fit: {stack.fit} ({machine.platform}, {machine})\n")
    output.print_bullets(reasons(stack))
    if shown.alternatives:
        output.print_text("\n" + "\n".join(shown.alternatives))
    if stack.source_build:
        output.print_text("\nIf the channels lack that Bazel or CUDA, `create` takes the nearest.")
    return 0


def refresh_command(arguments: Namespace) -> int:
    # These are slow to import.
    from envkit._base.progress import Progress
    from envkit._operations.refresh.refresh import refresh

    differences = refresh(Path(arguments.folder), check=arguments.check, progress=Progress().say)
    if arguments.json:
        output.print_json({"differences": [*map(asdict, differences)]})
    else:
        output.print_text(
            "\n".join(map(str, differences)) or "The data matches the wheels that were read."
        )
    return 1 if differences and arguments.check else 0


def stack_json(stack: Stack) -> dict[str, Any]:
    """Return a stack under the JSON keys that `show` and `create` share."""
    if not stack.recipes:
        components = {"python": str(stack.python), "cuda": None, "cudnn": None, "source": None}
        return {"framework": None, "stack": components, "frameworks": [], "fit": stack.fit}
    versions = {"python": stack.python, "cuda": stack.cuda, "cudnn": stack.cudnn_version}
    components = {name: _text(version) for name, version in versions.items()}
    components["source"] = stack.release.build.source
    frameworks = [
        {"framework": release.framework.name, "version": str(release.version)}
        for release in stack.releases
    ]
    described = _recipe_json(stack.recipe) | {"stack": components, "frameworks": frameworks}
    if compilers := stack.source_build:
        from envkit._plan.source_build import build_variables  # slow to import

        components |= {"bazel": str(compilers.bazel), "compiler": compilers.name}
        described["variables"] = build_variables(stack, compilers)
    elif stack.compilers:
        components |= {"nvcc": str(stack.compilers.nvcc), "compiler": stack.compilers.name}
    return described | {"reasons": reasons(stack), "fit": stack.fit}


def _recipe_json(recipe: Recipe) -> dict[str, Any]:
    release, build = recipe.release, recipe.release.build
    return {
        "name": recipe.name,
        "framework": release.framework.name,
        "version": str(release.version),
        "platform": release.platform,
        "cuda": _text(build.cuda),
        "cudnn": _text(build.cudnn),
        "python": [*map(str, build.python)],
    }


def _row(stack: Stack) -> tuple[str, ...]:
    build = stack.release.build
    versions = (str(version or "-") for version in (stack.release.version, build.cuda, build.cudnn))
    return stack.recipe.name, *versions, " ".join(map(str, build.python)), stack.fit


def _text(version: Version | None) -> str | None:
    return str(version) if version else None
