"""`create -f FOLDER`, from the plan to the check of the project's imports, on miniature mirrors."""

import io
import os
import pty
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from support.packages import Channel, Index
from support.projects import write_project
from support.server import serve

# A build backend that needs nothing from the index, and that makes a wheel with one file.
BACKEND = """
import os, zipfile
def build(folder, name, version, file, text):
    stem = name + "-" + version
    with zipfile.ZipFile(os.path.join(folder, stem + "-py3-none-any.whl"), "w") as wheel:
        wheel.writestr(file, text)
        info = stem + ".dist-info/"
        fields = f"Name: {name}\\nVersion: {version}"
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\n" + fields)
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr(info + "RECORD", "")
    return stem + "-py3-none-any.whl"
def build_editable(folder, *rest, **options):
    open("backend-ran", "w")
    return build(folder, "lab", "1", "lab.pth", os.getcwd())
def build_wheel(folder, *rest, **options):
    name, version = os.path.basename(open("NAME").read()).split()
    assert name != "unbuildable"
    return build(folder, name, version, name + ".py", "")
"""
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
TENSORFLOW = "tensorflow==2.9.3\n"


def publish_sdist(index, name, version, **replaced):
    metadata = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
    files = {"PKG-INFO": metadata, "pyproject.toml": BUILD_SYSTEM, "backend.py": BACKEND}
    with tarfile.open(path := index.root / name / f"{name}-{version}.tar.gz", "w:gz") as tar:
        for file, text in (files | {"NAME": f"{name} {version}"} | replaced).items():
            member = tarfile.TarInfo(f"{name}-{version}/{file}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    with path.with_name("index.html").open("a") as page:
        page.write(f'<a href="{path.name}" data-upload-time="2020-01-01T00:00:00Z">{path.name}</a>')


@pytest.fixture(scope="module")
def projects_mirror(miniatures, tmp_path_factory):
    root = shutil.copytree(miniatures, tmp_path_factory.mktemp("projects") / "m", symlinks=True)
    index, lab = Index(root / "simple"), Channel(root / "lab")
    for python in ("3.7.9", "3.8.9", "3.9.9", "3.11.9"):  # for plans only
        lab.add("python", python)
    lab.add("pip", "25", depends=["python"])
    for python in ("3.7", "3.8"):
        build = f"cuda112py{python.replace('.', '')}_1"
        lab.add("pytorch", "1.11.0", depends=[f"python {python}.*"], build=build)
    lab.add("torchvision", "0.12.0", depends=["python 3.7.*", "pytorch 1.11.*"])
    index.add("torchvision", "0.12.0", requires=["torch==1.11.0"])
    for version, uploaded in [
        ("2.2.2", "2024-03-27"),
        ("2.3.1", "2024-06-05"),
        ("2.4.1", "2024-09-04"),
    ]:
        index.add("torch", version, uploaded=uploaded)
    index.add("tuner", "0.4", requires=["torch"], uploaded="2024-04-18")
    index.add("lightning", "2", requires=["torch"])
    index.add("kernels", "1", requires=["torch==2.2.2"], uploaded="2024-10-01")
    index.add("models", "4", requires=["splitter<2"])
    index.add("models", "5", requires=["splitter"])
    index.add("splitter", "1", tag="cp39-none-any")
    index.add("splitter", "2")
    for name in ("buildable", "unbuildable"):
        index.add(name, "1", tag="cp37-none-any")
        index.add(name, "2")
        publish_sdist(index, name, "1")
    index.add("setuptools", "81.0", {"pkg_resources/__init__.py": b""})
    index.add("setuptools", "82.0")
    (index.root / "aged").mkdir()
    needs_setuptools = BUILD_SYSTEM.replace("[]", '["setuptools>=81"]')
    old = {"pyproject.toml": needs_setuptools, "backend.py": f"import pkg_resources{BACKEND}"}
    publish_sdist(index, "aged", "1", **old, **{"PKG-INFO": ""})
    index.add("pyyaml", "6", {"yaml/__init__.py": b"def safe_load(): pass"})
    index.add("opencv-python", "4", {"cv2/__init__.py": b""})
    index.add("opencv-python-headless", "4", {"cv2/__init__.py": b""})
    index.add("opencv-python", "3")
    index.add("opencv-python-headless", "3")
    index.add("augmenter", "1", requires=["opencv-python-headless"])
    index.add("augmenter", "2", requires=["opencv-python-headless>=4"])
    index.add("tensorflow", "2.5.3")
    index.add("strangers", "1")
    index.add("crashes", "1", {"crashes/__init__.py": b"import os; os.abort()"})
    with serve(root) as server:
        yield server


@pytest.fixture
def user(user, projects_mirror):
    user.use_mirror(projects_mirror.url)
    return user


@pytest.fixture
def plan(user):
    def run(files, *arguments):
        write_project(user.home / "lab", files)
        report = user.envkit_json("create", "-f", "lab", "--dry-run", *arguments)
        return report | {"versions": {one["name"]: one["version"] for one in report["packages"]}}

    return run


def test_a_project_is_installed_editable_and_what_it_imports_is_checked(user):
    files = {
        "pyproject.toml": f"{BUILD_SYSTEM}[project]\nname = 'lab'\nversion = '1'",
        "backend.py": BACKEND,
        "requirements.txt": f"{TENSORFLOW}opencv-python-headless\nprotobuf==5.29.0\nnowhere\n-e .",
        "lab/__init__.py": "open('code-ran', 'w')\nimport cv2\nfrom yaml import safe_load",
        "tools/plot.py": "import os\nimport strangers",
    }
    folder = write_project(user.home / "lab", files)
    planned = user.envkit("create", "-f", "lab", "--dry-run").stdout
    assert not (folder / "backend-ran").exists()
    assert "only in __init__.py" in planned

    done = user.envkit("create", "-f", "lab", "-p", "env")
    findings, closing = done.stdout.split("\nBuilt ")
    assert "pyyaml is added, as the code imports it" in findings
    assert "lab/tools/plot.py, line 2: import strangers" in findings
    assert "protobuf==5.29.0 -> 3.19.6" in closing
    assert "Left out  nowhere" in closing
    assert "lab is installed, editable; 4 of the 5 modules and names" in closing
    installed = user.pip_versions(user.home / "env")
    assert ({"lab", "pyyaml"} - {*installed}, {"strangers", "opencv-python"} & {*installed}) == (
        set(),
        set(),
    )
    assert not any(user.home.rglob("code-ran"))
    user.run(user.home / "env/bin/python", "-c", "import lab")
    assert f"-e {folder.as_uri()}" in (user.home / "env/etc/envkit/environment.yml").read_text()


def test_a_project_that_cannot_start_is_not_called_built(user):
    files = {
        "requirements.txt": f"{TENSORFLOW}pyyaml",
        "train.py": "import model",
        "model.py": "import crashes\nfrom yaml import safe_load, load_all",
    }
    write_project(user.home / "lab", files)
    report = user.envkit_json("create", "crashes", "-f", "lab", "-p", "env", status=1)
    assert report["project"] == {
        "installed": False,
        "checked": 3,
        "failed": ["crashes", "yaml.load_all"],
    }
    [name] = [one for one in report["findings"] if "load_all" in one["message"]]
    assert (name["code"], name["severity"]) == ("import-failed", "error")
    assert name["evidence"] == "lab/model.py, line 2: from yaml import load_all"


def test_a_project_whose_own_build_fails_keeps_its_environment(user):
    files = {"requirements.txt": TENSORFLOW, "backend.py": "raise SystemExit('no compiler')"}
    write_project(
        user.home / "lab", files | {"pyproject.toml": f"{BUILD_SYSTEM}[project]\nname = 'lab'"}
    )
    said = user.envkit("create", "-f", "lab", "-p", "env", status=1).stdout
    assert "lab could not be built" in said
    assert "lab is not installed" in said
    assert "tensorflow" in user.pip_versions(user.home / "env")


def test_a_framework_that_comes_only_as_a_dependency_is_of_the_pins_time(plan):
    report = plan({"requirements.txt": "tuner==0.4"}, "--python=3.10")
    assert report["frameworks"] == [{"framework": "torch", "version": "2.2.2"}]
    assert "2024-04-18" in report["findings"][0]["message"]


def test_an_open_version_fits_the_other_pins(plan):
    report = plan({"requirements.txt": "torch\nkernels==1"}, "--python=3.10")
    assert (report["versions"]["torch"], report["lost_pins"]) == ("2.2.2", [])


def test_the_python_is_the_one_that_keeps_the_most_pins(plan):
    files = {"requirements.txt": "torch==2.3.1\nmodels==4", "README.md": "`pip install pyyaml`"}
    report = plan(files, "--channel=lab")
    assert (report["versions"]["python"], report["versions"]["models"]) == ("3.9.9", "4")
    assert (report["lost_pins"], report["hinted"]) == ([], {"pyyaml": "lab/README.md"})


def test_a_small_package_is_built_from_source_before_its_pin_moves(plan, user):
    report = plan(
        {"requirements.txt": f"{TENSORFLOW}buildable==1\nunbuildable==1"}, "--python=3.10"
    )
    assert report["versions"]["buildable"] == "1"
    assert report["lost_pins"] == [
        {"name": "unbuildable", "requested": "unbuildable==1", "version": "2"}
    ]
    said = user.envkit("create", "-f", "lab", "--dry-run", "--python=3.10").stderr
    assert "Trying TensorFlow 2.9.3 on Python 3.10" in said
    assert "buildable 1 has no wheel for Python 3.10. Running its setup script" in said


def test_a_setup_script_that_imports_pkg_resources_still_builds(user):
    write_project(user.home / "lab", {"requirements.txt": f"{TENSORFLOW}aged==1"})
    assert user.envkit_json("create", "-f", "lab", "-p", "env")["lost_pins"] == []
    assert user.pip_versions(user.home / "env")["aged"] == "1"


def test_a_lower_limit_dates_a_project_for_its_other_packages_too(plan):
    report = plan({"requirements.txt": "torch>=2.3.1\nlightning"}, "--python=3.10")
    assert report["versions"]["torch"] == "2.3.1"


@pytest.mark.parametrize(("more", "python"), [("", "3.8"), (", torchvision=0.12.0", "3.7")])
def test_a_python_gives_way_to_a_package_that_only_conda_has(plan, more, python):
    files = {"environment.yml": f"dependencies: [python=3.8, pytorch=1.11.0{more}]"}
    report = plan(files, "--gpu=8.6", "--channel=lab")
    assert report["versions"]["python"].startswith(python)
    assert ("torchvision" in report["versions"]) == bool(more)
    assert [pin["name"] for pin in report["lost_pins"]] == ["python"] * bool(more)


def test_a_repository_is_fetched_from_gits_mirror_alone(user, tmp_path):
    project = f"{BUILD_SYSTEM}[project]\nname = 'tool'\nversion = '1'"
    mirror = write_project(user.home / "tool", {"pyproject.toml": project})
    git = ("git", "-C", mirror, "-c", "user.name=Test", "-c", "user.email=test@example.org")
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        user.run(*git, *step)
    address = "https://github.com/example/tool"
    user.run("git", "config", "--global", f"url.{mirror}.insteadOf", address)
    write_project(user.home / "lab", {"requirements.txt": f"{TENSORFLOW}tool @ git+{address}"})
    with serve(tmp_path) as proxy:
        env = {"HTTPS_PROXY": proxy.url, "https_proxy": proxy.url}
        report = user.envkit_json("create", "-f", "lab", "--dry-run", env=env)
    assert "tool" in [package["name"] for package in report["packages"]]
    assert proxy.requests == []


@pytest.mark.parametrize(("augmenter", "headless"), [("1", "3"), ("2", "4")])
def test_packages_that_write_one_module_get_one_version_if_they_can(plan, augmenter, headless):
    requirements = f"{TENSORFLOW}opencv-python==3\naugmenter=={augmenter}"
    report = plan({"requirements.txt": requirements}, "--python=3.10")
    assert (report["versions"]["opencv-python-headless"], report["lost_pins"]) == (headless, [])


def test_a_hint_gives_way_to_a_pin(plan):
    files = {"requirements.txt": f"{TENSORFLOW}splitter==2", "README.md": "`pip install models==4`"}
    versions = plan(files, "--python=3.10")["versions"]
    assert (versions["splitter"], versions["models"]) == ("2", "5")


NEAREST = ["create", "-f", "lab", "--dry-run", "--gpu=9.0"]


def test_yes_takes_the_nearest_release_that_runs(user):
    write_project(user.home / "lab", {"requirements.txt": "tensorflow==2.3.0"})
    assert "gpu-unsupported" in user.envkit(*NEAREST, status=1).stderr
    report = user.envkit_json(*NEAREST, "-y", "--channel=lab")
    assert report["lost_pins"] == [
        {"name": "tensorflow", "requested": "tensorflow==2.3.0", "version": "2.5.3"}
    ]


def test_a_terminal_asks_before_it_takes_the_nearest(user):
    write_project(user.home / "lab", {"requirements.txt": "tensorflow==2.3.0"})
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    command = [sys.executable, "-m", "envkit", *NEAREST]
    done = subprocess.run(command, env=user.env, cwd=user.home, stdin=theirs, stderr=theirs)
    said = os.read(ours, 10000).decode()
    os.close(ours), os.close(theirs)
    assert "Build with TensorFlow 2.5.3 instead? [y/N]" in said
    assert done.returncode == 1


def test_an_editable_repository_is_a_checkout_that_a_teammate_gets_too(user, tmp_path):
    files = {"pyproject.toml": BUILD_SYSTEM, "backend.py": BACKEND, "NAME": "lab 1"}
    files["taming/model.py"] = "size = 1"
    origin = write_project(tmp_path / "origin", files)
    identity = ("-c", "user.name=Lab", "-c", "user.email=lab@example.invalid")
    for step in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        user.run("git", "-C", origin, *identity, *step)
    address = "https://example.invalid/lab"
    user.run("git", "config", "--global", f"url.{origin}.insteadOf", address)
    listed = f"{TENSORFLOW}-e git+{address}#egg=lab"
    write_project(user.home / "app", {"requirements.txt": listed, "main.py": "import taming.model"})
    script = "import taming.model as model; print(model.__file__, end='')"

    assert user.envkit_json("create", "-f", "app", "-p", "env")["project"]["failed"] == []
    file = Path(user.run(user.home / "env/bin/python", "-c", script).stdout)
    assert file.is_relative_to(user.home / "env/share/envkit/src")
    assert user.envkit_json("sync", "-f", "app", "-p", "env")["packages"] == []

    user.envkit("export", "-p", "env", "-o", "shared")
    user.envkit("create", "-f", "shared", "-p", "copy")
    assert "/copy/share/" in user.run(user.home / "copy/bin/python", "-c", script).stdout
    user.envkit("remove", "-y", "-p", "copy")

    file.write_text("size = 2")
    assert "share/envkit/src" in user.envkit("remove", "-y", "-p", "env", status=None).stderr
    assert file.read_text() == "size = 2"
