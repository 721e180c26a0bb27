"""Repairing until it runs: `create`, `run --fix` and `fix --log`."""

import pytest
from support.changes import Owner
from support.projects import write_project
from support.scratch import snapshot

TENSORFLOW = "tensorflow==2.9.3"
NEEDS_POPPLER = """\
import os, sys
if not os.path.exists(sys.prefix + "/share/poppler/installed"):
    raise OSError("Unable to get page count. Is poppler installed and in PATH?")
"""


@pytest.fixture
def owner(user, decay_mirror):
    user.use_mirror(decay_mirror.url)
    return Owner(user, user.home / "my env")


@pytest.fixture
def create(owner):
    """Builds a project from its requirements and its script, and returns the result."""

    def create(requirements, script, *flags, status=0, **files):
        files |= {"requirements.txt": "\n".join([TENSORFLOW, *requirements]), "main.py": script}
        folder = write_project(owner.user.home / "project", files)
        return owner.result("create", "-f", folder, *flags, status=status)

    return create


def codes(result):
    return [repair["code"] for repair in result["repairs"]]


def test_a_removed_name_takes_the_last_release_that_has_it(owner, create):
    result = create(["hub"], "from hub import cached, listed")
    assert (owner.versions["hub"], codes(result)) == ("2.1", ["dependency-too-new"])
    assert "hub.cached" in result["repairs"][0]["message"]
    assert result["project"]["failed"] == []


def test_a_later_name_takes_the_first_release_that_has_it_and_reports_the_pin(owner, create):
    result = create(["hub==1.0"], "from hub import snapshot")
    assert (owner.versions["hub"], codes(result)) == ("4.0", ["dependency-too-old"])
    assert result["lost_pins"] == [{"name": "hub", "requested": "hub==1.0", "version": "4.0"}]


def test_no_repair_builds_the_first_plan(owner, create):
    result = create(["hub"], "from hub import cached", "--no-repair", status=1)
    assert (owner.versions["hub"], result["repairs"]) == ("5.0", [])


def test_repairs_last_until_the_project_says_otherwise_of_that_package(owner, create):
    create(["hub"], "from hub import cached")
    assert owner.change("sync", "-f", "project") == {}
    assert "hub" not in owner.change("update", "--dry-run")

    listed = owner.user.home / "project/requirements.txt"
    listed.write_text(f"{TENSORFLOW}\nhub\ntiny")
    assert owner.change("sync", "-f", "project") == {"tiny": (None, "2.0")}
    listed.write_text(f"{TENSORFLOW}\nhub>=4\ntiny")
    assert owner.change("sync", "-f", "project", "--no-verify") == {"hub": ("2.1", "5.0")}


def test_one_dependency_that_breaks_on_another_is_repaired_with_no_project(owner):
    result = owner.result("create", "tf2.9-gpu", "diffuse")
    assert (owner.versions["hub"], result["imports"]["failed"]) == ("2.1", [])


def test_the_package_that_the_user_left_open_is_the_one_to_move(owner, create):
    result = create(["hub==5.0", "caption"], "import caption")
    assert (owner.versions["hub"], result["lost_pins"]) == ("5.0", [])
    # That release is later than the project's date, which the other packages keep.
    assert (owner.versions["caption"], owner.versions["numpy"]) == ("2.0", "1.23.5")


def test_a_package_on_the_command_line_never_gives_way(owner):
    done = owner.envkit("create", "tf2.9-gpu", "diffuse", "hub==5.0", status=1)
    assert owner.versions["hub"] == "5.0"
    assert "Tried" in done.stdout
    assert "Installed TensorFlow" in done.stdout


def test_a_name_that_python_has_removed_takes_a_release_that_does_without_it(owner, create):
    result = create(["shell==0.6"], "import shell", "--python=3.10")
    assert (owner.versions["shell"], codes(result)) == ("0.7", ["dependency-too-old"])


def test_a_name_in_a_function_is_repaired_and_an_import_settles_a_maybe(owner, create):
    result = create(["arrays"], "import arrays as ar\ndef convert(x): return ar.float(x)")
    assert (owner.versions["arrays"], result["project"]["failed"]) == ("1.0", [])


def test_a_name_that_may_never_be_reached_does_not_overrule_a_pin(owner, create):
    result = create(["arrays==3.0"], "import arrays\ndef convert(x): return arrays.float(x)")
    assert (owner.versions["arrays"], result["repairs"]) == ("3.0", [])
    assert result["project"]["failed"] == ["arrays.float"]


def test_a_stray_file_drags_nothing_back(owner, create):
    result = create(["hub"], "import hub", **{"old/tools/convert.py": "from hub import cached"})
    assert (owner.versions["hub"], result["repairs"]) == ("5.0", [])


def test_a_missing_module_comes_from_metadata_and_never_from_a_guess(owner, create):
    result = create(["forgetful", "careless"], "import forgetful, careless", status=1)
    assert (codes(result), result["imports"]["failed"]) == (["module-missing"], ["careless"])
    assert "helper-lib" in owner.versions
    assert "squatted" not in owner.versions


def test_needs_that_contradict_each_other_end_in_one_state(owner, create):
    result = create(["hub"], "from hub import cached, snapshot", status=1)
    assert len(result["project"]["failed"]) == 1
    assert "pins-outdated" not in owner.codes()


def test_the_users_test_finds_what_no_import_shows(owner, create):
    script = f"import hub\nhub.fetch('a', token='b')\n{NEEDS_POPPLER}"
    result = create(["hub"], script, "--test", "python main.py")
    assert codes(result) == ["dependency-too-new", "system-package-missing"]
    assert (owner.versions["hub"], result["test"]["status"]) == ("3.0", 0)


def test_a_test_that_fails_by_itself_changes_nothing(create):
    result = create(["hub"], "assert 1 == 2", "--test", "python main.py", status=1)
    assert result["repairs"] == []
    assert "test-failed" in [finding["code"] for finding in result["findings"]]


@pytest.fixture
def installed(owner):
    owner.envkit("create", "tf2.9-gpu", "hub", "--no-verify")
    return owner


def run_fix(owner, script, status):
    (owner.user.home / "train.py").write_text(script)
    return owner.envkit("run", "--fix", "--", "python", "-B", "train.py", status=status)


def test_run_repairs_one_failure_after_another(installed):
    done = run_fix(installed, "import yaml\nfrom hub import fetch\nfetch(1, 2)\nprint('ran')", 0)
    assert done.stdout == "ran\n"
    assert (installed.versions["hub"], installed.versions["pyyaml"]) == ("2.1", "6.0")
    installed.envkit("fix", "--undo")
    assert installed.versions["hub"] == "5.0"


@pytest.mark.parametrize(
    "script",
    [
        "raise ValueError('shapes (2,3) and (4,5) not aligned')",
        "raise RuntimeError('CUDA out of memory. Tried to allocate 36.00 MiB')",
        "import hub; hub.fetsh",
        "import squatted",
        "import tqdm",
    ],
    ids=["bug", "full-gpu", "typo", "unknown-module", "own-module"],
)
def test_a_fault_of_the_users_own_changes_nothing(installed, script):
    write_project(installed.user.home / "src", {"tqdm/__init__.py": ""})
    before = installed.versions
    said = run_fix(installed, script, 1).stderr
    assert "no fault of the environment in this failure, so nothing was changed" in said
    assert installed.versions == before


def test_an_environment_that_stays_at_fault_is_as_it_was(installed):
    installed.envkit("run", "--", "python", "-c", "import tensorflow, hub")
    before = snapshot(installed.prefix / "etc"), installed.versions
    said = run_fix(installed, "import yaml\nraise OSError('PortAudio library not found')", 1).stderr
    assert "the environment is as it was" in said
    assert "Tried: Add pyyaml" in said
    assert (snapshot(installed.prefix / "etc"), installed.versions) == before


def test_fix_repairs_from_a_log(installed):
    log = run_fix(installed, "", 0).stderr + (
        "Traceback (most recent call last):\n"
        '  File "/elsewhere/demo.py", line 1, in <module>\n    from hub import cached\n'
        "ImportError: cannot import name 'cached' from 'hub' (/x/site-packages/hub/__init__.py)\n"
    )
    planned = installed.result("fix", "--log", "-", "--dry-run", stdin=log)
    assert (planned["changed"], installed.versions["hub"]) == (False, "5.0")
    result = installed.result("fix", "--log", "-", "-y", stdin=log)
    assert (result["changed"], codes(result)) == (True, ["dependency-too-new"])
    assert installed.versions["hub"] == "2.1"

    said = installed.envkit("fix", "--log", "-", stdin="ZeroDivisionError: division by zero").stdout
    assert "no fault of the environment" in said


def test_a_modules_name_is_not_taken_for_its_package(installed):
    assert "opencv-python" in installed.refusal("install", "cv2", status=2)


def test_syntax_that_fails_takes_the_nearest_release_that_imports(owner, create):
    result = create(["reserved==1.0"], "import reserved", "--python=3.10")
    assert (owner.versions["reserved"], codes(result)) == ("1.2", ["dependency-too-old"])


def test_any_other_failure_of_an_import_takes_a_release_that_imports(owner):
    owner.envkit("create", "tf2.9-gpu", "fragile")
    assert owner.versions["fragile"] == "1.0"


def test_a_log_of_an_import_that_works_here_changes_nothing(installed):
    log = (
        "Traceback (most recent call last):\n"
        '  File "/x/site-packages/hub/__init__.py", line 1, in <module>\n    load()\nKeyError: 1\n'
    )
    assert installed.result("fix", "--log", "-", "-y", stdin=log)["changed"] is False


def test_doctor_knows_of_a_failed_import_for_as_long_as_it_fails(owner, create):
    create(["careless", "hub"], "from hub import cached", "--no-repair", status=1)

    def failures():
        found = owner.result("doctor", "--gpu=8.6", "--driver=535", status=None)["findings"]
        return [
            (finding["message"].split("`")[1], finding["severity"])
            for finding in found
            if finding["code"] == "import-failed"
        ]

    assert failures() == [("import careless", "error"), ("from hub import cached", "error")]
    owner.change("uninstall", "careless")
    assert failures() == [("from hub import cached", "error")]
    owner.pip("install", "hub==2.1")
    assert failures() == [("from hub import cached", "warning")]
    owner.envkit("fix", "-y", status=None)
    assert failures() == []


def test_a_module_of_the_projects_that_nothing_has_compiled_is_not_passed_over(create):
    files = {"align/__init__.py": "from .align.core import path", "align/core.pyx": ""}
    result = create([], "import align", status=1, **files)
    assert "core.pyx" in str(result["findings"])
    create([], "import align", "--force", **files, **{"align/align/core.cpython-310.so": ""})
