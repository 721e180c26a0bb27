"""Each cause in the words of other releases and platforms, and errors that only look like one."""

# ruff: noqa: E501  (the programs' messages are kept on one line, as they print them)
import io
import re
import string

import pytest

from envkit._diagnose.explain.context import CLUES
from envkit._diagnose.explain.diagnose import explain
from envkit._diagnose.explain.patterns import FIELDS
from envkit._diagnose.explain.rules import RULES
from envkit._model.cards import describe_machine
from envkit._model.catalog import bundled_catalog
from envkit._model.modules import known_modules
from envkit._model.stack import StackRequest
from envkit._plan.select import select_stack

NO_VERSION = "ERROR: Could not find a version that satisfies the requirement"
NO_FILE = "cannot open shared object file: No such file or directory"
GPU_LISTED = "[PhysicalDevice(name='/physical_device:GPU:0', device_type='GPU')]"
NO_CUDART = f"Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: {NO_FILE}\nIgnore above cudart dlerror if you do not have a GPU set up on your machine."
NO_DRIVER = f"Could not load dynamic library 'libcuda.so.1'; dlerror: libcuda.so.1: {NO_FILE}"
NO_LIBDEVICE = "INTERNAL: libdevice not found at ./libdevice.10.bc"
NUMA = "successful NUMA node read from SysFS had negative value (-1), but there must be at least one NUMA node"
NO_LINK = f"Could not load library libcudnn_cnn_infer.so.8. Error: libcuda.so: {NO_FILE}"
NO_MODULE = "tensorflow/compiler/mlir/tools/kernel_gen/tf_gpu_runtime_wrappers.cc:40] 'cuModuleLoadData(&module, data)' failed with"
FOR_HOPPER = (
    "ptxas fatal   : Program with .target 'sm_90a' cannot be compiled to future architecture"
)
OLD_PTX = "LLVM ERROR: PTX version 8.5 does not support target 'sm_120'. Minimum required PTX version is 8.7"
CUFFT = "RuntimeError: cuFFT error: CUFFT_INTERNAL_ERROR"
COMPAT = "Error 804: forward compatibility was attempted on non supported HW"

ERRORS = {
    "libdevice-missing": [
        "Not found: ./libdevice.compute_35.10.bc not found",
        "Can't find libdevice directory ${CUDA_DIR}/nvvm/libdevice. This may result in compilation or runtime failures",
        "jaxlib.xla_extension.XlaRuntimeError: INTERNAL: libdevice not found at ./libdevice.10.bc",
    ],
    "ptxas-missing": [
        "Can't find ptxas binary.  You can pass the flag --xla_gpu_unsafe_fallback_to_driver_on_ptxas_not_found to use the GPU driver",
        "NOT_FOUND: Couldn't find a suitable version of ptxas. The following locations were considered: ptxas",
        "UNAVAILABLE: No PTX compilation provider is available. Neither ptxas/nvlink nor nvjtlink is available.",
        "Couldn't get ptxas/nvlink version string: INTERNAL: Couldn't invoke /usr/local/cuda/bin/ptxas --version",
    ],
    "ptxas-too-old": [
        "ptxas exited with non-zero error code 65280, output: ptxas fatal   : Value 'sm_90a' is not defined for option 'gpu-name'",
        "ptxas /tmp/tempfile, line 5; fatal   : Unsupported .version 7.8; current version is '7.5'",
        "XlaRuntimeError: UNIMPLEMENTED: ptxas too old. Falling back to the driver to compile.",
        "nvlink exited with non-zero error code 256, output: nvlink fatal   : Input file '/tmp/a.cubin' newer than toolkit (122 vs 120)",
        "ptxas 12.3.103 has a bug that we think can affect XLA. Please use a different version.",
    ],
    "cuda-library-missing": [
        "Couldn't open CUDA library libcudnn.so.5. LD_LIBRARY_PATH: /usr/local/cuda/lib64",
        f"Could not dlopen library 'libcublas.so.10.0'; dlerror: libcublas.so.10.0: {NO_FILE}",
        "ImportError: Could not find 'cudart64_90.dll'. TensorFlow requires that this DLL be installed",
        "ImportError: dlopen(_pywrap_tensorflow.so, 10): Library not loaded: @rpath/libcudart.8.0.dylib",
        "ImportError: /usr/local/cuda/lib64/libcublas.so.9.0: version `libcublas.so.9.0' not found",
        f"{GPU_LISTED}\nCould not load library libcudnn_ops_infer.so.8. Error: libcudnn_ops_infer.so.8: {NO_FILE}",
        "Could not locate cudnn_ops_infer64_8.dll. Please make sure it is in your library path!",
        "Unable to load any of {libcudnn_graph.so.9.1.0, libcudnn_graph.so.9.1, libcudnn_graph.so.9}",
        f"ImportError: libcupti.so.12: {NO_FILE}",
        f"ImportError: libcusparseLt.so.0: {NO_FILE}",
        "ValueError: libcublas.so.*[0-9] not found in the system path ['/app']",
        'OSError: [WinError 126] The specified module could not be found. Error loading "C:\\env\\lib\\site-packages\\torch\\lib\\cudnn_adv_infer64_8.dll" or one of its dependencies.',
        "CUDA backend failed to initialize: Unable to load cuDNN. Is it installed?\nbut a CUDA-enabled jaxlib is not installed",
        f"{NO_CUDART}\nCannot dlopen some GPU libraries.",
    ],
    "cudnn-mismatch": [
        "Loaded runtime CuDNN library: 9.10.1 but source was compiled with: 9.13.1.",
        "CUDA backend failed to initialize: Found cuDNN version 8600, but JAX was built against version 8906, which is newer.",
        "Outdated cuDNN installation found.\nVersion JAX was built against: 8907\nMinimum supported: 9100\nInstalled version: 8907",
        "RuntimeError: cuDNN version incompatibility: PyTorch was compiled  against (8, 9, 2) but found runtime version (8, 5, 0).",
        "Could not load library libcudnn_cnn_infer.so.8. Error: /opt/lib/libcudnn_cnn_infer.so.8: undefined symbol: _ZN11nvrtcHelper4loadEb, version libcudnn_ops_infer.so.8",
    ],
    "cuda-mismatch": [
        "Found cuBLAS version 120205, but JAX was built against version 120304, which is newer.",
        "RuntimeError: Outdated cuBLAS installation found.",
        "The detected CUDA version (12.1) mismatches the version that was used to compile\nPyTorch (11.7).",
    ],
    "driver-missing": [
        f"ImportError: libcuda.so.1: {NO_FILE}",
        "Could not load dynamic library 'nvcuda.dll'; dlerror: nvcuda.dll not found",
        "failed call to cuInit: INTERNAL: CUDA error: Failed call to cuInit: UNKNOWN ERROR (303)",
        "failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
        "kernel version 470.57.2 does not match DSO version 470.63.1 -- cannot find working devices",
        "RuntimeError: Found no NVIDIA driver on your system.",
        "RuntimeError: No CUDA GPUs are available",
        COMPAT,
        "failed call to cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
        "RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable",
        f"{GPU_LISTED}\nInternalError: CUDA runtime implicit initialization on GPU:1 failed. Status: out of memory",
        "ordinal 1: INTERNAL: failed call to cuDevicePrimaryCtxRetain: CUDA_ERROR_OUT_OF_MEMORY: out of memory",
        f"Couldn't open CUDA library libcuda.so. dlerror: libcuda.so: {NO_FILE}",
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
        'docker: Error response from daemon: could not select device driver "" with capabilities: [[gpu]].',
        f"{NO_CUDART}\n{NO_DRIVER}",
        f"{NO_DRIVER}\nCUDA driver version is insufficient for CUDA runtime version",
    ],
    "driver-too-old": [
        "UserWarning: CUDA initialization: The NVIDIA driver on your system is too old (found version 11040).",
        "failed to load PTX text as a module: CUDA_ERROR_UNSUPPORTED_PTX_VERSION: the provided PTX was compiled with an unsupported toolchain.",
        "failed call to cuInit: CUDA_ERROR_INSUFFICIENT_DRIVER",
        "nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.3",
    ],
    "gpu-unsupported": [
        "RuntimeError: CUDA error: no kernel image is available for execution on the device",
        "Ignoring visible gpu device (device: 0, name: GRID K520, compute capability: 3.0) with Cuda compute capability 3.0. The minimum required Cuda capability is 3.5.",
        "Found GPU0 Tesla K40c which is of cuda capability 3.5.\nPyTorch no longer supports this GPU because it is too old.",
        "UserWarning: Found GPU0 Tesla V100-SXM2-32GB which is of compute capability (CC) 7.0.",
        "failed to load in-memory CUBIN: CUDA_ERROR_NO_BINARY_FOR_GPU",
        "Successfully opened dynamic library libcublas.so.10.0\n2021-03-01 name: A100-SXM4-40GB major: 8 minor: 0\nInternalError: Blas GEMM launch failed",
    ],
    "libstdcxx-too-old": [
        "ImportError: /lib/x86_64-linux-gnu/libstdc++.so.6: version `GLIBCXX_3.4.29' not found (required by /opt/conda/lib/python3.10/site-packages/scipy/_lib.so)",
        "OSError: /usr/lib64/libstdc++.so.6: version 'CXXABI_1.3.11' not found",
    ],
    "library-path-pollution": [
        "ssh: symbol lookup error: /usr/lib64/libk5crypto.so.3: undefined symbol: EVP_KDF_ctrl, version OPENSSL_1_1_1b",
        "cmake: /opt/conda/envs/ml/lib/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by /usr/bin/cmake)",
        "ImportError: /env/nvidia/cusparse/lib/libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12",
        "libcublas.so.11: symbol cublasLtGetStatusString version libcublasLt.so.11 not defined in file libcublasLt.so.11",
    ],
    "protobuf-too-new": [
        "TypeError: Descriptors cannot be created directly.",
        "TypeError: MessageToJson() got an unexpected keyword argument 'including_default_value_fields'",
    ],
    "numpy-too-new": [
        "UserWarning: Failed to initialize NumPy: _ARRAY_API not found",
        "ValueError: numpy.dtype size changed, may indicate binary incompatibility. Expected 96 from C header, got 88 from PyObject",
        "AttributeError: `np.complex_` was removed in the NumPy 2.0 release. Use `np.complex128` instead.",
        "AttributeError: module 'numpy' has no attribute 'typeDict'",
        "NotImplementedError: Cannot convert a symbolic Tensor (lstm/strided_slice:0) to a numpy array.",
    ],
    "dependency-too-new": [
        "File \"/env/tensorflow/python/keras/saving/hdf5_format.py\", line 160\nAttributeError: 'str' object has no attribute 'decode'",
        "AlreadyExistsError: Another metric with the same name already exists.",
        "ImportError: cannot import name 'packaging' from 'pkg_resources'",
    ],
    "python-too-new": [
        f"{NO_VERSION} tensorflow (from versions: none)",
        f"{NO_VERSION} tensorflow<2,>=1.13 (from -r requirements.txt (line 1)) (from versions: 2.2.0rc1, 2.2.0)",
        f"{NO_VERSION} torch==1.4.0 (from versions: 1.11.0, 1.12.0)",
        "ERROR: No matching distribution found for tensorflow==1.15\nNote: you may need to restart the kernel",
        "Because tensorflow==2.9.3 has no wheels with a matching Python ABI tag (e.g., `cp312`)",
        "  - tensorflow=1.15 -> python[version='2.7.*|3.6.*|3.7.*']\n\nYour python: python=3.9",
        "    def TFE_ContextOptionsSetAsync(arg1, async):\nSyntaxError: invalid syntax",
    ],
    "package-unavailable": [
        f"{NO_VERSION} tensorflow==2.16.1 (from versions: 1.13.1, 2.11.0)\nERROR: No matching distribution found for tensorflow==2.16.1",
        f"{NO_VERSION} torch==1.13.1+cu117 (from versions: 1.11.0, 1.13.1, 2.0.0)",
        f'{NO_VERSION} tensorrt-libs==8.6.1; extra == "and-cuda" (from tensorflow[and-cuda])',
    ],
    "framework-missing": ["ModuleNotFoundError: No module named 'tensorflow'"],
    "cpu-only-build": [
        "WARNING: An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed. Falling back to cpu.",
        "AttributeError: module 'torch._C' has no attribute '_cuda_setDevice'",
        ">>> tf.__version__\n'2.11.0'\n>>> tf.test.is_built_with_cuda()\nFalse",
        "on win32\n>>> tf.__version__\n'1.15.0'\n>>> tf.test.is_built_with_cuda()\nFalse",
    ],
    "xla-flags-malformed": [
        "parse_flags_from_env.cc:234] Unknown flag in XLA_FLAGS: --xla_foo",
        "Unknown flags in TF_XLA_FLAGS: --xla_gpu_cuda_data_dir=/opt/cuda",
        'Could not open file "\u2013xla_x=1" to read flags for environment variable "XLA_FLAGS".',
        "Couldn't interpret value maybe for flag xla_dump_hlo_as_text.",
    ],
    "windows-gpu-unsupported": [
        "WARNING: Cannot build with CUDA support on Windows.\nStarting in TF 2.11, CUDA build is not supported for Windows.",
        "C:\\work> pip list\ntensorflow-intel   2.15.0\nC:\\work> python check.py\nNum GPUs Available:  0",
    ],
    "zlib-missing": ["Could not load library cudnn_cnn_train64_8.dll. Error code 193"],
    "bazel-windows-unsupported": [
        "ERROR: No toolchain found for cpu 'x64_windows'. Valid cpus are: [\n  k8,\n].",
        "cc_toolchain_suite '@local_config_cuda//crosstool:toolchain' does not contain a toolchain for cpu 'x64_windows'",
        "cuda_gpu_executor.cc(210): error C3861: 'strcasecmp': identifier not found",
    ],
}

WARNINGS = [
    ("gpu-unsupported", CUFFT),
    ("cuda-library-missing", NO_CUDART),
    ("cuda-library-missing", "Could not find cuda drivers on your machine, GPU will not be used."),
    ("cuda-library-missing", "_pywrap_tensorflow_internal = swig_import_helper()\nImportError: DLL load failed: The specified module could not be found."),
    ("ptxas-missing", "Not found: ./bin/ptxas not found\nRelying on driver to perform ptx compilation."),
    ("ptxas-too-old", "Falling back to the CUDA driver for PTX compilation; ptxas does not support CC 8.9"),
    ("ptxas-too-old", "*** WARNING *** You are using ptxas 10.1.243, which is older than 11.1."),
    ("driver-too-old", "The NVIDIA driver's CUDA version is 12.2 which is older than the ptxas CUDA version (12.4.131)."),
    ("gpu-unsupported", "TensorFlow was not built with CUDA kernel binaries compatible with compute capability 9.0."),
    ("library-path-pollution", "vim: /opt/miniforge3/lib/libtinfo.so.6: no version information available (required by vim)"),
    ("numpy-too-new", "tensorflow 2.13.1 requires numpy<=1.24.3,>=1.22, but you have numpy 1.26.4 which is incompatible."),
    ("protobuf-too-new", "tensorflow 2.9.3 requires protobuf<3.20,>=3.9.2, but you have protobuf 4.25.3 which is incompatible."),
    ("dependency-too-new", "Cause: module 'gast' has no attribute 'Index'"),
]  # fmt: skip

HARMLESS = [
    "Could not load symbol cublasGetSmCountTarget from libcublas.so.11. Error: /env/lib/libcublas.so.11: undefined symbol: cublasGetSmCountTarget",
    "Could not load symbol cublasGetSmCountTarget from cublas64_11.dll. Error code 127",
    f"Could not find cuda drivers on your machine, GPU will not be used.\n{GPU_LISTED}",
    f"Could not load dynamic library 'libnvinfer.so.7'; dlerror: libcublas.so.11: {NO_FILE}",
    "Could not load dynamic library 'cupti64_110.dll'; dlerror: cupti64_110.dll not found",
    "could not open file to read NUMA node: /sys/bus/pci/devices/0000:01:00.0/numa_node",
    "Unable to initialize backend 'rocm': module 'jaxlib.xla_extension' has no attribute 'GpuAllocatorConfig'",
    "Your CPU supports instructions that this TensorFlow binary was not compiled to use: AVX2 FMA",
    "$ CUDA_VISIBLE_DEVICES=-1 python a.py\nfailed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
]

NOT_THE_ENVIRONMENT = [
    "",
    f"compute capability: 8.6\n{CUFFT}",
    f"torch==2.4.1 on an RTX 4090\n{CUFFT}",
    f"CUDA out of memory on an RTX 4090\n{CUFFT}",
    "failed to create cuFFT batched plan:2",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB",
    "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8589934592 bytes.",
    "Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR\nFailed to get convolution algorithm. This is probably because cuDNN failed to initialize",
    "failed to create cublas handle: CUBLAS_STATUS_ALLOC_FAILED\nInternalError: Blas GEMM launch failed",
    "CUDA_ERROR_OUT_OF_MEMORY\nPossibly insufficient driver version: 535.104.5",
    "failed call to cuInit: CUDA_ERROR_OUT_OF_MEMORY: out of memory",
    f"{NUMA}\nValueError: Shapes (None, 1) and (None, 10) are incompatible",
    "RuntimeError: mat1 and mat2 shapes cannot be multiplied (64x10 and 20x5)",
    "RuntimeError: CUDA error: invalid device ordinal",
    "RuntimeError: CUDA error: an illegal memory access was encountered",
    "ModuleNotFoundError: No module named 'utils'",
    "ModuleNotFoundError: No module named 'tensorflow.contirb'",
    "ModuleNotFoundError: No module named 'torchvision'",
    "import cv2\nImportError: DLL load failed: The specified module could not be found.",
    f"ImportError: libmine.so.1: {NO_FILE}",
    f"ImportError: libcups.so.2: {NO_FILE}",
    "AttributeError: module 'numpy' has no attribute 'arary'",
    "AttributeError: module 'numpy' has no attribute 'float128'",
    "RuntimeError: module compiled against API version 0x10 but this version of numpy is 0xe",
    "Cannot convert a symbolic Tensor (input_1:0) to a numpy array.",
    "File \"train.py\", line 3\nAttributeError: 'str' object has no attribute 'decode'",
    "Couldn't interpret value ten for flag batch_size.",
    "ptxas warning : Registers are spilled to local memory in function 'gemm_fusion'",
    "Successfully opened dynamic library libcudart.so.10.1\nFound libdevice dir /usr/local/cuda/nvvm/libdevice",
    "XLA_FLAGS=--xla_gpu_cuda_data_dir=/opt/cuda python train.py",
    f"{NO_VERSION} tensorflow-addons==0.9 (from versions: 0.20.0)",
    f"Retrying (Retry(total=0, connect=None))\n{NO_VERSION} tensorflow (from versions: none)",
    "tensorflow 2.16.1 requires numpy<2.0.0,>=1.23.5, but you have numpy 1.21.0 which is incompatible.",
    "on win32\n>>> tf.__version__\n'2.15.0'\n>>> tf.constant(1)",
]


def explained(log):
    return explain(io.StringIO(log))


def first(log):
    return [(finding.code, finding.severity) for finding in explained(log)[:1]]


@pytest.mark.parametrize(("code", "log"), [(c, log) for c, logs in ERRORS.items() for log in logs])
def test_error(code, log):
    assert first(f"{NUMA}\n{log}\n") == [(code, "error")]


@pytest.mark.parametrize(("code", "log"), WARNINGS)
def test_warning(code, log):
    assert first(log) == [(code, "warning")]


@pytest.mark.parametrize("log", HARMLESS)
def test_harmless(log):
    assert first(log) == [("harmless", "info")]


@pytest.mark.parametrize("log", NOT_THE_ENVIRONMENT)
def test_not_the_environment(log):
    assert explained(log) == []


@pytest.mark.parametrize(
    ("log", "advice"),
    [
        (f"Successfully installed tensorflow-2.9.3\n2024-01-15 {NO_LIBDEVICE}", "create tf2.9-gpu"),
        (f"tensorflow==2.1\n2024-01-15 {NO_LIBDEVICE}", "create tf2.1-gpu"),
        (f"TensorFlow version: 2.10.1\n{NO_LIBDEVICE}", "create tf2.10-gpu"),
        (f"Uninstalling tensorflow-2.15.0\ninstalled tensorflow-2.8.4\n{NO_LIBDEVICE}", "create tf2.8-gpu"),
        (f"jax 0.4.30\ntensorflow 2.12.0\nexternal/xla/xla/a.cc:1] {NO_LIBDEVICE}", "create jax0.4-gpu"),
        (f"jax 0.4.30\ntensorflow 2.12.0\ntensorflow/a.cc:1] {NO_LIBDEVICE}", "create tf2.12-gpu"),
        (f"jax 0.4.30\ntensorflow 2.12.0\n{NO_LIBDEVICE}", "`envkit list`"),
        (f"will be removed in TensorFlow 2.0\n{NO_LIBDEVICE}", "`envkit list`"),
        ("torch 2.1.2+cpu\nAssertionError: Torch not compiled with CUDA enabled", "create torch2.1-gpu"),
        ("gpytorch 1.13.0\nAssertionError: Torch not compiled with CUDA enabled", "`envkit list`"),
        (f"ImportError: libcudnn.so.6: {NO_FILE}", "tf1.3-gpu to tf1.4-gpu"),
        ("Could not load dynamic library 'cudart64_101.dll'", "tf2.1-gpu to tf2.3-gpu"),
        (f"ImportError: libcublas.so.12: {NO_FILE}", "`envkit list`"),
        ("tensorflow/a.cc:1] Loaded runtime CuDNN library: 8.1.0 but source was compiled with: 8.6.0.", "tf2.12-gpu to tf2.13-gpu"),
        ("tensorflow==1.15.5\nCUDA driver version is insufficient for CUDA runtime version", "410.48"),
        ("torch/cuda Found GPU0 V100 which is of compute capability (CC) 7.0.", "create torch2.10-gpu"),
        ("torch==2.1.2 with CUDA capability sm_120 is not compatible with the current PyTorch installation", "create torch2.8-gpu"),
        ("Cannot build with CUDA support on Windows.", "create tf2.10-gpu\nOr, inside WSL2"),
    ],
)  # fmt: skip
def test_advice_fits_what_the_log_shows(log, advice):
    assert advice in explained(log)[0].fix


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (ERRORS["cudnn-mismatch"][1], "cuDNN 8.6.0 was loaded, but the framework was built for 8.9.6"),
        (ERRORS["cudnn-mismatch"][3], "cuDNN 8.5.0 was loaded, but the framework was built for 8.9.2"),
        (
            "Could not load dynamic library 'libcublasLt.so.11'\nCould not load dynamic library 'libcudnn.so.8'\n" * 2,
            "find libcublasLt.so.11, libcudnn.so.8, or",
        ),
    ],
)  # fmt: skip
def test_message_names_what_was_found(log, said):
    (finding,) = explained(log)
    assert said in finding.message


@pytest.mark.parametrize(
    ("log", "code", "said"),
    [
        (f"{NO_MODULE} 'CUDA_ERROR_UNSUPPORTED_PTX_VERSION'\ntensorflow==2.19.0", "driver-too-old", "driver to 555"),
        (f"tensorflow==2.18.0\ncompute capability: 9.0\nDriver Version: 535.104.05\n{NO_MODULE} 'CUDA_ERROR_UNSUPPORTED_PTX_VERSION'", "driver-too-old", "needs driver 545"),
        ("error log: ptxas application ptx input, line 5; fatal   : Unsupported .version 8.5; current version is '8.2'", "driver-too-old", "cuda-compat"),
        (f"ptxas does not support CC 12.0\n{NO_MODULE} 'CUDA_ERROR_INVALID_PTX'", "gpu-unsupported", "element-wise"),
        (f"XlaRuntimeError: INTERNAL: ptxas exited with non-zero error code 65280, output: {FOR_HOPPER}", "gpu-unsupported", "newer than the framework"),
        (f"ptxas too old\n{FOR_HOPPER}", "gpu-unsupported", "newer than the framework"),
        (OLD_PTX, "gpu-unsupported", "--gpu 12.0"),
        ("ptxas /tmp/a.ptx, line 6; error   : PTX .version 8.5 does not support .target sm_100a", "gpu-unsupported", "--gpu 10.0"),
        ("ptxas /tmp/a.ptx, line 6; error   : PTX .version 7.4 does not support .target sm_89", "ptxas-too-old", "envkit fix"),
        (f"PyTorch version: 1.13.1+cu117\nGPU 0: NVIDIA GeForce RTX 4090\n{CUFFT}", "gpu-unsupported", "CUDA 11.8 or later, such as: envkit create torch2.1-gpu"),
        ("tensorflow==2.9.1\nname: NVIDIA L40, compute capability: 8.9\nfailed to make cuFFT batched plan:5", "gpu-unsupported", "create tf2.9-gpu"),
        (NO_LINK, "libcuda-link-missing", "envkit fix"),
        (f"Attempt to open cnn_infer failed: handle=0 error: libcuda.so: {NO_FILE}", "libcuda-link-missing", "WSL2"),
        (COMPAT, "driver-missing", "remove the cuda-compat package"),
        ("Status: all CUDA-capable devices are busy or unavailable", "driver-missing", "exclusive"),
    ],
)  # fmt: skip
def test_one_cause_is_named_and_no_other_is_blamed(log, code, said):
    (finding,) = explained(log)
    assert (finding.code, finding.severity) == (code, "error")
    assert said in f"{finding.message} {finding.fix}"


@pytest.mark.parametrize("driver", [None, "470.82.01", "535.104.05", "580.65.06"])
@pytest.mark.parametrize("capability", ["3.7", "7.0", "8.6", "8.9", "9.0", "10.0", "12.0"])
def test_advice_names_no_recipe_that_would_be_refused(capability, driver):
    catalog = bundled_catalog()
    machine = describe_machine("linux-64", [capability], driver, catalog.cards)
    seen = f"compute capability: {capability}\n" + (f"Driver Version: {driver}" if driver else "")
    releases = ["tensorflow==1.15.5", "tensorflow==2.9.3", "tensorflow==2.19.0", "torch==1.13.1"]
    fixes = [
        finding.fix
        for release in releases
        for fault in (f"{NO_LIBDEVICE}\n{FOR_HOPPER}", CUFFT)
        for finding in explained(f"{seen}\n{release}\n{fault}")
    ]
    assert len(fixes) >= 2 * len(releases)
    for name in set(re.findall(r"envkit create (\S+)", "\n".join(fixes))):
        assert not select_stack(catalog, name, machine, StackRequest()).problems, name


@pytest.mark.parametrize(("capability", "offered"), [("8.6", True), ("12.0", False)])
def test_windows_is_offered_only_to_a_gpu_that_it_can_serve(capability, offered):
    log = f"compute capability: {capability}\nCannot build with CUDA support on Windows."
    assert ("Stay on Windows" in explained(log)[0].fix) == offered


def test_every_name_that_numpy_has_removed_is_explained():
    for removal in known_modules().removed["numpy"]:
        for name in (full.removeprefix("numpy.") for full in removal.names):
            log = f"ImportError: cannot import name '{name}' from 'numpy' (/a/numpy/__init__.py)"
            assert first(log) == [("numpy-too-new", "error")], name
    log = "AttributeError: module 'numpy' has no attribute 'product'"
    assert '"numpy<2"' in explained(log)[0].fix


def test_a_package_in_the_home_folder_is_named_beside_the_fault_that_it_causes():
    frames = (
        'File "/opt/conda/envs/ml/lib/python3.9/site-packages/tensorflow/__init__.py"\n'
        'File "/home/user/.local/lib/python3.9/site-packages/numpy/__init__.py"\n'
    )
    codes = [each.code for each in explained(f"{frames}module 'numpy' has no attribute 'object'")]
    assert codes == ["numpy-too-new", "user-site-shadowing"]
    assert explained(f"{frames}ValueError: bad shape") == []


def test_rules_refer_only_to_what_is_known_by_then():
    known = set(CLUES)
    for rule in RULES:
        assert {*rule.needs, *rule.unless} <= known, rule
        texts = " ".join(text for text in (rule.message, *rule.fix) if isinstance(text, str))
        fields = {name for _, name, _, _ in string.Formatter().parse(texts) if name}
        fields = set() if rule.details else fields
        assert all(f"{{{name}}}" in wording for name in fields for wording in rule.patterns), rule
        known.add(rule.code)


def test_wordings_name_only_fields_that_exist():
    groups = (*CLUES.values(), *(rule.patterns for rule in RULES))
    text = " ".join(wording for group in groups for wording in group)
    assert set(re.findall(r"\{([^{}|]*)\}", text)) == set(FIELDS)
