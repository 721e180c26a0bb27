"""Why a stack is what it is, in sentences."""

import itertools

from envkit._base.settings.vendor import mirror_in
from envkit._model.catalog import bundled_catalog
from envkit._model.releases import Release
from envkit._model.stack import Compilers, SourceBuild, Stack
from envkit._plan import fit
from envkit._plan.sharing import conflict, provider_among

PTXAS_REASON = "XLA compiles with it and libdevice, and aborts without them"


def summary(stack: Stack) -> str:
    """Return the stack's components in one phrase."""
    parts = [f"Python {stack.python}"]
    if compilers := stack.source_build:
        parts += [f"Bazel {compilers.bazel}", compilers.name]
    if stack.toolkit:
        parts += [f"CUDA {stack.cuda}", f"cuDNN {stack.cudnn_version}"]
    elif stack.recipes and stack.release.is_without_cuda:
        parts.append(f"for {stack.release.built_for}")
    if compilers:
        return f"the tools to build {stack.release}: {', '.join(parts)}"
    if stack.compilers:
        parts += [f"nvcc {stack.compilers.nvcc}", stack.compilers.name]
    return ", ".join([*map(str, stack.releases), *parts])


def reasons(stack: Stack) -> list[str]:
    """Return a stack's problems, then its warnings, then the reason for each component."""
    if not stack.recipes:
        return ["There is no framework, so the environment gets no CUDA."]
    if conflict(bundled_catalog(), stack.releases):  # then no components were chosen for them all
        return [problem.message for problem in stack.problems]
    compilers = stack.source_build
    verb = "supports" if compilers else "has wheels for"
    why = {str(release): source for release in stack.releases if (source := _source(release))}
    why[f"Python {stack.python}"] = "; ".join(
        f"{release} {verb} {_pythons_of(release)}" for release in stack.releases
    )
    if compilers:
        why[f"Bazel {compilers.bazel}"] = bazel_reason(stack, compilers)
        why[compilers.name] = compiler_reason(stack, compilers)
    if stack.toolkit:
        why[f"CUDA {stack.cuda}"] = toolkit_reason(stack)
        why[f"cuDNN {stack.cudnn_version}"] = cudnn_reason(stack)
    if stack.ptxas:
        why[f"ptxas {stack.ptxas.version}"] = PTXAS_REASON
    if stack.compilers and not compilers:
        why[f"nvcc {stack.compilers.nvcc}"] = nvcc_reason(stack, stack.compilers)
        why[stack.compilers.name] = f"nvcc {stack.compilers.nvcc} accepts it"
    sentences = [problem.message for problem in stack.problems] + warnings(stack)
    sentences += [f"{component}: {reason}." for component, reason in why.items()]
    if stack.compilers:
        targets = ", ".join(map(str, stack.compilers.capabilities))
        sentences.append(f"Kernels are compiled for capabilities {targets}.")
    return sentences + [f"{cap.spec}: {cap.reason}." for cap in stack.caps if not compilers]


def source_title(release: Release) -> str:
    """Return where a build comes from, as messages name it."""
    if release.vendor:
        return release.vendor.title
    return "conda-forge" if release.is_from_conda else "PyPI"


def _pythons_of(release: Release) -> str:
    listed, last = ", ".join(map(str, release.build.python)), release.libraries_python
    if last and last < max(release.build.python):
        return f"{listed}, but its own libraries have none after {last}"
    return listed


def _source(release: Release) -> str | None:
    """Return where a build comes from, if that is not the configured index."""
    if vendor := release.vendor:
        address = mirror_in(vendor.variable) or vendor.address
        return f"its {release.build.local} build is from {vendor.title}, at {address}"
    if release.is_from_conda:
        return f"its build for {release.built_for} is from conda-forge"
    return None


def toolkit_reason(stack: Stack) -> str:
    release, built = stack.release, stack.release.build.cuda
    if compilers := stack.source_build:
        if compilers.requirements.hermetic:
            return "Bazel downloads it during the build, so none is installed"
        if compilers.trees:
            return f"nvcc is from {compilers.trees[0]}; {release} was tested with {built}"
        if stack.cuda != built:
            return f"the nearest to the tested {built} that the channels have"
        return f"{release} was tested with it"
    if "CUDA" in stack.user_pinned:
        return f"the project pins it, and {release} can load it"
    if provider := provider_among(stack.releases):
        shared = ", which the other frameworks load too" if len(stack.releases) > 1 else ""
        if provider.build.libraries:
            return f"{provider} pins its own CUDA wheels{shared}"
        return f"{provider} carries its own CUDA"
    if len(stack.releases) > 1:
        return f"{_all_of(stack)} can load it"
    if stack.request.cuda:
        return f"`--cuda` asks for it, and {release} can load it"
    if stack.source == "elsewhere":
        return (
            f"{release} was built against it, and conda-forge does not have it, so it comes from "
            "`--channel` or from a toolkit on this machine"
        )
    if stack.cuda != built:
        is_for_wheels = stack.source == "wheel" and stack.toolkit and stack.toolkit.cudatoolkit
        need = "the first published as wheels" if is_for_wheels else "this GPU needs it"
        own = bundled_catalog().toolkits[built] if built else None
        if own and not (own.cudatoolkit or own.wheels):
            need = "the nearest that can be installed"
        return f"{need}, and it has the library names of {built}, which {release} loads"
    return f"{release} was built against it"


def cudnn_reason(stack: Stack) -> str:
    release, built = stack.release, stack.release.build.cudnn
    if stack.source_build:
        if stack.source_build.requirements.hermetic:
            return "Bazel downloads it too"
        if stack.cudnn_version != built:
            return f"the nearest above the tested {built} for this toolkit and GPU"
        return f"{release} was tested with it"
    if "cuDNN" in stack.user_pinned:
        return f"it goes with the project's pins, and {release} can load it"
    if len(stack.releases) > 1:
        return f"{_all_of(stack)} accept it"
    if stack.cudnn_version == built:
        return f"{release} was built against it"
    if stack.request.tested:
        return f"the nearest above the tested {built} that is to be had for this stack"
    return f"the newest for this toolkit and GPU; {release} accepts {built} or a later minor"


def _all_of(stack: Stack) -> str:
    *others, last = map(str, stack.releases)
    return f"{', '.join(others)} and {last}"


def warnings(stack: Stack) -> list[str]:
    """Return what the user should know about a stack even if they read nothing else."""
    if not stack.recipes:
        return []
    if stack.source_build:
        return _source_build_warnings(stack)
    if stack.is_without_cuda:
        return [
            f"{release} has no build for Apple's GPU, so it runs on the CPU."
            for release in stack.releases
            if release.build.accelerator == "cpu" and not stack.request.cpu
        ]
    release, machine = stack.release, stack.machine
    found = list(machine.notes)
    if release.avoid:
        found.append(f"{release} is best avoided: {release.avoid}.")
    if stack.fit == "unknown":
        found.append(
            "This stack was not checked against a GPU; `--gpu` and `--driver` describe one."
        )
    if stack.fit == "jit":
        pairs = itertools.product(stack.releases, machine.gpus)
        slow, gpu = next(pair for pair in pairs if fit.kernel_fit(*pair) == "jit")
        found.append(
            f"{slow} has no machine code for {gpu}, so first starts are slow while the driver "
            "compiles it. The hooks enlarge the driver's JIT cache to keep the result."
        )
    # A toolkit that a project pins is judged with its pins.
    if stack.toolkit and not stack.problems and "CUDA" not in stack.user_pinned:
        found += [fault.message for fault in fit.toolkit_warnings(stack.toolkit, machine)]
    has_xla = any(release.has_xla for release in stack.releases)
    if has_xla and stack.toolkit and stack.python.major == 2:
        found.append(
            "ptxas is left out, as its wheel is for Python 3. If the code turns XLA on, that takes "
            "a ptxas from PATH, or leaves the work to the driver."
        )
    elif has_xla and stack.toolkit and stack.toolkit.ptxas and not stack.ptxas:
        found.append(
            f"ptxas is left out, as driver {machine.driver_name} cannot load the output of ptxas "
            f"{stack.toolkit.ptxas}. XLA needs a newer driver; the rest works."
        )
    return found


def _source_build_warnings(stack: Stack) -> list[str]:
    assert stack.toolkit
    machine = stack.machine
    found = list(machine.notes)
    if stack.fit == "unknown":
        found.append(
            "With no GPU in sight, the build is set up for every capability of the published "
            "wheel, which is slow; `--gpu` names yours."
        )
    if stack.fit == "jit":
        found.append(
            f"CUDA {stack.cuda} has no machine code for {machine}, so the build makes PTX, which "
            "the driver compiles at first start."
        )
    if machine.driver_is_below(floor := stack.toolkit.driver_floor.get(machine.driver_platform)):
        found.append(
            f"The result needs driver {floor} or later, and this is {machine.driver_name}."
        )
    found += [fault.message for fault in fit.toolkit_warnings(stack.toolkit, machine)]
    return found


def nvcc_origin(compilers: Compilers) -> str:
    if compilers.trees:
        return str(compilers.trees[0])
    return "NVIDIA's archives" if compilers.is_from_nvidia else "conda-forge"


def nvcc_reason(stack: Stack, compilers: Compilers) -> str:
    source = nvcc_origin(compilers)
    if compilers.nvcc == stack.cuda:
        return f"it matches CUDA {stack.cuda}, and is from {source}"
    return f"it is from {source}, and what it compiles runs on CUDA {stack.cuda}"


def bazel_reason(stack: Stack, compilers: SourceBuild) -> str:
    tested = compilers.requirements.tested_bazel
    if not stack.release.bazel:
        return f"{stack.release} has no tested version, so it follows the release before"
    if tested and compilers.bazel not in tested:
        return f"the nearest to the tested {tested.first} that {stack.release} accepts"
    return f"{stack.release} was tested with it"


def compiler_reason(stack: Stack, compilers: SourceBuild) -> str:
    if compilers.requirements.hermetic:
        tested = compilers.requirements.compiler
        return f"hermetic CUDA needs Clang, and the tested compiler is {tested}"
    if compilers.gcc == compilers.requirements.tested_major("GCC"):
        return f"{stack.release} was tested with it, and nvcc {stack.cuda} accepts it"
    older = min(filter(None, (stack.cuda, stack.release.build.cuda)))
    return f"the newest that nvcc {older} is known to accept"
