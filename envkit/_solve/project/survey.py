"""Asking the index what a project's files do not say: its time, and the framework it implies."""

import contextlib
import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.settings.settings import Settings
from envkit._base.versions import parse_version, with_latest_patch, without_local
from envkit._model.catalog import bundled_catalog
from envkit._model.package_names import INSTALLERS, framework_of, framework_required_by
from envkit._model.project import Entry
from envkit._model.spec import History, Spec
from envkit._model.stack import OLDEST_PYTHON, common_pythons
from envkit._plan.project.code import additions
from envkit._plan.project.extensions import is_known_extension
from envkit._plan.project.python import python_of_the_time
from envkit._plan.project.review import Review
from envkit._plan.stack import NEWEST_DEFAULT_PYTHON
from envkit._solve.engines.uv import Policy
from envkit._solve.index.client import Client
from envkit._solve.index.pages import Index
from envkit._solve.request import Request, Specs
from envkit._solve.solver import Solver


def surveyed_history(spec: Spec, result: Review, platform: str, solver: Solver) -> History:
    """Add the time of the pins where Git gives none, and what other packages allow."""
    assert spec.project
    history, entries, known = spec.history, [*result.requested], spec.history.known_time
    is_undated = not (known or history.is_current)
    if is_undated and any(entry.specifier and not framework_of(entry) for entry in entries):
        solver.progress.say("Dating the project by its pins...")
        history = replace(history, newest_pin=_newest_pin(entries, platform, solver.settings))
    day = known.day if known else max(filter(None, (history.newest_pin, result.day)), default=None)
    if result.stack and result.framework:
        python = result.stack.python
        imported = (addition.entry for addition in additions(spec.project.code, result.frameworks))
        entries += filter(framework_required_by, imported)
        entries = [
            entry
            for entry in entries
            if entry.specifier or framework_required_by(entry) or spec.project.is_declared
        ]
    else:
        usable = [
            python
            for python in common_pythons(())
            if OLDEST_PYTHON < python <= NEWEST_DEFAULT_PYTHON
        ]
        python = python_of_the_time(usable, day)
    together = [
        choice.framework.name for choice in result.choices if not choice.framework.auxiliary
    ]
    together = together if together[1:] else []
    if not together and all(framework_of(entry) or entry.source == "conda" for entry in entries):
        return history
    solver.progress.say("Asking which framework the project's packages require...")
    blank = Request(
        platform=platform,
        python=with_latest_patch(python),
        preferences=spec.preferences,
        policy=Policy(
            exclude_newer=day,
            exempt=INSTALLERS | spec.preferences.names,
            wheels_only=frozenset([":all:"]),
        ),
    )
    found = _frameworks_required_by(entries, together, blank, solver)
    # The solver knew which releases are preferred, so it has left one only because it had to.
    preferred = {name: found.get(name, version) for name, version in history.preferred.items()}
    return replace(history, allowed_by_others=found, preferred=preferred)


def _newest_pin(entries: Sequence[Entry], platform: str, settings: Settings) -> date | None:
    """Return the day by which every pin could be met. The project cannot be older than that."""
    pins = [entry for entry in _from_index(entries) if entry.specifier]
    if settings.offline or settings.pip.no_index or not pins:
        return None

    def first_upload(index: Index, pin: Entry) -> date | None:
        with contextlib.suppress(EnvkitError):  # it has no wheels there
            releases = index.releases(pin.key, platform)
            links = (
                link for version in pin.specifier.filter(releases) for link in releases[version]
            )
            return min((link.uploaded for link in links if link.uploaded), default=None)
        return None

    # An index that cannot be asked gives no date, and the solve then says what is wrong.
    with (
        contextlib.suppress(EnvkitError),
        contextlib.closing(Client(settings.pip)) as client,
        ThreadPoolExecutor(8) as pool,
    ):
        days = pool.map(functools.partial(first_upload, Index(client)), pins)
        return max(filter(None, days), default=None)
    return None


def _frameworks_required_by(
    entries: Sequence[Entry],
    together: Sequence[str],
    blank: Request,
    solver: Solver,
) -> dict[str, Version]:
    """Return the newest release of each framework that these packages bring with them.

    `together` are frameworks to ask for besides, since they limit each other's dependencies.
    """
    usable = [entry for entry in _from_index(entries) if not is_known_extension(entry)]
    specs = {entry: f"{entry.key}{without_local(entry.specifier)}" for entry in usable}
    limits = [entry for entry in usable if framework_of(entry) or entry.is_constraint]
    request = replace(
        blank,
        pip=Specs(
            optional=[*together, *(specs[entry] for entry in usable if entry not in limits)],
            preferred=[specs[entry] for entry in limits if entry.specifier and not entry.is_hint],
        ),
    )
    try:
        lock = solver.solve(request)
    except EnvkitError:  # the solve itself then says what is wrong
        return {}
    return {
        framework.name: version
        for framework in bundled_catalog().frameworks.values()
        for name in framework.distributions
        if (version := parse_version(lock.version_of(name)))
    }


def _from_index(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.source == "pip" and not entry.url]
