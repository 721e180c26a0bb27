"""conda, mamba, micromamba, pip and uv in environments of envkit's, old and new."""

import shutil
import zipfile

import pytest
from support.earlier import CONSTRAINTS, PINNED, as_first_release
from support.scratch import snapshot
from support.tools import tool
from uv import find_uv_bin

from envkit._base.files import file_digest
from envkit._formats.export.hook_wheel import FILE_PATTERN
from envkit._formats.pinned import without_own_comments
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Machine
from envkit._model.packages import Extras
from envkit._model.stack import Choice, StackRequest
from envkit._plan.caps import cap_files
from envkit._plan.packages import make_plan
from envkit._plan.select import candidate_stacks

OWN_LINES = "# mine\nopenssl 3.*\n"
SPECS = "".join(line for line in PINNED.splitlines(keepends=True) if line[0] != "#")


def install(owner, by, *arguments, **options):
    return owner.user.run(tool(by), "install", "-qyp", owner.prefix, *arguments, **options)


@pytest.mark.parametrize("by", ["conda", "mamba", "micromamba"])
def test_condas_installers_work_and_keep_to_the_caps(build, by):
    owner = build("tf2.9-gpu")
    install(owner, by, "pandas", "nccl")
    versions = owner.versions
    assert (versions["pandas"], versions["numpy"]) == ("2.3.0", "1.26.4")
    owner.envkit("run", "python", "-c", "import ctypes; ctypes.CDLL('libnccl.so.2')")
    assert owner.change("install", "tiny")["tiny"] == (None, "2.0")
    owner.user.run(tool(by), "remove", "-qyp", owner.prefix, "nccl")


@pytest.mark.parametrize("kind", ["conda", "venv"])
def test_pip_and_uv_work(user, build, changes_mirror, kind):
    owner = build("tf2.9-gpu")
    if kind == "venv":
        owner = build("tf2.9-gpu", "--venv", f"--python={owner.prefix}/bin/python", name="a venv")
    owner.pip("install", "-U", "pandas")
    uv = (find_uv_bin(), "pip", "install", f"--index-url={changes_mirror.url}/simple")
    owner.envkit("run", "--", *uv, "tiny")
    assert {"pandas": "2.3.0", "tiny": "2.0"}.items() <= owner.versions.items()


def test_micromamba_reads_the_pins_of_every_recipe(build):
    owner, catalog, lines = build("tf2.9-gpu"), bundled_catalog(), set()
    machine = Machine(platform="linux-64")
    for framework in catalog.frameworks.values():
        for recipe in catalog.candidates(f"{framework.recipe}-gpu", machine.platform):
            stack = next(candidate_stacks(catalog, [Choice((recipe,))], machine, StackRequest()))
            *_, pinned = cap_files(make_plan(stack, Extras()), ()).values()
            lines.update(pinned.decode().splitlines())
    assert len(lines) > 50
    # The names are changed, as the pins of different recipes contradict each other.
    text = "".join(f"n{number}-{line}\n" for number, line in enumerate(sorted(lines)))
    (owner.prefix / "conda-meta/pinned").write_text(text)
    install(owner, "micromamba", "nccl")


@pytest.mark.parametrize(
    "command",
    [("fix", "-y"), ("install", "-y", "numpy"), ("run", "true"), ("pack", "-o", "env.tar")],
    ids=lambda words: words[0],
)
def test_an_earlier_releases_environment_is_mended(build, command):
    owner = as_first_release(build("tf2.9-gpu"))
    pinned = owner.prefix / "conda-meta/pinned"
    pinned.write_text(PINNED + OWN_LINES)
    if command[0] == "fix":
        install(owner, "micromamba", "nccl", status=1)
        before = snapshot(owner.prefix)
        assert "micromamba" in owner.codes()["pins-outdated"]["message"]
        assert "comments" in owner.envkit("fix", "--dry-run").stdout
        assert snapshot(owner.prefix) == before

    owner.envkit(*command)
    owner.envkit("fix", "--undo")
    assert pinned.read_text() == SPECS + OWN_LINES
    install(owner, "micromamba", "nccl")


def test_no_export_passes_an_earlier_releases_comments_on(user, build):
    owner = as_first_release(build("tf2.9-gpu"))
    owner.envkit("export", "-o", "new")
    [wheel] = (user.home / "new").glob(FILE_PATTERN)
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    [name] = (name for name in members if name.endswith("conda-meta/pinned"))
    assert members[name].decode() == SPECS

    old = shutil.copytree(user.home / "new", user.home / "old")
    with zipfile.ZipFile(old / wheel.name, "w") as archive:
        for member, content in (members | {name: PINNED}).items():
            archive.writestr(member, content)
    lock = old / "pip-linux-64.lock"
    lock.write_text(lock.read_text().replace(file_digest(wheel), file_digest(old / wheel.name)))
    copy = build("-f", "old", name="copy")
    assert (copy.prefix / "conda-meta/pinned").read_text() == SPECS
    assert copy.result("sync", "-f", "old")["changed"] is False


FIX = "# Added by `envkit fix`. To lift a limit, delete its line.\n"
NUMPY = "# this release is compiled against numpy 1\n"


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ("# why I need it\nx 1\n", "# why I need it\nx 1\n"),
        (f"# first\nx 1\n{PINNED}# last\ny 1", f"# first\nx 1\n{SPECS}# last\ny 1"),
        (PINNED.replace("\n", "\r\n"), SPECS.replace("\n", "\r\n")),
        (PINNED.replace("cudnn 8.9.7.*\n", ""), SPECS.replace("cudnn 8.9.7.*\n", "")),
        (PINNED.replace("numpy <2", "# numpy <2"), SPECS.replace("numpy <2", "# numpy <2")),
        (f"{PINNED}# you added it\nx 1\n{NUMPY}y 1\n", f"{SPECS}x 1\ny 1\n"),
        (f"x 1\n{FIX}# TensorFlow 2.9.3: {NUMPY[2:]}numpy <2\n", "x 1\nnumpy <2\n"),
    ],
    ids=["foreign", "around", "CRLF", "lifted", "commented out", "moved release", "repaired"],
)
def test_only_envkits_comments_go(text, mended):
    assert without_own_comments(text.encode(), CONSTRAINTS.encode()).decode() == mended
