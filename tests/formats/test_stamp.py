"""Each way in which the packages can change behind the stamp, for each hook and for the shim."""

import contextlib
import os
import shutil
import time

import pytest
from support.scratch import Scratch, write
from support.shells import SHELLS
from support.user import User

from envkit._base.files import write_files
from envkit._formats.hooks import hook_files
from envkit._install.layout import build_layout
from envkit._model.environment import Manifest

# fish and tcsh run the hook for sh.
READERS = {shell.name: shell for shell in SHELLS if shell.suffix in ("sh", "ps1")} | {"shim": None}
YEAR = 365 * 86400


class Stamped(Scratch):
    """An environment with hooks and a fresh layout, and one way to activate it."""

    def __init__(self, prefix, user, shell):
        super().__init__(prefix, "conda")
        self.user, self.shell, self.outside = user, shell, prefix.with_name("libnccl.so.2")
        self.add("tensorflow", "2.9.3").add_library("cublas", "11")
        write(prefix, {"etc/envkit/constraints.txt": "numpy<2\n"})
        write_files(hook_files(prefix, Manifest(external_libraries=(str(self.outside),))))
        build_layout(prefix)

    def add_library(self, name, version):
        return self.add(
            f"nvidia-{name}", version, {f"nvidia/{name}/lib/lib{name}.so.{version}": ""}
        )

    def remove_library(self, name):
        for path in (self.site / "nvidia" / name, *self.site.glob(f"nvidia_{name}-*")):
            shutil.rmtree(path)

    @property
    def layout(self):
        return self.prefix / "share/envkit/cuda"

    def activate(self, setting=""):
        """Return the libraries that the layout then offers."""
        if self.shell:
            self.shell.states(self.user, [f"{setting}\n{self.shell.hook('activate', self.prefix)}"])
        else:
            assert not self.user.run(self.prefix / "bin/python", "-c", "import tensorflow").stderr
        return {path.name for path in (self.layout / "lib").iterdir()} - {"libcuda.so"}

    def is_left_alone(self, setting=""):
        before = (self.layout / "stamp").stat()
        self.activate(setting)
        after = (self.layout / "stamp").stat()
        return (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)

    @contextlib.contextmanager
    def clock_stopped(self):
        """As within one tick of a coarse clock, or in an image that has one time for every file."""
        folders = (self.site, self.prefix / "conda-meta", self.prefix / "lib")
        times = {folder: folder.stat().st_mtime_ns for folder in folders}
        yield
        for folder, stopped in times.items():
            os.utime(folder, ns=(stopped, stopped))


@pytest.fixture(params=READERS)
def stamped(request, tmp_path):
    user = User(tmp_path / "home", tmp_path / "cache")
    return Stamped(tmp_path / "my env [1]", user, READERS[request.param])


def test_packages_that_change_while_no_time_does(stamped):
    with stamped.clock_stopped():
        stamped.add_library("cudnn", "8")
    assert stamped.activate() == {"libcublas.so.11", "libcudnn.so.8"}
    with stamped.clock_stopped():
        stamped.remove_library("cudnn")
        stamped.add_library("cudnn", "9")
    assert stamped.activate() == {"libcublas.so.11", "libcudnn.so.9"}
    with stamped.clock_stopped():
        stamped.remove_library("cublas")
        stamped.add_conda("cufft", "10", {"lib/libcufft.so.10": ""})
    assert stamped.activate() == {"libcufft.so.10", "libcudnn.so.9"}
    assert stamped.is_left_alone()


def test_clocks_that_disagree(stamped):
    future, past = time.time() + YEAR, time.time() - YEAR
    os.utime(stamped.layout / "stamp", (future, future))
    write(stamped.prefix, {"lib/libcufft.so.10": ""})
    os.utime(stamped.prefix / "lib", (past, past))
    assert "libcufft.so.10" in stamped.activate()
    os.utime(stamped.site, (future, future))
    stamped.activate()
    assert stamped.is_left_alone()


def test_a_library_that_arrives_after_its_metadata_or_from_outside(stamped):
    write(stamped.site, {"nvidia/cublas/lib/libcublasLt.so.11": ""})
    assert "libcublasLt.so.11" in stamped.activate()
    stamped.outside.touch()
    assert "libnccl.so.2" in stamped.activate()
    stamped.outside.unlink()  # as on a login node, while a job uses the layout
    assert stamped.is_left_alone()


def test_a_copy_with_every_time_kept_points_pip_at_its_own_caps(stamped, tmp_path):
    stamped.prefix = shutil.copytree(stamped.prefix, tmp_path / "copy", symlinks=True)
    stamped.activate()
    caps = stamped.prefix / "etc/envkit/constraints.txt"
    assert str(caps) in (stamped.prefix / "pip.conf").read_text()
    caps.unlink()
    stamped.activate()
    assert "constraints.txt" not in (stamped.prefix / "pip.conf").read_text()


def test_neither_bytecode_nor_the_shells_options_outdate_it(stamped):
    write(stamped.site, {"single.py": "", "nvidia/cublas/lib/__init__.py": ""})
    build_layout(stamped.prefix)
    stamped.user.run(stamped.prefix / "bin/python", "-c", "import single, nvidia.cublas.lib")
    settings = {"bash": "set -euf; shopt -s failglob; IFS=/", "zsh": "setopt noglob nullglob"}
    name = stamped.shell and stamped.shell.name
    assert stamped.is_left_alone(settings.get(name, stamped.shell and stamped.shell.strict))


def test_a_change_during_the_build(stamped):
    late = f"open({str(stamped.prefix / 'lib/libcufft.so.10')!r}, 'w').close()\n"
    with (stamped.prefix / "etc/envkit/execstack.py").open("a") as script:  # it runs midway
        script.write(late)
    build_layout(stamped.prefix)
    assert "libcufft.so.10" in stamped.activate()


def test_a_reinstall_within_the_tick_of_a_coarse_clock(stamped):
    tick = int(time.time())
    os.utime(stamped.site, (tick, tick))
    build_layout(stamped.prefix)
    os.utime(stamped.site, (tick, tick))
    assert not stamped.is_left_alone()
