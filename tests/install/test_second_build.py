"""What a build takes over from an earlier one: bytecode, and the solve of a recipe."""

import os
import shutil
import time
import zipfile

import pytest
from support.packages import Index
from support.server import serve
from support.sources import publish_sdist, source_files

LAYERED = {
    "layered/__init__.py": b"from . import first\nfrom layered.sub import (\n  second,\n)\n",
    "layered/first.py": b"def where():\n  import layered.lazy\n  return where.__code__.co_filename",
    "layered/sub/__init__.py": b"",
    "layered/sub/second.py": b"value = 1\n",
    "layered/lazy.py": b"",
}


@pytest.fixture
def own_mirror(user, miniatures, tmp_path):
    shutil.copytree(miniatures, root := tmp_path / "mirror", symlinks=True)
    with serve(root) as server:
        server.index, server.is_changing = Index(root / "simple"), True
        user.use_mirror(server.url)
        user.env["ENVKIT_CACHE_DIR"] = str(tmp_path / "cache")
        yield server


def publish_numpy(server, version):
    """The page's date must move on, as the server compares only whole seconds."""
    page = server.index.add("numpy", version).with_name("index.html")
    os.utime(page, (0, time.time() + 60 * int(version[-1])))


def compiled_by_import(user, prefix):
    """Import the package, and return the sources that Python had to compile for it."""
    log = user.run(prefix / "bin/python", "-Bv", "-c", "import layered").stderr.splitlines()
    compiled = (line for line in log if line.startswith("# code object from /"))
    return [line.rpartition("/")[2] for line in compiled if "/layered/" in line]


@pytest.mark.parametrize("link_mode", ["hardlink", "copy"])
def test_the_first_import_compiles_nothing(user, own_mirror, link_mode):
    own_mirror.index.add("layered", "1.0", LAYERED)
    first, second = user.home / "first", user.home / "second"
    for prefix in (first, second):
        arguments = ("tf2.9-gpu", "layered", "-p", prefix, "--no-verify")
        user.envkit("create", *arguments, env={"UV_LINK_MODE": link_mode})
        assert compiled_by_import(user, prefix) == []
        assert not list(prefix.glob("lib/python3.10/site-packages/layered/__pycache__/lazy.*"))
    script = "import layered; print(layered.first.where())"
    assert user.run(second / "bin/python", "-c", script).stdout.startswith(f"{second}/")

    source = second / "lib/python3.10/site-packages/layered/sub/second.py"
    source.unlink()
    source.write_text("value = 22\n")
    for prefix, value in ((second, "22\n"), (first, "1\n")):
        script = "import layered; print(layered.second.value)"
        assert user.run(prefix / "bin/python", "-c", script).stdout == value


def test_what_the_check_has_loaded_is_compiled_for_the_next_build(user, own_mirror):
    hidden = {"layered/sub/__init__.py": b"__import__('layered.' + 'lazy')\n"}
    own_mirror.index.add("layered", "1.0", LAYERED | hidden)

    def compiled(name, *flags):
        user.envkit("create", "tf2.9-gpu", "layered", "-p", name, *flags)
        return compiled_by_import(user, user.home / name)

    assert compiled("unchecked", "--no-verify") == ["lazy.py"]
    assert compiled("checked") == []
    assert compiled("next", "--no-verify") == []


def test_a_wheel_of_the_same_version_does_not_get_the_others_bytecode(user, own_mirror, tmp_path):
    for value in ("1", "2"):
        text = {"layered/sub/second.py": f"value = {value}\n".encode()}
        wheel = Index(tmp_path / value).add("layered", "1.0", LAYERED | text)
        user.envkit("create", "tf2.9-gpu", f"layered @ {wheel.as_uri()}", "-p", value)
        script = "import layered; print(layered.second.value)"
        assert user.run(user.home / value / "bin/python", "-c", script).stdout == f"{value}\n"


@pytest.mark.parametrize(
    ("edited", "first_fetches"), [("odd-1.dist-info/METADATA", False), ("odd/__init__.py", True)]
)
def test_a_wrong_record_is_not_taken_for_damage_again(
    user, own_mirror, tmp_path, edited, first_fetches
):
    with zipfile.ZipFile(Index(tmp_path / "honest").add("odd", "1")) as honest:
        members = {name: honest.read(name) for name in honest.namelist()}
    members[edited] += b"\n"
    with zipfile.ZipFile(wheel := tmp_path / "odd-1-py3-none-any.whl", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)

    def fetches_again(name):
        said = user.envkit("create", "-p", name, "--python=3.10", f"odd @ {wheel.as_uri()}").stderr
        return "Fetching odd again" in said

    assert (fetches_again("first"), fetches_again("second")) == (first_fetches, False)
    [cached] = tmp_path.glob("cache/*/archive-v*/*/odd/__init__.py")
    cached.write_text("")
    assert fetches_again("third")
    assert user.run("third/bin/python", "-c", "import odd; print(odd.__version__)").stdout == "1\n"


def test_a_source_with_a_long_log_is_named_when_it_does_not_build(user, own_mirror):
    files = source_files("wordy")
    files["backend.py"] = "print('checking for checksum\\n' * 99); raise SystemExit('no mpi.h')"
    files["PKG-INFO"] = "Metadata-Version: 2.2\nName: wordy\nVersion: 1\n"
    publish_sdist(own_mirror.index, "wordy", files)
    error = user.envkit_json("create", "-p", "env", "--python=3.10", "wordy", status=1)["error"]
    assert "wordy did not build" in error["message"]
    assert "no mpi.h" in error["message"]
    assert "conda-forge::wordy" in error["next_step"]


def test_a_recipe_is_solved_once_in_an_hour(user, own_mirror, tmp_path):
    def numpy_of(*arguments):
        own_mirror.requests.clear()
        result = user.envkit_json("create", "tf2.9-gpu", *arguments, "--force", "--no-verify")
        return next(each["version"] for each in result["packages"] if each["name"] == "numpy")

    assert numpy_of() == "1.26.4"
    publish_numpy(own_mirror, "1.26.5")
    assert (numpy_of(), own_mirror.requests) == ("1.26.4", [])
    assert "--refresh" in user.envkit("create", "tf2.9-gpu", "--dry-run").stderr
    for other_request in (["pandas"], ["--gpu=9.0"], ["--refresh"], []):
        assert numpy_of(*other_request) == "1.26.5"

    publish_numpy(own_mirror, "1.26.6")
    for path in tmp_path.glob("cache/*/locks-v1/*"):
        os.utime(path, (0, path.stat().st_mtime - 3601))
    assert numpy_of() == "1.26.6"
    for path in tmp_path.glob("cache/*/locks-v1/*"):
        path.write_text('{"conda": 1}')
    assert numpy_of() == "1.26.6"


def test_a_solve_that_no_longer_builds_is_forgotten(user, own_mirror, tmp_path):
    withdrawn = own_mirror.index.add("numpy", "1.26.5")
    user.envkit("create", "tf2.9-gpu", "-p", "first")
    shutil.rmtree(withdrawn.parent)
    publish_numpy(own_mirror, "1.26.4")
    shutil.rmtree(next(tmp_path.glob("cache/*/wheels-v*")))
    user.envkit("create", "tf2.9-gpu", "-p", "second", status=1)
    user.envkit("create", "tf2.9-gpu", "-p", "second")
    assert user.pip_versions(user.home / "second")["numpy"] == "1.26.4"
