"""What a solve changed in a project, and why."""

from collections import defaultdict
from collections.abc import Iterator

from envkit._base.findings import Finding, Severity
from envkit._base.versions import parse_version, without_local
from envkit._model.packages import Lock
from envkit._model.project import Entry, finding
from envkit._model.spec import Cutoff
from envkit._plan.project.losses import locked_version
from envkit._solve.project.attempt import Solution
from envkit._solve.project.candidates import Candidates

_ADDED = "{} is added, as the code imports it and no file lists it."
_LIST_IT = "To choose its version, list it in the project's requirements."


def describe_changes(solution: Solution, cutoff: Cutoff | None) -> list[Finding]:
    """Return findings for the pins that were lost or moved, and for the cutoff that applied."""
    changes = [
        _describe_loss(choice, solution.lock)
        for choice in solution.candidates
        if _is_lost(choice, solution.lock)
    ]
    kept: dict[str, list[Entry]] = defaultdict(list)
    for choice in solution.candidates:
        if (
            choice.current
            and not _is_lost(choice, solution.lock)
            and (how := _describe_move(choice))
        ):
            kept[how].append(choice.entry)
    changes += [finding("project-changed", "info", how, entries) for how, entries in kept.items()]
    added = [choice.current for choice in solution.candidates if choice.current]
    changes += [
        finding("project-changed", "warning", _ADDED.format(entry.name), [entry], _LIST_IT)
        for entry in added
        if entry.origin == "import"
    ]
    return [*changes, *_describe_cutoff(solution, cutoff)]


def _is_lost(choice: Candidates, lock: Lock) -> bool:
    """Return whether a requirement is left out, or locked at a version that it excludes."""
    entry = choice.entry
    if not choice.is_lost:
        return False
    version = parse_version(locked_version(entry, lock))
    return not (version and entry.specifier and version in without_local(entry.specifier))


def _describe_loss(choice: Candidates, lock: Lock) -> Finding:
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
    severity: Severity = "info" if entry.is_hint and entry.is_constraint else "warning"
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


def _describe_cutoff(solution: Solution, cutoff: Cutoff | None) -> Iterator[Finding]:
    if cutoff is None:
        return
    only_caps = "so only envkit's caps and the recipe's date hold them back"
    if solution.lock.left_to_pip:
        message = f"pip cannot resolve as of {cutoff.day} on this Python."
        yield finding("project-changed", "warning", f"Packages are today's: {message}", ())
    elif solution.day is None:
        message = (
            f"Packages are not as of {cutoff.day}: the index gives no upload times, {only_caps}."
        )
        yield finding("project-changed", "warning", message, ())
    elif solution.day == cutoff.day:
        message = f"Unpinned packages are as of {cutoff.day}, {cutoff.reason}."
        yield finding("project-changed", "info", message, (), "`--as-of DATE` sets another day.")
    elif (later := cutoff.fallback) and solution.day == later.day:
        message = (
            f"Unpinned packages are as of {later.day}, {later.reason}, since the pins cannot be "
            f"met as of {cutoff.day}, {cutoff.reason}."
        )
        yield finding("project-changed", "info", message, ())
    else:
        message = (
            f"Unpinned packages are as of {solution.day}, the first day on which the pins can be "
            f"met, and not as of {cutoff.day}, {cutoff.reason}."
        )
        yield finding("project-changed", "info", message, ())
    if solution.undated:
        message = f"The index gives no upload times for {', '.join(solution.undated)}, {only_caps}."
        yield finding("project-changed", "warning", message, ())
