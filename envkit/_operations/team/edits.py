"""`install`, `uninstall` and `update` in a project: edit its lists, lock, and install."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import local_path
from envkit._base.redact import redact
from envkit._formats.project.local_packages import package_name, with_paths_named
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.team import lists, table
from envkit._formats.team.find import PYPROJECT
from envkit._model.catalog import bundled_catalog, is_build_recipe
from envkit._model.package_names import framework_named
from envkit._model.packages import conda_key, is_bare_name, name_of, pip_name
from envkit._model.platforms import DEFAULT_PLATFORM
from envkit._model.project import Entry, Location, Optionals
from envkit._operations.team.files import TeamProject
from envkit._operations.team.locking import Invocation, relock
from envkit._operations.team.sync import Synced, bring_in_line
from envkit._operations.team.undo import undo_change
from envkit._plan.arguments import names_nvcc, parse_extras
from envkit._plan.repairs import package_of
from envkit._solve.machines import Moves


def make_edit(
    team: TeamProject, call: Invocation, moves: Moves | None = None, named: Sequence[str] = ()
) -> Synced:
    """Lock an edited project and install that. If anything fails, all is as it was."""
    synced = bring_in_line(relock(team, call, moves, named=named), call, is_edit=True)
    outcome = synced.outcome
    unbuilt = (build for build in outcome.builds if build.status == "failed")
    # A new environment and an editable package are checked only once they are in place.
    has_failed = outcome.imports.failed or any(not build.package.is_project for build in unbuilt)
    if not (has_failed and synced.files):
        return synced
    undo_change(TeamProject(team.file), call)
    return replace(synced, outcome=replace(outcome, changed=False, was_taken_back=True), files=())


def installing(
    team: TeamProject,
    words: Sequence[str],
    editable: Sequence[str] = (),
    groups: Sequence[str] = (),
) -> TeamProject:
    """Add packages to the main list, or to a group. A group that is named is installed from now."""
    if (words or editable) and groups[1:]:
        raise UsageError("Packages go into one group.", "Give `--group` once.")
    if any(map(names_nvcc, words)):
        team = with_compilers(team)
    named, in_place = with_paths_named([word for word in words if not names_nvcc(word)], editable)
    packages = parse_extras(map(_as_requirement, named))
    groups = tuple(map(canonicalize_name, groups))
    optionals = Optionals(groups=groups)
    for spec in packages.conda:
        team = with_conda_package(team, spec)
    for text in packages.pip:
        if redact(text) != text:
            raise UsageError(
                f"The address of {name_of(text)} has credentials, which would go into Git.",
                "Leave that out, and keep it in ~/.netrc or in Git's credential helper.",
            )
        entry = parse_pip_spec(text, Location(team.file, 1))
        entry = replace(entry, written=text, editable=entry.name in in_place)
        team = _with_entry(team, entry, next(iter(groups), None)).including(optionals)
    return team.including(optionals)


def uninstalling(team: TeamProject, words: Sequence[str]) -> TeamProject:
    for name in names_in(words):
        before = team
        while listed := _entries_for(team, name):
            team = _replacing(team, listed[0], None)
        repairs = team.table.repairs
        if stale := [at for at, repair in enumerate(repairs) if package_of(repair) == name]:
            team = team.with_edit(team.file, table.changing_repairs(team.file, stale))
        if team is before:
            known = [*map(package_name, team.project.entries)]
            nearest = ", ".join(difflib.get_close_matches(name, known))
            raise UsageError(
                f"The project does not list {name}.",
                f"Nearest: {nearest}."
                if nearest
                else "A dependency goes once nothing needs it. For a package that you have added "
                f"yourself, run: envkit uninstall -p {team.state.prefix.name} {name}",
            )
    return team


def updating(
    team: TeamProject, words: Sequence[str], python: Version | None
) -> tuple[TeamProject, Moves]:
    """Return the project with any new limits, and what is to move within them."""
    machines = team.locked_machines.values()
    known = {pip_name(package.name) for own in machines for package in own.lock.by_key.values()}
    names = names_in(words)
    known |= {*filter(None, map(framework_named, known))}
    for name in names:
        if known and known.isdisjoint((name, framework_named(name))):
            raise UsageError(f"The project has no {name}.", "Add it with `envkit install`.")
    if python:
        team = team.with_settings({"python": str(python)})
    limited = [word for word in words if not is_bare_name(_as_requirement(word).split("::")[-1])]
    moves = Moves(newest=frozenset(names), everything=not (words or python))
    return installing(team, limited), moves


def with_compilers(team: TeamProject) -> TeamProject:
    return team.with_settings({"compilers": True})


def with_conda_package(team: TeamProject, spec: str) -> TeamProject:
    listed = (entry for entry in team.project.entries if entry.source == "conda")
    if is_bare_name(spec) and any(conda_key(entry.name) == conda_key(spec) for entry in listed):
        return team
    edit = table.listing(team.file, "conda", [spec], lambda old: conda_key(old) == conda_key(spec))
    return team.with_edit(team.file, edit)


def _as_requirement(word: str) -> str:
    """Return a recipe as a list has it. Each machine's entry decides between its builds."""
    catalog = bundled_catalog()
    if not catalog.is_recipe_name(word):
        return word
    if is_build_recipe(word):
        raise UsageError(f"{word} is for an environment of its own.", "Use `envkit create`.")
    name = catalog.recipe_spelling(word)
    framework = catalog.candidates(name, DEFAULT_PLATFORM)[0].release.framework
    version = name.removeprefix(framework.recipe).removesuffix("-gpu")
    wildcard = ".*" if version.count(".") < 2 else ""
    return f"{framework.name}=={version}{wildcard}" if version else framework.name


def names_in(words: Sequence[str]) -> list[str]:
    packages = parse_extras(map(_as_requirement, with_paths_named(words, ())[0]))
    return [*(pip_name(name_of(spec)) for spec in packages.conda), *map(name_of, packages.pip)]


def _entries_for(team: TeamProject, name: str) -> list[Entry]:
    """Return the entries that ask for a package, or for a framework under any of its names."""
    frameworks = bundled_catalog().frameworks.values()
    builds = (
        framework.distributions for framework in frameworks if name in framework.distributions
    )
    names = next(builds, [name])
    asking = (entry for entry in team.project.entries if not entry.is_constraint)
    return [entry for entry in asking if package_name(entry) in names]


def _with_entry(team: TeamProject, new: Entry, group: str | None) -> TeamProject:
    if new.name == "python":
        raise UsageError("Python is no package.", "Run `envkit update --python X.Y`.")
    if local_path(new.url) == team.root:  # which is installed anyway
        return team.including(Optionals(extras=new.extras))
    listed = [entry for entry in _entries_for(team, new.name) if entry.marker == new.marker]
    if not listed:
        pyproject = team.text_of(team.root / PYPROJECT)
        path = (
            lists.group_list(team.root, group)
            if group
            else lists.main_list(team.project, pyproject)
        )
        return team.with_edit(path, lists.adding(path, new, group))
    old = listed[0]
    if not (new.specifier or new.url):
        if {*new.extras} <= {*old.extras}:
            return team
        new = replace(old, extras=tuple(sorted({*old.extras, *new.extras})))
        new = replace(new, written=f"{new}; {new.marker}" if new.marker else str(new))
    team = _replacing(team, old, new)
    for other in _entries_for(team, new.name):
        if other.marker == new.marker and other.specifier != new.specifier:
            raise EnvkitError(
                f"{other.place} asks for {other.written}, which would overrule {new.written}.",
                "List the package in one place, and run the command again.",
            )
    return team


def _replacing(team: TeamProject, old: Entry, new: Entry | None) -> TeamProject:
    if old not in team.table.conda:
        return team.with_edit(old.place.path, lists.replacing(old, new, team.table.optionals))
    edit = table.listing(
        team.file, "conda", drops=lambda spec: conda_key(spec) == conda_key(old.name)
    )
    team = team.with_edit(team.file, edit)
    return _with_entry(team, new, None) if new else team
