"""Files as earlier releases wrote them. Add to these, and never change one."""

import os

import pytest
from support.scratch import write
from support.toolkits import cudnn, lay_out, toolkit

from envkit._install.journal import Journal
from envkit._install.toolkit_root import write_root
from envkit._model.environment import Manifest, read_manifest
from envkit._model.requested import Requested, read_requested

MANIFEST_1 = """{"format": 1, "recipe": "tf2.9-gpu", "cuda_source": "wheel",
"variables": {"CUDA_CACHE_MAXSIZE": "4294967296"},
"external_libraries": ["/opt/cuda/lib64/libcudnn.so.8"], "left_out": ["lib/libcudnn.so.8"]}"""
UNDO_RECORD_1 = """{"format": 1, "finished": true, "receipts": [], "folders": ["new"],
"packages": [{"name": "numpy", "source": "pip", "before": "2.2.0", "after": "1.26.4",
              "reason": ""}],
"files": [{"path": "kept.txt", "existed": true, "sha256": null, "appended": null},
          {"path": "new/added.txt", "existed": false, "sha256": null, "appended": null}]}"""
REQUEST_1 = """{"format": 1, "conda": ["ffmpeg"], "pip": ["pandas<2"], "gpus": ["8.6"],
"driver": "535", "dependencies": ["conda::python", "numpy"]}"""
TOOLKIT_RECORD_1 = """{"format": 1, "links": [["bin/old", "/opt/cuda/bin/old"]]}"""


def test_manifest_1(tmp_path):
    write(tmp_path, {"etc/envkit/manifest.json": MANIFEST_1})
    assert read_manifest(tmp_path) == Manifest(
        recipe="tf2.9-gpu",
        cuda_source="wheel",
        variables={"CUDA_CACHE_MAXSIZE": "4294967296"},
        external_libraries=("/opt/cuda/lib64/libcudnn.so.8",),
        left_out=("lib/libcudnn.so.8",),
    )


def test_undo_record_1(tmp_path):
    stored = {".envkit-undo/1/record.json": UNDO_RECORD_1, ".envkit-undo/1/saved/0": "before"}
    write(tmp_path, stored | {"kept.txt": "after", "new/added.txt": ""})
    Journal(tmp_path).roll_back()
    assert (tmp_path / "kept.txt").read_text() == "before"
    assert not (tmp_path / "new").exists()


def test_toolkit_record_1(tmp_path):
    write(tmp_path, {".envkit-toolkit.json": TOOLKIT_RECORD_1, "bin/mine": ""})
    (tmp_path / "bin/old").symlink_to("/opt/cuda/bin/old")
    write_root(tmp_path, {})
    assert sorted(path.name for path in (tmp_path / "bin").iterdir()) == ["mine", "nvcc.profile"]


@pytest.mark.parametrize("links", ['[["bin/old"]]', '[["bin/old", 7]]', '["ab"]', "null"])
def test_a_toolkit_record_of_another_shape_is_damaged(user, links):
    tree = lay_out(user.home / "cuda", toolkit("11.8"))
    write(user.home, {"root/.envkit-toolkit.json": f'{{"format": 1, "links": {links}}}'})
    assert "is damaged" in user.envkit("toolkit", "-o", "root", "--root", tree, status=2).stderr


def test_a_toolkit_record_holds_a_path_that_is_not_utf_8(user):
    files = toolkit("11.8") | cudnn("8.9.7", "11.8")
    tree = lay_out(user.home / os.fsdecode(b"caf\xe9"), files)
    for _ in range(2):  # the second run reads the record
        user.envkit("toolkit", "-o", "root", "--root", tree)
    assert (user.home / "root/bin/nvcc").readlink() == tree / "bin/nvcc"


def test_request_1(tmp_path):
    write(tmp_path, {"etc/envkit/request.json": REQUEST_1})
    assert read_requested(tmp_path) == Requested(
        conda=("ffmpeg",),
        pip=("pandas<2",),
        dependencies=("conda::python", "numpy"),
        gpus=("8.6",),
        driver="535",
    )
