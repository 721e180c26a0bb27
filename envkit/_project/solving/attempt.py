"""Solving a project for one Python, giving up as little of it as the solvers allow."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from envkit._engines.engine import Engine, Unsolvable
from envkit._engines.uv import OLDEST_UV_PYTHON, Policy, Uv
from envkit._findings import Code
from envkit._lock.conda_syntax import pip_name
from envkit._lock.model import Lock
from envkit._lock.solve import explained, solve, solve_around
from envkit._plan.packages import Extras, Pin, Plan, name_of
from envkit._project import names
from envkit._project.cuda import SUPPLIED
from envkit._project.model import Entry, Project
from envkit._project.solving import complaints
from envkit._project.solving.channels import Channels
from envkit._project.solving.dated_engine import DatedEngine
from envkit._project.solving.ladder import (
    Fault,
    Ladder,
    conda_forms,
    conda_ladder,
    pip_ladder,
    venv_ladder,
)
from envkit._project.solving.wheels import Request, Resolution, Wheels, timeless
from envkit._settings.settings import Settings
from envkit._versions import late_patch

_CONDA_FRAMEWORKS = {"tensorflow", "tensorflow-base", "pytorch", "jaxlib"}


@dataclass(frozen=True, kw_only=True)
class Tools:
    engine: Engine
    uv: Uv
    settings: Settings


@dataclass(frozen=True, kw_only=True)
class Outcome:
    plan: Plan
    lock: Lock
    ladders: Sequence[Ladder]
    day: date | None  # None where the packages are today's
    undated: Sequence[str]  # the packages for which the index gives no upload times
    shares_cuda: bool


class Attempt:
    def __init__(
        self,
        base: Plan,
        project: Project,
        entries: Sequence[Entry],
        day: date | None,
        tools: Tools,
        own_python: Callable[[], str | None],
    ) -> None:
        self._base, self._day, self._tools = base, day, tools
        self._shares_cuda = False
        self._tries_shortcut = True
        stack = base.stack
        python = late_patch(stack.python)
        self._has_uv = python >= OLDEST_UV_PYTHON
        self.wheels = Wheels(tools.uv, stack.release.platform, python, own_python)
        self._channels = Channels(tools.settings, stack.release.platform, python)
        if base.conda:
            conda = [entry for entry in entries if entry.source == "conda"]
            self._channels.look_up(str(form) for entry in conda for form in conda_forms(entry))
        self._ladders = [self._ladder(entry, project) for entry in entries]

    def run(self) -> Outcome:
        """uv answers in a moment, so its half is settled before conda's is tried."""
        while True:
            resolution = self._settle_pip() if self._has_uv else Resolution((), Policy())
            request, policy = self._request(), resolution.policy
            try:
                lock = self._solve(request, resolution)
            except Unsolvable as error:
                self._give_way_in_conda(error)
                continue
            if not self._avoid_clashes(lock):
                return Outcome(
                    plan=request.plan,
                    lock=lock,
                    ladders=self._ladders,
                    day=policy.as_of,
                    undated=sorted(policy.undated - timeless(request.plan)),
                    shares_cuda=self._shares_cuda,
                )

    def _solve(self, request: Request, resolution: Resolution) -> Lock:
        engine, uv, policy = self._tools.engine, self._tools.uv, resolution.policy
        if day := policy.as_of or self._day:
            engine = DatedEngine(engine, self._channels, day)
        if resolution.packages and self._tries_shortcut:
            self._tries_shortcut = False  # what stops it once is likely to stop it again
            with contextlib.suppress(Unsolvable):
                return solve_around(resolution.packages, request.plan, engine)
        return solve(request.plan, engine, uv, pip_constraints=request.constraints, policy=policy)

    def _ladder(self, entry: Entry, project: Project) -> Ladder:
        if entry.source == "pip":
            return pip_ladder(entry)
        if not self._base.conda:
            return venv_ladder(entry, project)
        ladder = conda_ladder(entry, project, self._channels, self._base.stack.python, self._day)
        if entry.key in ("python", *SUPPLIED):  # where no pin is left, the plan's own applies
            ladder.rungs = [rung for rung in ladder.rungs if rung is None or rung.is_pinned]
        return ladder

    def _request(self) -> Request:
        chosen = [ladder.current for ladder in self._ladders if ladder.current]
        conda = {each.name: each for each in chosen if each.source == "conda"}
        pip = [each for each in chosen if each.source == "pip"]
        shared = [
            each.for_pip()
            for each in conda.values()
            if self._channels.usable(str(each))[-1].is_python_package
        ]
        pins = [
            Pin(str(conda.pop(pin.name)), "the project pins it")
            if pin.reason and pin.name in conda
            else pin
            for pin in self._base.conda
        ]
        extras = Extras(
            conda=(*self._base.extras.conda, *map(str, conda.values())),
            pip=(*self._base.extras.pip, *(str(each) for each in pip if not each.is_constraint)),
        )
        limits = [*shared, *(each for each in pip if each.is_constraint)]
        return Request(
            replace(self._base, conda=tuple(pins), extras=extras),
            [f"{each.name}{each.specifier}" for each in limits if each.specifier],
            frozenset(each.name for each in shared),
        )

    def _settle_pip(self) -> Resolution:
        """Step down until uv is content, then back up wherever that was not needed."""
        starts = [ladder.step for ladder in self._ladders]
        while error := self._pip_complaint():
            if self._share_cuda(error):
                continue
            blamed = self._named_in(error)
            if not blamed:
                raise explained(error, self._base)
            pinned = [ladder for ladder in blamed if ladder.current and ladder.current.specifier]
            (pinned or blamed)[0].step_down(_pip_fault(error))
        for ladder, start in zip(self._ladders, starts, strict=True):
            self._climb(ladder, start)
        if self._day is None:
            return self.wheels.resolve(self._request(), Policy())
        pins = [ladder.current for ladder in self._ladders if ladder.current]
        return self.wheels.as_of(self._request(), self._day, pins)

    def _climb(self, ladder: Ladder, start: int) -> None:
        for step in range(start, reached := ladder.step):
            ladder.step = step
            if not (error := self._pip_complaint()):
                return
            ladder.step_down(_pip_fault(error))
        ladder.step = reached

    def _pip_complaint(self) -> Unsolvable | None:
        try:
            self.wheels.resolve(self._request(), Policy())
        except Unsolvable as error:
            return error
        return None

    def _share_cuda(self, error: Unsolvable) -> bool:
        """PyTorch pins NVIDIA's wheels exactly, and the others load any of the same major."""
        stack, said = self._base.stack, complaints.names_in(error)
        own = {pin.name for pin in self._base.pip if pin.name.startswith("nvidia-")}
        if self._shares_cuda or stack.source != "wheel" or "torch" not in said or not own & {*said}:
            return False

        def relaxed(pin: Pin) -> Pin:
            if "cudnn" in pin.name and (cudnn := stack.release.cudnn):
                return replace(pin, spec=f"{pin.name}>={cudnn},<{cudnn.major + 1}")
            # Not ptxas, which PyTorch has no use for.
            return (
                replace(pin, spec=pin.name) if pin.name in own and "nvcc" not in pin.name else pin
            )

        self._base = replace(self._base, pip=tuple(map(relaxed, self._base.pip)))
        self._shares_cuda = True
        return True

    def _give_way_in_conda(self, error: Unsolvable) -> None:
        blamed = [ladder for ladder in self._named_in(error) if _is_conda(ladder.current)]
        if not blamed:
            raise error
        # Each solve takes seconds, so take together all the steps that lose no version.
        harmless = [ladder for ladder in blamed if _next_keeps_version(ladder)]
        pinned = [ladder for ladder in blamed if ladder.current and ladder.current.is_pinned]
        pinned.sort(key=lambda ladder: ladder.entry.key == "python")  # every complaint names it
        for ladder in harmless or (pinned or blamed)[:1]:
            ladder.break_rung(Fault("pin-conflict", f"conda: {complaints.summary(error)}"))

    def _avoid_clashes(self, lock: Lock) -> bool:
        """Move to PyPI the conda packages that need a package which pip is going to supply."""
        wheels = {each.name for each in lock.pip} - names.INSTALLERS
        clashing = {
            name_of(each.name)
            for each in lock.conda
            if each.is_python_package
            and (pip_name(each.name) in wheels or each.name in _CONDA_FRAMEWORKS)
        }
        needs = {
            name_of(each.name): {*map(name_of, each.record.get("depends", ()))} - {"python", "pip"}
            for each in lock.conda
        }
        moved = False
        for ladder in self._ladders:
            name = name_of(ladder.entry.name)
            if not _is_conda(ladder.current) or name in {"python", *names.INSTALLERS}:
                continue
            found = _closure(name, needs) & clashing
            # With no other source, pip's copy on top of conda's is better than no package.
            if found and any(rung and rung.source == "pip" for rung in ladder.below):
                reason = f"conda's build would bring a second copy of {min(found)}."
                ladder.break_rung(Fault("pin-conflict", reason))
                moved = True
        return moved

    def _named_in(self, error: Unsolvable) -> list[Ladder]:
        movable = [ladder for ladder in self._ladders if ladder.below]
        return [
            ladder
            for name in complaints.names_in(error)
            for ladder in movable
            if name in (ladder.entry.key, name_of(ladder.entry.name))
        ]


def _pip_fault(error: Unsolvable) -> Fault:
    code: Code = "package-unavailable" if complaints.is_absence(error) else "pin-conflict"
    return Fault(code, complaints.summary(error))


def _is_conda(rung: Entry | None) -> bool:
    return rung is not None and rung.source == "conda"


def _next_keeps_version(ladder: Ladder) -> bool:
    current, following = ladder.current, ladder.below[0]
    if not (current and following):
        return False
    return (following.specifier, following.is_pinned) == (current.specifier, current.is_pinned)


def _closure(name: str, needs: dict[str, set[str]]) -> set[str]:
    found, waiting = set(), [name]
    while waiting:
        if (current := waiting.pop()) not in found:
            found.add(current)
            waiting += needs.get(current, ())
    return found
