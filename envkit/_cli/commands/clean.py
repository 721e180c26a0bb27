from argparse import Namespace

from envkit._cli import output
from envkit._disk import disk_use, format_size
from envkit._settings.cache import find_cache
from envkit._settings.conda import read_conda_settings


def execute(arguments: Namespace) -> int:
    cache = find_cache(read_conda_settings())
    use = {folder: disk_use(folder) for folder in cache.filled_folders()}
    # The rest is hard-linked into environments, which keep it.
    freeable = sum(alone for _, alone in use.values())
    if not arguments.json:
        output.print_rows([(format_size(total), str(path)) for path, (total, _) in use.items()])

    free = bool(use) and not arguments.dry_run
    if free and not arguments.yes and output.can_ask():
        free = output.ask(f"Delete these, freeing {format_size(freeable)}?")
    if free:
        cache.free()

    if arguments.json:
        caches = [{"path": str(path), "size": total} for path, (total, _) in use.items()]
        output.print_json({"caches": caches, "freeable": freeable, "freed": free})
    elif use:
        verb = "Freed" if free else "Deleting these would free"
        output.print_text(f"{verb} {format_size(freeable)}. Environments keep their own files.")
    else:
        output.print_text(f"There is nothing in {cache.root}.")
    return 0
