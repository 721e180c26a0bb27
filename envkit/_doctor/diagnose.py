"""From an examination to findings."""

from collections.abc import Sequence
from pathlib import Path

from envkit._doctor.checks import compiler, frameworks, hardware, libraries, packages, settings
from envkit._doctor.examine import examine
from envkit._doctor.model import Examination
from envkit._findings import Finding, root_cause_first
from envkit._machine.model import Machine
from envkit._recipes.catalog import Catalog, bundled_catalog

_CHECKS = (frameworks, hardware, settings, libraries, compiler, packages)


def diagnose(catalog: Catalog, examination: Examination) -> list[Finding]:
    return root_cause_first(
        finding for module in _CHECKS for finding in module.check(catalog, examination)
    )


def findings_for(
    prefix: Path, machine: Machine | None = None, cuda_roots: Sequence[str] = ()
) -> list[Finding]:
    """What is wrong with an environment, the root cause first. By default, on this machine."""
    return diagnose(bundled_catalog(), examine(prefix, machine, cuda_roots))
