"""The setup of a build from source, and the checks on it that apply on every platform."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from packaging.version import Version

from envkit._base.findings import Finding
from envkit._model.source_build import BuildRequirements, format_specifier

_EXECUTABLE = re.compile(r"(\.exe|(^|/)bin/python[\d.]*)$", re.IGNORECASE)


@dataclass(frozen=True)
class BuildTool:
    """A Bazel or a host compiler on this machine."""

    path: str
    version: Version | None  # None if it is missing or did not say
    family: str = ""  # of a compiler: "GCC" or "Clang"


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The variables and tools that a build from source would use."""

    variables: Mapping[str, str] = field(default_factory=dict)
    needs: BuildRequirements | None = None  # None where the release is not known
    bazel: BuildTool | None = None
    bazelisk: bool = False  # which fetches the Bazel that the source asks for
    tensorrt_headers: bool = False
    # These two are read only for Windows.
    cuda_path_version: Version | None = None
    newest_visual_studio: str | None = None

    def is_on(self, name: str, default: bool = False) -> bool:
        """Read a yes-or-no variable as configure does."""
        value = self.variables.get(name)
        return default if value is None else value.strip().lower() in ("1", "t", "true", "y", "yes")

    @property
    def wants_cuda(self) -> bool:
        return self.is_on("TF_NEED_CUDA", default=True)

    @property
    def is_hermetic(self) -> bool:
        needs = self.needs
        return bool(needs.hermetic) if needs else "HERMETIC_CUDA_VERSION" in self.variables


def unknown_release(setup: Setup) -> Iterator[Finding]:
    if not setup.needs:
        yield Finding(
            code="version-ambiguous",
            severity="info",
            message="The release to be built is not known, so nothing was compared with it.",
            fix="Run this in TensorFlow's source folder, or in a build environment.",
        )


def wrong_bazel(setup: Setup, *, only_tested: bool = False) -> Iterator[Finding]:
    """Report a missing or unsupported Bazel, and with `only_tested` an untested one."""
    needs, bazel = setup.needs, setup.bazel
    tested = needs.tested_bazel if needs else None
    wanted = f"Bazel {tested.first}" if tested else "the Bazel that .bazelversion names"
    fix = f"Put {wanted} first on PATH, or Bazelisk, which fetches it."
    if setup.bazelisk:
        return
    if not (bazel and bazel.version):
        message = "Bazel does not tell its version." if bazel else "There is no Bazel on PATH."
        yield Finding(
            code="bazel-mismatch",
            severity="warning" if bazel else "error",
            message=message,
            evidence=bazel.path if bazel else "",
            fix=fix,
        )
    elif needs and needs.bazel and tested:
        accepted = needs.bazel.contains(bazel.version)
        if accepted and (bazel.version in tested or not only_tested):
            return
        span = " to ".join(map(str, dict.fromkeys((tested.first, tested.last))))
        limits = format_specifier(needs.bazel)
        want = f"was tested with Bazel {span}" if accepted else f"needs Bazel {limits}"
        yield Finding(
            code="bazel-mismatch",
            severity="warning" if accepted else "error",
            message=f"{needs.release} {want}, and this is {bazel.version}.",
            evidence=bazel.path,
            fix=fix,
        )


def wrong_cuda(setup: Setup, found: Version, evidence: str, remedy: str) -> Iterator[Finding]:
    """Report a CUDA other than the tested one, which `remedy` may name as `{tested}`."""
    if not (setup.needs and (tested := setup.needs.release.build.cuda)) or found == tested:
        return
    yield Finding(
        code="cuda-mismatch",
        severity="warning" if found.major == tested.major else "error",
        message=f"{setup.needs.release} was tested with CUDA {tested}, and the build would use "
        f"{found}.",
        evidence=evidence,
        fix=remedy.format(tested=tested),
    )


def missing_tensorrt(setup: Setup) -> Iterator[Finding]:
    asked = setup.wants_cuda and setup.is_on("TF_NEED_TENSORRT") and not setup.is_hermetic
    if asked and not setup.tensorrt_headers:
        yield Finding(
            code="tensorrt-missing",
            message="TensorRT is asked for, but its headers are not where configure looks.",
            evidence=f"TF_NEED_TENSORRT={setup.variables['TF_NEED_TENSORRT']}; no NvInferVersion.h",
            fix="Set TF_NEED_TENSORRT=0, or install TensorRT with its headers (the wheels have "
            "none) and name its folder in TENSORRT_INSTALL_PATH.",
        )


def executable_on_pythonpath(setup: Setup, separator: str) -> Iterator[Finding]:
    for entry in setup.variables.get("PYTHONPATH", "").split(separator):
        if _EXECUTABLE.search(entry.strip('" ')):
            yield Finding(
                code="pythonpath-malformed",
                severity="warning",
                message="PYTHONPATH names an executable, but it is a list of folders of modules.",
                evidence=entry,
                fix="Take that entry out. PYTHON_BIN_PATH is what names Python for the build.",
            )
