"""The caps that a repair leaves behind, so that the next install does not undo it."""

from collections.abc import Iterable
from pathlib import Path

from envkit._doctor.checks.packages import limits_of
from envkit._doctor.model import Examination
from envkit._lock.conda_syntax import conda_spec
from envkit._prefix.caps import CONSTRAINTS, PINNED


def limit_lines(examination: Examination) -> dict[Path, str]:
    """What to add to pip's constraints and conda's pins."""
    environment = examination.environment
    reasons = {
        f"{limit.requirement.name}{limit.requirement.specifier}": f"{build.release}: {limit.reason}"
        for build in examination.builds
        for limit in limits_of(build)
        if not build.package.from_conda and "<" in str(limit.requirement.specifier)
    }
    if not reasons:
        return {}
    files = {environment.prefix / CONSTRAINTS: _text(reasons.items())}
    if environment.is_conda:
        specs = ((conda_spec(spec), reason) for spec, reason in reasons.items())
        files[environment.prefix / PINNED] = _text(specs)
    return files


def _text(limits: Iterable[tuple[str, str]]) -> str:
    # Comments get lines of their own: micromamba takes no others.
    lines = (f"# {reason}\n{spec}\n" for spec, reason in limits)
    return "".join(["# Added by `envkit fix`. To lift a limit, delete its line.\n", *lines])
