"""The choice of PyTorch weighs which extensions have wheels for it."""

from datetime import date

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from support.projects import write_project

from envkit._formats.project.read import read_project
from envkit._model.catalog import bundled_catalog
from envkit._model.extensions import extension_data
from envkit._model.machine import Machine
from envkit._model.prebuilt import WheelStack
from envkit._model.spec import History, Spec
from envkit._model.stack import StackRequest
from envkit._model.target import Target
from envkit._plan.edit import with_arguments
from envkit._plan.prebuilt import choice_notes
from envkit._plan.project.review import review
from envkit._solve.lock import first_stack

MACHINE = Machine(platform="linux-64")


def reviewed(tmp_path, listed, day, *, is_allowed=True):
    project = read_project(str(write_project(tmp_path / "lab", {"requirements.txt": listed})))
    request = StackRequest(vendor_indexes=is_allowed)
    spec = Spec(project=project, history=History(last_commit=day), stack=request)
    return review(bundled_catalog(), spec, MACHINE)


@pytest.mark.parametrize(
    ("listed", "day", "expected"),
    [
        ("torch\nmmcv>=2.1", date(2025, 6, 1), "2.4"),
        ("torch\nflash-attn==2.6.1", date(2025, 6, 1), "2.3"),
        ("torch\nflash-attn", date(2024, 3, 1), "2.2"),
        ("torch>=2.6\nmmcv", date(2025, 6, 1), "2.7"),
        ("torch\ndetectron2", date(2025, 6, 1), "2.7"),
    ],
    ids=["back", "by-its-pin", "never-forward", "within-limits", "not-far-back"],
)
def test_a_projects_open_release(tmp_path, listed, day, expected):
    assert reviewed(tmp_path, listed, day).version == Version(expected)


def test_wheels_that_may_not_be_fetched_weigh_nothing(tmp_path):
    result = reviewed(tmp_path, "torch\nmmcv", date(2025, 6, 1), is_allowed=False)
    assert result.version == Version("2.7")


def test_a_package_on_no_index_stays_only_where_it_has_a_wheel(tmp_path):
    for torch, kept in (("1.10.0", ["detectron2"]), ("2.5.1", [])):
        result = reviewed(tmp_path, f"torch=={torch}\ndetectron2", None)
        assert [entry.key for entry in result.entries] == kept


def test_a_recipe_with_no_version_says_why_it_is_not_the_newest():
    flags = Spec(stack=StackRequest(vendor_indexes=True))
    spec = with_arguments(flags, ["torch-gpu", "mamba-ssm"], "linux-64")
    stack = first_stack(spec, Target(MACHINE))
    assert stack.release.minor == Version("2.10")
    assert "makers of mamba-ssm" in choice_notes(spec, stack)[0].message


@pytest.mark.parametrize(
    ("package", "torch", "cuda", "path"),
    [
        ("mmcv", "2.1.2", "12.1", "cu121/torch2.1.0/index.html"),
        ("pytorch3d", "1.11.0", "11.3",
            "pytorch3d/packaging/wheels/py38_cu113_pyt1110/download.html"),
        ("kaolin", "2.5.1", "12.4", "torch-2.5.1_cu124.html"),
        ("mamba-ssm", "2.7.1", "12.6", "state-spaces/mamba/releases/download/v2.2.5/"
            "mamba_ssm-2.2.5+cu12torch2.7cxx11abiTRUE-cp38-cp38-linux_x86_64.whl"),
        ("causal-conv1d", "2.6.0", "12.4", "Dao-AILab/causal-conv1d/releases/download/v2.2.5/"
            "causal_conv1d-2.2.5+cu12torch2.6cxx11abiFALSE-cp38-cp38-linux_x86_64.whl"),
    ],
)  # fmt: skip
def test_the_addresses_are_as_their_makers_write_them(package, torch, cuda, path):
    wheels, stack = (
        extension_data().about(package).wheels,
        WheelStack(Version(cuda), Version(torch), True),
    )
    assert path in wheels.paths(stack, Version("3.8"), Version("2.2.5"))
    assert wheels.cover(Version(torch), SpecifierSet())
