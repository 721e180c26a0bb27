"""What an engine does, and how it fails."""

import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from packaging.utils import canonicalize_name

from envkit._base.errors import EnvkitError
from envkit._base.host import host_glibc, host_platform
from envkit._base.processes import ProcessResult
from envkit._base.progress import Progress
from envkit._base.settings.settings import Settings
from envkit._model.packages import CondaPackage, Lock
from envkit._model.platforms import DEFAULT_PLATFORM, platforms


class Unsolvable(EnvkitError):
    """The packages asked for cannot be had together.

    Solvers say why only in prose, and this is the one place that reads it. What it finds is a
    hint, which the solver then confirms or not.
    """

    @property
    def packages(self) -> list[str]:
        """Every word of the explanation that may be a package, the last to be mentioned first."""
        words = re.findall(r"\w(?:[\w.-]*\w)?", self._explanation)
        return [*dict.fromkeys(canonicalize_name(word) for word in reversed(words))]

    @property
    def summary(self) -> str:
        """The explanation, short enough to quote in a finding."""
        text = re.sub("we can conclude that your requirements.*", "that fails.", self._explanation)
        return textwrap.shorten(text, 400, placeholder=" ...")

    @property
    def is_absence(self) -> bool:
        """Whether a package or version does not exist, as opposed to a conflict."""
        return bool(_ABSENCE.search(self.summary))

    @property
    def lacks_wheel_for_python(self) -> bool:
        return bool(re.search(r"matching\s+Python", self.message))

    @property
    def is_too_early(self) -> bool:
        """Whether a release that would do was hidden by the cutoff date."""
        return bool(re.search(r"filtered\s+by\s+`exclude-newer|published\s+after", self.message))

    @property
    def may_suit_another_python(self) -> bool:
        return bool(re.search(r"no\s+(usable\s+)?wheels|Python\s*[>(]", self._explanation))

    @property
    def _explanation(self) -> str:
        # Without envkit's heading, or uv's and its hints, which name its own flags.
        return self.message.partition("\n")[2].partition("hint:")[0].rpartition("cause:")[2]


class Engine(Protocol):
    """A tool that solves conda packages, and installs whole locks."""

    def read_ahead(self, platform: str) -> None:
        """Start any work that a coming solve can use, and return at once."""

    def solve(
        self,
        specs: Sequence[str],
        constraints: Sequence[str],
        platform: str,
        installed: Sequence[CondaPackage] = (),
    ) -> list[CondaPackage]:
        """Return the conda packages that meet these specs, preferring those installed."""

    def install(
        self,
        lock: Lock,
        prefix: Path,
        specs: Sequence[str],
        progress: Progress,
        after_wheels: Callable[[], object] = lambda: None,
    ) -> None:
        """Install both halves of a lock. `specs` go into conda's history as what was asked for.

        `after_wheels` is called once every Python package is in place, when CUDA may not yet be.
        """


_ABSENCE = re.compile(
    r"no (usable )?wheels|not found in|there (is|are) no version|only the following|"
    r"invalid metadata|yanked"
)
GO_ONLINE = (
    "Run the same command once without `--offline`, and without `offline` in .condarc, to fill "
    "the cache."
)
# The advice for each phrase in a tool's output. The first match wins.
_NEXT_STEPS = {
    ("denylist", "allowlist"): (
        "Use a channel that is allowed. `conda config --show-sources` shows where the list is set."
    ),
    ("no space left", "quota exceeded"): (
        "Free some space: `envkit clean` empties the caches, and ENVKIT_CACHE_DIR moves them."
    ),
    ("hash mismatch", "hash_mismatch", "checksum", "sha256 mismatch", "do not match the hashes"): (
        "The download is not the file that was locked. Try again; if it recurs, check your mirror."
    ),
    ("stalled", "timed out", "network timeout"): (
        "Try again. `remote_read_timeout_secs` (.condarc) and `timeout` (pip.conf) allow longer."
    ),
    ("post-link script",): "That package is faulty. Leave it out, or pin another version.",
    ("certificate", "unknownissuer"): (
        "Name your certificate authority in `ssl_verify` (.condarc) and `cert` (pip.conf)."
    ),
    ("failed to build", "building wheel"): (
        "That package has no wheel for this Python. Pin a version that has one, or take it from "
        "conda-forge as `conda-forge::NAME`."
    ),
    ("offline", "connectivity is disabled", "no usable repodata cache"): GO_ONLINE,
}


def failure(doing: str, result: ProcessResult) -> EnvkitError:
    """Return the error for a tool that failed, with advice chosen from its output."""
    output = result.error_output.lower()
    next_step = next(
        (
            step
            for phrases, step in _NEXT_STEPS.items()
            if any(phrase in output for phrase in phrases)
        ),
        "Check the network and the mirrors and proxies in .condarc and pip.conf, then try again.",
    )
    return EnvkitError(f"Could not {doing}:\n{result.error_output}", next_step)


def unsolvable(what: str, explanation: str) -> Unsolvable:
    return Unsolvable(
        f"The {what} cannot be had together:\n{explanation}",
        "Check their names, loosen the versions that you asked for, or try another `--python`.",
    )


def virtual_packages(target: str, settings: Settings) -> dict[str, str]:
    """Return what the solver may assume of the target system."""
    assumed = platforms().get(target, platforms()[DEFAULT_PLATFORM]).virtual_packages
    is_local = target == host_platform() and not settings.portable
    glibc = host_glibc() if is_local else settings.glibc
    # envkit checks the driver itself, and must solve on machines that have none.
    return {"__cuda": "99", **assumed, **({"__glibc": glibc} if glibc else {})}
