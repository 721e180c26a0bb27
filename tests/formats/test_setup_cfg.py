"""The forms of `setup.cfg` that setuptools takes."""

import pytest
from support.projects import write_project

from envkit._formats.project.read import read_project
from envkit._formats.source_tree import read_source_tree

FORMS = {
    "dashes": "install-requires =\n  torch==1.13.1\n  tqdm\n  six",
    "files": "install_requires = file: base.txt, more/gpu.txt",
    "semicolons": "install_requires = torch==1.13.1; tqdm; six",
    "interpolation": "base =\n  torch==1.13.1\n  tqdm\ninstall_requires =\n  %(base)s\n  six",
    "a marker on one line": "install_requires = torch==1.13.1; tqdm; six; os_name != 'none'",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_requirements(tmp_path, form):
    head = "[metadata]\nname = lab\ndescription = 100% fast\n[options]\npython-requires = >=3.8\n"
    files = {
        "setup.cfg": head + FORMS[form],
        "base.txt": "torch==1.13.1\ntqdm",
        "more/gpu.txt": "six",
    }
    folder = write_project(tmp_path, files)
    meant = ["torch==1.13.1", "tqdm", "six"]
    assert [entry.written for entry in read_project(str(folder)).entries] == ["python>=3.8", *meant]
    assert [text.partition(";")[0] for text in read_source_tree(folder).requirements] == meant


def test_an_extra_takes_the_same_forms(tmp_path):
    text = "[options]\ninstall_requires = jax\n[options.extras_require]\ngpu = file: a.txt, b.txt"
    folder = write_project(tmp_path, {"setup.cfg": text, "a.txt": "cupy", "b.txt": "six"})
    assert [entry.name for entry in read_project(str(folder)).entries] == ["jax", "cupy", "six"]


def test_a_bare_version_of_python_is_a_limit_on_python(tmp_path):
    folder = write_project(tmp_path, {"setup.cfg": "[options]\npython_requires = 3.8"})
    assert [entry.written for entry in read_project(str(folder)).entries] == ["python==3.8"]
