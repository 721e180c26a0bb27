"""Rules for what compiling an extension needs: the framework, nvcc, a host compiler and headers."""

from envkit._diagnose.explain import advice, compiling, conditions
from envkit._diagnose.explain.conditions import Rule

_NO_CUDA_HOME = (
    "CUDA_HOME environment variable is not set",
    "CUDA was not found on the system, please set the CUDA_HOME",
)
_TORCH_MISMATCH = "mismatches the version that was used to compile"
_NO_ARCHITECTURE = (
    "Unsupported gpu architecture '{compute|sm}_{capability}{a|f|}'",
    "Value '{compute|sm}_{capability}{a|f|}' is not defined for option 'gpu-{architecture|code}'",
)
_GET_NVCC = (compiling.add_compilers, compiling.install_toolkit)
_BUILD_TOOLS = "pip install setuptools wheel packaging ninja numpy psutil"
_NO_ISOLATION = (
    f"With the framework installed, add the build's tools: {_BUILD_TOOLS}",
    "Then: pip install --no-build-isolation {package}",
    "In a uv project, name the package under `no-build-isolation-package` in `[tool.uv]`.",
    compiling.compilers_first,
)
_GCC = "{/usr/bin/|}{x86_64-linux-gnu-|x86_64-conda-linux-gnu-|}{gcc|g++|cc|c++}"
_FEWER_JOBS = ("Set MAX_JOBS=1 in the environment, and build again.",)
_HEADERS = (
    "{cuda|cuda_runtime|cuda_runtime_api|cuda_fp16|cuda_bf16|cuda_profiler_api|cublas_v2|cublasLt"
    "|cusparse|cusolverDn|cusolver_common|curand|curand_kernel|cufft|nvrtc|crt/host_config"
    "|crt/host_defines|thrust/complex}.h",
    "{nv/target|cub/cub.cuh|cuda/std/type_traits|cuda/std/utility}",
)

RULES = (
    Rule(
        code="build-isolation",
        patterns=(
            "No module named '{torch|tensorflow|jax}'",
            "ModuleNotFoundError: No module named '{packaging|numpy|psutil|wheel|ninja}'",
            "depends on {`|}torch{`|}, but doesn't declare it as a build dependency",
            "Unable to pre-compile...{without torch installed|please first install torch}",
            "torch is required for pre-compiling ops",
        ),
        needs=("isolated-build",),
        details=compiling.failed_package,
        message="The installer builds the package in a temporary environment, where its setup "
        "script cannot import what you have installed.",
        fix=_NO_ISOLATION,
    ),
    Rule(
        code="build-isolation",
        patterns=(_TORCH_MISMATCH,),
        needs=("isolated-torch",),
        details=compiling.failed_package,
        message="The installer builds the package in a temporary environment, against another "
        "PyTorch that it downloaded there.",
        fix=_NO_ISOLATION,
    ),
    Rule(
        code="framework-missing",
        patterns=("No module named '{torch|tensorflow|jax}'",),
        needs=("setup-script",),
        unless=("build-isolation",),
        details=compiling.failed_package,
        message="A package's setup script imports the framework, which is not installed yet.",
        fix=("Install the framework first, with a command of its own.", *_NO_ISOLATION),
    ),
    Rule(
        code="extension-not-built",
        patterns=(
            "ModuleNotFoundError: No module named '{setuptools|packaging|psutil|wheel|ninja}'",
            "invalid command 'bdist_wheel'",
            "Cannot import 'setuptools.build_meta'",
        ),
        needs=("setup-script",),
        unless=("build-isolation", "framework-missing"),
        message="The package's build needs a tool that is not installed. Without build isolation, "
        "the installer does not bring it.",
        fix=(_BUILD_TOOLS,),
    ),
    Rule(
        code="cpu-only-build",
        patterns=_NO_CUDA_HOME,
        needs=("cpu-torch",),
        message="This PyTorch is a build without CUDA, so it ignores CUDA_HOME and cannot compile "
        "a CUDA extension.",
        fix=(advice.rebuild,),
    ),
    Rule(
        code="nvcc-missing",
        patterns=_NO_CUDA_HOME,
        unless=("cpu-only-build",),
        message="PyTorch finds no CUDA toolkit to compile the extension with. Its own package has "
        "CUDA's libraries, but no nvcc.",
        fix=(*_GET_NVCC, "If PyTorch's CUDA version is None, install a build with CUDA first."),
    ),
    Rule(
        code="nvcc-missing",
        patterns=(
            "CUDA_HOME does not exist, unable to compile CUDA op",
            "nvcc not found at '",
            "No such file or directory: '{folder}nvcc'",
            "/nvcc{: not found|: command not found|: No such file or directory}",
            "nvcc{.exe|}{'|} failed: No such file or directory",
            "unable to execute '{folder}nvcc': No such file",
            "{make|sh}: {1: |}nvcc: {not found|command not found|No such file}",
            "The nvcc binary could not be located",
            "No CMAKE_CUDA_COMPILER could be found",
            "Could not find compiler set in environment variable CUDACXX",
            "Could not find {nvcc|`nvcc`}{, please set CUDAToolkit_ROOT| executable in}",
            "Failed to find nvcc",
            "RuntimeError: {--|}{module} was requested, but nvcc was not found",
        ),
        unless=("cpu-only-build",),
        message="The build cannot find nvcc, CUDA's compiler. Either no toolkit is installed, or "
        "CUDA_HOME or PATH names a folder without one.",
        fix=_GET_NVCC,
    ),
    Rule(
        code="nvcc-missing",
        severity="warning",
        patterns=(
            "was requested, but nvcc was not found",
            "nvcc: {command |}not found",
            "Command 'nvcc' not found",
            "command not found: nvcc",
            "'nvcc' is not recognized as",
            "No CUDA toolkit found. gsplat will be disabled",
        ),
        unless=("cpu-only-build",),
        message="nvcc was not found. That matters only for compiling CUDA code.",
        fix=_GET_NVCC,
    ),
    Rule(
        code="cuda-mismatch",
        patterns=(
            f"The detected CUDA version ({{loaded}}) {_TORCH_MISMATCH} PyTorch ({{built}})",
            "Please make sure to use the same CUDA versions.', '{loaded}', '{built}'",
            "Installed CUDA version {loaded} does not match the version torch was compiled with "
            "{built}, unable to compile",
        ),
        unless=("build-isolation",),
        message="The build found the nvcc of CUDA {loaded}, but PyTorch was built with {built}.",
        fix=(
            compiling.add_compilers,
            "Without envkit, install or load CUDA Toolkit {built}, and set CUDA_HOME to its "
            "folder.",
        ),
    ),
    Rule(
        code="cuda-mismatch",
        patterns=(
            f"The detected CUDA version (...) {_TORCH_MISMATCH}",
            "Cuda extensions are being compiled with a version of Cuda that does not match",
        ),
        unless=("build-isolation",),
        message="The nvcc that the build found is not from the CUDA that PyTorch was built with.",
        fix=_GET_NVCC,
    ),
    Rule(
        code="cuda-mismatch",
        patterns=(
            "CUDA compiler and CUDA toolkit headers are incompatible",
            "Found two conflicting CUDA {installs|versions}:",
        ),
        message="nvcc is reading the headers of another version of CUDA.",
        fix=("Take the other CUDA's folders off CPATH and the build's -I options.", *_GET_NVCC),
    ),
    Rule(
        code="cuda-mismatch",
        patterns=_NO_ARCHITECTURE,
        when=compiling.was_dropped,
        details=compiling.architecture,
        message="The build asks for compute capability {capability}, which this nvcc no longer "
        "supports.",
        fix=(
            "Take it out of TORCH_CUDA_ARCH_LIST, or out of the -gencode and -arch options in the "
            "project's build script. If it is your own GPU's, use an earlier CUDA.",
        ),
    ),
    Rule(
        code="nvcc-too-old",
        patterns=_NO_ARCHITECTURE,
        when=lambda match, context: not compiling.was_dropped(match, context),
        details=compiling.architecture,
        message="This nvcc cannot compile for compute capability {capability}, which needs "
        "{first} at least.",
        fix=(
            "If the framework's own CUDA is older than that too, set TORCH_CUDA_ARCH_LIST to an "
            'earlier capability with PTX, such as "{earlier}+PTX", or take a release from '
            "`envkit list --gpu {capability}`. Otherwise get the nvcc that matches it.",
            *_GET_NVCC,
        ),
    ),
    Rule(
        code="nvcc-too-old",
        patterns=(
            "is only supported on CUDA {version} and above",
            "RuntimeError: CUDA {version} or higher is required to build",
        ),
        message="The package needs the nvcc of CUDA {version} or later, and the build found an "
        "older one.",
        fix=(*_GET_NVCC, "If the framework's own CUDA is older too, take a later release of it."),
    ),
    Rule(
        code="nvcc-too-old",
        patterns=(
            "nvcc fatal : Value 'c++{14|17|20}' is not defined for option 'std'",
            "nvcc fatal : Unknown option '{--|-|}{generate-dependencies-with-compile|threads}'",
        ),
        message="The nvcc that the build found is too old for the options that it is given. Often "
        "it is the system's, in /usr/bin.",
        fix=_GET_NVCC,
    ),
    Rule(
        code="cuda-mismatch",
        patterns=("Unsupported .version ...; current version is",),
        needs=("compiler-failed",),
        message="nvcc ran the ptxas of an earlier CUDA, so parts of two toolkits are mixed.",
        fix=("Take the other toolkit off PATH.", *_GET_NVCC),
    ),
    Rule(
        code="gpu-unsupported",
        patterns=("Unknown CUDA arch (...) or GPU not supported",),
        message="This PyTorch cannot compile for an architecture that TORCH_CUDA_ARCH_LIST names, "
        "or if that is unset, for this GPU.",
        fix=(
            "Name one that it knows, with PTX for later GPUs. On Ampere or later, from PyTorch "
            '1.7: export TORCH_CUDA_ARCH_LIST="8.0+PTX"',
            compiling.add_compilers,
        ),
    ),
    Rule(
        code="compiler-mismatch",
        patterns=("unsupported GNU version! gcc versions later than {loaded} are not supported",),
        message="The host compiler is too new for this nvcc, which accepts gcc {loaded} at most.",
        fix=(
            compiling.add_compilers,
            "By hand, install that gcc and: export CC=gcc-{loaded} CXX=g++-{loaded}",
        ),
    ),
    Rule(
        code="compiler-mismatch",
        patterns=(
            "unsupported {GNU|clang} version!",
            "is {greater than the maximum|less than the minimum} required version by CUDA",
            # gcc 11.3's own headers, under an nvcc before 11.6.2.
            "std_function.h...error: parameter packs not expanded with",
            'error: identifier "{_Float32|_Float64|_Float128|__builtin_dynamic_object_size}" is '
            "undefined",
        ),
        message="This nvcc does not support the version of the host compiler.",
        fix=(
            compiling.add_compilers,
            "By hand, set CC and CXX to a gcc and a g++ that it supports, most often earlier ones.",
        ),
    ),
    Rule(
        code="compiler-mismatch",
        patterns=(
            "You're trying to build PyTorch with a too old version of {GCC|Clang}",
            "unrecognized command{ |-}line option {'|\u2018|\"}-std={c|gnu}++{14|17|20}",
        ),
        message="The host compiler is too old for the framework's headers.",
        fix=(compiling.add_compilers, "By hand, set CC and CXX to a later gcc and g++."),
    ),
    Rule(
        code="compiler-mismatch",
        patterns=(
            "unsupported Microsoft Visual Studio version!",
            "STL1002: Unexpected compiler version, expected CUDA",
        ),
        message="This nvcc does not support the installed version of Visual Studio.",
        fix=(
            "Add an earlier MSVC toolset in the Visual Studio Installer, and build in a prompt "
            "that selects it, as in: vcvars64.bat -vcvars_ver=14.29",
            "Set DISTUTILS_USE_SDK=1 there, so that setuptools keeps that choice.",
        ),
    ),
    Rule(
        code="compiler-mismatch",
        patterns=(
            "Microsoft Visual C++ {version} {or greater |}is required",
            "Cannot find compiler 'cl.exe' in PATH",
            "Command '['where', 'cl']' returned non-zero",
            "Could not find MSVC/GCC/CLANG installation on this computer",
        ),
        message="The build cannot find Microsoft's C++ compiler.",
        fix=(
            'Install Visual Studio\'s Build Tools with "Desktop development with C++", and build '
            "in its x64 Native Tools Command Prompt.",
        ),
    ),
    Rule(
        code="compiler-mismatch",
        patterns=(
            "Failed to find C compiler. Please specify via CC",
            "No working C++ compiler found",
            f"command '{_GCC}' failed: No such file",
            f"unable to execute '{_GCC}': No such file",
            f"No such file or directory: '{_GCC}'",
            f"Command '['which', '{_GCC}']' returned non-zero",
            f"sh: {{1: |line 1: |}}{_GCC}: {{command |}}not found",
            "No CMAKE_{C|CXX}_COMPILER could be found",
            "Could not find compiler set in environment variable {CC|CXX}:",
            "{cannot execute|error trying to exec} {'|\u2018}cc1plus",
            "No such file or directory nvcc fatal : Failed to preprocess host compiler properties",
        ),
        message="The code needs a C or C++ compiler, and none was found.",
        fix=(compiling.add_compilers, "By hand, on Debian or Ubuntu: sudo apt install g++"),
    ),
    Rule(
        code="nvcc-missing",
        patterns=(
            "Failed to detect a default CUDA architecture",
            "The CUDA compiler identification is unknown",
            "Your installed Caffe2 version uses CUDA but I cannot find the CUDA libraries",
            "(message): Specify CUDA_TOOLKIT_ROOT_DIR",
        ),
        # CMake says the same of an nvcc that it found, if that cannot compile.
        unless=("cpu-only-build", "compiler-mismatch", "nvcc-too-old", "cuda-mismatch"),
        message="CMake cannot find a CUDA toolkit with an nvcc that works.",
        fix=(
            *_GET_NVCC,
            "CMake does not read CUDA_HOME, so put its bin folder on PATH, and delete the build "
            "folder, where CMake remembers what it found.",
        ),
    ),
    Rule(
        code="toolkit-incomplete",
        patterns=("(message): No CUDA toolset found",),
        message="Visual Studio lacks CUDA's build extensions.",
        fix=(
            "Run the CUDA Toolkit's installer again with Visual Studio Integration selected, or "
            "give CMake `-G Ninja` in the x64 Native Tools Command Prompt.",
        ),
    ),
    Rule(
        code="toolkit-incomplete",
        patterns=(
            *(f"fatal error: {header}: No such file" for header in _HEADERS),
            *(f"Cannot open include file: '{header}'" for header in _HEADERS),
            "{cicc|cudafe++|fatbinary}: {command |}not found",
        ),
        unless=("nvcc-missing",),
        message="One of CUDA's headers or tools is not installed, or is not where the compiler "
        "looks. conda keeps the headers under targets/x86_64-linux/include.",
        fix=_GET_NVCC,
    ),
    Rule(
        code="toolkit-incomplete",
        patterns=("{cannot find|unable to find library} -l{linked}",),
        when=conditions.links_the_toolkit,
        message="The linker cannot find lib{linked}. The framework's packages have CUDA's "
        "libraries only under names with a version, which it does not look for.",
        fix=(
            "Add the folder of a matching toolkit that has that file to LIBRARY_PATH. In a conda "
            "environment it is lib, not lib64: export LIBRARY_PATH=$CONDA_PREFIX/lib",
            *_GET_NVCC,
        ),
    ),
    Rule(
        code="toolkit-incomplete",
        patterns=(
            "Ninja is required to load C++ extensions",
            "op due to ninja not being installed",
            "No such file or directory: 'ninja'",
        ),
        message="The extension is compiled with ninja, which is not on PATH.",
        fix=("In the activated environment: pip install ninja",),
    ),
    Rule(
        code="toolkit-incomplete",
        patterns=("fatal error: Python.h: No such file",),
        message="Python's own headers are not installed.",
        fix=("On Debian or Ubuntu, for your Python's version: sudo apt install python3.X-dev",),
    ),
    Rule(
        code="toolkit-incomplete",
        patterns=("fatal error: crypt.h: No such file",),
        message="This Python's headers include crypt.h, which conda's compilers do not come with.",
        fix=(
            "conda install -c conda-forge libxcrypt",
            "Then: export CPATH=$CONDA_PREFIX/include:$CPATH",
        ),
    ),
    Rule(
        code="extension-not-built",
        patterns=("arch_list[-1] += '+PTX'...IndexError",),
        message="PyTorch does not know which architecture to compile for: the build sees no GPU, "
        "and TORCH_CUDA_ARCH_LIST is not set.",
        fix=(
            "Set it to the compute capability of the GPU that will run the code, as in: "
            'export TORCH_CUDA_ARCH_LIST="8.6+PTX"',
            "`nvidia-smi --query-gpu=compute_cap --format=csv` shows it on that machine.",
        ),
    ),
    Rule(
        code="extension-not-built",
        patterns=(
            "Killed signal terminated program {cc1|as|lto1}",
            "internal compiler error: Killed",
            "{cc1plus|cc1}: out of memory allocating",
            "virtual memory exhausted: Cannot allocate memory",
            "nvcc error : '{cicc|ptxas|cudafe++|gcc}' died due to signal 9",
            "catastrophic error: out of memory",
            "ld terminated with signal 9",
            "FAILED: [code=137]",
            "Killed {ninja: build stopped|error: command '}",
        ),
        message="The compiler was killed or ran out of memory, most likely because too many were "
        "running at once.",
        fix=_FEWER_JOBS,
    ),
    Rule(
        code="extension-not-built",
        # The shell says only this of a compiler that the kernel killed, before ninja's next step.
        patterns=("{.o|use_cxx11_abi=|-std=c++|-gencode}...{killed}",),
        needs=("compiler-failed",),
        when=conditions.is_the_shells_killed,
        message="The compiler was killed, most likely because too many at once filled the memory.",
        fix=_FEWER_JOBS,
    ),
)
