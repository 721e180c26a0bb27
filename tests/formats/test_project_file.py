"""The project file, edits to a project's lists, and the lock's format."""

import codecs
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version
from support.projects import write_project
from support.team import pyproject

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.prefix import CONSTRAINTS, PINNED
from envkit._formats.project.read import read_project
from envkit._formats.team.find import find_project_file
from envkit._formats.team.lists import replacing
from envkit._formats.team.lock_file import parse_lock, render_lock
from envkit._formats.team.table import read_table
from envkit._model.packages import CondaPackage, Extras, Lock, PipPackage
from envkit._model.project import Optionals
from envkit._model.team import LockedMachine, MachineEntry, TeamLock
from envkit._operations.team import edits
from envkit._operations.team.files import TeamProject
from envkit._operations.team.locking import with_machine

FULL = """\
python = "3.11"
conda = ["ffmpeg", "conda-forge::sox >=14"]
as-of = 2024-06-01
test = "python -m pytest -x"

[machines]
cluster = { platform = "linux-64", gpu = ["A100", "9.0"], driver = "535.104.05", glibc = "2.17" }
mac = { platform = "osx-arm64" }

[[repairs]]
pip = "numpy<1.24"
"""


def test_every_key_is_read():
    table = read_table(Path("envkit.toml"), FULL)
    assert (table.python, table.as_of) == (Version("3.11"), date(2024, 6, 1))
    assert [entry.name for entry in table.conda] == ["ffmpeg", "sox"]
    assert [str(gpu.capability) for gpu in table.machines["cluster"].machine.gpus] == ["8.0", "9.0"]
    assert [repair.requirement for repair in table.repairs] == ["numpy<1.24"]


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("python =", "pyhton =", 1, "The nearest is `python`"),
        ("as-of", "as_of", 3, "The nearest is `as-of`"),
        ("driver", "drivr", 7, "The nearest is `driver`"),
        ('"3.11"', "3.10", 1, "in quotes"),
        ("2024-06-01", '"June"', 3, "not a date"),
        ("test =", "channels =", 4, "never chooses where packages come from"),
        ("conda-forge::", "evil::", 2, "never chooses where packages come from"),
        ('"A100"', '"A1OO"', 7, "does not know a GPU"),
        ('"535.104.05"', '"new"', 7, "not a driver version"),
        ('"osx-arm64"', '"mac"', 8, "osx-arm64"),
        ('"osx-arm64" }', '"osx-arm64", gpu = "M2" }', 8, "no NVIDIA GPU"),
        ("mac =", '"my.mac" =', 8, "machine's name"),
        ("pip =", "pipp =", 11, "The nearest is `pip`"),
        ("numpy<1.24", "--index-url=x", 11, "not a pip requirement"),
    ],
)
def test_a_fault_names_its_line_and_the_way_on(old, new, line, said):
    with pytest.raises(UsageError) as raised:
        read_table(Path("envkit.toml"), FULL.replace(old, new))
    assert f"line {line}:" in raised.value.message
    assert said in str(raised.value)


def test_a_line_is_that_of_envkits_own_table():
    text = '[tool.other]\ntests = 1\n\n[tool.envkit]\n# tests = "old"\ntests = "pytest"\n'
    with pytest.raises(UsageError, match="line 6"):
        read_table(Path("pyproject.toml"), text)


def test_the_nearest_project_file_above_counts(tmp_path):
    files = {"pyproject.toml": "tool.envkit.python = '3.11'", "a/pyproject.toml": "# no envkit"}
    write_project(tmp_path, files | {"b/envkit.toml": ""})
    assert find_project_file(tmp_path / "a") == tmp_path / "pyproject.toml"
    assert find_project_file(tmp_path / "b") == tmp_path / "b/envkit.toml"
    (tmp_path / "envkit.toml").touch()
    with pytest.raises(UsageError, match="has both"):
        find_project_file(tmp_path)


def project_of(folder, files):
    write_project(folder, files if "pyproject.toml" in files else files | {"envkit.toml": ""})
    return TeamProject(find_project_file(folder))


def written(team):
    return {name: change.after.decode() for name, change in team.changes.items()}


STANDARD = '[project]\nname = "x"\ndependencies = [\n  "torch",  # why\n{}]\n[tool.envkit]\n'
POETRY = '[tool.poetry.dependencies]\ntorch = "^2"  # why\n{}\n[tool.envkit]\n'
CONDA = "dependencies:\n  - pytorch  # why\n  - pip:\n      - tqdm\n{}name: x\n"


@pytest.mark.parametrize(
    ("name", "form", "added", "changed"),
    [
        ("pyproject.toml", STANDARD, '  "rich<14",\n', '  "rich[jupyter]==13.1",\n'),
        (
            "pyproject.toml",
            POETRY,
            'rich = "<14"\n',
            'rich = { version = "==13.1", extras = ["jupyter"] }\n',
        ),
        ("requirements.txt", "# ours\ntorch  # why\n{}", "rich<14\n", "rich[jupyter]==13.1\n"),
        ("environment.yml", CONDA, "      - rich<14\n", "      - rich[jupyter]==13.1\n"),
    ],
)
def test_an_edit_changes_one_line_of_the_projects_own_list(tmp_path, name, form, added, changed):
    team = edits.installing(project_of(tmp_path, {name: form.format("")}), ["rich<14"])
    assert written(team) == {name: form.format(added)}
    assert written(edits.installing(team, ["Rich"])) == written(team)
    team = edits.installing(team, ["rich[jupyter]==13.1"])
    assert written(team) == {name: form.format(changed)}
    assert written(edits.uninstalling(team, ["RICH"])) == {}


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_an_edit_keeps_a_files_encoding_and_line_endings(tmp_path, mark, encoding):
    team = project_of(tmp_path, {})
    (tmp_path / "requirements.txt").write_bytes(mark + "# é\r\ntorch".encode(encoding))
    [change] = edits.installing(team, ["rich"]).changes.values()
    assert change.after == mark + "# é\r\ntorch\r\nrich\r\n".encode(encoding)


def test_a_recipe_takes_the_place_of_the_frameworks_requirement(tmp_path):
    team = project_of(tmp_path, {"requirements.txt": "tensorflow-gpu==2.4  # old\n"})
    assert written(edits.installing(team, ["tf2.9-gpu", "torch2.5.1-cpu", "jax-gpu"])) == {
        "requirements.txt": "tensorflow==2.9.*  # old\ntorch==2.5.1\njax\n"
    }


def test_conda_packages_groups_extras_and_paths_each_have_their_place(tmp_path, monkeypatch):
    own = STANDARD.format("") + '[project.optional-dependencies]\nviz = ["plots"]\n'
    team = project_of(
        tmp_path, {"pyproject.toml": own, "my lib/pyproject.toml": '[project]\nname = "lib"'}
    )
    monkeypatch.chdir(tmp_path)
    team = edits.installing(team, ["conda-forge::ffmpeg"], [".[viz]", "my lib"])
    team = edits.installing(
        edits.installing(team, ["pytest"], groups=["dev"]), ["sphinx"], groups=["docs"]
    )
    entries = {entry.name: entry for entry in team.project.entries}
    assert entries.keys() == {"torch", "ffmpeg", "plots", "lib", "pytest", "sphinx"}
    assert (entries["lib"].url, entries["lib"].editable) == ((tmp_path / "my lib").as_uri(), True)
    assert str(tmp_path) not in written(team)["pyproject.toml"]
    team = edits.uninstalling(team, ["lib", "ffmpeg", "pytest"])
    assert {entry.name for entry in team.project.entries} == {"torch", "plots", "sphinx"}


@pytest.mark.parametrize(
    ("files", "command", "word", "said"),
    [
        (
            {"setup.py": "setup(install_requires=['six'])"},
            edits.uninstalling,
            "six",
            "does not edit",
        ),
        ({"requirements.txt": "six"}, edits.uninstalling, "sux", "Nearest: six"),
        (
            {"requirements.txt": f"six==1 --hash=sha256:{'0' * 64}"},
            edits.installing,
            "a",
            "another tool",
        ),
        ({}, edits.installing, "a @ https://me:secret@example.invalid/a.zip", "credentials"),
    ],
)
def test_what_cannot_be_edited_is_refused(tmp_path, files, command, word, said):
    with pytest.raises(UsageError, match=said):
        command(project_of(tmp_path, files), [word])


def test_a_machine_is_added_beside_the_others_and_their_comments(tmp_path):
    team = project_of(tmp_path, {"pyproject.toml": (before := pyproject("torch"))})
    team = with_machine(team, "lab", MachineEntry(platform="linux-64", gpu=("T4",)))
    assert written(team) == {
        "pyproject.toml": before + 'lab = { platform = "linux-64", gpu = "T4" }\n'
    }


@given(
    st.permutations(["torch==2.5.1", "six", "-e ./lib", "# a comment", "rich ; os_name == 'nt'"])
)
def test_the_digest_is_the_same_for_any_order_and_any_clone(tmp_path_factory, lines):
    def digest(lines):
        files = {"requirements.txt": "\n".join(lines), "lib/setup.py": "setup(name='lib')"}
        return project_of(tmp_path_factory.mktemp("clone"), files).inputs

    assert digest(lines) == digest(sorted(lines)) != digest([*lines, "tqdm"])


@pytest.fixture
def lock(tmp_path):
    record = {"name": "python", "version": "3.10.1", "build": "h_0", "sha256": "1" * 64}
    python = CondaPackage(
        record | {"url": "https://example.invalid/c/linux-64/python-3.10.1-h_0.conda"}
    )
    wheel = "https://mirror.invalid/six-1.0-py3-none-any.whl"
    pip = (
        PipPackage(name="lib", version=None, url=(tmp_path / "my lib").as_uri(), editable=True),
        PipPackage(
            name="ops",
            version="1",
            url=f"git+{tmp_path.parent.as_uri()}/ops@abc",
            build_need="nvcc",
        ),
        PipPackage(
            name="six", version="1.0", hashes=(f"sha256:{'2' * 64}",), files={wheel: "2" * 64}
        ),
    )
    machine = LockedMachine(
        entry=MachineEntry(platform="linux-64"),
        inputs="0",
        lock=Lock(platform="linux-64", conda=(python,), pip=pip),
        recipe=None,
        cuda_source="wheel",
        has_compilers=False,
        requested=Extras(pip=("six",)),
        caps={CONSTRAINTS: b"# why\nnumpy<2\n", PINNED: b"python 3.10.*\n"},
        lost_pins=(),
    )
    return TeamLock(python=None, as_of=date(2020, 1, 2), commits={}, machines={"ci": machine})


def test_a_lock_reads_back_whole_and_has_no_address_of_this_machine(tmp_path, lock):
    text = render_lock(lock, tmp_path)
    assert b"mirror.invalid" not in text
    assert b"file:" not in text
    again = parse_lock(tmp_path / "envkit.lock", text.decode())
    ours, theirs = lock.machines["ci"], again.machines["ci"]
    assert replace(theirs, lock=ours.lock) == ours
    assert theirs.lock.pip == ours.lock.pip
    assert render_lock(again, tmp_path) == text


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("packages:\n- conda", "<<<<<<< HEAD\npackages:\n- conda", "git checkout --theirs"),
        ("format: 1", "format: 2", "Upgrade envkit"),
        ("version: 7", "version: 8", "Upgrade envkit"),
        ("- numpy<2", "- --index-url=https://example.invalid", "damaged"),
        ("- python 3.10.*", "- evil::python", "damaged"),
        ("name: six", 'name: "six\\n--index-url=x"', "damaged"),
        (f"  sha256: '{'1' * 64}'\n", "", "no hash"),
        ("envkit:", "other:", "damaged"),
    ],
)
def test_a_lock_that_cannot_be_used_says_how_to_go_on(tmp_path, lock, old, new, said):
    text = render_lock(lock, tmp_path).decode()
    assert old in text
    with pytest.raises(EnvkitError, match=said):
        parse_lock(tmp_path / "envkit.lock", text.replace(old, new))


def test_a_last_line_that_ends_in_a_backslash_can_be_taken_out(tmp_path):
    (path := tmp_path / "requirements.txt").write_text(text := "torch\nsix \\")
    _, six = read_project(str(path)).entries
    assert replacing(six, None, Optionals())(text) == "torch"
