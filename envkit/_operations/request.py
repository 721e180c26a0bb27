"""What `create` or `export` is asked for, and the refusals that apply to any kind of input."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from envkit._base.errors import EnvkitError
from envkit._base.settings.settings import Settings
from envkit._inspect.libraries import find_libraries, library_folders
from envkit._model.catalog import bundled_catalog
from envkit._model.dates import DatedFramework
from envkit._model.environment import Plan
from envkit._model.machine import Machine
from envkit._model.packages import Extras
from envkit._model.platforms import host_platform
from envkit._model.solution import Solution
from envkit._model.stack import Stack, StackRequest
from envkit._model.target import SearchPaths
from envkit._plan.packages import make_plan
from envkit._plan.select import can_be_forced, refusal


@dataclass(frozen=True, kw_only=True)
class EnvironmentRequest:
    """What `create`, `export` or a change is asked to resolve."""

    machine: Machine
    recipe: str | None = None
    packages: Sequence[str] = ()
    file: str | None = None
    as_of: date | None = None
    stack: StackRequest = field(default_factory=StackRequest)
    search: SearchPaths = field(default_factory=SearchPaths)
    allow_unsupported: bool = False
    confirm: Callable[[str], bool] = lambda question: False
    command: str = "envkit create"  # with which advice names another recipe
    # For these frameworks, the day of their own dependencies, in place of that in the data.
    dates: Mapping[str, date] = field(default_factory=dict)

    def as_of_release_days(
        self, plan: Plan, failed_imports: Collection[str]
    ) -> "EnvironmentRequest | None":
        """Return the request for a second try, if a framework that failed to import may get one."""
        dated = {framework.name for framework in plan.dated}
        days = {
            release.framework.name: release.released
            for release in plan.stack.releases
            if release.framework.name in dated.intersection(failed_imports)
        }
        return replace(self, dates=days) if days and not self.dates else None

    @property
    def second_try(self) -> str:
        """What to say before a request from `as_of_release_days` is tried."""
        days = " and ".join(map(str, self.dates.values()))
        return (
            f"{' and '.join(self.dates)} did not import. Trying again with the dependencies of "
            f"{days}, the day of release..."
        )


@dataclass(frozen=True, kw_only=True)
class PendingEnvironment:
    """An environment that has passed every check that needs no network, and is yet to be solved."""

    default_name: str
    stack: Stack
    solve: Callable[[], Solution]


def require_supported(stack: Stack, request: EnvironmentRequest) -> None:
    """Refuse a stack that cannot use the GPU, unless the request allows that."""
    catalog = bundled_catalog()
    if stack.problems and not (request.allow_unsupported and can_be_forced(catalog, stack)):
        raise refusal(catalog, stack, request.command)


def checked_plan(
    stack: Stack, extras: Extras, request: EnvironmentRequest, settings: Settings
) -> Plan:
    """Return a stack's plan, or refuse a stack that cannot run or whose CUDA cannot be had."""
    require_supported(stack, request)
    plan = make_plan(stack, extras, _external_libraries(stack, request, settings))
    known = bundled_catalog().dates
    dated = (
        DatedFramework.of(release, request.dates.get(release.framework.name) or known.of(release))
        for release in stack.releases
    )
    return replace(plan, dated=tuple(dated))


def _external_libraries(stack: Stack, request: EnvironmentRequest, settings: Settings) -> list[str]:
    """Return the machine's own CUDA libraries, for a stack that can get them nowhere else."""
    if stack.source != "elsewhere" or (settings.extra_channels and not request.search.cuda_roots):
        return []
    build, folders = stack.release.build, library_folders(request.search)
    is_local = stack.machine.platform == host_platform()
    libraries = find_libraries(build.libraries, folders if is_local else [])
    if libraries.missing:
        raise EnvkitError(
            f"{stack.release} needs CUDA {build.cuda} and cuDNN {build.cudnn}. conda-forge does "
            f"not have them, and this machine lacks {', '.join(libraries.missing)}.",
            where_to_get_cuda(stack),
        )
    return [*map(str, libraries.found.values())]


def where_to_get_cuda(stack: Stack) -> str:
    """Return the advice for a CUDA that conda-forge does not have."""
    build = stack.release.build
    return (
        f"Name a channel that has `cudatoolkit {build.cuda}` and `cudnn {build.cudnn}` with "
        "`--channel`, or install them from NVIDIA's archive and name the folder with `--cuda-root`."
    )
