"""Lock one project with envkit, pixi and uv, and run a clone of each on a machine with no GPU.

Each tool gets the same requirements, an empty cache, and what it needs to be told of the machines.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

PROJECT = """\
[project]
name = "model"
version = "1"
requires-python = "==3.11.*"
"""
LISTED = 'dependencies = ["torch==2.5.1", "torchvision"]\n'
ENVKIT = """\
[tool.envkit.machines]
cluster = { platform = "linux-64", gpu = "A100", driver = "535.104.05" }
desk = { platform = "linux-64", gpu = "RTX 4090", driver = "580.65.06" }
ci = { platform = "linux-64" }
mac = { platform = "osx-arm64" }
"""
PIXI = """\
[tool.pixi.workspace]
channels = ["conda-forge"]
platforms = ["linux-64", "osx-arm64"]
conda-pypi-map = {}  # or else it needs a server of its makers
"""
PIXI_BY_HAND = """\
[tool.pixi.feature.gpu.pypi-dependencies]
torch = "==2.5.1"
torchvision = "*"
[tool.pixi.feature.cpu]
platforms = ["linux-64"]
[tool.pixi.feature.cpu.dependencies]
pytorch-cpu = "==2.5.1"
torchvision = "*"
[tool.pixi.environments]
gpu = ["gpu"]
cpu = ["cpu"]
"""
PROBE = """\
import importlib.metadata, json, torch, torchvision
torchvision.models.resnet18()(torch.rand(2, 3, 32, 32)).sum().backward()
names = [found.name for found in importlib.metadata.distributions()]
print(json.dumps(sum(name.startswith("nvidia") for name in names)))
"""


@dataclass(frozen=True)
class Setup:
    title: str
    tool: str
    text: str
    run: tuple[str, ...] = ("run",)


SETUPS = [
    Setup("envkit", "envkit", LISTED + ENVKIT, ("run", "--")),
    Setup("pixi", "pixi", LISTED + PIXI),
    Setup("pixi, builds by hand", "pixi", PIXI + PIXI_BY_HAND, ("run", "--environment=cpu")),
    Setup("uv", "uv", LISTED),
]


def measure(setup: Setup, program: str, folder: Path) -> dict[str, object]:
    author, clone = folder / "author", folder / "clone"
    author.mkdir()
    (author / "pyproject.toml").write_text(PROJECT + setup.text)

    def timed(place: Path, *arguments: str) -> tuple[int, str]:
        cache = str(folder / f"{place.name}-cache")
        caches = dict.fromkeys(("ENVKIT_CACHE_DIR", "PIXI_CACHE_DIR", "UV_CACHE_DIR"), cache)
        start = time.monotonic()
        output = subprocess.check_output([program, *arguments], cwd=place, env=os.environ | caches)
        return round(time.monotonic() - start), output.decode()

    locking, _ = timed(author, "lock")
    clone.mkdir()
    for name in ("pyproject.toml", f"{setup.tool}.lock"):
        shutil.copy(author / name, clone)
    running, printed = timed(clone, *setup.run, "python", "-c", PROBE)
    files = (path.lstat().st_size for path in clone.rglob("*") if not path.is_dir())
    return {
        "setup": setup.title,
        "lines of settings": setup.text.removeprefix(LISTED).count("\n"),
        "seconds to lock": locking,
        "seconds from a clone to a training step": running,
        "NVIDIA packages": json.loads(printed),
        "GB on disk": round(sum(files) / 10**9, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pixi", default="pixi", help="its program")
    programs = {name: str(Path(sys.executable).with_name(name)) for name in ("envkit", "uv")}
    programs["pixi"] = parser.parse_args().pixi
    for setup in SETUPS:
        with tempfile.TemporaryDirectory() as folder:
            try:
                result = measure(setup, programs[setup.tool], Path(folder))
            except subprocess.CalledProcessError as error:
                result = {"setup": setup.title, "failed": error.cmd[1]}
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
