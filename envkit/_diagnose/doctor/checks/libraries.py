"""Checks that the loader would find each library, and that it is the right one."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from envkit._base.findings import Finding
from envkit._base.prefix import SCRIPTS
from envkit._base.text import text_or_empty
from envkit._base.versions import minor_of
from envkit._diagnose.doctor.activation import ENVKIT_HOOK
from envkit._diagnose.doctor.examination import Examination, Library, Runtime, fix_command, needed
from envkit._diagnose.doctor.loader import BARE_DRIVER, LIBSTDCXX, ZLIBS
from envkit._diagnose.doctor.providers import is_cudnn_too_old, packages_providing
from envkit._inspect.libraries import is_cuda_library
from envkit._model.catalog import Catalog
from envkit._model.machine import Machine
from envkit._model.releases import Recipe, stem_of
from envkit._plan.select import can_load


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    for runtime in examination.runtimes:
        release = runtime.installed.release
        unusable = [library for library in runtime.libraries.values() if not library.is_usable]
        cuda = [library for library in unusable if is_cuda_library(library.name)]

        if missing := [library for library in cuda if not library.actual_soname]:
            yield _missing(catalog, examination, runtime, missing)
        for library in cuda:
            if library.actual_soname:
                yield Finding(
                    code="cuda-mismatch",
                    message=f"The {library.name} that {release} loads is really "
                    f"{library.actual_soname}. Another version under its name fails, or computes "
                    "wrong results.",
                    evidence=str(library.file),
                    fix=_fix(catalog, examination, runtime, [library.name]),
                    remedy=needed(runtime, [library.name]),
                )
        for library in unusable:
            if library.name in ZLIBS:
                yield Finding(
                    code="zlib-missing",
                    message=f"{library.needed_by or release} cannot load, as it needs "
                    f"{library.name}.",
                    evidence=_locations(runtime, [library])[0],
                    fix=_fix(catalog, examination, runtime, [library.name]),
                    remedy=needed(runtime, [library.name]),
                )
        if (problem := _cudnn_problem(catalog, runtime, examination.machine)) and runtime.cudnn:
            yield Finding(
                code="cudnn-mismatch",
                message=problem,
                evidence=str(runtime.cudnn.file),
                fix=_fix(catalog, examination, runtime, [runtime.cudnn.name]),
                remedy=needed(runtime, [name for name in runtime.libraries if "cudnn" in name]),
            )
        if (bare := runtime.libraries.get(BARE_DRIVER)) and not _finds_driver(examination, bare):
            yield Finding(
                code="libcuda-link-missing",
                message=f"The cuDNN of {release} opens the driver as {BARE_DRIVER}, a name that "
                "the loader does not find under WSL2, so convolutions fail.",
                evidence=str(runtime.cudnn and runtime.cudnn.file),
                fix=fix_command(examination),
            )
        if (cxx := runtime.libraries.get(LIBSTDCXX)) and cxx.missing_versions:
            version, dependent = cxx.missing_versions[-1]
            yield Finding(
                code="libstdcxx-too-old",
                message=f"{dependent} needs {version}, which the libstdc++ that is loaded lacks.",
                evidence=str(cxx.file),
                fix=_fix(catalog, examination, runtime, [LIBSTDCXX]),
                remedy=needed(runtime, [LIBSTDCXX]),
            )


def _finds_driver(examination: Examination, library: Library) -> bool:
    """Return whether libcuda.so is found. The first release's hooks do not link it."""
    if library.through and library.through.origin == ENVKIT_HOOK:
        return BARE_DRIVER in text_or_empty(examination.environment.prefix / SCRIPTS / "layout.py")
    return library.is_usable


def _cudnn_problem(catalog: Catalog, runtime: Runtime, machine: Machine) -> str | None:
    """Return why the cuDNN that would be loaded does not work, or None if it does."""
    release, cudnn = runtime.installed.release, runtime.cudnn
    if not (cudnn and cudnn.is_usable and cudnn.file and (version := cudnn.file.version)):
        return None
    if is_cudnn_too_old(runtime.installed, cudnn.file):
        later = "" if release.needs_same_cudnn_minor else " or a later minor version"
        return f"{release} needs cuDNN {release.build.cudnn}{later}, and would load {version}."
    # A GPU that one cuDNN has dropped does not come back in a later one.
    earlier = (known for known in catalog.cudnn if minor_of(known.version) <= version)
    oldest = max((known.capabilities.first for known in earlier), default=Version("0"))
    for gpu in machine.gpus:
        if gpu.capability < oldest and runtime.installed.opens:
            return f"cuDNN {version} needs capability {oldest} or later, so it cannot use {gpu}."
    return None


def _missing(
    catalog: Catalog, examination: Examination, runtime: Runtime, missing: Sequence[Library]
) -> Finding:
    installed, names = runtime.installed, [library.name for library in missing]
    users = {library.needed_by for library in missing}
    subject = (
        " and ".join(sorted(map(str, users)))
        if users <= {*examination.packages}
        else installed.release
    )
    message = f"{subject} cannot load {', '.join(names)}, so it cannot use a GPU."
    evidence = _locations(runtime, missing)
    if all(name in runtime.own for name in names):
        message += " The environment has the files, but not where the loader looks."
    elif others := _other_toolkits(catalog, runtime, names):
        message += (
            f" It needs CUDA {installed.cuda}, and no link can make CUDA "
            f"{' or '.join(map(str, others))} stand in for that."
        )
        evidence += [f"CUDA {cuda} is in {runtime.other_toolkits[cuda]}" for cuda in others]
    return Finding(
        code="cuda-library-missing",
        message=message,
        evidence="\n".join(evidence),
        fix=_fix(catalog, examination, runtime, names),
        remedy=needed(runtime, names),
    )


def _locations(runtime: Runtime, libraries: Sequence[Library]) -> list[str]:
    places: dict[str, list[str]] = {}
    for library in libraries:
        fallback = runtime.copy_at_hand(library.name)
        place = f"only a stub, at {library.file}" if library.is_stub else "not found"
        dependent = f" (for {library.needed_by})" if library.needed_by else ""
        place = f"in {fallback.path.parent}" if fallback else place
        places.setdefault(place, []).append(library.name + dependent)
    return [f"{place}: {', '.join(names)}" for place, names in places.items()]


def _other_toolkits(catalog: Catalog, runtime: Runtime, names: Sequence[str]) -> list[Version]:
    """Return the machine's other toolkits, if the right one is absent and not just incomplete."""
    absent = {stem_of(name) for name in names if not runtime.copy_at_hand(name)}
    if not absent & {"cudart", "cublas"}:
        return []
    release = runtime.installed.release
    return sorted(
        version
        for version in runtime.other_toolkits
        if version != release.build.cuda and not can_load(catalog, release, version, None)
    )


def _fix(catalog: Catalog, examination: Examination, runtime: Runtime, names: Sequence[str]) -> str:
    installed, command = runtime.installed, fix_command(examination)
    lacking = [
        name
        for name in names
        if name not in runtime.on_machine
        and (name not in runtime.own or runtime.libraries[name].file == runtime.own[name])
    ]
    unavailable = packages_providing(catalog, examination, runtime, lacking).unavailable
    steps = [command]
    if any(map(is_cuda_library, unavailable)):
        cudnn, cuda = f"cuDNN {installed.release.build.cudnn}", f"CUDA {installed.cuda}"
        parts = dict.fromkeys(cudnn if "cudnn" in name else cuda for name in unavailable)
        steps = [
            f"Get {' and '.join(parts)} from NVIDIA's archive (no root is needed), then: "
            f"{command} --cuda-root DIR"
        ]
    elif unavailable:
        steps = [f"Install the system's package that has a current {unavailable[0]}."]
    for version in _other_toolkits(catalog, runtime, names):
        if recipe := _recipe_for_cuda(catalog, examination, runtime, version):
            create = f"envkit create {recipe.name}"
            steps.append(f"Or use {recipe.release}, which suits CUDA {version}: {create}")
    return "\n".join(steps)


def _recipe_for_cuda(
    catalog: Catalog, examination: Examination, runtime: Runtime, cuda: Version
) -> Recipe | None:
    suited = [
        recipe
        for recipe in catalog.recipes(examination.environment.platform)
        if recipe.release.framework == runtime.installed.release.framework
        and can_load(catalog, recipe.release, cuda, None)
    ]
    return suited[-1] if suited else None
