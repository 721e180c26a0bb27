"""Copying a solution to another machine: from an export, for an export, or for another platform."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.findings import Finding
from envkit._base.settings.vendor import mirror_in
from envkit._model.catalog import bundled_catalog
from envkit._model.extensions import extension_data
from envkit._model.package_names import COMPILERS
from envkit._model.packages import Extras, PipPackage, conda_spec, name_of, pip_name
from envkit._model.releases import Recipe
from envkit._model.solution import Solution
from envkit._model.stack import Choice, Stack
from envkit._model.target import Target
from envkit._plan.packages import make_plan, solution_of
from envkit._plan.select import candidate_stacks
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.uv import OLDEST_UV_PYTHON, Policy
from envkit._solve.request import Request, Specs, makers_packages, makers_packages_from_conda
from envkit._solve.solver import Solver
from envkit._solve.stack import require_supported


def from_vendor_mirrors(copy: Solution, solver: Solver) -> Solution:
    """Point a maker's wheels at the user's mirror, if there is one. Their hashes still hold."""
    addresses: dict[str, str] = {}
    for release in copy.stack.releases:
        if vendor := release.vendor:
            from envkit._solve.index.vendor import require_allowed  # slow to import

            require_allowed(vendor, f"The locked {release}")
            links = solver.vendor_links(release) if mirror_in(vendor.variable) else []
            addresses |= {link.filename: link.url for link in links}
    for wheel in copy.lock.pip:
        if (wheels := extension_data().about(wheel.name).wheels) and wheel.url:
            host = wheels.host
            if wheel.url.startswith(f"{host.address}/"):
                addresses[wheel.filename] = wheel.url.replace(host.address, host.in_use, 1)
    pip = (replace(wheel, url=addresses.get(wheel.filename, wheel.url)) for wheel in copy.lock.pip)
    return replace(copy, lock=replace(copy.lock, pip=tuple(pip)))


def ready_to_export(copy: Solution, solver: Solver) -> Solution:
    """Give an installed environment's packages their hashes, and a virtual one a conda Python."""
    lock, python, unlisted = copy.lock, copy.stack.python, []
    if not lock.conda:
        specs = Specs(
            required=[f"python {python}.*", "pip"],
            # Failing that, pip replaces conda's pip or setuptools with the version that was here.
            preferred=[conda_spec(package.requirement) for package in lock.pip if not package.url],
        )
        lock = lock.updated_by(
            solver.solve(Request(platform=lock.platform, python=python, conda=specs))
        )
    python = Version(lock.version_of("python") or str(python))

    def look_up(wanted: Sequence[PipPackage]) -> list[PipPackage]:
        specs = Specs(required=[package.requirement for package in wanted])
        request = Request(
            platform=lock.platform, python=python, pip=specs, policy=Policy(no_deps=True)
        )
        try:
            return [*solver.solve(request).pip]
        except Unsolvable:
            if len(wanted) > 1:
                return look_up(wanted[: len(wanted) // 2]) + look_up(wanted[len(wanted) // 2 :])
            message = f"The index has no {wanted[0].requirement}. A teammate needs its source too."
            unlisted.append(
                Finding(code="package-unavailable", severity="warning", message=message)
            )
            return []

    wanted = [package for package in lock.pip if (package.url or "http").startswith("http")]
    if wanted and python < OLDEST_UV_PYTHON:  # uv would give the hashes of another Python's files
        message = f"The pip packages get no hashes, as uv does not know Python {python}."
        unlisted.append(Finding(code="package-unavailable", severity="warning", message=message))
        wanted = []
    listed = {package.name: package for package in look_up(wanted)}

    def as_listed(package: PipPackage) -> PipPackage:
        found = listed.get(package.name, PipPackage(name=package.name, version=None))
        return replace(package, hashes=package.pinned_hashes or found.hashes, files=found.files)

    pip = map(as_listed, lock.pip)
    return replace(copy, lock=replace(lock, pip=tuple(pip)), changes=unlisted)


def for_another_platform(original: Solution, target: Target, solver: Solver) -> Solution:
    """Solve the original's packages for another platform, at the same versions if possible."""
    stack, lock = _stack_for(original.stack, target), original.lock
    require_supported(stack, original.spec, target)
    plan = make_plan(stack, Extras())
    # A maker's own wheels are for one platform, so they are asked for again by name.
    makers = {*makers_packages(original.stack.releases)}
    makers |= {wheel.name for wheel in lock.pip if extension_data().is_prebuilt(wheel)}
    by_address = {wheel.name for wheel in lock.pip if wheel.url}
    conda, pip = original.plan.extras.conda, original.plan.extras.pip
    if original.is_copy:
        needed = {
            name_of(spec) for package in lock.conda for spec in package.record.get("depends", ())
        }
        conda = _beside(
            stack, (package.name for package in lock.conda if name_of(package.name) not in needed)
        )
        pip = _beside(stack, (wheel.name for wheel in lock.pip if not wheel.url))
    # Beside conda-forge's build of a framework, its maker's packages were conda's.
    twins = {*makers_packages_from_conda(original.plan)}.intersection(lock.conda_by_pip_name)
    conda = tuple(spec for spec in conda if pip_name(name_of(spec)) not in twins)
    base, again = Request.of(plan), _beside(stack, sorted(by_address & makers | twins))
    versions = (wheel.pin.partition("+")[0] for wheel in lock.pip if wheel.version)
    request = replace(
        base,
        conda=Specs(
            required=base.conda.required,
            optional=conda,
            preferred=[f"{package.name} =={package.version}" for package in lock.conda],
        ),
        pip=replace(
            base.pip,
            optional=[*base.pip.optional, *(spec for spec in pip if "@" not in spec), *again],
            preferred=[*versions],
        ),
    )
    solved = solver.solve(request).updated_by(lock.only(by_address - makers))
    if not stack.recipes:
        return replace(original, lock=solved, caps={}, changes=())
    return solution_of(original.spec, plan, solved)


def _beside(stack: Stack, names: Iterable[str]) -> tuple[str, ...]:
    """Drop the stack's own packages, which its plan for the platform replaces."""
    own = {name for release in stack.releases for name in release.framework.distributions}

    def is_own(name: str) -> bool:
        return (
            name in own
            or name.startswith(("nvidia-", "cuda", "cudnn"))
            or bool(COMPILERS.fullmatch(name))
        )

    return tuple(name for name in names if not (stack.recipes and is_own(name_of(name))))


def _stack_for(stack: Stack, target: Target) -> Stack:
    """Return the same releases and Python, or the nearest patch that the platform has."""
    recipes = [_recipe_for(recipe, target.machine.platform) for recipe in stack.recipes]
    is_kept = all(stack.python in recipe.release.build.python for recipe in recipes)
    request = replace(
        stack.request,
        python=stack.python if is_kept else stack.request.python,
        preferred_cuda=stack.release.build.cuda if recipes else None,
    )
    choices = [Choice((recipe,)) for recipe in recipes]
    return next(candidate_stacks(bundled_catalog(), choices, target.machine, request))


def _recipe_for(recipe: Recipe, platform: str) -> Recipe:
    release = recipe.release
    same_minor = [
        patch.release
        for patch in bundled_catalog().patches(platform)
        if (patch.release.framework, patch.release.minor) == (release.framework, release.minor)
    ]
    if not same_minor:
        why = release.framework.without_gpu.get(platform)
        raise UsageError(
            f"{release} has no GPU build for {platform}{f': {why}' if why else ''}.",
            f"Leave out `--platform {platform}`.",
        )
    nearest = min(same_minor, key=lambda patch: abs(patch.version.micro - release.version.micro))
    return Recipe(recipe.name, nearest)
