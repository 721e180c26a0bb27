"""Undoing a repair, and stopping one at any point."""

import json
import os
import signal
import subprocess

import pytest
from filelock import FileLock
from support.clinic import MACHINE
from support.scratch import snapshot, write
from support.stopping import SIGNALS, run_until, status_after
from support.user import as_nobody

pytest_plugins = ["support.clinic"]
RECORD = ".envkit-undo/1/record.json"


@pytest.fixture
def broken(clinic):
    environment = clinic.environment().add_tensorflow().add_cuda_wheels()
    files = {"numpy/__init__.py": "__version__ = '2.2.0'", "numpy/strings/__init__.py": ""}
    return environment.add("numpy", "2.2.0", files)


def python(environment, code):
    command = [environment.prefix / "bin/python", "-c", code]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def test_imports_follow_each_swap(clinic, broken):
    version = "import numpy; print(numpy.__version__)"
    subpackage = "import numpy.strings; print('there')"
    assert (python(broken, version), python(broken, subpackage)) == ("2.2.0", "there")
    before = snapshot(broken.prefix)
    clinic.fix(broken)
    assert (python(broken, version), python(broken, subpackage)) == ("1.26.4", "")
    assert "back to 2.2.0" in clinic.run("fix", broken, "--undo", "--dry-run").out
    assert python(broken, version) == "1.26.4"
    clinic.fix(broken, "--undo")
    assert (python(broken, version), python(broken, subpackage)) == ("2.2.0", "there")
    assert snapshot(broken.prefix) == before
    assert "no repair" in clinic.run("fix", broken, "--undo").out


def test_repairs_are_undone_one_at_a_time_even_after_a_move(clinic, broken):
    clinic.fix(broken)
    broken.add("protobuf", "5.29.0")
    between = snapshot(broken.prefix)
    clinic.fix(broken)
    clinic.fix(broken, "--undo")
    assert snapshot(broken.prefix) == between
    moved = broken.prefix.rename(clinic.root / "moved")
    assert clinic.fix(moved, "--undo")["packages"][0]["name"] == "numpy"
    assert not (moved / "etc").exists()


def test_what_the_user_did_since_is_kept(clinic):
    environment = clinic.environment("conda").add_tensorflow().add_cuda_wheels()
    clinic.fix(environment)
    mine = environment.add_hook("mine.sh", "true")
    for name in ("conda-meta/pinned", "etc/conda/activate.d/envkit.sh"):
        with (environment.prefix / name).open("a") as file:
            file.write("# mine\n")
    (kept,) = clinic.fix(environment, "--undo")["kept"]
    assert kept == str(mine.with_name("envkit.sh.before-undo"))
    assert sorted(path.name for path in mine.parent.iterdir()) == [
        os.path.basename(kept),
        "mine.sh",
    ]
    assert (environment.prefix / "conda-meta/pinned").read_text() == "# mine\n"


def test_a_package_changed_since_is_not_mixed_with_the_old_one(clinic, broken):
    clinic.fix(broken)
    (broken.site / "numpy-1.26.4.dist-info").rename(broken.site / "numpy-1.23.5.dist-info")
    before = snapshot(broken.prefix)
    assert "numpy-1.26.4" in clinic.run("fix", broken, "--undo", status=1).err
    assert snapshot(broken.prefix) == before


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2}, "Upgrade envkit"),
        ({"files": None}, "is damaged"),
        ({"files": [{"path": "../precious", "existed": False}]}, "outside the environment"),
        ({"folders": ["/precious"]}, "outside the environment"),
    ],
)
def test_a_record_that_cannot_be_trusted_is_refused(clinic, change, complaint):
    environment = clinic.environment()
    clinic.fix(environment)
    record = json.loads((environment.prefix / RECORD).read_text())
    assert record["format"] == 1
    write(environment.prefix, {RECORD: json.dumps(record | change)})
    before = snapshot(environment.prefix)
    assert complaint in clinic.run("fix", environment, "--undo", status=1).err
    assert snapshot(environment.prefix) == before


def test_two_repairs_at_once(clinic, broken):
    with FileLock(broken.prefix / ".envkit-undo/lock"):
        assert "Another envkit" in clinic.run("fix", broken, "-y", status=1).err
    assert clinic.fix(broken)["changed"]


def test_a_read_only_environment(user, clinic):
    environment = clinic.environment()
    environment.prefix.chmod(0o555)
    done = user.envkit("fix", "-y", "-p", environment.prefix, under=as_nobody(), status=1)
    assert "You cannot write to" in done.stderr


def test_a_failed_download_changes_nothing(clinic, broken, miniatures):
    wheel = miniatures / "simple/protobuf/protobuf-3.20.3-py3-none-any.whl"
    index = write(clinic.root / "index", {wheel.name: wheel.read_bytes()})
    page = f'<a href="{(index / wheel.name).as_uri()}#sha256={"0" * 64}">{wheel.name}</a>'
    write(index, {"protobuf/index.html": page})
    environment = clinic.environment(name="other").add_tensorflow().add_cuda_wheels()
    before = snapshot(environment.add("protobuf", "5.29.0").prefix)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_INDEX_URL", index.as_uri())
        assert "Could not" in clinic.run("fix", environment, "-y", status=1).err
    assert snapshot(environment.prefix) == before
    assert clinic.fix(environment)["findings"] == []


def fix_until(environment, arguments, number, moment):
    command = ["fix", "-y", "-p", environment.prefix, *MACHINE, *arguments]
    return run_until(command, number, *moment)


STAGES = {
    "solving": (1, "subprocess.Popen", "'compile'"),
    "downloading": (1, "subprocess.Popen", "--no-deps"),
    "recording": (1, "os.rename", "record.json"),
    "saving": (3, "os.rename", "/saved/"),
    "placing": (9, "os.rename", "/stage-"),
    "linking": (1, "subprocess.Popen", "layout.py"),
    "finishing": (2, "os.rename", "record.json"),
}


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_at_any_stage_loses_nothing(clinic, broken, number):
    before = snapshot(broken.prefix)
    for stage, moment in STAGES.items():
        assert fix_until(broken, [], number, moment) == status_after(number), stage
        if number == signal.SIGKILL:
            clinic.run("fix", broken, "-y")
            assert clinic.doctor(broken) == {}, stage
            clinic.run("fix", broken, "--undo")
        assert snapshot(broken.prefix) == before, stage
    clinic.run("fix", broken, "-y")


def test_a_kill_at_any_stage_of_an_undo_loses_nothing(clinic, broken):
    before = snapshot(broken.prefix)
    for moment in [
        (1, "os.rename", "record.json"),
        (5, "os.remove", "etc/envkit"),
        (3, "os.rename", "/saved/"),
        (1, "os.remove", "/record.json"),
        (1, "shutil.rmtree", ".envkit-undo"),
    ]:
        clinic.run("fix", broken, "-y")
        assert fix_until(broken, ["--undo"], signal.SIGKILL, moment) == -signal.SIGKILL
        clinic.run("fix", broken, "--undo")
        assert snapshot(broken.prefix) == before, moment
