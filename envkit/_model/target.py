"""The target: the machine that an environment is locked for."""

from dataclasses import dataclass
from pathlib import Path

from envkit._model.machine import Machine


@dataclass(frozen=True)
class SearchPaths:
    """Where to look for what is not in an environment."""

    cuda_roots: tuple[str, ...] = ()  # as the user named them
    system_root: Path = Path("/")

    def on_system(self, path: str) -> Path:
        """Return one of the system's well-known paths, such as /usr/local/cuda."""
        return self.system_root / path.lstrip("/")


@dataclass(frozen=True)
class Target:
    """A machine's platform, GPUs and driver, and the places where it may have a CUDA of its own."""

    machine: Machine
    search: SearchPaths = SearchPaths()
    command: str = "envkit create"  # which takes another recipe there, for advice to name
