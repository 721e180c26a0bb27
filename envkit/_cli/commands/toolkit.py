import contextlib
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from envkit._cli import options, output
from envkit._cli.assignments import syntax_of
from envkit._cli.findings_view import findings_json, print_findings
from envkit._disk import typed_path
from envkit._errors import UsageError
from envkit._findings import Finding, has_errors, root_cause_first
from envkit._machine.model import host_platform
from envkit._recipes.catalog import bundled_catalog
from envkit._toolkit import parts
from envkit._toolkit.assemble import Assembly, assemblies, root_variables
from envkit._toolkit.root import write_root
from envkit._toolkit.survey import survey
from envkit._toolkit.trees import trees_under, usual_trees


def execute(arguments: Namespace) -> int:
    if host_platform() != "linux-64":
        raise UsageError(
            f"`toolkit` is for the CUDA layouts of linux-64, and this is {host_platform()}.",
            "NVIDIA's installer makes one root here. `envkit doctor --build` checks it.",
        )
    root = _output_folder(arguments.output)
    syntax = syntax_of(arguments.shell)
    cuda = options.version_option("--cuda", arguments.cuda, "11.2")
    trees = trees_under(arguments.root, "--root") if arguments.root else usual_trees()
    found = assemblies(bundled_catalog(), survey(trees))

    chosen = next((each for each in found if _is_wanted(each, cuda)), None)
    variables: dict[str, str] = {}
    if chosen:
        write_root(root, chosen.links)
        cudnn = Version(copy.abi) if (copy := chosen.copies.get(parts.CUDNN)) else None
        variables = root_variables(str(root), chosen.compiler.version, cudnn)
    findings = root_cause_first(chosen.findings if chosen else [_no_nvcc(cuda, trees, found)])

    if arguments.json:
        result = {"root": str(root) if chosen else None, "variables": variables}
        output.print_json(result | {"findings": findings_json(findings)})
    else:
        with contextlib.redirect_stdout(sys.stderr):  # stdout is for the shell to evaluate
            print_findings(findings)
            if chosen:
                _print_summary(root, chosen, found)
        for name, value in variables.items():
            output.print_text(syntax(name, value))
    return int(has_errors(findings))


def _output_folder(text: str) -> Path:
    if not text:
        raise UsageError("The path after `-o` is empty.", "Name a folder for the root.")
    root = typed_path(text)
    # These split TF_CUDA_PATHS or PATH, or are expanded in the commands that nvcc gives to sh.
    if match := re.search(r'[,:"$`\\\x00-\x1f]', str(root)):
        raise UsageError(
            f"nvcc and configure cannot use a path with {match[0]!r} in it: {root}",
            "Give `-o` another folder.",
        )
    return root


def _is_wanted(assembly: Assembly, cuda: Version | None) -> bool:
    wanted = cuda.release[:2] if cuda else ()
    return assembly.compiler.version.release[: len(wanted)] == wanted


def _no_nvcc(cuda: Version | None, trees: Sequence[Path], found: Sequence[Assembly]) -> Finding:
    lines = [f"found {each.compiler}" for each in found] or [f"searched {tree}" for tree in trees]
    return Finding(
        code="toolkit-incomplete",
        message=f"Found no nvcc {f'of CUDA {cuda}' if cuda else 'that runs'}, so no root was made.",
        evidence="\n".join(lines),
        fix="Name a toolkit's folder with `--root`, or install one: from NVIDIA, as Debian's "
        "nvidia-cuda-toolkit, or for CUDA 12 with `envkit create tf2.15-build`.",
    )


def _print_summary(root: Path, chosen: Assembly, found: Sequence[Assembly]) -> None:
    output.print_text(f"{root} links to {chosen.compiler}.")
    for part, copy in chosen.copies.items():
        if copy.tree != chosen.compiler.tree or part.comes != "toolkit":
            output.print_text(f"  {part.title} {copy.version or copy.abi} is from {copy.tree}.")
    if others := [str(each.compiler) for each in found if each is not chosen and each.can_compile]:
        output.print_text(f"Also found: {'; '.join(others)}. `--cuda` or `--root` picks one.")
