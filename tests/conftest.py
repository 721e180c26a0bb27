import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from support.changes import Owner, publish_changes
from support.decay import publish_decay
from support.packages import publish_miniatures
from support.server import serve
from support.stacks import publish_stacks
from support.tools import OLD_RATTLER, fetched
from support.user import User

# The makers' own indexes are on the internet. Their tests turn them on, with mirrors on loopback.
os.environ["ENVKIT_VENDOR_INDEXES"] = "0"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A worker takes a whole file, or all that share one CUDA's downloads. The longest go first."""
    for item in items:
        real = item.get_closest_marker("gpu_stack")
        group = f"cuda{real.kwargs.get('cuda', 11)}" if real else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
        runs_commands = "miniatures" in item.fixturenames and "clinic" not in item.fixturenames
        takes_long = "wine" in item.fixturenames or any(
            map(item.get_closest_marker, ("lengthy", "slow"))
        )
        if not (real or runs_commands or takes_long):
            item.add_marker(pytest.mark.quick)
    items.sort(key=lambda item: not item.get_closest_marker("gpu_stack"))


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
def stacks_mirror(miniatures, tmp_path_factory):
    """The miniature mirror with several frameworks, their companions and the makers' indexes."""
    root = tmp_path_factory.mktemp("stacks") / "mirror"
    publish_stacks(miniatures, root)
    with serve(root) as server:
        server.root = root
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
def real_root():
    """Apart from pytest's own folders, which may be on a RAM disk."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder).resolve()


@pytest.fixture(scope="session")
def real_cache(real_root):
    """For real packages. Set ENVKIT_CACHE_DIR to keep them from one run to the next."""
    return Path(os.getenv("ENVKIT_CACHE_DIR") or real_root / "envkit")


@pytest.fixture
def real_user(real_root, real_cache):
    """A user with no conda, who gets real packages."""
    yield User(real_root / "user", real_cache)
    shutil.rmtree(real_root / "user")


@pytest.fixture(scope="session")
def real_tensorflow(real_root, real_cache):
    """A real tf2.9-gpu, as `.prefix`, and its `.user`. Tests must leave it as it was."""
    user = User(real_root / "tensorflow", real_cache)
    user.envkit("create", "tf2.9-gpu", "-p", "env", "--no-verify", "--kernel")
    return SimpleNamespace(user=user, prefix=user.home / "env")


@pytest.fixture(scope="session")
def old_rattler():
    """For PYTHONPATH: the py-rattler that conda's base environment pins."""
    return fetched(OLD_RATTLER)


@pytest.fixture(scope="session")
def changes_mirror(stacks_mirror, tmp_path_factory):
    root = tmp_path_factory.mktemp("changes") / "mirror"
    publish_changes(stacks_mirror.root, root)
    with serve(root) as server:
        server.root = root
        yield server


@pytest.fixture
def build(user, changes_mirror):
    """Builds an environment from the mirror of changes, and returns its `Owner`."""
    user.use_mirror(changes_mirror.url)

    def build(*arguments, name="my env"):
        prefix = user.home / name
        user.envkit("create", *arguments, "-p", prefix, "--no-verify")
        return Owner(user, prefix)

    return build


@pytest.fixture(scope="session")
def decay_mirror(changes_mirror, tmp_path_factory):
    root = tmp_path_factory.mktemp("decay") / "mirror"
    publish_decay(changes_mirror.root, root)
    with serve(root) as server:
        yield server
