"""The real thing: conda-forge's CUDA and TensorFlow's wheel, under the simulated driver."""

import json
import shutil

import pytest
from support.probe import assert_compiled_within
from support.tools import tool
from support.user import PROBE, User, conda_versions, simulated

pytestmark = pytest.mark.gpu_stack
NAME = "tf2.9-gpu"
OFF = {"ENVKIT_DISABLE": "1"}
RUN_CELL = """
import sys, jupyter_client
with jupyter_client.run_kernel(kernel_name="env") as kernel:
    kernel.execute_interactive(sys.argv[1])
"""


@pytest.fixture(scope="module")
def owner(real_root, real_cache):
    user = User(real_root / "owner", real_cache).with_conda()
    user.envkit("create", NAME, "pandas", "scikit-learn<1.3", "transformers<5", "--no-verify")
    yield user
    shutil.rmtree(user.home)


@pytest.fixture
def prefix(owner):
    return owner.home / "envs" / NAME


def test_without_hooks_and_shim_the_libraries_are_not_found(owner, prefix):
    done = owner.activated(NAME, "python", PROBE, "--verbose", under=simulated(), env=OFF, status=1)
    assert "Could not load dynamic library 'libcudart.so.11.0'" in done.stderr
    assert json.loads(done.stdout)["gpus"] == 0


def test_with_the_usual_half_fix_libdevice_is_not_found(owner, prefix):
    env = OFF | {"LD_LIBRARY_PATH": str(prefix / "lib")}
    done = owner.run(*simulated(), prefix / "bin/python", PROBE, "--verbose", env=env, status=1)
    assert "libdevice not found at ./libdevice.10.bc" in done.stderr


@pytest.mark.parametrize("by", ["conda", "micromamba"])
def test_activation_alone_rebuilds_the_layout_and_makes_it_work(owner, prefix, by):
    shutil.rmtree(prefix / "share/envkit")
    # With the shim off, so that only the hooks can take the credit.
    command = ("env", "ENVKIT_DISABLE=1", "python", PROBE)
    target = NAME if by == "conda" else prefix
    assert_compiled_within(prefix, owner.activated(target, *command, by=by, under=simulated()))


def test_plain_python_with_no_activation(owner, prefix):
    assert_compiled_within(prefix, owner.run(*simulated(), prefix / "bin/python", PROBE))


def test_plain_python_that_imports_transformers_first(owner, prefix):
    """transformers looks for PyTorch, which is not there, before TensorFlow is imported."""
    script = f"import runpy, transformers; runpy.run_path({str(PROBE)!r}, run_name='__main__')"
    assert_compiled_within(prefix, owner.run(*simulated(), prefix / "bin/python", "-c", script))


def test_a_jupyter_kernel(real_tensorflow):
    user, prefix = real_tensorflow.user, real_tensorflow.prefix
    cell = f"%run -e {str(PROBE)!r}"
    done = user.run(*simulated(), prefix / "bin/python", "-c", RUN_CELL, cell)
    assert_compiled_within(prefix, done)


def test_system_programs_still_work(owner, prefix):
    assert "OpenSSH" in owner.activated(NAME, "/usr/bin/ssh", "-V").stderr
    owner.activated(NAME, "/usr/bin/git", "init", "-q", "repository")
    loaded = owner.activated(NAME, "ldd", "/usr/bin/ssh", "/usr/bin/git").stdout
    assert "libcrypto" in loaded
    assert str(prefix) not in loaded


def test_extras_and_later_installs_leave_tensorflow_working(owner, prefix):
    owner.activated(NAME, "pip", "install", "-U", "pandas", "numpy")
    owner.conda("install", "-qy", "-n", NAME, "pandas")
    script = (
        "import numpy, pandas, sklearn, tensorflow; print(numpy.__version__, sklearn.__version__)"
    )
    numpy, sklearn = owner.activated(NAME, "python", "-c", script).stdout.split()
    assert (numpy[:2], sklearn[:4]) == ("1.", "1.2.")


@pytest.mark.slow
def test_an_archive_with_no_network_and_without_the_original(owner, prefix, real_user):
    archive, copy = real_user.home / "env.tar.gz", real_user.home / "unpacked here"
    owner.envkit("pack", "-n", NAME, "-o", archive)
    copy.mkdir()
    real_user.run("tar", "-xf", archive, "-C", copy)
    hidden = ("--tmpfs", owner.home, "--tmpfs", owner.env["ENVKIT_CACHE_DIR"])
    alone = (tool("bwrap"), "--unshare-net", "--dev-bind", "/", "/", *hidden)
    assert_compiled_within(copy, real_user.run(*alone, *simulated(), copy / "bin/python", PROBE))
    real_user.run(*alone, copy / "bin/python", copy / "etc/envkit/relocate.py")
    assert str(copy) in real_user.run(*alone, copy / "bin/pip", "--version").stdout
    activated = ("bash", "-c", '. "$0/bin/activate" && ENVKIT_DISABLE=1 python "$1"', copy, PROBE)
    assert_compiled_within(copy, real_user.run(*alone, *simulated(), *activated))


@pytest.mark.slow
def test_moving_to_another_release_and_python_and_back_by_sync(real_user):
    prefix = real_user.home / "env"
    real_user.envkit("create", NAME, "pandas", "-p", prefix, "--no-verify")
    real_user.envkit("export", "-p", prefix, "-o", "export")
    before = conda_versions(prefix), real_user.pip_versions(prefix)
    real_user.run(prefix / "bin/pip", "install", "tomli-w==1.0.0")
    script = "import pandas, tomli_w, sys, tensorflow as t; print(t.__version__, sys.version[:4])"
    for change, versions in [
        (("update", "tf2.10-gpu"), ["2.10.1", "3.10"]),
        (("update", "--python=3.9"), ["2.10.1", "3.9."]),
        (("sync", "-f", "export"), ["2.9.3", "3.10"]),
    ]:
        real_user.envkit(*change, "-yp", prefix)
        assert real_user.run(prefix / "bin/python", "-c", script).stdout.split() == versions
        assert_compiled_within(prefix, real_user.run(*simulated(), prefix / "bin/python", PROBE))
    real_user.envkit("uninstall", "-yp", prefix, "tomli-w")
    assert (conda_versions(prefix), real_user.pip_versions(prefix)) == before


@pytest.mark.slow
@pytest.mark.parametrize("by", ["conda", "envkit"])
def test_a_teammate_gets_the_same_working_environment(owner, prefix, real_user, by):
    owner.envkit("export", "-n", NAME, "-o", real_user.home / "export")
    copy = real_user.home / "copy"
    if by == "conda":
        real_user.conda("env", "create", "-q", "-f", "export/environment.yml", "-p", copy)
    else:
        real_user.envkit("create", "-f", "export", "-p", copy)
    assert conda_versions(copy) == conda_versions(prefix)
    wheels = real_user.pip_versions(copy)
    assert bool(wheels.pop("conda-envkit-hooks", None)) == (by == "conda")
    assert wheels == owner.pip_versions(prefix)
    command = ("env", "ENVKIT_DISABLE=1", "python", PROBE)
    assert_compiled_within(copy, real_user.activated(copy, *command, under=simulated()))


@pytest.mark.slow
def test_a_renamed_environment_works_without_the_old_one(owner, prefix):
    """Last, as it takes the environment away."""
    owner.conda("rename", "-y", "-n", NAME, "renamed")
    assert not prefix.exists()
    renamed = prefix.with_name("renamed")
    assert_compiled_within(renamed, owner.activated("renamed", "python", PROBE, under=simulated()))
    assert f"{prefix}/" not in (renamed / "pip.conf").read_text()
