"""Sorting a command's arguments into frameworks, companions and plain packages."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.files import expand_user
from envkit._base.versions import without_local
from envkit._model.catalog import Catalog, no_gpu_build
from envkit._model.modules import known_modules
from envkit._model.package_names import NVCC_PACKAGES
from envkit._model.packages import Extras, name_of, pip_name
from envkit._model.releases import Framework, Recipe
from envkit._model.stack import Choice
from envkit._plan.select import choice_within

_CONDA_EXTRA = re.compile(r"conda(?:-forge)?::(?P<spec>\w[\w.-]*(?:[ =<>!~][\w.*+,|=<>!~ ]*)?)")
_BARE_LOCATION = re.compile(r"[./~].*|[\w+]+://.+|[\w.-]+/[^@;]*|[^@]+\.(?:whl|tar\.gz)")


@dataclass(frozen=True)
class Additions:
    """What a command names after its first recipe."""

    frameworks: tuple[Choice, ...]
    extras: Extras  # every package but the frameworks that the stack will hold


def parse_main(catalog: Catalog, argument: str, platform: str, python: Version | None) -> Choice:
    """Parse a command's first recipe, which may also be a requirement such as `torch<2.5`."""
    choice = _as_framework(catalog, argument, platform)
    return Choice(
        choice.recipes if choice else tuple(catalog.candidates(argument, platform, python))
    )


def is_plain_package(catalog: Catalog, argument: str, platform: str) -> bool:
    """Return False for a framework, and for a mistyped recipe, which may be a stranger's name."""
    import difflib  # which a recipe does not need

    frameworks, letters = catalog.frameworks.values(), re.sub("[^a-z]|[cg]pu", "", argument.lower())
    names = [name for framework in frameworks for name in (framework.name, framework.recipe)]
    is_recipe = catalog.is_recipe_name(catalog.recipe_spelling(argument))
    is_near = difflib.get_close_matches(letters, names, cutoff=0.8)
    return not (is_recipe or is_near or _as_framework(catalog, argument, platform))


def _as_framework(catalog: Catalog, argument: str, platform: str) -> Choice | None:
    is_recipe = catalog.is_recipe_name(catalog.recipe_spelling(argument))
    requirement = None if is_recipe else _as_requirement(argument)
    return _choice_for(catalog, requirement, (), platform) if requirement else None


def parse_additions(
    catalog: Catalog,
    arguments: Sequence[str],
    main: Framework | None,
    platform: str,
    python: Version | None = None,
) -> Additions:
    """Parse further recipes and packages. A package may be a framework too, as `torch<2.5` is."""
    recipes = [word for word in arguments if catalog.is_recipe_name(word)]
    choices = [Choice(tuple(catalog.candidates(name, platform, python))) for name in recipes]
    taken = [*filter(None, [main]), *(choice.framework for choice in choices)]
    if twice := next((framework for framework in taken if taken.count(framework) > 1), None):
        raise UsageError(
            f"An environment holds one release of {twice.title}, and this names two.",
            "Leave one out, or build two environments.",
        )
    extras = parse_extras(word for word in arguments if word not in recipes)

    def stays_a_package(requirement: Requirement | None) -> bool:
        choice = requirement and _choice_for(catalog, requirement, taken, platform)
        if choice:
            choices.append(choice)
            taken.append(choice.framework)
        return not choice or choice.is_optional

    extras = Extras(
        conda=tuple(spec for spec in extras.conda if stays_a_package(_as_requirement(spec))),
        pip=tuple(spec for spec in extras.pip if stays_a_package(Requirement(spec))),
    )
    return Additions(tuple(choices), extras)


def companions_among(catalog: Catalog, extras: Extras) -> frozenset[str]:
    """Return the packages that are tied to a framework or to CUDA, unless an address names them."""
    names = (name_of(spec) for spec in extras.pip if "@" not in spec)
    return frozenset(filter(catalog.companion_named, names))


def parse_extras(arguments: Iterable[str]) -> Extras:
    """Parse packages from the command line: pip requirements, or `conda-forge::SPEC`."""
    conda, pip = [], []
    for argument in arguments:
        if match := _CONDA_EXTRA.fullmatch(argument.strip()):
            conda.append(match["spec"])
            continue
        _require_name(argument.strip())
        _require_distribution(argument.strip())
        try:
            pip.append(str(Requirement(_in_pips_words(argument.strip()))))
        except InvalidRequirement as error:
            raise UsageError(
                f"{argument!r} is not a package: {str(error).splitlines()[0]}.",
                "Write it as for pip (`pandas`, `'scikit-learn<1.3'`, `'name @ URL'`), "
                "or as `conda-forge::ffmpeg`.",
            ) from error
    return Extras(conda=tuple(conda), pip=tuple(pip))


def names_nvcc(argument: str) -> bool:
    """Return whether an argument asks conda for an nvcc, which is what `--compilers` is for."""
    match = _CONDA_EXTRA.fullmatch(argument.strip())
    return bool(match and NVCC_PACKAGES.fullmatch(name_of(match["spec"])))


def _require_name(argument: str) -> None:
    """Refuse a bare path or URL, since only building it would tell which package it is."""
    if _BARE_LOCATION.fullmatch(argument):
        url = argument if "://" in argument else expand_user(argument).as_uri()
        raise UsageError(
            f"{argument!r} is not a package, but a path or a URL.",
            f"Put the package's name before it: {shlex.quote(f'NAME @ {url}')}",
        )


def _require_distribution(argument: str) -> None:
    """Refuse a module's bare name, such as `cv2`, under which an index may have a stranger's."""
    providers = known_modules().distributions.get(argument)
    if providers and name_of(argument) not in providers:
        raise UsageError(
            f"{argument} is a module. The package that holds it is {providers[0]}.",
            f"Ask for {providers[0]}. If you do mean a package named {argument}, give its version.",
        )


def _in_pips_words(text: str) -> str:
    """Rewrite conda's `pandas=1.5`, which is unambiguous."""
    return re.sub(r"^([\w.-]+)=(\d[\d.]*?)(\.\*)?$", r"\1==\2.*", text)


def _as_requirement(conda_spec: str) -> Requirement | None:
    try:
        requirement = Requirement(_in_pips_words(conda_spec))
    except InvalidRequirement:
        return None
    requirement.name = pip_name(requirement.name)
    return requirement


def _choice_for(
    catalog: Catalog, requirement: Requirement, taken: Sequence[Framework], platform: str
) -> Choice | None:
    """Return the releases that a package allows, if it asks for a framework on the GPU."""
    name, specifier = canonicalize_name(requirement.name), requirement.specifier
    named = (known for known in catalog.frameworks.values() if name in known.distributions)
    framework = next(named, None)
    if not framework or framework in taken or requirement.url or requirement.marker:
        return None
    if name in framework.cpu_distributions or "cpu" in f"{specifier}{requirement.extras}":
        return None
    if platform in framework.without_gpu:
        raise no_gpu_build(catalog, framework, platform)
    choice = choice_within(catalog, framework, without_local(specifier), platform)
    recipes = tuple(_with_named_build(recipe, requirement) for recipe in choice.recipes)
    # Without its extra, such a package has always meant the CPU, so that remains the fallback.
    is_plain = not requirement.extras and any(recipe.release.build.extra for recipe in recipes)
    return Choice(recipes, is_optional=is_plain) if recipes else None


def _with_named_build(recipe: Recipe, requirement: Requirement) -> Recipe:
    """Keep only the builds that `+cu118` or `[cuda12]` names, if there are any."""
    local = str(requirement.specifier).partition("+")[2]
    release, tags = recipe.release, {*requirement.extras, local}
    builds = tuple(
        build for build in release.builds if tags & ({build.local, build.extra} - {None})
    )
    return Recipe(recipe.name, release.with_builds(builds or release.builds))
