"""Reporting the imports that failed when envkit last tried them. None is tried here."""

from collections.abc import Iterator

from envkit._base.findings import Finding
from envkit._diagnose.doctor.examination import Examination, fix_command
from envkit._inspect.failed_imports import digest_of_packages, read_failed_imports
from envkit._model.catalog import Catalog


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    record = read_failed_imports(examination.environment)
    for failed in record.imports:
        is_current = record.packages == digest_of_packages(examination.environment)
        since = "" if is_current else " Packages have changed since."
        yield Finding(
            code="import-failed",
            severity="error" if is_current else "warning",
            message=f"`{failed}` failed when envkit last tried it.{since}",
            evidence="\n".join(filter(None, (failed.file, failed.error))),
            fix=f"{fix_command(examination)}\nThat tries it again. `envkit run --fix` looks for a "
            "repair of any command that fails.",
        )
