from argparse import Namespace

from envkit._cli import options, output
from envkit._cli.views import stack_json, stack_phrase
from envkit._plan.select import select_stack, ways_out
from envkit._recipes.catalog import bundled_catalog


def execute(arguments: Namespace) -> int:
    catalog = bundled_catalog()
    machine = options.machine_from(arguments, catalog)
    stack = select_stack(catalog, arguments.recipe, machine, options.choices_from(arguments))
    shown = stack_json(stack)
    steps = ways_out(catalog, stack) if stack.problems else []

    if arguments.json:
        output.print_json(shown | {"reasons": shown["reasons"] + steps})
        return 0
    output.print_text(f"{stack.recipe.name}: {stack_phrase(stack)}")
    output.print_text(f"fit: {stack.fit} ({machine.platform}, {machine})\n")
    output.print_bullets(shown["reasons"])
    if steps:
        output.print_text("\n" + "\n".join(steps))
    return 0
