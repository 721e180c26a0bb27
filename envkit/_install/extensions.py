"""Building an extension against an environment's own framework, and keeping its wheel."""

import contextlib
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename

from envkit._base import processes
from envkit._base.errors import EnvkitError
from envkit._base.files import write_file
from envkit._base.prefix import BUILD_LOGS, PREFIX, python_of, site_packages_of
from envkit._base.progress import Progress, Silent
from envkit._base.redact import redact
from envkit._base.settings.settings import Settings
from envkit._base.settings.vendor import uses_vendor_indexes
from envkit._base.text import text_or_empty
from envkit._formats.origin import write_origin
from envkit._inspect.activation import activation_variables
from envkit._inspect.environment import InstalledEnvironment, inspect
from envkit._inspect.extensions import BUILD_MARK
from envkit._inspect.graph import installed_lock
from envkit._inspect.origins import editable_folder
from envkit._inspect.system import available_memory, usable_cores
from envkit._install.checkouts import checked_out
from envkit._install.launch import activated_command
from envkit._install.wheel_key import wheel_key
from envkit._model.extensions import extension_data
from envkit._model.packages import Lock, PipPackage
from envkit._plan.difference import under_installed_names
from envkit._solve.engines.pip import PIP_OVERRIDES
from envkit._solve.engines.uv import Uv
from envkit._solve.sources import Source, copy_to_build, fetch_source, scratch_beside

_FINDS_NOTHING = re.compile(r"(?m)^MAPPING.* = \{\}$")
_NINJA_STEP = re.compile(r"\s*\[(\d+)/(\d+)\] ")


class BuildFailed(EnvkitError):
    """An extension did not compile. `log` has all that its build printed."""

    def __init__(self, package: PipPackage, log: Path, retry: str) -> None:
        super().__init__(
            f"{package.name} could not be built. The full log is {log}",
            f"To try again: {retry}",
            "extension-not-built",
        )
        self.log = log


@dataclass(frozen=True)
class InstalledExtension:
    """An extension under the name and version that its build gave it."""

    package: PipPackage
    log: Path | None  # None where the wheel came from the cache


def install_extension(
    package: PipPackage,
    prefix: Path,
    settings: Settings,
    progress: Progress,
    into: Path | None = None,
) -> InstalledExtension:
    """Build a package, unless its wheel is in the cache, and install it as `Uv.install` does.

    An editable one is built in its own folder, and goes straight into the prefix.
    """
    environment = inspect(prefix)
    build = _Build(package, environment, _variables(package, environment, settings), progress)
    if package.editable:
        log = _install_editable(build, settings)
        named = under_installed_names(
            Lock(platform="", pip=(package,)), installed_lock(inspect(prefix))
        )
        return InstalledExtension(named.pip[0], log)

    source = fetch_source(_with_sdist(package, environment, settings), settings)
    key = wheel_key(source, environment, build.variables)
    folder = settings.cache.extensions / (key or os.urandom(16).hex())
    wheel, log = next(folder.glob("*.whl"), None), None
    if wheel:
        progress.say(f"{package.name} was built for this stack before, so that wheel is used.")
    else:
        wheel, log = build.wheel(source, folder), build.log
    name, version, *_ = parse_wheel_filename(wheel.name)
    from_file = PipPackage(name=name, version=None, url=wheel.as_uri())
    Uv(settings).install([from_file], prefix, Silent(), into=into)
    # An index knows it by the version of its source, to which a build may add a local part.
    built = replace(package, name=name, version=str(version) if package.url else package.version)
    _mark_as_built(
        built, environment, (into or prefix) / site_packages_of(prefix).relative_to(prefix)
    )
    if not key:
        shutil.rmtree(folder)
    return InstalledExtension(built, log)


def _install_editable(build: "_Build", settings: Settings) -> Path | None:
    """Install from the user's own folder, or from a checkout in the environment."""
    package, prefix = build.package, build.environment.prefix
    source = fetch_source(package, settings)
    if not package.is_checkout:
        return _install_folder(build, source.folder, settings)
    with checked_out(source, package.name, prefix) as folder:
        return _install_folder(build, folder, settings)


def _install_folder(build: "_Build", folder: Path, settings: Settings) -> Path | None:
    """Return the log of the build. A package that compiles nothing is built in isolation."""
    package, prefix = build.package, build.environment.prefix
    local = replace(package, url=folder.as_uri()) if package.is_checkout else package
    if not package.build_need:
        build.progress.say(
            f"Installing {package.name} itself, editable, which runs its setup script..."
        )
        # Failing that, its script imports what it does not declare, or its Python is too old.
        with contextlib.suppress(EnvkitError):
            Uv(settings).install([local], prefix, Silent())
            _put_on_the_path(folder, prefix)
            return None
    build.run(["install", "--editable", folder])
    _mark_as_built(local, build.environment, site_packages_of(prefix))
    _put_on_the_path(folder, prefix)
    return build.log


def _put_on_the_path(folder: Path, prefix: Path) -> None:
    """Do as `setup.py develop` did, where setuptools has found no package to make editable.

    Research code often has no `__init__.py`, and so works only with its folder on the path.
    """
    site_packages = site_packages_of(prefix)
    for package in inspect(prefix).packages.values():
        files = [site_packages / name for name in package.listed_files if "__editable__" in name]
        is_empty = any(_FINDS_NOTHING.search(text_or_empty(file)) for file in files)
        if is_empty and editable_folder(package.metadata) == folder.resolve():
            for listing in (file for file in files if file.suffix == ".pth"):
                write_file(listing, f"{folder}\n")


def _with_sdist(
    package: PipPackage, environment: InstalledEnvironment, settings: Settings
) -> PipPackage:
    """Look up the address of a release's source, which neither an export nor a prefix records."""
    if package.url or package.sdist:
        return package
    assert environment.python
    found = Uv(settings).source_of(package, environment.python, environment.platform)
    return replace(package, sdist=found.sdist, hashes=package.hashes or found.hashes)


def build_jobs(gigabytes_per_job: int, cores: int, memory: int | None) -> int:
    """Return how many compilers can run at once without the kernel killing one."""
    return 1 if memory is None else max(1, min(cores, memory // (gigabytes_per_job * 10**9)))


@dataclass(frozen=True)
class _Build:
    package: PipPackage
    environment: InstalledEnvironment
    variables: Mapping[str, str]  # those that decide what is built
    progress: Progress

    @property
    def log(self) -> Path:
        return self.environment.prefix / BUILD_LOGS / f"{self.package.name}.log"

    def wheel(self, source: Source, folder: Path) -> Path:
        """Build the wheel, and move it into a folder of the cache."""
        with scratch_beside(folder) as scratch:
            if source.digest:  # the cache's copy stays as it was fetched
                source = copy_to_build(source, scratch / "source")
            self.run(["wheel", f"--wheel-dir={scratch}", source.folder])
            [wheel] = scratch.glob("*.whl")
            folder.mkdir(exist_ok=True)
            return wheel.replace(folder / wheel.name)

    def run(self, arguments: Sequence[str | Path]) -> None:
        """Run the environment's own pip, with all of its output going to the log."""
        prefix, name = self.environment.prefix, self.package.name
        per_job = extension_data().about(name).gigabytes_per_job
        jobs = os.getenv("MAX_JOBS") or str(build_jobs(per_job, usable_cores(), available_memory()))
        options = ("--no-build-isolation", "--no-deps", "--no-cache-dir", "--verbose")
        pip = [python_of(prefix), "-m", "pip", "--disable-pip-version-check", *arguments, *options]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory() as scratch,
            self.log.open("w", encoding="utf-8", buffering=1) as log,
            self.progress.building(name, f"up to {jobs} at once; the log is {self.log}") as step,
        ):

            def on_line(line: str) -> bool:
                log.write(f"{redact(line)}\n")
                if match := _NINJA_STEP.match(line):
                    step(int(match[1]), int(match[2]))
                return True

            # Objects that an earlier build left in the source may be for another framework.
            settings = Path(scratch, "setup.cfg")
            settings.write_text(f"[build]\nbuild_base = {scratch}/build\n[build_ext]\nforce = 1\n")
            variables = {
                **activation_variables(prefix),
                **self.variables,
                "MAX_JOBS": jobs,
                "DIST_EXTRA_CONFIG": str(settings),
                "ENVKIT_DISABLE": "0",
                **PIP_OVERRIDES,
                "PYTHONUNBUFFERED": "1",
            }
            command = activated_command(prefix, pip)
            with processes.started(command, env=variables, on_line=on_line, as_job=True) as child:
                if child.wait().status:
                    raise BuildFailed(self.package, self.log, self._retry(jobs))

    def _retry(self, jobs: str) -> str:
        """Return a command that builds the package again, with what activation would not set."""
        prefix, own = self.environment.prefix, _manifest_variables(self.environment)
        variables = {
            name: value
            for name, value in self.variables.items()
            if name not in own or name in os.environ
        }
        package = self.package
        target = (
            ["-e", str(package.url)] if package.editable else [package.url or package.requirement]
        )
        return shlex.join(
            [
                *("envkit", "run", "-p", str(prefix), "--", "env", f"MAX_JOBS={jobs}"),
                *(f"{name}={value}" for name, value in variables.items()),
                *("python", "-m", "pip", "install", "--no-build-isolation", "--no-cache-dir"),
                *map(redact, target),
            ]
        )


def _manifest_variables(environment: InstalledEnvironment) -> dict[str, str]:
    manifest, prefix = environment.manifest, str(environment.prefix)
    stored = manifest.variables if manifest and manifest.has_compilers else {}
    return {name: value.replace(PREFIX, prefix) for name, value in stored.items()}


def _variables(
    package: PipPackage, environment: InstalledEnvironment, settings: Settings
) -> dict[str, str]:
    """Return the build's variables. The shell's toolkit loses, but the user's choices stand."""
    data, own = extension_data(), _manifest_variables(environment)
    is_named_source = package.filename.endswith(".tar.gz")
    must_compile = settings.offline or not uses_vendor_indexes() or is_named_source
    architectures = {name: own[name] for name in data.architecture_variables if name in own}
    for_cmake = re.sub(r"\.|\+PTX", "", next(iter(architectures.values()), "native"))
    choices = data.variables_for(package.name, for_cmake, must_compile=must_compile) if own else {}
    choices |= architectures
    # A variable with such a twin is another environment's, and not the user's own.
    users = {
        name: value for name, value in os.environ.items() if f"_ENVKIT_{name}" not in os.environ
    }
    paths = {
        name: f"{own[name]}:{users[name]}"
        for name in ("CPATH", "LIBRARY_PATH")
        if name in own and users.get(name)
    }
    return own | paths | {name: users.get(name) or value for name, value in choices.items()}


def _mark_as_built(
    package: PipPackage, environment: InstalledEnvironment, site_packages: Path
) -> None:
    installed = environment.packages_in(site_packages).get(package.name)
    if installed and (installed.metadata / "RECORD").exists():  # `setup.py develop` writes none
        mark = {BUILD_MARK: "Built against this environment's framework.\n"}
        write_origin(package, installed.metadata, mark)
