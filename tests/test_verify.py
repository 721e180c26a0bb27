"""`verify`: with real TensorFlow where results matter, and miniature frameworks that misbehave."""

import math

import pytest
from support.tools import tool
from support.user import simulated

from envkit._verify.attempt import SCRIPT
from envkit._verify.result import Step, Verification, compare
from envkit._verify.subject import find_subject
from envkit._verify.verify import run_steps

OPERATIONS = ("matmul", "convolution", "xla")
NOT_RUN = dict.fromkeys(OPERATIONS, "not-run")


def statuses(report):
    return {step["name"]: step["status"] for step in report["steps"]}


def details(report):
    return {step["name"]: step["detail"] for step in report["steps"]}


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def prefix_with(folder, *distributions):
    site = folder / "lib/python3.10/site-packages"
    site.mkdir(parents=True)
    (folder / "pyvenv.cfg").touch()
    for name, version in map(str.split, distributions):
        info = site / f"{name.replace('-', '_')}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    return folder


@pytest.fixture
def verify_with(user, environment):
    """Verify the miniature environment, with this as the whole of `import tensorflow`."""

    def verify(source, *options):
        (user.home / "tensorflow.py").write_text(source)
        env = {"PYTHONPATH": str(user.home)}
        return user.envkit_json("verify", "-p", environment, *options, env=env, status=1)

    return verify


@pytest.mark.parametrize(
    ("actual", "status"),
    [
        ([1.0, -50.0, 0.0], "passed"),
        ([1.01, -50.1, 0.01], "passed"),
        ([1.0, -50.0, 1.0], "failed"),
        ([0.0, 0.0, 0.0], "failed"),
        ([1.0, -50.0, math.nan], "failed"),
        ([math.inf, -50.0, 0.0], "failed"),
        ([1.0, -50.0], "failed"),
        ([], "failed"),
    ],
)
def test_comparison(actual, status):
    assert compare("matmul", actual, [1.0, -50.0, 0.0]).status == status


@pytest.mark.parametrize("values", [[], [0.0, 0.0], [math.inf], [1.0, math.nan]])
def test_agreeing_on_nothing_is_no_success(values):
    assert compare("matmul", values, values).status == "failed"


@pytest.mark.parametrize(
    ("last", "ok"),
    [("passed", True), ("not-applicable", True), ("not-run", False), ("failed", False)],
)
def test_success_needs_every_step_that_applies(last, ok):
    steps = (Step("matmul", "passed", ""), Step("xla", last, ""))
    assert Verification(framework="torch", version="2.5.1", steps=steps).ok is ok


@pytest.mark.parametrize(
    ("installed", "name", "has_xla"),
    [
        (["tensorflow 2.12.1", "jax 0.4.30"], "tensorflow", True),
        (["tensorflow-gpu 1.11.0"], "tensorflow", False),
        (["tensorflow 2.18.0", "jax 0.6.2", "jax-cuda12-plugin 0.6.2"], "jax", True),
        (["tensorflow-cpu 2.18.0", "torch 2.5.1"], "torch", False),
        (["tf-nightly 2.23.0.dev20261201"], "tensorflow", True),
    ],
)
def test_the_framework_meant_for_the_gpu_is_chosen(tmp_path, installed, name, has_xla):
    subject = find_subject(prefix_with(tmp_path, *installed))
    assert (subject.framework.name, subject.has_xla) == (name, has_xla)


def test_no_framework(user):
    prefix = prefix_with(user.home / "env", "numpy 2.2.0")
    report = user.envkit_json("verify", "-p", prefix, status=1)
    assert (report["ok"], codes(report)) == (False, ["framework-missing"])
    assert set(statuses(report).values()) == {"not-run"}


@pytest.mark.parametrize("text", ["soon", "0", "nan", "1e30"])
def test_a_bad_time_limit_is_refused(user, text):
    assert "--timeout 600" in user.envkit("verify", "--timeout", text, status=2).stderr


def test_an_abort_is_explained(verify_with):
    report = verify_with(
        "import os, resource\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "print('Unknown flag in XLA_FLAGS: --xla_typo', flush=True)\n"
        "os.abort()"
    )
    assert statuses(report) == {"import": "failed", "device": "not-run", **NOT_RUN}
    assert "Aborted" in details(report)["import"]
    assert codes(report) == ["xla-flags-malformed"]


def test_an_exception_is_explained_with_the_installed_release(verify_with):
    report = verify_with("raise TypeError('Descriptors cannot be created directly.')")
    assert codes(report) == ["protobuf-too-new"]
    assert "envkit create tf2.9-gpu" in report["findings"][0]["fix"]


def test_an_unknown_failure_is_shown_as_it_was_said(verify_with):
    report = verify_with("import os; raise OSError('in ' + os.environ['CONDA_PREFIX'])")
    assert codes(report) == []
    assert "OSError: in /" in report["output"]


def test_a_clean_exit_that_ran_nothing_is_no_success(verify_with):
    report = verify_with("raise SystemExit(0)")
    assert report["ok"] is False
    assert "passed" not in statuses(report).values()


def test_a_hang_is_ended_at_the_time_limit(verify_with):
    report = verify_with("import signal; signal.pause()", "--timeout", "0.5")
    assert statuses(report) == {"import": "failed", "device": "not-run", **NOT_RUN}
    assert "time limit" in details(report)["import"]


def test_the_script_runs_on_python_3_5(user):
    prefix = user.home / "old"
    user.run(tool("micromamba"), "create", "-qy", "-p", prefix, "python=3.5")
    (user.home / "torch.py").write_text("__version__ = '0.1'")
    env = {"PYTHONPATH": str(user.home)}
    user.run(prefix / "bin/python", SCRIPT, "report", "torch", "cpu", env=env)
    assert '"detail": "0.1"' in (user.home / "report").read_text()


@pytest.mark.gpu_stack
def test_real_results_agree_between_two_cpu_devices(real_tensorflow):
    prefix = real_tensorflow.prefix
    result = run_steps(prefix, find_subject(prefix), "cpu", 600)
    assert [step.status for step in result.steps] == ["passed"] * 5, result
    assert result.ok


@pytest.mark.gpu_stack
def test_the_simulated_gpu_cannot_pass_and_each_step_says_why(real_tensorflow):
    user, prefix = real_tensorflow.user, real_tensorflow.prefix
    report = user.envkit_json("verify", "-p", prefix, under=simulated(), status=1)
    failed = dict.fromkeys(OPERATIONS, "failed")
    assert statuses(report) == {"import": "passed", "device": "passed", **failed}
    assert "Simulated GPU" in details(report)["device"]
    # After the crashes before it, XLA still compiles and launches. The simulator computes nothing.
    assert "values are not the CPU's" in details(report)["xla"]
    assert (report["ok"], codes(report)) == (False, [])


@pytest.mark.slow
@pytest.mark.gpu_stack
def test_without_a_gpu_nothing_falls_back_to_the_cpu(real_tensorflow):
    user, prefix = real_tensorflow.user, real_tensorflow.prefix
    shown = user.envkit("verify", "-p", prefix, under=simulated("--count", "0"), status=1).stdout
    assert shown.count("not run") == len(OPERATIONS)
    assert "[driver-missing]" in shown
    assert "The GPU was not shown to work" in shown


def test_create_verifies_where_there_is_a_gpu_and_keeps_what_fails(user):
    create = ("create", "tf2.9-gpu", "-p", "env", "--force")
    report = user.envkit_json(*create, under=simulated(), status=1)["verify"]
    assert (report["ok"], report["framework"]) == (False, "tensorflow")
    assert (user.home / "env/bin/python").exists()
    assert user.envkit_json(*create, "--no-verify", under=simulated())["verify"] is None
