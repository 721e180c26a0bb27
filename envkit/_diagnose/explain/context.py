"""What a log shows of the stack that wrote it, and the patterns (clues) that show it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.version import Version

from envkit._base.versions import cudnn_from_number, minor_of
from envkit._diagnose.explain.patterns import Match
from envkit._model.catalog import Catalog, bundled_catalog
from envkit._model.machine import Gpu, Machine
from envkit._model.releases import Recipe, Toolkit, capability_from

_AS_VERSION = (
    "{version: |version is |version |.__version__ =|.__version__|-|==|:|}{'|\"|v|}{release}"
)
_BLACKWELL = "sm_{100|101|103|110|120|121}"

CLUES: dict[str, tuple[str, ...]] = {
    "tensorflow": (
        "tensorflow{/|\\|_core|.python|==|-gpu|[and-cuda]}",
        "external/local_{xla|tsl}/",
        "{import|Failed to load the native} tensorflow",
        "Skipping registering GPU devices",
    ),
    "librosa": ("librosa{.|/|\\}",),
    "jax": (
        "jax{/_src|\\_src|._src|lib/|lib.|lib is|_plugins|[cuda|==}",
        "external/{org_tensorflow|xla}/",
        "JAX was built against",
    ),
    "torch": (
        "torch{/|\\|.cuda|==| not compiled}",
        "PyTorch {install|version|was compiled|no longer}",
    ),
    "onnxruntime": ("onnxruntime{/|\\|.capi|_src|:|-gpu==}", "libonnxruntime_providers"),
    "onnxruntime-version": ("onnxruntime{-gpu|_gpu}{==|-}{release}",),
    "tensorflow-version": (
        "tensorflow{-gpu|_gpu|[and-cuda]|}{==|=}{version}",
        f"tf{_AS_VERSION}",
        f"tensorflow{{-gpu|_gpu|-cpu|_cpu|-intel|_intel|[and-cuda]|}}{_AS_VERSION}",
    ),
    "jax-version": (f"jax{{[cuda12]|[cuda13]|}}{_AS_VERSION}",),
    "torch-version": ("torch=={version}", f"torch{_AS_VERSION}", f"PyTorch{_AS_VERSION}"),
    "library": (
        "Successfully opened {dynamic|CUDA} library {library}",
        "Could not {load dynamic|dlopen} library '{library}'",
        "Couldn't open CUDA library {library}",
        "ImportError: {Could not find '|}{library}",
        "providers_cuda.so with error: {library}",
    ),
    "built-cudnn": ("but source was compiled with{:|} {built}",),
    "built-cuda": ("./cuda_sdk_lib /usr/local/cuda-{version}",),
    "capability": (
        "{compute|CUDA} capability{:| (CC)| sm_|} {capability}",
        "computeCapability: {capability}",
        "name: ...major: {capability}",
        "Value 'sm_{capability}{a|}' is not defined",
        "ptxas does not support CC {capability}",
        "does not support {.|}target {'|}sm_{capability}",
    ),
    "ada": ("RTX 40{50|60|70|80|90}", "Ada Generation", "NVIDIA L{4|20}"),
    "driver": (
        "{Driver Version|Nvidia driver version|kernel reported version is}: {version}",
        "NVIDIA-SMI {version}",
    ),
    "driver-cuda": ("driver on your system is too old (found version {loaded})",),
    # The framework's own PTX is at fault, though it is often ptxas that says so.
    "ptx-for-older-gpu": (
        "cannot be compiled to future architecture",
        f"PTX {{.|}}version ... does not support {{.|}}target {{'|}}{_BLACKWELL}",
    ),
    "kernel-ptx-invalid": (
        "'cuModuleLoadData(&module, data)' failed with 'CUDA_ERROR_INVALID_PTX'",
    ),
    # The driver's compiler calls itself ptxas too.
    "driver-rejects-ptx": ("ptxas application ptx input...Unsupported .version",),
    "bare-libcuda": ("{Error|OSError|ImportError}: libcuda.so: cannot open shared object file",),
    "gpu-exclusive": (
        "CUDA-capable {devices are|device(s) is/are} busy or unavailable",
        "{CUDA_ERROR_DEVICE_UNAVAILABLE|cudaErrorDevicesUnavailable}",
        "failed call to cuDevicePrimaryCtxRetain: CUDA_ERROR_INVALID_DEVICE",
    ),
    "gpu-full": (
        "failed call to cuDevicePrimaryCtxRetain: CUDA_ERROR_OUT_OF_MEMORY",
        "{implicit initialization|cudaSetDevice()} on GPU:... failed. Status: out of memory",
    ),
    "windows": (
        "{C|D|E}:\\",
        "\\site-packages\\",
        "on win32",
        "win_amd64",
        "{cudart|cublas|cudnn|cusolver}64_",
        "platform/windows/",
        "tensorflow{-|_}intel",
    ),
    "linux": ("/site-packages/", "microsoft-standard", "/usr/lib/wsl", "manylinux_2_17_x86_64.whl"),
    "environment": ("/{envs|venv|.venv}/.../site-packages/", "\\envs\\...\\site-packages\\"),
    "conda": ("{conda}/...lib/python",),
    "venv": ("/{venv|.venv}/lib/python",),
    "system-python": ("/dist-packages/", "/usr/{local/|}{lib|lib64}/python3"),
    "arm": ("aarch64-{linux-gnu|conda-linux}", "linux{_|-}aarch64"),
    "gpu-works": (
        "PhysicalDevice(name='/physical_device:GPU:",
        "Created {TensorFlow |}device {(|}/{job:localhost/replica:0/task:0/|}device:GPU:",
        "Adding visible gpu devices: 0",
        "Loaded cuDNN version",
        "Num GPUs{ Available|}: {1|2|3|4|8}",
        "CudaDevice(id=",
    ),
    "gpu-hidden": ('CUDA_VISIBLE_DEVICES{=|="|=\'|: "| is set to }{-1|an empty string|""|\'\'}',),
    "cudart-optional": ("Ignore above cudart dlerror if you do not have a GPU",),
    "jax-plugin": ("jax_plugins.xla_cuda", "Jax plugin configuration error"),
    "driver-compiles": (
        "Relying on driver to perform ptx compilation",
        "Will back to the GPU driver",
        "{Falling back|We fallback} to the {CUDA |NVIDIA |}driver",
        "Falling back to compilation by driver",
    ),
    "offered": ("(from versions:",),
    "offline": (
        "Retrying (Retry(total=",
        "Could not fetch URL",
        "--no-index",
        "Ignoring indexes",
    ),
    "out-of-memory": (
        "OOM when allocating",
        "out of memory",
        "CUDA_ERROR_OUT_OF_MEMORY",
        "RESOURCE_EXHAUSTED",
        "ResourceExhaustedError",
        "STATUS_ALLOC_FAILED",
    ),
    # cuBLAS and cuDNN say no more than this when they lack the memory to start.
    "no-handle": (
        "{CUBLAS|CUDNN}_STATUS_{NOT_INITIALIZED|INTERNAL_ERROR}",
        "{Could not|failed to} create {cudnn|cublas} handle",
        "DNN library {initialization failed|is not found}",
        "Failed to get convolution algorithm",
        "Unable to find a valid cuDNN algorithm",
    ),
    "exception": (
        "Traceback (most recent call last)",
        "{Value|Type|Key|Index|Runtime|Import|ModuleNotFound|Attribute|InvalidArgument}Error:",
        "Segmentation fault",
        "(core dumped)",
    ),
    "early-tensorflow": ("_pywrap_tensorflow{_internal|} = swig_import_helper()",),
    "hdf5-model": ("keras{/|\\}{saving|engine}{/|\\}{hdf5_format|saving}.py",),
    "tensorflow-core": ("-packages{/|\\}tensorflow_core",),
    "triton-ptxas": ("PTXASError", "Internal Triton PTX codegen error", "/triton/...bin/ptxas"),
    "cpu-torch": ("torch{.__version__ =|==|-| version:|}{release}+cpu",),
    # Only a build that fails shows these. One that succeeds says "Installing build dependencies".
    "isolated-build": (
        "pip-build-env-",
        "{/|\\}builds-v0{/|\\}",
        "in get_requires_for_build_",
        "Getting requirements to build {wheel|editable}"
        "{ ... error| did not run successfully|: finished with status 'error'}",
        "but doesn't declare it as a build dependency",
        "Backend subprocess exited when trying to invoke",
    ),
    "isolated-torch": ("{pip-build-env-|builds-v0}...{/torch/utils/|\\torch\\utils\\}",),
    "setup-script": (
        "{setup.py egg_info|Preparing metadata (pyproject.toml)} did not run successfully",
        "python setup.py egg_info Check the logs",
        'setup.py", line',
    ),
    "failed-package": ("Failed building wheel for {module}", "Failed to build {`|'}{module}"),
    "collected": ("Collecting {module}",),
    "compiler-failed": (
        "ninja: build stopped",
        "error: command '{folder}' failed with exit {code|status}",
        "{error|errors} detected in the compilation of",
    ),
    "frame": ("-packages{/|\\}{module}{/|\\}",),
    "extension-import": (
        "{import _C|import _ext|_cuda|_gpu} ImportError:",
        "in load_library ...ctypes.CDLL(path)",
        "mmcv/utils/ext_loader.py",
    ),
    "bitsandbytes-failed": (
        "CUDA Setup failed despite {GPU|CUDA} being available",
        "libbitsandbytes_cpu.so: undefined symbol",
    ),
    "unopened": ("{library}: cannot open shared object file",),
    "no-image-extension": ("Failed to load image Python extension",),
    "tensorrt": ("Could not load dynamic library '{lib|}nvinfer",),
}

ADA = Version("8.9")
# Below this, a "driver version" is the CUDA version that the driver supports.
_OLDEST_DRIVER_BRANCH = 300


@dataclass(frozen=True)
class LogContext:
    """The platform, machine and releases that a log's clues point to."""

    clues: Mapping[str, Sequence[Match]]

    @property
    def catalog(self) -> Catalog:
        return bundled_catalog()

    @property
    def platform(self) -> str:
        # A WSL session is often pasted along with the PowerShell prompt that started it.
        return "win-64" if "windows" in self.clues and "linux" not in self.clues else "linux-64"

    @cached_property
    def capability(self) -> Version | None:
        if texts := self.values("capability", "capability"):
            return capability_from(texts[0])
        return ADA if "ada" in self.clues else None

    @cached_property
    def machine(self) -> Machine:
        """Return as much of the machine as the log shows."""
        texts = self.values("driver", "version")
        drivers = (text for text in texts if Version(text).major >= _OLDEST_DRIVER_BRANCH)
        return Machine(
            platform=self.platform,
            gpus=(Gpu(self.capability),) if self.capability else (),
            driver=next(drivers, None),
        )

    @cached_property
    def framework(self) -> str | None:
        """Return the framework whose code wrote the log, or else the only one with a version."""
        names = self.catalog.frameworks
        in_log = [name for name in names if name in self.clues]
        in_log = [name for name in in_log if not names[name].auxiliary] or in_log
        if {*in_log} == {"jax", "tensorflow"} and self._has_tensorflow_inside_jax:
            return "jax"
        versioned = [name for name in in_log or names if f"{name}-version" in self.clues]
        return next((found[0] for found in (in_log, versioned) if len(found) == 1), None)

    @cached_property
    def version(self) -> Version | None:
        """Return the last version given, since pip names the old version before the new."""
        clue = f"{self.framework}-version"
        texts = self.values(clue, "version") + self.values(clue, "release")
        return Version(texts[-1]) if texts else None

    @cached_property
    def recipes(self) -> list[Recipe]:
        """Return the recipes that could have written the log, oldest first, if it shows that."""
        candidates = [
            recipe
            for recipe in self.catalog.recipes(self.platform)
            if recipe.release.framework.name == self.framework
            or not (self.framework or recipe.release.framework.auxiliary)
        ]
        if self.version:
            minor = minor_of(self.version)
            return [recipe for recipe in candidates if recipe.release.minor == minor]

        builds = [(recipe, recipe.release.build) for recipe in candidates]
        fits = []
        for name in self.values("library", "library"):
            fits.append([recipe for recipe, build in builds if name in build.libraries])
        for cuda in map(Version, self.values("built-cuda", "version")):
            fits.append([recipe for recipe, build in builds if build.cuda == cuda])
        for cudnn in map(cudnn_version, self.values("built-cudnn", "built")):
            fits.append([recipe for recipe, build in builds if build.cudnn == minor_of(cudnn)])
        if not (fits := [fit for fit in fits if fit]):
            return []
        found = [recipe for recipe in fits[0] if all(recipe in fit for fit in fits)]
        return found if len({recipe.release.framework.name for recipe in found}) == 1 else []

    @property
    def toolkits(self) -> list[Toolkit]:
        """Return the toolkits of the GPU builds among `recipes`."""
        cudas = (recipe.release.build.cuda for recipe in self.recipes)
        return [self.catalog.toolkits[cuda] for cuda in cudas if cuda]

    @property
    def _has_tensorflow_inside_jax(self) -> bool:
        """Return whether TensorFlow's paths are those of old jaxlib, built from its tree."""
        return all("org_tensorflow" in match.evidence for match in self.clues["tensorflow"])

    def values(self, clue: str, field: str) -> list[str]:
        """Return what the matches of a clue captured in one field."""
        return [match.fields[field] for match in self.clues.get(clue, ()) if field in match.fields]


def cudnn_version(text: str) -> Version:
    """Parse `8.1.0`, `8,1,0` or cuDNN's own version number."""
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if len(numbers) == 1 and numbers[0] >= 1000:
        return cudnn_from_number(numbers[0])
    return Version(".".join(map(str, numbers)))
