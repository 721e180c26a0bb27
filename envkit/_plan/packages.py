"""The packages that make up a stack, with those that the user adds."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from envkit._errors import UsageError
from envkit._plan import reasons
from envkit._plan.stack import Stack
from envkit._recipes.model import Toolkit

_CONDA_EXTRA = re.compile(r"conda(?:-forge)?::(?P<spec>\w[\w.-]*(?:[ =<>!~][\w.*+,|=<>!~ ]*)?)")
_JIT_CACHE = {"CUDA_CACHE_MAXSIZE": str(4 * 2**30)}  # the most that the driver accepts


@dataclass(frozen=True)
class Pin:
    """A conda spec or a pip requirement that envkit chose."""

    spec: str
    reason: str

    @property
    def name(self) -> str:
        return name_of(self.spec)


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What the user asked for beside the framework."""

    conda: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Plan:
    stack: Stack
    conda: tuple[Pin, ...]
    pip: tuple[Pin, ...]
    caps: tuple[Pin, ...]
    extras: Extras
    variables: Mapping[str, str]
    external_libraries: tuple[str, ...]

    @property
    def conda_specs(self) -> list[str]:
        return [*(pin.spec for pin in self.conda), *self.extras.conda]

    @property
    def pip_requirements(self) -> list[str]:
        return [*(pin.spec for pin in self.pip), *self.extras.pip]

    @property
    def reasons(self) -> dict[str, str]:
        return {pin.name: pin.reason for pin in (*self.conda, *self.pip, *self.caps)}

    @property
    def rival_distributions(self) -> list[str]:
        """Other builds of the framework, which would overwrite the GPU build's files."""
        release = self.stack.release
        return [name for name in release.framework.distributions if name != release.dist]


def name_of(spec: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", spec, maxsplit=1)[0])


def make_plan(stack: Stack, extras: Extras, external_libraries: Iterable[str] = ()) -> Plan:
    """`external_libraries`, if any, stand in for a toolkit that conda-forge lacks."""
    release, external = stack.release, tuple(external_libraries)
    if stack.choices.venv and extras.conda:
        raise UsageError(
            f"A virtual environment cannot hold the conda package {extras.conda[0]}.",
            "Leave out `--venv`, or that package.",
        )
    extra = f"[{release.extra}]" if release.extra else ""
    conda = [Pin(f"python {stack.python}.*", f"{release} has a wheel for it"), Pin("pip", "")]
    pip = [Pin(f"{release.dist}{extra}=={release.version}", "the CUDA libraries suit this release")]
    if stack.choices.venv:
        pip.append(Pin("pip", ""))
    if stack.toolkit:
        conda += [] if external else _conda_cuda(stack, stack.toolkit)
        pip += _pip_cuda(stack, stack.toolkit)
    return Plan(
        stack=stack,
        conda=() if stack.choices.venv else tuple(conda),
        pip=tuple(pip),
        caps=tuple(Pin(cap.spec, cap.reason) for cap in release.caps),
        extras=extras,
        variables=_JIT_CACHE if stack.fit == "jit" else {},
        external_libraries=external,
    )


def _conda_cuda(stack: Stack, toolkit: Toolkit) -> list[Pin]:
    if stack.source not in ("conda", "elsewhere"):
        return []
    pins = [Pin(f"cudatoolkit {toolkit.version}.*", reasons.toolkit_reason(stack))]
    if stack.cudnn is None and (built := stack.release.cudnn):
        same_minor = stack.release.needs_same_cudnn_minor
        end = f"{built.major}.{built.minor + 1}" if same_minor else built.major + 1
        pins.append(Pin(f"cudnn >={built},<{end}", reasons.cudnn_reason(stack)))
    elif stack.cudnn and stack.cudnn.source == "conda":
        pins.append(Pin(f"cudnn {stack.cudnn.version}.*", reasons.cudnn_reason(stack)))
    return pins


def _pip_cuda(stack: Stack, toolkit: Toolkit) -> list[Pin]:
    def wheel(owner: Toolkit, component: str, reason: str) -> Pin:
        return Pin(f"{owner.wheel_name(component)}=={owner.wheels[component]}", reason)

    pins = []
    if stack.source == "wheel":
        reason = f"CUDA {toolkit.version}: {reasons.toolkit_reason(stack)}"
        pins += [wheel(toolkit, part, reason) for part in toolkit.wheels if part != "cuda-nvcc"]
    if stack.cudnn and stack.cudnn.source == "wheel":
        spec = f"nvidia-cudnn-cu{toolkit.version.major}=={stack.cudnn.version}"
        pins.append(Pin(spec, reasons.cudnn_reason(stack)))
    if stack.ptxas:
        pins.append(wheel(stack.ptxas, "cuda-nvcc", f"ptxas: {reasons.PTXAS_REASON}"))
    asked = [Pin(str(need), f"{stack.release} asks for it") for need in stack.release.wheels]
    return [*{pin.name: pin for pin in (*pins, *asked)}.values()]


def parse_extras(arguments: Iterable[str]) -> Extras:
    """Packages from the command line: pip requirements, or `conda-forge::SPEC`."""
    conda, pip = [], []
    for argument in arguments:
        if match := _CONDA_EXTRA.fullmatch(argument.strip()):
            conda.append(match["spec"])
            continue
        try:
            # conda's `pandas=1.5` is unambiguous, so take it too.
            text = re.sub(r"^([\w.-]+)=(\d[\d.]*?)(\.\*)?$", r"\1==\2.*", argument.strip())
            pip.append(str(Requirement(text)))
        except InvalidRequirement as error:
            raise UsageError(
                f"{argument!r} is not a package: {str(error).splitlines()[0]}.",
                "Write it as for pip (`pandas`, `'scikit-learn<1.3'`, `'name @ URL'`), "
                "or as `conda-forge::ffmpeg`.",
            ) from error
    return Extras(conda=tuple(conda), pip=tuple(pip))
