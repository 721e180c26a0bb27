"""Choosing compilers, and reading from source what a package's build needs."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.toolkits import lay_out

from envkit._formats.project.read import read_project
from envkit._formats.source_tree import read_source_tree
from envkit._install.extensions import build_jobs
from envkit._model.cards import describe_machine
from envkit._model.catalog import bundled_catalog
from envkit._model.stack import StackRequest
from envkit._model.toolkit import ToolkitInventory
from envkit._plan.compilers import NoCompilers, choose_compilers, compiler_variables
from envkit._plan.project.extensions import why_it_compiles
from envkit._plan.select import select_stack

CATALOG = bundled_catalog()
REQUEST = StackRequest(compilers=True, vendor_indexes=True)


def chosen(recipe, *gpus, request=REQUEST):
    machine = describe_machine("linux-64", list(gpus), None, CATALOG.cards)
    stack = select_stack(CATALOG, recipe, machine, request)
    return stack, choose_compilers(CATALOG, stack, lambda: ToolkitInventory([], []))


@pytest.mark.parametrize(
    ("recipe", "gpus", "nvcc", "gcc", "architectures"),
    [
        ("torch2.4-gpu", ["8.6"], "12.1", 12, "8.6+PTX"),
        ("torch2.4-gpu", ["9.0", "7.5"], "12.1", 12, "7.5;9.0+PTX"),
        ("torch2.5-gpu", ["8.9"], "12.4", 12, "8.9+PTX"),  # conda-forge's nvcc refuses gcc 13
        ("torch2.1-gpu", ["8.9"], "12.1", 11, "8.9+PTX"),  # its pybind11 fails with gcc 12
        ("torch1.13-gpu", ["8.9"], "11.8", 11, "8.6+PTX"),  # its own list ends there
        ("torch2.7-gpu", ["12.0"], "12.8", 14, "12.0+PTX"),
        ("torch1.12-gpu", ["7.0"], "11.8", 11, "7.0+PTX"),  # not its usual build, of CUDA 10.2
    ],
)
def test_the_compilers_suit_the_framework_and_the_gpu(recipe, gpus, nvcc, gcc, architectures):
    stack, compilers = chosen(recipe, *gpus)
    assert (str(compilers.nvcc), compilers.gcc) == (nvcc, gcc)
    assert compiler_variables(stack, compilers)["TORCH_CUDA_ARCH_LIST"] == architectures


@settings(max_examples=150)
@given(
    st.sampled_from([recipe.name for recipe in CATALOG.recipes("linux-64")]),
    st.sampled_from(["5.2", "6.1", "7.0", "7.5", "8.0", "8.6", "8.9", "9.0", "10.0", "12.0"]),
)
def test_nvcc_is_of_the_stacks_cuda_and_compiles_what_the_gpu_runs(recipe, gpu):
    try:
        stack, compilers = chosen(recipe, gpu)
    except NoCompilers:
        return
    toolkit = CATALOG.nearest_toolkit(compilers.nvcc)
    assert compilers.nvcc.major == stack.cuda.major
    assert compilers.gcc <= toolkit.gcc
    [target] = compilers.capabilities
    assert target in toolkit.capabilities
    assert stack.problems or target <= stack.machine.gpus[0].capability


def test_nvidias_archives_are_not_used_against_the_users_wish():
    with pytest.raises(NoCompilers, match="needs the nvcc of CUDA 11"):
        chosen("torch2.0-gpu", "8.6", request=replace(REQUEST, vendor_indexes=False))


@pytest.mark.parametrize(
    ("per_job", "cores", "gigabytes", "jobs"),
    [(3, 64, 16, 5), (9, 64, 16, 1), (3, 4, 512, 4), (9, 8, 2, 1)],
)
def test_jobs_are_limited_by_cores_and_memory(per_job, cores, gigabytes, jobs):
    assert build_jobs(per_job, cores, gigabytes * 10**9) == jobs


@pytest.mark.parametrize(
    ("script", "need"),
    [
        ("from torch.utils.cpp_extension import CUDAExtension", "nvcc"),
        ("from torch.utils import cpp_extension", "nvcc-if-any"),
        ("try:\n from torch.utils.cpp_extension import CUDAExtension\nexcept: pass", "nvcc-if-any"),
        ("import tensorflow as tf\nflags = tf.sysconfig.get_compile_flags()", "nvcc-if-any"),
        ("import torch\nprint(torch.__version__)", "framework"),
        ("from setuptools import setup\nsetup(install_requires=['torch'])", None),
        ("# from torch.utils.cpp_extension import CUDAExtension", None),
        ("print 'of Python 2'", None),
    ],
)
def test_what_a_build_needs_is_read_from_its_script(tmp_path, script, need):
    assert read_source_tree(lay_out(tmp_path, {"setup.py": script.encode()})).need == need


def test_requirements_are_read_without_running_the_script(tmp_path):
    script = b"""
BASE = ["numpy>=1.20"]
setup(name="My_Ops", version=version(), install_requires=BASE + ["tqdm"],
      extras_require={"a": ["b"]})
"""
    tree = read_source_tree(lay_out(tmp_path, {"setup.py": script}))
    assert (tree.name, tree.version) == ("my-ops", None)
    assert tree.requirements == ("numpy>=1.20", "tqdm", 'b; extra == "a"')


@pytest.mark.parametrize(
    ("files", "compiles"),
    [
        ({"ops/a.cu": "", "ops/a.py": "torch.utils.cpp_extension.load('a', ['a.cu'])"}, True),
        ({"ops/a.cu": "", "ops/make.sh": "nvcc -c a.cu"}, True),
        ({"train.py": "load_inline('a', cpp, cuda_sources=[code])"}, True),
        ({"setup.py": "setup(ext_modules=[CUDAExtension('a', sources)])"}, True),
        ({"environment.yml": "dependencies: [pytorch=2.4, cuda-nvcc]"}, True),
        ({"requirements.txt": "torch==2.4.1\nmmcv==2.1.0"}, True),
        ({"requirements.txt": "torch==2.4.1\nmmcv==1.7.0"}, False),
        ({"notes/a.cu": "", "train.py": "import torch"}, False),
        ({"env/pyvenv.cfg": "", "env/a.cu": "", "env/a.py": "nvcc"}, False),
    ],
)
def test_a_project_that_compiles_is_recognised(tmp_path, files, compiles):
    files = {"requirements.txt": "torch==2.4.1"} | files
    project = read_project(str(lay_out(tmp_path, {k: v.encode() for k, v in files.items()})))
    assert bool(why_it_compiles(project, project.entries)) is compiles
