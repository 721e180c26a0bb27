"""A project's solution, with what the solve changed in the project and why."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envkit._base.findings import Finding, Severity
from envkit._base.remedies import Repair
from envkit._base.versions import parse_version, without_local
from envkit._model.catalog import bundled_catalog
from envkit._model.packages import Lock
from envkit._model.project import Entry, finding, merge_findings
from envkit._model.solution import Solution
from envkit._model.spec import Cutoff, Spec
from envkit._model.stack import Stack
from envkit._plan.packages import solution_of
from envkit._plan.project.losses import locked_version, lost_pins
from envkit._plan.project.review import Review
from envkit._plan.repairs import package_of
from envkit._solve.project.attempt import RelaxedProject
from envkit._solve.project.candidates import Candidates

_ADDED = "{} is added, as the code imports it and no file lists it."
_LIST_IT = "To choose its version, list it in the project's requirements."


def project_solution(
    spec: Spec, review: Review, relaxed: RelaxedProject, cutoff: Cutoff | None
) -> Solution:
    """Return the solution of a project, whose spec then lists the requirements that were taken."""
    assert spec.project
    lock, entries = relaxed.lock, [choice.entry for choice in relaxed.candidates]
    plan = replace(relaxed.plan, stack=_as_locked(relaxed.plan.stack, lock))
    if spec.project.packages:
        lock = lock.updated_by(Lock(platform=lock.platform, pip=spec.project.packages))
    # The file's errors have been corrected in this environment, so they are only warnings.
    corrected = (
        replace(change, severity="warning") if change.severity == "error" else change
        for change in review.changes
    )
    dropped = [choice.entry for choice in relaxed.candidates if not choice.current]
    # A plan has CuPy's build for its CUDA in place of `cupy`, which suits any later stack too.
    companions = filter(
        None, map(bundled_catalog().companion_named, sorted(plan.stack.request.companions))
    )
    generic = (companion.name for companion in companions if companion.distributions)
    packages = replace(plan.extras, pip=(*generic, *plan.extras.pip))
    return replace(
        solution_of(replace(spec, packages=packages), plan, lock),
        changes=merge_findings([*corrected, *_describe_changes(relaxed, cutoff, spec.repairs)]),
        lost_pins=lost_pins(review.requested, [*review.left_out, *dropped], plan.stack, lock),
        hinted={
            entry.key: entry.place.path
            for entry in (*review.requested, *entries)
            if entry.origin in ("readme", "import") and not entry.is_constraint
        },
    )


def _as_locked(stack: Stack, lock: Lock) -> Stack:
    """Return the stack with the project's own CUDA and cuDNN, where those were kept."""
    planned = stack
    toolkit = parse_version(lock.version_of("cudatoolkit"))
    if stack.toolkit and toolkit and stack.source == "conda":
        stack = replace(stack, toolkit=stack.toolkit.at(toolkit))
    if stack.toolkit and stack.cudnn:
        wheel = stack.toolkit.wheel_name("cudnn")
        name = "cudnn" if stack.cudnn.source == "conda" else wheel
        if cudnn := parse_version(lock.version_of(name)):
            stack = replace(stack, cudnn=stack.cudnn.at(cudnn))
    differs = {
        "CUDA": stack.toolkit != planned.toolkit,
        "cuDNN": stack.cudnn_version != planned.cudnn_version,
    }
    return replace(stack, user_pinned=frozenset(filter(differs.get, differs)))


def _describe_changes(
    relaxed: RelaxedProject, cutoff: Cutoff | None, repairs: Sequence[Repair]
) -> list[Finding]:
    """Return findings for the pins that were lost or moved, and for the cutoff that applied."""
    repaired = {*map(package_of, repairs)}
    changes: list[Finding] = []
    kept: dict[str, list[Entry]] = defaultdict(list)
    for choice in relaxed.candidates:
        if _is_lost(choice, relaxed.lock):
            is_repaired = choice.entry.key in repaired
            changes.append(_describe_loss(choice, relaxed.lock, is_repaired=is_repaired))
        elif choice.current and (how := _describe_move(choice)):
            kept[how].append(choice.entry)
    changes += [finding("project-changed", "info", how, entries) for how, entries in kept.items()]
    added = [choice.current for choice in relaxed.candidates if choice.current]
    changes += [
        finding("project-changed", "warning", _ADDED.format(entry.name), [entry], _LIST_IT)
        for entry in added
        if entry.origin == "import"
    ]
    return [*changes, *_describe_cutoff(relaxed, cutoff)]


def _is_lost(choice: Candidates, lock: Lock) -> bool:
    """Return whether a requirement is left out, or locked at a version that it excludes."""
    entry = choice.entry
    if not choice.is_lost:
        return False
    version = parse_version(locked_version(entry, lock))
    return not (version and entry.specifier and version in without_local(entry.specifier))


def _describe_loss(choice: Candidates, lock: Lock, *, is_repaired: bool) -> Finding:
    entry, version = choice.entry, locked_version(choice.entry, lock)
    is_installed = bool(choice.current or version)
    rejections = [
        rejection
        for option, rejection in choice.rejections.items()
        if not option.build and (option.is_pinned or not is_installed)
    ] or [*choice.rejections.values()]
    # One reason from each side: that conda lacks it, and then why PyPI would not do.
    absence = [rejection for rejection in rejections[:1] if rejection.code == "package-unavailable"]
    reasons = " ".join(dict.fromkeys(rejection.reason for rejection in (*absence, rejections[-1])))
    if is_repaired and is_installed:
        reasons = "A repair needs that."
    if is_installed:
        instead = f"{entry.name} {version}" if version else f"any {entry.name}"
        message, fix = f"{instead} replaces this pin.", ""
    elif entry.source == "conda":
        message, fix = f"{entry.name} is left out.", "If it has a channel, add `--channel NAME`."
    else:
        message = f"{entry.name} is left out."
        fix = "If it has an index of its own, set PIP_EXTRA_INDEX_URL."
    if rejections[-1].code != "package-unavailable":
        fix = ""
    severity: Severity = "info" if entry.is_suggestion else "warning"
    return finding(rejections[-1].code, severity, f"{message} {reasons}", [entry], fix)


def _describe_move(choice: Candidates) -> str | None:
    """Describe a change of source or build that keeps the version, if there is one."""
    entry, current = choice.entry, choice.current
    assert current
    if current.source != entry.source:
        rejection = [
            rejection for option, rejection in choice.rejections.items() if option.source == "conda"
        ][-1]
        reason = (
            "conda cannot solve for them."
            if rejection.reason.startswith("conda:")
            else rejection.reason
        )
        return f"These come from PyPI instead of conda. {reason}"
    if current.build != entry.build:
        return "These keep their versions but lose builds that are another channel's or system's."
    return None


def _describe_cutoff(relaxed: RelaxedProject, cutoff: Cutoff | None) -> Iterator[Finding]:
    if cutoff is None:
        return
    only_caps = "so only envkit's caps and the recipe's date hold them back"
    if relaxed.lock.left_to_pip and relaxed.plan.stack.python.major == 2:
        message = (
            f"The packages that the project names are as of {cutoff.day}, {cutoff.reason}, where "
            "the index tells. Their dependencies are the newest for Python 2."
        )
        yield finding("project-changed", "info", message, (), "`--as-of DATE` sets another day.")
    elif relaxed.lock.left_to_pip:
        message = f"pip cannot resolve as of {cutoff.day} on this Python."
        yield finding("project-changed", "warning", f"Packages are today's: {message}", ())
    elif relaxed.day is None:
        message = (
            f"Packages are not as of {cutoff.day}: the index gives no upload times, {only_caps}."
        )
        yield finding("project-changed", "warning", message, ())
    elif relaxed.day == cutoff.day:
        message = f"Unpinned packages are as of {cutoff.day}, {cutoff.reason}."
        yield finding("project-changed", "info", message, (), "`--as-of DATE` sets another day.")
    elif (later := cutoff.fallback) and relaxed.day == later.day:
        message = (
            f"Unpinned packages are as of {later.day}, {later.reason}, since the pins cannot be "
            f"met as of {cutoff.day}, {cutoff.reason}."
        )
        yield finding("project-changed", "info", message, ())
    else:
        message = (
            f"Unpinned packages are as of {relaxed.day}, the first day on which the pins can be "
            f"met, and not as of {cutoff.day}, {cutoff.reason}."
        )
        yield finding("project-changed", "info", message, ())
    if relaxed.undated:
        message = f"The index gives no upload times for {', '.join(relaxed.undated)}, {only_caps}."
        yield finding("project-changed", "warning", message, ())
