"""Checks on a source build's setup on Windows. Paths are only text here, so they run anywhere."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

from packaging.version import Version

from envkit._base.findings import Finding
from envkit._diagnose.source_build import rules
from envkit._diagnose.source_build.rules import Setup

# Its folder is "Microsoft Visual Studio 14.0" up to 2015, then "...\2019", and then "...\18".
_YEARS = {"10": 2010, "11": 2012, "12": 2013, "14": 2015, "18": 2026}
_VISUAL_STUDIO = re.compile(r"Visual Studio[ \\](\d{4}|\d\d)(\.0)?(\\|$)", re.IGNORECASE)


def windows_findings(setup: Setup) -> Iterator[Finding]:
    yield from _two_compilers(setup)
    yield from _untested_compiler(setup)
    yield from _bazel(setup)
    if setup.wants_cuda:
        yield from _cuda(setup)


def _two_compilers(setup: Setup) -> Iterator[Finding]:
    vc, vs = _folder(setup, "BAZEL_VC"), _folder(setup, "BAZEL_VS")
    if vc and vs and vc != vs / "VC":
        yield Finding(
            code="bazel-compiler-ambiguous",
            severity="warning",
            message="BAZEL_VC and BAZEL_VS name different compilers. BAZEL_VC wins, so Bazel "
            f"uses {vc}.",
            evidence=f"BAZEL_VC={vc}\nBAZEL_VS={vs}",
            fix=f"Unset BAZEL_VS, or to use its compiler, set BAZEL_VC to {vs / 'VC'}",
        )


def _untested_compiler(setup: Setup) -> Iterator[Finding]:
    used = _folder(setup, "BAZEL_VC") or _folder(setup, "BAZEL_VS") or setup.newest_visual_studio
    match = _VISUAL_STUDIO.search(str(used))
    if not (match and setup.needs and (tested := setup.needs.tested_major("MSVC"))):
        return
    if (year := _YEARS.get(match[1], int(match[1]))) != tested:
        yield Finding(
            code="compiler-mismatch",
            severity="warning",
            message=f"{setup.needs.release} was tested with {setup.needs.compiler}, and Bazel "
            f"would use MSVC {year}.",
            evidence=str(used),
            fix=f"Install the build tools of Visual Studio {tested}, and set BAZEL_VC to their VC "
            "folder.",
        )


def _bazel(setup: Setup) -> Iterator[Finding]:
    if setup.needs and not setup.needs.tested_bazel:
        yield Finding(
            code="bazel-windows-unsupported",
            message=f"On Windows, {setup.needs.release} was tested with CMake and not with Bazel.",
            fix="Build it with CMake, or take 1.11 or later.",
        )
    else:
        yield from rules.wrong_bazel(setup, only_tested=True)


def _cuda(setup: Setup) -> Iterator[Finding]:
    if setup.needs and not setup.needs.release.build.cuda:
        yield Finding(
            code="windows-gpu-unsupported",
            message=f"{setup.needs.release} cannot be built with CUDA on native Windows.",
            fix="Build 2.10, or build inside WSL2. For the CPU alone, set TF_NEED_CUDA=0.",
        )
        return
    if not (folder := _folder(setup, "CUDA_PATH")):
        return
    named = re.fullmatch(r"v(\d+\.\d+)", folder.name, re.IGNORECASE)
    if not (found := setup.cuda_path_version or (Version(named[1]) if named else None)):
        return
    evidence = f"CUDA_PATH={folder}"
    asked = setup.variables.get("TF_CUDA_VERSION", "").strip()
    if not str(found).startswith(asked):
        yield Finding(
            code="cuda-mismatch",
            message=f"TF_CUDA_VERSION asks for CUDA {asked}, and CUDA_PATH has {found}.",
            evidence=evidence,
            fix=f"Set CUDA_PATH to the folder of CUDA {asked}.",
        )
    else:
        remedy = "Set CUDA_PATH to the folder of CUDA {tested}."
        yield from rules.wrong_cuda(setup, found, evidence, remedy)


def _folder(setup: Setup, name: str) -> PureWindowsPath | None:
    text = setup.variables.get(name, "").strip('" ')
    return PureWindowsPath(text) if text else None
