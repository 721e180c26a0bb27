"""The part of a fix that depends on which release, GPU and platform the log shows."""

from collections.abc import Callable
from dataclasses import replace

from packaging.requirements import Requirement

from envkit._base.versions import cuda_from_number
from envkit._diagnose.explain.conditions import fully_supports_ada
from envkit._diagnose.explain.context import ADA, LogContext
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Gpu, Machine
from envkit._model.releases import Recipe
from envkit._model.stack import Stack, StackRequest
from envkit._plan.select import fitting_stacks
from envkit._plan.stack import choose_stack

# This is for a fault that `envkit fix` repairs only in the packages that it knows.
FIX_IF_REPORTED = "If `envkit doctor` reports this too, `envkit fix` repairs it."
_CUDA_COMPAT = (
    " On a data-centre GPU, NVIDIA's forward-compatibility package, cuda-compat, also serves."
)


def rebuild(context: LogContext) -> str:
    """Suggest the recipe for a fresh environment with the log's release."""
    recipes = [recipe for recipe in context.recipes if recipe.release.build.cuda]
    if not recipes:
        listing = "For a fresh environment, `envkit list` shows the recipes."
        if not (stacks := _working_stacks(context.framework, context.machine)):
            return listing
        framework = stacks[-1].release.framework
        return f"{listing} For the newest {framework.title}: envkit create {framework.recipe}-gpu"
    fitting = {stack.recipe.name for stack in fitting_stacks(context.catalog, context.machine)}
    if not (working := [recipe for recipe in recipes if recipe.name in fitting]):
        return f"{_releases(recipes)} cannot run on this machine. {recipe_for_gpu(context)}"
    newest = working[-1]
    if len(recipes) == 1:
        return f"For a fresh {_releases(recipes)}{_cuda_note(recipes)}: envkit create {newest.name}"
    which = "the newest" if newest == recipes[-1] else "the newest that runs on this machine"
    return (
        f"The log fits {_releases(recipes)}{_cuda_note(recipes)}, whose recipes are "
        f"{recipes[0].name} to {recipes[-1].name}. For {which}: envkit create {newest.name}"
    )


def recipe_for_gpu(context: LogContext) -> str:
    """Suggest the nearest release that runs on the log's GPU."""
    machine = context.machine
    driver = f" --driver {machine.driver}" if machine.driver else ""
    if context.capability is None:
        return f"`envkit list --gpu NAME{driver}` shows the releases that suit your card."
    listing = f"`envkit list --gpu {context.capability}{driver}`"
    if not (stacks := _working_stacks(context.framework, machine)):
        return f"{listing} shows the releases that suit this GPU, if any do."
    native = [stack for stack in stacks if stack.fit == "native"]
    if not native:
        return (
            f"No {stacks[0].release.framework.title} release that fits has machine code for "
            f"capability {context.capability}. With a current driver to compile its kernels, the "
            f"best chance is: envkit create {stacks[-1].recipe.name}"
        )
    # The least change is the first that is new enough, or else the last that is old enough.
    version = context.version
    later = [stack for stack in native if version and stack.release.version > version]
    return (
        f"{listing} shows the releases that suit this GPU, such as: "
        f"envkit create {(later[0] if later else native[-1]).recipe.name}"
    )


def earlier_release(context: LogContext, wanted: Requirement) -> str:
    """Suggest the last release of a framework within a range, if one runs on the log's machine."""
    catalog = context.catalog

    def last_of(recipes: list[Recipe]) -> list[Recipe]:
        return [
            recipe
            for recipe in recipes
            if recipe.release.framework.name == wanted.name
            and recipe.release.version in wanted.specifier
            and not choose_stack(catalog, recipe, context.machine, StackRequest()).problems
        ][-1:]

    # A minor's recipe stands for its best patch, which may be past the end of the range.
    found = last_of(catalog.recipes(context.platform)) + last_of(catalog.patches(context.platform))
    if not found:
        return (
            f"envkit has no recipe for {wanted} that runs on this machine. Update the code, or "
            "look for such a build from the framework's makers."
        )
    recipe = max(found, key=lambda recipe: recipe.release.version)
    return f"For an environment with {recipe.release}: envkit create {recipe.name}"


def tensorflow_1_on_later_gpus(context: LogContext) -> str:
    """Say how TensorFlow 1's code can run on a GPU that its own builds cannot."""
    version = context.version if context.framework == "tensorflow" else None
    if not (version.major == 1 if version else "tensorflow-core" in context.clues):
        return ""
    return (
        "On Ampere or later, TensorFlow 1's code needs `tensorflow.compat.v1` in such a release, "
        "or NVIDIA's own build of 1.15, nvidia-tensorflow, from NVIDIA's index."
    )


def onnxruntime_builds(context: LogContext) -> str:
    """Say which releases of ONNX Runtime use which CUDA."""
    by_major: dict[int, list[Recipe]] = {}
    for recipe in context.catalog.recipes(context.platform):
        if recipe.release.framework.name == "onnxruntime" and (cuda := recipe.release.build.cuda):
            by_major.setdefault(cuda.major, []).append(recipe)
    commands = (
        f'For CUDA {major}: pip install "onnxruntime-gpu>={recipes[0].release.minor},'
        f'<={recipes[-1].release.version}"'
        for major, recipes in by_major.items()
    )
    return "\n".join(["Or take a release for the CUDA that you have.", *commands])


def fix_if_capped(package: str, broken: str) -> Callable[[LogContext], str]:
    """Return the advice for a package that is too new from some version on.

    `envkit fix` applies only the framework's own limits, which other code may need to be lower.
    """

    def advise(context: LogContext) -> str:
        is_capped = [
            any(
                cap.requirement.name == package and broken not in cap.requirement.specifier
                for cap in recipe.release.caps
            )
            for recipe in context.recipes
        ]
        if is_capped and all(is_capped):
            return "`envkit fix` installs a version that works, and keeps it there."
        return FIX_IF_REPORTED if any(is_capped) or not is_capped else ""

    return advise


def recipe_with_newer_cufft(context: LogContext) -> str:
    """Suggest the log's release if it can have a later CUDA, or else the next that can."""
    first = next(filter(fully_supports_ada, context.catalog.toolkits.values()))
    step = f"Use a build on CUDA {first.version} or later"
    names = [
        stack.recipe.name
        for stack in _working_stacks(context.framework, replace(context.machine, gpus=(Gpu(ADA),)))
        if stack.toolkit
        and fully_supports_ada(stack.toolkit)
        and not (context.recipes and stack.release.minor < context.recipes[0].release.minor)
    ]
    return f"{step}, such as: envkit create {names[0]}" if names else f"{step}."


def newer_driver(context: LogContext) -> str:
    """Say which driver to upgrade to, and what to do if that is not possible."""
    drivers = {toolkit.driver.get(context.platform) for toolkit in context.toolkits}
    known = len(drivers) == 1 and None not in drivers
    target = f" to {drivers.pop()} or later for {_releases(context.recipes)}" if known else ""
    need = ""
    if len(context.recipes) == 1:
        # Where the log shows the machine, the plan knows the least driver that would do.
        stack = choose_stack(context.catalog, context.recipes[0], context.machine, StackRequest())
        for problem in stack.problems:
            if problem.code == "driver-too-old":
                need, target = f"{problem.message}\n", ""
    gpu = f" --gpu {context.capability}" if context.capability else ""
    compat = _CUDA_COMPAT if context.platform == "linux-64" else ""
    return (
        f"{need}Upgrade the NVIDIA driver{target}; under WSL2, in Windows. If you cannot, "
        f"`envkit list{gpu} --driver {_least_driver(context) or 'VERSION'}` shows the releases "
        f"that yours can run.{compat}"
    )


def windows_alternatives(context: LogContext) -> str:
    """Suggest the last TensorFlow with a GPU build for Windows, and WSL2."""
    on_windows = _working_stacks("tensorflow", replace(context.machine, platform="win-64"))
    on_linux = _working_stacks("tensorflow", replace(context.machine, platform="linux-64"))
    steps = [
        f"Stay on Windows with {last.recipe.release}: envkit create {last.recipe.name}"
        for last in on_windows[-1:]
    ]
    if names := [stack.recipe.name for stack in on_linux]:
        wanted = context.recipes[0].name if len(context.recipes) == 1 else None
        lead = "Or, inside WSL2" if steps else "Inside WSL2"
        steps.append(f"{lead}: envkit create {wanted if wanted in names else 'tf-gpu'}")
    return "\n".join(steps) or recipe_for_gpu(context)


def _working_stacks(framework: str | None, machine: Machine) -> list[Stack]:
    """Return the stacks of a framework that work on the machine, oldest first."""
    stacks = fitting_stacks(bundled_catalog(), machine)
    return [stack for stack in stacks if stack.release.framework.name == framework]


def _least_driver(context: LogContext) -> str | None:
    """Return the log's driver, or else the first for the CUDA that it is said to support."""
    if context.machine.driver:
        return context.machine.driver
    for number in filter(str.isdigit, context.values("driver-cuda", "loaded")):
        if toolkit := context.catalog.nearest_toolkit(cuda_from_number(int(number))):
            return toolkit.driver.get(context.platform)
    return None


def _releases(recipes: list[Recipe]) -> str:
    first, last = recipes[0].release, recipes[-1].release
    return f"{first.framework.title} {first.minor}" + (f" to {last.minor}" if last != first else "")


def _cuda_note(recipes: list[Recipe]) -> str:
    cudas = {recipe.release.build.cuda for recipe in recipes}
    return f" (CUDA {cudas.pop()})" if len(cudas) == 1 else ""
