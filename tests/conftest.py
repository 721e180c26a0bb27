import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from support.packages import publish_miniatures
from support.server import serve
from support.tools import OLD_RATTLER, fetched
from support.user import User

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def miniatures(tmp_path_factory):
    root = tmp_path_factory.mktemp("mirror")
    publish_miniatures(root)
    return root


@pytest.fixture(scope="session")
def mirror(miniatures):
    with serve(miniatures) as server:
        yield server


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("caches")
    yield folder / "envkit"
    shutil.rmtree(folder)


@pytest.fixture
def user(tmp_path, shared_cache, mirror):
    """A user with no conda, whose settings point at the miniature mirror."""
    yield User(tmp_path / "home", shared_cache, mirror.url)
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture(scope="session")
def make_environment(tmp_path_factory, shared_cache, mirror):
    def make(folder, *arguments):
        root = tmp_path_factory.mktemp("built")
        builder = User(root / "home", shared_cache, mirror.url)
        builder.envkit("create", "tf2.9-gpu", "-p", root / folder, *arguments)
        return root / folder

    return make


@pytest.fixture(scope="session")
def environment(make_environment):
    """A miniature tf2.9-gpu for a GPU that needs the JIT cache. Tests must leave it as it was."""
    return make_environment("my projects (é & 中)/env", "--gpu", "9.0")


@pytest.fixture(scope="session")
def other_environment(make_environment):
    return make_environment("other", "--gpu", "9.0")


@pytest.fixture(scope="session")
def real_cache(tmp_path_factory):
    """For real packages. Set ENVKIT_CACHE_DIR to keep them from one run to the next."""
    folder = tmp_path_factory.mktemp("real-caches")
    yield Path(os.getenv("ENVKIT_CACHE_DIR") or folder / "envkit")
    shutil.rmtree(folder)


@pytest.fixture
def real_user(tmp_path, real_cache):
    """A user with no conda, who gets real packages."""
    yield User(tmp_path / "home", real_cache)
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture(scope="session")
def real_tensorflow(tmp_path_factory, real_cache):
    """A real tf2.9-gpu, as `.prefix`, and its `.user`. Tests must leave it as it was."""
    home = tmp_path_factory.mktemp("real-tensorflow")
    user = User(home, real_cache)
    user.envkit("create", "tf2.9-gpu", "-p", home / "env")
    yield SimpleNamespace(user=user, prefix=home / "env")
    shutil.rmtree(home)


@pytest.fixture(scope="session")
def old_rattler():
    """For PYTHONPATH: the py-rattler that conda's base environment pins."""
    return fetched(OLD_RATTLER)
