"""Checks that a framework is installed, and that its build can use a GPU."""

from collections.abc import Iterator

from envkit._base.findings import Finding, Severity
from envkit._diagnose.doctor.examination import Examination, pip_command
from envkit._inspect.frameworks import InstalledFramework
from envkit._model.catalog import Catalog, is_cpu_recipe, no_gpu_build
from envkit._model.platforms import DEFAULT_PLATFORM, has_cuda


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    frameworks, environment = examination.cpu_frameworks, examination.environment
    recipe = examination.manifest.recipe if examination.manifest else None
    is_meant = is_cpu_recipe(recipe) or not has_cuda(environment.platform)
    for installed in () if is_meant else frameworks:
        framework = installed.release.framework
        # A CPU build beside another framework is usually only somebody's dependency.
        is_main = not examination.runtimes and (
            len(frameworks) == 1 or not (framework.incidental or framework.auxiliary)
        )
        yield _cpu_only(catalog, examination, installed, "error" if is_main else "info")
    if frameworks or examination.runtimes:
        return
    for package in examination.orphaned:
        yield Finding(
            code="python-too-new",
            message=f"{package} was installed for another Python than the environment's "
            f"{environment.python}, which cannot import it.",
            evidence=str(package.metadata),
            fix="Go back to that Python, or build a new environment; `envkit list` shows them.",
        )
    if not examination.orphaned:
        yield Finding(
            code="framework-missing",
            severity="info" if examination.manifest and not recipe else "warning",
            message=f"The environment has no {catalog.titles('or')}.",
            evidence=str(environment.site_packages or f"no Python in {environment.prefix}"),
            fix="Name another with `-n` or `-p`, or build one; `envkit list` shows the recipes.",
        )


def _cpu_only(
    catalog: Catalog, examination: Examination, installed: InstalledFramework, severity: Severity
) -> Finding:
    release, framework = installed.release, installed.release.framework
    recipe = release.recipe
    if not any(known.name == recipe for known in catalog.recipes(DEFAULT_PLATFORM)):
        recipe = f"{framework.recipe}-gpu"
    present = [*filter(framework.has_part, examination.packages)]
    present += [name for name in framework.distributions if name in examination.packages]
    evidence = ", ".join(str(examination.packages[name]) for name in present)

    if why := framework.without_gpu.get(platform := examination.environment.platform):
        return Finding(
            code="cpu-only-build",
            severity=severity,
            message=f"{release} cannot use a GPU on {platform}: {why}.",
            evidence=evidence,
            fix=no_gpu_build(catalog, framework, platform).next_step,
        )
    on_windows = examination.environment.is_windows
    advice = framework.windows_advice if on_windows else None
    if on_windows and not (advice or (release.platform == "win-64" and release.build.cuda)):
        fix = f"Run `envkit create {recipe}` inside WSL2."
        native = [
            known.release
            for known in catalog.recipes("win-64")
            if known.release.framework == framework and known.release.build.cuda
        ]
        if native:
            last = native[-1]
            back = f"Go back to {last.minor}, the last that has one: envkit create {last.recipe}"
            fix = f"{back}\nOr: {fix}"
        return Finding(
            code="windows-gpu-unsupported",
            severity=severity,
            message=f"{release} has no GPU build for native Windows.",
            evidence=evidence,
            fix=fix,
        )
    fix = advice or f"envkit create {recipe}"
    if not (advice or installed.package.from_conda) and release.build.source == "index":
        steps = (["uninstall", *present], ["install", release.requirement])
        fix = "\n".join(pip_command(examination, *step) for step in steps)
    return Finding(
        code="cpu-only-build",
        severity=severity,
        message=f"This build of {release} has no CUDA support, so it sees no GPU.",
        evidence=evidence,
        fix=fix,
    )
