"""Describing another machine from `--gpu`, `--driver` and `--platform`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._model.machine import Gpu, Machine
from envkit._model.platforms import has_cuda

_CAPABILITY = re.compile(r"(\d{1,2})\.(\d)|(?:sm_?|compute_)(\d{1,2})(\d)a?", re.ASCII)
# What a name may carry without meaning another chip. These see lower case and single spaces.
_VARIANT = re.compile(
    r"""(?<![a-z]) (?: nvidia | geforce | tesla | grid )
      | \ mig\ \dg\ .*                                   # a MIG instance
      | (?<=\w) (?:\ \d)? \ \d\d? [abcq]? $               # a vGPU profile, or a bare memory size
      | \b \d{1,3} (?:\ ?gi?b|g) \b | \b (?: hbm\de? | gddr\dx? | 3e | pg\d{3}\ \d{3} ) \b
      | (?<![a-z]) (?: (?:ti|super)+ | sxm\d? (?:\ ac)? | nvl\d* | pci\ ?e | max\ ?q ) \b
      | \b (?: laptop | mobile | notebook | desktop | embedded | server | workstation | sff | fhhl
            | cnx | ls | dgxs? | hgx | oem | lhr | oc | fe | founders | edition | generation | with
            | design | active | lc | tensor\ core | gpu | lovelace ) \b""",
    re.VERBOSE,
)
# The first and last compute capability of each architecture.
_ARCHITECTURES = {
    "kepler": ("3.0", "3.7"),
    "maxwell": ("5.0", "5.3"),
    "pascal": ("6.0", "6.2"),
    "volta": ("7.0", "7.2"),
    "turing": ("7.5", "7.5"),
    "ampere": ("8.0", "8.7"),
    "ada": ("8.9", "8.9"),
    "hopper": ("9.0", "9.0"),
    "blackwell": ("10.0", "12.1"),
}
_QUALIFIER = re.compile("|".join(["quadro", "rtx", "gtx", "gt", "pro", *_ARCHITECTURES]))


class UnknownCardError(UsageError):
    """A name that is not exactly one card's, with the cards that it may mean."""

    def __init__(self, message: str, candidates: Sequence[Gpu]) -> None:
        super().__init__(
            message,
            "Give its whole name or its compute capability, such as `--gpu 8.6`. "
            "`nvidia-smi --query-gpu=name,compute_cap --format=csv` shows both.",
        )
        self.candidates = candidates


@dataclass(frozen=True)
class _CardName:
    """A model, such as `a6000`, and the words for its series and architecture in any order."""

    model: str
    qualifiers: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> "_CardName":
        words = " ".join(re.findall(r"[^\W_]+", text.lower()))
        words = _VARIANT.sub(" ", words)
        model = _QUALIFIER.sub("", words).replace(" ", "")
        return cls(model, frozenset(_QUALIFIER.findall(words)))

    def fits(self, card: "_CardName", capability: Version) -> bool:
        """A name may leave qualifiers out, but has no false one. People call RTX cards Quadro."""
        architectures = {
            name
            for name, (first, last) in _ARCHITECTURES.items()
            if Version(first) <= capability <= Version(last)
        }
        return self.qualifiers <= card.qualifiers | architectures | {"quadro"}


def describe_machine(
    platform: str, gpus: Sequence[str], driver: str | None, cards: Mapping[str, Version]
) -> Machine:
    """Return the machine that the options describe. `cards` gives each card's capability."""
    if driver is not None and not re.fullmatch(r"\d{3,4}(\.\d{1,3}){0,2}", driver, re.ASCII):
        raise UsageError(
            f"{driver!r} is not a driver version.",
            "Give it as `nvidia-smi` shows it, such as 535.104.05, or its branch, such as 535.",
        )
    if (gpus or driver) and not has_cuda(platform):
        raise UsageError(f"{platform} has no NVIDIA GPU.", "Leave out `--gpu` and `--driver`.")
    return Machine(
        platform=platform, gpus=tuple(parse_gpu(gpu, cards) for gpu in gpus), driver=driver
    )


def parse_gpu(text: str, cards: Mapping[str, Version]) -> Gpu:
    """Return the GPU of a compute capability, or of a name that can mean only one."""
    if match := _CAPABILITY.fullmatch(text.strip().lower()):
        return Gpu(Version(".".join(filter(None, match.groups()))))
    name = _CardName.parse(text)
    known = {Gpu(capability, card): _CardName.parse(card) for card, capability in cards.items()}

    def with_models(*models: str) -> list[Gpu]:
        return [
            gpu
            for gpu, card in known.items()
            if card.model in models and name.fits(card, gpu.capability)
        ]

    matches = with_models(name.model)
    if len(matches) > 1 and name.qualifiers:
        matches = [gpu for gpu in matches if known[gpu] == name] or matches
    if len(matches) == 1:
        return matches[0]
    if matches:
        candidates = with_models(name.model, f"a{name.model}")  # as the RTX A6000 is a 6000 too
        listed = ", ".join(map(str, candidates))
        raise UnknownCardError(f"{text!r} could be any of these: {listed}.", candidates)
    nearest = _nearest(name, known)
    raise UnknownCardError(
        f"envkit does not know a GPU named {text!r}."
        + (f" Nearest: {', '.join(map(str, nearest))}." if nearest else ""),
        nearest,
    )


def _nearest(name: _CardName, known: Mapping[Gpu, _CardName]) -> list[Gpu]:
    """Return up to five cards whose model is within the name's, or is spelt much like it."""
    import difflib  # which only a mistake needs

    def likeness(gpu: Gpu) -> float:
        card = known[gpu]
        spelling = difflib.SequenceMatcher(None, name.model, card.model).ratio()
        is_within = card.model in name.model and len(card.model) > 2
        return spelling + is_within / 2 + len(name.qualifiers & card.qualifiers) / 10

    ranked = sorted(known, key=likeness, reverse=True)
    return [gpu for gpu in ranked[:5] if likeness(gpu) >= 0.6]
