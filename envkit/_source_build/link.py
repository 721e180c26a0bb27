"""Giving a build environment its CUDA root."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from envkit._disk import write_file
from envkit._errors import EnvkitError
from envkit._hooks.files import PREFIX
from envkit._recipes.catalog import bundled_catalog
from envkit._source_build.packages import GCC, GXX, ROOT
from envkit._toolkit import parts
from envkit._toolkit.assemble import Assembly, assemblies
from envkit._toolkit.root import write_root
from envkit._toolkit.survey import Survey, survey
from envkit._toolkit.trees import usual_trees

# Not a link, beside which nvcc would look for its profile.
_NVCC_SCRIPT = f"""\
#!/bin/sh
# Written by envkit: starts this machine's nvcc with this environment's gcc and cuDNN.
exec "$(dirname "$0")/../{ROOT}/bin/nvcc" "$@"
"""


def link_toolkit(prefix: Path, variables: Mapping[str, str], trees: Sequence[Path] = ()) -> None:
    """Make the root that `variables` name, if they name one. `trees` stand in for the usual."""
    if variables.get("TF_CUDA_PATHS") != f"{PREFIX}/{ROOT}":
        return
    has_nvcc = (prefix / "bin" / "nvcc").exists()
    outside = [] if has_nvcc else [*trees] or usual_trees()
    assembly = _assembly(prefix, variables["TF_CUDA_VERSION"], outside)
    compilers = {"bin/gcc": prefix / GCC, "bin/g++": prefix / GXX}
    write_root(prefix / ROOT, {**assembly.links, **compilers}, moves_with=prefix)
    if not has_nvcc:
        write_file(prefix / "bin" / "nvcc", _NVCC_SCRIPT)
        (prefix / "bin" / "nvcc").chmod(0o755)
        # For XLA, once the build is installed here: cudatoolkit has no ptxas.
        if not os.path.lexists(ptxas := prefix / "bin" / "ptxas"):
            ptxas.symlink_to(Path("..", ROOT, "bin", "ptxas"))


def _assembly(prefix: Path, cuda: str, outside: Sequence[Path]) -> Assembly:
    found = survey([prefix, *outside])
    # The environment's cuDNN is the one that is loaded at run time.
    copies = [copy for copy in found.copies if copy.part is not parts.CUDNN or copy.tree == prefix]
    compilers = [compiler for compiler in found.compilers if str(compiler.version) == cuda]
    fitting = assemblies(bundled_catalog(), Survey(compilers, copies))
    if complete := [assembly for assembly in fitting if not assembly.gaps]:
        return complete[0]
    faults = [f"{each.message} {each.evidence}".strip() for one in fitting for each in one.findings]
    raise EnvkitError(
        "\n".join(["The environment was not kept.", *(faults or [f"No nvcc {cuda} runs here."])]),
        f"Install all of CUDA {cuda}, and name its folder in CUDA_HOME."
        if outside
        else "If the packages came from a mirror or another channel, check that it is complete.",
    )
