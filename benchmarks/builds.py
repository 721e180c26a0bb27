"""From `create` to the first finished import: envkit against conda, micromamba and uv."""

import shutil
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uv
from bench import (
    ENVKIT,
    RUNS,
    TOOLS,
    Bench,
    Command,
    megabytes,
    ratio,
    report,
    report_target,
    verdict,
)
from mirror import copy_packages, serve_slowly
from ruamel.yaml import YAML

MODULES = {"tf2.9-gpu": "tensorflow", "torch2.5-gpu": "torch"}
SLOW_LINE = 100 * 10**6 // 8  # bytes in a second
MOST_MEMORY = 400 * 10**6
SMALL_PACKAGE = "toolz"


@dataclass(frozen=True, order=True)
class Timing:
    total: float
    first_import: float
    peak_bytes: int
    own_peak_bytes: int

    def __str__(self) -> str:
        return f"{self.total:.1f} s ({self.first_import:.1f} s)"


@dataclass(frozen=True)
class Race:
    """One recipe, built in several ways. The peers install the pins of envkit's last build."""

    bench: Bench
    recipe: str
    is_cold: bool

    @property
    def prefix(self) -> Path:
        return self.bench.root / "env"

    def envkit(self, *flags: str) -> Timing:
        create: Command = [*ENVKIT, "create", self.recipe, "--gpu=8.6", "-p", self.prefix, *flags]
        timing = self._timed(create)
        shutil.copy(self.prefix / "etc/envkit/environment.yml", self.bench.root / "pins.yml")
        return timing

    def conda(self) -> Timing:
        return self._timed([TOOLS / "conda", "env", "create", "-qf", "pins.yml", "-p", self.prefix])

    def micromamba_then_uv(self) -> Timing:
        return self._timed(self._micromamba(self.prefix), self._uv_pip_install())

    def uv(self) -> Timing:
        """uv is given the same Python, which is not counted."""
        if not (python := self.bench.root / "python").exists():
            self.bench.run(self._micromamba(python))
        venv: Command = [uv.find_uv_bin(), "venv", f"--python={python}/bin/python", self.prefix]
        return self._timed(venv, self._uv_pip_install())

    def against(self, name: str, peer: Callable[[], Timing], most: float) -> None:
        """Print the medians. The contestants take turns, since a machine's speed drifts."""
        if not self.is_cold:
            self.envkit()
            peer()
        rounds = [(self.envkit(), peer()) for _ in range(RUNS)]
        ours, theirs = (sorted(timings)[RUNS // 2] for timings in zip(*rounds, strict=True))
        work = f"`{self.recipe}`, {'cold' if self.is_cold else 'warm'}"
        report_target(work, ours.total, name, theirs.total, most)
        if self.is_cold:
            peaks = {
                "": max(timing.peak_bytes for timing, _ in rounds),
                " without the check's import": max(timing.own_peak_bytes for timing, _ in rounds),
            }
            for which, peak in peaks.items():
                target = f"{megabytes(MOST_MEMORY)}: {verdict(peak < MOST_MEMORY)}"
                report(f"{work}, peak memory{which}", megabytes(peak), "", "", "", target)

    def _timed(self, *commands: Command) -> Timing:
        self.bench.clear(self.prefix, *[self.bench.caches] * self.is_cold)
        costs = [self.bench.run(command, watch_memory=self.is_cold) for command in commands]
        script = f"import {MODULES[self.recipe]}"
        importing = self.bench.run([self.prefix / "bin/python", "-c", script]).seconds
        total = sum(cost.seconds for cost in costs) + importing
        return Timing(total, importing, costs[-1].peak_bytes, costs[-1].own_peak_bytes)

    def _micromamba(self, prefix: Path) -> Command:
        *conda, _ = YAML().load(self.bench.root / "pins.yml")["dependencies"]
        return [TOOLS / "micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *conda]

    def _uv_pip_install(self) -> Command:
        *_, pip = YAML().load(self.bench.root / "pins.yml")["dependencies"]
        python = f"--python={self.prefix}/bin/python"
        return [uv.find_uv_bin(), "pip", "install", python, *pip["pip"]]


def tensorflow(bench: Bench) -> None:
    race = Race(bench, "tf2.9-gpu", is_cold=False)
    race.against("`conda env create`", race.conda, 1 / 10)


def torch(bench: Bench) -> None:
    for is_cold, most in ((True, 1.1), (False, 1)):
        race = Race(bench, "torch2.5-gpu", is_cold)
        race.against("`uv venv` and `uv pip install`", race.uv, most)


def second_environment(bench: Bench) -> None:
    folders = bench.root / "first", bench.root / "second"
    for folder in folders:
        bench.run([*ENVKIT, "create", "tf2.9-gpu", "--gpu=8.6", "-p", folder])
    first, more = disk_bytes(*folders)
    sizes = megabytes(more), "the first", megabytes(first)
    report("disk for a second environment", *sizes, f"{more / first:.1%}")
    bench.clear(*folders)


def tested(bench: Bench) -> None:
    """Its cuDNN is a .tar.bz2, which the peers unpack on one core."""
    race = Race(bench, "tf2.9-gpu", is_cold=True)
    ours, theirs = race.envkit("--no-verify", "--tested"), race.micromamba_then_uv()
    work, result = "`tf2.9-gpu --tested`, cold", ratio(ours.total, theirs.total)
    report(work, str(ours), "micromamba then uv", str(theirs), result)
    report(f"{work}, peak memory", megabytes(ours.peak_bytes), "", "", "")


def slow_line(bench: Bench) -> None:
    """This is one run, as the line decides nearly all of it."""
    race, folder = Race(bench, "torch2.5-gpu", is_cold=False), bench.root / "mirror"
    race.envkit()
    size = copy_packages(bench, race.prefix, folder)
    with serve_slowly(folder, SLOW_LINE) as url:
        variables = {"CONDA_CHANNEL_ALIAS": url, "PIP_INDEX_URL": f"{url}/simple"}
        ours = Race(bench.with_variables(variables), race.recipe, is_cold=True).envkit()
    work, against = f"`{race.recipe}`, cold, at 100 Mbit/s", f"its {megabytes(size)} at that rate"
    report_target(work, ours.total, against, size / SLOW_LINE, 1.03)
    bench.clear(folder)


def small_install(bench: Bench) -> None:
    race = Race(bench, "tf2.9-gpu", is_cold=False)
    race.envkit("--no-verify")
    conda: Command = [TOOLS / "conda"]

    def seconds(tool: Command, *arguments: str) -> float:
        taken = bench.run([*tool, "install", "-yp", race.prefix, *arguments]).seconds
        bench.run([*tool, "uninstall", "-yp", race.prefix, SMALL_PACKAGE])
        return taken

    ways = {
        "": [SMALL_PACKAGE, "--no-verify"],
        ", with its checks": [SMALL_PACKAGE],
        ", from conda-forge": [f"conda-forge::{SMALL_PACKAGE}", "--no-verify"],
    }
    rounds = [
        [*(seconds(ENVKIT, *words) for words in ways.values()), seconds(conda, SMALL_PACKAGE)]
        for _ in range(RUNS + 1)
    ]
    *ours, theirs = (statistics.median(times[1:]) for times in zip(*rounds, strict=True))
    for way, taken in zip(ways, ours, strict=True):
        work, against = f"`install {SMALL_PACKAGE}`, warm{way}", f"{theirs:.1f} s"
        report(work, f"{taken:.1f} s", "`conda install`", against, ratio(taken, theirs))


def disk_bytes(*folders: Path) -> list[int]:
    """Each folder's own, not counting what it shares with those before it."""
    lines = subprocess.check_output(["du", "--summarize", "--block-size=1", *folders], text=True)
    return [int(line.split()[0]) for line in lines.splitlines()]
