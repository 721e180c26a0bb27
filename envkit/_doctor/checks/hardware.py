"""Do the driver and the GPUs suit what is installed?"""

from collections.abc import Iterator
from dataclasses import replace

from envkit._doctor.builds import nearest_release, toolkit_for
from envkit._doctor.loader import DRIVERS
from envkit._doctor.model import Examination, Runtime
from envkit._doctor.supply import stack_for
from envkit._findings import Finding
from envkit._plan import fit
from envkit._plan.select import nearest_working
from envkit._recipes.catalog import Catalog


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    for runtime in examination.runtimes:
        yield from _driver(examination, runtime)
        for problem in filter(None, _misfits(catalog, examination, runtime)):
            steps = filter(None, (problem.fix, _nearest_recipe(catalog, examination, runtime)))
            yield replace(problem, fix="\n".join(steps) or "envkit has no recipe for this GPU.")


def _nearest_recipe(catalog: Catalog, examination: Examination, runtime: Runtime) -> str | None:
    release, platform = runtime.build.release, examination.machine.platform
    listed = nearest_release(catalog, release.framework.name, release.version, platform)
    stack = stack_for(catalog, examination, runtime)
    if stack is None or listed.platform != platform:
        return None
    recipe = nearest_working(catalog, replace(stack, recipe=replace(stack.recipe, release=listed)))
    return f"The nearest recipe that works: envkit create {recipe.name}" if recipe else None


def _driver(examination: Examination, runtime: Runtime) -> Iterator[Finding]:
    machine = examination.machine
    library = runtime.libraries[DRIVERS[examination.environment.is_windows]]
    if library.is_stub and library.through:
        yield Finding(
            code="driver-missing",
            message=f"A toolkit's stub of {library.name} is loaded in place of the driver.",
            evidence=f"{library.file}, through {library.through.origin}",
            fix=f"Take {library.through.folder} off LD_LIBRARY_PATH; stubs are only for linking.",
        )
    elif machine.driver_fault:
        yield Finding(
            code="driver-missing",
            message=machine.driver_fault,
            evidence="NVML does not start",
            fix="Reboot; if that does not help, reinstall the NVIDIA driver.",
        )
    elif examination.is_local and machine.driver and not library.file:
        yield Finding(
            code="driver-missing",
            message=f"Driver {machine.driver} is installed, but the active environment would not "
            f"find its {library.name}.",
            evidence=_search_path(examination),
            fix="Make each hook add to LD_LIBRARY_PATH rather than replace it. In a container, "
            "allow the driver's `compute` capability.",
        )
    elif not machine.gpus:
        lack = "No GPU is visible" if machine.driver else "This machine has no NVIDIA driver"
        yield Finding(
            code="driver-missing",
            severity="info",
            message=f"{lack}, so the environment was not checked against a GPU.",
            evidence=" ".join(machine.notes),
            fix="If there is a GPU, see that `nvidia-smi` lists it. `--gpu` and `--driver` "
            "describe another machine.",
        )


def _search_path(examination: Examination) -> str:
    variable = examination.environment.library_variable
    entries = examination.activation.paths[variable]
    listed = [f"{variable} has {each.folder}, from {each.origin}" for each in entries]
    return "\n".join(listed) or f"{variable} is empty"


def _misfits(
    catalog: Catalog, examination: Examination, runtime: Runtime
) -> Iterator[Finding | None]:
    machine, release, built = examination.machine, runtime.build.release, runtime.build.toolkit
    if built is None:
        return
    cudart = runtime.library("cudart")
    version = cudart.file.version if cudart and cudart.file and cudart.is_usable else None
    if version:
        toolkit = toolkit_for(catalog, version) or built
    else:  # judge by the toolkit that a repair would bring
        stack = stack_for(catalog, examination, runtime)
        toolkit = (stack and stack.toolkit) or built
    for gpu in dict.fromkeys(machine.gpus):
        # Where the build's kernels are not known, only the toolkit can rule a GPU out.
        kernels = release.machine_code or tuple(each.capability for each in machine.gpus)
        release = replace(release, machine_code=kernels)
        yield fit.gpu_problem(release, toolkit, gpu)
    yield fit.driver_problem(release, built, toolkit, machine)
