"""Signals while `create` and `export` write. test_network_faults.py has those while they fetch."""

import shutil
import signal

import pytest
from support.scratch import snapshot
from support.stopping import SIGNALS, run_until, status_after

import envkit

pytest_plugins = ["support.clinic"]
pytestmark = [pytest.mark.usefixtures("clinic"), pytest.mark.lengthy]

BUILD_STAGES = {
    "making room": (1, "os.rename", "fresh"),
    "starting the installers": (2, "subprocess.Popen", "envkit._solve.engines.worker"),
    "writing hooks": (1, "os.rename", "envkit.fish"),
    "checking": (1, "subprocess.Popen", "load_libraries"),
    "committing": (1, "os.rename", "committed"),
}


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("force", [False, True], ids=["new", "force"])
def test_a_build_is_taken_back_and_then_succeeds(user, number, force):
    envs = user.home / "envs"
    envs.mkdir()
    if force:
        (envs / "env/conda-meta").mkdir(parents=True)
        (envs / "env/conda-meta/work-1-0.json").write_text('{"files": ["work.txt"]}')
        (envs / "env/work.txt").write_text("precious")
    before = snapshot(envs)
    create = ["create", "tf2.9-gpu", "--refresh", "-p", str(envs / "env"), *["--force"] * force]
    # After a kill, it is the next run that has to find its way to its own stage.
    for stage, moment in BUILD_STAGES.items():
        assert run_until(create, number, *moment) == status_after(number), stage
        if number == signal.SIGKILL:
            assert [path.read_text() for path in envs.rglob("work.txt")] == ["precious"] * force
        else:
            assert snapshot(envs) == before, stage
    assert envkit.main(create) == 0
    assert [path.name for path in envs.iterdir()] == ["env"]
    user.run(envs / "env/bin/python", "-c", "import tensorflow")


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("force", [False, True], ids=["new", "force"])
def test_an_export_is_finished_at_once_or_by_the_next_run(user, number, force):
    def export(folder, *more):
        return ["export", "tf2.9-gpu", *more, "-o", str(user.home / folder), *["--force"] * force]

    out = user.home / "out"
    assert envkit.main(export("whole")) == 0
    if force:
        assert envkit.main(export("earlier", "pandas")) == 0
    for moment in [(2, "open", "envkit-draft"), (2, "os.rename", "envkit-draft")]:
        shutil.rmtree(out, ignore_errors=True)
        if force:
            shutil.copytree(user.home / "earlier", out)
        status = run_until(export("out"), number, *moment)
        if number == signal.SIGKILL:
            assert status == -number
            status = envkit.main(export("out"))
        assert status == 0
        assert snapshot(out) == snapshot(user.home / "whole")
