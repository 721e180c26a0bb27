"""Choosing an nvcc and a gcc that suit a stack, with their packages and variables."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from packaging.version import Version

from envkit._base.errors import EnvkitError
from envkit._base.prefix import CUDA_HOME, GCC, GXX, PREFIX
from envkit._base.settings.vendor import SWITCH
from envkit._base.versions import minor_of
from envkit._model.catalog import Catalog
from envkit._model.extensions import extension_data
from envkit._model.packages import Lock, Pin
from envkit._model.releases import Release, Span
from envkit._model.stack import Compilers, Stack
from envkit._model.toolkit import PARTS_BUT_CUDNN, ToolkitInventory, ToolkitRootPlan
from envkit._plan.stack import FIRST_WITH_STABLE_MINORS, toolkit_at, toolkit_with_wheels
from envkit._plan.toolkit import plan_roots

# These are the oldest versions on conda-forge.
OLDEST_GCC = 7
OLDEST_CONDA_NVCC = 12
NVCC_PACKAGE = "cuda-nvcc-impl"
_OLDEST_PYTHON = Version("3.6")  # that uv resolves for
# These toolkits get the gcc before the newest that they accept.
_ONE_GCC_LESS = (
    Span(Version("11.1"), Version("11.3")),  # PyTorch reads the limit as 10.0.0, never released
    Span(Version("12.4"), Version("12.4")),  # conda-forge's package of this nvcc refuses gcc 13
)

# Looks through this machine, which takes time and is not always needed.
ToolkitSearch = Callable[[], ToolkitInventory]


class NoCompilers(EnvkitError):
    """No nvcc that matches a stack can be had."""

    def __init__(self, message: str, next_step: str) -> None:
        super().__init__(message, next_step, "nvcc-missing")


def choose_compilers(catalog: Catalog, stack: Stack, search: ToolkitSearch) -> Compilers:
    """Return conda-forge's nvcc, or before CUDA 12 this machine's or else NVIDIA's own."""
    cuda, redist = _require_compilable(stack), extension_data().redist
    if cuda.major >= OLDEST_CONDA_NVCC:
        return with_nvcc(catalog, stack, cuda)
    on_machine = plan_roots(catalog, search(), PARTS_BUT_CUDNN)
    usable = [
        root_plan
        for root_plan in on_machine
        if root_plan.can_compile and nvcc_suits(root_plan.compiler.version, cuda)
    ]
    if own := nearest_toolkit(cuda, usable):
        return replace(with_nvcc(catalog, stack, own.compiler.version), trees=own.trees)
    is_published = cuda.major == redist.version.major
    if is_published and stack.request.vendor_indexes:
        return replace(with_nvcc(catalog, stack, minor_of(redist.version)), is_from_nvidia=True)
    error = no_local_nvcc(f"Compiling against {stack.release}", cuda, on_machine)
    other_way = f"\nOr unset {SWITCH}, to take it from {redist.title}." if is_published else ""
    raise NoCompilers(error.message, error.next_step + other_way)


def nvcc_suits(nvcc: Version, cuda: Version) -> bool:
    """Return whether what an nvcc compiles can run beside that CUDA's libraries."""
    return nvcc.major == cuda.major if cuda.major >= FIRST_WITH_STABLE_MINORS else nvcc == cuda


def _require_compilable(stack: Stack) -> Version:
    platform = stack.machine.platform
    if platform != "linux-64":
        raise NoCompilers(
            f"envkit provides compilers on linux-64, and not on {platform}.",
            "Install NVIDIA's toolkit and a C++ compiler yourself, or on Windows use WSL2.",
        )
    if stack.request.venv:
        raise NoCompilers(
            "A virtual environment cannot hold nvcc and gcc.",
            "Build a conda environment, with `envkit create` and no `--venv`. It needs no conda.",
        )
    if not (stack.recipes and stack.cuda):
        raise NoCompilers(
            "The environment has no framework with CUDA, which the compilers would have to match.",
            "Build one with `envkit create RECIPE --compilers`.",
        )
    if stack.python < _OLDEST_PYTHON:
        raise NoCompilers(
            f"envkit builds extensions for Python {_OLDEST_PYTHON} and later, not {stack.python}.",
            "Give `--python` a later one.",
        )
    return stack.cuda


def nearest_toolkit(cuda: Version, on_machine: Iterable[ToolkitRootPlan]) -> ToolkitRootPlan | None:
    """Return the fullest toolkit of that major, the nearest above the version or else below it."""

    def rank(root_plan: ToolkitRootPlan) -> tuple[bool, bool, int]:
        version = root_plan.compiler.version
        return bool(root_plan.gaps), version < cuda, abs(version.minor - cuda.minor)

    usable = (found for found in on_machine if found.compiler.version.major == cuda.major)
    return min(usable, key=rank, default=None)


def no_local_nvcc(doing: str, cuda: Version, on_machine: Iterable[ToolkitRootPlan]) -> NoCompilers:
    """Return the error for work that needs an nvcc which only this machine could have had."""
    wanted = cuda.major if cuda.major >= FIRST_WITH_STABLE_MINORS else cuda
    found = "; ".join(str(root_plan.compiler) for root_plan in on_machine if root_plan.can_compile)
    return NoCompilers(
        f"{doing} needs the nvcc of CUDA {wanted}, which conda-forge does not have. "
        f"This machine has {found or 'none'}.",
        f"Install CUDA {cuda} from NVIDIA's archive (its runfile needs no root with "
        "`--toolkit --toolkitpath=DIR`), or your distribution's nvidia-cuda-toolkit if that "
        f"is CUDA {wanted}. `--cuda-root DIR` names its folder.",
    )


def with_nvcc(catalog: Catalog, stack: Stack, nvcc: Version) -> Compilers:
    """Return that nvcc, with a gcc that it accepts and the architectures to compile for."""
    toolkit, built = toolkit_at(catalog, nvcc), toolkit_at(catalog, stack.cuda)
    assert toolkit
    assert built
    gcc = min(toolkit.gcc - any(nvcc in span for span in _ONE_GCC_LESS), built.gcc)
    if any(_has_old_pybind11(release) for release in stack.releases):
        gcc = min(gcc, 11)
    return Compilers(
        nvcc=toolkit.version,
        gcc=max(gcc, OLDEST_GCC),
        capabilities=_architectures(stack, toolkit.capabilities),
    )


def _has_old_pybind11(release: Release) -> bool:
    """Before its 2.12, nvcc cannot parse pybind11's `cast.h` with gcc 12."""
    return release.framework.name == "torch" and release.minor < Version("2.3")


def _architectures(stack: Stack, span: Span) -> tuple[Version, ...]:
    """Return for each GPU the nearest architecture that both nvcc and the frameworks accept."""
    published = stack.release.build.machine_code
    accepted = {*published, span.last, *(gpu.capability for gpu in stack.machine.gpus)}
    for release in stack.releases:
        needs = extension_data().needs_of(release.framework.name)
        accepted = {*needs.accepted_by(release.version)} or accepted
    usable = [architecture for architecture in accepted if architecture in span]
    # With no GPU in sight, it compiles for what the framework itself has.
    wanted = [gpu.capability for gpu in stack.machine.gpus] or published
    nearest = (max((target for target in usable if target <= gpu), default=None) for gpu in wanted)
    return tuple(sorted({*filter(None, nearest)})) or (min(usable),)


def gcc_pins(major: int, reason: str) -> list[Pin]:
    """Return gcc without conda's activation scripts, which would replace the user's CC."""
    return [
        Pin(f"gxx {major}.*" if major > OLDEST_GCC else "gxx_impl_linux-64 7.5.*", reason),
        Pin("sysroot_linux-64 2.17.*", "an old nvcc cannot read the headers of a later glibc"),
    ]


def conda_pins(stack: Stack, compilers: Compilers) -> list[Pin]:
    """Return the conda packages of the compilers."""
    pins = gcc_pins(compilers.gcc, f"nvcc {compilers.nvcc} accepts it")
    if not compilers.takes_cuda_from_conda:
        return pins
    version = Pin(
        f"cuda-version {compilers.nvcc}.*", f"nvcc must match the CUDA of {stack.release}"
    )
    return [*pins, version, *(Pin(name, "") for name in extension_data().conda_packages)]


def pip_pins(catalog: Catalog, stack: Stack, present: Iterable[str]) -> list[Pin]:
    """Return the build tools, and the wheels with CUDA's headers, that are not yet present."""
    data, names = extension_data(), {*present}
    pins = [Pin(name, "") for name in data.python_packages]
    if supplier := stack.toolkit and toolkit_with_wheels(catalog, stack.toolkit):
        pins += [
            Pin(
                f"{supplier.wheel_name(component)}=={supplier.wheels[component]}",
                f"the headers of {release} include its own",
            )
            for release in stack.releases
            for component in data.needs_of(release.framework.name).headers
        ]
    return [pin for pin in pins if pin.name not in names]


def compiler_variables(stack: Stack, compilers: Compilers) -> dict[str, str]:
    """Return the variables by which build tools find the compilers, the headers and the GPU."""
    home = f"{PREFIX}/{CUDA_HOME}"
    return {
        "CUDA_HOME": home,
        "CC": f"{PREFIX}/{GCC}",
        "CXX": f"{PREFIX}/{GXX}",
        "CUDAHOSTCXX": f"{PREFIX}/{GXX}",  # for CMake
        "CPATH": f"{home}/include:{home}/include/cccl",
        "LIBRARY_PATH": f"{home}/lib64:{home}/lib64/stubs",
        **architecture_variables(stack, compilers),
    }


def architecture_variables(stack: Stack, compilers: Compilers) -> dict[str, str]:
    """Return the variables that name the GPU. The last one's PTX serves later GPUs."""
    needs = (extension_data().needs_of(release.framework.name) for release in stack.releases)
    names = filter(None, (framework.architecture_variable for framework in needs))
    return dict.fromkeys(names, f"{';'.join(map(str, compilers.capabilities))}+PTX")


def names_in(lock: Lock) -> set[str]:
    """Return the names that a lock's packages answer to in pip's words, conda's ninja included."""
    tools = {package.name for package in lock.conda} & {"ninja"}
    return {*lock.python_packages, *tools, *(package.name for package in lock.pip)}
