"""Checking a project's own CUDA and cuDNN pins against the release and the GPU."""

from dataclasses import replace

from packaging.version import Version

from envkit._base.versions import allows_minor, minor_of
from envkit._model import package_names
from envkit._model.catalog import Catalog
from envkit._model.project import Entry
from envkit._model.releases import Span
from envkit._model.stack import Stack
from envkit._plan import fit
from envkit._plan.project.frameworks import FrameworkRequirement, cuda_asked_by, pinned_minor
from envkit._plan.project.rewrite import Rewrite
from envkit._plan.reasons import source_title
from envkit._plan.select import can_load
from envkit._plan.sharing import accepts_cudnn
from envkit._plan.stack import toolkit_at

# A plan has its own pins for these conda packages, which apply when the project has none.
PINNED_BY_PLAN = ("cudatoolkit", "cudnn")


def rewrite_cuda(
    rewrite: Rewrite, catalog: Catalog, stack: Stack, required: FrameworkRequirement
) -> None:
    """Drop the CUDA and cuDNN pins that the release or the GPU cannot use."""
    release = stack.release
    if stack.toolkit is None:
        return
    found = rewrite.where(_is_cuda)
    build = f"{release} from {source_title(release)}"
    # A wheel with its own CUDA ignores any other, and conda had builds for several toolkits.
    is_harmless = stack.source == "framework" or required.is_from_conda
    rewrite.report(
        rewrite.drop(lambda entry: _is_cuda(entry) and _cannot_load_toolkit(entry, catalog, stack)),
        f"{build} is built for CUDA {release.build.cuda}, so CUDA {stack.toolkit.version} "
        "replaces this pin.",
        "warning" if is_harmless else "error",
        "cuda-mismatch",
    )
    rewrite.report(
        rewrite.drop(lambda entry: _is_cuda(entry) and _cannot_load_cudnn(entry, stack)),
        f"{build} is built for cuDNN {release.build.cudnn}, so cuDNN "
        f"{stack.cudnn_version} replaces this pin.",
        "warning" if is_harmless else "error",
        "cudnn-mismatch",
    )

    chosen = f"CUDA {stack.toolkit.version} and cuDNN {stack.cudnn_version}"
    rewrite.report(
        rewrite.drop(lambda entry: _is_too_old_for_gpu(entry, catalog, stack)),
        f"These pins do not support {stack.machine}; envkit's choice is {chosen}.",
        "warning",
        "gpu-unsupported",
    )
    rewrite.report(
        rewrite.drop(lambda entry: _is_cuda(entry) and not _is_usable(entry, stack)),
        f"These are left out, as envkit supplies {chosen} under other names.",
    )
    _report_toolkit_faults(rewrite, catalog, stack)
    has_extras = any(entry.extras for entry in required.entries)
    if not (found or has_extras or stack.source == "framework"):
        rewrite.note(f"The project names no CUDA, so it gets {chosen}.")
    rewrite.drop(lambda entry: entry.key in PINNED_BY_PLAN and not entry.is_pinned)


def leave_out_cuda(rewrite: Rewrite, catalog: Catalog) -> None:
    """Drop what a machine with no CUDA has no use for."""

    def needs_cuda(entry: Entry) -> bool:
        companion = catalog.companion_named(entry.key)
        return (companion.name if companion else entry.key) in catalog.cpu_builds.needs_cuda

    rewrite.report(rewrite.drop(_is_cuda), "CUDA is left out, as this build does not use it.")
    dropped = [entry for entry in rewrite.drop(needs_cuda) if not entry.is_constraint]
    rewrite.left_out += dropped
    rewrite.report(dropped, "These are left out, as they need CUDA.", "warning", "cpu-only-build")


def _report_toolkit_faults(rewrite: Rewrite, catalog: Catalog, stack: Stack) -> None:
    """Warn of the toolkit that will be installed: the project's own, if its pin is kept."""
    assert stack.toolkit
    pins = rewrite.where(lambda entry: entry.key == "cudatoolkit")
    pinned = next(filter(None, map(pinned_minor, pins)), None)
    toolkit = toolkit_at(catalog, pinned) or stack.toolkit
    is_avoidable = not fit.toolkit_warnings(stack.toolkit, stack.machine)
    fix = (
        f"Remove the cudatoolkit pin, to get CUDA {stack.toolkit.version}." if is_avoidable else ""
    )
    if not stack.problems:
        faults = fit.toolkit_warnings(toolkit, stack.machine)
        rewrite.findings += [replace(fault, fix=fix) for fault in faults]


def _is_cuda(entry: Entry) -> bool:
    if entry.source == "pip":
        return bool(package_names.CUDA_WHEELS.fullmatch(entry.key))
    patterns = (package_names.CUDA_VERSIONS, package_names.CUDA_PARTS)
    return entry.key == "cudnn" or any(pattern.fullmatch(entry.key) for pattern in patterns)


def _is_usable(entry: Entry, stack: Stack) -> bool:
    """Return whether the stack takes its libraries from packages of this kind."""
    assert stack.toolkit
    if entry.source == "pip":
        same_major = entry.key.endswith(f"-cu{stack.toolkit.version.major}")
        # A freeze's versions are those of the index's build, which another build would contradict.
        is_usual = all(release.build.source == "index" for release in stack.releases)
        return same_major and is_usual and stack.source in ("wheel", "framework")
    if entry.key == "cudnn":
        return stack.source == "conda" and bool(stack.cudnn and stack.cudnn.source == "conda")
    return entry.key == "cudatoolkit" and stack.source == "conda"


def _cannot_load_toolkit(entry: Entry, catalog: Catalog, stack: Stack) -> bool:
    if asked := cuda_asked_by(entry):
        unpinned = [release for release in stack.releases if not release.pins_its_cuda]
        loading = unpinned or stack.releases
        return not all(can_load(catalog, release, asked, None) for release in loading)
    assert stack.toolkit
    return entry.key == "cudatoolkit" and not allows_minor(entry.specifier, stack.toolkit.version)


def _cannot_load_cudnn(entry: Entry, stack: Stack) -> bool:
    if entry.key != "cudnn" or not stack.cudnn_version:
        return False
    if asked := pinned_minor(entry):
        return not all(accepts_cudnn(release, asked) for release in stack.releases)
    return not allows_minor(entry.specifier, stack.cudnn_version)


def _is_too_old_for_gpu(entry: Entry, catalog: Catalog, stack: Stack) -> bool:
    spans: dict[Version, Span] = {}
    if entry.key == "cudatoolkit":
        spans = {version: toolkit.capabilities for version, toolkit in catalog.toolkits.items()}
    elif entry.key == "cudnn":
        spans = {minor_of(build.version): build.capabilities for build in catalog.cudnn}
    asked = pinned_minor(entry)
    known = [version for version in spans if asked and version <= asked]
    gpus = stack.machine.gpus if known and not stack.problems else ()
    return not all(fit.runs_on(spans[max(known)], gpu.capability) for gpu in gpus)
