"""`envkit create` and `export`: the plan of a dry run, and the result of each."""

import functools
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from envkit._base.files import expand_user, format_size
from envkit._base.prefix import bin_of
from envkit._base.settings.settings import Settings
from envkit._cli import options, output, where
from envkit._cli.outcome import (
    check_rows,
    checks_json,
    extension_builds,
    kernel_and_test_json,
    outcome_json,
    packages_json,
    print_outcome,
    repairs_json,
    solution_rows,
)
from envkit._cli.recipes import stack_json
from envkit._formats.export import names
from envkit._formats.pins import pins_file
from envkit._model.packages import CondaPackage, Lock, PipPackage, pip_name
from envkit._model.solution import Solution
from envkit._operations.create import CreateOptions, create, require_this_platform
from envkit._operations.flow import Outcome
from envkit._operations.specs import read_spec
from envkit._plan.reasons import reasons, summary


def create_command(arguments: Namespace) -> int:
    source, optionals = options.file_from(arguments)
    chosen = CreateOptions(
        name=arguments.name,
        prefix=arguments.prefix,
        source=source,
        dry_run=arguments.dry_run,
        refresh=arguments.refresh,
        force=arguments.force,
        delete_other_files=arguments.delete_other_files,
        kernel=arguments.kernel,
        repairs=not arguments.no_repair,
        checks=options.checks_from(arguments),
    )
    solver, target = options.solver_from(arguments), options.target_from(arguments)
    if not chosen.dry_run:
        require_this_platform(target.machine.platform)
    flags = replace(options.spec_from(arguments), name=chosen.name or chosen.prefix)
    confirm = functools.partial(options.agrees, arguments)
    spec, export = read_spec(
        flags, options.words_from(arguments), source, target, solver, confirm, optionals
    )
    created = create(spec, target, chosen, solver, export)
    if arguments.json:
        output.print_json(_as_json(created, solver.settings, dry_run=chosen.dry_run))
    elif chosen.dry_run:
        conda, cache = solver.settings.conda, solver.settings.cache
        caches = conda.pkgs_dirs if arguments.engine == "conda" else [cache.root]
        _print_plan(created, caches, force=chosen.force)
    else:
        _print_result(created, solver.settings)
    return int(created.failed)


def export_command(arguments: Namespace) -> int:
    from envkit._operations.export import ExportOptions, export

    is_project = not arguments.recipe and where.project_from(arguments)
    chosen = ExportOptions(
        folder=expand_user(arguments.output),
        name=arguments.name,
        prefix=str(where.prefix_from(arguments)) if is_project else arguments.prefix,
        platforms=arguments.platforms,
        container=arguments.container,
        force=arguments.force,
    )
    solver, target = options.solver_from(arguments, portable=True), options.target_from(arguments)
    exported = export(
        options.spec_from(arguments), options.words_from(arguments), target, chosen, solver
    )
    if arguments.json:
        output.print_json(asdict(exported) | {"folder": str(exported.folder)})
        return 0
    for warning in exported.warnings:
        solver.progress.say(f"warning: {warning}")
    output.print_text(f"Wrote to {exported.folder}:")
    output.print_rows([(name,) for name in exported.files], indent="  ")
    for platform, rows in exported.differences.items():
        output.print_text(f"\nOn {platform}, {len(rows)} packages differ:")
        cells = [[value or "-" for value in row.values()] for row in rows]
        output.print_rows([("PACKAGE", "HERE", "THERE"), *cells] if rows else [], indent="  ")
    main = output.quoted(os.path.join(exported.folder.name, names.MAIN_FILE))
    output.print_text(f"\nWith that folder, a teammate runs: conda env create -f {main}")
    if chosen.container:
        output.print_text(f"For an image: docker build {output.quoted(exported.folder.name)}")
    return 0


def _print_plan(created: Outcome, caches: Sequence[Path], *, force: bool) -> None:
    prefix, solution = created.change.prefix, created.change.solution
    stack, lock = solution.stack, solution.lock
    output.print_findings(solution.changes)
    if solution.is_copy:
        output.print_text(f"Exactly as exported: {_summary(solution)}")
    else:
        output.print_text(f"{stack.name or 'No framework'}: {summary(stack)}\n")
        output.print_bullets(reasons(stack))
    output.print_text()
    rows = [
        ("conda", pkg.name, pkg.version, f"{pkg.build} {_hint(pkg, solution)}", _size(pkg.size))
        for pkg in lock.conda
    ]
    rows += [
        ("pip", pkg.name, pkg.version or "", _remark(pkg, solution), _size(pkg.size))
        for pkg in lock.pip
    ]
    rows += [("pip", requirement, "", "", "") for requirement in lock.left_to_pip]
    output.print_rows(rows, indent="  ")
    output.print_text()

    unsized = sum(not row[-1] for row in rows)
    more = f" and {unsized} packages of unknown size" if unsized else ""
    if_exists = "exists; a real run needs `--force`"
    if force:
        if_exists = "would be replaced, unless it is in use or holds other files"
    output.print_rows(
        [
            ("Download", f"{format_size(lock.size)}{more}, less what is in the cache"),
            ("Environment", f"{prefix} ({if_exists})" if os.path.lexists(prefix) else str(prefix)),
            *_lock_rows(prefix, solution),
            ("Cache", ", ".join(map(str, caches))),
        ]
    )
    output.print_text("\nThis was a dry run: nothing was installed.")


def _print_result(created: Outcome, settings: Settings) -> None:
    prefix, solution = created.change.prefix, created.change.solution
    stack, lock = solution.stack, solution.lock
    fits = {"unknown": "not checked against a GPU", "cpu": "for the CPU, with no CUDA"}
    output.print_text()
    output.print_findings(created.findings)
    output.print_text(f"{'Built' if created.is_whole else 'Installed'} {_summary(solution)}")
    print_outcome(
        [
            ("Location", str(prefix)),
            *_lock_rows(prefix, solution),
            ("Checked", ", ".join(created.checked) or "no CUDA library of the environment's"),
            *check_rows(created),
            ("Fit", fits.get(stack.fit, f"{stack.fit} on {stack.machine}")),
            *([("Kernel", created.kernel)] if created.kernel else []),
        ],
        created,
    )
    is_faulty = not created.is_whole or (created.verification and not created.verification.ok)
    kept = "The environment was kept. " if is_faulty else ""
    output.print_text(f"\n{kept}To use it: {_activation_command(prefix, lock, settings)}")


def _hint(package: CondaPackage | PipPackage, solution: Solution) -> str:
    file = solution.hinted.get(pip_name(package.name))
    return f"only in {file.name}" if file else ""


def _remark(package: PipPackage, solution: Solution) -> str:
    remarks = ["the project"] if package.is_project else []
    if package.build_need:
        remarks.append("to be built")
    if hint := _hint(package, solution):
        remarks.append(hint)
    return ", ".join(remarks)


def _lock_rows(prefix: Path, solution: Solution) -> list[tuple[str, str]]:
    dated = [
        ("As of", f"{framework.day} for {framework.name}'s dependencies, unless newer are required")
        for framework in solution.plan.dated
        if framework.day
    ]
    return [("Pins", str(pins_file(prefix, solution.lock))), *dated, *solution_rows(solution)]


def _summary(solution: Solution) -> str:
    count = len(solution.lock.conda) + len(solution.lock.pip)
    return summary(solution.stack) if solution.stack.recipes else f"{count} packages"


def _as_json(created: Outcome, settings: Settings, *, dry_run: bool) -> dict[str, Any]:
    solution, lock = created.change.solution, created.change.solution.lock
    plan = stack_json(solution.stack) | outcome_json(created, dry_run=dry_run)
    plan |= {
        "repairs": repairs_json(solution.spec.repairs),
        "cache": str(settings.cache.root),
        "download_size": lock.size,
        "packages": packages_json(lock),
        "as_of": {dated.name: dated.day and str(dated.day) for dated in solution.plan.dated},
        "hinted": {name: str(file) for name, file in solution.hinted.items()},
    }
    if dry_run:
        planned = [
            {"name": package.name, "status": "planned", "log": None} for package in lock.extensions
        ]
        return plan | {"extensions": planned}
    built = [
        {"name": build.package.name, "status": build.status, "log": build.log and str(build.log)}
        for build in extension_builds(created)
    ]
    return {
        **plan,
        **checks_json(created),
        "extensions": built,
        "activate": _activation_command(created.change.prefix, lock, settings),
        **kernel_and_test_json(created),
    }


def _activation_command(prefix: Path, lock: Lock, settings: Settings) -> str:
    conda, path = settings.conda, output.quoted(prefix)
    if not lock.conda:
        script = output.quoted(bin_of(prefix) / "activate")
        return script if os.name == "nt" else f". {script}"
    name = output.quoted(prefix.name) if prefix.parent in conda.envs_dirs else None
    if conda.executable:
        return f"conda activate {name or path}"
    if conda.mamba_root:
        tool = Path(os.getenv("MAMBA_EXE") or "micromamba").stem
        return f"{tool} activate {name if prefix.parent.parent == conda.mamba_root else path}"
    return f"{_envkit_command()} shell {f'-n {name}' if name else f'-p {path}'}"


def _envkit_command() -> str:
    """Return `envkit`, or the path by which the user ran it if it is not on PATH."""
    started_as = sys.argv[0]
    by_path = Path(started_as).stem == "envkit" and not shutil.which("envkit")
    return output.quoted(started_as) if by_path else "envkit"


def _size(size: int) -> str:
    return format_size(size) if size else ""
