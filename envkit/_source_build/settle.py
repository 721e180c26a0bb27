"""From the Bazel and CUDA that are wanted to the nearest that the channels have."""

from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._engines.engine import Engine, Unsolvable
from envkit._recipes.catalog import Catalog
from envkit._source_build.needs import spelled
from envkit._source_build.stack import BuildStack, toolkit_at


def settle(catalog: Catalog, stack: BuildStack, engine: Engine) -> BuildStack:
    def nearest(name: str, wanted: Version, accepted: SpecifierSet | None) -> Version:
        assert accepted
        if found := _nearest(engine, stack.release.platform, name, wanted, accepted):
            return found
        raise Unsolvable(
            f"Building {stack.release} needs {name} {spelled(accepted)}, which the channels lack.",
            "Check that your mirror of conda-forge is complete, or add one with `--channel`.",
        )

    stack = replace(stack, bazel=nearest("bazel", stack.bazel, stack.needs.bazel))
    if not stack.takes_cuda_from_conda:
        return stack
    same_major = SpecifierSet(f">={stack.cuda},<{stack.cuda.major + 1}")
    cuda = nearest("cuda-nvcc-impl", stack.cuda, same_major)
    return replace(stack, toolkit=toolkit_at(catalog, cuda))


def _nearest(
    engine: Engine, platform: str, name: str, wanted: Version, accepted: SpecifierSet
) -> Version | None:
    """That version, or the lowest above it, or failing that the highest below it."""

    def newest(versions: str) -> Version | None:
        try:
            packages = engine.solve([f"{name} {versions}"], [], platform)
        except Unsolvable:
            return None
        return next(Version(package.version) for package in packages if package.name == name)

    if exact := newest(f"{wanted}.*"):
        return exact
    # A solver gives only the newest, so ask again below each answer.
    best = newest(str(accepted))
    while best and best > wanted and (lower := newest(f">{wanted},<{best}")):
        best = lower
    return best
