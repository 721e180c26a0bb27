from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from envkit._cli import output
from envkit._progress import Progress
from envkit._refresh import refresh


def execute(arguments: Namespace) -> int:
    differences = refresh(Path(arguments.folder), check=arguments.check, progress=Progress().say)
    if arguments.json:
        output.print_json({"differences": [*map(asdict, differences)]})
    else:
        output.print_text("\n".join(map(str, differences)) or "The data matches the wheels.")
    return 1 if differences and arguments.check else 0
