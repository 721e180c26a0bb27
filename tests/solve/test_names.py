"""Reading a wheel for a name, and searching the releases for one."""

import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from envkit._base.remedies import ProvideName
from envkit._solve.index.names import has_name
from envkit._solve.index.releases import nearest_release
from envkit._solve.index.wheel import Wheel

FILES = {
    "lab/__init__.py": "from .core import Trainer, run as start\nfrom .extras import *\n"
    "try:\n    import fast\nexcept ImportError:\n    SLOW = True",
    "lab/core.py": "class Trainer:\n    def __init__(self, devices): pass\n"
    "def run(path, *, seed): pass",
    "lab/extras.py": "def plot(): pass",
    "lab/lazy/__init__.py": "def __getattr__(name): return {'old': 1}[name]",
    "lab/_native.cpython-310-x86_64-linux-gnu.so": "",
    "space/inner/part.py": "",
}


@pytest.mark.parametrize(
    ("needed", "answer"),
    [
        *(
            (ProvideName(name), "yes")
            for name in ("lab.start", "lab.SLOW", "lab.core", "space.inner")
        ),
        *((ProvideName(name), "no") for name in ("lab.run", "lab.gone", "lab.lazy.new", "other")),
        *((ProvideName(name), "maybe") for name in ("lab.plot", "lab.lazy.old", "lab._native.x")),
        (ProvideName("lab.Trainer.__init__", keyword="devices"), "yes"),
        (ProvideName("lab.Trainer.__init__", keyword="gpus"), "no"),
        (ProvideName("lab.start", keyword="seed"), "yes"),
        (ProvideName("lab.start", positional=2), "no"),
    ],
    ids=str,
)
def test_what_a_wheels_source_shows(needed, answer):
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        for path, text in FILES.items():
            archive.writestr(path, text)
        assert has_name(Wheel(archive), needed) == answer


@given(st.integers(1, 300), st.data())
def test_the_search_finds_the_edge_in_few_probes(count, data):
    versions = [Version(str(number)) for number in range(count + 1)]
    installed, edge = data.draw(st.permutations(versions))[:2]
    probed = []

    def passes(version):
        probed.append(version)
        return version >= edge if edge > installed else version <= edge

    assert nearest_release(versions, installed, passes) == edge
    assert len(probed) <= 48
