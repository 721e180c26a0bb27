"""The entry point that runs every check on an examination."""

from envkit._base.findings import Finding, root_cause_first
from envkit._diagnose.doctor.checks import (
    companions,
    compiler,
    extensions,
    files,
    frameworks,
    hardware,
    libraries,
    packages,
    records,
    settings,
)
from envkit._diagnose.doctor.examination import Examination
from envkit._model.catalog import Catalog

_CHECKS = (
    frameworks,
    hardware,
    settings,
    libraries,
    compiler,
    packages,
    companions,
    extensions,
    files,
    records,
)


def diagnose(catalog: Catalog, examination: Examination) -> list[Finding]:
    """Return the findings of every check, the root cause first."""
    return root_cause_first(
        finding for module in _CHECKS for finding in module.check(catalog, examination)
    )
