"""A change that is stopped at any point leaves the environment as it was, or as it was to be."""

import itertools
import os
import signal
import time

import pytest
from support.scratch import snapshot
from support.stopping import SIGNALS, run_until, status_after

UPDATE = ("update", "tf2.10-gpu", "tiny>=2", "--gpu=9.0", "-y")


def contents(prefix):
    """A stopped change may leave its lock file and scratch folder, which the next one clears."""
    return {name: value for name, value in snapshot(prefix).items() if ".envkit-undo" not in name}


@pytest.fixture
def owner(build, monkeypatch):
    built = build("tf2.9-gpu", "tiny==1.0")
    for name in [name for name in os.environ if name != "PYTEST_CURRENT_TEST"]:
        monkeypatch.delenv(name)
    for name, value in built.user.env.items():
        monkeypatch.setenv(name, value)
    return built


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("stride", [23, pytest.param(3, marks=pytest.mark.slow)])
def test_a_signal_at_any_rename(owner, number, stride):
    before, command = contents(owner.prefix), [*UPDATE, "-p", owner.prefix]
    for count in itertools.count(1 + number % 3, stride):
        status = run_until(command, number, count, "os.rename", str(owner.prefix))
        if status == 0:
            break
        assert status == status_after(number)
        if number == signal.SIGKILL:
            owner.envkit("run", "true")
        assert contents(owner.prefix) == before, count
    assert count > 40
    assert owner.versions["tensorflow"] == "2.10.1"
    assert not list(owner.prefix.glob(".envkit*"))


def test_a_kill_just_before_the_end_and_another_while_it_is_taken_back(owner):
    before, kill = contents(owner.prefix), signal.SIGKILL
    assert run_until([*UPDATE, "-p", owner.prefix], kill, 1, "os.rename", "finished") == -kill
    assert owner.versions["tensorflow"] == "2.10.1"
    for count in (1, 5, 9):
        assert run_until(["doctor", "-p", owner.prefix], kill, count, "os.rename", "saved") == -kill
    assert "has been taken back" in owner.envkit("export", "-o", "out").stderr
    assert contents(owner.prefix) == before


def test_a_failed_download_changes_nothing(owner, changes_mirror):
    before = contents(owner.prefix)
    changes_mirror.faults = {"tool-1.0": 404}
    try:
        cold = {"ENVKIT_CACHE_DIR": str(owner.user.home / "cache")}
        owner.envkit("install", "-y", "conda-forge::nccl", "tool", env=cold, status=1)
    finally:
        changes_mirror.faults = {}
    assert contents(owner.prefix) == before


def test_a_change_under_way_keeps_others_out_and_is_not_taken_back(owner):
    user, hold = owner.user, owner.user.home / "hold"
    hold.touch()
    install = ("install", "-yp", owner.prefix, "conda-forge::slow")
    process = user.start_envkit(*install, env={"HOLD_FILE": str(hold)})
    try:
        while not hold.with_suffix(".reached").exists():
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.02)
        assert "Another envkit" in owner.refusal("install", "plots")
        owner.envkit("run", "true")
    finally:
        hold.unlink()
        process.communicate(timeout=60)
    assert (process.returncode, owner.versions["slow"]) == (0, "1")
