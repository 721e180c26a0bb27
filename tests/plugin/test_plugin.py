"""The plugin, in real conda 24.11 and the newest."""

import json
import shutil

import pytest
from support.tools import PLUGIN_HOSTS, fetched


@pytest.fixture(params=PLUGIN_HOSTS.values(), ids=lambda folder: folder.name)
def base(request):
    return fetched(request.param)


@pytest.fixture
def conda(user, base):
    user.env |= {"CONDA_ENVS_DIRS": str(user.home / "envs"), "CONDA_EXE": str(base / "bin/conda")}
    return lambda *arguments, **options: user.run(base / "bin/conda", *arguments, **options)


def test_an_environment_is_built_used_broken_and_mended_within_conda(user, conda, base):
    prefix = user.home / "envs/tf2.9-gpu"
    libraries = prefix / "share/envkit/cuda/lib"
    assert "conda activate tf2.9-gpu" in conda("envkit", "create", "tf2.9-gpu").stdout
    words = ["-n", "--json", "a b"]
    ran = conda("envkit", "run", "-n", "tf2.9-gpu", "--", "printf", "%s\\n", *words)
    assert ran.stdout.splitlines() == words

    installed = conda("install", "-qy", "-n", "tf2.9-gpu", "nccl")
    assert (libraries / "libnccl.so.2").exists()
    assert "envkit" not in installed.stderr

    removed = conda("remove", "-qy", "--json", "--force", "-n", "tf2.9-gpu", "cudnn")
    assert json.loads(removed.stdout)["success"]
    assert "is now broken" in removed.stderr
    assert "libcudnn.so.8" in removed.stderr

    can_fix = "24.11" not in base.name
    report = conda("doctor", "-n", "tf2.9-gpu", *["gpu", "--fix", "-y"] * can_fix).stdout
    assert "[cuda-library-missing]" in report
    assert (libraries / "libcudnn.so.8").exists() == can_fix


def test_errors_and_exit_statuses_are_envkits_own(conda):
    assert "Nearest: tf2.9-gpu" in conda("envkit", "show", "tensorflw2.9", status=2).stderr
    assert "usage: conda envkit" in conda("envkit", "--help").stdout


def test_a_fault_in_envkit_does_not_break_conda(user, conda):
    prefix = user.home / "env"
    for path in ("conda-meta/history", "etc/envkit/layout.py"):
        (prefix / path).parent.mkdir(parents=True)
        (prefix / path).touch()
    assert "envkit: " in conda("install", "-qy", "-p", prefix, "nccl").stderr
    assert (prefix / "lib/libnccl.so.2").exists()
    shutil.rmtree(prefix / "etc")
    assert "envkit" not in conda("remove", "-qy", "-p", prefix, "nccl").stderr


def test_loading_it_imports_nothing_more(user, base):
    script = """
import sys, conda.plugins.types
before = set(sys.modules)
from envkit import _plugin
[*_plugin.conda_subcommands(), *_plugin.conda_health_checks(), *_plugin.conda_post_commands()]
print(*set(sys.modules) - before)
"""
    loaded = set(user.run(base / "bin/python", "-c", script).stdout.split())
    assert {name for name in loaded if not name.startswith("conda")} == {"envkit", "envkit._plugin"}
