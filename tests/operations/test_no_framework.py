"""Environments and projects with no framework."""

import pytest
from support.projects import write_project


def test_packages_alone_get_python_and_no_cuda(user, build):
    owner = build("plots", "--python=3.10")
    assert {"python", "plots", "pandas"} <= owner.versions.keys()
    assert not [name for name in owner.versions if "cud" in name]
    assert owner.change("install", "tiny") == {"tiny": (None, "2.0")}
    assert {*owner.change("uninstall", "plots")} == {"plots", "pandas", "numpy", "colours"}
    assert owner.result("fix", "--dry-run")["files"] == []
    assert {found["severity"] for found in owner.result("doctor")["findings"]} == {"info"}

    owner.envkit("export", "-o", "copy")
    assert build("-f", "copy", name="copy of it").versions == owner.versions


def test_the_result_says_that_there_is_none(user, build):
    created = user.envkit_json("create", "-p", "env", "tiny", "--python=3.10", "--gpu=8.6")
    assert (created["framework"], created["frameworks"], created["verify"]) == (None, [], None)
    assert created["imports"] == {"checked": 1, "failed": []}
    said = user.envkit("create", "-n", "bare", "--python=3.10", "--dry-run").stdout
    assert "There is no framework" in said


def test_a_framework_that_a_package_brings_gets_its_cuda(user, build):
    flags = ("--python=3.10", "--gpu=8.6", "--driver=535")
    plan = user.envkit_json("create", "-n", "env", "old-lightning", *flags, "--dry-run")
    assert (plan["framework"], plan["fit"]) == ("torch", "native")

    owner = build("tiny", *flags)
    result = owner.result("install", "old-lightning", "-y", "--no-verify")
    assert result["recipe"] == plan["name"]
    assert {"tiny", "torch", "nvidia-cudnn-cu12"} <= owner.versions.keys()


@pytest.mark.parametrize("word", ["tf29", "tensorflw", "trch2.5-gpu", "tf2.99-gpu", "trch-cpu"])
def test_a_mistyped_recipe_is_not_taken_for_a_package(user, word):
    said = user.envkit("create", word, "-n", "env", "--dry-run", status=2).stderr
    assert "There is no recipe named" in said


def test_packages_alone_need_a_name(user):
    assert "There is no recipe named" in user.envkit("create", "tiny", status=2).stderr
    assert "Name a recipe" in user.envkit("create", "-n", "env", status=2).stderr


def test_a_project_that_names_none_is_built_with_a_warning(user, build):
    files = {"requirements.txt": "plots==1.0\npandas>=2\n", "main.py": "import plots, tiny\n"}
    folder = write_project(user.home / "analysis", files | {".python-version": "3.10\n"})
    checked = user.envkit_json("check", folder)
    assert (checked["framework"], checked["recipe"]) == (None, None)

    created = user.envkit_json("create", "-f", folder, "-p", "env", "--python=3.10", status=1)
    warned = [each["code"] for each in created["findings"] if each["severity"] == "warning"]
    assert created["framework"] is None
    assert "framework-missing" in warned
    assert len(created["lost_pins"]) == 1
    assert created["project"]["failed"] == ["tiny"]


def test_a_project_that_lists_nothing_is_refused(user):
    (user.home / "requirements.txt").write_text("# to do\n")
    error = user.envkit_json("create", "-f", "requirements.txt", "--dry-run", status=1)["error"]
    assert error["code"] == "framework-missing"
