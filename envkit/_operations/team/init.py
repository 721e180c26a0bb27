"""`init`: make a folder a project, with what `create -f` would find out written down."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._formats.project.local_packages import requirement_of
from envkit._formats.project.read import NothingListed, read_project
from envkit._formats.team.find import OWN_FILE, PYPROJECT, project_file_in
from envkit._inspect.git import history_of
from envkit._model.catalog import bundled_catalog
from envkit._model.package_names import STACK_PARTS, framework_of
from envkit._model.packages import CONDA_KEY, keys_of, name_in
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.target import Target
from envkit._model.team import MachineEntry
from envkit._operations.team.edits import installing, names_in, with_conda_package
from envkit._operations.team.files import TeamProject
from envkit._operations.team.locking import Invocation, Relocked, relock, with_machine
from envkit._plan.machines import entry_for
from envkit._solve.lock import first_stack, lock, within_reach
from envkit._solve.machines import Moves
from envkit._solve.project.stacks import decided

_STILL_CURRENT = timedelta(days=180)  # a project of this age gets today's packages


def new_project(root: Path) -> TeamProject:
    if existing := project_file_in(root):
        raise UsageError(
            f"{root} is a project already, by its {existing.name}.",
            "`envkit sync` builds its environment, and `envkit install` adds packages.",
        )
    if Path.home().resolve().is_relative_to(root.resolve()):
        raise UsageError(
            f"Every folder below {root} would become a part of this project.",
            "Make a folder for the project, and run the command there.",
        )
    return TeamProject(root / (PYPROJECT if (root / PYPROJECT).exists() else OWN_FILE))


def init(
    team: TeamProject, words: Sequence[str], flags: Spec, test: str | None, call: Invocation
) -> Relocked:
    """Return the project with its table, its packages and a lock for this machine."""
    for_cpu = flags.stack.cpu or bundled_catalog().asks_for_cpu(words)
    entry = call.entry(wants_gpu=for_cpu is False)
    if for_cpu:
        entry = entry_for(replace(call.target.machine, gpus=()), call.glibc)
    python = flags.stack.python and str(flags.stack.python)
    values = {"python": python, "as-of": flags.history.as_of, "test": test}
    given = {key: value for key, value in values.items() if value}
    team = installing(team.with_settings(given), words)
    name, moves = call.machine or entry.usual_name, Moves()
    if found := _discovered(team, entry, flags, call):
        team, moves = _declaring(team, found), Moves(example=(name, found))
    return relock(with_machine(team, name, entry), call, moves, named=names_in(words))


def _discovered(
    team: TeamProject, entry: MachineEntry, flags: Spec, call: Invocation
) -> Solution | None:
    """Solve an existing folder by all its clues: its README, its code, its history, other locks."""
    try:
        read_project(str(team.root))
    except NothingListed:
        return None
    project = read_project(str(team.root), pending=team.texts)
    spec = replace(
        flags,
        project=project,
        stack=replace(flags.stack, cpu=entry.is_cpu),
        history=history_of(project, flags.history),
    )
    target, solver = Target(entry.machine, call.target.search), call.solver.for_system(entry.glibc)
    with solver.settings.cache.in_use(), solver.progress.working("Reading the project"):
        ready = decided(spec, target, solver, lambda question: True)
        reachable = within_reach(spec, first_stack(ready, target).releases, solver)
        if reachable is not spec:
            ready = decided(reachable, target, solver, lambda question: True)
        return lock(ready, target, solver)


def _declaring(team: TeamProject, found: Solution) -> TeamProject:
    """Write down the date, and the packages that no list names, as clues no longer count."""
    assert found.spec.project
    if (day := found.plan.cutoff) and day < date.today() - _STILL_CURRENT:
        team = team.with_settings({"as-of": day})
    listed = {framework_of(entry) or entry.key for entry in team.project.entries}
    words = [
        f"{release.framework.name}=={release.minor}.*"
        for release in found.stack.releases
        if release.framework.name not in listed
    ]
    # Another tool's lock lists every dependency, and stays a preference.
    entries = [entry for entry in found.spec.project.entries if not entry.is_constraint]
    locked = {entry.key for entry in entries if entry.origin == "lock"}
    sources = {entry.key: entry for entry in entries if entry.url and entry.name}
    for key in keys_of(found.spec.packages):
        name = name_in(key)
        if not name or name in listed or (name in locked and listed) or STACK_PARTS.fullmatch(name):
            continue
        if key.startswith(CONDA_KEY) and name not in found.lock.conda_by_pip_name:
            team = with_conda_package(team, key.removeprefix(CONDA_KEY))
        elif name in found.distributions:
            words.append(requirement_of(sources[name]) if name in sources else name)
    return installing(team, words)
