import sys
from argparse import Namespace

from envkit._cli import options, output
from envkit._cli.views import recipe_json
from envkit._plan import select
from envkit._plan.stack import Stack
from envkit._recipes.catalog import bundled_catalog


def execute(arguments: Namespace) -> int:
    catalog = bundled_catalog()
    machine = options.described_machine(arguments, catalog)
    cuda = options.version_option("--cuda", arguments.cuda, "11.2")
    cudnn = options.version_option("--cudnn", arguments.cudnn, "8.1")

    fitting = select.fitting_stacks(catalog, machine)
    stacks = [each for each in fitting if select.built_against(each.release, cuda, cudnn)]
    if not stacks:
        stacks = [each for each in fitting if select.can_load(catalog, each.release, cuda, cudnn)]
        found = "Nothing was built against that, but these can load it."
        print(found if stacks else "No recipe fits; try fewer flags.", file=sys.stderr)

    if arguments.json:
        output.print_json([recipe_json(each.recipe) | {"fit": each.fit} for each in stacks])
    elif stacks:
        rows = [("RECIPE", "VERSION", "CUDA", "CUDNN", "PYTHON", "FIT"), *map(_row, stacks)]
        output.print_rows([row if machine.gpus else row[:-1] for row in rows])
    return 0


def _row(stack: Stack) -> tuple[str, ...]:
    release = stack.release
    versions = map(str, (release.version, release.cuda, release.cudnn))
    return stack.recipe.name, *versions, " ".join(map(str, release.python)), stack.fit
