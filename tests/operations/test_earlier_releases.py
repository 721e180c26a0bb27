"""What earlier releases stored opens today. tests/cases/stored has the files that they wrote."""

import hashlib
import json
import re
import shutil
import zipfile
from urllib.request import ProxyHandler, build_opener

import pytest
from support.changes import Owner
from support.earlier import as_first_release
from support.scratch import write
from support.toolkits import cudnn, lay_out, toolkit
from support.tools import ROOT

STORED = ROOT / "tests/cases/stored"
FIRST, SECOND = "2636586", "620c09a"
SITE = "lib/python3.10/site-packages"
LOADS_CUDNN = ("python", "-c", "import ctypes, tensorflow; ctypes.CDLL('libcudnn.so.8')")
each_release = pytest.mark.parametrize("release", [FIRST, SECOND])


def restore(stored, folder, **values):
    """Copy stored files, with values in place of the marks such as @PREFIX@."""
    files = {}
    # A journal's records are written last, since what is newer than they are counts as an edit.
    for path in sorted(stored.rglob("*"), key=lambda path: (path.name == "record.json", path)):
        if path.is_file():
            content = path.read_bytes()
            for mark, value in values.items() if path.suffix != ".whl" else ():
                content = content.replace(f"@{mark}@".encode(), str(value).encode())
            files[path.relative_to(stored)] = content
    write(folder, files)
    return folder


def restore_into(owner, stored):
    digest = hashlib.sha256((owner.prefix / "pip.conf").read_bytes()).hexdigest()
    restore(stored, owner.prefix, PREFIX=owner.prefix, PIP_CONF_SHA256=digest)


def hooks_of(release):
    """A release's export has the very hooks that it put in an environment."""
    [wheel] = (STORED / release / "export").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        return {
            name.partition(".data/data/")[2] or f"{SITE}/{name}": archive.read(name)
            for name in archive.namelist()
            if ".dist-info/" not in name
        }


@pytest.fixture
def built_by(build, changes_mirror):
    """Installs the packages as today, and exchanges all of envkit's own files for a release's."""

    def make(release, tiny="tiny==1.0"):
        owner = build("tf2.9-gpu", "plots", tiny, "--gpu=9.0", name="env")
        prefix = owner.prefix
        for folder in ("etc/envkit", "etc/conda", "share/envkit"):
            shutil.rmtree(prefix / folder)
        for path in (prefix / SITE).glob("*envkit*"):
            path.unlink()
        write(prefix, hooks_of(release))
        restore(STORED / release / "environment", prefix, PREFIX=prefix, MIRROR=changes_mirror.url)
        owner.user.run(prefix / "bin/python", "-I", "-S", prefix / "etc/envkit/layout.py")
        return owner

    return make


@pytest.fixture
def exported_by(user, environment, changes_mirror):
    """An export's locks must name the mirror's files, which are made anew for each test run."""
    url = changes_mirror.url
    records = [json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json")]
    addresses = "".join(
        f"{url}/conda-forge/{record['subdir']}/{record['fn']}#{record['sha256']}\n"
        for record in records
    )

    def conda_specs(block):
        comments = dict(re.findall(r"- (.+?)=\S+( #.*)", block[0]))
        return "".join(
            f"  - {record['name']}={record['version']}={record['build']}"
            f"{comments.get(record['name'], '')}\n"
            for record in records
        )

    def wheel_hash(pin):
        with build_opener(ProxyHandler({})).open(f"{url}/simple/{pin['name']}/") as page:
            digest = re.search(rf"-{pin['version']}-py3.*?=(\w+)", page.read().decode())[1]
        return pin[0][:-64] + digest

    def make(release):
        folder = restore(STORED / release / "export", user.home / "export")
        for name, pattern, replacement in [
            ("conda-linux-64.lock", r"(@MIRROR@.*\n)+", addresses),
            ("environment.yml", r"(?m)(^  - \S+=.*\n)+", conda_specs),
            ("pip-linux-64.lock", r"(?P<name>\S+)==(?P<version>\S+) \\\n.*", wheel_hash),
        ]:
            (folder / name).write_text(re.sub(pattern, replacement, (folder / name).read_text()))
        return folder

    return make


def faults(owner):
    found = owner.result("doctor", "--gpu=9.0", "--driver=580", status=None)["findings"]
    return {finding["code"] for finding in found if finding["severity"] != "info"}


@each_release
def test_an_environment_runs_and_is_repaired(built_by, release):
    owner = built_by(release)
    owner.envkit("run", "--", *LOADS_CUDNN)
    assert faults(owner) == set()
    assert owner.result("fix", "-y", "--gpu=9.0", "--driver=580")["packages"] == []
    hook = "etc/conda/activate.d/envkit.sh"
    assert (owner.prefix / hook).read_bytes() != hooks_of(release)[hook]
    said = owner.envkit("run", "printenv", "CUDA_CACHE_MAXSIZE").stdout
    assert said == "4294967296\n"  # from the manifest
    owner.envkit("run", "--", *LOADS_CUDNN)


@each_release
def test_an_environment_is_changed(built_by, release):
    owner = built_by(release)
    assert owner.change("install", "tool") == {"tool": (None, "1.0")}
    assert {*owner.change("uninstall", "plots")} == {"plots", "colours", "pandas"}
    # Only the second release recorded that tiny was asked for with a limit.
    assert owner.change("update") == ({"tiny": ("1.0", "2.0")} if release == FIRST else {})
    assert {*owner.change("update", "tf2.10-gpu", "--gpu=9.0")} == {"tensorflow", "keras"}
    owner.envkit("run", "--", *LOADS_CUDNN)


def test_the_recorded_gpu_chooses_the_next_stack(built_by):
    owner = built_by(SECOND)
    owner.user.env["CUDA_VISIBLE_DEVICES"] = ""  # as on a cluster's login node
    assert {*owner.change("update", "tf2.10-gpu")} == {"tensorflow", "keras"}
    assert owner.versions["cudatoolkit"] == "11.8.0"  # where another GPU would get 11.2


@each_release
def test_an_environment_is_exported(build, built_by, release):
    owner = built_by(release)
    assert owner.result("export", "-o", "shared")["warnings"] == []
    assert build("-f", "shared", name="copy").versions == owner.versions


@each_release
def test_an_export_is_built_and_synced(build, exported_by, release):
    export = exported_by(release)
    copy = build("-f", export)
    wanted = {"tensorflow": "2.9.3", "cudatoolkit": "11.8.0", "numpy": "1.26.4", "tiny": "1.0"}
    assert wanted.items() <= copy.versions.items()
    copy.envkit("run", "--", *LOADS_CUDNN)
    assert copy.envkit("run", "printenv", "CUDA_CACHE_MAXSIZE").stdout == "4294967296\n"
    pinned = (copy.prefix / "conda-meta/pinned").read_text()
    assert ("numpy <2" in pinned, "#" in pinned) == (True, False)
    assert copy.result("sync", "-f", export)["changed"] is False

    assert {*copy.change("uninstall", "plots")} == {"plots", "colours", "pandas"}
    assert {*copy.change("sync", "-f", export)} == {"plots", "colours", "pandas"}


def test_a_repair_is_undone(built_by):
    owner = built_by(FIRST)
    restore_into(owner, STORED / FIRST / "repaired")
    settings = (owner.prefix / "pip.conf").read_text()
    [undone] = owner.result("fix", "--undo")["packages"]
    assert (undone["name"], owner.versions["protobuf"]) == ("protobuf", "5.29.0")
    script = "import protobuf; print(protobuf.__version__)"
    assert owner.envkit("run", "--", "python", "-c", script).stdout == "5.29.0\n"
    assert (owner.prefix / "pip.conf").read_text() == settings
    assert not [*owner.prefix.glob(".envkit-undo/*/record.json")]


def test_a_killed_change_is_taken_back(built_by):
    owner = built_by(SECOND, tiny="tiny==2.0")
    restore_into(owner, STORED / SECOND / "killed")
    assert (
        "has been taken back" in owner.envkit("run", "--", "python", "-c", "import tiny.v1").stderr
    )
    assert (owner.versions["tiny"], "tiny==1.0" in owner.pins) == ("1.0", True)
    assert not [*owner.prefix.glob(".envkit-change"), *owner.prefix.rglob("*.before-undo")]
    assert owner.change("update") == {}  # the limit on tiny is back too


@pytest.mark.parametrize("relocated_by", ["its own script", "fix"])
def test_an_archive_is_changed_where_it_was_unpacked(user, built_by, relocated_by):
    packed = built_by(SECOND)
    restore_into(packed, STORED / SECOND / "packed")
    owner = Owner(user, packed.prefix.rename(user.home / "unpacked"))
    if relocated_by == "fix":
        assert faults(owner) == {"environment-moved"}
        owner.envkit("fix", "-y", "--gpu=9.0", "--driver=580")
    else:
        user.run(owner.prefix / "bin/python", owner.prefix / "etc/envkit/relocate.py")
    assert faults(owner) == set()
    assert owner.change("install", "tool") == {"tool": (None, "1.0")}
    activated = ("bash", "-c", '. "$0/bin/activate" && tool && "$@"', owner.prefix)
    assert user.run(*activated, *LOADS_CUDNN).stdout == "tool ran\n"


def test_a_cuda_root_is_renewed(user):
    old = lay_out(user.home / "old", toolkit("11.8") | cudnn("8.9.7", "11.8"))
    new = lay_out(user.home / "new", toolkit("12.2") | cudnn("8.9.7", "12.2"))
    root = restore(STORED / FIRST / "root", user.home / "root", PREFIX=old)
    links = dict(json.loads((root / ".envkit-toolkit.json").read_text())["links"])
    lay_out(root, links | {"bin/mine": "/opt/mine"})
    user.envkit("toolkit", "-o", root, "--root", new)
    targets = {path.readlink() for path in root.rglob("*") if path.is_symlink()}
    assert not [target for target in targets if target.is_relative_to(old)]
    assert (root / "bin/nvcc").readlink() == new / "bin/nvcc"
    assert (root / "bin/mine").is_symlink()


def test_with_no_request_record_uninstall_takes_the_dependencies_too(build, changes_mirror):
    extra = ("-c", f"{changes_mirror.url}/extra")
    owner = as_first_release(build("tf2.9-gpu", "plots", "tiny==1.0", "conda::player", *extra))
    assert {*owner.change("uninstall", "plots")} == {"plots", "colours", "pandas"}
    assert owner.requested == ["player", "tiny"]
    assert {*owner.change("uninstall", "player")} == {"player", "codec"}
    assert owner.change("update") == {"tiny": ("1.0", "2.0")}
    assert {*owner.change("update", "tf2.10-gpu")} == {"tensorflow", "keras"}


@pytest.mark.parametrize("colours", ["colours==1.0", "colours==2.0"], ids=["other", "same"])
def test_what_the_user_installed_stays(build, changes_mirror, colours):
    extra = ("-c", f"{changes_mirror.url}/extra")
    owner = as_first_release(build("tf2.9-gpu", "plots", "conda::player", "conda::codec", *extra))
    owner.pip("install", "--force-reinstall", colours, "tool")
    assert {*owner.change("uninstall", "plots", "player")} == {"plots", "pandas", "player"}
    assert {"colours", "tool", "codec"} <= owner.versions.keys()


def test_a_copy_of_an_export_loses_the_dependencies_too(user, build, changes_mirror):
    extra = ("-c", f"{changes_mirror.url}/extra")
    user.envkit("export", "tf2.9-gpu", "plots", "conda::player", *extra, "-o", "gpu")
    gone = build("-f", "gpu").change("uninstall", "plots", "player")
    assert {*gone} == {"plots", "colours", "pandas", "player", "codec"}


def test_with_no_gpu_in_sight_or_on_record_a_new_release_keeps_the_installed_cuda(built_by):
    owner = built_by("2636586")
    assert owner.versions["cudatoolkit"].startswith("11.8")
    assert {*owner.change("update", "tf2.10-gpu", "--dry-run")} == {"tensorflow", "keras"}
