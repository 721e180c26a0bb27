"""Reading a solver's complaint. It is a hint only: what it suggests is then put to the solver."""

import re
import textwrap

from packaging.utils import canonicalize_name

from envkit._engines.engine import Unsolvable

_ABSENCE = re.compile(
    r"no (usable )?wheels|not found in|there (is|are) no version|only the following|"
    r"invalid metadata|yanked"
)


def names_in(error: Unsolvable) -> list[str]:
    """Every word that might be a package, the last to be mentioned first."""
    words = re.findall(r"\w(?:[\w.-]*\w)?", _explanation(error))
    return [*dict.fromkeys(canonicalize_name(word) for word in reversed(words))]


def summary(error: Unsolvable) -> str:
    text = re.sub("we can conclude that your requirements.*", "that fails.", _explanation(error))
    return textwrap.shorten(text, 400, placeholder=" ...")


def is_absence(error: Unsolvable) -> bool:
    return bool(_ABSENCE.search(summary(error)))


def _explanation(error: Unsolvable) -> str:
    """Without envkit's heading, or uv's and its hints, which name its own flags."""
    text = error.message.partition("\n")[2].partition("hint:")[0]
    return text.rpartition("cause:")[2]
