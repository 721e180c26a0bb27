"""Rules for compiled extensions that are absent, or were built for another framework or GPU."""

import re

from packaging.utils import canonicalize_name

from envkit._diagnose.explain import advice, compiling
from envkit._diagnose.explain.conditions import Condition, Rule
from envkit._diagnose.explain.context import LogContext
from envkit._diagnose.explain.patterns import Match
from envkit._model.extensions import extension_data

# C++ mangles a name as its namespaces, each after its length.
_MANGLED = "{binary}: undefined symbol: _Z{N|NK|NR|NKR|TIN|TVN}"
_TORCH_SYMBOL = (
    _MANGLED + "{2at|3c10|5torch|6caffe2|8pybind116detail11type_casterIN2at}",
    "{binary}: undefined symbol: {THP|THC|aoti_torch_|torch_|c10::|at::}",
)
_TENSORFLOW_SYMBOL = (_MANGLED + "{10tensorflow|3tsl|4absl}",)
_NO_OPERATOR = (
    "No such operator {module}::",
    "RuntimeError: operator {module}::...does not exist",
    "'_OpNamespace' '{module}' object has no attribute",
)
_NO_LIBRARY = "{ImportError|OSError}: {library}: cannot open shared object file"
_NO_BITSANDBYTES = (
    "Could not find the bitsandbytes CUDA binary",
    "CUDA SETUP: Required library version not found",
    "Configured CUDA binary not found at",
)
_OWN_OPERATORS = re.compile(r"aten|prims?|quantized\w*|_?c10d\w*|inductor|mkldnn|profiler|onednn")
# How projects name their compiled modules.
_COMPILED = re.compile(r"_C|_ext|\w+_(cuda|CUDA|cuda_ext|cpp_ext)")
# These are for `envkit fix` to replace, and are not meant to be compiled by their users.
_COMPANIONS = ("torchvision", "torchaudio", "tensorflow_text", "tensorflow_io", "tensorflow_addons")

_REPLACE = (
    advice.FIX_IF_REPORTED,
    "By hand, uninstall it. Then install it and your version of the framework with one command, "
    "from the index or channel that the framework came from.",
    advice.rebuild,
)
_BUILD = (compiling.compilers_first, "Compile it against the installed framework: {rebuild}")
_REBUILD = (compiling.fix_rebuilds, *_BUILD)


def _owner(match: Match) -> str:
    return match.fields.get("module", "").lower() or compiling.binary_module(match)


def _was_compiled_at_run_time(match: Match, context: LogContext) -> bool:
    return "/torch_extensions/" in match.fields["binary"]


def _is_owned_by(*packages: str) -> Condition:
    return lambda match, context: _owner(match) in packages


def _is_an_extensions(match: Match, context: LogContext) -> bool:
    owner = _owner(match)
    is_known = owner in _COMPANIONS or owner in context.catalog.frameworks
    return not (is_known or _OWN_OPERATORS.fullmatch(owner))


def _is_within_a_companion(match: Match, context: LogContext) -> bool:
    return any(name in _COMPANIONS for name in context.values("frame", "module"))


def _is_a_compiled_package(match: Match, context: LogContext) -> bool:
    return canonicalize_name(match.fields["module"]) in extension_data().packages


def _is_a_compiled_module(match: Match, context: LogContext) -> bool:
    parts = ".".join(filter(None, map(match.fields.get, ("module", "name")))).split(".")
    if parts[0] in ("jaxlib", *_COMPANIONS, *context.catalog.frameworks):
        return False
    is_listed = len(parts) == 1 and extension_data().owner_of(parts[0])
    return bool(is_listed or _COMPILED.fullmatch(parts[-1]))


RULES = (
    Rule(
        code="companion-mismatch",
        patterns=(*_TORCH_SYMBOL, *_TENSORFLOW_SYMBOL, *_NO_OPERATOR),
        when=_is_owned_by(*_COMPANIONS),
        unless=("no-image-extension",),
        message="A package that goes with the framework was compiled for another release of it.",
        fix=_REPLACE,
    ),
    Rule(
        code="companion-mismatch",
        patterns=(
            "Couldn't load custom C++ ops. This can happen if your PyTorch and torchvision",
            "Could not run 'torchvision::...' with arguments from the 'CUDA' backend",
            "partially initialized module 'torchvision' has no attribute 'extension'",
        ),
        message="torchvision was compiled for another PyTorch, or without CUDA.",
        fix=_REPLACE,
    ),
    Rule(
        code="cuda-library-missing",
        patterns=(_NO_LIBRARY,),
        needs=("extension-import",),
        when=_is_within_a_companion,
        message="A package that goes with the framework needs {library}. Most likely it was built "
        "for another CUDA.",
        fix=_REPLACE,
    ),
    Rule(
        code="companion-mismatch",
        severity="warning",
        patterns=("Failed to load image Python extension:...{undefined symbol|libtorch|libc10}",),
        message="torchvision was compiled for another PyTorch, so it cannot decode images.",
        fix=_REPLACE,
    ),
    Rule(
        code="library-path-pollution",
        patterns=(*_TORCH_SYMBOL, "{binary}: undefined symbol: {nccl|cupti|cuda}"),
        when=_is_owned_by("torch"),
        message="PyTorch is loading a library from another installation of PyTorch or CUDA, or "
        "one that another package has replaced.",
        fix=(
            "Run it again after: unset LD_LIBRARY_PATH",
            "If that does not help, `pip check` names the package that was replaced.",
            advice.rebuild,
        ),
    ),
    Rule(
        code="extension-abi-mismatch",
        patterns=("xFormers was built for: PyTorch ...(you have {version}",),
        message="xformers was built for another PyTorch, CUDA or Python. This PyTorch is "
        "{version}.",
        fix=(
            'Let pip find the one for this PyTorch: pip install -U xformers "torch=={version}"',
            "If only the CUDA differs, uninstall xformers first, and give `--index-url` with the "
            "index that PyTorch came from.",
            advice.FIX_IF_REPORTED,
        ),
    ),
    Rule(
        code="extension-abi-mismatch",
        patterns=_TORCH_SYMBOL,
        when=_was_compiled_at_run_time,
        message="An extension that is compiled at its first use was left by another PyTorch.",
        fix=(
            "Delete its folder under torch_extensions, so that the next run compiles it again.",
            compiling.compilers_first,
        ),
    ),
    Rule(
        code="extension-abi-mismatch",
        patterns=("version mismatch! DeepSpeed ops were compiled and installed with a different",),
        message="DeepSpeed's operations were compiled for another PyTorch or CUDA.",
        fix=(
            compiling.compilers_first,
            "With no DS_BUILD_ variable set, it compiles them at their first use: "
            f"{compiling.REINSTALL} deepspeed",
        ),
    ),
    Rule(
        code="extension-abi-mismatch",
        patterns=(
            "Detected that PyTorch and {module} were compiled with different CUDA versions",
            "{binary}: undefined symbol: {__cudaPopCall|__cudaPushCall|__cudaRegister|cuda}",
        ),
        when=_is_an_extensions,
        details=compiling.rebuilding,
        message="A compiled extension was built with another CUDA than the one that is loaded.",
        fix=_BUILD,
    ),
    Rule(
        code="extension-abi-mismatch",
        patterns=(*_TORCH_SYMBOL, *_NO_OPERATOR),
        when=_is_an_extensions,
        details=compiling.rebuilding,
        message="A compiled extension needs a symbol or an operator that is missing, as when it "
        "was built for another PyTorch.",
        fix=_REBUILD,
    ),
    Rule(
        code="extension-abi-mismatch",
        patterns=_TENSORFLOW_SYMBOL,
        when=_is_an_extensions,
        message="A custom operation was compiled for another TensorFlow, or with other flags.",
        fix=(
            "Compile it again with the flags from `tf.sysconfig.get_compile_flags()` and "
            "`tf.sysconfig.get_link_flags()`, or install the package's build for this TensorFlow.",
        ),
    ),
    Rule(
        code="extension-abi-mismatch",
        patterns=(
            # Only PyTorch 1.8 to 1.13 split their CUDA library in these two.
            "libtorch_cuda_{cu|cpp}.so: cannot open shared object file",
            "DLL load failed while importing {_C|_ext|flash_attn_2_cuda}: The specified procedure",
        ),
        unless=("companion-mismatch",),
        details=compiling.rebuilding,
        message="A compiled extension was built for another PyTorch.",
        fix=_REBUILD,
    ),
    Rule(
        code="extension-abi-mismatch",
        patterns=(
            "{libc10|libtorch|libtorch_cpu|libtorch_python}.so: cannot open shared object file",
        ),
        unless=("companion-mismatch",),
        message="An extension cannot find PyTorch's libraries, which only `import torch` loads.",
        fix=("Put `import torch` before the import of the extension.",),
    ),
    Rule(
        code="extension-abi-mismatch",
        patterns=("{libc10_cuda|libtorch_cuda}.so: cannot open shared object file",),
        unless=("companion-mismatch",),
        message="An extension needs PyTorch's CUDA libraries. Either it was imported before "
        "PyTorch, or this PyTorch is a build without CUDA.",
        fix=(
            "Put `import torch` before the import of the extension.",
            f"If {compiling.SHOW_TORCH_CUDA} prints None, you need a build with CUDA.",
            advice.rebuild,
        ),
    ),
    Rule(
        code="cuda-library-missing",
        patterns=(_NO_LIBRARY,),
        needs=("extension-import",),
        details=compiling.rebuilding,
        message="A compiled extension needs {library}. Most likely it was built for another CUDA "
        "than the framework's.",
        fix=_BUILD,
    ),
    Rule(
        code="extension-not-built",
        patterns=("{ModuleNotFound|Import}Error: No module named '{module}'",),
        when=_is_a_compiled_package,
        details=compiling.installing,
        message="{module} is not installed in the Python that ran. It has to be compiled against "
        "PyTorch.",
        fix=(compiling.compilers_first, "Install it: {install}"),
    ),
    Rule(
        code="extension-not-built",
        patterns=(
            "{ModuleNotFound|Import}Error: No module named '{module}'",
            "from {module} import {name} ImportError: cannot import name",
            "cannot import name '{name}' from {partially initialized module |}'{module}'",
        ),
        when=_is_a_compiled_module,
        unless=("extension-abi-mismatch", "build-isolation"),
        details=compiling.rebuilding,
        message="Compiled code is missing for {module}. It was never built, or was built for "
        "another Python.",
        fix=(*_BUILD, "If it is installed, do not run Python from within its source folder."),
    ),
    Rule(
        code="extension-not-built",
        patterns=(
            "RuntimeError: Not compiled with {CUDA|GPU} support",
            "RuntimeError: ...is not compiled with GPU support",
            "implementation for device cuda:...not found",
            "apex.optimizers...requires cuda extensions",
            "ImportError: Could not find module '_...{_cpu|_cuda}' in",
            "{=|return} _C.{name}(...NameError: name '_C' is not defined",
        ),
        unless=("extension-abi-mismatch", "companion-mismatch"),
        details=compiling.rebuilding,
        message="An extension was installed without its CUDA code, as happens when the build "
        "finds no nvcc or no GPU.",
        fix=(*_BUILD, "Where the build sees no GPU, set FORCE_CUDA=1 and TORCH_CUDA_ARCH_LIST."),
    ),
    Rule(
        code="extension-not-built",
        patterns=(
            "torch_extensions/....so: cannot open shared object file",
            "No module named '{upfirdn2d|bias_act|filtered_lrelu|nvdiffrast}_plugin'",
        ),
        message="An extension that is compiled at its first use is missing, because that build "
        "failed. The first error of the first run says why.",
        fix=(
            "Delete ~/.cache/torch_extensions, and run it again in one process to see that error.",
            compiling.compilers_first,
        ),
    ),
    Rule(
        code="extension-not-built",
        patterns=(
            "xFormers wasn't {build|built} with CUDA support",
            "Need to compile C++ extensions to {use all xFormers features|get sparse attention}",
        ),
        unless=("extension-abi-mismatch",),
        message="xformers has no CUDA code that this PyTorch can load.",
        fix=(
            "With your PyTorch's version for X.Y.Z: pip uninstall xformers, and then "
            'pip install xformers "torch==X.Y.Z"',
            advice.FIX_IF_REPORTED,
        ),
    ),
    Rule(
        code="extension-not-built",
        severity="warning",
        patterns=(
            "apex was installed without --cuda_ext",
            "Failed to load custom C++ ops. Running on CPU mode Only",
        ),
        details=compiling.rebuilding,
        message="An extension was installed without its CUDA code, so slower code runs instead.",
        fix=_BUILD,
    ),
    Rule(
        code="companion-mismatch",
        patterns=_NO_BITSANDBYTES,
        needs=("bitsandbytes-failed",),
        unless=("cpu-only-build",),
        message="bitsandbytes has no library for PyTorch's CUDA.",
        fix=(advice.FIX_IF_REPORTED, "For a recent CUDA: pip install -U bitsandbytes"),
    ),
    Rule(
        code="companion-mismatch",
        severity="warning",
        patterns=(*_NO_BITSANDBYTES, "bitsandbytes was compiled without GPU support"),
        unless=("cpu-only-build", "bitsandbytes-failed"),
        message="bitsandbytes has no library for PyTorch's CUDA, or PyTorch sees no GPU.",
        fix=(advice.FIX_IF_REPORTED, "For a recent CUDA: pip install -U bitsandbytes"),
    ),
)
