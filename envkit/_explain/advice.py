"""The part of a fix that depends on which release, GPU and platform the log shows."""

from envkit._explain.setting import Setting
from envkit._machine.model import Gpu, Machine
from envkit._plan.select import fitting_stacks
from envkit._recipes.catalog import Recipe


def rebuild(setting: Setting) -> str:
    recipes = [recipe for recipe in setting.recipes if recipe.release.cuda]
    if not recipes:
        return "For a fresh environment, `envkit list` shows the recipes."
    newest = recipes[-1]
    if len(recipes) == 1:
        return f"For a fresh {_releases(recipes)}{_needs(recipes)}: envkit create {newest.name}"
    return (
        f"The log fits {_releases(recipes)}{_needs(recipes)}, whose recipes are "
        f"{recipes[0].name} to {newest.name}. For the newest: envkit create {newest.name}"
    )


def recipe_for_gpu(setting: Setting) -> str:
    if setting.capability is None:
        return "`envkit list --gpu NAME` shows the releases that suit your card."
    machine = Machine(platform=setting.platform, gpus=(Gpu(setting.capability),))
    listing = f"`envkit list --gpu {setting.capability}`"
    stacks = [
        stack
        for stack in fitting_stacks(setting.catalog, machine)
        if stack.release.framework.name == setting.framework
    ]
    if not stacks:
        return f"{listing} shows the releases that suit this GPU, if any do."
    native = [stack for stack in stacks if stack.fit == "native"]
    if not native:
        return (
            f"No {stacks[0].release.framework.title} release has machine code for capability "
            f"{setting.capability}. With a current driver to compile its kernels, the best "
            f"chance is: envkit create {stacks[-1].recipe.name}"
        )
    # The least change: the first that is new enough, or else the last that is old enough.
    later = [
        stack for stack in native if setting.version and stack.release.version > setting.version
    ]
    return (
        f"{listing} shows the releases that suit this GPU, such as: "
        f"envkit create {(later[0] if later else native[-1]).recipe.name}"
    )


def newer_driver(setting: Setting) -> str:
    toolkits = [setting.catalog.toolkits[r.release.cuda] for r in setting.recipes if r.release.cuda]
    drivers = {toolkit.driver.get(setting.platform) for toolkit in toolkits}
    known = len(drivers) == 1 and None not in drivers
    target = f" to {drivers.pop()} or later for {_releases(setting.recipes)}" if known else ""
    return (
        f"Upgrade the NVIDIA driver{target}; under WSL2, in Windows. "
        "If you cannot, `envkit list --driver VERSION` shows the releases that yours can run."
    )


def windows_ways_out(setting: Setting) -> str:
    last = [each for each in setting.catalog.recipes("win-64") if each.release.cuda][-1]
    wanted = setting.recipes[0].name if len(setting.recipes) == 1 else "tf-gpu"
    return (
        f"Stay on Windows with {last.release}: envkit create {last.name}\n"
        f"Or, inside WSL2: envkit create {wanted}"
    )


def _releases(recipes: list[Recipe]) -> str:
    first, last = recipes[0].release, recipes[-1].release
    return f"{first.framework.title} {first.minor}" + (f" to {last.minor}" if last != first else "")


def _needs(recipes: list[Recipe]) -> str:
    cudas = {recipe.release.cuda for recipe in recipes}
    return f" (CUDA {cudas.pop()})" if len(cudas) == 1 else ""
