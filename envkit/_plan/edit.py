"""Editing a spec: by a command's arguments, or by the remedies for what a check has found."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.remedies import AddCompilers, Backdate, OneOf, Remedy, Repair, Require
from envkit._model.catalog import bundled_catalog, is_build_recipe
from envkit._model.packages import (
    CONDA_KEY,
    PYTHON,
    Extras,
    conda_key,
    is_bare_name,
    keys_of,
    name_in,
    name_of,
)
from envkit._model.releases import Framework, Recipe, Release
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.stack import Choice
from envkit._plan.arguments import (
    Additions,
    companions_among,
    is_plain_package,
    names_nvcc,
    parse_additions,
    parse_extras,
    parse_main,
)
from envkit._plan.repairs import python_in, requirements_in
from envkit._plan.select import choice_within


def with_arguments(spec: Spec, arguments: Sequence[str], platform: str) -> Spec:
    """Add the recipes and packages that `create`, `export` or `show` is given.

    The first must be a recipe, unless the spec has a project or a name to go by.
    """
    catalog = bundled_catalog()
    if not spec.project and arguments and is_build_recipe(recipe := arguments[0]):
        return replace(
            spec, name=recipe.lower(), recipe=recipe, packages=parse_extras(arguments[1:])
        )
    # For `conda-forge::cuda-nvcc`, conda would take the newest CUDA's.
    words = [word for word in arguments if not names_nvcc(word)]
    stack = replace(spec.stack, compilers=spec.stack.compilers or len(words) < len(arguments))
    stack = replace(stack, cpu=stack.cpu or bool(catalog.asks_for_cpu(words)))
    if stack.cpu and stack.cuda:
        raise UsageError("A build for the CPU has no CUDA.", "Leave out `--cuda`.")
    if not (words or spec.project or (spec.name and stack.python)):
        raise UsageError("Name a recipe, or a file with `-f`.", "`envkit list` shows the recipes.")
    main = None
    if spec.project:
        if words and catalog.is_recipe_name(words[0]):
            spec = replace(spec, recipe=catalog.recipe_spelling(words.pop(0)))
    elif words and not (spec.name and is_plain_package(catalog, words[0], platform)):
        main = parse_main(catalog, words[0], platform, stack.python)
        name = catalog.recipe_spelling(words.pop(0))
        spec = replace(spec, name=name if catalog.is_recipe_name(name) else None)
    framework = main.framework if main else None
    additions = parse_additions(catalog, words, framework, platform, stack.python)
    packages = additions.extras
    if spec.project:  # where a framework's requirement takes the place of the file's too
        packages = parse_extras(word for word in words if not catalog.is_recipe_name(word))
    if stack.cpu and spec.name and main:
        spec = replace(spec, name=spec.name.replace("-gpu", "-cpu"))
    return replace(
        spec,
        frameworks=(*filter(None, [main]), *additions.frameworks),
        stack=replace(stack, companions=companions_among(catalog, additions.extras)),
        packages=packages,
    )


def remedied(spec: Spec, remedies: Iterable[Remedy]) -> Spec:
    """Add those of the remedies that a spec can hold. The rest are about the hooks and builds."""
    for remedy in remedies:
        match remedy:
            case Require() if remedy not in spec.additions:
                spec = replace(spec, additions=(*spec.additions, remedy))
            case Backdate(framework, day):
                spec = replace(spec, dates={**spec.dates, framework: day})
            case OneOf(several):
                spec = remedied(spec, (item for item in several if isinstance(item, Backdate)))
            case AddCompilers():
                spec = replace(spec, stack=replace(spec.stack, compilers=True))
    return spec


def repairing(previous: Solution, repairs: Sequence[Repair]) -> Spec:
    """Ask an installed environment for what some repairs need, in place of any earlier limits."""
    wanted, python = requirements_in(repairs), python_in(repairs)
    spec = installing(previous, [*wanted.pip, *(f"{CONDA_KEY}{name}" for name in wanted.conda)])
    if python:
        spec = replace(spec, moves_stack=True, stack=replace(spec.stack, python=python))
    return replace(spec, repairs=(*spec.repairs, *repairs))


def installing(previous: Solution, arguments: Sequence[str]) -> Spec:
    """Read `install`'s arguments. A framework that is there already and would do is left out."""
    additions, releases = _parse(previous, arguments), previous.stack.releases
    cpu = _is_for_cpu(previous, arguments)
    wanted = [
        choice
        for choice in additions.frameworks
        if cpu != previous.spec.stack.cpu
        or not any(_allows(recipe, release) for recipe in choice.recipes for release in releases)
    ]
    spec = _moved(_pruned(previous), previous, wanted, cpu=cpu) if wanted else previous.spec
    return _asking_for(spec, additions.extras)


def updating(previous: Solution, arguments: Sequence[str], python: Version | None) -> Spec:
    """Read `update`'s arguments. A bare name keeps the limits under which it was asked for."""
    additions = _parse(previous, arguments)
    specs = keys_of(additions.extras)
    named = frozenset(
        _installed_key(previous, key, "Add it with `envkit install`.") for key in specs
    )
    _refuse_stack_parts(previous, named - {PYTHON})
    spec = replace(_pruned(previous), unlocked=named, newest=named)
    if python == previous.stack.python:
        python = None
    if additions.frameworks or python:
        spec = _moved(spec, previous, additions.frameworks, cpu=_is_for_cpu(previous, arguments))
    limited = Extras.of({key: text for key, text in specs.items() if not is_bare_name(text)})
    return _asking_for(replace(spec, stack=replace(spec.stack, python=python)), limited)


def updating_all(previous: Solution, available: Collection[str]) -> Spec:
    """Unlock all that envkit installed and is `available`, but for the stack. The date goes too."""
    spec = _pruned(previous)
    unlocked = frozenset(available) - spec.foreign - (previous.graph.stack_keys - {PYTHON})
    return replace(spec, unlocked=unlocked, history=replace(spec.history, as_of=None))


def uninstalling(previous: Solution, arguments: Sequence[str]) -> Spec:
    """Read `uninstall`'s arguments, and refuse to take away what the rest cannot do without."""
    catalog, graph, removed, leaving = bundled_catalog(), previous.graph, set(), set()
    for argument in arguments:
        spelling = catalog.recipe_spelling(argument)
        named = [
            framework for framework in graph.frameworks if spelling.startswith(framework.recipe)
        ]
        if catalog.is_recipe_name(spelling) and named:
            leaving.update(named)
            continue
        [key] = keys_of(parse_extras([argument]))
        removed.add(key := _installed_key(previous, key, "Check its name."))
        leaving.update(
            framework for framework in graph.frameworks if framework.is_named_by(name_in(key))
        )
    if leaving.issuperset(graph.frameworks) and leaving:
        raise EnvkitError(
            f"{graph.frameworks[0].title} is what this environment is for.",
            "`envkit update` moves it to another release, and `envkit remove` deletes it all.",
        )
    parts = {
        key
        for key in graph.stack_keys
        for framework in leaving
        if framework.is_named_by(name_in(key))
    }
    _refuse_stack_parts(previous, removed - parts)
    removed |= parts
    staying = sorted(graph.closure((_roots(previous) | graph.stack_keys) - removed) - removed)
    for key in sorted(removed):
        if needing := [other for other in staying if key in graph.needs[other]]:
            raise EnvkitError(
                f"{_shown(key)} is needed by {', '.join(map(_shown, needing))}.",
                "Keep it, or uninstall what needs it too.",
            )
    spec = _pruned(previous, removed, leaving)
    return _moved(spec, previous, (), leaving, cpu=spec.stack.cpu) if leaving else spec


def _asking_for(spec: Spec, packages: Extras) -> Spec:
    """Ask for these from now on. One that an address names is fetched from there afresh."""
    return replace(
        spec,
        packages=Extras.of(keys_of(spec.packages) | keys_of(packages)),
        stack=replace(spec.stack, companions=companions_among(bundled_catalog(), packages)),
        unlocked=spec.unlocked | {name_of(text) for text in packages.pip if "@" in text},
    )


def _roots(previous: Solution) -> set[str]:
    """Return the packages that stay even if no other needs them, apart from the stack's."""
    spec, graph = previous.spec, previous.graph
    named = (graph.owners.get(key, key) for key in keys_of(spec.packages))
    roots = graph.needs.keys() & {*named, *spec.foreign}
    # What nothing is known to need may still be used, as ninja is.
    roots |= graph.needs.keys() - graph.closure(roots | graph.stack_keys)
    return roots - graph.stack_keys


def _pruned(
    previous: Solution, removed: Collection[str] = (), leaving: Collection[Framework] = ()
) -> Spec:
    """Return the spec without these packages, and without the dependencies that nothing needs."""
    spec, graph = previous.spec, previous.graph
    kept = _roots(previous)
    # conda cannot see that a package of pip's needs one of its own.
    staying = graph.closure((kept | graph.stack_keys).difference(removed)).difference(removed)
    needed = (need for key in staying if name_in(key) == key for need in graph.needs[key])
    kept |= {key for key in needed if key.startswith(CONDA_KEY)} - graph.stack_keys
    for framework in {*graph.frameworks}.difference(leaving):
        kept.update(graph.owners[name] for name in framework.recommends if name in graph.owners)
    asked = keys_of(spec.packages).items()
    packages = {key: text for key, text in asked if graph.owners.get(key, key) not in removed}
    return replace(spec, packages=Extras.of(packages), kept=frozenset(kept.difference(removed)))


def _is_for_cpu(previous: Solution, arguments: Sequence[str]) -> bool:
    """Only a recipe's own ending moves an environment to the CPU, or away from it."""
    asked = bundled_catalog().asks_for_cpu(arguments)
    return previous.spec.stack.cpu if asked is None else asked


def _moved(
    spec: Spec,
    previous: Solution,
    wanted: Sequence[Choice],
    leaving: Collection[Framework] = (),
    *,
    cpu: bool,
) -> Spec:
    """Ask for a new stack, with its frameworks in the order of the old one and then of `wanted`."""
    named, frameworks = {choice.framework: choice for choice in wanted}, previous.graph.frameworks
    installed = {choice.framework: choice for choice in spec.frameworks}
    is_moving, choices = not named.keys().isdisjoint(frameworks), []
    for framework in (framework for framework in frameworks if framework not in leaving):
        if framework in named:
            choices.append(named.pop(framework))
        elif choice := installed.get(framework):
            if cpu != spec.stack.cpu:  # so it needs another build of the same release
                version = SpecifierSet(f"=={choice.recipes[0].release.version}")
                choice = choice_within(
                    bundled_catalog(), framework, version, previous.lock.platform
                )
            # Beside a framework that moves, another may have to move too.
            others = bundled_catalog().candidates(f"{framework.recipe}-gpu", previous.lock.platform)
            choices.append(Choice((*choice.recipes, *others)) if is_moving else choice)
        else:
            raise EnvkitError(
                f"envkit's data does not describe the {framework.title} that is installed, so it "
                "cannot choose a stack around it.",
                f"Name a recipe for it too, such as {framework.recipe}-gpu.",
            )
    stack = replace(spec.stack, cpu=cpu)
    return replace(spec, frameworks=(*choices, *named.values()), stack=stack, moves_stack=True)


def _parse(previous: Solution, arguments: Sequence[str]) -> Additions:
    catalog, frameworks = bundled_catalog(), previous.graph.frameworks
    for argument in arguments:
        if is_build_recipe(argument) and catalog.is_recipe_name(argument):
            raise UsageError(f"{argument} is for a new environment.", "Use `envkit create`.")
        if names_nvcc(argument):
            raise UsageError("An nvcc must suit the framework.", "Run `envkit fix --compilers`.")
    words = [*map(_as_recipe, arguments)]
    additions = parse_additions(catalog, words, None, previous.lock.platform)
    chosen = {choice.framework for choice in additions.frameworks}
    own = chosen.intersection(frameworks)

    def is_package(key: str, spec: str) -> bool:
        if key == "python" or (key == PYTHON and not is_bare_name(spec)):
            raise UsageError("Python is part of the stack.", "Run `envkit update --python X.Y`.")
        for framework in frameworks:
            if framework.is_named_by(name_in(key)) and framework not in chosen:
                raise EnvkitError(
                    f"{spec} would replace the {framework.title} that this environment is for.",
                    f"Name a recipe, such as {framework.recipe}-gpu. `envkit list` shows them.",
                )
        return not any(framework.is_named_by(name_in(key)) for framework in own)

    specs = {key: spec for key, spec in keys_of(additions.extras).items() if is_package(key, spec)}
    packages = Extras.of(specs)
    if packages.conda and previous.spec.stack.venv:
        raise UsageError(
            f"A virtual environment cannot hold the conda package {packages.conda[0]}.",
            "Name its package on PyPI, or build a conda environment with `envkit create`.",
        )
    choices = (
        replace(choice, is_optional=choice.framework not in own and choice.is_optional)
        for choice in additions.frameworks
    )
    return Additions(tuple(choices), packages)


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
    cudas = {build.cuda for build in wanted.builds}
    has_build = installed.is_without_cuda or installed.build.cuda in cudas
    return wanted.framework == installed.framework and is_same and has_build


def _installed_key(previous: Solution, key: str, advice: str) -> str:
    """Return the key of the package that a name means, whichever tool installed it."""
    graph, companion = previous.graph, bundled_catalog().companion_named(key)
    names = [key, *(companion.names if companion else ())]
    for candidate in (*(graph.owners.get(name, name) for name in names), conda_key(key)):
        if candidate in graph.needs:
            return candidate
    import difflib  # which only a mistake needs

    nearest = difflib.get_close_matches(_shown(key), [*map(_shown, graph.needs)])
    raise UsageError(
        f"{_shown(key)} is not installed in this environment.",
        f"{advice} Nearest: {', '.join(nearest)}." if nearest else advice,
    )


def _refuse_stack_parts(previous: Solution, keys: Collection[str]) -> None:
    if not (parts := previous.graph.stack_keys.intersection(keys)):
        return
    frameworks = previous.graph.frameworks
    recipe = f"{frameworks[0].recipe}-gpu" if frameworks else "tf-gpu"
    raise EnvkitError(
        f"{_shown(min(parts))} is part of the GPU stack, which changes only as a whole.",
        f"`envkit update` moves it to another recipe, such as {recipe}.",
    )


def _shown(key: str) -> str:
    return key.removeprefix(CONDA_KEY)
