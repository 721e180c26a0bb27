"""Rules for the driver and the GPU."""

from envkit._diagnose.explain import advice, compiling, conditions
from envkit._diagnose.explain.conditions import Rule
from envkit._diagnose.explain.context import CLUES

_FIND_DRIVER = (
    "Check that `nvidia-smi` works there. Start a container with `--gpus all`, and on a cluster "
    "ask for a GPU node. Otherwise install NVIDIA's driver; under WSL2, in Windows."
)
_CUBLAS_FAILED = (
    "failed to run cuBLAS routine...CUBLAS_STATUS_{EXECUTION_FAILED|NOT_SUPPORTED|ARCH_MISMATCH}"
)
_CUFFT_FAILED = ("CUFFT_INTERNAL_ERROR", "failed to {make|create} cuFFT {batched |1d |}plan:5")
_NAMES_THE_GPU = ("capability", "ada")
_DROP_COMPAT = "take its `compat` folder off LD_LIBRARY_PATH and out of /etc/ld.so.conf.d."
_ANOTHER_GPU = (
    "`nvidia-smi` shows what is using it. Wait for that, or choose another GPU with "
    "CUDA_VISIBLE_DEVICES. TensorFlow starts every visible GPU, so leave this one out."
)

RULES = (
    Rule(
        code="driver-missing",
        patterns=(
            "forward compatibility was attempted on non supported HW",
            "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
            "cudaErrorCompatNotSupportedOnDevice",
        ),
        message="The libcuda that was loaded is newer than the kernel module, which only "
        "data-centre GPUs allow. It is from a forward-compatibility package, or from an upgrade.",
        fix=(
            "If `nvidia-smi` fails too, the driver was upgraded: reboot.",
            f"Otherwise remove the cuda-compat package, or {_DROP_COMPAT}",
        ),
    ),
    Rule(
        code="driver-missing",
        patterns=(
            "Driver/library version mismatch",
            "kernel version ... does not match DSO version",
            "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
            "system has unsupported display driver / cuda driver combination",
            "NVRM: API mismatch",
        ),
        message="The NVIDIA kernel module and the driver's libraries are different versions, as "
        "after an upgrade. No program can use the GPU.",
        fix=(
            "Reboot. If it persists, the upgrade was left unfinished: reinstall the driver.",
            "If `nvidia-smi` works, a forward-compatibility package does not suit this driver: "
            + _DROP_COMPAT,
        ),
    ),
    Rule(
        code="driver-missing",
        patterns=("CUDA driver is a stub library", "CUDA_ERROR_STUB_LIBRARY"),
        message="The toolkit's stub of libcuda was loaded in place of the driver.",
        fix=("Take the `stubs` folder off LD_LIBRARY_PATH.",),
    ),
    Rule(
        code="driver-missing",
        patterns=(
            "Could not {load dynamic|dlopen} library '{driver_library}'",
            "{driver_library}: cannot open shared object file",
            "Couldn't open CUDA library {driver_library}",
            "ImportError: Could not find '{driver_library}'",
            "failed call to cuInit...UNKNOWN ERROR ({303|34|-1})",
            "was unable to find libcuda.so DSO loaded into this program",
            "kernel driver does not appear to be running on this host",
            "/dev/nvidia0 does not exist",
            "Found no NVIDIA driver on your system",
            "couldn't communicate with the NVIDIA driver",
            "NVML{ Shared Library Not Found|Error_DriverNotLoaded|: Driver Not Loaded}",
            "The NVIDIA Driver was not detected",
            "nvidia-container-cli: initialization error",
        ),
        unless=("gpu-hidden", "libcuda-link-missing"),
        message="The NVIDIA driver is not installed or not loaded, or the container cannot see it.",
        fix=(_FIND_DRIVER,),
    ),
    Rule(
        code="driver-too-old",
        patterns=(
            "'cuModuleLoadData(&module, data)' failed with 'CUDA_ERROR_UNSUPPORTED_PTX_VERSION'",
        ),
        message="TensorFlow's element-wise kernels have no machine code for this GPU, and the "
        "driver is too old to compile their PTX. Another ptxas would not help.",
        fix=(advice.newer_driver,),
    ),
    Rule(
        code="driver-too-old",
        patterns=(
            "CUDA driver version is insufficient for CUDA runtime version",
            "{cudaErrorInsufficientDriver|CUDA_ERROR_INSUFFICIENT_DRIVER}",
            "The NVIDIA driver on your system is too old",
            "the provided PTX was compiled with an unsupported toolchain",
            "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
            *CLUES["driver-rejects-ptx"],
            "API call is not supported in the installed CUDA driver",
            "unsatisfied condition: cuda>=",
        ),
        # The runtime says "insufficient" of no driver at all, too.
        unless=("driver-missing",),
        message="The NVIDIA driver is older than the framework's CUDA needs.",
        fix=(advice.newer_driver,),
    ),
    Rule(
        code="driver-too-old",
        severity="warning",
        patterns=(
            "Possibly insufficient driver version",
            "cuLinkAddData fails. This is usually caused by stale driver version",
            "driver's CUDA version is {version} which is older than the {ptxas|PTX compiler}",
            "Invoking the PTX->SASS JIT from driver version",
        ),
        unless=("driver-missing", "out-of-memory", "cudnn-mismatch"),
        message="The NVIDIA driver may be older than the CUDA tools in use.",
        fix=(advice.newer_driver,),
    ),
    Rule(
        code="driver-missing",
        patterns=CLUES["gpu-exclusive"],
        message="The driver will not let this process use the GPU. Most often it is in an "
        "exclusive compute mode, and another process holds it.",
        fix=(_ANOTHER_GPU,),
    ),
    Rule(
        code="driver-missing",
        patterns=CLUES["gpu-full"],
        message="The driver cannot start CUDA on a GPU, because other processes have filled its "
        "memory.",
        fix=(_ANOTHER_GPU,),
    ),
    Rule(
        code="driver-missing",
        patterns=(
            "failed call to cuInit",
            "cuInit(0) failed",
            "no CUDA-capable device is detected",
            "No CUDA GPUs are available",
            "CUDA driver initialization failed",
            "CUDA unknown error - this may be due to an incorrectly set up environment",
            "Unexpected error from cudaGetDeviceCount()",
            "Failed to initialize NVML",
            "No visible GPU devices",
        ),
        unless=("gpu-hidden", "gpu-works", "driver-too-old", "out-of-memory"),
        message="The NVIDIA driver did not start, or offers this process no GPU.",
        fix=("Check that CUDA_VISIBLE_DEVICES does not hide the GPU.", _FIND_DRIVER),
    ),
    Rule(
        code="gpu-unsupported",
        patterns=("RuntimeError: FlashAttention only supports Ampere GPUs or newer",),
        message="FlashAttention 2 has no code for a GPU before Ampere.",
        fix=('Use other attention. In transformers, that is `attn_implementation="sdpa"`.',),
    ),
    Rule(
        code="gpu-unsupported",
        patterns=("Triton only supports devices of CUDA Capability >= {version}, but your device",),
        message="`torch.compile` uses triton, which needs compute capability {version} or later.",
        fix=("Set TORCHDYNAMO_DISABLE=1 in the environment, so that the model runs uncompiled.",),
    ),
    Rule(
        code="gpu-unsupported",
        patterns=CLUES["ptx-for-older-gpu"],
        message="This GPU is newer than the framework, whose PTX is for earlier GPUs only. "
        "Neither a newer driver nor another ptxas can compile it.",
        fix=(advice.recipe_for_gpu,),
    ),
    Rule(
        code="gpu-unsupported",
        patterns=CLUES["kernel-ptx-invalid"],
        message="TensorFlow's element-wise kernels have no machine code for this GPU, and the "
        "driver cannot compile their PTX for it, as with Hopper's sm_90a on Blackwell.",
        fix=(advice.recipe_for_gpu,),
    ),
    Rule(
        code="gpu-unsupported",
        patterns=(
            "with CUDA capability sm_...is not compatible with the current PyTorch",
            "no kernel image is available for execution",
            "CUDA_ERROR_NO_BINARY_FOR_GPU",
            "cudaErrorNoKernelImageForDevice",
            "PyTorch no longer supports this GPU",
            "Found GPU...which is of {cuda|compute} capability",
            "Found GPU...which requires CUDA_VERSION >=",
            "The minimum required Cuda capability is",
            "{CUBLAS|CUDNN}_STATUS_ARCH_MISMATCH",
            "invalid value for --gpu-architecture",
        ),
        message="This build of the framework has no code that runs on this GPU.",
        fix=(advice.recipe_for_gpu, compiling.if_an_extension_failed),
    ),
    Rule(
        code="gpu-unsupported",
        patterns=(
            "CUDA_ERROR_INVALID_PTX",
            "a PTX JIT compilation failed",
            "device kernel image is invalid",
            "{CUDA error|Status|Internal|failed}: invalid device function",
        ),
        unless=("driver-too-old", "ptxas-too-old", "ptxas-missing"),
        message="The framework has no machine code for this GPU, and the driver could not make "
        "any from what it has.",
        fix=(advice.recipe_for_gpu,),
    ),
    Rule(
        code="gpu-unsupported",
        patterns=(_CUBLAS_FAILED, "Blas {|x|S}GEMM launch failed", "CUDNN_STATUS_EXECUTION_FAILED"),
        when=conditions.gpu_is_too_new,
        message="This GPU is newer than the framework's CUDA, whose libraries fail on it.",
        fix=(advice.recipe_for_gpu, advice.tensorflow_1_on_later_gpus),
    ),
    Rule(
        code="gpu-unsupported",
        patterns=_CUFFT_FAILED,
        needs=_NAMES_THE_GPU,
        when=conditions.cufft_predates_ada,
        unless=("out-of-memory",),
        message="cuFFT failed, as that of any CUDA before 11.8 does on an Ada GPU.",
        fix=(advice.recipe_with_newer_cufft,),
    ),
    Rule(
        code="gpu-unsupported",
        severity="warning",
        patterns=_CUFFT_FAILED,
        when=conditions.cufft_predates_ada,
        unless=("out-of-memory",),
        message="cuFFT failed. That is typical of a CUDA before 11.8 on an Ada GPU, such as an "
        "RTX 4090 or an L40, but the log does not name the GPU.",
        fix=("`envkit doctor` compares the two.", advice.recipe_with_newer_cufft),
    ),
    Rule(
        code="gpu-unsupported",
        severity="warning",
        patterns=("was not built with CUDA kernel binaries compatible with compute capability",),
        message="TensorFlow has no machine code for this GPU, so the driver compiles its kernels "
        "at the first start. That can take half an hour.",
        fix=("CUDA_CACHE_MAXSIZE=2147483648 keeps the result.", advice.recipe_for_gpu),
    ),
    Rule(
        code="gpu-unsupported",
        severity="warning",
        patterns=(_CUBLAS_FAILED,),
        unless=("out-of-memory", *_NAMES_THE_GPU),
        message="cuBLAS failed to run. That is typical of a GPU newer than the framework's CUDA, "
        "such as an Ampere card with CUDA 10, but the log does not name the GPU.",
        fix=(
            "`envkit doctor` compares the two.",
            advice.recipe_for_gpu,
            advice.tensorflow_1_on_later_gpus,
        ),
    ),
)
