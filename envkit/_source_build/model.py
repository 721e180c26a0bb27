"""A setup for building from source, as the plain values that the rules judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from packaging.version import Version

from envkit._source_build.needs import Needs


@dataclass(frozen=True)
class Tool:
    path: str
    version: Version | None  # None if it is missing or did not say
    make: str = ""  # of a compiler: "GCC" or "Clang"


@dataclass(frozen=True, kw_only=True)
class Lookup:
    """What configure would find on Linux. Paths are as it sees them, with links unresolved."""

    searched: Sequence[PurePath]
    cuda: Version | None = None
    nvcc: PurePath | None = None
    libdevice: PurePath | None = None
    missing: Sequence[str] = ()
    newest_gcc: int | None = None


@dataclass(frozen=True, kw_only=True)
class Setup:
    variables: Mapping[str, str] = field(default_factory=dict)
    needs: Needs | None = None  # None where the release is not known
    bazel: Tool | None = None
    bazelisk: bool = False  # which fetches the Bazel that the source asks for
    tensorrt_headers: bool = False
    # Linux
    lookup: Lookup | None = None
    compiler: Tool | None = None
    # Windows
    cuda_path_version: Version | None = None
    newest_visual_studio: str | None = None

    def is_on(self, name: str, default: bool = False) -> bool:
        """A yes-or-no variable, as configure reads it."""
        value = self.variables.get(name)
        return default if value is None else value.strip().lower() in ("1", "t", "true", "y", "yes")

    @property
    def wants_cuda(self) -> bool:
        return self.is_on("TF_NEED_CUDA", default=True)

    @property
    def is_hermetic(self) -> bool:
        return (
            bool(self.needs.hermetic) if self.needs else "HERMETIC_CUDA_VERSION" in self.variables
        )
