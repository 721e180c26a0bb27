"""Editing the spec of an installed environment."""

import pytest
from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._model.environment import Manifest, Plan
from envkit._model.graph import PackageGraph
from envkit._model.machine import Machine
from envkit._model.packages import Lock
from envkit._model.solution import Solution
from envkit._model.spec import Spec
from envkit._model.stack import Stack, StackRequest
from envkit._plan.edit import uninstalling, updating


def test_of_several_parts_of_the_stack_the_same_one_is_always_named():
    components = ("nccl", "cusparse", "curand", "cufft", "cudnn", "cublas")
    parts = [f"nvidia-{name}-cu12" for name in components]
    machine = Machine(platform="linux-64")
    stack = Stack(recipes=(), machine=machine, request=StackRequest(), python=Version("3.11"))
    installed = Solution(
        spec=Spec(),
        plan=Plan(stack=stack),
        lock=Lock(platform=machine.platform),
        manifest=Manifest(),
        graph=PackageGraph(needs=dict.fromkeys(parts, frozenset()), stack_keys=frozenset(parts)),
    )
    refusal = "nvidia-cublas-cu12 is part of the GPU stack"
    with pytest.raises(EnvkitError, match=refusal):
        updating(installed, parts, None)
    with pytest.raises(EnvkitError, match=refusal):
        uninstalling(installed, parts)
