"""Letting the choice of PyTorch weigh which extensions have wheels for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envkit._base.findings import Finding
from envkit._model.extensions import extension_data
from envkit._model.packages import name_of
from envkit._model.prebuilt import WheelStack
from envkit._model.releases import Recipe, Release
from envkit._model.spec import Spec
from envkit._model.stack import Choice, Stack

_FURTHEST_BACK = timedelta(days=730)  # beyond this, a build costs less than the old framework


def wheel_stack(stack: Stack) -> WheelStack | None:
    """Return what to look for, unless the stack can take none of the makers' wheels."""
    if not (stack.cuda and stack.request.vendor_indexes) or stack.source_build:
        return None
    torch = next(filter(_takes_wheels, stack.releases), None)
    cuda = torch.build.cuda if torch else None
    return WheelStack(
        cuda or stack.cuda, torch.version if torch else None, bool(stack.machine.gpus)
    )


def has_wheel(name: str, wanted: SpecifierSet, releases: Sequence[Release]) -> bool:
    """Return whether the data expects a wheel of an extension for these frameworks."""
    wheels = extension_data().about(name).wheels
    torch = filter(_takes_wheels, releases)
    return bool(wheels and any(wheels.cover(release.version, wanted) for release in torch))


def with_wheels_for(
    name: str, wanted: SpecifierSet, recipes: Sequence[Recipe], likeliest: Release
) -> list[Recipe]:
    """Return the recipes that spare an extension its build, and are not much older."""
    return [
        recipe
        for recipe in (recipes if extension_data().about(name).wheels else ())
        if timedelta() <= likeliest.released - recipe.release.released <= _FURTHEST_BACK
        and has_wheel(name, wanted, [recipe.release])
    ]


def weighed_choices(spec: Spec) -> list[Choice]:
    """Return a spec's frameworks, with the releases first for which most wheels exist."""

    def weighed(choice: Choice) -> Choice:
        recipes, newest = choice.recipes, choice.recipes[0].release
        served = [with_wheels_for(*named, recipes, newest) for named in _extensions(spec).items()]
        best_first = sorted(recipes, key=lambda recipe: -sum(recipe in some for some in served))
        return replace(choice, recipes=tuple(best_first))

    return [*map(weighed, spec.frameworks)]


def choice_notes(spec: Spec, stack: Stack) -> list[Finding]:
    """Say so where the wheels have decided against the newest release."""
    newest = [choice.recipes[0].release for choice in spec.frameworks]
    deciding = [
        name
        for name, wanted in _extensions(spec).items()
        if has_wheel(name, wanted, stack.releases) and not has_wheel(name, wanted, newest)
    ]
    return [
        Finding(
            code="project-changed",
            severity="info",
            message=f"{release} is the newest for which the makers of {' and '.join(deciding)} "
            "are known to publish wheels.",
            fix="To compile against another release, name it.",
        )
        for release in filter(_takes_wheels, stack.releases)
        if deciding
    ]


def _extensions(spec: Spec) -> Mapping[str, SpecifierSet]:
    known = extension_data().packages if spec.packages.pip and spec.stack.vendor_indexes else {}
    asked = (text for text in spec.packages.pip if name_of(text) in known and "@" not in text)
    return {name_of(text): Requirement(text).specifier for text in asked}


def _takes_wheels(release: Release) -> bool:
    """conda-forge's PyTorch has another ABI than the one that the makers build against."""
    return release.framework.name == "torch" and not release.is_from_conda
