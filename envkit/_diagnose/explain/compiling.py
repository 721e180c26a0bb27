"""The part of a fix that gets a compiler, or builds an extension with it."""

from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._diagnose.explain.context import LogContext
from envkit._diagnose.explain.patterns import Match
from envkit._model.extensions import extension_data
from envkit._model.releases import capability_from
from envkit._plan.select import fitting_stacks

SHOW_TORCH_CUDA = '`python -c "import torch; print(torch.version.cuda)"`'
_OLDEST_CUDA = Version("11.0")  # for which `--compilers` has an nvcc
# What an nvcc that lacks a capability most likely has. One without 8.6 is often CUDA 10's.
_EARLIER = (("8.0", "8.6"), ("7.5", "7.5"), ("7.0", "7.0"))
REINSTALL = "pip install --no-build-isolation --no-cache-dir --no-deps --force-reinstall"


def _has_compilers(context: LogContext) -> bool:
    """Return whether `--compilers` may serve the log's platform and release."""
    cudas = [build.cuda for recipe in context.recipes for build in recipe.release.builds]
    is_too_old = cudas and not any(cuda and cuda >= _OLDEST_CUDA for cuda in cudas)
    return context.platform == "linux-64" and "arm" not in context.clues and not is_too_old


def _can_fix(context: LogContext) -> bool:
    clues = context.clues
    # A conda environment may be named venv, and the system's Python may have started the program.
    is_outside_conda = "conda" not in clues and ("venv" in clues or "system-python" in clues)
    return _has_compilers(context) and not is_outside_conda


def _fresh_environment(context: LogContext) -> str:
    if not _has_compilers(context):
        return ""
    recipes = [
        stack.recipe.name
        for stack in fitting_stacks(context.catalog, context.machine, context.recipes)
        if (cuda := stack.release.build.cuda) and cuda >= _OLDEST_CUDA
    ]
    recipe = recipes[-1] if recipes else "RECIPE"
    return f"For a fresh environment with compilers: envkit create {recipe} --compilers"


def add_compilers(context: LogContext) -> str:
    """Suggest `--compilers`, in the forms that can work where the log was written."""
    fresh = _fresh_environment(context)
    if not _can_fix(context):
        return fresh
    return (
        "In a conda environment on CUDA 11 or later, unset any CUDA_HOME, CC, CXX and "
        "TORCH_CUDA_ARCH_LIST of your own and run `envkit fix --compilers`. Then activate it "
        f"again, and build with `pip install --no-build-isolation`.\n{fresh}"
    )


def install_toolkit(context: LogContext) -> str:
    """Say how to get a matching nvcc without envkit."""
    if context.framework in (None, "torch"):
        version = f"the version that {SHOW_TORCH_CUDA} prints"
    else:
        version = "the framework's CUDA version"
    lead = "Install" if context.platform == "win-64" else "By hand, install or load"
    return f"{lead} NVIDIA's CUDA Toolkit of {version}, and set CUDA_HOME to its folder."


def compilers_first(context: LogContext) -> str:
    """Say what a build will need, where the log does not show that it is lacking."""
    needs = "The build needs an nvcc that matches the framework's CUDA."
    if not _can_fix(context):
        return f"{needs} {_fresh_environment(context)}".strip()
    return f"{needs} In a conda environment, run `envkit fix --compilers` and activate it again."


def fix_rebuilds(context: LogContext) -> str:
    """Suggest `envkit fix` for an extension, if it can compile there."""
    if not _can_fix(context):
        return ""
    return (
        "In a conda environment, `envkit fix` rebuilds it if `envkit doctor` reports it too and "
        "its source is known."
    )


def if_an_extension_failed(context: LogContext) -> str:
    """Allow for an extension, since CUDA does not say whose kernel it lacks."""
    if context.framework not in (None, "torch"):
        return ""
    return (
        "If only an extension's operations fail, it was built for another GPU: build it again "
        f"with TORCH_CUDA_ARCH_LIST set to this one's capability. {fix_rebuilds(context)}"
    ).strip()


def binary_module(match: Match) -> str:
    """Return the top-level module that a match's shared object belongs to."""
    path = match.fields.get("binary", "")
    inside = path.rpartition("-packages/")[2].rpartition(".egg/")[2]
    name = path.rpartition("/")[2] if inside == path else inside.partition("/")[0]
    return name.partition(".")[0]


def rebuilding(match: Match, context: LogContext) -> dict[str, str]:
    """Give `rebuild`: the command that compiles the extension that the log is about."""
    known = extension_data()
    named = match.fields.get("module") or binary_module(match)
    # Of the packages in a traceback only the innermost can own the fault. The others called it.
    frames = [name for name in context.values("frame", "module") if name != "torch"]
    package = known.owner_of(named or (frames[-1] if frames else ""))
    if package is None:
        return {
            "rebuild": f"{REINSTALL} SOURCE\nSOURCE is its repository, or its folder once you "
            "have deleted `build` in it. For a package from the index it is `--no-binary NAME "
            "NAME`, though a wheel that its makers built for this PyTorch is quicker."
        }
    target = known.about(package).address or f"--no-binary {package} {package}"
    return {"rebuild": _command(f"{REINSTALL} {target}", package, context, must_compile=True)}


def _command(pip: str, package: str, context: LogContext, *, must_compile: bool) -> str:
    """Return a command for a POSIX shell, or on Windows for the compiler's own command prompt."""
    known, form = extension_data(), 'set "{}={}" &&' if context.platform == "win-64" else "{}={}"
    variables = known.variables_for(package, "native", must_compile=must_compile)
    command = " ".join([*(form.format(*pair) for pair in variables.items()), pip])
    about = known.about(package)
    where = "FOLDER is where the project keeps its source." if about.is_in_project else ""
    return "\n".join(filter(None, (command, where, about.note)))


def installing(match: Match, context: LogContext) -> dict[str, str]:
    """Give `install`: the command for a compiled package that is not there at all."""
    package = canonicalize_name(match.fields["module"])
    pip = f"pip install --no-build-isolation {extension_data().about(package).address or package}"
    return {"install": _command(pip, package, context, must_compile=False)}


def failed_package(match: Match, context: LogContext) -> dict[str, str]:
    """Give `package`: what the installer was building, if the data knows it."""
    known = extension_data()
    names = context.values("failed-package", "module") or context.values("collected", "module")
    package = known.owner_of(names[-1]) if names else None
    return {"package": (known.about(package).address or package) if package else "PACKAGE"}


def architecture(match: Match, context: LogContext) -> dict[str, str]:
    """Give `capability` as in 8.6, the `first` CUDA that compiles for it, and an `earlier` one."""
    capability = capability_from(match.fields["capability"])
    toolkits = context.catalog.toolkits.values()
    able = (toolkit for toolkit in toolkits if capability in toolkit.capabilities)
    first = next((f"CUDA {toolkit.version}" for toolkit in able), "a later CUDA")
    earlier = next((target for target, past in _EARLIER if capability > Version(past)), "5.0")
    return {"capability": str(capability), "first": first, "earlier": earlier}


def was_dropped(match: Match, context: LogContext) -> bool:
    """Return whether an architecture is one that CUDA had, and has since given up."""
    capability = capability_from(match.fields["capability"])
    newest = context.catalog.toolkits[max(context.catalog.toolkits)]
    return capability < newest.capabilities.first
