"""What became of the hashes that a project pins."""

from dataclasses import dataclass

from envkit._model.package_names import framework_of
from envkit._model.packages import PipPackage
from envkit._model.project import Entry
from envkit._model.solution import Solution
from envkit._plan.project.losses import locked_version


@dataclass(frozen=True)
class LapsedHash:
    """A pin whose hash no longer applies, and what the environment has instead."""

    name: str
    requested: str
    instead: str


@dataclass(frozen=True)
class HashOutcome:
    """The packages that are held to the project's hashes, and those that are not."""

    enforced: list[str]
    lapsed: list[LapsedHash]
    unpinned: list[str]  # pip's packages for which the project gives no hash


def hash_outcome(solution: Solution) -> HashOutcome:
    lock = solution.lock
    if lock.left_to_pip:  # which has yet to choose the versions
        return HashOutcome(sorted({package.name for package in lock.pinned_for_pip}), [], [])
    pins = solution.spec.hash_pins.on(lock.platform, solution.stack.python)
    pip = {package.name: package for package in lock.pip if not package.is_project}
    enforced = {name for name, package in pip.items() if package.pinned_hashes}
    held = {pin.place for name in enforced for pin in pins.covering(pip[name]).entries}
    lapsed = {
        pin.name or pin.written: LapsedHash(pin.name, pin.written, instead)
        for pin in pins.entries
        if pin.name not in enforced and (pin.name or pin.place not in held)
        if (instead := _instead(pin, pip.get(pin.name), solution))
    }
    unpinned = pip.keys() - enforced - lapsed.keys()
    return HashOutcome(sorted(enforced), [*lapsed.values()], sorted(unpinned))


def _instead(pin: Entry, package: PipPackage | None, solution: Solution) -> str:
    """Say what stands in for a pinned package. Nothing does where none was to be installed."""
    version = locked_version(pin, solution.lock)
    if package and (pin.url or package.url):
        return f"another build{f', {version},' if version else ''} is taken"
    if version:
        return f"{version} is taken" if package else f"conda's {version} is taken"
    for release in solution.stack.releases:
        if release.framework.name == framework_of(pin):
            return f"another build of {release} is taken"
    is_left_out = any(lost.name == pin.key and not lost.version for lost in solution.lost_pins)
    return "" if pin.is_constraint or is_left_out else "no package of that name is taken"
