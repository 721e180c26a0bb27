"""envkit does the same job when it is installed away from its checkout."""

import shutil
import subprocess
import sys

import pytest
from support.tools import ROOT, tool

import envkit


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed."""
    copy = tmp_path_factory.mktemp("source") / "envkit"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.invalid"]
    for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "All"]):
        subprocess.run([tool("git"), *step], cwd=copy, check=True)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_from(user, repository, source):
    def python(*arguments):
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)

    target = f"git+{repository.as_uri()}"
    if source == "wheel":
        python(
            "-m", "build", "--installer=uv", "--outdir", user.home / "dist", repository
        )  # by way of the sdist
        [target] = (user.home / "dist").glob("*.whl")
    python("-m", "venv", "--without-pip", user.home / "tool")
    python("-m", "uv", "pip", "install", "--python", user.home / "tool/bin/python", target)

    command = user.home / "tool/bin/envkit"
    user.run(command, "create", "tf2.9-gpu")
    done = user.run(command, "run", "-n", "tf2.9-gpu", "--", "printenv", "XLA_FLAGS")
    assert done.stdout.startswith("--xla_gpu_cuda_data_dir=")


def test_public_interface(capsys):
    assert envkit.__all__ == ["__version__", "main"]
    assert envkit.main(["--version"]) == 0
    assert capsys.readouterr().out == f"envkit {envkit.__version__}\n"
    assert envkit.main(["nonesuch"]) == 2


@pytest.mark.parametrize("words", [["list"], ["show", "tf2.9-gpu"]])
def test_looking_at_recipes_imports_no_spec_and_no_engine(user, words):
    loaded = user.modules_loaded_by(*words)
    assert "envkit._plan.select" in loaded
    assert not loaded & {"envkit._model.spec", "envkit._solve.solver"}


def test_help_imports_no_dependency(user):
    loaded = user.modules_loaded_by("--help")
    assert not loaded & {"rich", "ruamel.yaml", "packaging", "rattler", "requests", "pynvml"}
