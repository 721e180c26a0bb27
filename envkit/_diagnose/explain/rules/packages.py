"""Rules for Python packages that are missing, are the wrong build, or are too new."""

from envkit._base.findings import Code
from envkit._base.remedies import Require
from envkit._diagnose.explain import advice, conditions
from envkit._diagnose.explain.conditions import Rule

_NO_VERSION = "Could not find a version that satisfies the requirement"
_NO_MATCH = "No matching distribution found for"
_ABOVE_CAP = (
    "{tensorflow|tensorflow-gpu|tensorflow-intel|jax|jaxlib} {release} {requires|has requirement} "
    "{requirement}{, but you|;}...{numpy|protobuf|h5py|gast|keras} {version} which is incompatible"
)
_NO_CUDA = (
    "is_built_with_{cuda|gpu_support}(){)|}{:|=|->|} False",
    "{built with CUDA|is_cuda_build}{'|\"|}{:|?|,} False",
    "TensorFlow {was|is} not built with CUDA{.|,| support}",
)
_NO_GPU = (
    "list_physical_devices({'|\"}GPU{'|\"}){)|} []",
    "Num GPUs{ Available|}: 0",
    "GPUs{ Available|}: []",
)
_CAPPED: dict[Code, tuple[str, ...]] = {
    "protobuf-too-new": ("protobuf",),
    "numpy-too-new": ("numpy",),
    "dependency-too-new": ("h5py", "gast", "keras"),
}

RULES = (
    Rule(
        code="windows-gpu-unsupported",
        patterns=(*_NO_CUDA, *_NO_GPU),
        when=conditions.lacks_a_windows_gpu_build,
        message="From 2.11 on, TensorFlow's Windows wheels are CPU builds.",
        fix=(advice.windows_alternatives,),
    ),
    Rule(
        code="windows-gpu-unsupported",
        patterns=(
            f"{{{_NO_VERSION}|{_NO_MATCH}}} nvidia-nccl-cu...and-cuda",
            "nvidia-nccl-cu...has no wheels with a matching platform tag...and-cuda",
        ),
        when=conditions.on_windows,
        message="tensorflow[and-cuda] is for Linux: from 2.11 on there is no GPU build for "
        "native Windows.",
        fix=(advice.windows_alternatives,),
    ),
    Rule(
        code="windows-gpu-unsupported",
        patterns=(f"{{{_NO_VERSION}|{_NO_MATCH}}} {{requirement}}",),
        when=conditions.asks_for_a_later_windows_gpu_build,
        message="There is no such tensorflow-gpu for native Windows, where it ends at 2.10.",
        fix=(advice.windows_alternatives,),
    ),
    Rule(
        code="python-too-new",
        patterns=(
            f"{_NO_VERSION} {{requirement}}{{(|;}}...from versions: {{offered}}",
            f"{_NO_MATCH} {{requirement}}",
        ),
        when=conditions.predates_this_python,
        unless=("offline",),
        message="{requirement} has no wheel for this Python, which is most likely newer than the "
        "release. A 32-bit Python gives the same error.",
        fix=("envkit brings a Python that suits the release.", advice.rebuild),
    ),
    Rule(
        code="python-too-new",
        patterns=(
            "{tensorflow|torch|jaxlib}...{has|have} no wheels with a matching Python",
            "{tensorflow|torch|jaxlib}...only has wheels with the following Python",
            "{tensorflow|pytorch}...-> python[version=",
            "package {tensorflow|pytorch}...requires python ...but none of the providers",
            # `async` became a keyword in Python 3.7.
            "def TFE_ContextOptionsSetAsync(arg1, async)",
            "{tensorflow|torch}{/|\\}...No module named '{imp|distutils}'",
        ),
        message="This release of the framework does not support this Python.",
        fix=("envkit brings a Python that suits the release.", advice.rebuild),
    ),
    Rule(
        code="package-unavailable",
        patterns=(f"{{{_NO_VERSION}|{_NO_MATCH}}} {{requirement}}",),
        when=conditions.names_a_framework,
        unless=("windows-gpu-unsupported", "python-too-new", "offline"),
        message="The index has no {requirement} for this Python and platform.",
        fix=("`envkit list` shows each release with its Pythons.", advice.rebuild),
    ),
    Rule(
        code="package-unavailable",
        patterns=(
            'The "tensorflow-gpu" package has been removed',
            f"{_NO_VERSION} {{tensorrt|nvidia-nccl-cu}}...and-cuda",
        ),
        unless=("windows-gpu-unsupported", "offline"),
        message="That way of installing TensorFlow asks for a package that is not to be had for "
        "this Python and platform.",
        fix=(advice.rebuild,),
    ),
    Rule(
        code="framework-missing",
        patterns=("No module named '{tensorflow|jax|jaxlib|torch}'", "jax requires jaxlib to be"),
        unless=("build-isolation",),
        message="The Python that ran has no such framework. Often it is not the environment's.",
        fix=("Activate the environment, or: envkit run -n NAME -- python ...", advice.rebuild),
    ),
    Rule(
        code="cpu-only-build",
        patterns=(
            *_NO_CUDA,
            "Torch not compiled with CUDA enabled",
            "PyTorch is not linked with support for cuda devices",
            "Cannot initialize CUDA without ATen_cuda library",
            "module 'torch._C' has no attribute '_cuda_",
        ),
        unless=("windows-gpu-unsupported",),
        message="The installed framework is a build without CUDA.",
        fix=(advice.rebuild,),
    ),
    Rule(
        code="cpu-only-build",
        patterns=(
            "a CUDA-enabled jaxlib is not installed",
            "backend 'cuda': module 'jaxlib.xla_extension' has no attribute 'GpuAllocatorConfig'",
            "Backend 'cuda' is not in the list of known backends",
        ),
        # JAX says the same after its plugin has failed to start.
        unless=("jax-plugin", "library-path-pollution", "cuda-library-missing", "cudnn-mismatch"),
        message="JAX is installed without its CUDA plugin.",
        fix=('pip install "jax[cuda12]"', advice.rebuild),
    ),
    Rule(
        code="companion-mismatch",
        patterns=(
            "This version of TensorFlow Probability requires TensorFlow version",
            "operator torchvision::nms does not exist",
            "Detected that PyTorch and {torchvision|TorchAudio} were compiled with different CUDA",
            "jaxlib version ... is newer than and incompatible with jax version",
            "jaxlib is version ..., but this version of jax requires version",
        ),
        message="A package that goes with the framework was made for another release or build.",
        fix=("`envkit fix` installs the version that goes with it.",),
    ),
    Rule(
        code="protobuf-too-new",
        patterns=(
            "Descriptors cannot {not |}be created directly",
            "your generated code is out of date and must be regenerated with protoc",
            "protobuf requires Python '>=",
            "unexpected keyword argument 'including_default_value_fields'",
            "No module named 'google.protobuf.pyext._message'",
        ),
        message="protobuf is newer than the code that was generated for it.",
        fix=(
            advice.fix_if_capped("protobuf", "4"),
            'By hand, up to TensorFlow 2.9: pip install "protobuf<3.21"',
            advice.rebuild,
        ),
        remedy=Require("protobuf<3.21", "later ones cannot load older generated code"),
    ),
    Rule(
        code="protobuf-too-new",
        severity="warning",
        patterns=("'{MessageFactory|SymbolDatabase}' object has no attribute 'GetPrototype'",),
        message="protobuf 6 removed a method that this code calls.",
        fix=('pip install "protobuf<6"',),
    ),
    Rule(
        code="numpy-too-new",
        patterns=(
            "A module that was compiled using NumPy 1.x cannot be run in",
            "_ARRAY_API not found",
            "compiled against ABI version 0x1000009 but this version of numpy is 0x2",
            "numpy.dtype size changed...Expected 96 from C header, got 88",
            "was removed in the NumPy 2.0 release",
            "cannot import name '{ComplexWarning|VisibleDeprecationWarning}' from 'numpy",
            "cannot import name '{float_|string_|unicode_|NaN|Inf|product|asfarray}' from 'numpy'",
            "module 'numpy' has no attribute 'product'",
            "Unable to avoid copy while creating an array as requested",
        ),
        message="numpy 2 is installed, but a package was made for numpy 1.",
        fix=('pip install "numpy<2"', advice.fix_if_capped("numpy", "2"), advice.rebuild),
        remedy=Require("numpy<2", "a package was made for numpy 1"),
    ),
    Rule(
        code="numpy-too-new",
        patterns=(
            "module 'numpy' has no attribute '{object|bool|int|float|complex|str|typeDict}'",
            "module 'numpy' has no attribute '{asscalar|alen|bool8|unicode|warnings}'",
            "cannot import name '{object|int|float|complex}' from 'numpy'",
        ),
        message="The code uses a name that later numpy has removed.",
        fix=(
            'pip install "numpy<1.23"',
            "That has no wheels after Python 3.10, so with a later one replace the name.",
            advice.fix_if_capped("numpy", "1.24"),
            advice.rebuild,
        ),
    ),
    Rule(
        code="numpy-too-new",
        patterns=("Cannot convert a symbolic {tf.|}Tensor (...strided_slice...) to a numpy array",),
        message="From numpy 1.20 on, the recurrent layers of this TensorFlow cannot be built.",
        fix=('pip install "numpy<1.20"', advice.fix_if_capped("numpy", "1.20"), advice.rebuild),
        remedy=Require("numpy<1.20", "this TensorFlow's recurrent layers need that"),
    ),
    Rule(
        code="dependency-too-new",
        patterns=("'str' object has no attribute 'decode'",),
        needs=("hdf5-model",),
        message="With h5py 3, this Keras cannot load its own HDF5 files.",
        fix=('pip install "h5py<3"', advice.fix_if_capped("h5py", "3"), advice.rebuild),
        remedy=Require("h5py<3", "this Keras cannot load its files with h5py 3"),
    ),
    Rule(
        code="dependency-too-new",
        patterns=(
            "Another metric with the same name already exists",
            "cannot import name 'dtensor' from 'tensorflow.compat.v2.experimental'",
        ),
        message="The installed Keras is from a later release than TensorFlow.",
        fix=("Install the keras that has TensorFlow's own minor version.", advice.rebuild),
    ),
    Rule(
        code="dependency-too-new",
        patterns=(
            "{tensorboard|tensorflow_hub|torch}{/|\\}...No module named 'pkg_resources'",
            "cannot import name 'packaging' from 'pkg_resources'",
        ),
        message="This setuptools no longer has the pkg_resources that the release imports.",
        fix=(
            'pip install "setuptools<70"',
            advice.fix_if_capped("setuptools", "82"),
            advice.rebuild,
        ),
    ),
    Rule(
        code="dependency-too-new",
        severity="warning",
        patterns=(
            "module 'gast' has no attribute '{Num|Str|Index|NameConstant}'",
            "Bad argument number for Name: 3, expecting 4",
        ),
        message="This gast lacks syntax nodes that AutoGraph uses, so functions go unconverted.",
        fix=("Install the gast that TensorFlow requires; before 2.2, gast==0.2.2.", advice.rebuild),
    ),
    *(
        Rule(
            code=code,
            severity="warning",
            patterns=(_ABOVE_CAP,),
            when=conditions.exceeds_cap_on(*names),
            message="The framework requires {requirement}, but {version} is installed.",
            fix=('pip install "{requirement}"', advice.FIX_IF_REPORTED, advice.rebuild),
        )
        for code, names in _CAPPED.items()
    ),
    Rule(
        code="user-site-shadowing",
        severity="warning",
        patterns=(
            "/.local/lib/python{version}/site-packages/{numpy|google|tensorflow|keras|jax|torch}/",
            "\\AppData\\Roaming\\Python\\...\\site-packages\\{numpy|google|tensorflow|keras}\\",
        ),
        needs=("protobuf-too-new", "numpy-too-new", "dependency-too-new"),
        when=conditions.in_an_environment,
        message="Packages in your home folder are taking the place of the environment's.",
        fix=("Run it again with PYTHONNOUSERSITE=1.",),
    ),
)
