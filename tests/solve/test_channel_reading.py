"""One worker answers all of a lock's questions about the channels, and ends with the lock."""

import os
import time
from pathlib import Path

import pytest
from support.server import serve
from support.team import Teammate, pyproject

from envkit._base.errors import EnvkitError
from envkit._base.settings.settings import read_settings
from envkit._solve.engines.embedded import EmbeddedEngine
from envkit._solve.engines.engine import Unsolvable
from envkit._solve.engines.workers import channels_read_once

INDEX = "/conda-forge/linux-64/repodata.json"


@pytest.fixture
def channel(user, miniatures, tmp_path):
    with serve(miniatures) as server:
        server.is_changing = True  # so that each reader has to ask
        user.use_mirror(server.url)
        user.env["ENVKIT_CACHE_DIR"] = str(tmp_path / "cache")
        yield server


@pytest.fixture
def solve(user, channel, monkeypatch):
    for name, value in (user.env | {"CONDA_REMOTE_READ_TIMEOUT_SECS": "1"}).items():
        monkeypatch.setenv(name, value)
    engine = EmbeddedEngine(read_settings([]))
    return lambda *specs: {package.name for package in engine.solve(specs, [], "linux-64")}


def children():
    listings = Path(f"/proc/{os.getpid()}/task").glob("*/children")
    return {child for listing in listings for child in listing.read_text().split()}


def test_several_machines_cost_one_reading(user, channel):
    Teammate(user).begin({"pyproject.toml": pyproject("tensorflow==2.9.3")}).envkit("lock")
    assert channel.requests.count(INDEX) == 1


def test_the_worker_outlasts_a_conflict_and_a_pause_but_not_its_block(solve):
    before = children()
    with channels_read_once():
        assert "python" in solve("python")
        [worker] = children() - before
        with pytest.raises(Unsolvable, match="nonesuch"):
            solve("nonesuch")
        time.sleep(2.5)  # which would count as a stall, if it were waiting for the channel
        assert "cudnn" in solve("cudnn")
        assert children() - before == {worker}
    assert children() == before


def test_a_failed_reading_is_made_again_for_the_next_question(solve, channel):
    with channels_read_once():
        channel.faults = {"repodata": 403}
        with pytest.raises(EnvkitError, match="read the conda channels"):
            solve("python")
        channel.faults = {}
        assert "python" in solve("python")
