"""Recipes and stacks as the JSON and the phrases that several commands print."""

from typing import Any

from packaging.version import Version

from envkit._plan.reasons import reasons
from envkit._plan.stack import Stack
from envkit._recipes.catalog import Recipe


def recipe_json(recipe: Recipe) -> dict[str, Any]:
    release = recipe.release
    return {
        "name": recipe.name,
        "framework": release.framework.name,
        "version": str(release.version),
        "platform": release.platform,
        "cuda": _text(release.cuda),
        "cudnn": _text(release.cudnn),
        "python": [*map(str, release.python)],
    }


def stack_json(stack: Stack) -> dict[str, Any]:
    return recipe_json(stack.recipe) | {
        "stack": {
            "python": str(stack.python),
            "cuda": str(stack.toolkit.version) if stack.toolkit else None,
            "cudnn": _text(stack.cudnn_version),
        },
        "reasons": reasons(stack),
        "fit": stack.fit,
    }


def stack_phrase(stack: Stack) -> str:
    parts = [str(stack.release), f"Python {stack.python}"]
    if stack.toolkit:
        parts += [f"CUDA {stack.toolkit.version}", f"cuDNN {stack.cudnn_version}"]
    return ", ".join(parts)


def _text(version: Version | None) -> str | None:
    return str(version) if version else None
