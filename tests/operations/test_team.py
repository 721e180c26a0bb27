"""A project in Git, on the miniature mirror: its lock, its machines, and the daily commands."""

import itertools
import json
import os
import shutil
import signal

import pytest
from ruamel.yaml import YAML
from support.packages import Index
from support.projects import write_project
from support.server import serve
from support.sources import source_files
from support.stopping import run_until
from support.team import Teammate, locked_versions, pyproject
from support.user import User, simulated

TENSORFLOW = "tensorflow==2.9.3"
CI_ALONE = '[tool.envkit.machines]\nci = { platform = "linux-64" }\n'


@pytest.fixture
def author(user, decay_mirror):
    user.use_mirror(decay_mirror.url)
    return Teammate(user)


@pytest.fixture
def small(author):
    """A project with one machine and no framework."""
    return author.begin({"pyproject.toml": pyproject("tiny==1.0", machines=CI_ALONE)})


def test_from_a_lock_through_a_teammates_mirror_to_an_undo(author, changes_mirror, tmp_path):
    author.begin({"pyproject.toml": pyproject(TENSORFLOW, "tiny<2", "cupy")})
    result = author.result("lock")
    versions, lock = locked_versions(result), author.read("envkit.lock")
    assert {"cudatoolkit", "cupy-cuda11x", "tensorflow"} <= versions["cluster"].keys()
    assert "tensorflow-cpu" in versions["ci"]
    assert not [name for name in versions["ci"] if name.startswith(("cu", "nvidia"))]
    assert result["machines"]["ci"]["lost_pins"] == [
        {"name": "cupy", "requested": "cupy", "version": None}
    ]
    assert result["differences"] == {}
    assert "127.0.0.1" not in lock
    assert str(tmp_path) not in lock
    (author.root / "envkit.lock").unlink()
    author.envkit("lock")
    assert author.read("envkit.lock") == lock
    author.commit()

    with serve(changes_mirror.root, login="me:secret") as other:
        mate = Teammate(User(tmp_path / "mate", tmp_path / "cache", other.url), "clone").clone(
            author
        )
        (mate.root / "deep").mkdir()
        active = {"CONDA_PREFIX": str(tmp_path / "another")}
        printed = mate.python(
            "import tensorflow; print(tensorflow.__version__)", cwd=mate.root / "deep", env=active
        )
        assert printed == "cpu"
        assert {path.split("/")[1] for path in other.requests} == {"conda-forge", "simple"}
        assert mate.git("status", "--porcelain") == ""
        other.requests.clear()
        assert (mate.envkit("run", "true").stderr, other.requests) == ("", [])

        before = author.files
        added = author.result("install", "plots<2")
        assert added["files"] == ["envkit.lock", "pyproject.toml"]
        for name, packages in locked_versions(added).items():
            assert (packages["plots"], packages["numpy"]) == ("1.0", "1.26.4")
            assert versions[name].items() <= packages.items()
        author.commit()
        mate.git("pull", "-q")
        assert mate.python("import plots; print(plots.__version__)") == "1.0"
        assert mate.git("status", "--porcelain") == ""
        assert mate.result("undo")["files"] == []
        assert "plots" not in mate.versions
        assert mate.result("sync", "--locked")["machine"] == "ci"
        assert "plots" in mate.versions

    author.envkit("undo")
    assert author.files == before
    assert "plots" not in author.versions


def test_run_needs_nothing_heavy_and_survives_a_damaged_note(small):
    small.envkit("sync")
    loaded = small.user.modules_loaded_by("run", "true", cwd=small.root)
    assert not loaded & {"dataclasses", "msgspec", "packaging", "rich", "tempfile"}
    for damaged in ('{"inputs": 5}', '{"inputs": [5]}', '{"machine": ["ci"]}', "[]", "{"):
        (small.root / ".envkit/local.json").write_text(damaged)
        assert small.python("import tiny; print('runs')") == "runs"


def test_a_stale_lock_fails_in_ci_and_is_renewed_by_run(small):
    assert "has no envkit.lock" in small.envkit("lock", "--check", status=1).stderr
    assert small.result("sync")["machines"]["ci"]["framework"] is None
    small.replace("pyproject.toml", "# Our model.", "# Only a comment.")
    small.envkit("lock", "--check")
    small.replace("pyproject.toml", "tiny==1.0", "tiny==2.0")
    before = small.files
    assert small.result("lock", "--check", status=1)["error"]["code"] == "pins-outdated"
    small.envkit("sync", "--locked", status=1)
    small.envkit("sync", "--dry-run")
    assert (small.files, small.versions["tiny"]) == (before, "1.0")
    assert small.python("import tiny.v2; print('two')") == "two"
    small.envkit("lock", "--check")
    small.user.run(small.prefix / "bin/python", "-m", "pip", "uninstall", "-y", "tiny")
    assert small.python("import tiny.v2; print('two')") == "two"


def test_only_update_moves_a_version_that_still_does(small):
    small.envkit("install", "colours==1.0")
    small.replace("pyproject.toml", "tiny==1.0", "tiny")
    small.replace("pyproject.toml", "colours==1.0", "colours")
    assert small.result("sync")["packages"] == []
    small.envkit("update", "tiny")
    assert (small.versions["tiny"], small.versions["colours"]) == ("2.0", "1.0")
    small.envkit("update")
    assert small.versions["colours"] == "2.0"
    small.envkit("uninstall", "colours")
    assert "colours" not in {*small.versions, *small.read("pyproject.toml").split('"')}


@pytest.mark.parametrize("is_built", [False, True])
def test_a_change_that_fails_leaves_the_files_and_the_environment(small, is_built):
    small.envkit("sync" if is_built else "lock")
    before = small.files
    assert "no-such-thing" in small.envkit("install", "no-such-thing", status=1).stderr
    assert "taken back" in small.envkit("install", "faulty", status=1).stdout
    assert small.files == before
    assert "faulty" not in small.versions


def test_undo_refuses_to_lose_a_later_edit(small):
    small.envkit("install", "colours")
    small.replace("pyproject.toml", "# Our model.", "# Mine.")
    assert "pyproject.toml since" in small.envkit("undo", status=1).stderr
    assert "# Mine." in small.read("pyproject.toml")


@pytest.mark.parametrize("stride", [11, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("command", [("install", "tiny==2.0"), ("undo",)])
def test_after_a_kill_the_next_command_finds_all_in_agreement(small, monkeypatch, command, stride):
    small.envkit("sync")
    for name in [name for name in os.environ if name != "PYTEST_CURRENT_TEST"]:
        monkeypatch.delenv(name)
    for name, value in small.user.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(small.root)
    start, outcomes = "2.0" if command == ("undo",) else "1.0", set()

    def kill_at(count, text):
        if f"tiny=={start}" not in small.read("pyproject.toml"):
            small.envkit("install", f"tiny=={start}")
        status = run_until(command, signal.SIGKILL, count, "os.rename", text)
        small.envkit("doctor", status=None)  # which changes no package, and locks nothing
        small.envkit("lock", "--check")
        assert f"tiny=={small.versions['tiny']}" in small.read("pyproject.toml")
        outcomes.add(small.versions["tiny"])
        return status

    for name in ("pending.json", "envkit.lock", "pyproject.toml"):
        assert kill_at(1, name) == -signal.SIGKILL
    next(count for count in itertools.count(2, stride) if kill_at(count, str(small.root)) == 0)
    assert outcomes == {"1.0", "2.0"}


def test_a_killed_first_build_is_made_again(small):
    small.envkit("lock")
    small.replace("pyproject.toml", 'python = "3.10"', 'python = "3.10"\nconda = ["slow"]')
    hold = small.user.home / "hold"
    hold.touch()
    small.user.home, home = small.root, small.user.home
    first = small.user.start_envkit("sync", env={"HOLD_FILE": str(hold)})
    while not (home / "hold.reached").exists():
        assert first.poll() is None
    os.killpg(first.pid, signal.SIGKILL)
    first.communicate()
    assert small.python("import tiny; print('ran')") == "ran"
    assert small.git("status", "--porcelain").split() == [
        "??",
        "envkit.lock",
        "??",
        "pyproject.toml",
    ]


def test_the_machine_is_chosen_by_what_this_one_can_run(author):
    author.begin({"pyproject.toml": pyproject("torch==2.5.1")})
    author.replace("pyproject.toml", 'ci = { platform = "linux-64" }  # no GPU\n', "")
    author.envkit("lock")
    assert author.result("sync", "--dry-run", "--gpu=8.9", "--driver=570")["machine"] == "desk"
    assert (
        author.result("sync", "--dry-run", under=simulated("--cc", "8.0"))["machine"] == "cluster"
    )
    assert "envkit lock --add-machine cpu" in author.envkit("run", "true", status=1).stderr
    blackwell = ("--gpu=12.0", "--driver=580")
    assert "--add-machine sm120" in author.envkit("sync", *blackwell, status=1).stderr

    before = locked_versions(author.result("lock"))
    author.replace("pyproject.toml", "==2.5.1", ">=2.5,!=2.7.*,!=2.8.*,!=2.9.*")
    result = author.result("lock", "--add-machine", "new", *blackwell)
    assert {name: locked_versions(result)[name] for name in before} == before
    assert result["differences"]["torch"] == {"cluster": "2.5.1", "desk": "2.5.1", "new": "2.10.0"}

    assert author.result("sync", "--machine", "cluster")["machine"] == "cluster"
    assert author.result("sync")["machine"] == "cluster"


def test_machines_agree_on_the_release_that_the_oldest_driver_allows(author):
    author.begin({"pyproject.toml": pyproject("torch>=2.10,<2.12")})
    author.replace("pyproject.toml", 'ci = { platform = "linux-64" }  # no GPU\n', "")
    versions = locked_versions(author.result("lock"))
    assert (versions["cluster"]["torch"], versions["desk"]["torch"]) == ("2.10.0", "2.10.0")


def test_a_makers_mirror_is_used_and_stays_out_of_the_lock(author, decay_mirror):
    author.user.env |= {
        "ENVKIT_VENDOR_INDEXES": "1",
        "ENVKIT_TORCH_INDEX": f"{decay_mirror.url}/torch",
    }
    author.begin({"pyproject.toml": pyproject("torch==2.5.1", "torchvision")})
    author.envkit("sync")
    assert author.versions["torchvision"] == "0.20.1+cpu"
    assert "127.0.0.1" not in author.read("envkit.lock")
    assert author.result("lock")["differences"] == {}


def test_a_repair_is_written_down_so_that_no_teammate_searches(author):
    files = {"pyproject.toml": pyproject(TENSORFLOW, "hub"), "main.py": "from hub import cached"}
    result = author.begin(files).result("sync")
    assert {versions["hub"] for versions in locked_versions(result).values()} == {"2.1"}
    assert [repair["code"] for repair in result["repairs"]] == ["dependency-too-new"]
    assert "[[tool.envkit.repairs]]" in author.read("pyproject.toml")
    (author.root / "envkit.lock").unlink()
    assert locked_versions(author.result("lock"))["cluster"]["hub"] == "2.1"


def test_run_fix_gives_its_repair_to_the_team_and_undo_takes_it_back(small):
    small.envkit("install", "hub")
    before = small.files
    small.envkit("run", "--fix", "--", "python", "-c", "from hub import cached")
    assert locked_versions(small.result("lock", "--check"))["ci"]["hub"] == "2.1"
    small.envkit("undo")
    assert (small.files, small.versions["hub"]) == (before, "5.0")


def test_a_kernel_stays_and_leaves_the_lock_alone(small):
    small.envkit("lock")
    before = small.files
    assert small.result("sync", "--kernel")["kernel"] == "my-project"
    assert small.files == before
    small.envkit("install", "colours")
    assert "ipykernel" in small.versions
    assert "ipykernel" not in small.read("envkit.lock")
    [kernel] = small.user.home.glob(".local/share/jupyter/kernels/*/kernel.json")
    assert json.loads(kernel.read_text())["argv"][0] == str(small.prefix / "bin/python")


def test_a_moved_project_runs_with_its_editable_package_and_its_group(small):
    write_project(small.root / "lib", source_files("lib", ["colours"]))
    small.envkit("install", "-e", "lib")
    small.envkit("install", "--group", "dev", "tool")
    assert str(small.root) not in small.read("envkit.lock")
    small.root = small.root.rename(small.root.with_name("moved"))
    assert small.envkit("run", "tool").stdout == "tool ran\n"
    assert small.python("import lib, colours; print(lib.origin)") == "source"
    small.envkit("lock", "--check")


def test_a_new_command_of_an_editable_package_is_there_at_the_next_run(small):
    files = source_files("lib")
    files["pyproject.toml"] += '[project]\nname = "lib"\nversion = "1"\n'
    write_project(small.root / "lib", files)
    small.envkit("install", "-e", "lib")
    with (small.root / "lib/pyproject.toml").open("a") as file:
        file.write('[project.scripts]\nlib-train = "lib:main"\n')
    assert small.envkit("run", "lib-train").stdout == "it ran\n"
    assert small.result("sync")["changed"] is False
    small.envkit("lock", "--check")


def test_a_branch_stays_at_its_locked_commit_until_it_is_updated(small):
    library = Teammate(small.user, "library").begin(source_files("lib"))
    library.commit()
    small.envkit("install", f"lib @ git+{library.root.as_uri()}@main")
    first = library.git("rev-parse", "HEAD").strip()
    (library.root / "later").touch()
    library.commit()
    small.envkit("install", "colours")
    assert first in small.read("envkit.lock")
    small.envkit("update", "lib")
    assert library.git("rev-parse", "HEAD").strip() in small.read("envkit.lock")


def test_a_changed_file_on_the_mirror_is_refused(small, changes_mirror, tmp_path):
    small.envkit("lock")
    shutil.copytree(changes_mirror.root, tmp_path / "mirror", symlinks=True)
    shutil.rmtree(tmp_path / "mirror/simple/tiny")
    Index(tmp_path / "mirror/simple").add("tiny", "1.0", {"tiny.py": b"# another"})
    with serve(tmp_path / "mirror") as other:
        small.user.use_mirror(other.url)
        assert "Hash mismatch" in small.envkit("sync", status=1).stderr


def test_init_in_a_new_folder(author):
    author.root.mkdir()
    result = author.result("init", "tf2.9-gpu", "tiny", "conda-forge::nccl", "--python=3.10")
    assert author.read("requirements.txt") == "tensorflow==2.9.*\ntiny\n"
    assert 'gpu = { platform = "linux-64", gpu = "any" }' in author.read("envkit.toml")
    assert result["machines"]["gpu"]["stack"]["cuda"] == "11.2"
    assert "already" in author.envkit("init", status=2).stderr
    assert author.result("sync", "--dry-run")["machine"] == "gpu"
    author.envkit("undo")
    assert author.files == {}


def test_init_writes_down_an_old_projects_date_and_what_only_its_code_shows(author):
    files = {"requirements.txt": f"{TENSORFLOW}\npandas\n", "main.py": "import tensorflow, yaml"}
    author.begin(files | {"pyproject.toml": "[tool.ruff]\nline-length = 99  # ours\n"})
    result = author.result("init", "--test", "python main.py")
    assert result["test"] == {"command": "python main.py", "status": 0}
    assert author.read("pyproject.toml").startswith("[tool.ruff]\nline-length = 99  # ours\n")
    assert "as-of = 2022-" in author.read("pyproject.toml")
    assert author.read("requirements.txt").split() == [TENSORFLOW, "pandas", "pyyaml"]
    assert author.versions["pandas"] == "1.5.2"


def test_a_folder_that_has_a_release_for_another_python_does_not_move_it(small, tmp_path):
    Index(tmp_path / "wheels").add("colours", "2.0", tag="cp39-cp39-linux_x86_64")
    small.user.env["PIP_EXTRA_INDEX_URL"] = (tmp_path / "wheels").as_uri()
    small.envkit("install", "colours")
    small.envkit("install", "tool")
    assert small.versions["colours"] == "2.0"


def test_a_merge_conflict_in_the_lock_is_settled_as_its_message_says(small):
    small.envkit("install", "colours==1.0")
    small.commit()
    small.git("switch", "-q", "-c", "other")
    small.envkit("install", "tool")
    small.commit()
    small.git("switch", "-q", "main")
    small.replace("pyproject.toml", '    "tiny==1.0",\n', '    "tiny==2.0",\n')
    small.envkit("lock")
    small.commit()
    small.git("merge", "other", status=1)
    said = small.envkit("run", "true", status=2).stderr
    assert "git checkout --theirs envkit.lock && envkit lock" in said
    small.git("checkout", "--theirs", "envkit.lock")
    assert {("tiny", "2.0"), ("tool", "1.0")} <= locked_versions(small.result("lock"))["ci"].items()


def test_a_table_with_no_machines_is_locked_for_this_one_and_stays_as_it_is(author):
    author.begin({"pyproject.toml": (text := pyproject("tiny", machines=""))})
    assert author.result("sync")["machine"] == "cpu"
    assert author.read("pyproject.toml") == text
    result = author.result("lock", "--add-machine", "lab", "--gpu", "T4")
    assert [*result["machines"]] == ["cpu", "lab"]
    plan = author.result("create", "-f", ".", "-n", "apart", "--dry-run")
    assert plan["stack"]["python"] == "3.10"


def test_an_edit_that_is_made_during_a_sync_is_not_missed(small):
    edit = 'test = "sed -i s/tiny==1[.]0/tiny==2.0/ pyproject.toml"'
    small.replace("pyproject.toml", 'python = "3.10"', f'python = "3.10"\n{edit}')
    small.envkit("sync")
    assert small.python("import tiny.v2; print('two')") == "two"


def test_a_lock_that_has_lost_its_machines_is_made_again(small):
    small.envkit("lock")
    lock = YAML().load(small.read("envkit.lock"))
    lock["envkit"]["machines"] = {}
    YAML().dump(lock, small.root / "envkit.lock")
    assert [*small.result("lock")["machines"]] == ["ci"]
