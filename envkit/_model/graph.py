"""Which of an environment's packages needs which. Packages are known by their keys."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from envkit._model.packages import PipPackage
from envkit._model.releases import Framework

_Node = TypeVar("_Node")


def closure(nodes: Iterable[_Node], needs: Mapping[_Node, Iterable[_Node]]) -> set[_Node]:
    """Return those of the nodes that `needs` knows, with all that they need."""
    found, waiting = set(), [*nodes]
    while waiting:
        if (node := waiting.pop()) in needs and node not in found:
            found.add(node)
            waiting += needs[node]
    return found


@dataclass(frozen=True, kw_only=True)
class PackageGraph:
    """What only an installed environment shows of its packages."""

    needs: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # By the name of a distribution: the package that holds it, and itself if that is conda's.
    owners: Mapping[str, str] = field(default_factory=dict)
    from_conda: Mapping[str, PipPackage] = field(default_factory=dict)
    compiled: Mapping[str, PipPackage] = field(default_factory=dict)  # each with its `build_need`
    frameworks: tuple[Framework, ...] = ()  # without those that only came along
    # Python, the frameworks, and the parts of CUDA and the compilers that came with them.
    stack_keys: frozenset[str] = frozenset()

    def closure(self, keys: Iterable[str]) -> set[str]:
        return closure(keys, self.needs)
