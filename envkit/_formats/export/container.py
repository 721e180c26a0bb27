"""A Dockerfile and an Apptainer definition that build an export's locks into an image."""

import glob
import json
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote

from envkit._base.errors import UsageError
from envkit._base.prefix import LAYOUT, PREFIX
from envkit._base.settings.settings import Settings
from envkit._formats.export import names
from envkit._formats.export.hook_wheel import FILE_PATTERN
from envkit._model.extensions import extension_data
from envkit._model.platforms import platforms
from envkit._model.solution import Solution

DOCKERFILE, DEFINITION, INSTALLER = "Dockerfile", "apptainer.def", "container-install.sh"

_TEMPLATES = Path(__file__).with_name("templates")
_BASE = "debian:bookworm-slim"
_ENVIRONMENT, _EXPORT = "/opt/env", "/opt/export"
_DRIVER_ON_KUBERNETES = "/usr/local/nvidia"  # where some clusters mount it, with no runtime's help
_LOCAL_LINE = re.compile(r"(?m)^(?:-e )?(?:file:)?\.\S*$")
# Apptainer's definition has no way to write these in a path.
_UNWRITABLE = re.compile(r'["\\\x00-\x1f]|\{\{')


def render(
    resolved: Solution,
    exported: Mapping[str, bytes],
    *,
    name: str,
    folder: Path,
    settings: Settings,
    warn: Callable[[str], None],
) -> dict[str, bytes]:
    """Render the container's files by name, for the files of one platform's export."""
    platform = resolved.lock.platform
    lists = [names.pip_lock(platform), names.pip_unhashed(platform), names.pip_extensions(platform)]
    texts = {file: exported[file].decode() for file in lists if file in exported}
    carried, left_out = [], []
    for line in _LOCAL_LINE.findall("".join(texts.values())):
        path = unquote(line.removeprefix("-e ").removeprefix("file:")).removeprefix("./")
        if reason := _why_left_out(path, folder):
            warn(f"The image leaves out `{line}`, as {reason}.")
            left_out.append(line)
        else:
            carried.append(path)
    if names.pip_extensions(platform) in texts and not resolved.lock.version_of("cuda-nvcc-impl"):
        warn("The environment has no nvcc of its own, so its extensions need a base that has one.")

    wheels = [file for file in exported if Path(file).match(FILE_PATTERN)]
    copied = [INSTALLER, names.conda_lock(platform), *texts, *wheels, *carried]
    arguments, nvidia = _build_arguments(resolved), _runtime_variables(resolved)
    variables = _variables(resolved)
    stack = resolved.stack
    common = {
        "NAME": re.sub(r"[^a-z0-9.]+", "-", name.lower()).strip(".-") or "env",
        "MODULE": stack.release.framework.name if stack.recipes else "sys",
        "BASE": _BASE,
        "IMAGE_PLATFORM": str(platforms()[platform].image_platform),
        "PROCESSOR": platforms()[platform].markers["platform_machine"],
    }
    files = {
        DOCKERFILE: common
        | {
            "ARGUMENTS": _lines("ARG {}={}", {"PIP_INDEX_URL": "", **arguments}),
            "COPY": "\n".join(map(_docker_copy, copied)),
            "NVIDIA": _lines("ENV {}={}", nvidia),
            "VARIABLES": _lines("ENV {}={}", variables),
        },
        DEFINITION: common
        | {
            "ARGUMENTS": _lines("    export {}={}", arguments),
            "COPY": "\n".join(map(_apptainer_copy, copied)),
            "NVIDIA": _lines("    export {}={}", nvidia),
            "VARIABLES": _lines("    export {}={}", variables),
        },
        INSTALLER: common
        | _micromamba(resolved, settings)
        | {
            "PLATFORM": platform,
            "TOOLS": "git" if any("git+" in text for text in texts.values()) else "",
            "LEFT_OUT": shlex.join(word for line in left_out for word in ("-e", line)),
        },
    }
    return {file: _filled(file, values) for file, values in files.items()}


def choose(environments: Iterable[Solution]) -> Solution:
    """Return the first of an export's environments that can go into an image."""
    for environment in environments:
        if platforms()[environment.lock.platform].micromamba:
            return environment
    raise UsageError(
        "A container holds a Linux environment, and this export has none.",
        "Leave out `--container`, or add `--platform linux-64`.",
    )


def is_in(folder: Path) -> bool:
    return (folder / INSTALLER).exists()


def _why_left_out(path: str, folder: Path) -> str | None:
    """Return why a local package cannot go into the image. Its path is relative to the export."""
    if (folder / path).is_dir():
        return "it takes wheels and archives, and no folders"
    if path.startswith("../") or not (folder / path).is_file():
        return "it takes only files that are inside the export"
    if found := _UNWRITABLE.search(path):
        return f"a container's definition cannot name a path with {found[0]!r} in it"
    return None


def _docker_copy(file: str) -> str:
    """Docker expands variables and quotes even in JSON."""
    paths = [re.sub(r"[$']", r"\\\g<0>", path) for path in (glob.escape(file), f"{_EXPORT}/{file}")]
    return f"COPY {json.dumps(paths, ensure_ascii=False)}"


def _apptainer_copy(file: str) -> str:
    quote = "" if shlex.quote(file) == file and not file.startswith("%") else '"'
    return f"    {quote}{glob.escape(file)}{quote} {quote}{_EXPORT}/{file}{quote}"


def _micromamba(resolved: Solution, settings: Settings) -> dict[str, str]:
    """Return the installer's address on the mirror that the lock's own packages are from."""
    platform = resolved.lock.platform
    channels = map(names.address_of, resolved.lock.conda)
    conda_forge = (address for address in channels if names.is_conda_forge(address, settings))
    channel = next(conda_forge, None)
    if channel is None:
        raise UsageError(
            "An image is built with conda-forge's micromamba, and no package here is from there.",
            "Install one with `envkit install conda-forge::NAME`, and export again.",
        )
    file, _, digest = str(platforms()[platform].micromamba).partition("#")
    return {
        "MICROMAMBA_URL": shlex.quote(f"{channel}/{platform}/{file}"),
        "MICROMAMBA_SHA256": digest,
    }


def _build_arguments(resolved: Solution) -> dict[str, str]:
    """Name the GPUs to compile for, since a build sees none. They can be overridden."""
    stack = resolved.stack
    if not (resolved.lock.extensions and stack.toolkit):
        return {}
    targets = stack.compilers.capabilities if stack.compilers else stack.release.build.machine_code
    value = f"{';'.join(map(str, targets))}+PTX"
    return dict.fromkeys(extension_data().architecture_variables, value) if targets else {}


def _runtime_variables(resolved: Solution) -> dict[str, str]:
    variables = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
    if cuda := resolved.stack.cuda:
        # From CUDA 11, any driver of the same major will do.
        variables["NVIDIA_REQUIRE_CUDA"] = f"cuda>={f'{cuda.major}.0' if cuda.major > 10 else cuda}"
    return variables


def _variables(resolved: Solution) -> dict[str, str]:
    """Return what activation would set, with the places where a driver may be mounted."""
    layout = f"{_ENVIRONMENT}/{LAYOUT}"
    libraries = f"{layout}/lib:{_DRIVER_ON_KUBERNETES}/lib64"
    own = resolved.manifest.variables
    return {
        "CONDA_PREFIX": _ENVIRONMENT,
        "PATH": f"{_ENVIRONMENT}/bin:$PATH:{_DRIVER_ON_KUBERNETES}/bin",
        "LD_LIBRARY_PATH": libraries + "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}",
        "PYTHONNOUSERSITE": "1",  # Apptainer mounts the home folder, with any packages in it
        **{name: value.replace(PREFIX, _ENVIRONMENT) for name, value in own.items()},
    }


def _lines(form: str, variables: Mapping[str, str]) -> str:
    return "\n".join(form.format(name, f'"{value}"') for name, value in variables.items())


def _filled(file: str, values: Mapping[str, str]) -> bytes:
    template = (_TEMPLATES / file).read_text("utf-8")
    return re.sub(r"@([A-Z][A-Z0-9_]+)@", lambda match: values[match[1]], template).encode()
