"""Builds with no CUDA, and the commands that projects have brought to any environment."""

import pytest
from packaging.pylock import Pylock
from support.projects import write_project
from support.sources import source_files

from envkit._base import toml

OPTIONALS = """\
[project]
name = "model"
version = "1"
dependencies = ["tensorflow==2.9.3"]
optional-dependencies.viz = ["colours"]

[dependency-groups]
dev = ["tool"]
docs = ["tiny"]
"""


@pytest.mark.parametrize("words", [["tf2.9-cpu"], ["tf2.9-gpu", "--cpu"]])
def test_a_cpu_build_has_no_cuda_even_on_a_gpu(user, words):
    plan = user.envkit_json("create", *words, "--gpu=8.6", "--dry-run")
    names = {package["name"] for package in plan["packages"]}
    assert (plan["name"], plan["fit"]) == ("tf2.9-cpu", "cpu")
    assert "tensorflow-cpu" in names
    assert not [name for name in names if name.startswith(("cud", "nvidia"))]


def test_a_mac_gets_its_own_gpu_where_the_framework_has_it(user):
    for recipe, words in [("torch2.5-gpu", "Apple's GPU"), ("jax0.4-gpu", "the CPU")]:
        assert words in user.envkit("show", recipe, "--platform=osx-arm64").stdout.splitlines()[0]


def test_moving_between_the_cpu_and_the_gpu_and_undoing_each(build):
    owner = build("tf2.9-cpu")
    first = owner.versions
    assert "cpu-only-build" not in owner.codes()
    owner.envkit("install", "-y", "tiny")
    second = owner.versions
    owner.envkit("update", "-y", "tf2.9-gpu")
    assert "tensorflow-cpu" not in owner.versions
    assert "cudnn" in owner.versions
    for earlier in (second, first):
        assert owner.result("undo")["changed"]
        assert owner.versions == earlier
    assert not owner.result("undo")["changed"]


def test_groups_extras_and_editable_folders_without_a_project_file(build):
    owner = build("tf2.9-cpu")
    folder = write_project(owner.user.home / "model", {"pyproject.toml": OPTIONALS})

    def planned(*arguments):
        plan = owner.user.envkit_json("create", "--dry-run", "-f", *arguments)
        return {package["name"] for package in plan["packages"]} & {"colours", "tool", "tiny"}

    assert planned(folder) == {"tool"}
    assert planned(f"{folder}[viz]", "--group", "docs") == {"colours", "tiny"}
    write_project(folder / "lib", source_files("lib"))
    added = owner.change("install", "--group", "docs", "-e", "lib", cwd=folder)
    assert added.keys() == {"tiny", "lib"}
    [origin] = owner.prefix.glob("lib/python3.10/site-packages/lib-*/direct_url.json")
    assert '"editable":true' in origin.read_text().replace(" ", "")
    owner.envkit("undo")
    assert owner.versions.keys().isdisjoint(added)


def test_an_export_has_a_pylock_that_pip_installs_and_is_offered_in_its_folder(build):
    owner = build("tf2.9-cpu", "tiny")
    folder = owner.user.home / "repository/gpu"
    owner.envkit("export", "-o", folder)
    pylock = Pylock.from_dict(toml.loads((folder / "pylock.linux-64.toml").read_text()))
    assert {"tiny", "tensorflow-cpu"} <= {package.name for package in pylock.packages}
    owner.pip("uninstall", "-y", "tiny")
    owner.pip("install", "-r", folder / "pylock.linux-64.toml")
    assert owner.versions["tiny"] == "2.0"
    refused = owner.user.envkit("run", "true", cwd=folder.parent, status=2)
    assert "envkit create -f gpu" in refused.stderr
