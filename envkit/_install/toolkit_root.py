"""Writing a CUDA root of links, and renewing one without touching the user's files."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import write_file
from envkit._base.prefix import GCC, GXX, NVCC, NVIDIA_ARCHIVES, PREFIX, TOOLKIT_ROOT
from envkit._base.progress import Progress
from envkit._base.settings.settings import Settings
from envkit._base.text import stored_json
from envkit._inspect.toolkits import ROOT_RECORD, is_root, take_inventory
from envkit._model import toolkit
from envkit._model.catalog import bundled_catalog
from envkit._model.stack import Compilers
from envkit._model.toolkit import ToolkitInventory, ToolkitRootPlan
from envkit._plan.compilers import NoCompilers
from envkit._plan.toolkit import plan_roots

FORMAT = 1
_FOLDERS = ("bin", "include", "lib64", "nvvm")

# nvcc reads the profile beside the name that started it, even if that is a link. Each layout's
# own would lead back to that layout.
_PROFILE = """\
# Written by envkit, which leaves this file alone once it exists.
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(_HERE_):$(CICC_PATH):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""

# This is a script because nvcc would look for its profile beside a link.
_NVCC_SCRIPT = f"""\
#!/bin/sh
# Written by envkit: starts an nvcc that is not conda's, with this environment's gcc.
exec "$(dirname "$0")/../{TOOLKIT_ROOT}/bin/nvcc" "$@"
"""


class _RootRecord(msgspec.Struct, frozen=True):
    format: int
    links: list[tuple[str, str]]  # each link's path in the root, and its target


def write_root(root: Path, links: Mapping[str, Path], moves_with: Path | None = None) -> None:
    """Make or renew a CUDA root. Links into `moves_with` are relative, to survive a clone."""
    targets = {
        name: os.path.relpath(source, (root / name).parent)
        if moves_with and source.is_relative_to(moves_with)
        else str(source)
        for name, source in links.items()
    }
    ours = _own_links(root)
    for name in (*targets, "bin/nvcc.profile"):
        _check_free(root, name, ours, may_exist=name not in targets)

    # Recorded first, so that the run after a kill still knows every link for its own.
    _record(root, [*ours.items(), *targets.items()])
    for name, target in ours.items():
        if targets.get(name) != target:
            (root / name).unlink()
    for name in _FOLDERS:
        (root / name).mkdir(exist_ok=True)
    for name, target in targets.items():
        if ours.get(name) != target:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(target)
    if not os.path.lexists(profile := root / "bin" / "nvcc.profile"):
        write_file(profile, _PROFILE)
    _record(root, [*targets.items()])


def _record(root: Path, links: list[tuple[str, str]]) -> None:
    # msgspec's own encoder refuses a path that is not UTF-8.
    stored = msgspec.to_builtins(_RootRecord(FORMAT, sorted(links)))
    write_file(root / ROOT_RECORD, json.dumps(stored) + "\n")


def _own_links(root: Path) -> dict[str, str]:
    """Return the links that an earlier run made, and that nobody has changed since."""
    if not is_root(root):
        if os.path.lexists(root) and (not root.is_dir() or any(root.iterdir())):
            raise UsageError(
                f"{root} exists, and is not a root that envkit made.",
                "Give `-o` a new or empty folder.",
            )
        return {}
    path, advice = root / ROOT_RECORD, "Give `-o` a new folder."
    with stored_json(path, newest_format=FORMAT, if_damaged=advice, error_type=UsageError) as read:
        links = msgspec.convert(read, _RootRecord).links
        return {name: target for name, target in links if _is_link(root, name, target)}


def _is_link(root: Path, name: str, target: str) -> bool:
    path = root / name
    is_inside = path.parent.resolve().is_relative_to(root.resolve())
    return is_inside and path.is_symlink() and os.readlink(path) == target


def _check_free(root: Path, name: str, ours: Mapping[str, str], *, may_exist: bool) -> None:
    folders = [root / parent for parent in Path(name).parents if parent.name]
    taken = [folder for folder in folders if folder.is_symlink() or folder.is_file()]
    if not may_exist and name not in ours and os.path.lexists(root / name):
        taken.append(root / name)
    if taken:
        raise UsageError(
            f"{taken[0]} is not envkit's, and a link must go there.",
            "Move it away, or give `-o` a new folder. Nothing was changed.",
        )


def needs_toolkit_root(variables: Mapping[str, str]) -> bool:
    """Return whether an environment's variables point configure at a root inside it."""
    return variables.get("TF_CUDA_PATHS") == f"{PREFIX}/{TOOLKIT_ROOT}"


def link_toolkit(prefix: Path, variables: Mapping[str, str], trees: Sequence[Path]) -> None:
    """Make a build environment's root. `trees` are searched if it has no nvcc of its own."""
    has_nvcc = (prefix / NVCC).exists()
    outside = [] if has_nvcc else trees
    root_plan = _root_plan(prefix, variables["TF_CUDA_VERSION"], outside)
    _write_own_root(prefix, root_plan)
    # For XLA, once the build is installed here: cudatoolkit has no ptxas.
    if not (has_nvcc or os.path.lexists(ptxas := prefix / "bin" / "ptxas")):
        ptxas.symlink_to(Path("..", TOOLKIT_ROOT, "bin", "ptxas"))


def install_nvcc(
    prefix: Path, compilers: Compilers, settings: Settings, progress: Progress
) -> None:
    """Give an environment an nvcc that is not conda's: this machine's, or NVIDIA's own."""
    trees = compilers.trees
    if compilers.is_from_nvidia:
        from envkit._solve.redist import unpack_toolkit  # slow to import

        unpack_toolkit(prefix / NVIDIA_ARCHIVES, settings, progress)
        trees = (prefix / NVIDIA_ARCHIVES,)
    found = plan_roots(bundled_catalog(), take_inventory(trees), toolkit.PARTS_BUT_CUDNN)
    usable = [plan for plan in found if plan.can_compile and plan.compiler.tree == trees[0]]
    if not usable:
        raise NoCompilers(
            " ".join(
                [f"nvcc {compilers.nvcc} does not work here."]
                + [finding.message for plan in found for finding in plan.findings[:1]]
            ),
            "Install that toolkit, and name its folder with `--cuda-root DIR`.",
        )
    _write_own_root(prefix, usable[0])


def _write_own_root(prefix: Path, root_plan: ToolkitRootPlan) -> None:
    compilers = {"bin/gcc": prefix / GCC, "bin/g++": prefix / GXX}
    write_root(prefix / TOOLKIT_ROOT, {**root_plan.links, **compilers}, moves_with=prefix)
    if root_plan.compiler.tree != prefix:
        write_file(prefix / NVCC, _NVCC_SCRIPT)
        (prefix / NVCC).chmod(0o755)


def _root_plan(prefix: Path, cuda: str, outside: Sequence[Path]) -> ToolkitRootPlan:
    found = take_inventory([prefix, *outside])
    # The environment's cuDNN is the one that is loaded at run time.
    copies = [
        copy for copy in found.copies if copy.part is not toolkit.CUDNN or copy.tree == prefix
    ]
    compilers = [compiler for compiler in found.compilers if str(compiler.version) == cuda]
    fitting = plan_roots(bundled_catalog(), ToolkitInventory(compilers, copies))
    if complete := [root_plan for root_plan in fitting if not root_plan.gaps]:
        return complete[0]
    findings = [finding for root_plan in fitting for finding in root_plan.findings]
    reasons = [f"{finding.message} {finding.evidence}".strip() for finding in findings]
    raise EnvkitError(
        "\n".join(["The environment was not kept.", *(reasons or [f"No nvcc {cuda} runs here."])]),
        f"Install all of CUDA {cuda}, and name its folder in CUDA_HOME."
        if outside
        else "If the packages came from a mirror or another channel, check that it is complete.",
    )
