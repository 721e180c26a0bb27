"""A build environment's stack as JSON, under the keys of any other stack."""

from typing import Any

from envkit._cli.views import recipe_json
from envkit._source_build.packages import build_variables
from envkit._source_build.reasons import compiler_name, reasons
from envkit._source_build.stack import BuildStack


def build_json(stack: BuildStack) -> dict[str, Any]:
    return recipe_json(stack.runtime.recipe) | {
        "stack": {
            "python": str(stack.runtime.python),
            "cuda": str(stack.cuda),
            "cudnn": str(stack.cudnn),
            "bazel": str(stack.bazel),
            "compiler": compiler_name(stack),
        },
        "variables": build_variables(stack),
        "reasons": reasons(stack),
        "fit": stack.fit,
    }
