"""`envkit.lock`: version 7 of rattler's schema, and envkit's own facts under the key `envkit`."""

import contextlib
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.prefix import CONSTRAINTS, PINNED
from envkit._formats.export.names import CONDA_FILE, address_of
from envkit._formats.team.addresses import absolute, relative_to
from envkit._model.packages import BuildNeed, CondaPackage, Extras, Lock, PipPackage, file_name
from envkit._model.platforms import platforms
from envkit._model.solution import LostPin
from envkit._model.team import MACHINE_NAME, LockedMachine, MachineEntry, TeamLock

FORMAT, SCHEMA = 1, 7
MAX_BYTES = 50_000_000
_HEADER = "# Written by envkit. Commit this file, and change it with `envkit lock`.\n"
_CONDA_FIELDS = (
    *("build_number", "noarch", "sha256", "md5", "depends", "constrains", "track_features"),
    *("python_site_packages_path", "license", "size", "timestamp"),
)
_CONDA_FILE = re.compile(rf"\w+://\S+/{CONDA_FILE}", re.ASCII)


def _matching(pattern: str) -> Any:
    return msgspec.Meta(pattern=rf"\A({pattern})\Z")


# These go into the files that pip, uv and conda read, where an option or a channel must not.
_Name = Annotated[str, _matching(r"\w[\w.-]*")]
_Digest = Annotated[str, _matching("[0-9a-f]{64}")]
_Cap = Annotated[str, _matching(r"# [^\x00-\x1f\x7f-\x9f\u2028\u2029\\]*|\w[\w.*+!<>=~, |-]*")]


class _Wheel(msgspec.Struct, kw_only=True, omit_defaults=True):
    pypi: Annotated[str, _matching(r"[\w.]\S*")]  # a file's name, or where it is to be had
    name: _Name
    version: Annotated[str, _matching(r"\w[\w.+!-]*")] | None = None
    sha256: _Digest | None = None
    # These are envkit's own. An installer takes whichever of a release's files suits it best.
    other_files: tuple[_Digest, ...] = ()
    size: int = 0


class _Machine(msgspec.Struct, kw_only=True, omit_defaults=True):
    machine: MachineEntry
    inputs: str
    recipe: _Name | None = None
    cuda_source: _Name
    compilers: bool = False
    conda: tuple[_Name, ...] = ()  # these two are the packages that were asked for
    pip: tuple[_Name, ...] = ()
    editable: tuple[str, ...] = ()
    project: tuple[str, ...] = ()
    extensions: dict[str, BuildNeed] = {}
    lost_pins: tuple[LostPin, ...] = ()
    constraints: tuple[_Cap, ...] = ()
    pinned: tuple[_Cap, ...] = ()


class _Own(msgspec.Struct, kw_only=True, omit_defaults=True):
    format: int
    python: str | None = None
    as_of: date | None = None
    commits: dict[str, str] = {}
    machines: dict[Annotated[str, _matching(MACHINE_NAME)], _Machine]


def render_lock(locked: TeamLock, root: Path) -> bytes:
    """Return the file's contents, which depend on nothing but the lock."""
    machines = dict(sorted(locked.machines.items()))
    conda = {package.url: package for own in machines.values() for package in own.lock.conda}
    wheels: dict[str, _Wheel] = {}
    listed: dict[str, list[dict[str, str]]] = {}
    for name, machine in machines.items():
        listed[name] = [{"conda": url} for url in sorted(own.url for own in machine.lock.conda)]
        for package in sorted(machine.lock.pip, key=lambda package: package.name):
            wheel = _wheel(package, root)
            known = wheels.setdefault(wheel.pypi, wheel)
            known.other_files = tuple(sorted({*known.other_files, *wheel.other_files}))
            listed[name].append({"pypi": wheel.pypi})
    own = _Own(
        format=FORMAT,
        python=locked.python,
        as_of=locked.as_of,
        commits={
            relative_to(root, asked): relative_to(root, commit)
            for asked, commit in sorted(locked.commits.items())
        },
        machines={name: _machine(machine, root) for name, machine in machines.items()},
    )
    channels = sorted({*map(address_of, conda.values())})
    document = {
        "version": SCHEMA,
        "platforms": [_platform(name, machine.entry) for name, machine in machines.items()],
        "environments": {
            "default": {"channels": [{"url": f"{url}/"} for url in channels], "packages": listed}
        },
        "packages": [
            *(_conda_fields(conda[url]) for url in sorted(conda)),
            *sorted(wheels.values(), key=lambda wheel: (wheel.name, wheel.pypi)),
        ],
        "envkit": own,
    }
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = False, 2**20
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(msgspec.json.decode(msgspec.json.encode(document)), stream)  # plain values, unshared
    return (_HEADER + stream.getvalue()).encode()


def _platform(name: str, entry: MachineEntry) -> dict[str, Any]:
    virtual = platforms()[entry.platform].virtual_packages
    virtual = virtual | {"__glibc": entry.glibc} if entry.glibc else virtual
    packages = [f"{package}={version}" for package, version in sorted(virtual.items())]
    return {"name": name, "subdir": entry.platform, "virtual-packages": packages}


def _conda_fields(package: CondaPackage) -> dict[str, Any]:
    record = {**package.record}
    if isinstance(features := record.get("track_features"), str):  # as a channel has them
        record["track_features"] = features.replace(",", " ").split()
    return {"conda": package.url} | {key: record[key] for key in _CONDA_FIELDS if record.get(key)}


def _wheel(package: PipPackage, root: Path) -> _Wheel:
    digests = sorted(digest.removeprefix("sha256:") for digest in package.hashes)
    if package.url:
        location, digest = relative_to(root, package.url), next(iter(digests), None)
    else:
        files = {
            file_name(url): digest
            for url, digest in package.files.items()
            if digest in digests or not digests
        }
        source = f"{package.name}-{package.version}.tar.gz"
        location = min(files, key=lambda name: (not name.endswith(".whl"), name), default=source)
        digest = files.get(location) or next(iter(digests), None)
    return _Wheel(
        pypi=location,
        name=package.name,
        version=package.version,
        sha256=digest,
        other_files=tuple(other for other in digests if other != digest),
        size=package.size,
    )


def _machine(locked: LockedMachine, root: Path) -> _Machine:
    pip = sorted(locked.lock.pip, key=lambda package: package.name)
    caps = {file: (*text.decode().splitlines(),) for file, text in locked.caps.items()}
    lost = (
        LostPin(relative_to(root, pin.name), relative_to(root, pin.requested), pin.version)
        for pin in locked.lost_pins
    )
    return _Machine(
        machine=locked.entry,
        inputs=locked.inputs,
        recipe=locked.recipe,
        cuda_source=locked.cuda_source,
        compilers=locked.has_compilers,
        conda=tuple(sorted(locked.requested.conda)),
        pip=tuple(sorted(locked.requested.pip)),
        editable=tuple(package.name for package in pip if package.editable),
        project=tuple(package.name for package in pip if package.is_project),
        extensions={package.name: package.build_need for package in pip if package.build_need},
        lost_pins=tuple(sorted(lost, key=lambda pin: pin.name)),
        constraints=caps.get(CONSTRAINTS, ()),
        pinned=caps.get(PINNED, ()),
    )


def parse_lock(path: Path, text: str) -> TeamLock:
    """Read a lock, whose addresses stay the public ones."""
    if marker := re.search(r"(?m)^(<{7}|>{7})( |$)", text):
        line = text.count("\n", 0, marker.start()) + 1
        raise UsageError(
            f"{path}, line {line}: the lock has the markers of a merge conflict.",
            "Settle any conflict in the project's other files. Then take either side's lock, and "
            f"bring it up to date:\ngit checkout --theirs {path.name} && envkit lock",
        )
    with _reading(path):
        document = YAML(typ="safe").load(text)
        if document["version"] > SCHEMA or document["envkit"]["format"] > FORMAT:
            raise EnvkitError(
                f"{path} was written by a newer envkit, and this one cannot read it.",
                "Upgrade envkit. Locking afresh would give your team other versions.",
            )
        own, records = msgspec.convert(document["envkit"], _Own), document["packages"]
        conda = {record["conda"]: _conda_package(record) for record in records if "conda" in record}
        wheels = {
            record["pypi"]: msgspec.convert(record, _Wheel)
            for record in records
            if "pypi" in record
        }
        machines = {}
        for name, machine in own.machines.items():
            listed = document["environments"]["default"]["packages"][name]
            lock = Lock(platform=machine.machine.platform).updated_by(
                Lock(
                    platform=machine.machine.platform,
                    conda=tuple(conda[item["conda"]] for item in listed if "conda" in item),
                    pip=tuple(
                        _pip_package(wheels[item["pypi"]], machine, path.parent)
                        for item in listed
                        if "pypi" in item
                    ),
                )
            )
            machines[name] = _locked_machine(machine, lock)
        commits = {
            absolute(path.parent, asked): absolute(path.parent, commit)
            for asked, commit in own.commits.items()
        }
        return TeamLock(python=own.python, as_of=own.as_of, commits=commits, machines=machines)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (YAMLError, LookupError, TypeError, ValueError, msgspec.ValidationError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise UsageError(
            f"{path} is damaged: {fault[:300]}.",
            f"Restore it with `git checkout {path.name}`, or delete it and run `envkit lock`.",
        ) from error


def _conda_package(fields: Mapping[str, Any]) -> CondaPackage:
    if not (named := _CONDA_FILE.fullmatch(fields["conda"])):
        raise ValueError(f"{fields['conda']!r} is not a conda package")
    if not (fields.get("sha256") or fields.get("md5")):
        raise ValueError(f"{named['fn']} has no hash")
    record = {"build_number": 0, "depends": [], "url": fields["conda"]}
    record |= {key: unquote(value) for key, value in named.groupdict().items()}
    return CondaPackage(record | {key: fields[key] for key in _CONDA_FIELDS if key in fields})


def _pip_package(wheel: _Wheel, machine: _Machine, root: Path) -> PipPackage:
    is_from_index = "/" not in wheel.pypi
    package = PipPackage(
        name=wheel.name,
        version=wheel.version,
        url=None if is_from_index else absolute(root, wheel.pypi),
        editable=wheel.name in machine.editable,
        hashes=tuple(sorted(f"sha256:{own}" for own in (wheel.sha256, *wheel.other_files) if own)),
        size=wheel.size,
        build_need=machine.extensions.get(wheel.name),
        is_project=wheel.name in machine.project,
    )
    if not is_from_index:
        return package
    if not wheel.version:
        raise ValueError(f"{wheel.name} has no version")
    return replace(
        package, files={wheel.pypi: wheel.sha256}, source_only=not wheel.pypi.endswith(".whl")
    )


def _locked_machine(machine: _Machine, lock: Lock) -> LockedMachine:
    if lock.platform not in platforms():
        raise ValueError(f"{lock.platform!r} is not a platform")
    caps = {CONSTRAINTS: machine.constraints, PINNED: machine.pinned}
    return LockedMachine(
        entry=machine.machine,
        inputs=machine.inputs,
        lock=lock,
        recipe=machine.recipe,
        cuda_source=machine.cuda_source,
        has_compilers=machine.compilers,
        requested=Extras(conda=machine.conda, pip=machine.pip),
        caps={file: "".join(f"{line}\n" for line in caps[file]).encode() for file in caps},
        lost_pins=machine.lost_pins,
    )
