"""`envkit toolkit`, on miniature toolkits in each layout."""

import json
import os
import sys
from pathlib import Path

import pytest
from support.packages import shared_library
from support.shells import SHELLS
from support.toolkits import as_conda, as_debian, cublas, cudnn, lay_out, nvcc, toolkit
from support.tools import tool

from envkit import main
from envkit._inspect.toolkits import usual_trees
from envkit._model.target import SearchPaths
from envkit._model.toolkit import NEEDED_FILES

CUDNN_FOR_11 = ("8.9.7", "11.8")


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Run it on these trees, into `root`. Gives the JSON, or for bad usage the message."""
    monkeypatch.chdir(tmp_path)

    def run(trees, *flags, status=0):
        roots = [f"--root={lay_out(tmp_path / name, files)}" for name, files in trees.items()]
        assert main(["toolkit", "-o", "root", "--json", *roots, *flags]) == status
        out, err = capsys.readouterr()
        return err if "error" in (report := json.loads(out)) else report

    return run


def complete(cuda="11.8"):
    return toolkit(cuda) | cudnn("8.9.7", cuda)


def without(files, *parts):
    return {path: data for path, data in files.items() if not any(p in path for p in parts)}


def source_of(name):
    return Path("root", name).resolve(strict=True).relative_to(Path.cwd())


def snapshot(folder):
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in Path(folder).rglob("*")
    }


@pytest.mark.parametrize("layout", [dict, as_debian, as_conda], ids=["nvidia", "debian", "conda"])
@pytest.mark.parametrize("cuda", ["11.5", "12.2"])
def test_every_layout_gives_the_same_complete_root(run, tmp_path, layout, cuda):
    strangers = {"include/stdio.h": b"", "include/curses.h": b"", "lib64/libssl.so.3": b""}
    result = run({"tree": layout(complete(cuda) | strangers)})

    root = tmp_path / "root"
    assert (result["root"], result["findings"]) == (str(root), [])
    assert result["variables"] == {
        **dict.fromkeys(["CUDA_HOME", "CUDA_TOOLKIT_PATH", "TF_CUDA_PATHS"], str(root)),
        "CUDNN_INSTALL_PATH": str(root),
        "TF_CUDA_VERSION": cuda,
        "TF_CUDNN_VERSION": "8",
    }
    assert [name for name in (*complete(cuda), *NEEDED_FILES) if not (root / name).exists()] == []
    assert [name for name in strangers if (root / name).exists()] == []


def test_debians_real_nvcc_is_taken_and_not_the_script_that_starts_it(run):
    run({"tree": as_debian(complete())})
    assert source_of("bin/nvcc") == Path("tree/usr/lib/nvidia-cuda-toolkit/bin/nvcc")


@pytest.mark.parametrize(
    ("cuda", "blas", "fits"),
    [("10.1", "10.2.1", 1), ("10.1", "10.2.2", 0), ("10.2", "10.2.2", 1), ("10.2", "10.1.0", 0)],
)
def test_cuda_10_takes_only_its_own_cublas_from_usr(run, cuda, blas, fits):
    files = {f"usr/local/cuda-{cuda}/{path}": data for path, data in toolkit(cuda).items()}
    findings = run({"disk": files | as_debian(cublas(blas) | cudnn("7.6.5", cuda))})["findings"]
    assert Path("root/lib64/libcublas.so.10").exists() == fits
    assert Path("root/include/cublas_api.h").exists() == fits
    assert [finding["code"] for finding in findings] == ([] if fits else ["cuda-mismatch"])


@pytest.mark.parametrize("other", ["11.2", "12.2"])
def test_a_gap_is_not_filled_from_another_toolkit(run, other):
    trees = {"a": without(complete(), "cublas", "cufft"), "b": toolkit(other)}
    (finding,) = run(trees)["findings"]
    assert (finding["code"], finding["severity"]) == ("cuda-mismatch", "warning")
    assert all(name in finding["message"] for name in ("cuBLAS", "cuFFT"))
    assert "/b/lib64/libcublas.so" in finding["evidence"]
    assert not [target for target in snapshot("root").values() if "/b/" in str(target)]


def test_cudnn_is_the_one_built_for_this_cuda(run):
    run({"cuda": toolkit("11.2"), "for12": cudnn("8.9.7", "12.2"), "for11": cudnn(*CUDNN_FOR_11)})
    assert source_of("lib64/libcudnn.so").parts[0] == "for11"
    assert source_of("include/cudnn.h").parts[0] == "for11"


def test_of_two_cudnns_in_one_folder_it_is_the_one_with_headers(run):
    leftover = without(cudnn("7.6.5", "11.0"), "include")  # which also owns the bare name
    run({"tree": complete() | leftover})
    assert source_of("lib64/libcudnn.so").name == "libcudnn.so.8.9.7"
    assert not Path("root/lib64/libcudnn.so.7").exists()


def test_headers_of_one_version_and_a_library_of_another_are_refused(run):
    files = complete() | without(cudnn("8.1.0", "11.2"), "lib64")
    result = run({"tree": files})
    assert "is version 8.9.7, but its headers are 8.1.0" in result["findings"][0]["evidence"]
    assert "TF_CUDNN_VERSION" not in result["variables"]


def test_a_link_that_gives_a_library_another_versions_name_is_seen_through(run):
    files = without(complete(), "libcusolver") | {
        "lib64/libcusolver.so.10": shared_library("libcusolver.so.10"),
        "lib64/libcusolver.so.11": "libcusolver.so.10",
    }
    assert "is not libcusolver.so.11" in run({"tree": files})["findings"][0]["evidence"]


@pytest.mark.parametrize(("needs", "fits"), [("libcublas.so.11", True), ("libcublas.so.12", False)])
def test_tensorrt_is_linked_if_it_fits_and_never_missed(run, needs, fits):
    tensorrt = {
        "include/NvInferVersion.h": b"#define NV_TENSORRT_MAJOR 8\n",
        "lib/libnvinfer.so.8": shared_library("libnvinfer.so.8", [needs]),
    }
    assert run({"cuda": complete(), "tensorrt": tensorrt})["findings"] == []
    assert Path("root/include/NvInferVersion.h").exists() == fits


@pytest.mark.parametrize(
    ("files", "status", "named"),
    [
        (lambda: without(complete(), "libdevice"), 1, ["libdevice.10.bc"]),
        (lambda: without(complete(), "cuda.h"), 1, ["the CUDA runtime", "nvidia-cuda-dev"]),
        (lambda: complete() | {"bin/ptxas": nvcc("12.4")}, 1, ["bin/ptxas"]),
        (lambda: without(toolkit("11.8"), "cupti", "nvprune"), 0, ["cuDNN", "CUPTI", "nvprune"]),
    ],
)
def test_what_is_missing_is_named(run, files, status, named):
    (finding,) = run({"tree": files()}, status=status)["findings"]
    assert finding["code"] == "toolkit-incomplete"
    assert [name for name in named if name not in finding["message"] + finding["fix"]] == []


def test_choosing_among_several(run):
    trees = {"local": {}, "local/cuda-11.2": toolkit("11.2"), "local/cuda-12.2": toolkit("12.2")}
    trees["local/cuda-12.9"] = {"bin/nvcc": nvcc("12.9")}
    lay_out(Path.cwd(), {f"{name}/{p}": data for name in trees for p, data in trees[name].items()})

    def chosen(*flags):
        return run({"local": {}}, *flags)["variables"]["TF_CUDA_VERSION"]

    assert chosen() == "12.2"
    assert chosen("--cuda", "11") == chosen("--cuda", "11.2.2") == "11.2"
    assert not list(Path("root/lib64").glob("libcudart.so.12*"))
    Path("local/cuda").symlink_to("cuda-11.2")
    assert chosen() == "11.2"
    assert "cuda-11.2" in os.readlink("root/bin/nvcc")


@pytest.mark.parametrize(
    ("files", "flags", "evidence"),
    [
        (dict, [], "searched"),
        (lambda: {"bin/nvcc": b"\x7fELF"}, [], "searched"),
        (complete, ["--cuda", "11.2"], "found CUDA 11.8"),
    ],
)
def test_with_no_such_nvcc_nothing_is_made(run, files, flags, evidence):
    result = run({"tree": files() | {"README": b""}}, *flags, status=1)
    assert (result["root"], result["variables"]) == (None, {})
    assert evidence in result["findings"][0]["evidence"]
    assert not Path("root").exists()


def test_the_users_variables_come_first_but_never_a_root_of_ours(run, monkeypatch, tmp_path):
    run({"tree": complete()})
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "root"))
    monkeypatch.setenv("CUDA_PATH", str(tmp_path / "tree"))
    assert usual_trees(SearchPaths())[0] == tmp_path / "tree"


def test_a_second_run_keeps_what_the_user_added(run):
    run({"a": complete("11.8")})
    own = {"notes.txt": b"mine", "bin/nvcc.profile": b"edited", "lib64/libmine.so": "/nowhere"}
    lay_out(Path("root"), own)
    run({"b": complete("12.2")})
    after = snapshot("root")
    assert {name: after[Path("root", name)] for name in own} == own
    assert not [target for target in after.values() if "/a/" in str(target)]


@pytest.mark.parametrize(
    ("ours", "own"),
    [
        (False, {"root/notes.txt": b"mine"}),
        (False, {"root": b"a file"}),
        (True, {"root/include/cuda.h": b"patched"}),
        (True, {"root/bin/ptxas": "/opt/my/ptxas"}),
        (True, {"root/.envkit-toolkit.json": b"{"}),
    ],
)
def test_nothing_of_the_users_is_overwritten(run, ours, own):
    if ours:
        run({"a": complete()})
    lay_out(Path("b"), complete("12.2"))
    before = snapshot(lay_out(Path.cwd(), own))
    assert "`-o` a new" in run({"b": {}}, status=2)
    assert snapshot(Path.cwd()) == before


def test_nothing_is_written_through_a_folder_that_became_a_link(run):
    run({"a": complete()})
    Path("root/include").rename("mine")
    Path("root/include").symlink_to("../mine")
    before = snapshot("mine")
    assert "root/include is not envkit's" in run({"b": complete("12.2")}, status=2)
    assert snapshot("mine") == before


def test_a_root_of_a_later_format_is_left(run):
    lay_out(Path("root"), {".envkit-toolkit.json": b'{"format": 2}'})
    assert "Upgrade envkit" in run({"a": complete()}, status=1)


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--root", "nowhere"], "'nowhere' is not a folder"),
        (["--cuda", "latest"], "not a version"),
        (["--shell", "cmd"], "one of sh, bash"),
        (["-o", "a,b"], "path with ','"),
        (["-o", ""], "is empty"),
    ],
)
def test_bad_usage(run, flags, told):
    assert told in run({}, *flags, status=2)


@pytest.mark.parametrize("shell", SHELLS, ids=lambda shell: shell.name)
def test_each_shell_can_evaluate_the_output(tmp_path, shell, capsys, user):
    root = tmp_path / "o'brien\u2019s (é & *) !x"
    tree = lay_out(tmp_path / "tree", toolkit("11.8"))  # with a warning, which stays off stdout
    assert main(["toolkit", f"-o{root}", f"--root={tree}", "--shell", shell.name]) == 0
    out, err = capsys.readouterr()
    assert "cuDNN" in err
    (state,) = shell.states(user, [out])
    assert (state["CUDA_HOME"], state["TF_CUDA_VERSION"]) == (str(root), "11.8")


def test_the_syntax_is_by_default_that_of_the_users_shell(user):
    tree = lay_out(user.home / "tree", complete())
    command = f'eval "`{sys.executable} -m envkit toolkit -o root --root {tree}`"; echo $CUDA_HOME'
    done = user.run(tool("tcsh"), "-fc", command, env={"SHELL": "/bin/tcsh"})
    assert done.stdout == f"{user.home / 'root'}\n"
