"""The limits that stay in an environment, for a later `conda install` or `pip install`."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envkit._base.prefix import CONSTRAINTS, PINNED
from envkit._model.environment import Plan
from envkit._model.packages import Pin, conda_spec
from envkit._model.platforms import markers_for_minor
from envkit._model.releases import Release

_HEADER = f"# Written by envkit. To lift a limit, delete its line here and in {PINNED}.\n"


def cap_files(
    plan: Plan, framework_requires: Iterable[tuple[Release, Requirement]]
) -> dict[PurePosixPath, bytes]:
    """Return the contents of pip's constraints file and conda's pinned file.

    They repeat the framework's upper bounds, which pip forgets when it upgrades another package.
    """
    explained = [pin for pin in plan.pip if pin.reason]
    pip = _merged([*explained, *plan.caps, *_upper_bounds(plan, framework_requires)])
    # conda's builds of the companions would bring their own framework, so only pip is told.
    for_pip = _merged([*pip, *plan.companions])
    files = {CONSTRAINTS: _HEADER + format_constraints(for_pip)}
    if plan.conda:
        conda = [pin for pin in plan.conda if pin.reason] + [
            Pin(conda_spec(pin.spec), pin.reason)
            for pin in pip
            if not pin.name.startswith(("nvidia", "cupy-"))
        ]
        files[PINNED] = format_pinned(conda)
    return {path: text.encode() for path, text in files.items()}


def _upper_bounds(plan: Plan, requires: Iterable[tuple[Release, Requirement]]) -> list[Pin]:
    values = markers_for_minor(plan.stack.machine.platform, plan.stack.python)
    pins = []
    for release, requirement in requires:
        applies = requirement.marker is None or requirement.marker.evaluate(values)
        if applies and any(clause.operator[0] in "<=~" for clause in requirement.specifier):
            pins.append(Pin(str(requirement), f"{release} requires it"))
    return pins


def _merged(pins: Sequence[Pin]) -> list[Pin]:
    """Return one bare name and specifier for each package, under the first reason given."""
    merged: dict[str, tuple[SpecifierSet, str]] = {}
    for pin in pins:
        specifier, reason = merged.get(pin.name, (SpecifierSet(), pin.reason))
        merged[pin.name] = specifier & Requirement(pin.spec).specifier, reason
    return [Pin(f"{name}{specifier}", reason) for name, (specifier, reason) in merged.items()]


def format_pinned(pins: Iterable[Pin]) -> str:
    """Return the lines of conda's file. mamba would take a comment for a package, and stop."""
    return "".join(f"{pin.spec}\n" for pin in pins)


def format_constraints(pins: Iterable[Pin]) -> str:
    """Return the lines of pip's file, with their reasons as comments."""
    text, last_reason = "", None
    for pin in pins:
        text += f"{pin.spec}\n" if pin.reason == last_reason else f"# {pin.reason}\n{pin.spec}\n"
        last_reason = pin.reason
    return text


def parse_pins(text: str, default_reason: str) -> list[Pin]:
    """Read either file back. A pin's reason is the last comment above it."""
    pins, reason = [], default_reason
    for line in map(str.strip, text.splitlines()):
        if line.startswith("#"):
            reason = line.lstrip("# ")
        elif line:
            pins.append(Pin(line.partition(" #")[0].strip(), reason))
    return pins
