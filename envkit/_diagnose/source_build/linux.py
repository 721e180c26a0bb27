"""Checks on a source build's setup on Linux."""

import os
from collections.abc import Iterator

from packaging.version import Version

from envkit._base.findings import Finding, Severity
from envkit._diagnose.source_build import rules
from envkit._diagnose.source_build.lookup import Lookup
from envkit._diagnose.source_build.rules import BuildTool, Setup
from envkit._model.source_build import BuildRequirements

_MAKE_A_ROOT = 'Make one root, and point configure at it: eval "$(envkit toolkit -o ~/cuda-root)"'


def linux_findings(setup: Setup, compiler: BuildTool, lookup: Lookup | None) -> Iterator[Finding]:
    """Check the tools. `lookup` is None where configure does not search for CUDA."""
    if lookup:
        yield from _toolkit(setup, lookup)
    yield from rules.wrong_bazel(setup)
    yield from _wrong_compiler(setup, compiler, lookup)


def _toolkit(setup: Setup, lookup: Lookup) -> Iterator[Finding]:
    if lookup.nvcc and lookup.libdevice:
        # configure derives the root from the text of each path, and follows no link.
        first = os.path.normpath(lookup.nvcc.parent / "..")
        second = os.path.normpath(lookup.libdevice.parent / "../..")
        if first != second:
            yield Finding(
                code="toolkit-path-inconsistent",
                message=f"configure takes both {first} and {second} for the toolkit's root, so it "
                "will keep asking for the CUDA paths.",
                evidence=f"{lookup.nvcc}\n{lookup.libdevice}",
                fix=_MAKE_A_ROOT,
            )
    if lookup.missing:
        yield Finding(
            code="toolkit-incomplete",
            message=f"configure will not find {', '.join(lookup.missing)}.",
            evidence=f"it searches {', '.join(map(str, lookup.searched)) or 'no existing folder'}",
            fix=f"{_MAKE_A_ROOT}\nThat also names any package that is missing.",
        )
    if lookup.cuda and not _is_later_minor(lookup.cuda, setup):
        remedy = 'Install CUDA {tested}, then: eval "$(envkit toolkit --cuda {tested} -o DIR)"'
        yield from rules.wrong_cuda(setup, lookup.cuda, str(lookup.nvcc or ""), remedy)


def _is_later_minor(cuda: Version, setup: Setup) -> bool:
    """Return whether this is a later minor, which keeps the interface from CUDA 11 on."""
    tested = setup.needs.release.build.cuda if setup.needs else None
    # It is accepted because a distribution offers only one.
    return bool(tested and tested < cuda and 11 <= tested.major == cuda.major)


def _wrong_compiler(setup: Setup, compiler: BuildTool, lookup: Lookup | None) -> Iterator[Finding]:
    needs, version = setup.needs, compiler.version
    severity: Severity = "error"
    if not version:
        message, fix = "The host compiler is missing, or does not run.", "Install a C++ compiler"
    elif compiler.family == "GCC" and lookup and version.major > (lookup.newest_gcc or 99):
        message = (
            f"nvcc {lookup.cuda} accepts gcc up to {lookup.newest_gcc}, and this is {version}."
        )
        fix = f"Set GCC_HOST_COMPILER_PATH to gcc {lookup.newest_gcc} or older"
    elif needs and _is_untested(needs, compiler.family, version):
        severity, fix = "warning", "Use the tested compiler"
        message = (
            f"{needs.release} was tested with {needs.compiler}, and this is "
            f"{compiler.family} {version}."
        )
    else:
        return
    minor = needs.release.minor if needs and needs.rules else "X.Y"
    yield Finding(
        code="compiler-mismatch",
        severity=severity,
        message=message,
        evidence=compiler.path,
        fix=f"{fix}. `envkit create tf{minor}-build` brings one.",
    )


def _is_untested(needs: BuildRequirements, family: str, version: Version) -> bool:
    """Return whether a compiler is older than the tested one, or is gcc where only Clang was."""
    is_older = version.major < (needs.tested_major(family) or 0)
    return is_older or (bool(needs.hermetic) and family != "Clang")
