"""A stack: the Python, frameworks, CUDA libraries and compilers of one environment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from packaging.version import Version

from envkit._base.findings import Finding
from envkit._base.settings.vendor import uses_vendor_indexes
from envkit._base.versions import minor_of
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Machine
from envkit._model.platforms import has_cuda
from envkit._model.releases import Cap, CudnnBuild, Framework, Recipe, Release, Toolkit

if TYPE_CHECKING:
    from envkit._model.source_build import BuildRequirements

Fit = Literal["native", "jit", "unsupported", "unknown", "cpu"]
# "framework": its wheel pins NVIDIA's wheels itself. "elsewhere": neither conda-forge nor PyPI.
CudaSource = Literal["conda", "wheel", "framework", "elsewhere"]
OLDEST_PYTHON = Version("3.5")  # that envkit chooses by itself
PYTHON_2 = Version("2.7")  # which is built only for those who ask for it


@dataclass(frozen=True)
class Choice:
    """The releases of one framework that would do, the best first."""

    recipes: tuple[Recipe, ...]
    is_optional: bool = False  # if none can use the GPU, it stays a plain package for the CPU

    @property
    def framework(self) -> Framework:
        return self.recipes[0].release.framework


@dataclass(frozen=True, kw_only=True)
class StackRequest:
    """What the user asks of a stack, besides its recipe."""

    python: Version | None = None
    cpu: bool = False  # it is to have no CUDA, whatever the machine has
    tested: bool = False
    venv: bool = False
    # For a virtual environment, which borrows its Python: the one named, or those on the machine.
    interpreter: str | None = None
    installed_pythons: tuple[Version, ...] = ()
    cuda: Version | None = None  # only a build for this CUDA will do
    preferred_cuda: Version | None = None  # a project's, which gives way where it cannot run
    installed_cuda: Version | None = None  # of the stack that this one is to replace
    companions: frozenset[str] = frozenset()  # packages that the stack must suit, and serve
    compilers: bool = False  # it is to have an nvcc, and so needs a CUDA for which there is one
    vendor_indexes: bool = field(default_factory=uses_vendor_indexes)

    def rules_out_cuda(self, platform: str) -> bool:
        return self.cpu or not has_cuda(platform)


@dataclass(frozen=True, kw_only=True)
class Compilers:
    """An nvcc and a host compiler that suit a stack."""

    nvcc: Version
    gcc: int
    capabilities: tuple[Version, ...] = ()  # what to compile for
    # Where nvcc comes from this machine: its tree, and then those with the rest of its toolkit.
    trees: tuple[Path, ...] = ()
    is_from_nvidia: bool = False  # nvcc comes from NVIDIA's own archives

    @property
    def name(self) -> str:
        """The host compiler, such as "gcc 12"."""
        return f"gcc {self.gcc}"

    @property
    def takes_cuda_from_conda(self) -> bool:
        return not (self.trees or self.is_from_nvidia)


@dataclass(frozen=True, kw_only=True)
class SourceBuild(Compilers):
    """The tools with which the stack's framework itself is to be built from source."""

    requirements: "BuildRequirements"
    bazel: Version

    @property
    def name(self) -> str:
        clang = self.requirements.tested_major("Clang")
        return f"Clang {clang}" if self.requirements.hermetic else super().name

    @property
    def takes_cuda_from_conda(self) -> bool:
        return not self.requirements.hermetic and super().takes_cuda_from_conda


@dataclass(frozen=True, kw_only=True)
class Stack:
    """The components of one environment, and how they fit a machine."""

    # The main framework is first. It is empty where there is none, or the data lacks its release.
    recipes: tuple[Recipe, ...]
    machine: Machine
    request: StackRequest
    python: Version
    toolkit: Toolkit | None = None
    source: CudaSource = "framework"
    cudnn: CudnnBuild | None = None
    ptxas: Toolkit | None = None
    compilers: Compilers | None = None
    problems: tuple[Finding, ...] = ()
    needs_jit: bool = False  # the driver must compile its kernels for one of the GPUs
    user_pinned: frozenset[str] = (
        frozenset()
    )  # "CUDA" or "cuDNN", where a file's pin displaced ours

    @property
    def recipe(self) -> Recipe:
        """The main framework's recipe."""
        return self.recipes[0]

    @property
    def name(self) -> str:
        """The recipes, as they would be typed."""
        return " ".join(recipe.name for recipe in self.recipes)

    @property
    def release(self) -> Release:
        """The main framework's release, with the chosen build."""
        return self.recipe.release

    @property
    def releases(self) -> list[Release]:
        return [recipe.release for recipe in self.recipes]

    @property
    def is_without_cuda(self) -> bool:
        """Whether it must not get any, which one that merely has no framework yet may."""
        return self.request.rules_out_cuda(self.machine.platform)

    @property
    def source_build(self) -> SourceBuild | None:
        """The compilers, if the stack is for building its framework and does not hold it."""
        return self.compilers if isinstance(self.compilers, SourceBuild) else None

    @property
    def caps(self) -> list[Cap]:
        return [*{cap.spec: cap for release in self.releases for cap in release.caps}.values()]

    @property
    def pythons(self) -> list[Version]:
        """The Pythons that every framework has wheels for, oldest first."""
        return common_pythons(self.releases)

    @property
    def cuda(self) -> Version | None:
        return self.toolkit.version if self.toolkit else None

    @property
    def cudnn_version(self) -> Version | None:
        if self.cudnn:
            return minor_of(self.cudnn.version)
        return max(filter(None, (release.build.cudnn for release in self.releases)), default=None)

    @property
    def fit(self) -> Fit:
        if self.problems:
            return "unsupported"
        if self.recipes and self.release.build.accelerator == "cpu":
            return "cpu"
        if not (self.toolkit and self.machine.gpus):
            return "unknown"
        return "jit" if self.needs_jit else "native"


def is_buildable(python: Version) -> bool:
    return python >= OLDEST_PYTHON or minor_of(python) == PYTHON_2


def common_pythons(releases: Sequence[Release]) -> list[Version]:
    """Return the Pythons that envkit may choose and that all these builds support."""
    known = {
        python
        for release in releases or bundled_catalog().releases
        for python in release.build.python
    }
    usable = sorted(python for python in known if python >= OLDEST_PYTHON)
    return [
        python for python in usable if all(python in release.build.python for release in releases)
    ]
