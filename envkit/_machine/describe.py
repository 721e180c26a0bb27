"""Another machine, from `--gpu`, `--driver` and `--platform`."""

import difflib
import re
from collections.abc import Mapping, Sequence

from packaging.version import Version

from envkit._errors import UsageError
from envkit._machine.model import Gpu, Machine

_CAPABILITY = re.compile(r"(\d{1,2})\.(\d)|(?:sm_?|compute_)(\d{1,2})(\d)a?", re.ASCII)
_BRAND = re.compile(r"nvidia|geforce|tesla|quadro")


def describe_machine(
    platform: str, gpus: Sequence[str], driver: str | None, cards: Mapping[str, Version]
) -> Machine:
    if driver is not None and not re.fullmatch(r"\d{3,4}(\.\d{1,3}){0,2}", driver, re.ASCII):
        raise UsageError(
            f"{driver!r} is not a driver version.",
            "Give it as `nvidia-smi` shows it, such as 535.104.05, or its branch, such as 535.",
        )
    return Machine(
        platform=platform, gpus=tuple(parse_gpu(gpu, cards) for gpu in gpus), driver=driver
    )


def parse_gpu(text: str, cards: Mapping[str, Version]) -> Gpu:
    if match := _CAPABILITY.fullmatch(text.strip().lower()):
        return Gpu(Version(".".join(filter(None, match.groups()))))
    matches = [card for card in cards if _names(text, card)]
    if matches:
        card = max(matches, key=lambda card: len(_words(card, gap="")))
        return Gpu(cards[card], card)
    nearest = difflib.get_close_matches(text.upper(), cards, cutoff=0.5)
    raise UsageError(
        f"envkit does not know a GPU named {text!r}."
        + (f" Nearest: {', '.join(nearest)}." if nearest else ""),
        "Give its compute capability, such as `--gpu 8.6`. "
        "`nvidia-smi --query-gpu=compute_cap --format=csv` shows it.",
    )


def _names(text: str, card: str) -> bool:
    """Whole words only, so that an A100 is no A10; "3090" alone will do for an RTX 3090."""
    pattern = re.sub(r"^(rtx|gtx) ", r"(\1 )?", _words(card))
    return re.match(pattern.replace(" ", " ?") + r"(?= |$)", _words(text)) is not None


def _words(name: str, gap: str = " ") -> str:
    return gap.join(re.findall(r"[a-z]+|\d+", _BRAND.sub(" ", name.lower())))
