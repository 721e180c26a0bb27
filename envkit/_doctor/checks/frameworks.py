"""Is there a framework at all, and is it a build that can use a GPU?"""

from collections.abc import Iterator

from envkit._doctor.builds import DISTRIBUTIONS
from envkit._doctor.commands import pip_command
from envkit._doctor.model import Build, Examination
from envkit._findings import Finding, Severity
from envkit._recipes.catalog import Catalog


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    builds, environment = examination.cpu_builds, examination.environment
    for build in builds:
        # A CPU build beside another framework is usually only somebody's dependency.
        is_main = not examination.runtimes and (len(builds) == 1 or _name(build) != "jax")
        yield _cpu_only(catalog, examination, build, "error" if is_main else "info")
    if builds or examination.runtimes:
        return
    for package in examination.stranded:
        yield Finding(
            code="python-too-new",
            message=f"{package} was installed for another Python than the environment's "
            f"{environment.python}, which cannot import it.",
            evidence=str(package.metadata),
            fix="Go back to that Python, or build a new environment; `envkit list` shows them.",
        )
    if not examination.stranded:
        yield Finding(
            code="framework-missing",
            severity="warning",
            message="The environment has no TensorFlow, JAX or PyTorch.",
            evidence=str(environment.site_packages or f"no Python in {environment.prefix}"),
            fix="Name another with `-n` or `-p`, or build one; `envkit list` shows the recipes.",
        )


def _name(build: Build) -> str:
    return build.release.framework.name


def _cpu_only(
    catalog: Catalog, examination: Examination, build: Build, severity: Severity
) -> Finding:
    release = build.release
    recipe = release.recipe
    if not any(each.name == recipe for each in catalog.recipes("linux-64")):
        recipe = f"{release.framework.recipe}-gpu"
    present = [name for name in DISTRIBUTIONS[_name(build)] if name in examination.packages]
    evidence = ", ".join(str(examination.packages[name]) for name in present)
    on_windows = examination.environment.is_windows

    if (
        on_windows
        and _name(build) != "torch"
        and not (release.platform == "win-64" and release.cuda)
    ):
        fix = f"Run `envkit create {recipe}` inside WSL2."
        if _name(build) == "tensorflow":
            fix = f"Go back to 2.10, the last that has one: envkit create tf2.10-gpu\nOr: {fix}"
        return Finding(
            code="windows-gpu-unsupported",
            severity=severity,
            message=f"{release} has no GPU build for native Windows.",
            evidence=evidence,
            fix=fix,
        )

    fix = f"envkit create {recipe}"
    if on_windows and _name(build) == "torch":
        fix = "Install a CUDA build from PyTorch's own index; the default one for Windows has none."
    elif not build.package.from_conda:
        extra = f"[{release.extra}]" if release.extra else ""
        steps = (["uninstall", *present], ["install", f"{release.dist}{extra}=={release.version}"])
        fix = "\n".join(pip_command(examination, *step) for step in steps)
    return Finding(
        code="cpu-only-build",
        severity=severity,
        message=f"This build of {release} has no CUDA support, so it sees no GPU.",
        evidence=evidence,
        fix=fix,
    )
