"""Repairs of real packages, from this machine's index, with nothing about them in the data."""

import pytest
from support.changes import Owner
from support.packages import Index
from support.projects import write_project
from support.user import User

from envkit._base.files import RECIPES

pytestmark = pytest.mark.slow


@pytest.fixture
def owner(tmp_path):
    user = User(tmp_path / "home", tmp_path / "cache")
    return Owner(user, user.home / "env")


def test_a_name_that_is_in_no_table(owner):
    assert not any("url_quote" in path.read_text() for path in RECIPES.glob("*.yaml"))
    result = owner.result("create", "--python=3.11", "flask==2.0.3")
    assert [repair["code"] for repair in result["repairs"]] == ["dependency-too-new"]
    assert owner.versions["werkzeug"].startswith("2.3.")


def test_setup_scripts_that_todays_tools_refuse(owner):
    """demjson needs 2to3, and PyYAML 5.4 does not compile with Cython 3."""
    files = {"requirements.txt": "demjson==2.2.4\npyyaml==5.4.1", "main.py": "import demjson, yaml"}
    folder = write_project(owner.user.home / "project", files)
    result = owner.result("create", "-f", folder, "--python=3.10")
    assert (result["lost_pins"], result["project"]["failed"]) == ([], [])


def test_a_project_gets_the_pytorch_that_its_dependency_needs(owner):
    files = {
        "requirements.txt": "torch\ntorchvision\npytorchvideo==0.1.5",
        "main.py": "import pytorchvideo.transforms",
    }
    folder = write_project(owner.user.home / "project", files)
    result = owner.result("create", "-f", folder, "--as-of=2024-03-01", "--gpu=8.6")
    assert "framework-too-new" in [repair["code"] for repair in result["repairs"]]
    assert owner.versions["torch"].startswith("2.1.")


@pytest.mark.parametrize("script", ["import modern_lab", "size: int | None = None"])
def test_syntax_that_is_too_new_takes_a_newer_python(owner, tmp_path, script):
    wheel = Index(tmp_path).add("modern-lab", "1", {"modern_lab.py": b"match 1:\n    case _: pass"})
    owner.user.env["PIP_FIND_LINKS"] = str(wheel.parent)
    files = {"requirements.txt": "modern-lab" if "import" in script else "six", "main.py": script}
    folder = write_project(owner.user.home / "project", files | {".python-version": "3.9"})
    result = owner.result("create", "-f", folder)
    assert [repair["code"] for repair in result["repairs"]] == ["python-too-old"]
    assert owner.versions["python"].startswith("3.10.")


def test_a_script_gets_the_old_release_with_the_neighbour_that_it_needs(owner):
    """scikit-learn words its own refusal, and its last release with the name needs NumPy 1."""
    owner.envkit("create", "--python=3.10", "scikit-learn")
    (owner.user.home / "train.py").write_text("from sklearn.datasets import load_boston")
    owner.envkit("run", "--fix", "--", "python", "train.py")
    assert (owner.versions["scikit-learn"], owner.versions["numpy"][0]) == ("1.1.3", "1")
