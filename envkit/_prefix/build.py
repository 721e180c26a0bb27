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
from envkit._plan.packages import Plan
from envkit._prefix.caps import cap_files
from envkit._prefix.installed import installed_distributions, installed_pip_packages
from envkit._prefix.manifest import Manifest
from envkit._progress import Progress
from envkit._redact import redact
from envkit._settings.settings import Settings


def pins_file(prefix: Path, plan: Plan) -> Path:
    return prefix / SCRIPTS / ("environment.yml" if plan.conda else "requirements.txt")


def build(
    prefix: Path, plan: Plan, lock: Lock, engine: Engine, settings: Settings, progress: Progress
) -> Lock:
    """Fill an empty prefix, and return what went into it."""
    if not plan.conda:
        make_venv(prefix, plan.stack.python, plan.stack.choices.interpreter, Uv(settings))
    engine.install(lock, prefix, plan.conda_specs, progress)
    if lock.left_to_pip:
        lock = replace(lock, pip=tuple(installed_pip_packages(prefix)), left_to_pip=())

    framework = installed_distributions(prefix).get(plan.stack.release.dist)
    for path, content in cap_files(plan, (framework and framework.requires) or ()).items():
        write_file(prefix / path, content)
    write_file(pins_file(prefix, plan), _pins(prefix, plan, lock, settings))
    install_hooks(prefix, Manifest.of(plan))
    return lock


def _pins(prefix: Path, plan: Plan, lock: Lock, settings: Settings) -> str:
    if not plan.conda:
        return redact(requirements_txt(lock.pip))
    return environment_yml(
        lock,
        name=prefix.name,
        channels=settings.channels,
        reasons=plan.reasons,
        header=f"What envkit {__version__} installed for {plan.stack.recipe.name}.",
    )
