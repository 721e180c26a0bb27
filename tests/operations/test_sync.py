"""`sync`, against the miniature mirror."""

import pytest
from support.projects import write_project
from support.scratch import snapshot
from support.sources import source_files

from envkit._model.packages import CondaPackage, Lock
from envkit._plan.difference import difference


def test_sync_follows_a_teammates_exports(user, build):
    theirs = build("tf2.9-gpu", "plots<2", "tiny==1.0", name="theirs")
    theirs.envkit("export", "-o", "gpu")
    mine = build("-f", "gpu")
    assert mine.result("sync", "-f", "gpu")["changed"] is False

    mine.pip("install", "tool")
    theirs.change("uninstall", "plots")
    theirs.change("update", "tf2.10-gpu", "tiny>=2", "--gpu=9.0")
    theirs.change("install", "conda-forge::nccl")
    theirs.envkit("export", "-o", "gpu", "--force")
    before = snapshot(mine.prefix)
    assert "2.9.3 -> 2.10.1" in mine.envkit("sync", "-f", "gpu", "--dry-run").stdout
    assert snapshot(mine.prefix) == before

    result = mine.result("sync", "-f", "gpu", "-y")
    assert (result["recipe"], result["kept"]) == ("tf2.10-gpu", ["tool"])
    assert mine.versions == theirs.versions | {"tool": "1.0"}
    for name in ("etc/envkit/constraints.txt", "etc/envkit/manifest.json", "conda-meta/pinned"):
        assert (mine.prefix / name).read_text() == (theirs.prefix / name).read_text()
    assert "pins-outdated" not in mine.codes()
    again = mine.result("sync", "-f", "gpu/environment.yml")
    assert (again["changed"], again["kept"]) == (False, ["tool"])


def test_sync_warns_of_a_kept_package_that_no_longer_fits(user, build):
    mine = build("tf2.9-gpu", "pandas<2")
    mine.pip("install", "plots==1.0")
    user.envkit("export", "tf2.9-gpu", "pandas>=2", "-o", "gpu")
    result = mine.result("sync", "-f", "gpu", "-y")
    assert [each["name"] for each in result["packages"]] == ["pandas"]
    [warning] = result["findings"]
    assert "plots 1.0 is kept, but it needs pandas<2" in warning["message"]


def test_sync_to_a_projects_file(user, build):
    mine = build("tf2.9-gpu", "plots")
    (user.home / "requirements.txt").write_text("tensorflow==2.9.3\ntiny==1.0\n")
    mine.change("sync", "-f", "requirements.txt")
    assert mine.versions["tiny"] == "1.0"
    assert "plots" not in mine.versions
    assert "tiny==1.0" in mine.requested
    assert "nonesuch" in mine.refusal("sync", "-f", "nonesuch", status=2)


def test_sync_of_an_environment_that_conda_built(user, build):
    user.envkit("export", "tf2.9-gpu", "-o", "gpu")
    user.conda("env", "create", "-qf", "gpu/environment.yml", "-p", user.home / "env")
    user.envkit("export", "tf2.10-gpu", "tiny", "-o", "gpu", "--force")
    user.envkit("sync", "-yp", "env", "-f", "gpu")
    script = "import tiny, tensorflow; print(tensorflow.__version__)"
    assert user.activated(user.home / "env", "python", "-c", script).stdout == "2.10.1\n"


def test_sync_links_a_noarch_package_for_the_python_that_is_there(user, build, changes_mirror):
    mine, channel = build("tf2.9-gpu"), f"{changes_mirror.url}/extra"
    user.envkit("export", "tf2.9-gpu", "conda-forge::pure", "-c", channel, "-o", "gpu")
    assert mine.change("sync", "-f", "gpu") == {"pure": (None, "1")}
    user.run(mine.prefix / "bin/python", "-c", "import pure")


def assert_settled(owner, *arguments):
    before = snapshot(owner.prefix)
    again = owner.result("sync", "-y", *arguments)
    assert (again["changed"], again["packages"]) == (False, [])
    assert snapshot(owner.prefix) == before


@pytest.mark.parametrize("kind", ["export", "project"])
def test_a_package_moves_between_pip_and_conda(user, build, changes_mirror, kind):
    owner, extra = build("tf2.9-gpu"), ("-c", f"{changes_mirror.url}/extra")
    site = owner.prefix / "lib/python3.10/site-packages"
    if kind == "export":
        user.envkit("export", "tf2.9-gpu", "conda::tiny", "conda::colours", *extra, "-o", "conda")
        user.envkit("export", "tf2.9-gpu", "tiny==1.0", "-o", "pip")
        conda, pip = ("-f", "conda"), ("-f", "pip")
    else:
        listing = "dependencies: [python=3.10, {}pip: [tensorflow==2.9.3{}]]"
        (user.home / "conda.yml").write_text(listing.format("tiny, colours, ", ""))
        (user.home / "pip.yml").write_text(listing.format("", ", tiny==1.0"))
        conda, pip = ("-f", "conda.yml", *extra), ("-f", "pip.yml")

    def sync(arguments, module, version):
        assert owner.result("sync", "-y", *arguments)["kept"] == ["colours"]
        assert {path.stem for path in site.glob("tiny/*.py")} == {"__init__", module}
        assert [path.name for path in site.glob("tiny-*")] == [f"tiny-{version}.dist-info"]
        assert any(owner.prefix.glob("conda-meta/tiny-*")) == (module == "from_conda")
        assert_settled(owner, *arguments)

    owner.pip("install", "tiny==1.0", "colours")
    sync(conda, "from_conda", "2.0")
    owner.pip("install", "tiny==1.0")  # over conda's
    sync(conda, "from_conda", "2.0")
    sync(pip, "v1", "1.0")
    sync(conda, "from_conda", "2.0")


# Only running it tells the package's name.
SETUP = "from setuptools import setup\nsetup(name=open('NAME').read(), version='1')"
BACKEND = """
import os, zipfile
def build_editable(folder, *rest, **options):
    info = open("NAME").read() + "-1.dist-info/"
    name = info.split("-")[0]
    with zipfile.ZipFile(os.path.join(folder, name + "-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr(name + ".pth", os.getcwd())
        wheel.writestr(info + "METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1")
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr(info + "RECORD", "")
    return name + "-1-py3-none-any.whl"
"""


@pytest.mark.parametrize("first", ["create", "sync"])
def test_a_project_whose_folder_is_not_named_after_its_package(user, build, first):
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\n'
        'backend-path = ["."]',
        "backend.py": BACKEND,
        "setup.py": SETUP,
        "NAME": "lab",
        "requirements.txt": "tensorflow==2.9.3",
    }
    folder = write_project(user.home / "checkout (2)+main", files)
    owner = build("-f", folder) if first == "create" else build("tf2.9-gpu")
    if first == "sync":
        owner.change("sync", "-f", folder)
    assert owner.versions["lab"] == "1"
    assert_settled(owner, "-f", folder)
    (user.home / "link").symlink_to(folder)
    assert_settled(owner, "-f", "link")

    (user.home / "plain.txt").write_text("tensorflow==2.9.3")
    assert owner.change("sync", "-f", "plain.txt") == {"lab": ("1", None)}


def test_a_new_python_relinks_noarch_packages_though_an_export_gives_no_dependencies():
    def lock(python, **pure):
        records = [{"name": "python", "version": python}, {"name": "pure", "version": "1", **pure}]
        conda = tuple(CondaPackage(record | {"build": "0"}) for record in records)
        return Lock(platform="linux-64", conda=conda)

    added = difference(lock("3.9.1", depends=["python"]), lock("3.10.1")).added
    assert [package.name for package in added.conda] == ["python", "pure"]


def test_what_only_the_projects_build_reveals_is_installed_and_then_kept(user, build):
    files = source_files("lab", ["tiny"]) | {"requirements.txt": "tensorflow==2.9.3"}
    files["pyproject.toml"] += '[project]\nname = "lab"\ndynamic = ["version", "dependencies"]'
    project = write_project(user.home / "lab", files)
    created, synced = build("-f", project), build("tf2.9-gpu", name="other")
    assert synced.change("sync", "-f", project)["tiny"] == (None, "2.0")
    for owner in (created, synced):
        assert owner.change("sync", "-f", project) == {}
        assert owner.versions["tiny"] == "2.0"


def test_sync_checks_a_projects_imports_as_create_does(user, build):
    files = {"requirements.txt": "tensorflow==2.9.3\ntiny==1.0", "train.py": "import tiny.v1"}
    folder = write_project(user.home / "project", files)
    owner = build("-f", folder)
    assert owner.result("sync", "-f", folder)["project"]["failed"] == []

    (folder / "requirements.txt").write_text("tensorflow==2.9.3\ntiny==2.0")
    result = owner.result("sync", "-f", folder, "-y", status=1)
    assert (result["changed"], result["project"]["failed"]) == (True, ["tiny.v1"])
    assert owner.versions["tiny"] == "2.0"


def test_sync_takes_a_python_and_a_date(user, build):
    (user.home / "requirements.txt").write_text("tensorflow==2.9.3")
    flags = ("-f", "requirements.txt", "--python=3.10", "--as-of=2023-01-01")
    owner = build(*flags)
    assert_settled(owner, *flags)
    said = owner.refusal("sync", "-f", "requirements.txt", "--python=3.13", status=2)
    assert "no wheel for Python 3.13" in said
