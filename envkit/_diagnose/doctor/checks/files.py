"""Checks of the packages' files: those that two packages own, and those that glibc refuses."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from envkit._base.findings import Finding
from envkit._base.prefix import SCRIPTS
from envkit._base.progress import some_of
from envkit._base.text import text_or_empty
from envkit._diagnose.doctor.examination import Examination, fix_command, pip_command
from envkit._formats.hooks import hook_script
from envkit._inspect.environment import InstalledPackage
from envkit._inspect.libraries import is_cuda_library
from envkit._model.catalog import Catalog

_LIBRARY = re.compile(r"\.(so[.\d]*|dll|pyd)$")
# Wheels share these by accident, and nothing imports them.
_STRAY = re.compile(r"(tests?|docs?|examples?|benchmarks?|scripts?|\.\.)/|[^/]*$")


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    for owners, files in _contested_files(examination.environment.packages).items():
        yield _overwritten(examination, owners, files)
    yield from _executable_stack(examination)


def _contested_files(
    packages: Mapping[str, InstalledPackage],
) -> dict[tuple[InstalledPackage, InstalledPackage], list[str]]:
    """Return the code that two packages both list, with different contents, by pair."""
    first_rows: dict[str, tuple[InstalledPackage, str]] = {}
    contested = defaultdict(list)
    for package in packages.values():
        # A large environment has 100,000 rows, and the csv module would double doctor's time.
        for row in text_or_empty(package.metadata / "RECORD").splitlines():
            path, _, digest = row.partition(",")
            owner, known = first_rows.setdefault(path, (package, digest))
            if owner is not package and _is_overwritten_code(path, digest, known):
                contested[owner, package].append(path)
    return contested


def _is_overwritten_code(path: str, digest: str, other: str) -> bool:
    if _STRAY.match(path):
        return False
    if not (digest.strip(",") and other.strip(",")):
        return bool(_LIBRARY.search(path))
    # A namespace's `__init__.py` is meant to be shared.
    is_module = path.endswith(".py") and not path.endswith("/__init__.py")
    return digest != other and bool(is_module or _LIBRARY.search(path))


def _overwritten(
    examination: Examination, owners: tuple[InstalledPackage, InstalledPackage], files: list[str]
) -> Finding:
    cuda = [path for path in files if is_cuda_library(path.rpartition("/")[2])]
    names = [owner.name for owner in owners]
    fix = f"{pip_command(examination, 'uninstall', *names)}\nThen install only one of them."
    if cuda:
        fix = "Build an environment with one CUDA, by giving `envkit create` every framework."
    return Finding(
        code="files-overwritten",
        severity="error" if cuda else "warning",
        message=f"{owners[0]} and {owners[1]} install different files under the same names, so "
        "one has overwritten the other's.",
        evidence=some_of([*dict.fromkeys([*cuda, *files])], 3, "\n"),
        fix=fix,
    )


def _executable_stack(examination: Examination) -> Iterator[Finding]:
    environment, script = examination.environment, hook_script("execstack.py")
    if environment.is_windows or not environment.site_packages:
        return
    if (
        examination.activation.hooks == "on"
        and (environment.prefix / SCRIPTS / "execstack.py").exists()
    ):
        return  # the hooks clear the request before anything is imported
    if libraries := [*script["asking_libraries"](str(environment.site_packages))]:
        is_refused = script["is_refused_here"]()
        yield Finding(
            code="executable-stack",
            severity="error" if is_refused else "info",
            message="A library asks for an executable stack, so it cannot be loaded "
            + (
                "by this machine's glibc." if is_refused else "on systems with glibc 2.41 or later."
            ),
            evidence="\n".join(libraries),
            fix=fix_command(examination),
        )
