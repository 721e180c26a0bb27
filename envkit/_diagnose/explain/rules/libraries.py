"""Rules for shared libraries that are missing, or are not the right ones."""

from envkit._diagnose.explain import advice, compiling, conditions
from envkit._diagnose.explain.conditions import Rule
from envkit._diagnose.explain.context import CLUES

_FIX = "In that environment: envkit fix"
_INSTALL = (_FIX, "A link to another version of a library is no substitute.", advice.rebuild)
_INSTALL_ZLIB = "Put a 64-bit zlibwapi.dll on PATH: conda install -c conda-forge zlib-wapi"
_CLEAN_LIBRARY_PATH = (
    "Take the environment's lib folder off LD_LIBRARY_PATH, in your shell's start-up files and in "
    "its etc/conda/activate.d. `envkit fix` then exposes the CUDA libraries alone.",
)
_LINK_DRIVER = (
    "mkdir -p ~/libcuda && "
    "ln -sf \"$(/sbin/ldconfig -p | grep -om1 '/.*/libcuda.so.1$')\" ~/libcuda/libcuda.so"
)
_BY_SYSTEM = (
    "(required by {/usr/bin/|/bin/|/usr/sbin/|/usr/lib/git-core/|ssh|bash|vi|tmux|curl|git}"
)

RULES = (
    Rule(
        code="executable-stack",
        patterns=("cannot enable executable stack as shared object requires",),
        message="A library asks for an executable stack, which glibc refuses from 2.41 on.",
        fix=(advice.FIX_IF_REPORTED, "For one run, set GLIBC_TUNABLES=glibc.rtld.execstack=2."),
    ),
    Rule(
        code="library-path-pollution",
        patterns=(
            "OpenSSL version mismatch. Built against",
            "symbol lookup error: {/usr|}/lib...undefined symbol: {ffi_|EVP_|SSL_|krb5|k5_}",
            "libp11-kit.so.0: undefined symbol: ffi_type_pointer",
            "{libk5crypto|libssh|libldap}...undefined symbol: EVP_",
            f"{{conda}}/...: version `...' not found {_BY_SYSTEM}",
            "{conda}/...: version `OPENSSL_...' not found (required by {/usr|}/lib",
            "symbol lookup error: ...{conda}/...lib{ncurses|tinfo|readline|curl|ssl}",
        ),
        message="A system program is loading a conda environment's libraries in place of its own.",
        fix=_CLEAN_LIBRARY_PATH,
    ),
    Rule(
        code="library-path-pollution",
        patterns=(
            # cuSPARSE is installed with JAX, and fails to load beside an older nvJitLink.
            "Unable to load cuSPARSE. Is it installed?",
            "The cuSPARSE library was not found",
            "undefined symbol: __nvJitLink",
            "symbol __nvJitLink...not defined in file",
            "undefined symbol: cublasLt...version libcublasLt.so",
            "symbol {cublasLt|free_gemm_select}...version libcublasLt.so",
            "Looks like your LD_LIBRARY_PATH contains incompatible version of cudnn",
        ),
        message="Another CUDA, most likely on LD_LIBRARY_PATH, is being mixed with the one that "
        "was installed with the framework.",
        fix=(
            "Run it again after: unset LD_LIBRARY_PATH",
            "`envkit doctor` names the setting that adds the other CUDA.",
        ),
    ),
    Rule(
        code="library-path-pollution",
        severity="warning",
        patterns=("{conda}/...: no version information available (required by",),
        message="System programs are loading a conda environment's libraries. This one only "
        "complains, but ssh and git can fail.",
        fix=_CLEAN_LIBRARY_PATH,
    ),
    Rule(
        code="libcuda-link-missing",
        patterns=CLUES["bare-libcuda"],
        message="The driver is being opened as libcuda.so, but the loader finds it only as "
        "libcuda.so.1. That is usual under WSL2, and in some containers.",
        fix=(
            "Under WSL2: export LD_LIBRARY_PATH=/usr/lib/wsl/lib:$LD_LIBRARY_PATH",
            advice.FIX_IF_REPORTED,
            f"Elsewhere: {_LINK_DRIVER} && export LD_LIBRARY_PATH=~/libcuda:$LD_LIBRARY_PATH",
        ),
    ),
    Rule(
        code="libcuda-link-missing",
        patterns=("libcuda.so cannot found!",),
        message="triton cannot find libcuda.so. The driver is often there only as libcuda.so.1, "
        "or is missing from the loader's cache.",
        fix=(
            f"{_LINK_DRIVER} && export TRITON_LIBCUDA_PATH=~/libcuda",
            "If `/sbin/ldconfig -p` does not list the driver, set that variable to the driver's "
            "own folder. Under Apptainer it is /.singularity.d/libs.",
            "A triton that ignores that variable needs the link beside libcuda.so.1.",
        ),
    ),
    Rule(
        code="libcuda-link-missing",
        patterns=(
            "{cannot find|unable to find library} -l{linked}",
            "they are set to NOTFOUND...CUDA_CUDA_LIBRARY",
        ),
        when=conditions.links_the_driver,
        message="The linker needs the name libcuda.so, and a working driver may be there only as "
        "libcuda.so.1. That is usual under WSL2, and in containers.",
        fix=(
            f"{_LINK_DRIVER} && export LIBRARY_PATH=~/libcuda:$LIBRARY_PATH",
            compiling.add_compilers,
        ),
    ),
    Rule(
        code="libcuda-link-missing",
        severity="warning",
        patterns=("CalledProcessError: Command '['......'-lcuda'",),
        unless=("toolkit-incomplete", "compiler-mismatch"),
        message="triton could not compile its link to the driver, and the log lacks the "
        "compiler's own message. Most often libcuda.so or Python's headers are missing.",
        fix=(
            f"{_LINK_DRIVER} && export LIBRARY_PATH=~/libcuda:$LIBRARY_PATH",
            "For the headers of the system's Python, on Debian or Ubuntu: sudo apt install "
            "python3-dev",
            compiling.add_compilers,
        ),
    ),
    Rule(
        code="libstdcxx-too-old",
        patterns=(
            "version {`|'|\u2018|}{GLIBCXX|CXXABI}_...not found",
            # The code of gcc 11 and later calls these.
            "undefined symbol: _ZSt28__throw_bad_array_new_length",
            "undefined symbol: _ZNSt15__exception_ptr13exception_ptr{9_M_addref|10_M_release}",
        ),
        message="The libstdc++ that was loaded first is older than a library needs.",
        fix=(
            "If the path is in the environment: conda install -c conda-forge libstdcxx-ng",
            "If it is the system's, import the framework before other packages.",
            advice.FIX_IF_REPORTED,
            advice.rebuild,
        ),
    ),
    Rule(
        code="zlib-missing",
        patterns=(
            "Could not {locate|load library|load dynamic library '|find} zlibwapi.dll",
            "zlibwapi.dll {was |is |}{not found|missing}",
        ),
        message="This cuDNN for Windows needs zlibwapi.dll, which it does not come with.",
        fix=(_INSTALL_ZLIB,),
    ),
    Rule(
        code="zlib-missing",
        patterns=("Could not load library cudnn_cnn_{infer|train}64_8.dll. Error code {126|193}",),
        message="A part of cuDNN did not load. Most often the file is there, but the 64-bit "
        "zlibwapi.dll that it needs is not.",
        fix=(_INSTALL_ZLIB, "Check too that all of cuDNN's DLLs are on PATH."),
    ),
    Rule(
        code="cudnn-mismatch",
        patterns=(
            "Loaded runtime CuDNN library: {loaded}...but source was compiled with{:|} {built}",
            "Found cuDNN version {loaded}, but JAX was built against version {built}",
            "Outdated cuDNN installation found...Minimum supported: {built}"
            "...Installed version: {loaded}",
            "PyTorch was compiled against ({built}) but found runtime version ({loaded})",
            "PyTorch was compiled against {built} but linked against {loaded}",
        ),
        message="cuDNN {loaded} was loaded, but the framework was built for {built}.",
        fix=("`envkit doctor` shows where that cuDNN comes from.", _FIX, advice.rebuild),
    ),
    Rule(
        code="cudnn-mismatch",
        patterns=(
            "Loaded runtime CuDNN library:",
            "cuDNN version {incompatibility|mismatch}",
            "Outdated cuDNN installation found",
            "CUDNN_STATUS_{SUBLIBRARY_|}VERSION_MISMATCH",
            "libcudnn...undefined symbol: ...version libcudnn",
            "version libcudnn...not defined in file libcudnn",
            "{Could not load|Invalid handle. Cannot load} symbol cudnn...undefined symbol: cudnn",
        ),
        message="The cuDNN that was loaded is not the framework's, or is a mix of two versions.",
        fix=("`envkit doctor` shows where each part comes from.", _FIX, advice.rebuild),
    ),
    Rule(
        code="cuda-mismatch",
        patterns=(
            "Found {CUDA|cuBLAS|cuFFT|cuSOLVER|cuSPARSE|cuPTI} version {loaded}, but JAX was built",
            "Outdated {CUDA|cuBLAS|cuFFT|cuSOLVER|cuSPARSE|cuPTI} installation found",
            "Detected that PyTorch and torch{vision|audio} were compiled with different CUDA",
        ),
        message="The CUDA in use is not the one that the framework was built against.",
        fix=("`envkit doctor` shows which CUDA is found, and where.", advice.rebuild),
    ),
    Rule(
        code="cuda-library-missing",
        patterns=("providers_cuda.so with error: {library}: cannot open shared object file",),
        message="ONNX Runtime cannot find {library}, so it uses the CPU. Often it is a build for "
        "another CUDA than the one that is installed.",
        fix=(_FIX, advice.onnxruntime_builds, advice.rebuild),
    ),
    Rule(
        code="cuda-library-missing",
        patterns=("CuPy failed to load {library}", "CuPy failed to load {extra_library}"),
        message="CuPy cannot find one of CUDA's libraries, which its wheel does not come with.",
        fix=(
            "Put the lib64 folder of a toolkit of that major version on LD_LIBRARY_PATH; on a "
            "cluster, load its module.",
            "Or replace the wheel with a build that brings CUDA: conda install -c conda-forge cupy",
            advice.FIX_IF_REPORTED,
        ),
    ),
    Rule(
        code="cuda-library-missing",
        patterns=(
            "Could not {load dynamic|dlopen} library '{library}'",
            "Couldn't open CUDA library {library}",
            "ImportError: Could not find '{library}'",
            "{ImportError|OSError|shared libraries}: {library}: cannot open shared object file",
            "Could not {load library|locate} {library}",
            "Unable to load any of ...{library}",
            "Library not loaded: @rpath/{library}",
            "Library {library} is not found or cannot be loaded",
            "version `{library}' not found",
        ),
        when=conditions.is_not_cudart,
        unless=("zlib-missing", "cudnn-mismatch", "libcuda-link-missing"),
        message="The loader cannot find {library}, or something that it needs.",
        fix=_INSTALL,
    ),
    Rule(
        code="cuda-library-missing",
        patterns=(
            "{ImportError|OSError|shared libraries|. Error}: {extra_library}: cannot open shared",
            "nvrtc: error: failed to open {extra_library}",
        ),
        message="The loader cannot find {extra_library}.",
        fix=_INSTALL,
    ),
    Rule(
        code="cuda-library-missing",
        patterns=(
            "Cannot dlopen some GPU libraries",
            "Unable to load {CUDA|cuDNN|cuBLAS|cuFFT|cuSOLVER|cuPTI}. Is it installed?",
            "The {cuDNN|cuBLAS|cuFFT|cuSOLVER} library was not found",
            "Unable to load cuDNN DSO",
            "CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED",
            "ValueError: lib{cu|nv|nccl}...not found in the system path",
            'Error loading "...{cudnn|cublas|cufft|cusparse|nvrtc}...or one of its dependencies',
        ),
        unless=("libcuda-link-missing",),
        message="A CUDA library could not be loaded, so the GPU is not used. With NVIDIA's "
        "wheels it is often installed, but not where the loader looks.",
        fix=("`envkit doctor` names it.", _FIX, advice.rebuild),
    ),
    Rule(
        code="cuda-library-missing",
        patterns=CLUES["bitsandbytes-failed"],
        # Its other messages say more, and the rule after this one names the library.
        unless=("companion-mismatch", "libstdcxx-too-old", "libcuda-link-missing", "unopened"),
        message="bitsandbytes could not load its CUDA code, most often because it cannot find "
        "the libraries of PyTorch's CUDA.",
        fix=(
            "`python -m bitsandbytes` shows which library it tried.",
            advice.FIX_IF_REPORTED,
            "Or take a recent release, which looks beside PyTorch: pip install -U bitsandbytes",
        ),
    ),
    # Apart, since a program may say "not found" of a place that it merely tried.
    *(
        Rule(
            code="cuda-library-missing",
            patterns=(f"{{library}}{failure}",),
            unless=("gpu-works", "cudart-optional", "tensorrt", "zlib-missing", "cudnn-mismatch"),
            message="The loader cannot find {library}, or something that it needs.",
            fix=_INSTALL,
        )
        for failure in (": cannot open shared object file", "{ not found| was not found}")
    ),
    Rule(
        code="cuda-library-missing",
        severity="warning",
        patterns=("ImportError: DLL load failed: The specified module could not be found",),
        needs=("early-tensorflow",),
        message="Windows does not say which DLL is missing. For an early tensorflow-gpu it is "
        "usually CUDA's or cuDNN's, and otherwise the Visual C++ runtime.",
        fix=("`envkit doctor` names it.", advice.rebuild),
    ),
    Rule(
        code="cuda-library-missing",
        severity="warning",
        patterns=(
            "Could not load dynamic library '{libcudart|cudart64}",
            # Despite its words, this comes from the loader of the runtime, not of the driver.
            "Could not find cuda drivers on your machine",
        ),
        unless=("gpu-works", "zlib-missing", "cudnn-mismatch"),
        message="The CUDA runtime library was not found at import. That matters only if this "
        "machine has a GPU and TensorFlow then lists none.",
        fix=_INSTALL,
    ),
)
