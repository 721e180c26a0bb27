"""The `Rule` class, and the conditions that a rule may set on a match."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.findings import Code, Severity
from envkit._base.remedies import Remedy
from envkit._base.versions import exceeded_bounds, parse_version
from envkit._diagnose.explain.context import ADA, LogContext
from envkit._diagnose.explain.patterns import Match
from envkit._model.releases import Toolkit
from envkit._plan.fit import runs_on

Condition = Callable[[Match, LogContext], bool]

_TOOLKIT_LIBRARY = re.compile(
    r"(cudart|cudadevrt|cublas(Lt)?|cu(dnn|fft|rand|solver|sparse|libos)|nvrtc|nvToolsExt)(_static)?"
)


def on_windows(match: Match, context: LogContext) -> bool:
    return context.platform == "win-64"


def in_an_environment(match: Match, context: LogContext) -> bool:
    return "environment" in context.clues


def lacks_a_windows_gpu_build(match: Match, context: LogContext) -> bool:
    recipes = context.recipes
    return bool(recipes) and not any(recipe.release.build.cuda for recipe in recipes)


def gpu_is_too_new(match: Match, context: LogContext) -> bool:
    """Return whether the GPU is too new for every toolkit that could have written the log."""
    if not (context.toolkits and (capability := context.capability)):
        return False
    return not any(runs_on(toolkit.capabilities, capability) for toolkit in context.toolkits)


def cufft_predates_ada(match: Match, context: LogContext) -> bool:
    """Return whether the log allows for an Ada GPU with a CUDA that predates it."""
    is_ruled_out = bool(context.toolkits) and all(map(fully_supports_ada, context.toolkits))
    return context.capability in (None, ADA) and not is_ruled_out


def fully_supports_ada(toolkit: Toolkit) -> bool:
    return ADA in toolkit.capabilities


def links_the_driver(match: Match, context: LogContext) -> bool:
    return match.fields.get("linked", "cuda") == "cuda"


def links_the_toolkit(match: Match, context: LogContext) -> bool:
    return bool(_TOOLKIT_LIBRARY.fullmatch(match.fields["linked"]))


def is_the_shells_killed(match: Match, context: LogContext) -> bool:
    """Tell the shell's notice from a name in the source that a compiler quotes."""
    return match.fields["killed"] == "Killed"


def asks_for_a_later_windows_gpu_build(match: Match, context: LogContext) -> bool:
    wanted = _requirement(match)
    is_gpu = bool(wanted and canonicalize_name(wanted.name) == "tensorflow-gpu")
    return is_gpu and on_windows(match, context) and lacks_a_windows_gpu_build(match, context)


def is_not_cudart(match: Match, context: LogContext) -> bool:
    """Exclude the runtime, which TensorFlow tries at import even where no GPU is wanted."""
    return "cudart" not in match.fields["library"] or "cudart-optional" not in context.clues


def names_a_framework(match: Match, context: LogContext) -> bool:
    wanted = _requirement(match)
    return bool(wanted and context.catalog.find_frameworks([canonicalize_name(wanted.name)]))


def predates_this_python(match: Match, context: LogContext) -> bool:
    """Return whether the release is older than all that pip lists for its Python."""
    wanted = _requirement(match)
    if wanted is None or not names_a_framework(match, context):
        return False
    if oldest := parse_version(match.fields.get("offered")):
        return bool(exceeded_bounds(oldest, wanted.specifier))
    return "offered" in match.fields or "offered" not in context.clues


def exceeds_cap_on(*names: str) -> Condition:
    """Return a condition that one of these packages is newer than the requirement allows."""

    def condition(match: Match, context: LogContext) -> bool:
        wanted, version = _requirement(match), Version(match.fields["version"])
        return bool(wanted and wanted.name in names and exceeded_bounds(version, wanted.specifier))

    return condition


def _requirement(match: Match) -> Requirement | None:
    try:
        return Requirement(match.fields["requirement"].rstrip(",."))
    except InvalidRequirement:
        return None


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A cause of failure, and the patterns of the messages that show it.

    `needs` (any one) and `unless` name clues, or the codes of earlier rules. Each line of the fix
    is a text, or a function that gives one; an empty one is left out. The message and those texts
    may name the fields of the patterns, and those that `details` works out from the match.
    """

    code: Code
    severity: Severity = "error"
    patterns: tuple[str, ...]
    needs: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    when: Condition | None = None
    details: Callable[[Match, LogContext], Mapping[str, str]] | None = None
    message: str
    fix: tuple[str | Callable[[LogContext], str], ...] = ()
    remedy: Remedy | Callable[[Match], Remedy] | None = None
