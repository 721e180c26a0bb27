"""Deciding what a project leaves open: its release, its main framework and its Python."""

import json
import re
import shutil
from datetime import date

import pytest
from packaging.version import Version
from support.projects import write_project
from support.tools import ROOT

from envkit._formats.project.read import read_project
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Gpu, Machine
from envkit._model.spec import History, Spec
from envkit._model.stack import StackRequest
from envkit._plan.project.review import review

CASES = ROOT / "tests/cases"
LABELS = json.loads((CASES / "folders.json").read_text())  # model-labelled
TF1_CODE = "import tensorflow as tf\nclass Adam(tf.train.Optimizer): pass"
TRAINS = {
    "torch": "import torch\nfrom torch import nn",
    "jax": "import jax\nstep = jax.grad(abs)",
    "tensorflow": "from tensorflow.keras import layers",
}


def reviewed(folder, gpu="8.9", vendors=False, recipe=None, **history):
    machine = Machine(platform="linux-64", gpus=(Gpu(Version(gpu)),) if gpu else ())
    spec = Spec(
        project=read_project(str(folder)),
        recipe=recipe,
        stack=StackRequest(vendor_indexes=vendors),
        history=History(**history),
    )
    return review(bundled_catalog(), spec, machine)


@pytest.fixture
def check(tmp_path):
    def run(lines, files=None, **options):
        files = {"requirements.txt": lines.replace(" / ", "\n"), **(files or {})}
        return reviewed(write_project(tmp_path / "lab", files), **options)

    return run


def with_code(result, code):
    [found] = [finding for finding in result.findings if finding.code == code]
    return found


@pytest.mark.parametrize("label", LABELS, ids=lambda label: label["folder"])
def test_sample_folders_on_an_rtx_4090(label, tmp_path):
    folder = shutil.copytree(CASES / label["folder"], tmp_path / "project")
    result = reviewed(folder, vendors=True)
    assert result.framework == label["framework"]
    assert label["version"] in (None, str(result.version))
    if result.obstacles:
        assert result.nearest
        result = reviewed(folder, vendors=True, recipe=result.nearest.release.recipe)
    assert not result.obstacles
    # Only the prose of their READMEs, or a package's source, tells that these compile.
    if label["folder"][-2:] not in ("29", "33", "49"):
        assert result.stack.request.compilers == label["needs_compiler"]


@pytest.mark.parametrize(
    ("lines", "history", "version", "why"),
    [
        ("torch", {"last_commit": date(2023, 7, 19)}, "2.0", "2023-07-19"),
        ("torch>=2.2", {"last_commit": date(2023, 7, 19)}, "2.2", "2023-07-19"),
        ("torch>=2", {}, "2.0", "the date of its newest pin"),
        ("torch>=2", {"newest_pin": date(2024, 5, 1)}, "2.3", "2024-05-01"),
        ("torch", {"last_commit": date(2025, 1, 1), "as_of": date(2024, 2, 1)}, "2.2", "--as-of"),
        ("torch", {"last_commit": date(2020, 8, 1)}, "1.9", "1.6. The nearest that works here"),
        ("torch / torchvision==0.16.2", {}, "2.1", "`torchvision==0.16.2` in requirements.txt"),
        ("torch", {"allowed_by_others": {"torch": Version("2.3.1")}}, "2.3", "other packages"),
        ("peft", {"last_commit": date(2023, 7, 19)}, "2.0", "2023-07-19"),
        ("keras / tensorboard==2.4.1", {}, "2.4", "`tensorboard==2.4.1`"),
    ],
)
def test_an_open_version_gets_the_release_of_the_projects_time(check, lines, history, version, why):
    result = check(lines, **history)
    warning = with_code(result, "version-ambiguous")
    assert (str(result.version), warning.severity, result.obstacles) == (version, "warning", ())
    assert why in warning.message


def test_a_dockerfile_s_version_is_only_a_clue_where_a_file_leaves_it_open(check):
    assert str(check("torch", {"Dockerfile": "FROM pytorch/pytorch:2.4.0"}).version) == "2.4"
    result = check("torch", {"Dockerfile": "FROM pytorch/pytorch:1.6.0"})
    assert (str(result.version), result.obstacles) == ("1.9", ())


@pytest.mark.parametrize(
    ("code", "major"),
    [
        (TF1_CODE, 1),
        ("from tensorflow.contrib import slim", 1),
        ("import tensorflow\ndef f():\n  tensorflow.contrib.layers.xavier_initializer()", 1),
        ("import tensorflow.compat.v1 as tf\ntf.train.Optimizer, tf.Session", 2),
        ("import tensorflow as tf\ntf.assert_equal, tf.scatter_nd  # not tf.contrib", 2),
        ("import tensorflow as tf\nif tf.__version__ < '2':\n  tf.enable_eager_execution()", 2),
        ("import tensorflow\ntry:\n  import tensorflow.contrib\nexcept ImportError:\n  pass", 2),
    ],
)
def test_the_code_tells_tensorflow_1_from_2(check, code, major):
    result = check("tensorflow>=1.11", {"a/b.py": code}, gpu="7.5", last_commit=date(2022, 1, 1))
    assert (result.version.major, result.obstacles) == (major, ())


def test_tensorflow_1_never_becomes_2_unless_the_recipe_is_named(check):
    refused = check("tensorflow", {"run.py": TF1_CODE})
    assert (refused.version.major, refused.nearest) == (1, None)
    assert "may need porting" in refused.obstacles[0].fix
    named = check("tensorflow", recipe="tf2.9-gpu")
    assert not named.obstacles
    assert with_code(named, "framework-too-new").evidence.endswith(
        "line 2: tensorflow.train.Optimizer"
    )
    assert check("tensorflow", vendors=True).stack.release.build.dist == "nvidia-tensorflow"


@pytest.mark.parametrize("gpu", ["3.7", "6.1", "7.5", "8.6", "8.9", "9.0", "12.0"])
@pytest.mark.parametrize(
    "lines",
    [
        "tensorflow-gpu==1.4.0",
        "tensorflow==2.1.0 / tensorflow-addons",
        "tensorflow==2.19.0",
        "torch==0.4.1",
        "torch==1.6.0 / torchaudio / xformers",
        "torch==2.11.0",
        "jax==0.2.21",
        "torch==1.4.0 / onnxruntime-gpu==1.18.0",
    ],
)
def test_every_suggested_command_is_accepted_for_that_machine(check, lines, gpu):
    result = check(lines, gpu=gpu)
    fixes = "\n".join(obstacle.fix for obstacle in result.obstacles)
    assert not result.obstacles or re.search(r"envkit create|No \w+ recipe works", fixes)
    for recipe in re.findall(r"envkit create (\S+-gpu) -f", fixes):
        again = check(lines, gpu=gpu, recipe=recipe)
        assert (again.obstacles, again.stack.source != "elsewhere") == ((), True)


@pytest.mark.parametrize(
    ("lines", "code", "main"),
    [
        ("tensorflow==2.16.1 / jax==0.4.26", f"import tensorflow\n{TRAINS['jax']}", "jax"),
        (
            "tensorflow==2.15.0 / torch",
            f"from tensorflow import summary\n{TRAINS['torch']}",
            "torch",
        ),
        ("torch==2.1.2 / jax", f"import torch.utils.data\n{TRAINS['jax']}", "jax"),
        ("tensorflow / torch==2.1.2", f"import torch\n{TRAINS['tensorflow']}", "tensorflow"),
        ("tensorflow==2.15.0", TRAINS["torch"], "torch"),
        ("einops", TRAINS["torch"], "torch"),
    ],
)
def test_the_main_framework_is_the_one_that_the_code_trains_with(check, lines, code, main):
    result = check(lines, {"train.py": code})
    assert (result.framework, result.obstacles) == (main, ())


def test_a_converter_on_the_side_does_not_change_the_framework(check):
    files = {
        "train.py": TRAINS["jax"],
        "tools/a.py": TRAINS["torch"],
        "tools/b.py": TRAINS["torch"],
    }
    assert [*check("jax==0.4.30", files).frameworks] == ["jax"]


@pytest.mark.parametrize(
    ("files", "python"),
    [
        ({}, "3.11"),
        ({"README.md": "`conda create -n lab python=3.9`"}, "3.9"),
        ({"README.md": "`conda create -n lab python=3.6`"}, "3.11"),
        ({"README.md": "`conda create -n lab python=3.9`", ".python-version": "3.10"}, "3.10"),
    ],
)
def test_the_first_python_is_the_authors_own_or_that_of_their_time(check, files, python):
    assert str(check("torch==2.3.1", files).stack.python) == python


def test_packages_from_a_readme_alone_are_marked_and_not_compiled_for_nothing(check):
    files = {"README.md": "`pip install timm einops flash-attn`", "train.py": "import torch"}
    result = check("torch==2.1.2 / timm", files)
    assert [entry.key for entry in result.entries] == ["timm", "einops"]
    [mark] = [one for one in result.findings if "README or a script alone" in one.message]
    assert mark.evidence.endswith("README.md, line 1: einops")
    assert check("torch==2.1.2", {"train.py": "import flash_attn"}).stack.request.compilers
