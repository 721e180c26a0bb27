"""`create -f` on an export: exactly its locked packages, with no solve."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from envkit._cli import options
from envkit._cli.order import Order, require_supported
from envkit._errors import UsageError
from envkit._export import read
from envkit._export.channels import address_of, is_conda_forge
from envkit._export.identify import identify
from envkit._lock.model import CondaPackage
from envkit._prefix.blueprint import Blueprint
from envkit._prefix.locate import is_fit_name
from envkit._recipes.catalog import bundled_catalog
from envkit._redact import redact
from envkit._settings.settings import DEFAULT_CHANNEL, Settings


def order_from_export(arguments: Namespace, settings: Settings) -> Order | None:
    """None if it is no export, or if its locks are not what the command line asks for."""
    given = Path(arguments.file).expanduser()
    folder = given if given.is_dir() else given.parent
    changes = (
        arguments.recipe,
        arguments.python,
        arguments.as_of,
        arguments.tested,
        arguments.venv,
    )
    if any(changes) or not (platforms := read.exported_platforms(folder)):
        return None
    catalog = bundled_catalog()
    machine = options.machine_from(arguments, catalog)
    file = read.environment_file_for(folder, machine.platform)
    if given not in (folder, file):
        return None
    afresh = f"`envkit create -f {file}` solves that file afresh"
    if machine.platform not in platforms:
        if given == file:
            return None
        raise UsageError(
            f"This export is for {', '.join(platforms)}, not {machine.platform}.",
            f"Ask for one made with `--platform {machine.platform}`; or {afresh}.",
        )
    export = read.read_export(folder, machine.platform)
    if export.edits:
        if given == file:
            return None
        raise UsageError(
            f"{file} and the lock files beside it differ in {', '.join(export.edits[:4])}.",
            f"Export again; or {afresh}.",
        )

    conda = tuple(_from_own_mirror(each, settings) for each in export.lock.conda)
    lock = replace(export.lock, conda=conda)
    stack = identify(catalog, lock, machine, export.manifest.recipe)
    if stack:
        require_supported(stack, arguments)
    blueprint = Blueprint(
        lock=lock,
        manifest=export.manifest,
        stack=stack,
        specs=[package.name for package in conda],
        caps=export.caps,
    )
    name = export.name if is_fit_name(export.name) else "env"
    return Order(name=name, stack=stack, solve=lambda engine, uv: blueprint)


def _from_own_mirror(package: CondaPackage, settings: Settings) -> CondaPackage:
    """The exporter's mirror may be out of reach, and the hash shows that the file is the same."""
    own, theirs = settings.conda.channel_addresses(DEFAULT_CHANNEL)[0], address_of(package)
    if "://" not in own or not is_conda_forge(theirs, settings):
        return package
    return CondaPackage({**package.record, "url": package.url.replace(theirs, redact(own), 1)})
