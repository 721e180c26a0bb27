"""The wheels that the makers of extensions publish, on stand-ins for their servers."""

import hashlib
import shutil
import socket

import pytest
from support.changes import Owner
from support.extensions import add_sdist, publish_compilers
from support.packages import Index
from support.projects import write_project
from support.server import serve
from support.user import User

from envkit._model.extensions import extension_data

TAG = "cp310-cp310-linux_x86_64"
FLASH = "Dao-AILab/flash-attention/releases/download"
HOSTS = {known.wheels.host for known in extension_data().packages.values() if known.wheels}
UNFIT = b"""raise ImportError("/lib/libc.so.6: version `GLIBC_2.99' not found (required by "
    + __path__[0] + "/_C.so)")"""


def publish_flash_attn(root, version, torch, cuda="12", code=b""):
    """As in the real wheels, only the name of the file has the local version."""
    files = {"flash_attn/__init__.py": code, "flash_attn/_C.so": b""}
    wheel = Index(root / "scratch").add("flash-attn", version, files, ["einops"], tag=TAG)
    name = f"flash_attn-{version}+cu{cuda}torch{torch}cxx11abiFALSE-{TAG}.whl"
    (folder := root / "makers" / FLASH / f"v{version}").mkdir(parents=True, exist_ok=True)
    wheel.rename(folder / name)


def publish_page(root, page, name, version, files=None):
    wheel = Index(root / "makers/files").add(name, version, files, tag=TAG)
    (path := root / "makers" / page).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<a href="/makers/files/{name}/{wheel.name.replace("+", "%2B")}">wheel</a>')


@pytest.fixture(scope="module")
def server(miniatures, tmp_path_factory):
    root = tmp_path_factory.mktemp("prebuilt") / "mirror"
    publish_compilers(miniatures, root)
    index = Index(root / "simple")
    for version in ("2.6.3", "2.7.4.post1", "2.8.3"):
        add_sdist(index, "flash-attn", version=version)
    script = (
        "import os\nassert 'CUDA=on -DCMAKE_CUDA_ARCHITECTURES=86' in os.environ['CMAKE_ARGS']\n"
    )
    script += "from setuptools import setup\nsetup(name={name!r}, version='1.0', packages=[])"
    add_sdist(index, "llama-cpp-python", script=script)
    index.add("cmake", "3.30")
    index.add("detectron2", "9.0")  # a stranger's
    publish_flash_attn(root, "2.8.3", "2.4")
    publish_flash_attn(root, "2.6.3", "2.4", "123")
    publish_flash_attn(root, "2.8.3", "2.5", code=UNFIT)
    publish_flash_attn(root, "2.7.4.post1", "2.5")
    publish_flash_attn(root, "2.6.3", "2.0", "118")
    publish_page(root, "torch-2.4.0+cu121.html", "torch-scatter", "1.0+pt24cu121")
    publish_page(root, "detectron2/wheels/cu121/torch2.4/index.html", "detectron2", "0.6+cu121")
    publish_page(root, "cu123/llama-cpp-python/index.html", "llama-cpp-python", "0.9")
    with serve(root) as server:
        server.root = root
        yield server


@pytest.fixture
def owner(tmp_path, shared_cache, server):
    user = User(tmp_path / "home", shared_cache, server.url)
    user.env |= {host.variable: f"{server.url}/makers" for host in HOSTS}
    user.env |= {"ENVKIT_VENDOR_INDEXES": "1", "ENVKIT_TORCH_INDEX": f"{server.url}/torch"}
    user.env["ENVKIT_NVIDIA_REDIST"] = f"{server.url}/redist"
    server.requests.clear()
    yield Owner(user, user.home / "env")
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture
def create(owner, server):
    flags = "--python=3.10", "--gpu=8.6", "-c", f"{server.url}/compilers"
    return lambda *words, **options: owner.result("create", *words, *flags, **options)


def versions(result):
    return {package["name"]: package["version"] for package in result["packages"]}


def compiles(result):
    return [extension["name"] for extension in result["extensions"]], result["stack"].get("nvcc")


def test_the_wheels_take_the_place_of_the_builds_and_are_locked_by_hash(owner, create, server):
    result = create("torch2.4-gpu", "flash-attn", "wants-scatter", "detectron2")
    assert compiles(result) == ([], None)
    assert result["imports"]["failed"] == []
    assert {"einops", "torch-scatter"} <= owner.versions.keys()
    assert owner.versions["detectron2"] == "0.6+cu121"

    owner.envkit("export", "-o", "shared")
    [wheel] = (server.root / "makers" / FLASH).glob("v2.8.3/*torch2.4*")
    locked = "".join(path.read_text() for path in (owner.user.home / "shared").glob("pip-*.lock"))
    assert hashlib.sha256(wheel.read_bytes()).hexdigest() in locked


def test_a_wheel_stays_until_a_limit_or_the_framework_changes(owner, create):
    create("torch2.4-gpu", "flash-attn")
    assert "flash-attn" not in owner.change("install", "wants-scatter")
    owner.change("uninstall", "wants-scatter")
    assert owner.change("install", "flash-attn<2.7", "--dry-run")["flash-attn"][1].startswith("2.6")
    owner.change("update", "torch2.0-gpu")
    assert "2.6.3%2Bcu118torch2.0" in owner.pins


def test_a_project_needs_no_compilers_and_syncs_to_the_same(owner, create):
    files = {"requirements.txt": "torch==2.0.1\nflash-attn", "main.py": "import flash_attn"}
    result = create("-f", write_project(owner.user.home / "project", files))
    assert compiles(result) == ([], None)
    assert "2.6.3%2Bcu118torch2.0" in owner.pins
    assert owner.change("sync", "-f", "project", "--python=3.10") == {}
    assert versions(create("-f", "project", "--offline", "--dry-run")) == versions(result)


def test_a_wheel_that_does_not_load_gives_way_to_another(owner, create):
    result = create("torch2.5-gpu", "flash-attn")
    assert [repair["code"] for repair in result["repairs"]] == ["wheel-unfit"]
    assert owner.versions["flash-attn"].startswith("2.7.4.post1")


def test_a_pinned_wheel_that_does_not_load_gives_way_to_a_build(owner, create):
    files = {
        "requirements.txt": "torch==2.5.1\nflash-attn==2.8.3",
        "main.py": "import torch, flash_attn",
    }
    result = create("-f", write_project(owner.user.home / "project", files))
    assert (compiles(result)[0], result["lost_pins"]) == (["flash-attn"], [])
    assert result["project"]["failed"] == []


def test_the_switch_keeps_envkit_from_their_servers(owner, create, server):
    owner.user.env["ENVKIT_VENDOR_INDEXES"] = "0"
    assert compiles(create("torch2.4-gpu", "flash-attn", "--dry-run"))[0] == ["flash-attn"]
    assert not [request for request in server.requests if "/makers" in str(request)]


def test_a_server_that_cannot_be_reached_is_named_once_and_the_source_is_built(owner, server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        owner.user.env["ENVKIT_GITHUB_RELEASES"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        words = "torch2.4-gpu", "flash-attn", "--python=3.10", "-c", f"{server.url}/compilers"
        done = owner.envkit("create", *words, "--dry-run")
    assert done.stderr.count("ENVKIT_GITHUB_RELEASES can name a mirror") == 1
    assert "nvcc" in done.stdout


def test_a_name_that_its_makers_keep_off_the_index_is_never_taken_from_there(create):
    error = create("torch2.5-gpu", "detectron2", "--dry-run", status=1)["error"]
    assert "git+https://github.com/facebookresearch/detectron2" in str(error)


def test_llama_cpp_is_for_cuda_on_a_machine_with_a_gpu(create):
    assert (
        versions(create("torch2.5-gpu", "llama-cpp-python", "--dry-run"))["llama-cpp-python"]
        == "0.9"
    )
    result = create("torch2.4-gpu", "llama-cpp-python==1.0")
    assert [extension["status"] for extension in result["extensions"]] == ["built"]
