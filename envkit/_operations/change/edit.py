"""What `install`, `uninstall` and `update` are asked to do, read from their arguments."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.settings.settings import Settings
from envkit._formats.export.names import address_of, is_conda_forge
from envkit._model.catalog import bundled_catalog, is_build_recipe
from envkit._model.packages import CONDA_KEY, Extras, conda_key, is_bare_name, keys_of, name_of
from envkit._model.releases import Recipe, Release
from envkit._model.spec import Choice
from envkit._operations.change.current import PYTHON, Current, name_in
from envkit._plan.arguments import names_nvcc, parse_additions, parse_extras


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A change to what an environment is asked to hold. Packages are known by their keys."""

    frameworks: tuple[Choice, ...] = ()  # to add, or to move to
    python: Version | None = None
    packages: Extras = field(default_factory=Extras)  # which are asked for from now on
    refreshed: frozenset[str] = frozenset()  # to be brought to their newest versions
    named: frozenset[str] = frozenset()  # those of them that the user named
    removed: frozenset[str] = frozenset()
    prunes: bool = True  # it also removes the dependencies that nothing needs any longer


def to_install(current: Current, arguments: Sequence[str]) -> Edit:
    """Read `install`'s arguments. A framework that is there already and would do is left out."""
    edit = _parse(current, arguments)
    wanted = [
        choice
        for choice in edit.frameworks
        if not any(
            _allows(recipe, release)
            for recipe in choice.recipes
            for release in current.stack.releases
        )
    ]
    return replace(edit, frameworks=tuple(wanted), prunes=bool(wanted))


def to_update(
    current: Current, arguments: Sequence[str], python: Version | None, settings: Settings
) -> Edit:
    """Read `update`'s arguments. With none, it is about all that envkit installed but the stack."""
    if python and python == current.environment.python:
        python = None
    elif not (arguments or python):
        return Edit(refreshed=_updatable(current, settings))
    edit = _parse(current, arguments)
    specs = keys_of(edit.packages)
    keys = {key: _installed_key(current, key, "Add it with `envkit install`.") for key in specs}
    for key in current.stack_keys.intersection(keys.values()) - {PYTHON}:
        raise _part_of_the_stack(current, key)
    # A bare name keeps the limits under which the package was first asked for.
    packages = Extras.of({key: spec for key, spec in specs.items() if not is_bare_name(spec)})
    named = frozenset(keys.values())
    return replace(edit, python=python, packages=packages, refreshed=named, named=named)


def to_uninstall(current: Current, arguments: Sequence[str]) -> Edit:
    """Read `uninstall`'s arguments, and refuse to take away what the rest cannot do without."""
    catalog, removed, leaving = bundled_catalog(), set(), set()
    for argument in arguments:
        spelling = catalog.recipe_spelling(argument)
        named = [
            framework for framework in current.frameworks if spelling.startswith(framework.recipe)
        ]
        if catalog.is_recipe_name(spelling) and named:
            leaving.update(named)
            continue
        [key] = keys_of(parse_extras([argument]))
        removed.add(key := _installed_key(current, key, "Check its name."))
        leaving.update(
            framework for framework in current.frameworks if framework.is_named_by(name_in(key))
        )
    if leaving.issuperset(current.frameworks) and leaving:
        raise EnvkitError(
            f"{current.frameworks[0].title} is what this environment is for.",
            "`envkit update` moves it to another release, and `envkit remove` deletes it all.",
        )
    parts = {
        key
        for key in current.stack_keys
        for framework in leaving
        if framework.is_named_by(name_in(key))
    }
    for key in sorted(removed & current.stack_keys - parts):
        raise _part_of_the_stack(current, key)
    removed |= parts
    staying = current.graph.closure((current.roots | current.stack_keys) - removed) - removed
    for key in sorted(removed):
        if needing := [other for other in current.graph.dependents(key) if other in staying]:
            raise EnvkitError(
                f"{_shown(key)} is needed by {', '.join(map(_shown, needing))}.",
                "Keep it, or uninstall what needs it too.",
            )
    return Edit(removed=frozenset(removed))


def _parse(current: Current, arguments: Sequence[str]) -> Edit:
    catalog = bundled_catalog()
    for argument in arguments:
        if is_build_recipe(argument) and catalog.is_recipe_name(argument):
            raise UsageError(f"{argument} is for a new environment.", "Use `envkit create`.")
        if names_nvcc(argument):
            raise UsageError("An nvcc must suit the framework.", "Run `envkit fix --compilers`.")
    words = [*map(_as_recipe, arguments)]
    additions = parse_additions(catalog, words, None, current.environment.platform)
    chosen = {choice.framework for choice in additions.frameworks}
    own = chosen.intersection(current.frameworks)

    def is_package(key: str, spec: str) -> bool:
        if key == "python" or (key == PYTHON and not is_bare_name(spec)):
            raise UsageError("Python is part of the stack.", "Run `envkit update --python X.Y`.")
        for framework in current.frameworks:
            if framework.is_named_by(name_in(key)) and framework not in chosen:
                raise EnvkitError(
                    f"{spec} would replace the {framework.title} that this environment is for.",
                    f"Name a recipe, such as {framework.recipe}-gpu. `envkit list` shows them.",
                )
        return not any(framework.is_named_by(name_in(key)) for framework in own)

    specs = {key: spec for key, spec in keys_of(additions.extras).items() if is_package(key, spec)}
    packages = Extras.of(specs)
    if packages.conda and not current.environment.is_conda:
        raise UsageError(
            f"A virtual environment cannot hold the conda package {packages.conda[0]}.",
            "Name its package on PyPI, or build a conda environment with `envkit create`.",
        )
    choices = (
        replace(choice, is_optional=choice.framework not in own and choice.is_optional)
        for choice in additions.frameworks
    )
    return Edit(frameworks=tuple(choices), packages=packages)


def _as_recipe(argument: str) -> str:
    """Return the recipe that an argument means. A plain `jax` is left to mean the package."""
    catalog, name = bundled_catalog(), name_of(argument)
    frameworks = catalog.frameworks.values()
    is_for_cpu = any(name in framework.cpu_distributions for framework in frameworks)
    is_plain = argument in catalog.frameworks
    return argument if is_for_cpu or is_plain else catalog.recipe_spelling(argument)


def _allows(recipe: Recipe, installed: Release) -> bool:
    """Return whether a release would do. A minor version's recipe takes any of its patches."""
    wanted = recipe.release
    is_same = wanted.version == installed.version or recipe.name == installed.recipe
    has_build = any(build.cuda == installed.build.cuda for build in wanted.builds)
    return wanted.framework == installed.framework and is_same and has_build


def _updatable(current: Current, settings: Settings) -> frozenset[str]:
    """Return envkit's own packages that the index or these channels can have newer versions of."""
    channels = {settings.conda.channel_addresses(name)[0] for name in settings.extra_channels}
    keys = {
        package.key
        for package in current.lock.conda
        if package.record.get("url")
        if is_conda_forge(address := address_of(package), settings) or address in channels
    }
    keys |= {package.key for package in current.lock.pip if not package.url}
    return frozenset(keys - current.foreign - (current.stack_keys - {PYTHON}))


def _installed_key(current: Current, key: str, advice: str) -> str:
    """Return the key of the package that a name means, whichever tool installed it."""
    graph, companion = current.graph, bundled_catalog().companion_named(key)
    names = [key, *(companion.names if companion else ())]
    for candidate in (*(graph.owners.get(name, name) for name in names), conda_key(key)):
        if candidate in graph.needs:
            return candidate
    nearest = difflib.get_close_matches(_shown(key), [*map(_shown, graph.needs)])
    raise UsageError(
        f"{_shown(key)} is not installed in {current.environment.prefix}.",
        f"{advice} Nearest: {', '.join(nearest)}." if nearest else advice,
    )


def _part_of_the_stack(current: Current, key: str) -> EnvkitError:
    recipe = f"{current.frameworks[0].recipe}-gpu" if current.frameworks else "tf-gpu"
    return EnvkitError(
        f"{_shown(key)} is part of the GPU stack, which changes only as a whole.",
        f"`envkit update` moves it to another recipe, such as {recipe}.",
    )


def _shown(key: str) -> str:
    return key.removeprefix(CONDA_KEY)
