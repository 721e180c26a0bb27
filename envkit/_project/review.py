"""All that can be said of a project offline: what it needs, its faults, and how they are mended."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from packaging.version import Version

from envkit._findings import Finding, root_cause_first
from envkit._machine.model import Machine
from envkit._plan import fit
from envkit._plan.stack import Choices, Stack, buildable_pythons, choose_stack
from envkit._project import compatibility
from envkit._project.cuda import mend_cuda
from envkit._project.markers import variants
from envkit._project.mending import Mending
from envkit._project.model import Entry, Project, finding
from envkit._project.needs import Need, cuda_asked_by, cuda_tag, needs_of
from envkit._project.portability import make_portable
from envkit._project.release import Chooser, Decision
from envkit._project.settings import report_settings
from envkit._recipes.catalog import Catalog, Recipe
from envkit._versions import allows_minor, minor_of


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What the command line and the project's history add to its files."""

    recipe: str | None = None
    choices: Choices = field(default_factory=Choices)
    channels: Sequence[str] = ()
    as_of: date | None = None
    last_commit: date | None = None
    python: Version | None = None  # to try, among those that the project allows


@dataclass(frozen=True, kw_only=True)
class Review:
    framework: str | None = None
    version: Version | None = None
    cuda: Version | None = None
    stack: Stack | None = None
    other_pythons: Sequence[Version] = ()  # that the project and the release also allow
    entries: Sequence[Entry] = ()  # what is left to install beside the stack
    obstacles: Sequence[Finding] = ()  # which only the user can remove
    changes: Sequence[Finding] = ()

    @property
    def findings(self) -> list[Finding]:
        # A release that is undecided or cannot run comes before any fault in its pins.
        return [*root_cause_first(self.obstacles), *root_cause_first(self.changes)]


def review(catalog: Catalog, project: Project, machine: Machine, wishes: Wishes) -> Review:
    """Markers may choose the release by Python, and the release limits Python: find a pair."""
    pins = [each.specifier for each in project.entries if each.key == "python" and not each.marker]
    known = {python for release in catalog.releases for python in release.python}
    allowed = [python for python in known if all(allows_minor(pin, python) for pin in pins)]
    chosen = wishes.choices.python or wishes.python
    pythons = [minor_of(chosen)] if chosen else allowed or known
    reviews = [
        (_Reviewer(catalog, project, machine, wishes, entries, group, allowed).review(), group)
        for entries, group in variants(project.entries, machine.platform, pythons)
    ]
    consistent = (each for each, group in reviews if each.stack and each.stack.python in group)
    result = next(consistent, reviews[0][0])
    others = buildable_pythons(result.stack.release) if result.stack and not chosen else []
    return replace(result, other_pythons=[python for python in others if python in allowed])


@dataclass(frozen=True)
class _Reviewer:
    catalog: Catalog
    project: Project
    machine: Machine
    wishes: Wishes
    entries: list[Entry]
    pythons: list[Version]  # those for which these are the entries
    allowed_pythons: list[Version]

    def review(self) -> Review:
        mending = Mending(list(self.entries))
        if self.project.unread:
            read = ", ".join(file.name for file in self.project.files)
            unread = " or ".join(file.name for file in self.project.unread)
            mending.note(f"This is from {read}. To use {unread} instead, name the file.")
        report_settings(mending, self.project, self.wishes.channels)
        make_portable(mending, self.project, self.machine.platform)
        if not (needs := self._needs()):
            return Review(obstacles=[self._no_framework()], changes=mending.findings)

        need, *others = needs
        chooser = Chooser(
            catalog=self.catalog,
            machine=self.machine,
            path=self.project.path,
            need=need,
            entries=self.entries,
            pythons=self.pythons,
            as_of=self.wishes.as_of,
            last_commit=self.wishes.last_commit,
        )
        decision = chooser.named(self.wishes.recipe) if self.wishes.recipe else chooser.from_file()
        cuda = self._cuda(need, decision)
        self._mend_other_frameworks(mending, need, decision, others)
        result = Review(framework=need.framework, version=decision.version, cuda=cuda)
        if decision.recipe is None:
            obstacles = [*decision.findings, *self._gpu_problems(need, cuda, decision)]
            return replace(result, obstacles=obstacles, changes=mending.findings)

        stack = self._stack(decision.recipe)
        compatibility.replace_framework(mending, need, stack.release)
        forced = self.wishes.choices.python is not None
        compatibility.mend_python(mending, stack, self.allowed_pythons, forced)
        compatibility.apply_caps(mending, stack.release)
        mend_cuda(mending, self.catalog, stack, need)
        way_out = chooser.way_out(stack.release.minor) if stack.problems else ""
        return replace(
            result,
            stack=stack,
            entries=mending.entries,
            obstacles=[
                replace(each, fix=f"{way_out}\n{each.fix}".strip()) for each in stack.problems
            ],
            changes=[*decision.findings, *mending.findings],
        )

    def _needs(self) -> list[Need]:
        needs = needs_of(self.entries)
        if not self.wishes.recipe:
            return needs
        recipe = self.catalog.candidates(self.wishes.recipe, self.machine.platform)[0]
        name = recipe.release.framework.name
        first = next((need for need in needs if need.framework == name), Need(name, ()))
        return [first, *(need for need in needs if need is not first)]

    def _no_framework(self) -> Finding:
        path = shlex.quote(self.project.path)
        return Finding(
            code="framework-missing",
            message=f"{self.project.path} names none of TensorFlow, JAX and PyTorch.",
            evidence=", ".join(map(str, self.project.files)),
            fix=f"Name the release, as in: envkit create tf-gpu -f {path}",
        )

    def _cuda(self, need: Need, decision: Decision) -> Version | None:
        """TensorFlow has one build of each release. The others have one for each of several."""
        built = decision.recipe.release.cuda if decision.recipe else None
        if need.framework == "tensorflow":
            return built
        indexes = [each.text for each in self.project.settings if each.kind == "index"]
        asked = (need.tagged_cuda, *map(cuda_asked_by, self.entries), cuda_tag(indexes), built)
        return next(filter(None, asked), None)

    def _gpu_problems(self, need: Need, cuda: Version | None, decision: Decision) -> list[Finding]:
        """For a release with no recipe, its toolkit still tells which GPUs it could use."""
        known = [version for version in self.catalog.toolkits if cuda and version <= cuda]
        if not known:
            return []
        span, fix = self.catalog.toolkits[max(known)].capabilities, decision.findings[0].fix
        limit = f"CUDA {cuda} supports capabilities {span.first} to {span.last}"
        return [
            finding("gpu-unsupported", "error", f"{limit}, so it cannot use {gpu}.", need.pins, fix)
            for gpu in self.machine.gpus
            if not fit.runs_on(span, gpu.capability)
        ]

    def _mend_other_frameworks(
        self, mending: Mending, need: Need, decision: Decision, others: list[Need]
    ) -> None:
        frameworks = self.catalog.frameworks
        torch = decision.version if need.framework == "torch" else None
        for other in others:
            titles = (frameworks[each.framework].title for each in (other, need))
            compatibility.keep_other_framework(mending, other, *titles)
            if other.framework == "torch" and other.pins:
                torch = other.pins[0].version
        compatibility.mend_dependants(mending, torch)

    def _stack(self, recipe: Recipe) -> Stack:
        choices = self.wishes.choices
        stack = choose_stack(self.catalog, recipe, self.machine, choices)
        if choices.python or stack.python in self.pythons:
            return stack
        buildable = buildable_pythons(recipe.release)
        fitting = [python for python in buildable if python in self.pythons]
        is_older = max(self.pythons) < buildable[0]
        python = max(fitting, default=buildable[0] if is_older else stack.python)
        return choose_stack(self.catalog, recipe, self.machine, replace(choices, python=python))
