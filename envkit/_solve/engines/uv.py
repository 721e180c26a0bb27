"""Resolving and installing wheels with uv, under pip's settings."""

import hashlib
import json
import re
import sys
import tempfile
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import uv
from packaging.version import Version

from envkit._base import processes, toml
from envkit._base.errors import EnvkitError
from envkit._base.files import write_file
from envkit._base.host import host_platform
from envkit._base.prefix import python_of, site_packages_of
from envkit._base.progress import DownloadCallback, Progress, counted
from envkit._base.redact import redact
from envkit._base.settings import uv as uv_settings
from envkit._base.settings.network import environment, pip_tls_variables, proxy_variables
from envkit._base.settings.settings import Settings
from envkit._base.versions import parse_version
from envkit._formats.environment_file import requirements_txt
from envkit._formats.origin import record_pinned_hashes
from envkit._model.catalog import bundled_catalog
from envkit._model.package_names import WITH_PKG_RESOURCES
from envkit._model.packages import PipPackage, name_of
from envkit._model.platforms import platforms
from envkit._solve.engines import build_gate
from envkit._solve.engines.build_gate import BuildGate, Withheld
from envkit._solve.engines.build_tools import LEARNT
from envkit._solve.engines.damage import accept_as_published, damaged_wheels
from envkit._solve.engines.engine import failure, unsolvable
from envkit._solve.engines.linked_files import share_wheels
from envkit._solve.engines.resume import ResumedWheels
from envkit._solve.engines.stubs import extras_in

OLDEST_UV_PYTHON = Version("3.6")
_SCRIPT_FAILED = re.compile("build backend returned an error|Build failures")
_UNBUILT_PACKAGE = re.compile(r"Failed to (?:download and )?build\s+`([\w.-]+)==")
_UNBUILT_ADDRESS = re.compile(r"Failed to (?:download and )?build\s+`([^`]*://[^`]*)`")
_CONFIGURATION = "envkit.toml"
_WITHHELD = re.compile(r"(?s)Failed to resolve requirements from.*\w<0(?![.\d])")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Which of an index's files a resolution may use, and how it reads them."""

    exclude_newer: date | None = None
    exempt: frozenset[str] = frozenset()  # packages that `exclude_newer` does not apply to
    # A framework that is newer than `exclude_newer`, with all that it needs, has a day of its own.
    later_day: date | None = None
    later: frozenset[str] = frozenset()
    wheels_only: frozenset[str] = frozenset()
    sources_only: frozenset[str] = frozenset()
    no_deps: bool = False
    interpreter: str | None = None  # runs the setup scripts; by default, envkit's own

    @property
    def frameworks_day(self) -> date | None:
        return self.later_day or self.exclude_newer

    @property
    def arguments(self) -> list[str]:
        arguments = [f"--only-binary={name}" for name in sorted(self.wheels_only)]
        arguments += [f"--no-binary={name}" for name in sorted(self.sources_only)]
        if self.no_deps:
            arguments.append("--no-deps")
        if self.exclude_newer:
            arguments.append(f"--exclude-newer={self.exclude_newer}T23:59:59Z")
            days = dict.fromkeys(self.later, f"{self.later_day}T23:59:59Z")
            days |= dict.fromkeys(self.exempt, "false")
            arguments += [f"--exclude-newer-package={name}={days[name]}" for name in sorted(days)]
        return arguments


ANY_FILE = Policy()


class SetupScriptError(EnvkitError):
    """A source failed to build. It is the index's `package`, or else the one at `address`."""

    def __init__(
        self,
        message: str,
        next_step: str,
        package: str | None = None,
        address: str | None = None,
        withheld: Withheld | None = None,
    ) -> None:
        super().__init__(message, next_step)
        self.package, self.address, self.withheld = package, address, withheld


@dataclass(frozen=True)
class Declaration:
    """What a package requires, which uv then takes on trust. With no version it is for them all."""

    name: str
    version: str | None = None
    requirements: tuple[str, ...] = ()
    requires_python: str | None = None

    def to_toml(self) -> str:
        values = {
            "name": self.name,
            "version": self.version,
            "requires-python": self.requires_python,
        }
        lists = {"requires-dist": self.requirements, "provides-extra": extras_in(self.requirements)}
        lines = (
            f"{key} = {json.dumps(value)}\n" for key, value in (values | lists).items() if value
        )
        return f"[[dependency-metadata]]\n{''.join(lines)}"


class _Downloads:
    """Follows uv's downloads, and stops uv when it starts a watched one for the second time."""

    def __init__(self, arrival: DownloadCallback, watched: Container[str]) -> None:
        self._arrival, self._watched = arrival, watched
        self.unfinished: set[str] = set()
        self.has_dropped = False

    def on_line(self, line: str) -> bool:
        if line.startswith("Resolved "):  # uv has been started again, with other build tools
            self.unfinished.clear()
        if not (match := re.match(r"\s*Download(ed|ing) (\S+)", line)):
            return False
        name = match[2]
        if match[1] == "ed":
            self.unfinished.discard(name)
            self._arrival(name, None)
        elif name in self.unfinished and name in self._watched:
            self.has_dropped = True
            raise processes.Stop
        else:
            self.unfinished.add(name)
            self._arrival(name, 0)
        return True


class Uv:
    """Runs uv with the user's indexes, proxies and certificates."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def resolve(
        self,
        requirements: Sequence[str],
        *,
        constraints: Sequence[str],
        excluded: Sequence[str],
        python: Version,
        platform: str,
        preferences: Sequence[PipPackage] = (),
        policy: Policy = ANY_FILE,
        links: str = "",
        declared: Sequence[Declaration] = (),
        gate: BuildGate = build_gate.CLOSED,
    ) -> list[PipPackage]:
        """Return the exact packages that meet these requirements on that Python and platform.

        uv tries the versions of `preferences` first. `links` is a page of HTML that offers further
        wheels. The first source that would have to run, and that the `gate` withholds, is an error.
        """
        # A setup script must not be given the newest framework, only to say what it requires.
        frameworks = bundled_catalog().frameworks.values()
        withheld = [name for framework in frameworks for name in framework.distributions]
        for_builds = [f"{name}<0" for name in withheld]
        if policy.exclude_newer and WITH_PKG_RESOURCES in constraints:  # this spares a second run
            for_builds.append(WITH_PKG_RESOURCES)
        arguments = [
            *("pip", "compile", "requirements.in", "--format=pylock.toml"),
            # uv reads its preferences from the output file, and with one `--quiet` prints nothing.
            "--output-file=pylock.toml" if preferences else "--quiet",
            "--constraints=constraints.txt",
            *(["--excludes=excludes.txt"] if excluded else []),  # uv warns of an empty one
            "--build-constraints=build.txt",
            *(f"--python={policy.interpreter or sys.executable}", f"--python-version={python}"),
            *self._index_arguments(),
            *policy.arguments,
            *gate.arguments,
        ]
        system: dict[str, str | None] = {}
        if platform != host_platform() or self.settings.portable:
            target = platforms()[platform].uv_target_with(self.settings.glibc)
            arguments.append(f"--python-platform={target}")
            if platform == "osx-arm64":
                system["MACOSX_DEPLOYMENT_TARGET"] = platforms()[platform].virtual_packages["__osx"]
        files = {
            "requirements.in": "\n".join(requirements),
            "constraints.txt": "\n".join(constraints),
            "excludes.txt": "\n".join(excluded),
            _CONFIGURATION: "".join([self._caching(), *map(Declaration.to_toml, declared)]),
            "build.txt": "\n".join(for_builds),
            "pylock.toml": _pylock_of(preferences),
            build_gate.RULES_FILE: gate.rules(self.settings.cache.wheels),
        }
        if links:
            page = "links.html"
            if redact(links) == links:  # uv's cache knows the wheels by their page, so it is kept
                name = hashlib.sha256(links.encode()).hexdigest()[:16]
                write_file(kept := self.settings.cache.vendor_pages / f"{name}.html", links)
                page = kept.as_uri()
            # An option in the file adds to the user's setting, which an argument would replace.
            files["requirements.in"] += f"\n--find-links {page}"
            files["links.html"] = links
        with environment(system):
            result = usual = self.run(arguments, files)
            # uv looks for a preferred release only on the first index that has it, and gives it
            # up if that lacks the wheel. An index in a folder often has those of one Python alone.
            if self._folder_indexes and _lost(preferences, usual):
                again = self._with_folders_last().run(arguments, files)
                result = min(usual, again, key=lambda run: (run.status, _lost(preferences, run)))
        was_withheld = _WITHHELD.search(result.stderr)
        if "No solution found" in result.stderr and not (self.settings.offline or was_withheld):
            raise unsolvable("pip packages", result.error_output)
        if result.status:
            error = failure("resolve the pip packages", result)
            if not (was_withheld or _SCRIPT_FAILED.search(result.stderr)):
                raise error
            source = build_gate.withheld_in(result.stderr, self.settings.cache.wheels)
            if named := _UNBUILT_PACKAGE.search(result.stderr):
                raise SetupScriptError(error.message, error.next_step, named[1], withheld=source)
            address = _UNBUILT_ADDRESS.search(result.stderr)
            raise SetupScriptError(
                error.message,
                "Mend that package's setup script, or leave it out.",
                address=" ".join(address[1].split()) if address else None,
                withheld=source,
            )
        if result is usual:
            return _packages_in(usual)
        first = {package.pin: package for package in _packages_in(usual)}
        return [first.get(package.pin, package) for package in _packages_in(result)]

    def install(
        self,
        packages: Sequence[PipPackage],
        prefix: Path,
        progress: Progress,
        into: Path | None = None,
    ) -> None:
        """Install exact packages. With `into` the files go there, but use the prefix's Python."""
        if not packages:
            return
        what, resumed = counted(len(packages), "pip package"), ResumedWheels(prefix, self.settings)
        arguments = [
            *("pip", "install", "--no-deps", "--requirements=requirements.txt"),
            *_place_arguments(prefix, into),
            *self._index_arguments(),
        ]
        wanted = [package.for_installer for package in packages]
        wheels = {package.name: package for package in wanted if _is_hashed_wheel(package)}
        sizes = {package.name: package.size for package in packages}
        with progress.fetching(what, sizes) as arrival:

            def attempt(*flags: str) -> processes.ProcessResult:
                """Run uv, and take over its downloads as soon as it starts one of them again."""
                downloads = _Downloads(arrival, watched=wheels.keys())
                files = {"requirements.txt": requirements_txt(map(resumed.in_place_of, wanted))}
                result = self.run([*arguments, *flags], files, downloads.on_line)
                if not downloads.has_dropped:
                    return result
                progress.say("The connection dropped. Wheels now resume from where they stop.")
                for name in sorted(downloads.unfinished & wheels.keys()):
                    resumed.fetch(wheels.pop(name))
                return attempt(*flags)

            # An index has nothing to add about wheels that are in the cache, with known hashes.
            result = attempt("--offline") if len(wheels) == len(packages) else None
            # After a failure to write, a second run would take half a package for a whole one.
            if result is None or (result.status and "Failed to install" not in result.stderr):
                result = attempt()
            # uv limits the tools of all builds or of none, so an old source may have to go alone.
            unbuilt = name_of(LEARNT.unbuilt_in(result.stderr) or "") if result.status else ""
            is_divided = unbuilt in sizes and len(packages) > 1
            if result.status and not is_divided:
                raise _install_failure(what, result)
        if is_divided:
            for goes_alone in (True, False):
                part = [package for package in packages if (package.name == unbuilt) == goes_alone]
                self.install(part, prefix, progress, into)
            return
        resumed.restore_origins(packages, into or prefix)
        record_pinned_hashes(packages, into or prefix)
        share_wheels(into or prefix, self.settings.cache)

    def source_of(self, package: PipPackage, python: Version, platform: str) -> PipPackage:
        """Return a release with the address of its source, and run none of that."""
        return self.look_up(
            package, python, platform, Policy(sources_only=frozenset([package.name]))
        )

    def look_up(
        self, package: PipPackage, python: Version, platform: str, policy: Policy = ANY_FILE
    ) -> PipPackage:
        """Return a release with the files that the index lists for it, and run none of them."""
        [found] = self.resolve(
            [package.pin],
            constraints=(),
            excluded=(),
            python=python,
            platform=platform,
            policy=replace(policy, no_deps=True),
            declared=[Declaration(package.name)],
        )
        return found

    def builds(self, package: PipPackage, interpreter: str, seconds: float) -> bool:
        """Return whether a source builds for that Python in time. The wheel stays in the cache."""
        arguments = ["pip", "install", "--no-deps", "--target=built", f"--python={interpreter}"]
        arguments += [*self._index_arguments(), "--", package.requirement]
        return not self.run(arguments, seconds=seconds).status

    def run(
        self,
        arguments: Sequence[str],
        files: Mapping[str, str] = {},
        on_line: Callable[[str], bool] = lambda line: False,
        seconds: float | None = None,
    ) -> processes.ProcessResult:
        """Run uv, and again with older tools for as long as that may help a source to build."""

        def attempt(limits: Sequence[str]) -> processes.ProcessResult:
            if not limits:
                return self._run_once(arguments, files, on_line, seconds)
            limited = [*arguments[:2], "--build-constraints=tools.txt", *arguments[2:]]
            more = {"tools.txt": "\n".join(limits)}
            return self._run_once(limited, {**files, **more}, on_line, seconds)

        return LEARNT.run(attempt)

    def _run_once(
        self,
        arguments: Sequence[str],
        files: Mapping[str, str],
        on_line: Callable[[str], bool],
        seconds: float | None,
    ) -> processes.ProcessResult:
        """Run uv in a scratch folder that holds only `files`, so that no project configures it."""
        if configuration := files.get(_CONFIGURATION, "") + LEARNT.to_toml():
            arguments = [*arguments[:2], f"--config-file={_CONFIGURATION}", *arguments[2:]]
            files = {**files, _CONFIGURATION: configuration}
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text, "utf-8")
            command = [uv.find_uv_bin(), "--color=never", *arguments]
            variables = self._variables(Path(folder))
            ignored = uv_settings.overriding_variables()
            # uv.toml may only decide where Pythons come from.
            if arguments[0] == "pip":
                variables["UV_NO_CONFIG"] = "1"
                ignored.append("UV_CONFIG_FILE")
            if build_gate.RULES_FILE in files:
                variables |= build_gate.variables(Path(folder, build_gate.RULES_FILE))
                ignored.append("VIRTUAL_ENV")  # by which the gate knows a build

            def attempt(**more: str) -> processes.ProcessResult:
                env, is_timed = variables | more, seconds is not None
                with (
                    environment(dict.fromkeys(ignored)),
                    processes.started(
                        command, env=env, cwd=Path(folder), on_line=on_line, as_job=is_timed
                    ) as child,
                ):
                    is_done = seconds is None or child.ends_within(seconds)
                    return child.wait() if is_done else processes.ProcessResult(1, "", "")

            # conda's `offline` does not bind pip, but there may well be no network.
            if self.settings.conda.offline and not (cached := attempt(UV_OFFLINE="1")).status:
                return cached
            return attempt()

    def _caching(self) -> str:
        """Keep PyPI's replies for as long as PyPI allows, even if a proxy has dropped its headers.

        A project takes many resolutions, each of which would otherwise fetch every page again.
        """
        pip = self.settings.pip
        if pip.no_index or pip.index_url or uv_settings.default_index():
            return ""
        return (
            f'[[index]]\nname = "usual"\nurl = "{uv_settings.usual_index()}"\nexplicit = true\n'
            'cache-control = {api = "max-age=600", files = "max-age=365000000, immutable"}\n'
        )

    @property
    def _folder_indexes(self) -> list[str]:
        pip = self.settings.pip
        urls = () if pip.no_index else pip.extra_index_urls
        return [url for url in urls if url.startswith("file:")]

    def _with_folders_last(self) -> "Uv":
        pip, folders = self.settings.pip, self._folder_indexes
        servers = [url for url in pip.extra_index_urls if url not in folders]
        main = pip.index_url or uv_settings.default_index() or uv_settings.usual_index()
        pip = replace(pip, index_url=folders[-1], extra_index_urls=(*servers, main, *folders[:-1]))
        return Uv(replace(self.settings, pip=pip))

    def _index_arguments(self) -> list[str]:
        # pip merges its indexes; uv would stop at the first that has a package.
        arguments = ["--index-strategy=unsafe-best-match"]
        if self.settings.pip.no_index:
            arguments.append("--no-index")
        return arguments

    def _variables(self, scratch: Path) -> dict[str, str]:
        """Return uv's settings as variables, since other users can read its arguments."""
        pip, link_mode = self.settings.pip, uv_settings.link_mode()
        variables = {
            "UV_CACHE_DIR": str(self.settings.cache.wheels),
            "UV_OFFLINE": "1" if self.settings.offline else None,
            "UV_INDEX_URL": pip.index_url or uv_settings.default_index(),
            # Symbolic links would break when the cache is cleaned.
            "UV_LINK_MODE": None if link_mode == "symlink" else link_mode,
            "UV_EXTRA_INDEX_URL": " ".join(pip.extra_index_urls),
            "UV_FIND_LINKS": ",".join(filter(_may_exist, pip.find_links)),
            "UV_INSECURE_HOST": " ".join(pip.trusted_hosts),
            "UV_HTTP_TIMEOUT": (pip.timeout or "").partition(".")[0],
            "SSL_CLIENT_CERT": pip.client_cert,
            # GitHub's API ignores Git's mirrors, and behind a firewall it delays each run by 10 s.
            "UV_NO_GITHUB_FAST_PATH": "1",
        }
        conda = self.settings.conda
        proxies = dict.fromkeys(("http", "https"), pip.proxy) if pip.proxy else conda.proxies
        return {
            **{name: value for name, value in variables.items() if value},
            **pip_tls_variables(pip.cert or conda.ca_bundle, scratch),
            **proxy_variables(proxies),
        }


def _install_failure(what: str, result: processes.ProcessResult) -> EnvkitError:
    """Name any source that did not build, whose long log leaves no room for uv's own words."""
    unbuilt = _UNBUILT_PACKAGE.search(result.stderr)
    if not (unbuilt and _SCRIPT_FAILED.search(result.stderr)):
        return failure(f"install {what}", result)
    return EnvkitError(
        f"Could not install {what}, as {unbuilt[1]} did not build:\n{result.error_output}",
        f"Ask for a version that has a wheel for this Python, or add `conda-forge::{unbuilt[1]}`.",
    )


def _place_arguments(prefix: Path, into: Path | None) -> list[str]:
    return [f"--python={python_of(prefix)}", *([f"--prefix={into}"] if into else [])]


def _is_hashed_wheel(package: PipPackage) -> bool:
    is_wheel = package.filename.endswith(".whl") if package.url else not package.source_only
    return is_wheel and bool(package.hashes)


def _may_exist(location: str) -> bool:
    """Return False for a missing folder of wheels, which pip skips and uv refuses."""
    return "://" in location or Path(location).exists()


def _pylock_of(packages: Sequence[PipPackage]) -> str:
    entries = (
        f'[[packages]]\nname = "{package.name}"\nversion = "{version}"\n'
        for package in packages
        if (version := parse_version(package.version))
    )
    return f'lock-version = "1.0"\ncreated-by = "envkit"\n{"".join(entries)}'


def _lost(preferences: Sequence[PipPackage], run: processes.ProcessResult) -> int:
    """Count the preferred versions that a resolution has not kept."""
    if "No solution found" in run.stderr or not preferences:
        return len(preferences)
    versions = {
        package.name: package.version.partition("+")[0]
        for package in _packages_in(run)
        if package.version and not package.url
    }
    return sum(versions.get(old.name, old.version) != old.version for old in preferences)


def _packages_in(run: processes.ProcessResult) -> list[PipPackage]:
    entries = () if run.status else toml.loads(run.stdout).get("packages", ())
    return [*map(_read_package, entries)]


def _read_package(entry: Mapping[str, Any]) -> PipPackage:
    """Read one package of a pylock.toml.

    `packaging.pylock` refuses a whole lock for one file that today's standards do not allow, and uv
    lists those of old releases, such as python-dateutil-2.4.1.tar.bz2.
    """
    source = entry.get("vcs") or entry.get("archive") or entry.get("directory")
    url = None
    if source:
        url = _address(source)
        if "vcs" in entry:
            url = f"{source['type']}+{url}@{source['commit-id']}"
        if folder := source.get("subdirectory"):
            url += f"#subdirectory={folder}"

    wheels = entry.get("wheels", [])
    files = [*wheels, *filter(None, (entry.get("sdist"), entry.get("archive")))]
    digests = [file.get("hashes", {}).get("sha256") for file in files]
    times = [file["upload-time"] for file in wheels or files if "upload-time" in file]
    return PipPackage(
        name=entry["name"],
        version=entry.get("version"),
        url=url,
        editable=bool(source and source.get("editable")),
        # A file with no known hash would be refused for not matching the others'.
        hashes=tuple(sorted({f"sha256:{digest}" for digest in digests})) if all(digests) else (),
        size=max((file.get("size", 0) for file in wheels or files), default=0),
        uploaded=min(times).date() if times else None,
        source_only="sdist" in entry and not wheels,
        sdist=_address(entry["sdist"]) if "sdist" in entry else None,
        files={_address(file): digest for file, digest in zip(files, digests, strict=True)},
    )


def _address(file: Mapping[str, Any]) -> str:
    return str(file.get("url") or Path(file["path"]).absolute().as_uri())


def install_wheels(
    uv: Uv,
    packages: Sequence[PipPackage],
    prefix: Path,
    progress: Progress,
    into: Path | None = None,
) -> None:
    """Install as `Uv.install` does, and fetch again any whose copy in the cache was damaged."""
    if not packages:
        return
    uv.install(packages, prefix, progress, into)
    site_packages = site_packages_of(into or prefix)
    damaged = damaged_wheels(site_packages, uv.settings.cache)
    if to_reinstall := [package for package in packages if package.name in damaged]:
        names = [package.name for package in to_reinstall]
        progress.say(f"Fetching {', '.join(names)} again, in case the cache's copy is damaged...")
        uv.run(["pip", "uninstall", *_place_arguments(prefix, into), *names])
        uv.run(["cache", "clean", *names])
        uv.install(to_reinstall, prefix, progress, into)
        accept_as_published(names, site_packages, uv.settings.cache)
