"""A project's machines: which entry suits this one, and where their versions differ."""

from collections.abc import Mapping

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.versions import parse_version
from envkit._model.cards import parse_gpu
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Gpu, Machine
from envkit._model.package_names import INSTALLERS, STACK_PARTS
from envkit._model.packages import Lock, pip_name
from envkit._model.platforms import has_cuda, platforms
from envkit._model.solution import Solution
from envkit._model.team import ANY_GPU, LockedMachine, MachineEntry
from envkit._plan.identify import identify


def entry_for(machine: Machine, glibc: str | None, *, wants_gpu: bool = False) -> MachineEntry:
    """Describe a machine. Its `glibc` is named only if that is older than the usual one."""
    gpus = tuple(dict.fromkeys(map(_name_of, machine.gpus)))
    if not gpus and wants_gpu and has_cuda(machine.platform):
        gpus = (ANY_GPU,)
    bare = MachineEntry(platform=machine.platform)
    return MachineEntry(
        platform=machine.platform,
        gpu=gpus,
        driver=(machine.compat_driver or machine.driver) if gpus else None,
        glibc=None if _loads_on(bare, glibc) else glibc,
    )


def _name_of(gpu: Gpu) -> str:
    """Return the card's name if envkit knows it, and otherwise its capability."""
    try:
        known = parse_gpu(gpu.name, bundled_catalog().cards)
    except UsageError:
        return str(gpu.capability)
    return known.name if known.capability == gpu.capability else str(gpu.capability)


def _loads_on(entry: MachineEntry, glibc: str | None) -> bool:
    needed = entry.glibc or platforms()[entry.platform].virtual_packages.get("__glibc")
    return not (glibc and needed) or Version(needed) <= Version(glibc)


def uses_gpus_of(locked: LockedMachine, here: Machine) -> bool:
    stack = identify(bundled_catalog(), locked.lock, here, locked.recipe)
    return bool(locked.entry.gpu and here.gpus and not stack.problems)


def best_machine(
    machines: Mapping[str, LockedMachine], here: Machine, glibc: str | None
) -> str | None:
    """Return the entry that makes the most of a machine: for its GPUs, or else for its CPU."""
    usable = {
        name: locked
        for name, locked in sorted(machines.items())
        if locked.entry.platform == here.platform and _loads_on(locked.entry, glibc)
    }

    def merit(name: str) -> tuple[object, ...]:
        locked = usable[name]
        stack = identify(bundled_catalog(), locked.lock, here, locked.recipe)
        described = locked.entry.machine
        is_same_gpu = {gpu.capability for gpu in here.gpus} <= {
            gpu.capability for gpu in described.gpus
        }
        is_same_driver = described.driver == here.driver
        return not stack.needs_jit, is_same_gpu, is_same_driver, stack.cuda or Version("0")

    for_gpu = [name for name, locked in usable.items() if uses_gpus_of(locked, here)]
    for_cpu = [name for name, locked in usable.items() if not locked.entry.gpu]
    # As with `create`, a recipe for the GPU stays one where there is none.
    for_any = [name for name in usable if usable[name].entry.gpu == (ANY_GPU,) and not here.gpus]
    return max(for_gpu, key=merit, default=None) or next(iter([*for_cpu, *for_any]), None)


def python_versions(lock: Lock) -> dict[str, str]:
    """Return the versions of the Python packages in either half, without their local parts."""
    wheels = {
        package.name: version
        for package in lock.pip
        if not package.is_project and (version := parse_version(package.version))
    }
    return {name: version.public for name, version in (lock.python_packages | wheels).items()}


def compared_versions(solution: Solution) -> dict[str, str]:
    """Return the versions on which machines should agree. CUDA and libraries are their own."""
    asked = {*solution.spec.packages.conda}
    programs = {
        pip_name(package.name): package.version
        for package in solution.lock.conda
        if package.name in asked
    }
    versions = programs | python_versions(solution.lock) | {"python": str(solution.stack.python)}
    return {
        name: version
        for name, version in versions.items()
        if not (name in INSTALLERS or STACK_PARTS.fullmatch(name) or name.startswith("nvidia-"))
    }


def disagreements(solutions: Mapping[str, Solution]) -> dict[str, dict[str, str]]:
    """Return each machine's version of the packages on which they differ."""
    versions: dict[str, dict[str, str]] = {}
    for machine, solution in solutions.items():
        for name, version in compared_versions(solution).items():
            versions.setdefault(name, {})[machine] = version
    return {
        name: by_machine
        for name, by_machine in sorted(versions.items())
        if len({parse_version(version) or version for version in by_machine.values()}) > 1
    }
