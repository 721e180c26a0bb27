from argparse import Namespace

from envkit._cli import options, output
from envkit._cli.views import stack_json, stack_phrase
from envkit._plan.select import select_stack, ways_out
from envkit._recipes.catalog import bundled_catalog
from envkit._source_build.needs import is_build_recipe


def execute(arguments: Namespace) -> int:
    if is_build_recipe(arguments.recipe):
        return _show_build(arguments)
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


def _show_build(arguments: Namespace) -> int:
    # Imported late, as these bring the engines with them.
    from envkit._cli.build_view import build_json
    from envkit._cli.order_from_build import build_stack_from
    from envkit._source_build.reasons import phrase

    stack = build_stack_from(arguments)
    shown = build_json(stack)
    if arguments.json:
        output.print_json(shown)
        return 0
    output.print_text(f"{shown['name']}: {phrase(stack)}")
    output.print_text(f"fit: {stack.fit} ({stack.release.platform}, {stack.runtime.machine})\n")
    output.print_bullets(shown["reasons"])
    output.print_text("\nIf the channels lack that Bazel or CUDA, `create` takes the nearest.")
    return 0
