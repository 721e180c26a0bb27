"""The entry points that apply the rules and the clues to a log."""

import re
from collections.abc import Collection, Iterable, Sequence

from envkit._base.findings import Code, Finding, root_cause_first
from envkit._diagnose.explain.conditions import Rule
from envkit._diagnose.explain.context import CLUES, LogContext, cudnn_version
from envkit._diagnose.explain.patterns import Match, Page, PatternSearch
from envkit._diagnose.explain.reading import pages
from envkit._diagnose.explain.rules import RULES

_Patterns = tuple[str, ...]

# These faults cannot stop a compiler, but its log mentions them: the setup script's import of the
# framework warns of them, and the compiler quotes source that names CUDA's error codes.
_RUN_TIME: frozenset[Code] = frozenset(
    ("driver-missing", "driver-too-old", "gpu-unsupported", "cudnn-mismatch", "numpy-too-new")
)
_RAISED = re.compile(r"[a-z]Error: (?!_ARRAY_API)")


def explain(log: Iterable[str]) -> list[Finding]:
    """Return what the log shows to be wrong with the environment, the root cause first."""
    seen = _scan(log, [*CLUES.values(), *(rule.patterns for rule in RULES)])
    context = LogContext({name: seen[clue] for name, clue in CLUES.items() if seen[clue]})

    findings: list[Finding] = []
    for rule in RULES:
        codes = {finding.code for finding in findings} - {"harmless"}
        if rule.code in codes or not _applies(rule, {*codes, *context.clues}):
            continue
        matches = seen[rule.patterns]
        if rule.code in _RUN_TIME and "compiler-failed" in context.clues:
            matches = [match for match in matches if _RAISED.search(match.evidence)]
        if found := [match for match in matches if not rule.when or rule.when(match, context)]:
            findings.append(_finding(rule, found, context))

    # Beside a failure of the program's own, "harmless" would read as a verdict on that.
    failed = "exception" in context.clues or "out-of-memory" in context.clues
    if failed and all(finding.code == "harmless" for finding in findings):
        return []
    return root_cause_first(findings)


def clues_in(log: Iterable[str]) -> set[str]:
    """Return the names of the `CLUES` that the log shows."""
    seen = _scan(log, CLUES.values())
    return {name for name, clue in CLUES.items() if seen[clue]}


def _scan(log: Iterable[str], groups: Collection[_Patterns]) -> dict[_Patterns, list[Match]]:
    """Return the matches of each group of patterns. A pattern that they share is sought once."""
    searches = {pattern: PatternSearch(pattern) for group in groups for pattern in group}
    for page in map(Page, pages(log)):
        for search in searches.values():
            search.scan(page)
    return {
        group: [match for pattern in group for match in searches[pattern].matches.values()]
        for group in groups
    }


def _applies(rule: Rule, known: set[str]) -> bool:
    return known.isdisjoint(rule.unless) and not (rule.needs and known.isdisjoint(rule.needs))


def _finding(rule: Rule, found: Sequence[Match], context: LogContext) -> Finding:
    fields = dict(found[0].fields)
    if "library" in fields:
        fields["library"] = ", ".join(dict.fromkeys(match.fields["library"] for match in found))
    fields |= {name: str(cudnn_version(fields[name])) for name in {"loaded", "built"} & {*fields}}
    if rule.details:
        fields |= rule.details(found[0], context)
    fix = (line.format_map(fields) if isinstance(line, str) else line(context) for line in rule.fix)
    return Finding(
        code=rule.code,
        severity=rule.severity,
        message=rule.message.format_map(fields),
        evidence=found[0].evidence,
        fix="\n".join(filter(None, fix)),
        remedy=rule.remedy(found[0]) if callable(rule.remedy) else rule.remedy,
    )
