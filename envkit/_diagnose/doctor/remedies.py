"""Meeting the remedies that concern files: by the hooks, by links, or else by packages."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from envkit._base.prefix import CONSTRAINTS, NO_USER_SITE, PINNED
from envkit._base.remedies import HideUserSite, ProvideFiles, Remedy, Require
from envkit._diagnose.doctor.checks.packages import limits_of
from envkit._diagnose.doctor.examination import Examination, Runtime
from envkit._diagnose.doctor.loader import LIBSTDCXX, ZLIBS
from envkit._diagnose.doctor.providers import packages_providing, stack_for
from envkit._model.catalog import Catalog
from envkit._model.environment import Manifest
from envkit._model.packages import Extras, Pin, conda_spec
from envkit._plan.caps import format_constraints, format_pinned
from envkit._plan.packages import make_plan

_HEADER = "# Added by `envkit fix`. To lift a limit, delete its line.\n"


def first_manifest(catalog: Catalog, examination: Examination) -> Manifest:
    """Return the initial manifest of an environment that envkit did not create."""
    manifest = Manifest()
    for runtime in examination.runtimes:
        package, cuda = runtime.installed.package, runtime.installed.cuda
        assert cuda
        has_wheels = any(name.endswith(f"-cu{cuda.major}") for name in examination.packages)
        if not package.from_conda and has_wheels:
            manifest = replace(manifest, cuda_source="wheel")
        build = runtime.installed.release.build
        if build.machine_code and (stack := stack_for(catalog, examination, runtime)):
            manifest = manifest.with_variables(make_plan(stack, Extras()).variables)
    return manifest


def provided(
    catalog: Catalog, examination: Examination, remedies: Sequence[Remedy], *, more_channels: bool
) -> tuple[Manifest, list[Require]]:
    """Return the manifest with the files that the machine has, and packages for the others."""
    provider = _Provider(catalog, examination, more_channels)
    for runtime in examination.runtimes:
        missing = {
            name: None
            for remedy in remedies
            if isinstance(remedy, ProvideFiles)
            and remedy.framework == runtime.installed.package.name
            for name in remedy.names
        }
        cudnn = [name for name in missing if "cudnn" in name]
        system = [name for name in missing if name in (LIBSTDCXX, *ZLIBS)]
        tools = [name for name in missing if name not in runtime.libraries]
        for names in (cudnn, *([name] for name in system)):
            provider.provide(runtime, names)
        # A toolkit that the user still has to get will bring its own libdevice and ptxas.
        if provider.provide(
            runtime, [name for name in missing if name not in (*cudnn, *system, *tools)]
        ):
            provider.provide_tools(runtime, tools)

    manifest = examination.manifest or Manifest()
    uses_wheels = any(name.startswith("nvidia-") for name in provider.pip)
    left_out = [path for path in manifest.left_out if Path(path).name not in provider.reinstalled]
    manifest = replace(
        manifest.with_variables({NO_USER_SITE: "1"} if HideUserSite() in remedies else {}),
        cuda_source="wheel" if uses_wheels and provider.replaces_own else manifest.cuda_source,
        external_libraries=tuple(dict.fromkeys([*manifest.external_libraries, *provider.linked])),
        left_out=tuple(dict.fromkeys([*left_out, *provider.left_out])),
    )
    conda = [Require(pin.spec, pin.reason, "conda") for pin in provider.conda.values()]
    return manifest, [*conda, *(Require(pin.spec, pin.reason) for pin in provider.pip.values())]


@dataclass
class _Provider:
    catalog: Catalog
    examination: Examination
    more_channels: bool
    conda: dict[str, Pin] = field(default_factory=dict)
    pip: dict[str, Pin] = field(default_factory=dict)
    linked: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    reinstalled: set[str] = field(default_factory=set)  # names whose files conda is to write again
    replaces_own: bool = False  # a package is to replace a file that the environment has

    def provide(self, runtime: Runtime, names: Sequence[str]) -> bool:
        """Provide files that belong together: all from the machine, or else all from packages."""
        is_new = [
            name in runtime.on_machine and runtime.on_machine[name] != runtime.own.get(name)
            for name in names
        ]
        if not all(is_new) and self._install(runtime, names):
            return True
        for name in names:
            library = runtime.libraries[name]
            if name in runtime.on_machine:
                self._link(runtime, name)
                if (parent := library.needed_by) in runtime.on_machine.keys() - runtime.own.keys():
                    self._link(runtime, str(parent))
            elif library.actual_soname and name in runtime.own:
                self.left_out.append(self._stored(runtime.own[name].path))
        return all(is_new)

    def provide_tools(self, runtime: Runtime, names: Sequence[str]) -> None:
        for name in names:
            if name in runtime.on_machine and name not in runtime.own:
                self._link(runtime, name)
            else:
                self._install(runtime, [name])

    def _install(self, runtime: Runtime, names: Sequence[str]) -> bool:
        found = packages_providing(
            self.catalog, self.examination, runtime, names, more_channels=self.more_channels
        )
        if found.unavailable:
            return False
        self.conda |= found.conda
        self.reinstalled.update(names if found.conda else ())
        self.pip |= found.pip
        self.replaces_own |= any(name in runtime.own for name in names)
        # The layout takes only CUDA's files from a conda prefix, unless it is told.
        self.linked += [f"lib/{name}" for name in names if name in (LIBSTDCXX, ZLIBS[0])]
        return True

    def _link(self, runtime: Runtime, name: str) -> None:
        path = runtime.on_machine[name].path
        self.linked.append(self._stored(path))
        if name in runtime.own and runtime.own[name].path != path:
            self.left_out.append(self._stored(runtime.own[name].path))

    def _stored(self, path: Path) -> str:
        """Return the path relative to the prefix if possible, so that it survives a clone."""
        prefix = self.examination.environment.prefix
        return str(path.relative_to(prefix) if path.is_relative_to(prefix) else path)


def limit_lines(examination: Examination) -> dict[Path, str]:
    """Return the text to append to pip's constraints and to conda's pins, by file."""
    environment = examination.environment
    limits = {}
    for installed in examination.frameworks:
        for limit in () if installed.package.from_conda else limits_of(installed):
            name, specifier = limit.requirement.name, limit.requirement.specifier
            if "<" in str(specifier):
                limits[f"{name}{specifier}"] = f"{installed.release}: {limit.reason}"
    if not limits:
        return {}
    pins = [Pin(spec, reason) for spec, reason in limits.items()]
    files = {environment.prefix / CONSTRAINTS: _HEADER + format_constraints(pins)}
    if environment.is_conda:
        for_conda = (Pin(conda_spec(pin.spec), pin.reason) for pin in pins)
        files[environment.prefix / PINNED] = format_pinned(for_conda)
    return files
