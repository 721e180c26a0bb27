"""`install`, `uninstall` and `update`, against the miniature mirror."""

import json
import sys

import pytest
from support.packages import Index
from support.scratch import snapshot
from support.server import serve

from envkit._formats.pins import read_pins


def test_install_adds_only_what_is_needed_and_records_it(build):
    owner = build("tf2.9-gpu", "tiny==1.0")
    before, pins = snapshot(owner.prefix), owner.pins
    shown = owner.envkit("install", "pandas", "--dry-run").stdout
    assert "Install  pandas  2.3.0  pip" in shown  # 3.0.0 needs the numpy that is capped
    assert "Add `-y`" in owner.envkit("install", "pandas", status=2).stderr
    assert snapshot(owner.prefix) == before

    result = owner.result("install", "-y", "pandas")
    assert [(each["name"], each["after"]) for each in result["packages"]] == [("pandas", "2.3.0")]
    assert (result["changed"], result["imports"]) == (True, {"checked": 2, "failed": []})
    assert set(owner.pins.splitlines()) ^ set(pins.splitlines()) == {"      - pandas==2.3.0"}
    assert owner.requested == ["tiny==1.0", "pandas"]
    assert "pins-outdated" not in owner.codes()
    assert [path.name for path in owner.prefix.glob(".envkit*/*")] == ["change-1"]

    for same in ("pandas", "tensorflow", "tensorflow==2.9", "tf2.9-gpu"):
        assert owner.result("install", same, "--offline")["changed"] is False


def test_install_prefers_a_version_that_moves_nothing(build):
    owner = build("tf2.9-gpu")
    owner.pip("install", "pandas==1.5.2")
    assert owner.change("install", "plots") == {"plots": (None, "1.0"), "colours": (None, "2.0")}
    assert owner.change("install", "plots>=2") == {
        "plots": ("1.0", "2.0"),
        "pandas": ("1.5.2", "2.3.0"),
    }


def test_nothing_may_break_the_stack(build):
    owner = build("tf2.9-gpu")
    before = snapshot(owner.prefix)
    for command, argument, status, said in [
        ("install", "pandas>=3", 1, "envkit caps numpy<2 because"),
        ("install", "conda-forge::cudnn=8.1", 1, "part of the GPU stack"),
        ("install", "nvidia-cuda-nvcc-cu11<11", 1, "part of the GPU stack"),
        ("install", "tensorflow-cpu", 1, "would replace the TensorFlow"),
        ("install", "torch2.5-gpu", 1, "envkit update -p"),
        ("install", "python=3.9", 2, "--python"),
        ("install", "nonesuch", 1, "nonesuch"),
        ("install", "laggard", 1, "envkit update --python"),
        ("install", "$(id)", 2, "is not a package"),
        ("uninstall", "tensorflow", 1, "what this environment is for"),
        ("uninstall", "cudnn", 1, "part of the GPU stack"),
        ("uninstall", "numpy", 1, "needed by tensorflow"),
        ("uninstall", "nunpy", 2, "Nearest: numpy"),
        ("update", "cudatoolkit", 1, "part of the GPU stack"),
        ("update", "pandas", 2, "not installed"),
    ]:
        refusal = owner.refusal(command, argument, status=status)
        assert said in refusal, argument
        assert "excludes.txt" not in refusal
    assert snapshot(owner.prefix) == before
    assert owner.change("install", "wants-cpu") == {"wants-cpu": (None, "1.0")}


def test_a_package_that_does_not_import_is_taken_back(build):
    owner = build("tf2.9-gpu")
    before = snapshot(owner.prefix)
    result = owner.result("install", "-y", "faulty", "tiny", status=1)
    assert (result["changed"], result["imports"]["failed"]) == (False, ["faulty"])
    assert "no such thing" in result["findings"][0]["evidence"]
    assert "post-link" in owner.refusal("install", "conda-forge::broken", "tiny")
    assert snapshot(owner.prefix) == before
    assert "faulty" in owner.change("install", "faulty", "--no-verify")


def test_uninstall_takes_what_only_that_package_needed(build):
    owner = build("tf2.9-gpu", "plots", "pandas", "left", "right")
    site = owner.prefix / "lib/python3.10/site-packages"
    (site / "plots/empty").mkdir()  # as uv does for a wheel's entry that is a folder
    assert owner.change("uninstall", "plots", "left", "--offline") == {
        "plots": ("2.0", None),
        "colours": ("2.0", None),
        "left": ("1.0", None),
    }
    assert not (site / "plots").exists()
    assert sorted(path.name for path in site.glob("shared/*.py")) == ["__init__.py", "right.py"]
    assert owner.requested == ["pandas", "right"]
    owner.pip("check")


def test_conda_packages_come_and_go_as_with_conda(build, changes_mirror):
    owner = build("tf2.9-gpu")
    extra = ("-c", f"{changes_mirror.url}/extra")
    assert {*owner.change("install", "conda::player", *extra)} == {"player", "codec"}
    assert (owner.prefix / "share/player/found.txt").read_text() == "1"
    history = ("env", "export", "-p", owner.prefix, "--from-history")
    assert "player" in owner.user.conda(*history).stdout
    assert owner.change("update") == {}  # without their channel, they stay as they are
    assert {*owner.change("uninstall", "player")} == {"player", "codec"}
    assert not (owner.prefix / "lib/codec.txt").exists()
    assert "player" not in owner.user.conda(*history).stdout


def test_conda_takes_over_a_wheel_at_its_version(build):
    owner = build("tf2.9-gpu")
    owner.pip("install", "numpy==1.23.5")
    plan = owner.result("install", "conda-forge::pandas", "--dry-run")["packages"]
    numpy = {(each["source"], each["after"]) for each in plan if each["name"] == "numpy"}
    assert numpy == {("conda", "1.23.5"), ("pip", None)}


def test_update_keeps_to_the_request_and_passes_over_the_stack(build):
    owner = build("tf2.9-gpu", "plots<2", "--tested")
    owner.pip("install", "colours==1.0", "numpy==1.23.5", "tiny==1.0")
    assert owner.change("update", "colours") == {"colours": ("1.0", "2.0")}
    done = owner.envkit("update", "-y").stdout
    assert "tiny, from plain pip or conda" in done
    assert "plots<2" in done
    wanted = {"numpy": "1.26.4", "plots": "1.0", "tiny": "1.0", "cudnn": "8.1.0.77"}
    assert wanted.items() <= owner.versions.items()

    assert owner.change("update", "tiny") == {"tiny": ("1.0", "2.0")}
    assert not (owner.prefix / "lib/python3.10/site-packages/tiny/v1.py").exists()
    assert owner.change("update", "plots>=1") == {
        "plots": ("1.0", "2.0"),
        "pandas": ("1.5.2", "2.3.0"),
    }


def test_packages_that_no_index_has_are_kept_through_any_change(build):
    owner = build("tf2.9-gpu")
    wheels = Index(owner.user.home / "wheels")
    wheels.add("private", "1.0", requires=["pandas<2", "absent"])
    owner.pip("install", "--no-deps", "-f", wheels.root / "private", "private", "pandas==1.5.2")
    owner.pip("install", wheels.add("by-path", "1.0"))
    assert "private 1.0 was added" in owner.codes()["pins-outdated"]["evidence"]

    assert owner.change("install", "plots")["plots"] == (None, "1.0")
    assert "pins-outdated" not in owner.codes()
    assert "private==1.0" in owner.pins
    assert {*owner.change("uninstall", "plots")} == {"plots", "colours"}
    assert {*owner.change("update", "tf2.10-gpu")} == {"tensorflow", "keras"}
    assert {"private": "1.0", "by-path": "1.0"}.items() <= owner.versions.items()


def test_fix_keeps_the_pins_true(build):
    owner = build("tf2.9-gpu")
    owner.pip("install", "tiny")
    owner.pip("uninstall", "-y", "protobuf")
    evidence = owner.codes()["pins-outdated"]["evidence"].splitlines()
    assert evidence == ["protobuf is no longer installed", "tiny 2.0 was added"]
    owner.envkit("fix", "-y", status=None)
    assert "pins-outdated" not in owner.codes()
    assert owner.requested == []


def test_update_moves_to_another_release_and_back(build):
    owner = build("tf2.9-gpu", "pandas<2", "tool", "--gpu=9.0")
    caps = owner.prefix / "etc/envkit/constraints.txt"
    caps.write_text(caps.read_text() + "tiny<2\n")
    result = owner.result("update", "-y", "tensorflow==2.10")
    assert {each["name"] for each in result["packages"]} == {"tensorflow", "keras"}
    assert (result["recipe"], result["imports"]["failed"]) == ("tf2.10-gpu", [])
    assert "8 CUDA libraries load" in result["checked"]
    assert owner.versions["cudatoolkit"] == "11.8.0"  # for the GPU that it was built for
    assert "tensorflow==2.10.1" in owner.pins
    lines = caps.read_text().splitlines()
    assert {"tensorflow==2.10.1", "keras<2.11,>=2.10", "tiny<2"} <= {*lines}
    assert "tensorflow==2.9.3" not in lines

    assert owner.change("update", "tf2.9", "--gpu=8.6") == {
        "tensorflow": ("2.10.1", "2.9.3"),
        "keras": ("2.10.0", None),
        "cudatoolkit": ("11.8.0", "11.2.2"),
    }
    assert owner.requested == ["pandas<2", "tool"]


def test_the_users_own_caps_outlast_a_stack(build):
    owner = build("tf2.9-gpu")
    own = {
        "conda-meta/pinned": "# mine\nnumpy <1.27\nopenssl 3.*\ncudnn <9\n",
        "etc/envkit/constraints.txt": "numpy<1.25\n# the plots look wrong\nplots<2\n",
    }
    for name, lines in own.items():
        (owner.prefix / name).write_text((owner.prefix / name).read_text() + lines)
    owner.pip("install", "numpy")
    assert "numpy<1.25 because you added it" in owner.refusal("install", "numpy>1.25")
    owner.change("update", "tf2.10-gpu")
    for name, lines in own.items():
        text = (owner.prefix / name).read_text()
        assert text.endswith(lines)
        assert "2.9.3" not in text
        assert text.count("protobuf") == 1 + text.count("# protobuf")


def test_update_to_another_cuda_leaves_none_of_the_old(build):
    owner = build("tf2.9-gpu", "cupy", "tensorflow-probability", "--gpu=8.6")
    assert "cannot use" in owner.refusal("update", "tf2.3-gpu")
    owner.change("update", "tf2.18-gpu")
    versions = owner.versions
    assert not {"cudatoolkit", "cudnn", "cupy-cuda11x", "nvidia-cuda-nvcc-cu11"} & {*versions}
    assert versions["tensorflow-probability"] == "0.25.0"
    owner.envkit("run", "python", "-c", "import tensorflow, cupy")
    assert not (owner.prefix / "share/envkit/cuda/lib/libcudnn.so.8").exists()
    assert "cudatoolkit" not in (owner.prefix / "conda-meta/pinned").read_text()


def test_a_framework_that_arrives_shares_the_stack_and_can_leave_it(build):
    owner = build("tf2.18-gpu", "--python=3.10", "--gpu=8.6", "--driver=580")
    assert owner.change("install", "old-lightning")["torch"] == (None, "2.7.1")
    assert owner.change("install", "torchvision") == {"torchvision": (None, "0.22.1")}
    assert "cupy-cuda12x" in owner.change("install", "cupy")
    assert "needed by" in owner.refusal("uninstall", "torch")
    gone = owner.change("uninstall", "torch", "torchvision", "old-lightning", "cupy")
    assert (gone["torch"][1], gone["cupy-cuda12x"][1]) == (None, None)
    owner.envkit("run", "python", "-c", "import tensorflow")


def test_a_makers_build_takes_its_companions_from_the_maker(user, build, changes_mirror):
    user.env |= {"ENVKIT_VENDOR_INDEXES": "1", "ENVKIT_TORCH_INDEX": f"{changes_mirror.url}/torch"}
    owner = build("torch2.5-gpu", "--cuda=11.8", "--python=3.10")
    assert {*owner.change("install", "tiny", env={"ENVKIT_VENDOR_INDEXES": "0"})} == {"tiny"}
    assert owner.change("install", "timm") == {
        "timm": (None, "1.0"),
        "torchvision": (None, "0.20.1+cu118"),
    }


@pytest.mark.parametrize("command", ["install", "update"])
def test_a_lower_limit_takes_the_newest_below_it_and_moves_the_neighbours(user, build, command):
    index = Index(user.home / "index")
    for version, hub in {"2.3": [], "4.49": ["hub<1"], "5.3": ["hub>=1"]}.items():
        index.add("models", version, requires=hub)
    for version, models in {"0.1": "models>=4", "0.2": "models>=5"}.items():
        index.add("tuner", version, requires=[models])
    for version in ("0.9", "1.0"):
        index.add("hub", version)
    with serve(index.root) as server:
        user.env["PIP_EXTRA_INDEX_URL"] = server.url
        assert build("tf2.9-gpu", "models", "tuner").change(command, "models<4.50") == {
            "models": ("5.3", "4.49"),
            "hub": ("1.0", "0.9"),
            "tuner": ("0.2", "0.1"),
        }


def test_a_damaged_or_newer_record_is_refused(build):
    owner = build("tf2.9-gpu")
    record = owner.prefix / "etc/envkit/request.json"
    stored = json.loads(record.read_text())
    for text, said in [
        (json.dumps(stored | {"format": 2}), "Upgrade envkit"),
        (json.dumps(stored | {"pip": "pandas"}), "is damaged"),
        (json.dumps(stored | {"pip": ["a b"]}), "is damaged"),
        ("{", "is damaged"),
    ]:
        record.write_text(text)
        assert said in owner.refusal("install", "tiny")


def test_a_virtual_environment_that_envkit_did_not_make(user, changes_mirror):
    user.use_mirror(changes_mirror.url)
    user.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    user.envkit("install", "-yp", "venv", "tool", "plots")
    assert user.run(user.home / "venv/bin/tool").stdout == "tool ran\n"
    assert "plots==2.0" in (user.home / "venv/etc/envkit/requirements.txt").read_text()
    assert "pins-outdated" not in user.envkit("doctor", "-p", "venv", status=None).stdout
    assert "cannot hold" in user.envkit("install", "-yp", "venv", "conda::x", status=2).stderr
    user.envkit("uninstall", "-yp", "venv", "plots", "tool")
    assert user.pip_versions(user.home / "venv") == {}


@pytest.mark.parametrize("kind", ["conda", "venv"])
def test_envs(user, kind):
    assert user.envkit_json("envs") == []
    flags = ["--venv", f"--python={user.home / 'a/bin/python'}"] * (kind == "venv")
    user.envkit("create", "tensorflow==2.9", "-p", "a")
    user.envkit("create", "tensorflow2.9", *flags)
    user.envkit("create", "tf2.9-gpu", "-p", "b", *flags)
    listed = user.envkit_json("envs")
    assert [(each["name"], each["prefix"], each["recipe"]) for each in listed] == [
        ("tf2.9-gpu", str(user.home / ".conda/envs/tf2.9-gpu"), "tf2.9-gpu"),
        (None, str(user.home / "a"), "tf2.9-gpu"),
        (None, str(user.home / "b"), "tf2.9-gpu"),
    ]
    assert all(each["size"] > 10**6 for each in listed)
    user.envkit("remove", "-yp", "b")
    assert str(user.home / "b") not in user.envkit("envs").stdout


def test_the_hashes_in_a_virtual_environments_pins_are_no_packages(tmp_path):
    (pins := tmp_path / "etc/envkit/requirements.txt").parent.mkdir(parents=True)
    pins.write_text("a==1 \\\n    --hash=sha256:00\nb @ file:///b \\\n    --hash=sha256:11\n")
    assert read_pins(tmp_path).versions == {"a": "1", "b": None}


def test_a_change_leaves_the_next_activation_nothing_to_build(build):
    owner = build("tf2.9-gpu", "plots")
    stamp = owner.prefix / "share/envkit/cuda/stamp"
    for arguments in (["install", "tiny"], ["uninstall", "plots", "--no-verify"]):
        owner.change(*arguments)
        built = stamp.stat().st_mtime_ns
        owner.envkit("run", "python", "-c", "import tensorflow")
        owner.envkit("run", "true")
        assert stamp.stat().st_mtime_ns == built


def test_a_channel_is_remembered_until_another_is_named(build, changes_mirror):
    owner = build("tf2.9-gpu", "-c", f"{changes_mirror.url}/extra")
    assert owner.change("install", "conda::codec") == {"codec": (None, "1")}
    owner.change("install", "tiny", "-c", "conda-forge")
    assert "player" in owner.refusal("install", "conda::player")


def test_a_channel_with_credentials_is_not_remembered(build, changes_mirror):
    channel = changes_mirror.url.replace("://", "://me:hunter2@") + "/extra"
    owner = build("tf2.9-gpu", "conda::codec", "-c", channel)
    stored = (owner.prefix / "etc/envkit/request.json").read_text()
    assert "hunter2" not in stored
    assert "extra" not in stored
