"""The entry point that runs every check on an examination."""

from envkit._base.findings import Finding, remedies_in, root_cause_first
from envkit._base.remedies import Remedy
from envkit._diagnose.doctor.checks import (
    companions,
    compiler,
    extensions,
    files,
    frameworks,
    hardware,
    imports,
    libraries,
    packages,
    records,
    settings,
)
from envkit._diagnose.doctor.examination import Examination
from envkit._model.catalog import Catalog

_WITH_REMEDIES = (libraries, compiler, packages, companions, extensions)
_CHECKS = (
    frameworks,
    hardware,
    settings,
    *_WITH_REMEDIES,
    files,
    records,
    imports,
)


def diagnose(catalog: Catalog, examination: Examination) -> list[Finding]:
    """Return the findings of every check, the root cause first."""
    return root_cause_first(
        finding for module in _CHECKS for finding in module.check(catalog, examination)
    )


def remedies_for(catalog: Catalog, examination: Examination) -> list[Remedy]:
    """Return the remedies that `diagnose`'s findings carry, without running the other checks."""
    return remedies_in(
        finding for module in _WITH_REMEDIES for finding in module.check(catalog, examination)
    )
