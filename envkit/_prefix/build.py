"""From a lock to a finished environment."""

from dataclasses import replace
from pathlib import Path

from envkit import __version__
from envkit._disk import write_file
from envkit._engines.engine import Engine
from envkit._engines.uv import Uv
from envkit._engines.venv import make_venv
from envkit._hooks.files import SCRIPTS
from envkit._hooks.install import install_hooks
from envkit._lock.environment_file import environment_yml, requirements_txt
from envkit._lock.model import Lock
from envkit._prefix.blueprint import Blueprint
from envkit._prefix.caps import cap_files
from envkit._prefix.installed import installed_distributions, installed_pip_packages
from envkit._progress import Progress
from envkit._redact import redact
from envkit._settings.settings import Settings
from envkit._source_build.link import link_toolkit


def pins_file(prefix: Path, lock: Lock) -> Path:
    return prefix / SCRIPTS / ("environment.yml" if lock.conda else "requirements.txt")


def build(
    prefix: Path, blueprint: Blueprint, engine: Engine, settings: Settings, progress: Progress
) -> Blueprint:
    """Fill an empty prefix, and return what went into it."""
    plan, lock, caps = blueprint.plan, blueprint.lock, blueprint.caps
    if plan and not plan.conda:
        make_venv(prefix, plan.stack.python, plan.stack.choices.interpreter, Uv(settings))
    engine.install(lock, prefix, blueprint.specs, progress)
    if lock.left_to_pip:
        lock = replace(lock, pip=tuple(installed_pip_packages(prefix)), left_to_pip=())
    if plan and (framework := installed_distributions(prefix).get(plan.stack.release.dist)):
        caps = cap_files(plan, framework.requires or ())

    built = replace(blueprint, lock=lock, caps=caps)
    for path, content in caps.items():
        write_file(prefix / path, content)
    write_file(pins_file(prefix, lock), _pins(prefix, built, settings))
    trees = built.source_build.trees if built.source_build else ()
    link_toolkit(prefix, built.manifest.variables, trees)
    install_hooks(prefix, built.manifest)
    return built


def _pins(prefix: Path, blueprint: Blueprint, settings: Settings) -> str:
    if not blueprint.lock.conda:
        return redact(requirements_txt(blueprint.lock.pip))
    return environment_yml(
        blueprint.lock,
        name=prefix.name,
        channels=settings.channels,
        reasons=blueprint.reasons,
        header=f"What envkit {__version__} installed. `envkit export` makes files to share.",
    )
