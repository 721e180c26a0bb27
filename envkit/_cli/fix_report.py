"""What `fix` prints: the plan of a repair, and what an undo took back."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from envkit._disk import format_size
from envkit._fix.plan import Repair
from envkit._fix.record import PackageChange
from envkit._fix.repair import Undone
from envkit._prefix.manifest import MANIFEST


def plan_text(plan: Repair) -> str:
    prefix = plan.environment.prefix
    steps = []
    if hooks := [path for path in plan.files if path != prefix / MANIFEST]:
        folders = dict.fromkeys(str(path.parent.relative_to(prefix)) for path in hooks)
        steps.append(
            "Write the hooks that offer CUDA's libraries, libdevice and ptxas "
            f"({len(hooks)} file{'s' * (len(hooks) > 1)}, in {', '.join(folders)})"
        )
    steps += [f"Link {path}" for path in plan.links]
    steps += [f"Stop offering {path}" for path in plan.left_out]
    steps += [f"Set {name}={value} on activation" for name, value in plan.variables.items()]
    steps += [f"{_action(each)}: {each.reason}" for each in plan.packages]
    if plan.appended:
        names = " and ".join(str(path.relative_to(prefix)) for path in plan.appended)
        steps.append(f"Add the framework's limits to {names}")
    download = f"\nIt downloads up to {format_size(plan.lock.size)}." * bool(plan.lock.size)
    return f"The repair of {prefix}:\n{_bullets(steps or [f'Renew {MANIFEST}'])}{download}"


def plan_json(plan: Repair) -> dict[str, Any]:
    return {
        "files": [*map(str, (*plan.files, *plan.appended))],
        "links": [*plan.links],
        "variables": dict(plan.variables),
        "packages": [*map(asdict, plan.packages)],
    }


def undo_text(prefix: Path, undone: Undone, *, dry_run: bool) -> str:
    record = undone.record
    steps = [
        f"{each.name} {each.after}: {f'back to {each.before}' if each.before else 'removed'}"
        for each in record.packages
    ]
    restored = sum(each.existed for each in record.files)
    steps.append(f"files: {restored} restored, and the rest of the repair's deleted")
    steps += [f"your later edits are kept in {path}" for path in undone.kept]
    lead = "This would take back" if dry_run else "Took back"
    return f"{lead} the last repair of {prefix}:\n{_bullets(steps)}"


def _action(change: PackageChange) -> str:
    if change.before in (None, change.after):
        return f"Install {change.name} {change.after} ({change.source})"
    return f"Replace {change.name} {change.before} with {change.after} ({change.source})"


def _bullets(steps: Iterable[str]) -> str:
    return "\n".join(f"  - {step}" for step in steps)
