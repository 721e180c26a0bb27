"""`create --venv`, and the environment's own activate scripts."""

import venv

import pytest
from support.packages import CUDA_11
from support.shells import SHELLS

from envkit._base.files import write_files
from envkit._formats.hooks import hook_files
from envkit._install.layout import build_layout
from envkit._model.environment import Manifest

SCRIPTS = {"sh": "activate", "fish": "activate.fish", "csh": "activate.csh", "ps1": "activate.ps1"}


@pytest.fixture(scope="module")
def built(make_environment, other_environment):
    python = other_environment / "bin/python"
    return make_environment("my venv", "--venv", "--python", python, "--gpu", "9.0")


@pytest.fixture(scope="module")
def standard(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("standard") / "venv"
    venv.create(prefix, symlinks=True)
    (prefix / "lib/libdevice.10.bc").touch()
    (prefix / "bin/Activate.ps1").rename(prefix / "bin/activate.ps1")
    write_files(hook_files(prefix, Manifest()))
    build_layout(prefix)
    return prefix


def test_it_has_the_same_layout_from_wheels_alone(user, built):
    assert not (built / "conda-meta").exists()
    layout = built / "share/envkit/cuda"
    assert {path.name for path in (layout / "lib").iterdir()} >= {*CUDA_11, "libcudnn.so.8"}
    script = "import tensorflow, ctypes, os; ctypes.CDLL('libcudnn.so.8'); os.system('ptxas')"
    assert "11.8" in user.run(built / "bin/python", "-c", script).stdout
    assert "11.8" in user.envkit("run", "-p", built, "ptxas").stdout
    assert "tensorflow==2.9.3" in (built / "etc/envkit/requirements.txt").read_text()
    upgrade = user.run(built / "bin/python", "-m", "pip", "install", "-U", "--dry-run", "pandas")
    assert "Would install pandas-2.3.0" in upgrade.stdout


@pytest.mark.parametrize("maker", ["built", "standard"])
@pytest.mark.parametrize("shell", SHELLS, ids=lambda shell: shell.name)
def test_its_own_scripts_run_the_hooks_and_undo_them(user, request, maker, shell):
    prefix = request.getfixturevalue(maker)
    activate = f"{shell.source} {shell.quote(prefix / 'bin' / SCRIPTS[shell.suffix])}"
    start = 'set prompt = ""' if shell.suffix == "csh" else ""
    env = {"XLA_FLAGS": "--own", "OSTYPE": "linux"}
    before, once, twice, after = shell.states(user, [start, activate, activate, "deactivate"], env)
    assert once["LD_LIBRARY_PATH"] == f"{prefix}/share/envkit/cuda/lib"
    assert once["XLA_FLAGS"] == f"--own --xla_gpu_cuda_data_dir='{prefix}/share/envkit/cuda'"
    assert twice == once
    assert after == before


def test_the_scripts_are_patched_once(standard):
    assert all(path.read_bytes() == text for path, text in hook_files(standard, Manifest()).items())


def test_it_takes_a_python_that_the_machine_has(user, other_environment):
    path = {"PATH": f"{other_environment}/bin:{user.env['PATH']}"}
    done = user.envkit("create", "tf2.9-gpu", "--venv", "-p", "env", env=path)
    assert "Python 3.10" in done.stdout
    assert f". {user.home}/env/bin/activate" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["--python", "3.7"], 1, "leave out `--venv`"),
        (["conda-forge::nccl"], 2, "cannot hold the conda package"),
        (["--engine", "conda"], 2, "does not build virtual"),
    ],
)
def test_what_it_cannot_do(user, arguments, status, said):
    done = user.envkit("create", "tf2.9-gpu", "--venv", "-p", "env", *arguments, status=status)
    assert said in done.stderr
    assert not (user.home / "env").exists()
