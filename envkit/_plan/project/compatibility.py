"""Fitting a project's other pins to the release that is to be built."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from envkit._base.findings import IMPORT_CRITICAL_PACKAGES
from envkit._base.versions import can_be_met, minor_of, without_local
from envkit._model import package_names
from envkit._model.catalog import Catalog
from envkit._model.companions import Companion, Suitable
from envkit._model.project import ANY_VERSION, Entry
from envkit._model.releases import Recipe, Release
from envkit._model.stack import Stack
from envkit._plan.project.frameworks import FrameworkRequirement
from envkit._plan.project.others import OtherFramework
from envkit._plan.project.rewrite import Rewrite
from envkit._plan.reasons import source_title
from envkit._plan.sharing import companions_of, what_it_follows

_CPU_BUILDS = ("mkl", "eigen", "cpu")


def replace_framework(rewrite: Rewrite, required: FrameworkRequirement, release: Release) -> None:
    """Drop the framework's entries, since the plan installs it."""
    wheel = f"`{release.requirement}`"
    own = rewrite.drop(lambda entry: package_names.framework_of(entry) == required.framework)
    for_cpu = [entry for entry in own if _is_cpu_build(entry, required, release)]
    rewrite.report(
        for_cpu,
        f"This build cannot use an NVIDIA GPU, so {wheel} replaces it.",
        "warning",
        "cpu-only-build",
    )
    rewrite.report(
        (entry for entry in own if entry not in for_cpu and not _names_the_wheel(entry, release)),
        f"{release} comes from {source_title(release)}, as {wheel}, for {release.built_for}.",
    )


def _is_cpu_build(entry: Entry, required: FrameworkRequirement, release: Release) -> bool:
    if release.is_without_cuda:  # so it is what was wanted
        return False
    if entry.key.endswith(("-cpu", "-macos", "-intel", "-mkl", "-eigen")):
        return True
    if any(word in f"{entry.build} {entry.specifier} {entry.extras}" for word in _CPU_BUILDS):
        return True
    # Where the GPU build has a name of its own, the framework's bare name means the CPU build.
    return entry.key == required.framework != release.build.dist and not required.asks_for_gpu


def _names_the_wheel(entry: Entry, release: Release) -> bool:
    return (
        (entry.source, entry.name, entry.url) == ("pip", release.build.dist, "")
        and entry.extras == tuple(filter(None, [release.build.extra]))
        and str(entry.specifier).partition("+")[2] == release.requirement.partition("+")[2]
        and not release.is_from_conda
    )


def keep_other_framework(rewrite: Rewrite, other: OtherFramework) -> None:
    """Turn a further framework's entries into an ordinary requirement from PyPI."""
    required, title = other.clues.required, other.clues.framework.title
    if other.wants_gpu:
        rewrite.report(
            required.entries,
            f"The project also uses {title}, which is not set up for the GPU: no release that "
            f"would do can share the CUDA of {other.main.title} here.",
            "warning",
            fix=f"To set it up for {title} instead, name one of its recipes before `-f`.",
        )
    elif required.is_named and not required.names_a_cpu_build:
        rewrite.report(
            required.entries,
            f"Nothing shows that the project computes with {title}, so it is an ordinary package, "
            f"and CUDA is chosen for {other.main.title}.",
            fix="To have it on the GPU too, name a recipe of each before `-f`.",
        )
    own = rewrite.drop(lambda entry: package_names.framework_of(entry) == required.framework)
    if not own:
        return

    def from_pypi(name: str, origin: Entry, pins: Sequence[Entry]) -> Entry:
        specifier = without_local(pins[0].specifier) if pins else ANY_VERSION
        return Entry(
            name=name, source="pip", place=origin.place, written=origin.written, specifier=specifier
        )

    name = own[0].key if required.asks_for_cpu else required.framework
    rewrite.entries.append(from_pypi(name, (required.pins or own)[0], required.pins))
    if required.framework == "jax":  # which does not depend on jaxlib before 0.4.30
        jaxlib = [entry for entry in own if entry.key == "jaxlib"]
        rewrite.entries.append(from_pypi("jaxlib", (jaxlib or own)[0], jaxlib))


def report_moved_framework(
    rewrite: Rewrite, other: OtherFramework, recipe: Recipe, main: Release
) -> None:
    rewrite.report(
        [] if other.allows(recipe) else other.clues.required.pins,
        f"{recipe.release} replaces the pinned version, and shares the CUDA of {main}.",
        "warning",
    )


def rewrite_dependants(rewrite: Rewrite) -> None:
    """Take the packages that depend on a framework from PyPI."""
    from_conda = rewrite.change(
        lambda entry: entry.source == "conda" and package_names.framework_required_by(entry),
        lambda entry: replace(entry.for_pip(), name=entry.key.removesuffix("-gpu")),
    )
    rewrite.report(
        from_conda,
        "These come from PyPI, since conda's builds would bring a second copy of the framework.",
    )


def companions_among(catalog: Catalog, entries: Sequence[Entry]) -> frozenset[str]:
    """Return the companions that a project lists, whichever CUDA's build it names."""
    listed = (entry for entry in entries if not (entry.is_constraint or entry.url))
    found = (
        catalog.companion_named(entry.key)
        for entry in listed
        if not package_names.framework_of(entry)
    )
    return frozenset(companion.name for companion in found if companion)


def rewrite_companions(rewrite: Rewrite, catalog: Catalog, stack: Stack) -> None:
    """Loosen or rename the pins of companions that do not suit the stack."""
    for companion, suitable in companions_of(catalog, stack):
        if suitable and companion.distributions:
            _rename_companion(rewrite, companion, suitable, stack)
        elif suitable and companion.severity == "error":
            limit = Requirement(suitable.requirement)
            rewrite.report(
                rewrite.change(functools.partial(_contradicts, limit), Entry.loosened),
                f"{what_it_follows(companion, stack)} needs `{limit}`, so this pin is loosened.",
                "warning",
                "pin-conflict",
            )


def _rename_companion(
    rewrite: Rewrite, companion: Companion, suitable: Suitable, stack: Stack
) -> None:
    def is_another_build(entry: Entry) -> bool:
        is_right = (entry.source, entry.key) == ("pip", suitable.dist)
        return entry.key in companion.names and not (is_right or entry.url)

    rewrite.report(
        rewrite.change(
            is_another_build, lambda entry: replace(entry.for_pip(), name=suitable.dist)
        ),
        f"{suitable.dist} replaces this, as it is the build for CUDA {stack.cuda}.",
        "warning",
        "companion-mismatch",
    )


def apply_caps(rewrite: Rewrite, release: Release) -> None:
    """Loosen the pins that contradict the release's caps."""
    for cap in release.caps:
        rewrite.report(
            rewrite.change(functools.partial(_contradicts, cap.requirement), Entry.loosened),
            f"{release} needs `{cap.requirement}`, which replaces this pin: {cap.reason}.",
            "error",
            IMPORT_CRITICAL_PACKAGES.get(cap.requirement.name, "dependency-too-new"),
        )


def _contradicts(cap: Requirement, entry: Entry) -> bool:
    is_limited = entry.key == cap.name and not entry.url
    return is_limited and not can_be_met(entry.specifier & cap.specifier)


def rewrite_python(
    rewrite: Rewrite, stack: Stack, allowed: Sequence[Version], forced: bool
) -> None:
    """Drop the project's Python pins, except one that names a patch of the chosen minor."""
    release = stack.release if stack.recipes else "an environment"
    if minor_of(stack.python) not in allowed:
        offered = stack.release.build.python if stack.recipes else stack.pythons
        too_new = bool(allowed) and min(allowed) > max(offered)
        if forced:
            cause = "`--python` asks for it"
        elif set(allowed).isdisjoint(stack.pythons):
            cause = f"{release} can be had for {', '.join(map(str, stack.pythons))}"
        else:
            cause = f"conda lacks packages that go with {release} for the project's Python"
        rewrite.report(
            rewrite.drop(lambda entry: entry.key == "python"),
            f"Python {stack.python} replaces this pin, as {cause}.",
            "warning" if forced else "error",
            "python-too-new" if too_new and not forced else "pin-conflict",
        )
    elif not (forced or rewrite.where(lambda entry: entry.key == "python" and entry.is_pinned)):
        rewrite.note(f"The project pins no Python, so it gets {stack.python}.")
    is_decided = stack.request.venv or len(stack.python.release) > 2
    rewrite.drop(lambda entry: entry.key == "python" and (is_decided or not _pins_a_patch(entry)))


def _pins_a_patch(entry: Entry) -> bool:
    return bool(entry.conda_version and entry.version and len(entry.version.release) > 2)
