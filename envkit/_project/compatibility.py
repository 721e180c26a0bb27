"""Fitting a project's other pins to the release that is to be built."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from envkit._findings import VITAL_PACKAGES
from envkit._plan.stack import Stack, buildable_pythons
from envkit._project import names
from envkit._project.mending import Mending
from envkit._project.model import ANY_VERSION, Entry
from envkit._project.needs import Need, torchvision_for
from envkit._recipes.model import Release
from envkit._versions import allows_minor, can_be_met, minor_of, public

_CPU_BUILDS = ("mkl", "eigen", "cpu")


def replace_framework(mending: Mending, need: Need, release: Release) -> None:
    """The plan supplies the framework, so its entries go."""
    wheel = f"`{release.dist}{f'[{release.extra}]' if release.extra else ''}=={release.version}`"
    own = mending.drop(mending.where(lambda each: names.framework_of(each) == need.framework))
    for_cpu = [entry for entry in own if _is_cpu_build(entry, need, release)]
    mending.report(
        for_cpu,
        f"This build cannot use an NVIDIA GPU, so {wheel} replaces it.",
        "warning",
        "cpu-only-build",
    )
    mending.report(
        (entry for entry in own if entry not in for_cpu and not _is_plainly(entry, release)),
        f"{release} comes from PyPI, as {wheel}, with CUDA {release.cuda}.",
    )


def _is_cpu_build(entry: Entry, need: Need, release: Release) -> bool:
    if entry.key.endswith(("-cpu", "-macos", "-intel", "-mkl", "-eigen")):
        return True
    if any(word in f"{entry.build} {entry.specifier} {entry.extras}" for word in _CPU_BUILDS):
        return True
    return entry.key == "tensorflow" != release.dist and not need.asks_for_gpu


def _is_plainly(entry: Entry, release: Release) -> bool:
    return (
        (entry.source, entry.name, entry.url) == ("pip", release.dist, "")
        and entry.extras == tuple(filter(None, [release.extra]))
        and "+" not in str(entry.specifier)
    )


def keep_other_framework(mending: Mending, need: Need, title: str, first: str) -> None:
    own = mending.drop(mending.where(lambda each: names.framework_of(each) == need.framework))
    if not own:
        return

    def from_pypi(name: str, origin: Entry, pins: Sequence[Entry]) -> Entry:
        specifier = public(pins[0].specifier) if pins else ANY_VERSION
        return Entry(
            name=name, source="pip", place=origin.place, written=origin.written, specifier=specifier
        )

    mending.entries.append(from_pypi(need.framework, (need.pins or own)[0], need.pins))
    if need.framework == "jax":  # which does not depend on jaxlib before 0.4.30
        jaxlib = [each for each in own if each.key == "jaxlib"]
        mending.entries.append(from_pypi("jaxlib", (jaxlib or own)[0], jaxlib))
    mending.report(
        own,
        f"The project also uses {title}. It comes from PyPI as an ordinary package, and CUDA is "
        f"set up for {first} only.",
        "warning",
        fix=f"To set it up for {title} instead, name one of its recipes before `-f`.",
    )


def mend_dependants(mending: Mending, torch: Version | None) -> None:
    from_conda = mending.where(lambda each: each.source == "conda" and names.framework_behind(each))
    mending.report(
        mending.rewrite(
            from_conda, lambda each: replace(each.for_pip(), name=each.key.removesuffix("-gpu"))
        ),
        "These come from PyPI, since conda's builds would bring a second copy of the framework.",
    )
    compiled = mending.where(
        lambda each: (
            names.COMPILED_AGAINST_FRAMEWORK.fullmatch(each.key)
            and not (each.is_constraint or ".whl" in each.url)
        )
    )
    words = shlex.join(str(each.for_pip()).removeprefix("-e ") for each in compiled)
    mending.report(
        mending.drop(compiled),
        "These are left out, as they compile against the installed framework and need nvcc.",
        "warning",
        "package-unavailable",
        f"Afterwards, with nvcc on PATH: pip install --no-build-isolation {words}",
    )
    if torch and (wanted := torchvision_for(torch)):
        unsuited = mending.where(
            lambda each: each.key == "torchvision" and not allows_minor(each.specifier, wanted)
        )
        mending.report(
            mending.rewrite(unsuited, Entry.loosened),
            f"PyTorch {torch} goes with torchvision {wanted}, so this pin is loosened.",
            "warning",
            "pin-conflict",
        )


def apply_caps(mending: Mending, release: Release) -> None:
    for cap in release.caps:
        name, limit = cap.requirement.name, cap.requirement.specifier
        beyond = [
            entry
            for entry in mending.entries
            if entry.key == name and not entry.url and not can_be_met(entry.specifier & limit)
        ]
        mending.report(
            mending.rewrite(beyond, Entry.loosened),
            f"{release} needs `{cap.requirement}`, which replaces this pin: {cap.reason}.",
            "error",
            VITAL_PACKAGES.get(name, "dependency-too-new"),
        )


def mend_python(mending: Mending, stack: Stack, allowed: Sequence[Version], forced: bool) -> None:
    """Keep only a pin that says more than the plan does: one patch."""
    release, minor = stack.release, minor_of(stack.python)
    pins = mending.where(lambda each: each.key == "python")
    if minor not in allowed:
        too_new = bool(allowed) and min(allowed) > max(release.python)
        offered = ", ".join(map(str, buildable_pythons(release)))
        cause = "`--python` asks for it" if forced else f"{release} can be had for {offered}"
        mending.report(
            mending.drop(pins),
            f"Python {stack.python} replaces this pin, as {cause}.",
            "warning" if forced else "error",
            "python-too-new" if too_new and not forced else "pin-conflict",
        )
    elif not any(pin.is_pinned for pin in pins):
        mending.note(f"The project names no Python, so it gets {stack.python}.")
    is_decided = stack.choices.venv or len(stack.python.release) > 2
    mending.drop(
        pin
        for pin in pins
        if is_decided or not (pin.conda_version and pin.version and len(pin.version.release) > 2)
    )
