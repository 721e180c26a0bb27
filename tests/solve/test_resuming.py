"""A connection that drops in a large download costs only what was not yet received."""

import contextlib
import hashlib
import random
import venv
from dataclasses import replace

import pytest
from support.packages import Channel, Index
from support.server import Drops, serve

from envkit._base.errors import EnvkitError
from envkit._base.progress import Progress
from envkit._base.redact import redact
from envkit._base.settings.pip import PipSettings
from envkit._base.settings.settings import read_settings
from envkit._inspect.environment import inspect
from envkit._inspect.graph import installed_lock
from envkit._model.packages import CondaPackage, Lock, PipPackage
from envkit._solve.engines.embedded import EmbeddedEngine
from envkit._solve.engines.uv import Uv
from envkit._solve.index import client
from envkit._solve.sources import fetch_file

CONTENT = random.Random(0).randbytes(9 * 10**6)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVKIT_CACHE_DIR", str(tmp_path / "cache"))
    with serve(tmp_path, login="me:secret") as server:
        yield server


def install(tmp_path, server, style):
    channel = Channel(tmp_path / "channel")
    channel.add("cudnn", "1", {"large.bin": CONTENT}, zip_style=style)
    [record] = channel.records
    package = CondaPackage(record | {"url": f"{server.url}/channel/linux-64/{record['fn']}"})
    settings, lock = read_settings(), Lock(platform="linux-64", conda=(package,))
    with settings.cache.in_use():
        EmbeddedEngine(settings).install(lock, tmp_path / "env", [], Progress())
    return (tmp_path / "env/large.bin").read_bytes()


@pytest.mark.parametrize("style", ["plain", None])
def test_a_conda_package_goes_on_after_each_drop(tmp_path, server, style):
    drops = server.drops["cudnn"] = Drops([0.1, 0.3, 0.5, 0.6, 0.8])
    assert install(tmp_path, server, style) == CONTENT
    assert drops.starts == [0, 0.1, 0.3, 0.5, 0.6, 0.8]


def test_with_the_py_rattler_of_condas_base(tmp_path, server, monkeypatch, old_rattler):
    monkeypatch.setenv("PYTHONPATH", str(old_rattler))
    drops = server.drops["cudnn"] = Drops([0.5])
    assert install(tmp_path, server, "plain") == CONTENT
    assert drops.starts == [0, 0.5]


def test_a_server_without_ranges_starts_over(tmp_path, server):
    drops = server.drops["cudnn"] = Drops([0.3, 0.6], serves_ranges=False)
    assert install(tmp_path, server, "plain") == CONTENT
    assert drops.starts == [0, 0, 0]


def test_a_wrong_remainder_is_not_installed(tmp_path, server):
    drops = server.drops["cudnn"] = Drops([0.5], garbles=True)
    assert install(tmp_path, server, "plain") == CONTENT
    assert drops.starts == [0, 0.5, 0]


@pytest.mark.parametrize(
    ("drops", "starts"),
    [
        (Drops([0.1, 0.3, 0.5, 0.6, 0.8]), [0, 0.1, 0.3, 0.5, 0.6, 0.8]),
        (Drops([0.6, 0.3], serves_ranges=False), [0, 0, 0]),
        (Drops([0.5], garbles=True), [0, 0.5]),
    ],
)
def test_an_archive_that_envkit_fetches_itself(tmp_path, server, monkeypatch, drops, starts):
    monkeypatch.setattr(client, "RETRY_DELAYS", (0, 0, 0))
    (tmp_path / "nvcc.tar").write_bytes(CONTENT)
    server.drops["nvcc"] = drops
    refusal = pytest.raises(EnvkitError, match="Hash mismatch")
    with refusal if drops.garbles else contextlib.nullcontext():
        hashes = {hashlib.sha256(CONTENT).hexdigest()}
        assert fetch_file(f"{server.url}/nvcc.tar", hashes, read_settings()).read_bytes() == CONTENT
    assert drops.starts == starts


@pytest.mark.parametrize("by_address", [False, True])
def test_a_wheel_starts_over_once_and_then_resumes(tmp_path, server, by_address):
    """uv unpacks a wheel as it arrives, so the first drop leaves nothing to go on from."""
    index, files = Index(tmp_path / "simple"), {"large/__init__.py": b"", "large/bin": CONTENT}
    wheel = index.add("large", "1", files)
    index.add("large", "1", {"large/__init__.py": b""}, tag="py3-none-manylinux_9_9_x86_64")
    address = f"{server.url}/simple/large/{wheel.name}"
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    url = address if by_address else None
    hashes = (f"sha256:{digest}", *(() if by_address else [f"sha256:{'0' * 64}"]))  # its source's
    package = PipPackage(name="large", version="1", url=url, hashes=hashes)
    settings = replace(read_settings(), pip=PipSettings(index_url=f"{server.url}/simple"))

    def install(name):
        venv.create(prefix := tmp_path / name)
        with settings.cache.in_use():
            Uv(settings).install([package], prefix, Progress())
        assert next(prefix.glob("lib/*/site-packages/large/bin")).read_bytes() == CONTENT
        [installed] = installed_lock(inspect(prefix)).pip
        assert installed.url == (url and redact(url))

    drops = server.drops[wheel.name] = Drops([0.2, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8])
    install("first")
    assert drops.starts == [0, 0, 0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
    drops.starts.clear()
    install("second")
    assert drops.starts == []
