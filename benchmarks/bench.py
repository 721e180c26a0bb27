"""A scratch home with caches of its own, and ways to time commands in it."""

import contextlib
import copy
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

TOOLS = Path(__file__).resolve().parent.parent / ".cache" / "tools" / "bin"
ENVKIT = (Path(sys.executable).with_name("envkit"),)
RUNS = 5
Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # of all its processes together
    own_peak_bytes: int  # the same, without any that imports packages to check them


def _memory_of_tree(pid: int) -> Iterator[tuple[int, bool]]:
    """Yield the resident bytes of each process, and whether it is the import check."""
    folder = Path(f"/proc/{pid}")
    with contextlib.suppress(OSError):  # it has just ended
        pages = int((folder / "statm").read_text().split()[1])
        is_check = b"import_names.py" in (folder / "cmdline").read_bytes()
        yield pages * os.sysconf("SC_PAGE_SIZE"), is_check
        for listing in folder.glob("task/*/children"):
            for child in listing.read_text().split():
                yield from _memory_of_tree(int(child))


class Bench:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.caches = root / "caches"
        self.env = os.environ | {
            "ENVKIT_CACHE_DIR": str(self.caches / "envkit"),
            "CONDA_PKGS_DIRS": str(self.caches / "conda"),
            "MAMBA_ROOT_PREFIX": str(self.caches / "mamba"),
            "PIP_CACHE_DIR": str(self.caches / "pip"),
            "PIXI_CACHE_DIR": str(self.caches / "pixi"),
            "UV_CACHE_DIR": str(self.caches / "uv"),
            "CONDA_REGISTER_ENVS": "false",
            "CONDA_CHANNELS": "conda-forge",
            "ENVKIT_VENDOR_INDEXES": "0",  # so that every tool has the same sources
            "NO_GCE_CHECK": "true",
            "PYTHONDONTWRITEBYTECODE": "",
        }
        if bundle := os.getenv("REQUESTS_CA_BUNDLE"):  # which micromamba does not read
            self.env["MAMBA_SSL_VERIFY"] = bundle

    def with_variables(self, variables: Mapping[str, str]) -> "Bench":
        other = Bench(self.root)
        other.env |= variables
        return other

    def within(self, folder: Path) -> "Bench":
        """Return a bench that runs its commands in another folder, with the same caches."""
        other = copy.copy(self)
        other.root = folder
        return other

    def run(self, command: Command, *, watch_memory: bool = False) -> Cost:
        peak = own_peak = 0
        with tempfile.TemporaryFile() as log:
            start = time.perf_counter()
            process = subprocess.Popen(command, cwd=self.root, env=self.env, stdout=log, stderr=log)
            flags = os.WNOHANG if watch_memory else 0
            while not (ended := os.wait4(process.pid, flags))[0]:
                sizes = [*_memory_of_tree(process.pid)]
                peak = max(peak, sum(size for size, _ in sizes))
                own_peak = max(own_peak, sum(size for size, is_check in sizes if not is_check))
                time.sleep(0.05)
            elapsed = time.perf_counter() - start
            _, status, _ = ended
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                log.seek(0)
                sys.exit(f"{command} failed:\n{log.read().decode(errors='replace')[-2000:]}")
        return Cost(elapsed, peak, own_peak)

    def medians(self, *commands: Command, runs: int) -> list[float]:
        """The commands take turns, so that a busy moment slows them alike."""
        rounds = [[self.run(command).seconds for command in commands] for _ in range(runs + 1)]
        return [statistics.median(times[1:]) for times in zip(*rounds, strict=True)]

    def clear(self, *folders: Path) -> None:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        os.sync()  # or the next command pays for the last one's writes


def report(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def ratio(ours: float, theirs: float) -> str:
    if ours < theirs:
        return f"{theirs / ours:.2f} times faster"
    return f"{ours / theirs:.2f} times as long"


def report_target(work: str, ours: float, against: str, theirs: float, most: float) -> None:
    """Print a row of seconds, whose target is that ours are at most this share of theirs."""
    costs = (f"{cost:.1f} s" if ours > 1 else f"{1000 * cost:.0f} ms" for cost in (ours, theirs))
    target = f"{1 / most:.0f} times faster" if most < 1 else f"At most {most:g}"
    result = f"{target}: {verdict(ours <= most * theirs)}"
    report(work, next(costs), against, next(costs), ratio(ours, theirs), result)
