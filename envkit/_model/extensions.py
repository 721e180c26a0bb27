"""What the data says of compilers, and of the packages that compile against a framework."""

import functools

from msgspec import field
from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.files import RECIPES
from envkit._model.documents import Record, read_data
from envkit._model.packages import PipPackage
from envkit._model.prebuilt import MakersWheels


class Redist(Record, frozen=True, kw_only=True):
    """The release of NVIDIA's own archives from which an nvcc can be taken."""

    title: str
    variable: str  # names a mirror
    address: str
    version: Version
    components: tuple[str, ...]


class FrameworkNeeds(Record, frozen=True, kw_only=True):
    """What compiling against one framework takes, beyond nvcc and gcc."""

    headers: tuple[str, ...] = ()  # components of CUDA
    architecture_variable: str | None = None
    architectures: dict[Version, tuple[Version, ...]] = field(default_factory=dict)

    def accepted_by(self, release: Version) -> list[Version]:
        """Return the architectures that a release lets the variable name."""
        added = (new for since, new in self.architectures.items() if since <= release)
        return [architecture for new in added for architecture in new]


class KnownExtension(Record, frozen=True, kw_only=True):
    """What a package needs for its build that its source does not declare."""

    modules: tuple[str, ...] = ()  # besides the one of its own name
    asked_for_by: dict[str, str] = field(default_factory=dict)  # arguments of other libraries
    repository: str | None = None  # where it is, if the index has none or another's of that name
    is_in_project: bool = False  # each project that uses it keeps a copy, often its own fork
    since: Version = Version("0")  # earlier versions are ordinary packages
    variables: dict[str, str] = field(default_factory=dict)
    wheels: MakersWheels | None = None
    has_cpu_build: bool = False  # it needs no framework, and CUDA only on a machine with a GPU
    skips_download: str | None = None  # the variable that stops it fetching its maker's own wheel
    build_requires: tuple[str, ...] = ()
    gigabytes_per_job: int = 3
    note: str = ""  # for whoever builds it by hand

    @property
    def address(self) -> str | None:
        """What to give pip in place of its name, if it is not on the index."""
        if self.is_in_project:
            return "FOLDER"
        return self.repository and f"git+{self.repository}"


class ExtensionData(Record, frozen=True, kw_only=True):
    """The contents of `recipes/extensions.yaml`."""

    conda_packages: tuple[str, ...]
    python_packages: tuple[str, ...]
    redist: Redist
    frameworks: dict[str, FrameworkNeeds]
    variables: dict[str, str]
    packages: dict[str, KnownExtension]

    def needs_of(self, framework: str) -> FrameworkNeeds:
        return self.frameworks.get(framework, FrameworkNeeds())

    def about(self, package: str) -> KnownExtension:
        return self.packages.get(package, KnownExtension())

    def is_known(self, package: str, version: Version | None, url: str | None) -> bool:
        """Return whether a package is known to compile, at that version and from that address."""
        known = self.packages.get(package)
        if not known or known.has_cpu_build or ".whl" in (url or "") or (known.address and not url):
            return False
        return not (version and version < known.since)

    def is_prebuilt(self, package: PipPackage) -> bool:
        """Return whether this is a wheel that was built for one stack, and is on no index."""
        return bool(self.about(package.name).wheels) and package.filename.endswith(".whl")

    def owner_of(self, name: str) -> str | None:
        """Return the known package that has this name, or that provides this module."""
        top = name.partition(".")[0]
        for package, known in self.packages.items():
            if canonicalize_name(top) == package or top in known.modules:
                return package
        return None

    def variables_for(
        self, package: str, architectures: str, *, must_compile: bool
    ) -> dict[str, str]:
        """Return the variables that make a package's setup script compile its CUDA code."""
        known = self.about(package)
        skip = {known.skips_download: "TRUE"} if known.skips_download and must_compile else {}
        own = {
            name: value.format(architectures=architectures)
            for name, value in known.variables.items()
        }
        return {**self.variables, **own, **skip}

    @property
    def asked_for_by(self) -> dict[tuple[str, str], str]:
        """The module that a library imports when it is given each keyword with its value."""
        return {
            argument: package.replace("-", "_")
            for package, known in self.packages.items()
            for argument in known.asked_for_by.items()
        }

    @property
    def architecture_variables(self) -> list[str]:
        return [*filter(None, (needs.architecture_variable for needs in self.frameworks.values()))]


@functools.cache
def extension_data() -> ExtensionData:
    return read_data(RECIPES / "extensions.yaml", ExtensionData)
