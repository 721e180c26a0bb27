"""Repairs, judged by what the real loader and real Python then do."""

import json
import subprocess
from pathlib import Path

import pytest
from support.packages import CUDA_9
from support.scratch import PYTHON, TF_2_9, elf, put_libraries, put_tools, snapshot, write
from support.tools import tool
from support.user import conda_versions, simulated

pytest_plugins = ["support.clinic"]
MATH = ("cufft", "curand", "cusolver", "cusparse")
CUDA_10_1 = ["libcudart.so.10.1", *(f"lib{name}.so.10" for name in MATH)]
BLAS, LT = "libcublas.so.10", "libcublasLt.so.10"


def changes(report):
    return {each["name"]: (each["before"], each["after"]) for each in report["packages"]}


def test_the_hand_recipe_with_real_micromamba_pip_and_conda(user, mirror, tmp_path):
    prefix, sim = tmp_path / "hand", simulated()
    specs = ("python=3.10", "pip", "cudatoolkit=11.2", "--no-pyc", "--override-channels")
    user.run(
        tool("micromamba"), "create", "-qyp", prefix, "-c", f"{mirror.url}/conda-forge", *specs
    )
    user.run(prefix / "bin/python", "-m", "pip", "install", "tensorflow==2.9.3", "pandas")
    write(prefix, {"conda-meta/pinned": "python 3.10.*"})
    before = snapshot(prefix)

    report = user.envkit_json("fix", "-y", "-p", prefix, under=sim)
    assert report["findings"] == []
    assert changes(report) == {
        "cudnn": (None, "8.9.7.29"),
        "numpy": ("2.2.0", "1.26.4"),
        "pandas": ("3.0.0", "2.3.0"),  # which needed numpy 2
        "nvidia-cuda-nvcc-cu11": (None, "11.8.89"),
    }
    assert "8.9.7.29" in user.conda("list", "-p", prefix, "cudnn").stdout
    user.run(prefix / "bin/python", "-m", "pip", "install", "-U", "numpy")
    assert user.pip_versions(prefix)["numpy"] == "1.26.4"
    assert (prefix / "conda-meta/pinned").read_text().startswith("python 3.10.*\nprotobuf")

    user.envkit("fix", "--undo", "--offline", "-p", prefix)
    assert snapshot(prefix) == before


@pytest.fixture
def split_toolkit(clinic):
    """As NVIDIA's packages for 10.1 install it."""
    root = put_tools(clinic.root / "local/cuda-10.1", "10.1.243")
    main = put_libraries(root / "targets/x86_64-linux/lib", CUDA_10_1, "10.1.243")
    put_libraries(main, ["libcudnn.so.7"], "7.6.5")
    put_libraries(main / "stubs", [BLAS, LT])
    (root / "lib64").symlink_to(main)
    blas = clinic.root / "local/cuda-10.2/targets/x86_64-linux/lib"
    write(blas, {BLAS: elf(BLAS, (LT,)), LT: elf(LT)})
    # CUDA 11 reuses two of the names.
    put_libraries(clinic.root / "local/cuda", ["libcudart.so.11.0", *CUDA_10_1[1:3]])
    return root, blas


@pytest.mark.parametrize("half_fixed", [False, True])
def test_cublas_under_the_wrong_toolkit(clinic, split_toolkit, monkeypatch, half_fixed):
    root, blas = split_toolkit
    environment = clinic.environment().add_tensorflow("2.3.4")
    names, roots = [*CUDA_10_1, BLAS, "libcudnn.so.7"], ("--cuda-root", root.parent)
    if half_fixed:
        (root / "lib64" / BLAS).symlink_to(blas / BLAS)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(root / "lib64"))
    assert BLAS not in environment.really_loaded(names)
    finding = clinic.doctor(environment, *roots)["cuda-library-missing"]
    assert f"in {blas}: {f'{LT} (for {BLAS})' if half_fixed else BLAS}" in finding["evidence"]
    assert "--cuda-root" in finding["fix"]

    outside = snapshot(root.parent)
    report = clinic.fix(environment, *roots)
    assert (report["packages"], report["findings"]) == ([], [])
    loaded = environment.really_loaded([*names, LT])
    assert (loaded.pop(BLAS), loaded.pop(LT)) == (blas / BLAS, blas / LT)
    assert [path.parent for path in loaded.values()] == [(root / "lib64").resolve()] * 6
    assert (environment.prefix / "bin/ptxas").samefile(root / "bin/ptxas")
    assert snapshot(root.parent) == outside
    assert clinic.doctor(environment) == {}


def test_a_stub_is_never_linked(clinic, split_toolkit):
    root, blas = split_toolkit
    (blas / BLAS).unlink()
    (blas / BLAS).symlink_to(root / "lib64/stubs" / BLAS)
    environment = clinic.environment().add_tensorflow("2.3.4")
    report = clinic.fix(
        environment, "--cuda-root", root, "--cuda-root", root / "lib64/stubs", status=1
    )
    assert not any("cublas" in link for link in report["links"])
    assert f"cannot load {BLAS}" in report["findings"][0]["message"]


@pytest.mark.parametrize(("cuda", "suited"), [("8.0", "tf1.4-gpu"), ("10.0", "tf2.0-gpu")])
def test_no_link_can_stand_in_for_another_cuda(clinic, cuda, suited):
    names = [name.replace("9.0", cuda) for name in CUDA_9]
    lib = put_libraries(clinic.root / "cuda/lib64", names, f"{cuda}.61")
    environment = clinic.environment("conda").add_tensorflow("1.12.0", name="tensorflow-gpu")
    for folder in (lib, environment.prefix / "lib"):
        (folder / "libcublas.so.9.0").symlink_to(lib / f"libcublas.so.{cuda}")

    report = clinic.fix(environment, "--cuda-root", lib.parent, status=1)
    assert (report["links"], report["packages"]) == ([], [])
    assert list((environment.prefix / "share/envkit/cuda/lib").iterdir()) == []
    finding = report["findings"][0]
    assert "libcublas.so.9.0" in finding["message"]
    assert f"no link can make CUDA {cuda}" in finding["message"]
    assert "Get CUDA 9.0 and cuDNN 7" in finding["fix"]
    assert f"suits CUDA {cuda}: envkit create {suited}" in finding["fix"]


def test_a_system_toolkit_that_shadows_the_environments_own(clinic, monkeypatch):
    runpath = ":".join(f"$ORIGIN/../nvidia/{name}/lib" for name in (*MATH, "cublas", "cudnn"))
    environment = clinic.environment().add_cuda_wheels()
    environment.add_tensorflow("2.14.1", f"-Wl,--enable-new-dtags,-rpath,{runpath}")
    root = put_tools(clinic.root / "cuda-11.2", "11.2.152")
    put_libraries(root / "lib64", TF_2_9[:-1], "11.2.152")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(root / "lib64"))
    monkeypatch.setenv("PATH", f"{root}/bin:/usr/bin:/bin")
    names = ["libcublas.so.11", "libcudart.so.11.0"]
    assert all(path.is_relative_to(root) for path in environment.really_loaded(names).values())
    findings = json.loads(clinic.run("doctor", environment, "--json", status=1).out)["findings"]
    assert [each["code"] for each in findings] == ["library-path-pollution"] * 2
    assert f"{root}/bin/ptxas (11.2.152) hides" in findings[1]["evidence"]

    assert clinic.fix(environment)["findings"] == []
    loaded = environment.really_loaded(names)
    assert [path.is_relative_to(environment.prefix) for path in loaded.values()] == [True, True]
    script = '. "$1/bin/activate" && ptxas'
    assert b"11.8" in subprocess.check_output(["bash", "-c", script, "-", environment.prefix])


def test_the_wrong_conda_toolkit_is_replaced_with_its_cudnn(clinic):
    environment = clinic.environment("conda").add_tensorflow()
    environment.add_conda("cudatoolkit", "10.1.243", {f"lib/{n}": elf(n) for n in CUDA_10_1})
    cudnn = {"lib/libcudnn.so.7": elf("libcudnn.so.7")}
    environment.add_conda("cudnn", "7.6.5", cudnn, depends=["cudatoolkit 10.1.*"])
    before = snapshot(environment.prefix)
    assert clinic.fix(environment)["findings"] == []
    assert conda_versions(environment.prefix)["cudatoolkit"] == "11.2.2"
    assert not (environment.prefix / "lib/libcudnn.so.7").exists()
    assert "-::cudatoolkit-10.1.243-0\n" in (environment.prefix / "conda-meta/history").read_text()
    clinic.fix(environment, "--undo")
    assert snapshot(environment.prefix) == before


def test_a_toolkit_that_another_package_needs_is_not_replaced(clinic):
    environment = clinic.environment("conda").add_tensorflow().add_conda("cudatoolkit", "10.1.243")
    environment.add_conda("cupy", "8.0", depends=["cudatoolkit 10.1.*"])
    before = snapshot(environment.prefix)
    assert "Nothing was changed" in clinic.run("fix", environment, "-y", status=1).err
    assert snapshot(environment.prefix) == before


def test_a_newer_cudnn_on_the_machine_replaces_the_environments(clinic):
    environment = clinic.environment().add_tensorflow().add_cuda_wheels(cudnn="8.0.5")
    put_libraries(clinic.root / "roots/cudnn-a/lib", ["libcudnn.so.8"], "8.0.4")
    newer = put_libraries(clinic.root / "roots/cudnn-b/lib", ["libcudnn.so.8"], "8.4.1")
    assert clinic.fix(environment, "--cuda-root", clinic.root / "roots")["findings"] == []
    assert environment.really_loaded(["libcudnn.so.8"])["libcudnn.so.8"].parent == newer


def test_the_environments_libstdcxx_is_offered_where_the_systems_is_too_old(clinic):
    name, source = "libstdc++.so.6", "int later() { return 1; }"
    newer = elf(name, source=source, versions="GLIBCXX_3.4.99 { later; };")
    user = elf("libcublas.so.11", ((name, newer),), source="int later(); int f() { later(); }")
    environment = clinic.environment().add_tensorflow().add_cuda_wheels()
    write(environment.site, {"nvidia/cublas/lib/libcublas.so.11": user})
    finding = clinic.fix(environment, status=1)["findings"][0]
    assert (finding["code"], "GLIBCXX_3.4.99" in finding["message"]) == ("libstdcxx-too-old", True)
    assert environment.really_loaded(["libcublas.so.11"]) == {}

    write(environment.prefix, {f"lib/{name}": newer})
    assert clinic.fix(environment)["links"] == [f"lib/{name}"]
    assert environment.really_loaded(["libcublas.so.11"])


def test_the_user_site_is_hidden_and_what_it_lent_is_installed(clinic):
    user_site = Path.home() / f".local/lib/python{PYTHON}/site-packages"
    environment = clinic.environment("conda").add_cuda_wheels().add("numpy", "1.26.4")
    environment.add_tensorflow(requires=["numpy", "packaging"])
    environment.add("numpy", "2.2.0", site=user_site).add("packaging", "20.9", site=user_site)
    before = snapshot(user_site)
    report = clinic.fix(environment)
    assert (report["variables"], report["findings"]) == ({"PYTHONNOUSERSITE": "1"}, [])
    assert changes(report) == {"packaging": (None, "20.9")}
    assert snapshot(user_site) == before


@pytest.fixture
def broken(clinic):
    return clinic.environment().add_tensorflow().add_cuda_wheels().add("numpy", "2.2.0")


def test_a_second_run_changes_nothing(clinic, broken):
    assert clinic.fix(broken)["changed"]
    paths = [broken.prefix, *broken.prefix.rglob("*")]
    before = snapshot(broken.prefix), [path.lstat().st_mtime_ns for path in paths]
    assert clinic.run("fix", broken).out == "There is nothing to change.\n"
    assert (snapshot(broken.prefix), [path.lstat().st_mtime_ns for path in paths]) == before


def test_what_create_builds_needs_nothing(clinic, environment):
    assert not clinic.fix(environment, "--dry-run")["files"]


def test_hooks_from_an_earlier_release_are_renewed(clinic, broken):
    clinic.fix(broken)
    current = snapshot(broken.prefix / "etc")
    (broken.prefix / "etc/envkit/translate.sh").write_text("# An earlier one.\n")
    assert clinic.fix(broken)["changed"]
    assert snapshot(broken.prefix / "etc") == current


def test_nothing_changes_without_consent(clinic, broken, monkeypatch):
    before = snapshot(broken.prefix)
    assert "Replace numpy 2.2.0 with 1.26.4" in clinic.run("fix", broken, "--dry-run").out
    unasked = clinic.run("fix", broken, status=2)
    assert ("Replace numpy" in unasked.out, "Add `-y`" in unasked.err) == (True, True)
    monkeypatch.setattr("envkit._cli.output.can_ask", lambda: True)
    monkeypatch.setattr("sys.stdin.readline", lambda: "n\n")
    assert "Nothing was changed" in clinic.run("fix", broken, status=1).err
    assert snapshot(broken.prefix) == before
    monkeypatch.setattr("sys.stdin.readline", lambda: "y\n")
    assert "Done." in clinic.run("fix", broken).out


def test_a_folder_that_leads_out_of_the_environment_is_refused(clinic, broken):
    (elsewhere := clinic.root / "elsewhere").mkdir()
    (broken.prefix / "etc").symlink_to(elsewhere)
    before = snapshot(broken.prefix)
    assert "writes only inside" in clinic.run("fix", broken, "-y", status=1).err
    assert (snapshot(broken.prefix), snapshot(elsewhere)) == (before, {})


@pytest.mark.slow
def test_python_3_5_gets_its_packages_from_its_own_pip(user, mirror, tmp_path):
    prefix = tmp_path / "old"
    specs = ("python=3.5", "pip", "--no-pyc", "--override-channels")
    user.run(
        tool("micromamba"), "create", "-qyp", prefix, "-c", f"{mirror.url}/conda-forge", *specs
    )
    user.run(prefix / "bin/python", "-m", "pip", "install", "tensorflow-gpu==1.12.0")
    report = user.envkit_json("fix", "-y", "-p", prefix, under=simulated("--cc", "7.0"), status=1)
    assert "protobuf-too-new" not in [each["code"] for each in report["findings"]]
    assert user.pip_versions(prefix)["protobuf"] == "3.20.3"


def test_a_repair_leaves_alone_the_packages_that_conflict_among_themselves(clinic):
    environment = clinic.environment("conda").add_tensorflow()
    environment.add_conda("player", "1", depends=["codec >=9"])
    environment.add_conda("codec", "1")
    environment.add_conda("cudatoolkit", "10.1.243")
    result = clinic.fix(environment)
    assert result["findings"] == []
    moved = {each["name"]: each["source"] for each in result["packages"]}
    assert "conda" in moved.values()
    assert not {"player", "codec"} & moved.keys()


def test_a_findings_remedy_is_not_published(clinic):
    [finding, *_] = clinic.doctor(clinic.environment().add_tensorflow()).values()
    assert [*finding] == ["code", "severity", "message", "evidence", "fix"]
