"""The layout script and the start-up shim, on the environment's own Python."""

import json
import os
import shutil

import pytest
from support.packages import CUDA_11, shared_library

REPORT = """
import json, os, sys
before = dict(os.environ)
import {}
maps = open("/proc/self/maps")
mapped = sorted({{line.split("/")[-1].strip() for line in maps if "libcu" in line}})
print(json.dumps([before, dict(os.environ), mapped]))
"""


def layout(prefix):
    return prefix / "share" / "envkit" / "cuda"


def report(user, prefix, module, **options):
    done = user.run(prefix / "bin" / "python", "-c", REPORT.format(module), **options)
    assert done.stderr == ""
    return json.loads(done.stdout)


def test_layout_links_only_cuda_libraries_and_never_the_driver(environment):
    names = {path.name for path in (layout(environment) / "lib").iterdir()}
    assert names == {*CUDA_11, "libcudnn.so.8", "libcudnn_ops_infer.so.8"}
    assert (environment / "lib" / "libcuda.so.1").exists()


def test_every_link_is_relative(environment):
    links = [path for path in layout(environment).rglob("*") if path.is_symlink()]
    assert len(links) > len(CUDA_11)
    assert not [path for path in links if os.path.isabs(os.readlink(path)) or not path.exists()]


def test_layout_follows_the_packages(user, make_environment):
    prefix = make_environment("env")
    wheel = prefix / "lib/python3.10/site-packages/nvidia/cuda_nvrtc/lib"
    wheel.mkdir(parents=True)
    (wheel / "libnvrtc.so.11.2").write_bytes(shared_library("libnvrtc.so.11.2"))
    (prefix / "lib/stubs").mkdir()
    (prefix / "lib/stubs/libcupti.so").touch()
    (prefix / "lib/libcupti.so").symlink_to("stubs/libcupti.so")
    (prefix / "lib/libcufft.so.10").unlink()
    shutil.rmtree(wheel.parent.with_name("cuda_nvcc"))

    user.run(prefix / "bin/python", prefix / "etc/envkit/layout.py")

    names = {path.name for path in (layout(prefix) / "lib").iterdir()}
    assert names >= {"libnvrtc.so.11.2", "libnvrtc.so"}
    assert not names & {"libcupti.so", "libcufft.so.10"}
    assert not os.path.lexists(prefix / "bin/ptxas")


def test_shim_acts_at_the_first_import_of_the_framework(user, environment):
    before, after, mapped = report(user, environment, "tensorflow", env={"XLA_FLAGS": "--own"})
    assert before["XLA_FLAGS"] == "--own"
    assert after["XLA_FLAGS"] == f"--own --xla_gpu_cuda_data_dir='{layout(environment)}'"
    assert after["PATH"] == f"{layout(environment)}/bin:{before['PATH']}"
    assert after["CUDA_CACHE_MAXSIZE"] == str(4 * 2**30)
    assert set(mapped) == {*CUDA_11, "libcudnn.so.8", "libcudnn_ops_infer.so.8"}


@pytest.mark.parametrize(
    ("module", "env"), [("numpy", {}), ("tensorflow", {"ENVKIT_DISABLE": "1"})]
)
def test_shim_does_nothing_otherwise(user, environment, module, env):
    before, after, mapped = report(user, environment, module, env=env)
    assert (after, mapped) == (before, [])


def test_shim_leaves_a_flags_file_and_rebuilds_the_layout(user, environment):
    shutil.rmtree(layout(environment))
    _, after, mapped = report(user, environment, "tensorflow", env={"XLA_FLAGS": "flags.txt"})
    assert after["XLA_FLAGS"] == "flags.txt"
    assert "libcudnn.so.8" in mapped


def test_shim_does_not_repeat_the_hooks(user, environment):
    done = user.envkit("run", "-p", environment, "python", "-c", REPORT.format("tensorflow"))
    before, after, mapped = json.loads(done.stdout)
    assert (after["XLA_FLAGS"], after["LD_LIBRARY_PATH"]) == (
        before["XLA_FLAGS"],
        before["LD_LIBRARY_PATH"],
    )
    assert mapped == []


def test_a_fault_in_the_shim_does_not_stop_the_import(user, make_environment):
    prefix = make_environment("env")
    (prefix / "etc/envkit/manifest.json").write_text("{")
    done = user.run(prefix / "bin/python", "-c", "import tensorflow; print(tensorflow.__version__)")
    assert done.stdout == "2.9.3\n"
    assert done.stderr.startswith("envkit: cannot prepare CUDA for tensorflow")


@pytest.mark.parametrize("parent", [pytest.param("plain", marks=pytest.mark.slow), "with space"])
def test_a_clone_points_at_nothing_in_the_original(user, make_environment, parent):
    original, clone = make_environment(f"{parent}/env"), user.home / "clone"
    user.with_conda().conda("create", "-qy", "-p", clone, "--clone", original)
    shutil.rmtree(original)

    script = "import ctypes, os; ctypes.CDLL('libcudnn.so.8'); print(os.environ['XLA_FLAGS'])"
    assert str(clone) in user.activated(clone, "python", "-c", script).stdout
    assert "11.8" in user.activated(clone, "ptxas").stdout
    assert all(path.resolve().is_relative_to(clone) for path in layout(clone).rglob("*"))
    user.run(clone / "bin/python", "-m", "pip", "install", "-U", "pandas")
    assert user.pip_versions(clone)["numpy"] == "1.26.4"
