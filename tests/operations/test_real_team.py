"""A team of four machines, with real Git and real packages."""

import contextlib
import http.server
import threading

import pytest
from rattler import Channel, LockFile
from support.server import LoopbackServer
from support.team import MACHINES, Teammate, locked_versions, pyproject
from support.user import User

from envkit._base.settings.pip import read_pip_settings
from envkit._base.settings.uv import usual_index
from envkit._model.catalog import bundled_catalog

TRAIN = """\
import torch, torchvision
torch.manual_seed(0)
model = torchvision.models.resnet18(num_classes=2)
images, labels = torch.rand(4, 3, 32, 32), torch.tensor([0, 1, 0, 1])
optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.001), []
for _ in range(5):
    optimizer.zero_grad()
    losses.append(torch.nn.functional.cross_entropy(model(images), labels))
    losses[-1].backward()
    optimizer.step()
boxes = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2.1]])
print(bool(losses[-1] < losses[0]), len(torchvision.ops.nms(boxes, torch.tensor([1.0, 0.5]), 0.5)))
"""


@contextlib.contextmanager
def another_mirror():
    """A mirror at another address, which sends each request on to this machine's own."""
    homes = {
        "conda-forge": str(Channel("conda-forge").base_url),
        "simple": read_pip_settings().index_url or usual_index(),
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            _, folder, rest = self.path.split("/", 2)
            server.folders.add(folder)
            self.send_response(302)
            self.send_header("Location", f"{homes[folder].rstrip('/')}/{rest}")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with LoopbackServer(Handler) as server:
        server.folders, server.url = set(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.lengthy
def test_four_machines_one_lock(real_root):
    machines = MACHINES + 'mac = { platform = "osx-arm64" }\n'
    own = pyproject(
        "torch==2.5.1", "torchvision", "tabulate", settings='python = "3.11"', machines=machines
    )
    author = Teammate(User(real_root / "author", real_root / "team-cache"))
    result = author.begin({"pyproject.toml": own, "train.py": TRAIN}).result("lock")
    versions = locked_versions(result)
    assert {machine["torchvision"] for machine in versions.values()} == {"0.20.1"}
    assert "nvidia-cublas-cu12" in versions["cluster"].keys() & versions["desk"].keys()

    lock = LockFile.from_path(author.root / "envkit.lock").default_environment()
    for platform in lock.platforms():
        assert {package.name for package in lock.packages(platform)} == versions[
            platform.name
        ].keys()
    assert len(lock.platforms()) == 4
    author.commit()

    with another_mirror() as mirror:
        mate = Teammate(User(real_root / "teammate", real_root / "team-cache"), "clone").clone(
            author
        )
        mate.user.use_mirror(mirror.url)
        assert mate.envkit("run", "--", "python", "train.py").stdout == "True 1\n"
        assert mirror.folders == {"conda-forge", "simple"}
        assert not [name for name in mate.versions if name.startswith(("nvidia", "cud", "libcu"))]

        before = author.files
        author.envkit("install", "tqdm")
        author.commit()
        mate.git("pull", "-q")
        assert mate.python("import tqdm; print('there')") == "there"
        assert mate.git("status", "--porcelain") == ""
    author.envkit("undo")
    assert author.files == before
    assert "tqdm" not in author.versions


def cpu_recipes():
    catalog = bundled_catalog()
    for platform in ("linux-64", "osx-arm64"):
        for recipe in catalog.recipes(platform):
            builds = catalog.cpu_builds.of(recipe.release, platform)
            if recipe.release.released.year >= 2022 and any(
                own.source != "vendor" for own in builds
            ):
                yield platform, recipe.name


@pytest.mark.slow
@pytest.mark.parametrize(("platform", "recipe"), [*cpu_recipes()])
def test_the_builds_without_cuda_exist(real_user, platform, recipe):
    flags = ["--cpu"] if platform == "linux-64" else []
    plan = real_user.envkit_json("create", recipe, *flags, f"--platform={platform}", "--dry-run")
    assert not [own for own in plan["packages"] if own["name"].startswith(("nvidia", "cud"))]
