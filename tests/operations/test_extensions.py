"""Compilers in an environment, and the packages that compile against its framework."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.extensions import SETUP, publish_compilers, write_extension
from support.server import serve
from support.shells import SHELLS
from support.toolkits import as_debian, lay_out, toolkit
from support.tools import tool
from support.user import User, conda_versions

from envkit._base.prefix import CUDA_HOME, GCC

STACK = ("--python", "3.10", "--gpu", "8.6", "--no-verify")


class Builder(User):
    """A user whose channels have the miniature compilers."""

    def __init__(self, home, cache, server):
        super().__init__(home, cache, server.url)
        self.server = server
        self.channel = ("-c", f"{server.url}/compilers")

    def create(self, *arguments, **options):
        return self.envkit_json("create", *STACK, *self.channel, *arguments, **options)

    def project(self, *lines, **extension):
        write_extension(self.home / "project/splat", **extension)
        (self.home / "project/requirements.txt").write_text("\n".join(lines))

    def codes(self, *arguments, **options):
        return codes(self.envkit_json("doctor", *arguments, status=None, **options))


def codes(result):
    return [each["code"] for each in result["findings"] if each["severity"] != "info"]


def statuses(result):
    return {each["name"]: each["status"] for each in result["extensions"]}


@pytest.fixture(scope="module")
def server(miniatures, tmp_path_factory):
    root = tmp_path_factory.mktemp("compilers") / "mirror"
    publish_compilers(miniatures, root)
    with serve(root) as server:
        server.root = root
        yield server


@pytest.fixture
def builder(tmp_path, shared_cache, server):
    server.requests.clear()
    server.faults.clear()
    yield Builder(tmp_path / "home", shared_cache, server)
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, shared_cache, server):
    """An environment with compilers, for two GPUs."""
    user = Builder(tmp_path_factory.mktemp("built") / "home", shared_cache, server)
    built = user.create("torch2.4-gpu", "--compilers", "--gpu", "7.5", "-p", "my env")
    assert (built["stack"]["nvcc"], built["stack"]["compiler"]) == ("12.1", "gcc 12")
    return user.home / "my env"


@pytest.mark.parametrize("shell", SHELLS, ids=lambda shell: shell.name)
def test_the_hooks_offer_the_compilers_and_yield_to_the_user(builder, prefix, shell):
    on, off = shell.hook("activate", prefix), shell.hook("deactivate", prefix)
    before, active, after = shell.states(builder, [shell.strict, on, off], {"CXX": "mine"})
    assert active["TORCH_CUDA_ARCH_LIST"] == "7.5;8.6+PTX"
    assert (active["CUDA_HOME"], active["CC"]) == (str(prefix / CUDA_HOME), str(prefix / GCC))
    assert active["CXX"] == "mine"
    assert Path(active["CPATH"].split(":")[0], "cuda.h").is_file()
    assert after == before | {"CONDA_PREFIX": str(prefix)}


def test_without_activation_the_shim_offers_them(builder, prefix):
    script = "import os, shutil, torch; print(os.environ['CUDA_HOME'], end='')"
    script += "; print('', shutil.which('nvcc'), shutil.which('ninja'), sep=':')"
    said = builder.run(prefix / "bin/python", "-c", script).stdout
    home = prefix / CUDA_HOME
    assert said.strip().split(":") == [str(home), f"{home}/bin/nvcc", f"{home}/bin/ninja"]
    assert "release 12.1" in builder.run(home / "bin/nvcc").stdout
    assert (home / "lib64/stubs/libcuda.so").is_file()


def test_doctor_warns_of_a_cuda_home_that_hides_the_right_nvcc(builder, prefix):
    for cuda, expected in (("13.0", ["nvcc-missing"]), ("12.6", [])):
        home = lay_out(builder.home / cuda, toolkit(cuda))
        assert builder.codes("-p", prefix, env={"CUDA_HOME": str(home)}) == expected


def test_condas_nvcc_is_the_nearest_to_the_frameworks_and_not_the_newest(builder):
    plan = builder.create("torch2.5-gpu", "conda-forge::cuda-nvcc", "--dry-run")
    versions = {each["name"]: each["version"] for each in plan["packages"]}
    assert (plan["stack"]["cuda"], versions["cuda-nvcc-impl"]) == ("12.4", "12.6.1")


def test_a_dry_run_reads_sources_without_running_them_or_fetching_a_framework(builder):
    lines = ("torch==2.4.1", "./splat", "wants-scatter", "unheard-of", "declares-torch")
    builder.project(*lines, requires="['einops']")
    plan = builder.create("-f", "project", "--dry-run")
    assert [*statuses(plan)] == ["declares-torch", "splat", "torch-scatter", "unheard-of"]
    assert {"einops", "ninja", "cuda-nvcc-impl"} <= {each["name"] for each in plan["packages"]}
    assert not (builder.home / "scripts-run").exists()
    assert not [path for path in builder.server.requests if "torch-9.0" in path]


def test_a_setup_script_that_hides_its_import_is_found_out(builder):
    hidden = "exec('from tor' + 'ch.utils.cpp_extension import CUDAExtension')"
    builder.project("torch==2.4.1", "./splat", script=hidden + re.sub("from torch.*", "", SETUP))
    assert statuses(builder.create("-f", "project", "--dry-run")) == {}  # which does not run it
    assert statuses(builder.create("-f", "project")) == {"splat": "built"}


def test_extensions_are_built_last_and_once(builder):
    checkout = write_extension(builder.home / "checkout", "from-git")
    headers = lay_out(builder.home / "headers", {"a.h": b""})
    (checkout / "module.c").write_text('#include "headers/a.h"')
    settings = "[user]\nname = n\nemail = e\n[protocol]\nallow = always\n"
    (builder.home / ".gitconfig").write_text(settings)
    for folder, add in ((headers, ["add", "."]), (checkout, ["submodule", "add", headers])):
        for step in (["init"], add, ["add", "."], ["commit", "-m", "m"]):
            builder.run(tool("git"), "-C", folder, *step)
    builder.project(
        "torch==2.4.1", "./splat", "unheard-of", f"git+{checkout.as_uri()}", code="int once;"
    )
    toolkit_13 = {"CUDA_HOME": str(lay_out(builder.home / "system", toolkit("13.0")))}
    create = ("create", "-f", "project", *STACK[:-1], *builder.channel, "--json")
    done = builder.envkit(*create, "-p", "env", env=toolkit_13)
    built = json.loads(done.stdout)
    assert statuses(built) == dict.fromkeys(("from-git", "splat", "unheard-of"), "built")
    assert built["imports"] == {"checked": 4, "failed": []}
    assert re.search(r"splat: 1 of 2 files after \d:\d\d\nBuilt splat in \d:\d\d", done.stderr)
    assert re.search(r"MAX_JOBS=[1-9]", Path(built["extensions"][0]["log"]).read_text())
    # Only its setup script knew that `unheard-of` needs this.
    assert "einops==0.8" in Path(built["pins"]).read_text()
    assert builder.pip_versions(builder.home / "env")["einops"] == "0.8"

    assert {*statuses(builder.create("-f", "project", "-p", "second")).values()} == {"cached"}
    builder.project("torch==2.4.1", "./splat", code="int edited;")
    assert statuses(builder.create("-f", "project", "-p", "third")) == {"splat": "built"}


def test_an_editable_extension_is_built_and_rebuilt_in_its_own_folder(builder):
    builder.project("torch==2.4.1", "-e ./splat")
    assert statuses(builder.create("-f", "project", "-p", "env")) == {"splat": "built"}
    assert len([*builder.home.glob("project/splat/splat/_C*.so")]) == 1
    assert builder.codes("-p", "env", "--gpu", "9.0") == ["extension-abi-mismatch"]
    fixed = builder.envkit_json("fix", "-p", "env", "-y", "--gpu", "9.0", *builder.channel)
    assert (fixed["rebuilds"], codes(fixed)) == (["splat"], [])
    assert fixed["variables"] == {"TORCH_CUDA_ARCH_LIST": "9.0+PTX"}


def test_a_failed_build_keeps_the_environment_and_gives_a_command_that_retries_it(builder):
    builder.project("torch==2.4.1", "./splat", code="#include <absent.h>")
    result = builder.create("-f", "project", "-p", "env", status=1)
    assert statuses(result) == {"splat": "failed"}
    [failure] = [each for each in result["findings"] if each["code"] == "extension-not-built"]
    assert "absent.h" in failure["evidence"]
    assert result["extensions"][0]["log"] in failure["message"]
    assert "splat" not in Path(result["pins"]).read_text()

    builder.project(code="int mended;")
    _, *retry = shlex.split(failure["fix"].partition(": ")[2])
    builder.envkit(*retry)
    builder.run("env/bin/python", "-c", "import torch, splat")


def test_an_export_is_rebuilt_for_the_teammates_gpu(builder):
    builder.project("torch==2.4.1", "./splat", "torch-scatter")
    builder.create("-f", "project", "-p", "env")
    builder.run(tool("git"), "init", "project")
    builder.envkit("export", "-p", "env", "-o", "project/gpu", *builder.channel)
    folder = builder.home / "project/gpu"
    text = (folder / "environment.yml").read_text()
    assert "cuda-nvcc-impl=12.1" in text
    assert "scatter" not in text

    copy = builder.envkit_json("create", "-f", folder, "-p", "copy", "--gpu", "7.0")
    assert statuses(copy) == {"splat": "built", "torch-scatter": "built"}
    assert builder.codes("-p", "copy", "--gpu", "7.0") == []
    assert builder.codes("-p", "env", "--gpu", "7.0") == ["extension-abi-mismatch"] * 2

    # A teammate with conda alone runs the comment's command, and their PyTorch asks the GPU.
    second = shlex.split(re.search(r"conda run -n env (.*)", text)[1])
    builder.run("copy/bin/python", "-m", "pip", "uninstall", "-y", "splat", "torch-scatter")
    builder.envkit("run", "-p", builder.home / "copy", "--", *second, cwd=folder)
    builder.run("copy/bin/python", "-c", "import torch, splat, torch_scatter")


def test_compilers_can_be_added_to_an_export_that_has_none(builder):
    builder.envkit("export", "torch2.4-gpu", "--python", "3.10", "-o", "gpu", *builder.channel)
    create = ("create", "-f", "gpu", "-p", "env", "--gpu", "8.6", *builder.channel)
    assert builder.envkit_json(*create, "--compilers")["stack"]["nvcc"] == "12.1"
    assert "release 12.1" in builder.envkit("run", "-p", "env", "--", "nvcc", "--version").stdout
    variable = builder.envkit("run", "-p", "env", "--", "printenv", "TORCH_CUDA_ARCH_LIST")
    assert variable.stdout.strip() == "8.6+PTX"
    assert builder.codes("-p", "env", "--gpu", "8.6") == []


def test_fix_rebuilds_what_was_built_for_another_pytorch(builder):
    builder.project("torch==2.4.1", "./splat", "torch-scatter")
    builder.create("-f", "project", "-p", "env")
    (builder.home / "env/etc/envkit/constraints.txt").write_text("")
    builder.run("env/bin/python", "-m", "pip", "install", "torch==2.5.1")
    load = ("env/bin/python", "-c", "import torch, splat, torch_scatter")
    assert "undefined symbol" in builder.run(*load, status=1).stderr
    found = builder.envkit_json("doctor", "-p", "env", "--gpu", "8.6", status=1)["findings"]
    assert [each["code"] for each in found] == [*["extension-abi-mismatch"] * 2, "pins-outdated"]
    assert found[0]["fix"] == f"envkit fix -p {builder.home / 'env'}"

    fixed = builder.envkit_json("fix", "-p", "env", "-y", *builder.channel)
    assert (fixed["rebuilds"], codes(fixed)) == (["splat", "torch-scatter"], [])
    builder.run(*load)
    builder.envkit("fix", "-p", "env", "--undo")
    assert builder.codes("-p", "env") == ["extension-abi-mismatch"]

    shutil.rmtree(builder.home / "project")
    builder.envkit("fix", "-p", "env", "--undo")
    lost = builder.envkit_json("doctor", "-p", "env", status=1)["findings"][0]
    assert "envkit fix" not in lost["fix"]


def test_install_builds_them_and_update_rebuilds_them_for_the_new_release(builder):
    builder.create("torch2.4-gpu", "-p", "env")
    builder.project()
    change = ("-p", "env", "-y", *builder.channel)
    load = ("env/bin/python", "-c", "import torch, splat, torch_scatter")
    builder.envkit("install", "project/splat", "torch-scatter", *change)
    builder.run(*load)

    builder.envkit("update", "torch2.5-gpu", *change)
    assert builder.pip_versions(builder.home / "env")["torch"] == "2.5.1"
    builder.run(*load)
    assert builder.envkit_json("doctor", "-p", "env", "--gpu", "8.6")["findings"] == []


def test_an_install_whose_build_fails_is_taken_back_with_its_compilers(builder):
    pins = Path(builder.create("torch2.4-gpu", "-p", "env")["pins"])
    before = pins.read_text(), conda_versions(builder.home / "env")
    builder.project(code="#include <absent.h>")
    splat = f"splat @ {(builder.home / 'project/splat').as_uri()}"
    install = ("install", splat, "-p", "env", "-y", *builder.channel)
    assert codes(builder.envkit_json(*install, status=1)) == ["extension-not-built"]
    assert (pins.read_text(), conda_versions(builder.home / "env")) == before
    assert not (builder.home / "env" / GCC).exists()


def test_fix_adds_compilers_and_takes_them_back(builder):
    builder.create("tf2.9-gpu", "-p", "env")
    env = builder.home / "env"
    before = conda_versions(env)
    disk = lay_out(builder.home / "disk", as_debian(toolkit("11.2")))
    fix = ("fix", "-p", "env", "--compilers", "-y", "--cuda-root", disk, *builder.channel)
    assert f"Take nvcc 11.2 from {disk}/usr" in builder.envkit(*fix).stdout
    assert conda_versions(env)["gxx"] == "9.1.0"
    assert (env / CUDA_HOME / "include/cuda.h").resolve() == disk / "usr/include/cuda.h"
    assert "release 11.2" in builder.envkit("run", "-p", "env", "nvcc").stdout
    assert "nothing to change" in builder.envkit(*fix).stdout

    builder.envkit("fix", "-p", "env", "--undo")
    assert conda_versions(env) == before
    assert [path.name for path in env.glob("share/envkit/*")] == ["cuda"]
    assert not (env / "bin/nvcc").exists()


def test_cuda_11_comes_from_nvidias_archives_by_their_hashes(builder):
    mirror = {"ENVKIT_VENDOR_INDEXES": "1", "ENVKIT_NVIDIA_REDIST": f"{builder.server.url}/redist"}
    create = ("tf2.9-gpu", "--compilers", "-p", "env")
    builder.server.faults["redistrib"] = 404
    assert (
        "ENVKIT_NVIDIA_REDIST"
        in builder.create(*create, env=mirror, status=1)["error"]["next_step"]
    )

    builder.server.faults = {}
    [archive] = Path(builder.server.root, "redist/cuda_cccl").rglob("*.xz")
    content = archive.read_bytes()
    archive.write_bytes(content + bytes(4))
    assert "Hash mismatch" in builder.create(*create, env=mirror, status=1)["error"]["message"]
    assert not (builder.home / "env").exists()

    archive.write_bytes(content)
    assert builder.create(*create, env=mirror)["stack"]["nvcc"] == "11.8"
    moved = (builder.home / "env").rename(builder.home / "moved")
    assert "release 11.8" in builder.run(moved / CUDA_HOME / "bin/nvcc").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("tf2.9-gpu", "--compilers"), "needs the nvcc of CUDA 11"),
        (("torch1.12-gpu", "--cuda", "10.2", "--allow-unsupported", "torch-scatter"), "CUDA 10.2"),
        (("torch2.4-gpu", "--compilers", "--venv"), "virtual env"),
    ],
)
def test_with_no_matching_nvcc_it_says_so_before_building(builder, environment, arguments, cause):
    python_310 = {"PATH": f"{environment / 'bin'}:{builder.env['PATH']}"}
    error = builder.create(*arguments, "-p", "env", env=python_310, status=1)["error"]
    assert (error["code"], cause in error["message"]) == ("nvcc-missing", True)
    assert not (builder.home / "env").exists()


def test_a_project_goes_without_what_cannot_be_built_and_is_told(builder):
    builder.project("torch==2.0.1", "flash-attn", "apex")
    plan = builder.create("-f", "project", "--dry-run")
    assert plan["extensions"] == []
    fixes = "\n".join(each["fix"] for each in plan["findings"])
    assert "pip install --no-build-isolation flash-attn" in fixes
    assert "apex @ git+https://github.com/NVIDIA/apex" in fixes
    assert not [path for path in builder.server.requests if "apex" in path]


def test_conda_forges_build_is_taken_where_the_framework_is_conda_forges(builder):
    plan = builder.create("torch2.1-gpu", "--cuda", "11.8", "torch-scatter", "--dry-run")
    assert (plan["stack"]["source"], plan["extensions"]) == ("conda-forge", [])
    assert "pytorch_scatter" in {each["name"] for each in plan["packages"]}


def test_a_projects_lock_builds_them_on_a_gpu_and_needs_its_channel_named(builder):
    builder.project("torch==2.4.1", "./splat", "torch-scatter")
    settings = 'python = "3.10"\nmachines.lab = { platform = "linux-64", gpu = "8.6" }\n'
    (root := builder.home / "project").joinpath("envkit.toml").write_text(settings)
    builder.envkit("lock", *builder.channel, cwd=root)
    assert "127.0.0.1" not in (root / "envkit.lock").read_text()
    assert "channel compilers" in builder.envkit("sync", "--machine=lab", cwd=root, status=2).stderr
    builder.envkit("sync", "--machine=lab", *builder.channel, cwd=root)
    printed = "import os, torch, splat, torch_scatter; print(os.environ['TORCH_CUDA_ARCH_LIST'])"
    assert builder.envkit("run", "python", "-c", printed, cwd=root).stdout.startswith("8.6")
    assert builder.envkit_json("sync", cwd=root)["packages"] == []
