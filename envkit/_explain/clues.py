"""Lines that are no fault in themselves, but tell the setting in which a fault is to be read."""

_AS_VERSION = "{version: |version is |version |.__version__|-|==|:|}{'|\"|v|}{release}"

CLUES = {
    "tensorflow": (
        "tensorflow{/|\\|_core|.python|==|-gpu|[and-cuda]}",
        "external/local_{xla|tsl}/",
        "{import|Failed to load the native} tensorflow",
        "Skipping registering GPU devices",
    ),
    "jax": (
        "jax{/_src|\\_src|._src|lib/|lib.|lib is|_plugins|[cuda|==}",
        "external/{org_tensorflow|xla}/",
        "JAX was built against",
    ),
    "torch": (
        "torch{/|\\|.cuda|==| not compiled}",
        "PyTorch {install|version|was compiled|no longer}",
    ),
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
    ),
    "built-cudnn": ("but source was compiled with{:|} {built}",),
    "built-cuda": ("./cuda_sdk_lib /usr/local/cuda-{version}",),
    "capability": (
        "{compute|CUDA} capability{:| (CC)| sm_|} {capability}",
        "computeCapability: {capability}",
        "Value 'sm_{capability}{a|}' is not defined",
        "ptxas does not support CC {capability}",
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
    "exception": (
        "Traceback (most recent call last)",
        "{Value|Type|Key|Index|Runtime|Import|ModuleNotFound|Attribute|InvalidArgument}Error:",
        "Segmentation fault",
        "(core dumped)",
    ),
    "hdf5-model": ("keras{/|\\}{saving|engine}{/|\\}{hdf5_format|saving}.py",),
    "tensorrt": ("Could not load dynamic library '{lib|}nvinfer",),
}
