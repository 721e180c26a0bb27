"""The caps that a repair leaves behind, so that the next install does not undo it."""

from pathlib import Path

from envkit._doctor.checks.packages import limits_of
from envkit._doctor.model import Examination
from envkit._lock.conda_syntax import conda_spec
from envkit._plan.packages import Pin
from envkit._prefix.caps import CONSTRAINTS, PINNED, limit_text

_HEADER = "# Added by `envkit fix`. To lift a limit, delete its line.\n"


def limit_lines(examination: Examination) -> dict[Path, str]:
    """What to add to pip's constraints and conda's pins."""
    environment = examination.environment
    limits = {
        f"{limit.requirement.name}{limit.requirement.specifier}": f"{build.release}: {limit.reason}"
        for build in examination.builds
        for limit in limits_of(build)
        if not build.package.from_conda and "<" in str(limit.requirement.specifier)
    }
    if not limits:
        return {}
    files = {CONSTRAINTS: [Pin(spec, reason) for spec, reason in limits.items()]}
    if environment.is_conda:
        files[PINNED] = [Pin(conda_spec(spec), reason) for spec, reason in limits.items()]
    return {environment.prefix / path: _HEADER + limit_text(pins) for path, pins in files.items()}
