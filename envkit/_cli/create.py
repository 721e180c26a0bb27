"""`envkit create` and `export`: the plan of a dry run, and the result of each."""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from envkit._base.files import expand_user, format_size
from envkit._base.prefix import bin_of
from envkit._base.settings.settings import Settings
from envkit._cli import options, output
from envkit._cli.diagnose import print_verification, verification_json
from envkit._cli.hashes import hash_rows, hashes_json
from envkit._cli.progress import make_progress
from envkit._cli.recipes import stack_json
from envkit._formats.export import names
from envkit._formats.pins import pins_file
from envkit._model.packages import CondaPackage, Lock, PipPackage, pip_name
from envkit._model.solution import Solution
from envkit._operations.create import CreateOptions, CreateResult, create
from envkit._plan.reasons import reasons, summary

if TYPE_CHECKING:
    from envkit._operations.extensions import ExtensionBuild


def create_command(arguments: Namespace) -> int:
    chosen = CreateOptions(
        name=arguments.name,
        prefix=arguments.prefix,
        dry_run=arguments.dry_run,
        refresh=arguments.refresh,
        force=arguments.force,
        delete_other_files=arguments.delete_other_files,
        kernel=arguments.kernel,
        check_imports=not arguments.no_verify,
        verify=not (arguments.no_verify or arguments.gpu),  # `--gpu` describes another machine's
        time_limit=options.time_limit_from(arguments),
    )
    progress = make_progress()
    solver = options.solver_from(arguments, progress)
    created = create(options.environment_request(arguments), chosen, solver, progress)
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

    chosen = ExportOptions(
        folder=expand_user(arguments.output),
        name=arguments.name,
        prefix=arguments.prefix,
        platforms=arguments.platforms,
        container=arguments.container,
        force=arguments.force,
    )
    progress = make_progress()
    solver = options.solver_from(arguments, progress, portable=True)
    exported = export(options.environment_request(arguments), chosen, solver, progress)
    if arguments.json:
        output.print_json(asdict(exported) | {"folder": str(exported.folder)})
        return 0
    for warning in exported.warnings:
        progress.say(f"warning: {warning}")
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


def _print_plan(created: CreateResult, caches: Sequence[Path], *, force: bool) -> None:
    prefix, environment = created.prefix, created.environment
    stack, lock = environment.stack, environment.lock
    output.print_findings(environment.changes)
    if environment.is_copy:
        output.print_text(f"Exactly as exported: {_summary(environment)}")
    else:
        output.print_text(f"{stack.name}: {summary(stack)}\n")
        output.print_bullets(reasons(stack))
    output.print_text()
    rows = [
        ("conda", pkg.name, pkg.version, f"{pkg.build} {_hint(pkg, environment)}", _size(pkg.size))
        for pkg in lock.conda
    ]
    rows += [
        ("pip", pkg.name, pkg.version or "", _remark(pkg, environment), _size(pkg.size))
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
            ("Pins", str(pins_file(prefix, lock))),
            *_dated_rows(environment),
            *_lost_pin_rows(environment),
            *hash_rows(environment),
            ("Cache", ", ".join(map(str, caches))),
        ]
    )
    output.print_text("\nThis was a dry run: nothing was installed.")


def _print_result(created: CreateResult, settings: Settings) -> None:
    prefix, environment, verification = created.prefix, created.environment, created.verification
    stack, lock = environment.stack, environment.lock
    fit = f"{stack.fit} on {stack.machine}"
    extensions = ", ".join(f"{build.name} ({build.status})" for build in _extensions(created))
    output.print_text()
    output.print_findings(created.findings)
    output.print_text(f"{'Built' if created.is_whole else 'Installed'} {_summary(environment)}")
    output.print_rows(
        [
            ("Location", str(prefix)),
            ("Pins", str(pins_file(prefix, lock))),
            *_dated_rows(environment),
            *_lost_pin_rows(environment),
            *hash_rows(environment),
            ("Checked", ", ".join(created.checked) or "no CUDA library of the environment's"),
            *([("Extensions", extensions)] if extensions else []),
            ("Imports", str(created.imports)),
            *([("Project", line)] if (line := _project_line(created)) else []),
            ("Fit", "not checked against a GPU" if stack.fit == "unknown" else fit),
            *([("Kernel", created.kernel)] if created.kernel else []),
        ],
        indent="  ",
    )
    if verification:
        output.print_text()
        print_verification(verification)
    is_faulty = not created.is_whole or (verification and not verification.ok)
    kept = "The environment was kept. " if is_faulty else ""
    output.print_text(f"\n{kept}To use it: {_activation_command(prefix, lock, settings)}")


def _hint(package: CondaPackage | PipPackage, environment: Solution) -> str:
    file = environment.hinted.get(pip_name(package.name))
    return f"only in {file.name}" if file else ""


def _remark(package: PipPackage, environment: Solution) -> str:
    remarks = ["the project"] if package.is_project else []
    if package.build_need:
        remarks.append("to be built")
    if hint := _hint(package, environment):
        remarks.append(hint)
    return ", ".join(remarks)


def _dated_rows(environment: Solution) -> list[tuple[str, str]]:
    return [
        ("As of", f"{framework.day} for {framework.name}'s dependencies, unless newer are required")
        for framework in environment.plan.dated
        if framework.day
    ]


def _lost_pin_rows(environment: Solution) -> list[tuple[str, str]]:
    lost = environment.lost_pins
    rows = {
        "Moved": [f"{pin.requested} -> {pin.version}" for pin in lost if pin.version],
        "Left out": [pin.requested for pin in lost if not pin.version],
    }
    return [(title, ", ".join(pins)) for title, pins in rows.items() if pins]


def _plain_project(created: CreateResult) -> str | None:
    """Return the project's name, if it is installed and is not itself an extension."""
    project = created.environment.project
    package = project.package if project else None
    return package.name if package and not package.build_need else None


def _extensions(created: CreateResult) -> "list[ExtensionBuild]":
    return [build for build in created.extensions if build.name != _plain_project(created)]


def _is_project_installed(created: CreateResult) -> bool:
    return any(package.is_project for package in created.environment.lock.pip)


def _project_line(created: CreateResult) -> str:
    project, imports, parts = created.environment.project, created.project_imports, []
    if project and project.package:
        state = "is installed, editable" if _is_project_installed(created) else "is not installed"
        parts.append(f"{project.package.name} {state}")
    if imports.checked:
        found = imports.checked - len(imports.failed)
        parts.append(f"{found} of the {imports.checked} modules and names that it imports exist")
    return "; ".join(parts)


def _summary(environment: Solution) -> str:
    count = len(environment.lock.conda) + len(environment.lock.pip)
    return summary(environment.stack) if environment.stack.recipes else f"{count} packages"


def _as_json(created: CreateResult, settings: Settings, *, dry_run: bool) -> dict[str, Any]:
    prefix, lock = created.prefix, created.environment.lock
    plan = stack_json(created.environment.stack) | {
        "prefix": str(prefix),
        "pins": str(pins_file(prefix, lock)),
        "cache": str(settings.cache.root),
        "download_size": lock.size,
        "packages": [
            {"source": source, "name": pkg.name, "version": pkg.version, "size": pkg.size}
            for source, packages in (("conda", lock.conda), ("pip", lock.pip))
            for pkg in packages
        ],
        "as_of": {
            dated.name: dated.day and str(dated.day) for dated in created.environment.plan.dated
        },
        "lost_pins": [*map(asdict, created.environment.lost_pins)],
        "hashes": hashes_json(created.environment),
        "hinted": {name: str(file) for name, file in created.environment.hinted.items()},
        "findings": output.findings_json(created.findings),
        "dry_run": dry_run,
    }
    if dry_run:
        planned = [
            {"name": package.name, "status": "planned", "log": None} for package in lock.extensions
        ]
        return plan | {"extensions": planned}
    return plan | {
        "extensions": [
            {"name": build.name, "status": build.status, "log": build.log and str(build.log)}
            for build in _extensions(created)
        ],
        "activate": _activation_command(prefix, lock, settings),
        "checked": created.checked,
        "imports": {"checked": len(created.imports.checked), "failed": created.imports.failed},
        "project": created.environment.project
        and {
            "installed": _is_project_installed(created),
            "checked": created.project_imports.checked,
            "failed": created.project_imports.failed,
        },
        "kernel": created.kernel,
        "verify": created.verification and verification_json(created.verification),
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
