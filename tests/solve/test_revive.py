"""`create -f` on a project's own files, against miniature mirrors."""

import io
import tarfile
from datetime import date, datetime, timezone

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging.version import Version
from support.packages import Channel, Index
from support.server import serve
from support.tools import tool
from support.user import conda_versions

from envkit._inspect.git import last_commit
from envkit._model.catalog import bundled_catalog
from envkit._model.spec import History
from envkit._plan.project.cutoff import project_cutoff

SPOKES = ("aaa", "bbb", "ccc")


def list_file(folder, name):
    with (folder / "index.html").open("a") as page:
        page.write(f'<a href="{name}" data-upload-time="2020-01-01T00:00:00Z">{name}</a>\n')


def publish_sdist(index, name, version):
    (folder := index.root / name).mkdir(exist_ok=True)
    metadata = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n".encode()
    with tarfile.open(path := folder / f"{name}-{version}.tar.gz", "w:gz") as tar:
        member = tarfile.TarInfo(f"{name}-{version}/PKG-INFO")
        member.size = len(metadata)
        tar.addfile(member, io.BytesIO(metadata))
    list_file(folder, path.name)


def make_local_package(folder):
    """Its build backend, like many an old setup script, refuses any Python but the project's."""
    wheel = Index(folder).add("lib-of-ours", "1")
    (folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    )
    (folder / "backend.py").write_text(
        "import os, shutil, sys\n"
        "assert os.path.isdir(sys.base_prefix + '/conda-meta') and sys.version_info[1] == 10\n"
        "def build_editable(folder, *rest, **options):\n"
        f"    return os.path.basename(shutil.copy({str(wheel)!r}, folder))\n"
    )


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A mirror with a past, for plans only. TensorFlow 2.9's era ended on 2022-11-16."""
    root = tmp_path_factory.mktemp("history")
    channel = Channel(root / "conda-forge")
    for name, version, depends, year in [
        ("python", "3.8.9", [], 2026),
        ("python", "3.10.9", [], 2026),
        ("pip", "25", ["python"], 2026),
        ("cudatoolkit", "11.2.2", [], 2026),
        ("cudatoolkit", "11.3.1", [], 2026),
        ("cudnn", "8.9.7", [], 2026),
        ("ffmpeg", "7", [], 2026),
        ("maps", "1", ["python", "shapes"], 2021),
        ("maps", "2", ["python", "shapes"], 2025),
        ("shapes", "1", ["python"], 2021),
        ("shapes", "2", ["python"], 2025),
        ("tensorflow", "2.9.3", ["python"], 2022),
        ("addons", "1", ["python", "tensorflow"], 2021),
        ("tqdm", "4.66", ["python"], 2024),
    ]:
        channel.add(name, version, depends=depends)
        built = datetime(year, 1, 1, tzinfo=timezone.utc)
        channel.records[-1]["timestamp"] = int(built.timestamp() * 1000)
    channel.add("last", "1")  # writes the index once more
    Channel(root / "lab").add("ours", "1")

    for folder in ("simple", "undated/simple"):
        index = Index(root / folder)
        for name, version, requires, uploaded in [
            ("tensorflow", "2.9.3", ["numpy>=1.20"], "2022-11-16"),
            ("nvidia-cuda-nvcc-cu11", "11.8.89", [], "2024-01-01"),
            ("numpy", "1.19.5", [], "2021-01-05"),
            ("numpy", "1.21.0", [], "2021-06-22"),
            ("numpy", "1.23.4", [], "2022-10-12"),
            ("numpy", "1.24.0", [], "2022-12-18"),
            ("numpy", "1.26.4", [], "2024-02-05"),
            ("numpy", "2.2.0", [], "2024-12-08"),
            ("tqdm", "4.50.0", [], "2020-09-28"),
            ("late", "1", ["numpy>=1.24"], "2020-01-01"),
            ("addons", "1", ["tensorflow"], "2021-01-01"),
            ("ours", "1", [], "2020-01-01"),
            ("inhouse", "1", [], None),
            ("compiled", "2", [], "2022-01-01"),
            *(("hub", version, [], "2020-01-01") for version in "12"),
            *((name, "1", ["hub"], "2020-01-01") for name in SPOKES),
            *((name, "2", ["hub>=2"], "2020-01-01") for name in SPOKES),
            # Each is at its newest only if the other is not.
            *((name, "1", [], "2020-01-01") for name in ("east", "west")),
            ("east", "2", ["west<2"], "2020-01-01"),
            ("west", "2", ["east<2"], "2020-01-01"),
        ]:
            index.add(name, version, None, requires, uploaded if folder == "simple" else None)
    index = Index(root / "simple")
    wheels = {**bundled_catalog().toolkits[Version("12.2")].wheels, "cudnn": "8.9.7.29"}
    for part, version in [*wheels.items(), ("nccl", "2.16.5"), ("cublas", "12.1")]:
        index.add(f"nvidia-{part}-cu12", str(version))
    index.add("nvidia-cuda-nvcc-cu12", "12.1.105")
    index.add("tensorflow", "2.15.1")
    index.add("torch", "2.1.2", requires=["nvidia-cublas-cu12==12.1"])
    wheel = Index(root / "scratch").add("compiled", "1")
    wheel = wheel.rename(root / "simple/compiled/compiled-1-cp38-none-any.whl")
    list_file(wheel.parent, wheel.name)
    publish_sdist(index, "compiled", "1")
    publish_sdist(index, "pure", "1")
    with serve(root) as server:
        yield server.url


class Plan:
    def __init__(self, report):
        self.report = report
        self.packages = {
            each["name"]: (each["source"], each["version"]) for each in report["packages"]
        }

    def said(self, text):
        """The one finding that has this text."""
        (found,) = (
            each for each in self.report["findings"] if text in each["message"] + each["evidence"]
        )
        return found


@pytest.fixture
def plan(user, history):
    user.use_mirror(history)

    def run(name, text, *arguments):
        (user.home / name).write_text(text)
        return Plan(user.envkit_json("create", *arguments, "-f", name, "--dry-run"))

    return run


def test_only_the_pins_that_cannot_work_give_way(plan):
    lines = "tensorflow==2.9.3\ntqdm==4.50.0\nnumpy==1.19.5\nnowhere==1\npure==1\ncompiled==1"
    result = plan("requirements.txt", lines, "--python", "3.10")
    versions = {name: version for name, (source, version) in result.packages.items()}
    assert {
        "tqdm": "4.50.0",
        "pure": "1",
        "numpy": "1.23.4",
        "compiled": "2",
    }.items() <= versions.items()
    assert "numpy>=1.20" in result.said("line 3")["message"]
    assert result.said("line 3")["code"] == "pin-conflict"
    assert result.said("nowhere is left out")["code"] == "package-unavailable"
    assert "no usable wheels" in result.said("compiled 2 replaces this pin")["message"]
    assert result.said("as of 2022-11-16")["severity"] == "info"


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations(["hub==1", *(f"{name}==2" for name in SPOKES), "west", "east"]))
def test_the_order_of_the_lines_never_changes_the_plan(plan, lines):
    result = plan("requirements.txt", "\n".join(["tensorflow==2.9.3", *lines]), "--python", "3.10")
    expected = {"hub": "2", "east": "2", "west": "1", **dict.fromkeys(SPOKES, "2")}
    assert {name: result.packages[name][1] for name in expected} == expected
    assert [lost["name"] for lost in result.report["lost_pins"]] == ["hub"]


def test_the_python_is_one_that_has_wheels_for_the_pins(plan):
    result = plan("requirements.txt", "tensorflow==2.9.3\ncompiled==1")
    assert (result.packages["python"][1], result.packages["compiled"][1]) == ("3.8.9", "1")


def test_the_day_moves_on_until_the_pins_can_be_met(plan):
    result = plan(
        "r.txt", "tensorflow-gpu==1.15.0\ninhouse", "tf2.9-gpu", "late", "--as-of=2021-07-01"
    )
    assert result.packages["numpy"] == ("pip", "1.24.0")
    assert "not as of 2021-07-01" in result.said("as of 2022-12-18")["message"]
    assert result.said("no upload times for inhouse")["severity"] == "warning"


def test_an_index_with_no_times_leaves_the_caps(plan, user, history):
    user.env["PIP_INDEX_URL"] = f"{history}/undated/simple"
    result = plan("e.yml", "dependencies: [tensorflow=2.9, lab::ours]", "tqdm", "--channel=lab")
    assert result.packages["ours"] == ("conda", "1")  # as its channel is allowed
    assert (result.packages["numpy"][1], result.packages["tqdm"][1]) == ("1.26.4", "4.50.0")
    assert "caps" in result.said("no upload times")["message"]


def test_conda_packages_come_from_where_their_versions_are(plan, user, old_rattler):
    user.env["PYTHONPATH"] = str(old_rattler)  # the other tests search with the newest
    packages = "python=3.10.4, cudatoolkit=11.3, tensorflow=2.9, maps, tqdm=4.50.0=py_0, addons"
    text = f"name: atlas\nchannels: [lab]\ndependencies: [{packages}, ffmpeg=4, ours]"
    result = plan("environment.yml", text)
    assert {
        "cudatoolkit": ("conda", "11.3.1"),
        "maps": ("conda", "1"),
        "shapes": ("conda", "1"),
        "tqdm": ("pip", "4.50.0"),
        "addons": ("pip", "1"),
        "tensorflow": ("pip", "2.9.3"),
        "ffmpeg": ("conda", "7"),
    }.items() <= result.packages.items()
    assert result.report["prefix"].endswith("/atlas")
    assert result.report["stack"]["cuda"] == "11.3"
    assert result.said("python 3.10.9 replaces")["evidence"].endswith("python=3.10.4")
    # PyPI's package of that name is a stranger's.
    assert "ours" not in result.packages
    assert "--channel" in result.said("ours is left out")["fix"]


def test_pytorch_and_another_framework_share_one_set_of_cuda_wheels(plan):
    result = plan("r.txt", "tensorflow[and-cuda]==2.15.1\ntorch==2.1.2\npython==3.10")
    assert (result.packages["torch"][1], result.packages["nvidia-cublas-cu12"][1]) == (
        "2.1.2",
        "12.1",
    )
    assert [each["framework"] for each in result.report["frameworks"]] == ["tensorflow", "torch"]
    assert result.report["stack"]["cuda"] == "12.1"


def test_a_project_is_built_and_its_file_is_left_alone(user):
    text = b"name: base\r\nprefix: /x\r\ndependencies:\r\n- python=3.10\r\n- vc=14\r\n- pip:\r\n"
    text += b"  - tensorflow-cpu==2.9.3\r\n  - protobuf==5.29.0\r\n  - pandas==1.5.2\r\n"
    text += b"  - -e ./lib\r\n"
    make_local_package(user.home / "lib")
    (file := user.home / "environment.yml").write_bytes(text)
    said = user.envkit("create", "-f", ".").stdout
    for code in ("cpu-only-build", "protobuf-too-new", "as of 2022-11-22"):
        assert code in said
    prefix = user.home / ".conda/envs/tf2.9.3-gpu"
    wanted = {"tensorflow": "2.9.3", "numpy": "1.23.5", "protobuf": "3.19.6", "pandas": "1.5.2"}
    assert wanted.items() <= user.pip_versions(prefix).items()
    assert (
        f"-e {(user.home / 'lib').as_uri()}" in (prefix / "etc/envkit/environment.yml").read_text()
    )
    user.run(prefix / "bin/python", "-c", "import lib_of_ours", cwd="/")
    assert conda_versions(prefix)["cudatoolkit"] == "11.2.2"
    assert file.read_bytes() == text


@pytest.mark.parametrize(
    ("line", "arguments", "status", "said"),
    [
        ("tensorflow>=1.11", ["--gpu=8.6", "-y"], 1, "may need porting"),
        ("torch==1.6.0", ["--gpu=8.9"], 1, "`-y` takes the nearest release"),
        ("tensorflow-gpu==1.15.2", ["--gpu=8.6"], 1, "envkit create tf2.4-gpu -f r.txt"),
        ("tensorflow==2.9.3", ["--as-of=1/2/2020"], 2, "--as-of 2020-06-30"),
    ],
)
def test_refusals_come_before_any_download(user, mirror, line, arguments, status, said):
    (user.home / "r.txt").write_text(line)
    asked = len(mirror.requests)
    assert said in user.envkit("create", "-f", "r.txt", *arguments, status=status).stderr
    assert len(mirror.requests) == asked


def test_the_projects_time_is_the_earlier_of_its_last_commit_and_its_era(user):
    (file := user.home / "[r].txt").write_text("tensorflow==2.3.0")
    assert last_commit([file]) is None
    git = (tool("git"), "-c", "user.name=a", "-c", "user.email=a@example.invalid")
    for words in (["init"], ["add", "."], ["commit", "-m.", "--date=2020-08-15T12:00Z"]):
        user.run(*git, *words)
    assert last_commit([file]) == date(2020, 8, 15)

    catalog = bundled_catalog()
    release = catalog.candidates("tf2.3.0-gpu", "linux-64")[0].release
    for as_of, committed, day in [
        (None, date(2020, 8, 15), date(2020, 8, 15)),
        (None, date(2024, 1, 1), date(2020, 12, 14)),
        (None, None, date(2020, 12, 14)),
        (date(2022, 1, 1), date(2020, 8, 15), date(2022, 1, 1)),
    ]:
        history = History(as_of=as_of, last_commit=committed)
        assert project_cutoff(catalog, release, history).day == day


def test_a_plan_lists_each_finding_once(user):
    (user.home / "limits.txt").write_text("pandas==9.9\n")
    lines = ["tensorflow==2.9.3", "-c limits.txt", "pandas==9.9", "sklearn", "sklearn==0.0"]
    lines += ["packaging==1", "packaging==1", "packaging==20.9"]
    (user.home / "requirements.txt").write_text("\n".join(lines))
    findings = user.envkit_json("create", "-f", "requirements.txt", "--dry-run")["findings"]
    messages = [finding["message"] for finding in findings]
    assert len(messages) == len(set(messages))
    [pandas] = [finding for finding in findings if finding["message"].startswith("pandas")]
    assert len(pandas["evidence"].splitlines()) == 2
