"""Windows environments, as trees of real DLLs. Nothing here runs on Windows."""

import pytest
from support.scratch import dll, ptxas, write

pytest_plugins = ["support.clinic"]
CUDA = [
    *("cublas64_11.dll", "cublasLt64_11.dll", "cudart64_110.dll", "cufft64_10.dll"),
    *("curand64_10.dll", "cusolver64_11.dll", "cusparse64_11.dll", "cudnn64_8.dll"),
]
INFO = {"cuda_version": "64_112", "cudnn_version": "64_8", "cudart_dll_name": "cudart64_112.dll"}


@pytest.fixture
def windows(clinic):
    environment = clinic.environment("windows")
    environment.add("tensorflow", "2.10.1", {"tensorflow/python/platform/build_info.py": f"{INFO}"})
    files = {name: dll(name, ["KERNEL32.dll"]) for name in CUDA} | {"libdevice.10.bc": b"BC"}
    write(environment.prefix / "Library/bin", files)
    return environment


def test_libdevice_lies_where_xla_does_not_look(clinic, windows):
    findings = clinic.doctor(windows)
    assert [*findings] == ["libdevice-missing", "ptxas-missing"]
    assert "Library/bin/libdevice.10.bc" in findings["libdevice-missing"]["evidence"]

    write(windows.prefix, {"etc/conda/activate.d/envkit.bat": ""})
    windows.add(
        "nvidia-cuda-nvcc-cu11", "11.8.89", {"nvidia/cuda_nvcc/bin/ptxas.exe": ptxas("11.8")}
    )
    assert clinic.doctor(windows) == {}


def test_imports_are_followed_along_path(clinic, windows, monkeypatch):
    part = "cudnn_cnn_infer64_8.dll"
    write(windows.prefix / "Library/bin", {part: dll(part, ["zlibwapi.dll", "cublas64_11.dll"])})
    zlib = write(clinic.root / "zlib", {"zlibwapi.dll": dll("zlib.dll")})
    monkeypatch.setenv("LD_LIBRARY_PATH", str(zlib))
    assert f"{part} cannot load" in clinic.doctor(windows)["zlib-missing"]["message"]
    monkeypatch.setenv("PATH", f"{zlib}:/usr/bin:/bin")
    assert "zlib-missing" not in clinic.doctor(windows)


def test_the_driver_may_be_imported_in_capitals(clinic, windows):
    write(
        windows.prefix / "Library/bin",
        {"cudart64_110.dll": dll("cudart64_110.dll", ["NVCUDA.dll"])},
    )
    assert [*clinic.doctor(windows)] == ["libdevice-missing", "ptxas-missing"]


def test_a_renamed_dll_is_not_the_version_that_it_claims(clinic, windows):
    write(windows.prefix / "Library/bin", {"cusolver64_11.dll": dll("cusolver64_10.dll")})
    assert "really cusolver64_10.dll" in clinic.doctor(windows)["cuda-mismatch"]["message"]


def test_the_repair_takes_dlls_and_tools_from_a_toolkit(clinic):
    environment = clinic.environment("windows").add("tensorflow", "2.10.1")
    files = {f"bin/{name}": dll(name) for name in CUDA} | {"bin/ptxas.exe": ptxas("11.2.152")}
    root = write(clinic.root / "CUDA/v11.2", files | {"nvvm/libdevice/libdevice.10.bc": b"BC"})
    plan = clinic.fix(environment, "--dry-run", "--cuda-root", root.parent)
    assert set(plan["links"]) == {str(path) for path in root.rglob("*") if path.is_file()}
    assert plan["packages"] == []
    done = clinic.run("fix", environment, "-y", "--cuda-root", root, status=2)
    assert "cannot be repaired from linux-64" in done.err


@pytest.mark.parametrize("version", ["2.11.0", "2.16.1", "2.99.0"])
def test_later_releases_have_no_gpu_build(clinic, version):
    environment = clinic.environment("windows").add("tensorflow", version)
    (finding,) = clinic.doctor(environment.add("tensorflow-intel", version)).values()
    assert (finding["code"], finding["severity"]) == ("windows-gpu-unsupported", "error")
    assert "tf2.10-gpu" in finding["fix"]
    assert "WSL2" in finding["fix"]
