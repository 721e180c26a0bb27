"""Which frameworks a project names, and what it says of their versions and their CUDA."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from envkit._base.versions import can_be_met, minor_of, without_local
from envkit._model.catalog import bundled_catalog
from envkit._model.package_names import CUDA_VERSIONS, framework_of, framework_required_by
from envkit._model.project import Entry, ProjectCode
from envkit._model.releases import Framework, Release
from envkit._plan.project.code import Reliance, entry_for_framework, reliance_on

_CUDA_TAG = re.compile(r"cu(?:da)?(\d{1,2})\.?(\d)(?!\d)")
_ASKS_FOR_GPU = re.compile(r"gpu|cuda|cu\d")
_FEWEST_IN_A_FREEZE = 20  # TensorFlow alone brings more packages than that
# A training loop is in a file or two, where a model or a pipeline of data spreads over many.
_WEIGHT_OF_TRAINING = 10


@dataclass(frozen=True)
class FrameworkRequirement:
    """What a project asks of one framework."""

    framework: str
    entries: tuple[Entry, ...]  # the framework under each of its names, or else its dependants

    @property
    def pins(self) -> list[Entry]:
        """The entries that limit its version, the most decisive first."""
        own = [entry for entry in self.entries if framework_of(entry) and entry.specifier]
        own = [entry for entry in own if entry not in self.suggestions]
        # jaxlib had version numbers of its own until 0.3, and may still lag.
        leading = [pin for pin in own if not re.match("jaxlib|jax-cuda", pin.key)]
        if not leading and any(pin.version and pin.version < Version("0.3") for pin in own):
            return []
        # pip runs after conda, and so has the last word.
        return sorted(leading or own, key=lambda pin: ("gpu" not in pin.key, pin.source != "pip"))

    @property
    def suggestions(self) -> list[Entry]:
        """The versions that a Dockerfile or a README gives, where a file leaves it open."""
        return [entry for entry in self.entries if entry.is_suggestion]

    @property
    def tagged_major(self) -> Version | None:
        """The major of CUDA that is named by `jax[cuda11_pip]` or `+cuda11.cudnn86`."""
        tags = (re.search(r"cuda(1\d)(?!\d)", str(entry)) for entry in self.entries)
        return next((Version(tag[1]) for tag in tags if tag), None)

    @property
    def asks_for_gpu(self) -> bool:
        return any(_ASKS_FOR_GPU.search(str(entry)) for entry in self.entries)

    @property
    def asks_for_cpu(self) -> bool:
        """Whether it names only builds that cannot use a GPU, such as `tensorflow-cpu`."""
        names = bundled_catalog().frameworks[self.framework].cpu_distributions
        return bool(self.entries) and all(entry.key in names for entry in self.entries)

    @property
    def names_a_cpu_build(self) -> bool:
        """Whether it asks for the CPU in any way, as `jax[cpu]` and `torch==2.1+cpu` also do."""
        return self.asks_for_cpu or any("cpu" in str(entry) for entry in self.entries)

    @property
    def is_named(self) -> bool:
        """Whether a file lists the framework itself."""
        return any(framework_of(entry) and entry.origin != "import" for entry in self.entries)

    @property
    def is_only_imported(self) -> bool:
        return any(entry.origin == "import" for entry in self.entries)

    @property
    def is_from_conda(self) -> bool:
        return all(entry.source == "conda" for entry in self.entries)

    @property
    def tagged_cuda(self) -> Version | None:
        """The CUDA that is named by `+cu113`, `jax[cuda111]` or a build string."""
        return cuda_tag(f"{entry.specifier} {entry.extras} {entry.build}" for entry in self.entries)


def framework_requirements(
    entries: Sequence[Entry], code: ProjectCode, implied: Collection[str] = ()
) -> list[FrameworkRequirement]:
    """Return a project's frameworks, the main one first.

    That is the one which the code trains with, or else which the files most plainly want on the
    GPU. `implied` are those that the index shows to come as dependencies.
    """
    frameworks = bundled_catalog().frameworks
    reliance = {name: reliance_on(framework, code) for name, framework in frameworks.items()}
    found = [*_mentioned(entries, code, reliance, implied)]
    has_listed_in_use = any(
        reliance[name].computing or (reliance[name].importing and frameworks[name].auxiliary)
        for name in (required.framework for required in found if not required.is_only_imported)
    )

    def is_meant(required: FrameworkRequirement) -> bool:
        """Nobody lists JAX, or a package that is built on it, only to load data."""
        return frameworks[required.framework].incidental and is_deliberate(required, entries)

    def rank(required: FrameworkRequirement) -> tuple[int, ...]:
        framework, files = frameworks[required.framework], reliance[required.framework]
        is_aside = required.is_only_imported and not _is_central(framework, files, code)
        return (
            # A converter or an optional backend does not outweigh a framework that is listed.
            is_aside and (has_listed_in_use or not files.computing),
            framework.auxiliary,
            files.training.isdisjoint(code.central),
            -len(files.computing) - _WEIGHT_OF_TRAINING * len(files.training),
            files.only_loads,
            required.is_only_imported,
            required.names_a_cpu_build,
            not files.importing,
            not required.asks_for_gpu,
            not is_meant(required),
            not required.is_named,
            not (required.pins or required.asks_for_gpu),
            -len(files.importing),
        )

    ranked = sorted(found, key=rank)
    has_named = any(
        required.is_named and not frameworks[required.framework].auxiliary for required in ranked
    )

    def is_kept(required: FrameworkRequirement) -> bool:
        framework, files = frameworks[required.framework], reliance[required.framework]
        if required.is_only_imported:
            return bool(files.computing) and _is_central(framework, files, code)
        # Any other may not be needed at all, and the solver will show that.
        return required.is_named or not has_named or is_meant(required) or bool(files.computing)

    return [*ranked[:1], *filter(is_kept, ranked[1:])]


def _mentioned(
    entries: Sequence[Entry],
    code: ProjectCode,
    reliance: Mapping[str, Reliance],
    implied: Collection[str],
) -> Iterator[FrameworkRequirement]:
    wanted = [entry for entry in entries if not entry.is_constraint]
    for name, framework in bundled_catalog().frameworks.items():
        own = tuple(entry for entry in entries if framework_of(entry) == name)
        dependants = tuple(entry for entry in wanted if framework_required_by(entry) == name)
        if dependants or name in implied or not all(entry.is_constraint for entry in own):
            yield FrameworkRequirement(name, own or dependants)
        elif reliance[name].importing:
            yield FrameworkRequirement(name, (*own, entry_for_framework(framework, code)))


def is_deliberate(required: FrameworkRequirement, entries: Sequence[Entry]) -> bool:
    """Return whether someone listed a framework, which `pip freeze` does of any dependency too."""
    if not bundled_catalog().frameworks[required.framework].incidental:
        return bool(required.entries)
    listed = [entry for entry in entries if not (entry.is_constraint or entry.is_hint)]
    is_frozen = sum(bool(entry.version) for entry in listed) >= _FEWEST_IN_A_FREEZE
    is_needed = any(framework_required_by(entry) == required.framework for entry in listed)
    return bool(required.entries) and (required.asks_for_gpu or is_needed or not is_frozen)


def _is_central(framework: Framework, reliance: Reliance, code: ProjectCode) -> bool:
    """Return whether the project cannot start without the framework."""
    needing = reliance.importing & code.central
    modules = framework.modules
    return any(found.top in modules and found.place.path in needing for found in code.imports)


def cuda_tag(texts: Iterable[str]) -> Version | None:
    """Return the version in the first tag such as `cu113` or `cuda10.1` among these texts."""
    tags = (match for text in texts if (match := _CUDA_TAG.search(text)))
    # `cuda12` names a major alone: there was no CUDA 1.2.
    return next((Version(f"{tag[1]}.{tag[2]}") for tag in tags if tag[1] != "1"), None)


def cuda_asked_by(entry: Entry) -> Version | None:
    """Return the toolkit that a package such as `cudatoolkit=10.1` or `cuda92` stands for."""
    if entry.source != "conda" or not CUDA_VERSIONS.fullmatch(entry.key):
        return None
    return cuda_tag([entry.key]) or pinned_minor(entry)


def pinned_minor(entry: Entry) -> Version | None:
    """Return the minor version that an entry pins, if it gives more than a major."""
    version = entry.version
    return minor_of(version) if version and len(version.release) > 1 else None


def suits(entry: Entry, release: Release) -> bool | None:
    """Return whether a pin suits a release, or None if the data does not tie it to that one."""
    companion = bundled_catalog().companions.get(entry.key)
    if not (companion and companion.by_release and companion.follows == release.framework.name):
        return None
    suitable = companion.suitable(release.version, None, None)
    return bool(suitable and can_be_met(without_local(entry.specifier) & suitable.specifier))
