"""What a solve has brought in as dependencies, and that the stack must then account for."""

import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet

from envkit._base.errors import EnvkitError
from envkit._base.findings import Finding
from envkit._base.versions import parse_version
from envkit._model.catalog import Catalog
from envkit._model.packages import Lock
from envkit._model.releases import Framework, component_of
from envkit._model.stack import Choice, Stack
from envkit._plan.select import choice_within
from envkit._plan.sharing import companions_of

# Every CUDA has these. Its compiler is no sign of one, since CUDA 10 borrows that of 11.
_CORE_COMPONENTS = ("cuda-runtime", "cublas", "cudnn")


def arrived_frameworks(catalog: Catalog, stack: Stack, lock: Lock) -> Iterator[Choice]:
    """Yield the releases that could stand for each framework that is in the lock uninvited."""
    for framework, version in _uninvited(catalog, stack, lock):
        parts = (wheel.name for wheel in lock.pip if framework.has_part(wheel.name))
        has_cuda_parts = any("cuda" in part for part in parts)
        if _only_came_along(framework, lock) and not has_cuda_parts:
            continue
        # The solver's version is the newest that the others allow, unless it went back to avoid
        # the stack's own pins of CUDA. So later ones come last.
        earlier, later = (
            choice_within(
                catalog, framework, SpecifierSet(f"{sign}{version}"), lock.platform
            ).recipes
            for sign in ("<=", ">")
        )
        if recipes := (*earlier, *reversed(later)):
            # One that brings no CUDA of its own does no harm on the CPU.
            yield Choice(recipes, is_optional=not (framework.pins_its_cuda or has_cuda_parts))


def _only_came_along(framework: Framework, lock: Lock) -> bool:
    """Return whether it is often a mere dependency, and no package here is built on it."""
    names = (wheel.name for wheel in lock.pip)
    return framework.incidental and not any(map(framework.is_needed_by, names))


def _uninvited(catalog: Catalog, stack: Stack, lock: Lock) -> Iterator[tuple[Framework, str]]:
    """Yield each framework outside the stack whose wheel could use a GPU, with its version."""
    invited = {release.framework.name for release in stack.releases}
    for framework in catalog.frameworks.values():
        names = {*framework.distributions} - {*framework.cpu_distributions}
        for wheel in lock.pip if framework.name not in invited else ():
            version = parse_version(wheel.version)
            if wheel.name in names and version and not (wheel.url or version.local):
                yield framework, str(version)
                break


def arrived_companions(catalog: Catalog, stack: Stack, lock: Lock) -> frozenset[str]:
    """Return the lock's companions for which the stack must change, or must install more."""
    locked = {wheel.name for wheel in lock.pip if not wheel.url}
    return frozenset(
        name
        for companion, suitable in companions_of(catalog, stack)
        if companion.libraries or suitable is None or suitable.needs
        if stack.request.companions.isdisjoint(companion.names)
        for name in locked.intersection(companion.names)
    )


def left_on_the_cpu(catalog: Catalog, stack: Stack, lock: Lock, named: set[str]) -> list[Finding]:
    """Return a warning for each framework that has no CUDA here. The user asked for `named`."""
    return [
        Finding(
            code="cuda-mismatch",
            severity="warning",
            message=f"{framework.title} {version} is not set up for the GPU, as no release that "
            f"would do can share the CUDA of {stack.release} on this machine.",
            fix=f"To see some that can: envkit show {stack.release.recipe} {framework.recipe}-gpu",
        )
        for framework, version in _uninvited(catalog, stack, lock)
        if stack.toolkit and (not _only_came_along(framework, lock) or framework.name in named)
    ]


def require_one_cuda(stack: Stack, lock: Lock) -> None:
    """Refuse a lock with wheels of another CUDA than the stack's, which overwrite each other."""
    for wheel in lock.pip if stack.cuda else ():
        if wheel.name.startswith("nvidia-") and component_of(wheel.name) in _CORE_COMPONENTS:
            # From CUDA 13 the name has no suffix, and the version begins with CUDA's.
            major = re.search(r"-cu(\d+)$", wheel.name) or re.match(r"(\d+)", wheel.version or "")
            if major and stack.cuda and int(major[1]) != stack.cuda.major:
                raise EnvkitError(
                    f"One of the packages brings {wheel.name} {wheel.version}, of CUDA {major[1]}, "
                    f"beside the CUDA {stack.cuda} of {stack.release}. [cuda-mismatch]",
                    f"Ask for that package's build for CUDA {stack.cuda.major}, or choose a recipe "
                    f"from `envkit list --cuda {major[1]}`.",
                    "cuda-mismatch",
                )
