"""`check`: what a project needs and what is wrong with it."""

import json

import pytest
from packaging.version import Version
from support.tools import ROOT

from envkit._formats.project.read import read_project
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Gpu, Machine
from envkit._model.spec import Spec
from envkit._model.stack import StackRequest
from envkit._plan.project.review import review

CASES = ROOT / "tests/cases"
LABELS = json.loads((CASES / "projects.json").read_text())  # model-labelled


def reviewed(path, gpu=None, platform="linux-64", **wishes):
    machine = Machine(platform=platform, gpus=(Gpu(Version(gpu)),) if gpu else ())
    return review(bundled_catalog(), Spec(project=read_project(str(path)), **wishes), machine)


@pytest.fixture
def check(tmp_path):
    def run(lines, name="requirements.txt", **options):
        (tmp_path / name).write_text(lines.replace(" / ", "\n"))
        return reviewed(tmp_path / name, **options)

    return run


def faults(result):
    return [each.code for each in result.findings if each.severity != "info"]


def kept(result):
    return [str(entry) for entry in result.entries]


def text(value):
    return value and str(value)


@pytest.mark.parametrize("label", LABELS, ids=lambda label: label["file"])
def test_samples(label):
    # That label leaves out what TensorFlow 2.21's wheel says of itself.
    cuda = "12.5" if label["version"] == "2.21" else label["cuda"]
    # Where a file names no CUDA, that of the release's usual build is reported.
    cuda = cuda or {"0.4": "12.3", "1.12": "10.2"}.get(label["version"])
    for path in (CASES / label["file"], (CASES / label["file"]).parent):
        result = reviewed(path)
        found = (None, None) if result.is_open else (text(result.version), text(result.cuda))
        assert (result.framework, *found) == (label["framework"], label["version"], cuda)


@pytest.mark.parametrize(
    ("sample", "gpu", "codes"),
    [
        ("02", None, {"cuda-mismatch"}),
        ("04", None, {"cuda-mismatch", "numpy-too-new", "dependency-too-new", "pin-conflict"}),
        ("04", "8.9", {"gpu-unsupported"}),
        ("06", None, {"cpu-only-build", "numpy-too-new"}),
        ("07", None, {"cpu-only-build"}),
        ("12", None, {"cpu-only-build"}),
        ("13", None, {"version-ambiguous"}),
        ("14", None, {"version-ambiguous"}),
        ("20", "8.6", {"gpu-unsupported"}),
    ],
)
def test_faults_of_the_samples(sample, gpu, codes):
    assert codes <= set(faults(reviewed(CASES / "projects" / sample, gpu)))


def test_a_package_that_compiles_is_kept_and_brings_compilers():
    result = reviewed(CASES / "projects/23", None)
    assert "flash-attn" in {entry.key for entry in result.entries}
    assert any("needs compilers, as flash-attn" in each.message for each in result.findings)


@pytest.mark.parametrize(
    ("lines", "recipe"),
    [
        ("tensorflow==2.9.1", "tf2.9.1-gpu"),
        ("tensorflow==2.9", "tf2.9.0-gpu"),
        ("tensorflow=2.9", "tf2.9.3-gpu"),
        ("tensorflow~=2.4.0", "tf2.4.4-gpu"),
        ("tensorflow-gpu>=1.13,<2", "tf1.15.5-gpu"),
        ("tensorflow-gpu==1.12.*", "tf1.12.0-gpu"),
        ("tensorflow-gpu==1.15.1", "tf1.15.2-gpu"),
        ("tensorflow==2.6.0rc1", "tf2.6.0-gpu"),
        ("tensorflow==2.4.0 / tensorflow-gpu==2.4.1", "tf2.4.1-gpu"),
        ("tensorflow=2.5 / python=3.6", "tf2.5.2-gpu"),
        ("https://example.invalid/tensorflow_gpu-2.2.0-cp37-cp37m-win_amd64.whl", "tf2.2.0-gpu"),
        ("tensorflow-macos==2.9.2; sys_platform=='darwin' / tensorflow==2.8.0", "tf2.8.0-gpu"),
        (
            "tensorflow==2.4.0; python_version<'3.9' / tensorflow==2.9.0; python_version>='3.9'",
            "tf2.9.0-gpu",
        ),
        ("tensorflow / torch==2.1.2", "torch2.1.2-gpu"),
        ("tensorflow-cpu==2.17.0 / jax[cuda12]==0.4.30 / jaxlib==0.4.30", "jax0.4.30-gpu"),
    ],
)
def test_the_release_that_is_meant(check, lines, recipe):
    assert check(lines).stack.recipe.name == recipe


@pytest.mark.parametrize(
    ("lines", "code", "way_out"),
    [
        ("# nothing yet", "framework-missing", "tf-gpu"),
        ("tensorflow==2.3.0 / tensorflow-gpu==2.2.0", "version-ambiguous", "tf2.3-gpu"),
        ("torch==0.4.1", "package-unavailable", "torch1.0-gpu"),
        ("jax<=0.2.21", "package-unavailable", "jax0.4-gpu"),
    ],
)
def test_an_undecided_project_names_a_command_that_decides_it(check, lines, code, way_out):
    first = check(lines).findings[0]
    assert (first.code, first.severity) == (code, "error")
    assert f"envkit create {way_out} -f " in first.fix
    assert not check(lines, recipe=way_out).obstacles


def test_a_release_that_cannot_use_the_gpu(check):
    first = check("tensorflow-gpu==1.15.2 / h5py==3.1", gpu="8.6").findings[0]
    assert first.code == "gpu-unsupported"
    assert "envkit create tf2.4-gpu -f " in first.fix


def test_a_recipe_overrides_the_release_but_keeps_its_own_patch(check):
    assert check("tensorflow==2.4.1", recipe="tf2.4-gpu").stack.recipe.name == "tf2.4.1-gpu"
    result = check("tensorflow-gpu==1.15.2", recipe="tf2.4-gpu")
    porting, replaced = result.findings[:2]
    assert "may need porting to run on TensorFlow 2.4.4" in porting.message
    assert "TensorFlow 2.4.4 replaces the pinned version" in replaced.message


def test_the_nearest_jax_on_the_index_is_one_that_can_be_installed(check):
    on_the_index = StackRequest(vendor_indexes=False)
    result = check("jax==0.4.13", gpu="7.5", recipe="jax0.4-gpu", stack=on_the_index)
    assert result.stack.recipe.name == "jax0.4.23-gpu"


@pytest.mark.parametrize(
    ("lines", "gpu", "codes", "left"),
    [
        ("numpy=1.22.4", None, [], ["numpy 1.22.4.*"]),
        ("numpy>=2", None, ["numpy-too-new"], ["numpy"]),
        ("protobuf=4.21", None, ["protobuf-too-new"], ["protobuf"]),
        ("python=3.11", None, ["python-too-new"], []),
        ("python=3.9.7", None, [], ["python 3.9.7.*"]),
        ("cudatoolkit=11.3 / cudnn=8.2", "8.6", [], ["cudatoolkit 11.3.*", "cudnn 8.2.*"]),
        ("cudatoolkit=11.3 / cudnn=8.2", "9.0", ["gpu-unsupported"], []),
        ("cudatoolkit=11.0 / cudnn=7.6", None, ["cuda-mismatch", "cudnn-mismatch"], []),
        ("pywin32=300 / appnope / conda-envkit-hooks=1=pypi_0", None, [], []),
        ("scipy=1.7.1=h0_0 / scipy=1.8.0=pypi_0", None, ["pin-conflict"], ["scipy==1.8.0"]),
        ("graphviz / python-graphviz", None, [], ["graphviz", "python-graphviz"]),
        ("matplotlib=3.3 / matplotlib-base=3.3", None, [], ["matplotlib 3.3.*"]),
        ("zlib=1.2 / librosa", None, [], ["zlib 1.2.*", "librosa"]),
        ("zlib=1.2.11=h7b_3 / librosa=0.9=py_0", None, [], ["librosa 0.9.* py_0"]),
    ],
)
def test_what_becomes_of_other_pins(check, lines, gpu, codes, left):
    result = check(f"tensorflow=2.9.3 / {lines}", gpu=gpu)
    assert (faults(result), kept(result)) == (codes, left)


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("six @ file:///tmp/build/80754af9/six_1605205327372/work", ["six"]),
        ("six @ file:///C:/w/six-1.15.0-py2.py3-none-any.whl", ["six==1.15.0"]),
        ("mylib @ file:///home/nobody/mylib", []),
        ("-e ../gone", []),
        ("git+https://${TOKEN}@example.invalid/a.git", []),
        ("https://example.invalid/lxml-4.5.0-cp37-cp37m-win_amd64.whl", ["lxml==4.5.0"]),
        ("sklearn==0.0", ["scikit-learn"]),
        ("conda-envkit-hooks==1.0+abc", []),
        ("./conda_envkit_hooks-1.0+abc-py3-none-any.whl", []),
        ("conda-envkit-hooks @ file:///a/conda_envkit_hooks-1-py3-none-any.whl#sha256=0", []),
    ],
)
def test_each_change_to_a_pip_line_is_reported(check, line, left):
    result = check(f"tensorflow==2.9.3 / {line}")
    assert kept(result) == left
    assert any("line 2: " in each.evidence for each in result.findings)


def test_an_editable_repository_stays_editable(check):
    result = check("tensorflow==2.9.3 / -e git+git@example.invalid:a/b.git@v1#egg=B")
    assert kept(result) == ["-e git+ssh://git@example.invalid/a/b.git@v1"]


def test_systems_are_foreign_only_to_the_target(check):
    lines = "tensorflow=2.9.3 / pywin32=300 / readline=8"
    assert kept(check(lines, platform="win-64")) == ["pywin32 300.*"]
    assert faults(check("tensorflow==2.12.0", platform="win-64")) == ["windows-gpu-unsupported"]


def test_the_command(user, mirror):
    asked, file = len(mirror.requests), user.home / "requirements.txt"
    file.write_text("-i https://me:secret@example.invalid/simple\ntensorflow==2.9.1\n")
    before = sorted(user.home.rglob("*"))
    report = user.envkit_json("check", file)
    assert "secret" not in json.dumps(report.pop("findings"))
    assert report == {
        "framework": "tensorflow",
        "version": "2.9",
        "cuda": "11.2",
        "recipe": "tf2.9.1-gpu",
        "files": [str(file)],
        "frameworks": [{"framework": "tensorflow", "version": "2.9.1"}],
    }
    said = user.envkit("check", CASES / "projects/04", status=1).stdout
    assert "environment.yml, line 10: numpy=1.20.2=py37h2d18471_0" in said
    assert "needs TensorFlow 1.15 and CUDA 10.0" in said
    file.write_text("tensorflow==2.9.1\nnumpy >>> 1\n")
    assert "requirements.txt, line 2: " in user.envkit("check", file, status=2).stderr
    assert (sorted(user.home.rglob("*")), len(mirror.requests)) == (before, asked)
