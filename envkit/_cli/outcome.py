"""What `create` and the change commands both say of a solution, and of the checks on it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from envkit._base.progress import counted
from envkit._base.remedies import Repair
from envkit._cli import output
from envkit._cli.diagnose import print_verification, verification_json
from envkit._formats.pins import pins_file
from envkit._model.packages import Lock, PipPackage
from envkit._model.solution import Solution
from envkit._operations.flow import Build, Outcome
from envkit._plan.difference import place_of

_MOST_NAMED = 8


def solution_rows(solution: Solution) -> list[tuple[str, str]]:
    """Return the closing lines on the pins that a project has lost, its repairs and its hashes."""
    is_known = solution.is_installed or solution.spec.lock_digest
    repairs = () if is_known else solution.spec.repairs
    lost = {
        "Moved": [f"{pin.requested} -> {pin.version}" for pin in solution.lost_pins if pin.version],
        "Left out": [pin.requested for pin in solution.lost_pins if not pin.version],
    }
    return [
        *((title, ", ".join(pins)) for title, pins in lost.items() if pins),
        *_titled("Repairs", (repair.message for repair in repairs)),
        *_hash_rows(solution),
    ]


def check_rows(outcome: Outcome) -> list[tuple[str, str]]:
    """Return the closing lines on the builds and the imports."""
    project, imports, parts = outcome.change.solution.project_to_run, outcome.project_imports, []
    for package in project.packages if project else ():
        state = "is installed, editable" if _is_installed(package, outcome) else "is not installed"
        parts.append(f"{package.name} {state}")
    if imports.checked:
        found = imports.checked - len(imports.failed)
        parts.append(f"{found} of the {imports.checked} modules and names that it uses exist")
    test = outcome.test
    rows = {
        "Extensions": ", ".join(
            f"{build.package.name} ({build.status})" for build in extension_builds(outcome)
        ),
        "Imports": str(outcome.imports)
        if outcome.change.packages or outcome.imports.checked
        else "",
        "Project": "; ".join(parts),
        "Test": f"`{test.command}` {'fails' if test.status else 'passes'}" if test else "",
    }
    tried = _titled("Tried", outcome.tried if not outcome.is_whole else ())
    return [*((title, text) for title, text in rows.items() if text), *tried]


def print_outcome(rows: Sequence[tuple[str, str]], outcome: Outcome) -> None:
    """Print the closing lines, and then how the GPU did if it was tried."""
    output.print_rows(rows, indent="  ")
    if outcome.verification:
        output.print_text()
        print_verification(outcome.verification)


def _titled(title: str, lines: Iterable[str]) -> list[tuple[str, str]]:
    return [("" if index else title, line) for index, line in enumerate(lines)]


def packages_json(lock: Lock) -> list[dict[str, Any]]:
    return [
        {"source": source, "name": package.name, "version": package.version, "size": package.size}
        for source, packages in (("conda", lock.conda), ("pip", lock.pip))
        for package in packages
    ]


def repairs_json(repairs: Iterable[Repair]) -> list[dict[str, str]]:
    return [{"code": repair.code, "message": repair.message} for repair in repairs]


def extension_builds(outcome: Outcome) -> list[Build]:
    return [build for build in outcome.builds if build.package.build_need]


def outcome_json(outcome: Outcome, *, dry_run: bool) -> dict[str, Any]:
    """Return the keys that every command has which locks and realizes."""
    prefix, solution, hashes = outcome.change.prefix, outcome.change.solution, None
    if solution.spec.hash_pins:
        from envkit._plan.project.hashes import hash_outcome  # slow to import

        hashes = asdict(hash_outcome(solution))
    return {
        "prefix": str(prefix),
        "pins": str(pins_file(prefix, solution.lock)),
        "dry_run": dry_run,
        "lost_pins": [*map(asdict, solution.lost_pins)],
        "hashes": hashes,
        "findings": output.findings_json(outcome.findings),
    }


def checks_json(outcome: Outcome) -> dict[str, Any]:
    imports, project, folder = (
        outcome.imports,
        outcome.project_imports,
        outcome.change.solution.project_to_run,
    )
    installed = [_is_installed(package, outcome) for package in folder.packages] if folder else []
    return {
        "checked": outcome.checked,
        "imports": {"checked": len(imports.checked), "failed": imports.failed},
        "project": folder
        and {
            "installed": bool(installed) and all(installed),
            "checked": project.checked,
            "failed": project.failed,
        },
        "verify": outcome.verification and verification_json(outcome.verification),
    }


def kernel_and_test_json(outcome: Outcome) -> dict[str, Any]:
    test = outcome.test
    return {
        "kernel": outcome.kernel,
        "test": test and {"command": test.command, "status": test.status},
    }


def _is_installed(package: PipPackage, outcome: Outcome) -> bool:
    """Return whether the environment has one of the project's packages, under whatever name."""
    own = (found for found in outcome.change.solution.lock.pip if found.is_project)
    return any(place_of(found) == place_of(package) for found in own)


def _hash_rows(solution: Solution) -> list[tuple[str, str]]:
    if not solution.spec.hash_pins:
        return []
    from envkit._plan.project.hashes import hash_outcome  # slow to import

    hashes = hash_outcome(solution)
    text = f"the project's are enforced for {counted(len(hashes.enforced), 'package')}"
    if unpinned := hashes.unpinned:
        names = ", ".join(unpinned) if len(unpinned) <= _MOST_NAMED else f"{len(unpinned)} others"
        text += f"; it pins none for {names}"
    lapsed = (
        ("", f"the hash of {pin.requested} no longer applies: {pin.instead}")
        for pin in hashes.lapsed
    )
    return [("Hashes", text), *lapsed]
