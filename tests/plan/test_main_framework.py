"""A project with several frameworks: which is the main one, and which of them get the GPU."""

import itertools
import re
from datetime import date

import pytest
from packaging.version import Version
from support.projects import write_project

from envkit._formats.project.read import read_project
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Gpu, Machine
from envkit._model.spec import History, Spec
from envkit._model.stack import Choice
from envkit._plan.project.review import review

TRAINS = {
    "jax": "import jax\njax.value_and_grad(abs)",
    "tensorflow": "from tensorflow import keras\nkeras.Sequential().fit()",
    "torch": "import torch\ntorch.nn.Linear(1, 1)().backward()",
}
COMPUTES = {
    "jax": "import jax.numpy as jnp\njnp.dot",
    "tensorflow": "import tensorflow.compat.v2 as tf\ntf.nn.conv2d",
    "torch": "import torch\ntorch.nn.functional.conv2d",
}
LOADS = {
    "tensorflow": "import tensorflow as tf, tensorflow_datasets\ntf.data, tf.summary, tf.cast",
    "torch": "import torch\nfrom torchvision import datasets\ntorch.utils.data, torch.stack",
}
SHARING = {"jax": "jax==0.4.30", "tensorflow": "tensorflow==2.18.1", "torch": "torch==2.7.1"}
APART = {"jax": "jax==0.4.30", "tensorflow": "tensorflow==2.15.0", "torch": "torch==2.0.1"}
PAIRS = [*itertools.permutations(TRAINS, 2)]


@pytest.fixture
def check(tmp_path):
    def run(lines, files=(), gpu="8.6", last_commit=None, **asked):
        folder = write_project(tmp_path, {"requirements.txt": "\n".join(lines), **dict(files)})
        machine = Machine(platform="linux-64", gpus=(Gpu(Version(gpu)),))
        spec = Spec(
            project=read_project(str(folder)), history=History(last_commit=last_commit), **asked
        )
        return review(bundled_catalog(), spec, machine)

    return run


def on_the_gpu(result):
    assert not result.obstacles
    return {release.framework.name: str(release.version) for release in result.stack.releases}


@pytest.mark.parametrize(("main", "other"), PAIRS)
@pytest.mark.parametrize("is_pinned", [True, False])
def test_every_framework_that_computes_gets_the_gpu(check, main, other, is_pinned):
    files = {"train.py": TRAINS[main]} | {f"lab/{name}.py": COMPUTES[other] for name in "abc"}
    for lines in itertools.permutations([main, other]):
        result = check([SHARING[name] if is_pinned else name for name in lines], files)
        assert [*on_the_gpu(result)] == [main, other]


@pytest.mark.parametrize(("main", "other"), PAIRS)
@pytest.mark.parametrize("use", [COMPUTES, LOADS], ids=["computes", "loads"])
def test_where_they_cannot_share_the_one_that_trains_keeps_its_pin(check, main, other, use):
    files = {"train.py": TRAINS[main], "data.py": use.get(other, "")}
    for lines in itertools.permutations([APART[main], APART[other]]):
        result = check(lines, files)
        assert next(iter(on_the_gpu(result).items())) == tuple(APART[main].split("=="))
        # PyTorch brings its own CUDA even to load data, so it moves where the others stay behind.
        assert (other in on_the_gpu(result)) == (other == "torch")
        said = {found.severity for found in result.findings if APART[other] in found.evidence}
        assert ("warning" in said) == (other == "torch" or use is COMPUTES)


@pytest.mark.parametrize(("loader", "main"), [pair for pair in PAIRS if pair[0] in LOADS])
def test_one_that_only_loads_data_is_not_the_main_one_where_no_code_trains(check, loader, main):
    result = check([SHARING[loader], main], {"data.py": LOADS[loader]})
    assert next(iter(on_the_gpu(result))) == main


@pytest.mark.parametrize(
    ("lines", "frameworks"),
    [
        (["tensorflow", "jax"], ["jax", "tensorflow"]),
        (["tensorflow==2.15.0", "jax"], ["jax", "tensorflow"]),
        (["tensorflow==2.15.0", "jax==0.4.26", "jaxlib==0.4.26"], ["jax", "tensorflow"]),
        (["tensorflow==2.15.0", "jax==0.4.30"], ["jax"]),
        (["tensorflow==2.15.0", "flax"], ["jax", "tensorflow"]),
        (["tensorflow-cpu", "jax"], ["jax"]),
        (["tensorflow[and-cuda]", "jax"], ["tensorflow", "jax"]),
        (["tensorflow", "jax[cpu]"], ["tensorflow"]),
        (["torch==2.7.1", "jax"], ["jax", "torch"]),
        (["torch==2.7.1", "tensorflow"], ["torch", "tensorflow"]),
        (["torch==2.7.1", "tensorflow==2.15.0", "jax==0.4.30"], ["jax", "torch"]),
    ],
    ids=" ".join,
)
def test_a_bare_list_in_any_order(check, lines, frameworks):
    for shuffled in itertools.permutations(lines):
        assert [*on_the_gpu(check(shuffled))] == frameworks


def test_a_freeze_lists_jax_only_because_tensorflow_needs_it(check):
    freeze = ["tensorflow==2.12.0", "jax==0.4.13", *(f"other{n}==1" for n in range(30))]
    assert [*on_the_gpu(check(freeze))] == ["tensorflow"]
    assert check([*freeze, "flax==0.7.0"]).framework == "jax"


def test_a_framework_that_the_list_forgot_gets_the_gpu(check):
    files = {"train.py": f"{TRAINS['tensorflow']}\n{COMPUTES['jax']}"}
    assert [*on_the_gpu(check(["tensorflow==2.18.1"], files))] == ["tensorflow", "jax"]


def test_keras_trains_with_its_backend(check):
    train = "import os\nos.environ['KERAS_BACKEND'] = 'jax'\nimport keras\nkeras.Model().fit()"
    files = {"train.py": train, "data.py": LOADS["tensorflow"]}
    assert [*on_the_gpu(check(["keras", "tensorflow==2.18.1", "jax"], files))] == ["jax"]


def test_an_open_release_leaves_its_time_only_for_one_that_computes(check):
    lines, time = ["jax", "tensorflow==2.15.0"], date(2025, 1, 1)
    assert on_the_gpu(check(lines, last_commit=time)) == {"jax": "0.4.38"}
    files = {"train.py": TRAINS["jax"], "score.py": COMPUTES["tensorflow"]}
    shared = on_the_gpu(check(lines, files, last_commit=time))
    assert shared == {"jax": "0.4.28", "tensorflow": "2.15.0"}


@pytest.mark.parametrize(("main", "other"), PAIRS)
def test_where_both_must_move_the_nearest_of_each_is_offered(check, main, other):
    old = {"jax": "jax==0.2.10", "tensorflow": "tensorflow==2.3.0", "torch": "torch==1.6.0"}
    project = [old[main], old[other]], {"train.py": TRAINS[main], "score.py": COMPUTES[other]}
    refused = check(*project, gpu="9.0")
    first, second = re.search(r"envkit create (\S+) (\S+) -f", refused.obstacles[0].fix).groups()
    assert [first, second] == [refused.nearest.release.recipe, refused.nearest_others[0].name]
    further = [Choice(tuple(bundled_catalog().candidates(second, "linux-64")))]
    assert [*on_the_gpu(check(*project, gpu="9.0", recipe=first, frameworks=further))] == [
        main,
        other,
    ]


def test_the_main_framework_is_the_last_to_move(check):
    files = {"train.py": TRAINS["jax"], "tools/baseline.py": TRAINS["torch"]}
    refused = check(["jax==0.4.30", "torch==2.0.1"], files | {"tune.py": TRAINS["jax"]})
    assert refused.nearest == refused.stack.recipe
    assert [recipe.release.framework.name for recipe in refused.nearest_others] == ["torch"]
