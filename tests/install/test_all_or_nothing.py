"""A change that is stopped at any point leaves the environment as it was, or as it was to be."""

import itertools
import os
import signal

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
    assert [path.name for path in owner.prefix.glob(".envkit*/*")] == ["change-1"]


def test_a_kill_just_before_the_end_and_another_while_it_is_taken_back(owner):
    before, kill = contents(owner.prefix), signal.SIGKILL
    assert run_until([*UPDATE, "-p", owner.prefix], kill, 1, "os.rename", "change-1") == -kill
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


def kill_at_the_end(owner, *command):
    arguments, kill = [*command, "-y", "-p", owner.prefix], signal.SIGKILL
    assert run_until(arguments, kill, 1, "os.rename", "change-1") == -kill


def test_recovery_keeps_what_was_edited_since(owner):
    kill_at_the_end(owner, *UPDATE)
    edits = {
        "pip.conf": "\n[global]\ntimeout = 4242\n",
        "etc/envkit/constraints.txt": "colours<2\n",
        "conda-meta/pinned": "codec <2\n",
        "lib/python3.10/site-packages/tiny/__init__.py": "# a patch of mine\n",
    }
    for name, text in edits.items():
        with (owner.prefix / name).open("a") as file:
            file.write(text)
    said = owner.envkit("run", "true").stderr
    assert (owner.versions["tensorflow"], owner.versions["tiny"]) == ("2.9.3", "1.0")
    *lists, module = edits
    for name in lists:
        assert edits[name].strip() in (owner.prefix / name).read_text()
    assert "keras<2.11" not in (owner.prefix / "etc/envkit/constraints.txt").read_text()
    assert (owner.prefix / f"{module}.before-undo").read_text() == edits[module]
    assert f"{module}.before-undo" in said


def test_recovery_keeps_what_was_installed_since(owner):
    kill_at_the_end(owner, "install", "tool")
    owner.pip("install", "colours")
    assert "has been taken back" in owner.envkit("run", "true").stderr
    assert ("tool" in owner.versions, owner.versions["colours"]) == (False, "2.0")


@pytest.mark.parametrize(("later", "version"), [("plots", "2.0"), ("colours==1.0", "1.0")])
def test_a_killed_change_stays_if_a_later_installation_rests_on_it(owner, later, version):
    kill_at_the_end(owner, "install", "colours")
    owner.pip("install", later)
    assert "stays" in owner.envkit("run", "true").stderr
    assert owner.versions["colours"] == version
    assert owner.envkit("run", "true").stderr == ""


@pytest.mark.parametrize("command", [("pack", "-o", "a.tar"), ("remove", "-y")])
def test_a_killed_change_is_taken_back_before_anything_else(owner, command):
    kill_at_the_end(owner, "install", "tool")
    assert "has been taken back" in owner.envkit(*command).stderr
    assert not (owner.prefix / "bin/tool").exists()
