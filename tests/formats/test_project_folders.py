"""Reading a whole folder: each kind of file, how they combine, and the code's imports."""

import codecs
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging.version import Version
from support.projects import write_project

from envkit._base.errors import UsageError
from envkit._formats.project.read import read_project

SETUP_PY = """
    import setuptools
    open("was-run", "w")
    BASE = ["torch>=2.1"]
    BASE += ["six"]
    BASE.append("tqdm  # bars")
    if __name__ == "__main__":
        OPTIONS = dict(name="lab", install_requires=BASE + ["rich"], python_requires=">=3.9")
        setuptools.setup(extras_require={"dev": ["black"], "cuda": ["cupy"]}, **OPTIONS)
"""
SETUP_CFG = """
    [metadata]
    name = lab
    [options]
    python_requires = >=3.8
    install_requires =
        jax==0.4.30
        chex; python_version >= "3.9"
"""
PIPFILE = """
    [[source]]
    name = "pypi"
    url = "https://example.invalid/simple"
    [requires]
    python_version = "3.8"
    [packages]
    torch = "*"
    Pillow = {version = ">=8", extras = ["xmp"]}
    lab = {git = "https://example.invalid/lab", ref = "v1"}
    [dev-packages]
    black = "*"
"""
PIPFILE_LOCK = json.dumps(
    {
        "default": {
            "torch": {"version": "==1.13.1"},
            "lab": {"git": "https://example.invalid/lab"},
        },
        "develop": {"black": {}},
    },
    indent=2,
)
POETRY_LOCK = """
    [[package]]
    name = "torch"
    version = "2.1.2"
    groups = ["main"]
    [[package]]
    name = "black"
    version = "24.1"
    groups = ["dev"]
"""
UV_LOCK = """
    [[package]]
    name = "lab"
    source = { editable = "." }
    dependencies = [{ name = "torch" }]
    [[package]]
    name = "torch"
    version = "2.7.0"
    source = { registry = "https://example.invalid/simple" }
    [[package]]
    name = "sympy"
    version = "1.14.0"
    source = { registry = "https://example.invalid/simple" }
"""
DOCKERFILE = r"""
    ARG TORCH=2.1.2
    FROM docker.io/pytorch/pytorch:${TORCH}-cuda12.1-cudnn8-devel AS base
    RUN apt-get install -y git && \
        # The comment does not end the command.
        python -m pip install --no-cache-dir -U pip "einops>=0.7" \
        -i https://example.invalid/simple timm==0.9.2 > /dev/null
    RUN conda install -y -c lab python=3.10 ffmpeg
"""
README = """
    # Lab

    You can pip install it, or use conda if you like.

    ## Installation

    ```bash
    # Not a heading.
    $ conda create -n lab python=3.9
    $ pip install torch==2.1.0+rocm5.6
    $ pip install torch==2.1.2 numpy  # or newer
    $ pip install -e . -r more.txt git+https://example.invalid/x.git lab your_package
    ```

    Then run `pip install 'tqdm<5'`.

    ## Demo

        pip install gradio
"""


@pytest.fixture
def read(tmp_path):
    return lambda files: read_project(str(write_project(tmp_path / "lab", files)))


def listed(project):
    return [f"{'~' * entry.is_constraint}{entry}" for entry in project.entries]


KINDS = [
    ({"setup.py": SETUP_PY}, ["python", "torch>=2.1", "six", "tqdm", "rich", "cupy"]),
    ({"setup.cfg": SETUP_CFG}, ["python", "jax==0.4.30", "chex"]),
    (
        {"Pipfile": PIPFILE},
        ["python", "torch", "pillow[xmp]>=8", "lab @ git+https://example.invalid/lab@v1"],
    ),
    ({"Pipfile.lock": PIPFILE_LOCK}, ["torch==1.13.1", "lab @ git+https://example.invalid/lab"]),
    ({"poetry.lock": POETRY_LOCK}, ["torch==2.1.2", "~black==24.1"]),
    ({"uv.lock": UV_LOCK}, ["~torch==2.7.0", "~sympy==1.14.0", "torch"]),
    ({".python-version": "3.10.4\n"}, ["python 3.10.*"]),
    ({"Dockerfile": DOCKERFILE}, ["torch==2.1.2", "einops>=0.7", "timm==0.9.2", "ffmpeg"]),
    ({"README.md": README}, ["torch==2.1.2", "numpy", "tqdm<5"]),
    (
        {"scripts/install.sh": 'V=2.2.0\necho "pip install x"\npip3 install torch==$V'},
        ["torch==2.2.0"],
    ),
    (
        {"requirements/runtime.txt": "six", "requirements/docs.txt": "sphinx"},
        ["six"],
    ),
    (
        {"setup.py": "setup(install_requires=read('deps/a.txt'))", "deps/a.txt": "torch"},
        ["torch"],
    ),
]


@pytest.mark.parametrize(("files", "meant"), KINDS, ids=lambda value: next(iter(value)))
def test_each_kind_of_file_however_it_was_saved(read, tmp_path, monkeypatch, files, meant):
    monkeypatch.chdir(tmp_path)
    assert listed(read(files)) == meant
    paths = [tmp_path / "lab" / name for name in files]
    texts = [path.read_text().replace("\n", "\r\n") for path in paths]
    for mark, encoding in ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")):
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(mark + text.encode(encoding))
        assert listed(read({})) == meant
    assert not any(tmp_path.rglob("was-run"))


def test_a_dockerfile_or_a_readme_only_suggests_its_python_and_cuda(read):
    project = read({"Dockerfile": DOCKERFILE, "README.md": README})
    assert (project.suggested_python, project.suggested_cuda) == (Version("3.10"), Version("12.1"))
    assert not any(entry.key in ("python", "cudatoolkit") for entry in project.entries)


@pytest.mark.parametrize(
    ("image", "meant"),
    [
        ("tensorflow/tensorflow:1.14.0-gpu-py3", ["tensorflow-gpu==1.14.0"]),
        ("tensorflow/tensorflow:latest-gpu", ["tensorflow"]),
        ("--platform=linux/amd64 pytorch/pytorch:1.4-cuda10.1-cudnn7-runtime", ["torch==1.4.*"]),
        ("nvcr.io/nvidia/tensorflow:20.06-tf1-py3", ["tensorflow-gpu==1.15.*"]),
        ("nvcr.io/nvidia/pytorch:21.08-py3", ["torch==1.10.*"]),
        ("nvcr.io/nvidia/pytorch:23.01-py3", ["torch==2.0.*"]),
        ("nvcr.io/nvidia/tensorflow:23.10-tf2-py3", ["tensorflow==2.13.*"]),
        ("nvcr.io/nvidia/pytorch:39.01-py3", ["torch"]),
        ("nvidia/cuda:11.3.1-devel-ubuntu20.04", []),
    ],
)
def test_base_images(read, image, meant):
    assert listed(read({"Dockerfile": f"FROM {image}"})) == meant


def test_the_most_exact_file_decides_each_package(read):
    project = read(
        {
            "environment.yml": "dependencies: [pytorch=2.1.2, scipy=1.9]",
            "requirements.txt": "torch\nscipy>=1.11\nnumpy==1.26.1\ntimm\nrich>=12",
            "pyproject.toml": '[project]\ndependencies = ["numpy<2", "rich[jupyter]<14", "six"]',
            "README.md": "    pip install timm==0.9.2 numpy==1.20 einops",
        }
    )
    assert sorted(listed(project)) == [
        "einops",
        "numpy==1.26.1",
        "pytorch 2.1.2.*",
        "rich[jupyter]>=12",
        "scipy 1.9.*",
        "six",
        "timm",
        "~rich[jupyter]<14",
        "~timm==0.9.2",
    ]
    disagreement, with_a_hint = project.findings
    assert "environment.yml is followed" in disagreement.message
    assert disagreement.evidence.endswith("line 2: scipy>=1.11")
    assert "requirements.txt is followed" in with_a_hint.message
    assert with_a_hint.evidence.endswith("README.md, line 1: numpy==1.20")


def test_a_lock_pins_what_the_manifest_asks_for_unless_it_is_stale(read):
    manifest = '[tool.poetry.dependencies]\ntorch = "^2.0"\nblack = "^25"'
    files = {"poetry.lock": POETRY_LOCK, "README.md": "`pip install torch==2.0.0`"}
    project = read(files | {"pyproject.toml": manifest})
    assert listed(project) == ["~torch==2.1.2", "torch<3,>=2.0", "black<26,>=25"]


def test_a_faulty_file_matters_only_if_the_framework_depends_on_it(read):
    with pytest.raises(UsageError, match=r"setup\.py, line 1"):
        read({"setup.py": "print 'old'"})
    project = read({"requirements.txt": "torch==2.1.2"})
    assert listed(project) == ["torch==2.1.2"]
    assert "setup.py is not used" in project.findings[0].message


def test_a_project_one_or_two_folders_down(read, tmp_path):
    files = {
        "README.md": "# Lab",
        "docs/requirements.txt": "sphinx",
        "tools/requirements.txt": "six",
    }
    files |= {"code/model/requirements.txt": "torch", "code/model/train.py": "import yaml"}
    project = read(files)
    assert project.files == (tmp_path / "lab/code/model/requirements.txt",)
    assert [statement.module for statement in project.code.imports] == ["yaml"]

    with pytest.raises(UsageError, match="holds 2 projects") as raised:
        read({"old one/environment.yml": "dependencies: [tensorflow]"})
    assert f"envkit create -f '{tmp_path}/lab/old one'" in raised.value.next_step
    assert f"envkit create -f {tmp_path}/lab/code/model" in raised.value.next_step


def test_a_folder_with_nothing_to_go_by(read):
    with pytest.raises(UsageError, match="has no file that lists packages"):
        read({"README.md": "# Notes", "plot.py": "import os"})


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"setup.py": "from setuptools import setup\nsetup(name='My_Lab')"}, "my-lab"),
        ({"pyproject.toml": "[build-system]\n[project]\nname = 'x'"}, "x"),
        ({"pyproject.toml": "[project]\nname = 'x'", "src/x/__init__.py": ""}, "x"),
        ({"pyproject.toml": "[project]\nname = 'x'"}, None),
        ({"pyproject.toml": "[build-system]\n[tool.poetry]\nname = 'x'"}, None),
        ({"pyproject.toml": "[project]\nname = 'x'\n[tool.uv]\npackage = false", "x.py": ""}, None),
        ({"setup.py": "print('downloads the data')", "setup.cfg": "[flake8]"}, None),
    ],
)
def test_whether_the_project_is_itself_a_package(read, files, name):
    packages = read({"requirements.txt": "torch", **files}).packages
    assert [package.name for package in packages] == ([name] if name else [])


def test_a_submodule_that_is_not_checked_out(read, tmp_path):
    modules = '[submodule "a"]\n\tpath = ops/a\n\turl = x\n[submodule "b"]\n\tpath = ops/b\n'
    (tmp_path / "lab/ops/a").mkdir(parents=True)
    project = read({"requirements.txt": "torch\n./ops/a", ".gitmodules": modules, "ops/b/x": ""})
    [finding] = project.findings
    assert finding.message.endswith("not checked out: ops/a.")
    assert finding.fix == f"git -C {tmp_path}/lab submodule update --init --recursive"
    assert project.absent == {(tmp_path / "lab/ops/a").as_uri()}


def test_only_unconditional_imports_of_other_projects_count(read):
    train = """
        from __future__ import annotations
        import os.path, helpers
        from lab.model import Net
        from sklearn.metrics import f1_score as score
        try:
            import apex
        except ImportError:
            import fallback
        if os.name == "nt":
            import winreg
        def later():
            import wandb
    """
    files = {"requirements.txt": "torch", "train.py": train, "tools/helpers.py": "import cv2"}
    files |= {"lab/__init__.py": "", "lab/model.py": "from . import yaml\nimport yaml"}
    files |= {"lab/yaml.py": "", "tests/test_a.py": "import pytest", "old.py": "print 'x'"}
    files |= {"baseline/requirements.txt": "", "baseline/run.py": "import open3d"}
    found = read(files).code
    rows = [(str(one), one.place.line, one.place.path in found.central) for one in found.imports]
    assert rows == [
        ("import os.path", 2, True),
        ("from sklearn.metrics import f1_score", 4, True),
        ("import yaml", 2, True),
        ("import cv2", 1, False),
    ]
    assert [path.name for path in found.unparsed] == ["old.py"]


WORDS = st.sampled_from(
    [
        *("pip", "conda", "install", "torch", "--pre", "-e", "-i", ".", "$(id)", "`id`", ";", "&&"),
        *("|", "'", '"', "\\", "=", "==", "1.0", "@", "#", "FROM", "\n", "```", "a/b", "x:1", "é"),
        *("https://example.invalid/x.whl", "--index-url=x"),
    ]
)


@pytest.mark.parametrize("line", ["from google.colab import files", "from google import colab"])
def test_a_script_for_colab_is_not_what_the_project_starts_from(read, line):
    found = read({"requirements.txt": "torch", "train.py": "", "helpers.py": line}).code
    assert [file.name for file in found.central] == ["train.py"]


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(["README.md", "Dockerfile", "install.sh"]), st.lists(WORDS, max_size=12))
def test_commands_yield_only_names_and_versions(tmp_path, name, words):
    (tmp_path / name).write_text(f"pip install six\npip install {' '.join(words)}", "utf-8")
    project = read_project(str(tmp_path / name))
    assert project.entries[0].name == "six"
    assert {setting.kind for setting in project.settings} <= {"needless", "unusable"}
    for entry in project.entries:
        assert (entry.url, entry.channel) == ("", "")
        assert entry.name.replace("-", "").replace(".", "").isalnum()


def subpackages(*requirements):
    return {
        f"{name}/{file}": text
        for name, needs in zip(("engine", "vision"), requirements, strict=True)
        for file, text in {
            "setup.py": f"from setuptools import setup\n"
            f"setup(name={name!r}, install_requires={needs})",
            f"{name}/__init__.py": "",
        }.items()
    }


def test_packages_in_subfolders_are_all_taken_where_they_agree(read):
    project = read(subpackages(["torch>=2"], ["torch<2.5", "engine", "six"]))
    assert [package.name for package in project.packages] == ["engine", "vision"]
    assert {entry.key for entry in project.entries} == {"torch", "six"}


def test_packages_in_subfolders_that_disagree_are_left_to_the_user(read):
    with pytest.raises(UsageError, match="vision"):
        read(subpackages(["torch==1.13.1"], ["torch==2.4.1"]))


def test_a_pyproject_that_is_nested_too_deeply_is_passed_over(tmp_path):
    files = {"requirements.txt": "torch", "pyproject.toml": f"a = {'[' * 5000}{']' * 5000}"}
    project = read_project(str(write_project(tmp_path, files)))
    assert [entry.name for entry in project.entries] == ["torch"]
    assert project.findings[0].message.startswith("pyproject.toml is not used.")
