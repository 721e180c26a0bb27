"""Which framework of an environment is the one to verify."""

from dataclasses import dataclass
from pathlib import Path

from envkit._prefix.installed import installed_distributions
from envkit._prefix.manifest import read_manifest
from envkit._recipes.catalog import bundled_catalog
from envkit._recipes.model import Framework
from envkit._versions import parse_version


@dataclass(frozen=True)
class Subject:
    framework: Framework
    version: str

    @property
    def has_xla(self) -> bool:
        if self.framework.xla is None:
            return False
        version = parse_version(self.version)  # if it is odd, better a failure than a step left out
        return version is None or self.framework.xla.contains(version, prereleases=True)


# Most telling first. A second framework often comes along as a CPU build, as JAX does with
# TensorFlow 2.12.
_DISTRIBUTIONS = {
    "tensorflow-gpu": "tensorflow",
    "jax-cuda13-plugin": "jax",
    "jax-cuda12-plugin": "jax",
    "tensorflow": "tensorflow",
    "tf-nightly": "tensorflow",
    "torch": "torch",
    "jax": "jax",
    "tensorflow-cpu": "tensorflow",
    "tensorflow-intel": "tensorflow",
}


def find_subject(prefix: Path) -> Subject | None:
    """That of the environment's recipe, or else the likeliest to be meant for the GPU."""
    installed, frameworks = installed_distributions(prefix), bundled_catalog().frameworks
    found = [
        Subject(frameworks[name], installed[distribution].version)
        for distribution, name in _DISTRIBUTIONS.items()
        if distribution in installed
    ]
    recipe = (manifest := read_manifest(prefix)) and manifest.recipe
    intended = [each for each in found if recipe and recipe.startswith(each.framework.recipe)]
    return next(iter(intended or found), None)
