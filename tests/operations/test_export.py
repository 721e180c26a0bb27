"""`export`, and both ways of building from it, against the miniature mirror."""

import json
import shutil
import zipfile

import pytest
from ruamel.yaml import YAML
from support.packages import Channel, Index
from support.scratch import write
from support.server import serve
from support.tools import tool
from support.user import User, conda_versions

HOOKS = "conda-envkit-hooks"


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def pip_section(path):
    return YAML().load(path)["dependencies"][-1]["pip"]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture(scope="module")
def exported(tmp_path_factory, shared_cache, mirror):
    owner = User(tmp_path_factory.mktemp("exporter"), shared_cache, mirror.url)
    owner.envkit("export", "tf2.9-gpu", "-o", "for you")
    return owner.home / "for you"


@pytest.fixture
def export(user, exported):
    return shutil.copytree(exported, user.home / "export")


def test_files_are_pinned_explained_and_reproducible(user, exported):
    text = (exported / "environment.yml").read_text()
    document = YAML().load(text)
    *conda, pip = document["dependencies"]
    assert (list(document), document["channels"]) == (
        ["name", "channels", "dependencies"],
        ["conda-forge"],
    )
    assert all(spec.count("=") == 2 for spec in conda)
    assert all("==" in line for line in pip["pip"][:-1])
    for said in ("conda env create -f environment.yml", "without asking", "built against it"):
        assert said in text
    hooks = zipfile.ZipFile(exported / pip["pip"][-1]).namelist()
    for suffix in ("sh", "fish", "csh", "ps1", "bat"):
        assert sum(name.endswith(f"activate.d/envkit.{suffix}") for name in hooks) == 2

    user.envkit("export", "tf2.9-gpu", "-o", "again")
    assert files_in(user.home / "again") == files_in(exported)
    assert not (user.home / ".conda").exists()


@pytest.mark.parametrize("by", [pytest.param("conda", marks=pytest.mark.slow), "micromamba"])
def test_a_teammate_without_envkit_gets_the_hooks_and_the_caps(user, export, by):
    prefix = user.home / "theirs"
    user.run(tool(by), "env", "create", "-qy", "-f", export / "environment.yml", "-p", prefix)
    script = 'ptxas && test -e "$LD_LIBRARY_PATH/libcudnn.so.8" && pip install -U pandas'
    user.activated(prefix, "sh", "-c", script, by=by)
    assert user.pip_versions(prefix)["numpy"] == "1.26.4"

    user.envkit("export", "-p", prefix, "-o", "onward")
    *pinned, wheel = pip_section(user.home / "onward/environment.yml")
    assert "pandas==2.3.0" in pinned
    assert HOOKS not in "".join(pinned)
    assert (user.home / "onward" / wheel).exists()


@pytest.mark.slow
def test_the_locks_work_with_conda_and_pip_alone(user, export):
    user.conda("create", "-qy", "-p", "./env", "--file", export / "conda-linux-64.lock")
    pip = (user.home / "env/bin/pip", "install", "--no-deps", "--require-hashes")
    user.run(*pip, "-r", "pip-linux-64.lock", cwd=export)
    assert "11.8" in user.activated("./env", "ptxas").stdout


@pytest.mark.parametrize("engine", ["embedded", pytest.param("conda", marks=pytest.mark.slow)])
def test_a_live_environment_is_rebuilt_exactly_with_no_solve(
    user, make_environment, miniatures, engine
):
    original = make_environment("env", "--gpu", "9.0", "conda-forge::nccl")
    user.run(original / "bin/pip", "install", "pandas<2", "numpy<1.24", "packaging==20.9")
    user.envkit("export", "-p", original, "-o", "out")

    with serve(miniatures) as teammates_mirror:
        user.with_conda().use_mirror(teammates_mirror.url)
        user.envkit("create", "-f", "out", "--engine", engine)
    assert not [path for path in teammates_mirror.requests if "repodata" in path]
    copy = user.home / "envs" / "env"
    assert conda_versions(copy) == conda_versions(original)
    assert user.pip_versions(copy) == user.pip_versions(original)
    for path in ("etc/envkit/manifest.json", "etc/envkit/constraints.txt", "conda-meta/pinned"):
        assert (copy / path).read_bytes() == (original / path).read_bytes()
    record = json.loads((copy / "conda-meta/cudnn-8.9.7.29-0.json").read_text())
    assert record["depends"] == ["cudatoolkit 11.*"]
    user.run(copy / "bin/pip", "--version")


def test_the_locked_stack_is_checked_against_the_teammates_machine(user, export):
    fit = user.envkit_json("create", "-f", export, "--dry-run", "--gpu", "RTX 3090")["fit"]
    assert fit == "native"
    refused = user.envkit("create", "-f", export, "--gpu", "H100", status=1).stderr
    assert "CUDA 11.2" in refused
    assert "envkit create tf2.9-gpu" in refused
    assert "driver-too-old" in user.envkit("create", "-f", export, "--driver=418", status=1).stderr
    other = user.envkit("create", "-f", export, "--dry-run", "--platform=win-64", status=2)
    assert "--platform win-64" in other.stderr


def tamper(export, what):
    if what == "hooks":
        with zipfile.ZipFile(next(export.glob("*.whl")), "a") as wheel:
            wheel.writestr("extra", "")
        return
    path = export / f"{what}-linux-64.lock"
    head, mark, tail = path.read_text().partition(
        {"conda": "cudnn-8.9.7.29-0.tar.bz2#", "pip": "tensorflow==2.9.3 \\\n    --hash=sha256:"}[
            what
        ]
    )
    path.write_text(head + mark + "0" * 64 + tail[64:])


@pytest.mark.parametrize(
    ("what", "engine"),
    [
        *((what, "embedded") for what in ("conda", "pip", "hooks")),
        ("conda", "conda"),
        pytest.param("pip", "conda", marks=pytest.mark.slow),
    ],
)
def test_a_tampered_hash_stops_the_build(user, export, other_environment, what, engine):
    tamper(export, what)
    done = user.with_conda().envkit("create", "-f", export, "--engine", engine, status=1)
    assert "not the file that was" in done.stderr
    assert not list(user.home.glob("envs/*"))


@pytest.mark.parametrize("scheme", ["http", "file"])
def test_rattler_026_builds_and_refuses_a_tampered_hash(
    user, export, miniatures, old_rattler, scheme
):
    user.env |= {"PYTHONPATH": str(old_rattler), "ENVKIT_CACHE_DIR": str(user.home / "cache")}
    if scheme == "file":
        (user.home / ".condarc").write_text(f"channel_alias: {miniatures.as_uri()}")
    user.envkit("create", "tf2.9-gpu", "-p", "solved")
    user.envkit("create", "-f", export, "-p", "exact")
    tamper(export, "conda")
    for _ in ("a folder with its hash", "a folder with none"):
        done = user.envkit("create", "-f", export, "-p", "tampered", status=1)
        assert "not the file that was" in done.stderr
        (user.home / "cache/conda-packages/cudnn-8.9.7.29-0.lock").unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("conda-linux-64.lock", ".tar.bz2#", ".tar.bz2 ", "line"),
        ("pip-linux-64.lock", "--hash=sha256:", "--hash=md5:", "line 4"),
        ("pip-linux-64.lock", "numpy", "--index-url=http://127.0.0.1:9 \\\nnumpy", "line"),
        ("environment.yml", "numpy==1.26.4", "numpy==1.23.5", "afresh"),
    ],
)
def test_a_damaged_export_is_refused(user, export, file, old, new, said):
    edit(export / file, old, new)
    done = user.envkit("create", "-f", export, status=2)
    assert file in done.stderr
    assert said in done.stderr


def test_an_export_survives_a_windows_checkout(user, export):
    for path in export.iterdir():
        if path.suffix != ".whl":
            path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert "Exactly as exported" in user.envkit("create", "-f", export, "--dry-run").stdout


def test_existing_files_need_force(user, export):
    before = files_in(export)
    assert "--force" in user.envkit("export", "tf2.9-gpu", "-o", export, status=1).stderr
    (export / "environment.yml").unlink()  # as a kill would leave it
    user.envkit("export", "tf2.9-gpu", "-o", export)
    assert files_in(export) == before

    (export / "environment.yml").rename(export / "notes.yml")
    done = user.envkit("export", "tf2.9-gpu", "--gpu=9.0", "-o", export, status=1)
    assert "conda-linux-64.lock" in done.stderr
    user.envkit("export", "tf2.9-gpu", "--gpu=9.0", "-o", export, "--force")
    assert len(list(export.glob("*.whl"))) == 1
    assert (export / "notes.yml").read_bytes() == before["environment.yml"]


def test_local_installs_are_kept_or_named_and_nothing_personal_is_written(user, miniatures):
    def git(*arguments, cwd):
        identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.invalid"]
        return user.run(tool("git"), *identity, *arguments, cwd=cwd).stdout.strip()

    project = user.home / "project"
    for folder in (project / "my lib", user.home / "pushed", user.home / "private"):
        folder.mkdir(parents=True)
        name = folder.name.replace(" ", "")
        (folder / "setup.py").write_text(f"import setuptools; setuptools.setup(name={name!r})")
    for folder in (project, user.home / "pushed"):
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
            git(*step, cwd=folder)
    git("remote", "add", "origin", "https://user:hunter2@example.invalid/pushed", cwd=folder)
    git("update-ref", "refs/remotes/origin/main", "HEAD", cwd=folder)
    commit = git("rev-parse", "HEAD", cwd=folder)
    Channel(user.home / "channel").add("own", "1")
    beside = Index(project / "wheels").add("vendored", "1.0")

    with serve(miniatures, login="user:hunter2") as server:
        user.use_mirror(server.url)
        user.envkit("create", "tf2.9-gpu", "-p", "env", "-c", "./channel", "conda-forge::own")
        install = (user.home / "env/bin/pip", "install", "--no-build-isolation")
        user.run(*install, "-e", project / "my lib", "-e", folder, "./private", beside)
        (user.home / "env/conda-meta/state").write_text('{"env_vars": {"TOKEN": "hunter2"}}')
        report = user.envkit_json("export", "-p", "env", "-o", project / "gpu")

        lines = pip_section(project / "gpu/environment.yml")
        assert f"pushed @ git+https://example.invalid/pushed@{commit}" in lines
        assert "../wheels/vendored/vendored-1.0-py3-none-any.whl" in lines
        assert "-e file:../my%20lib" in lines
        for named in ("private was installed from", "pushed is a checkout", "TOKEN", "channel"):
            assert any(named in warning for warning in report["warnings"])
        for content in files_in(project / "gpu").values():
            assert b"hunter2" not in content
            assert str(user.home).encode() not in content

        user.run(user.home / "env/bin/pip", "uninstall", "-y", "pushed")
        user.envkit("export", "-p", "env", "-o", project / "gpu", "--force")
        moved = project.rename(user.home / "moved")
        user.envkit("create", "-f", moved / "gpu", "-p", "copy", env={"UV_NO_BUILD_ISOLATION": "1"})
    user.run(user.home / "copy/bin/python", "-c", "import vendored")
    assert str(moved / "my lib") in user.run(user.home / "copy/bin/pip", "list", "-e").stdout


def test_a_virtual_environment_made_by_hand(user, other_environment):
    user.run(other_environment / "bin/python", "-m", "venv", "thesis/.venv")
    unlisted = Index(user.home / "wheels").add("unlisted", "1.0").parent
    user.run(user.home / "thesis/.venv/bin/pip", "install", "-f", unlisted, "unlisted", "pandas<2")
    report = user.envkit_json("export", "-p", "thesis/.venv", "-o", "out")
    document = YAML().load(user.home / "out/environment.yml")
    assert document["name"] == "thesis"
    assert any(spec.startswith("python=3.10.") for spec in document["dependencies"][:-1])
    assert {"unlisted==1.0", "pandas==1.5.2"} <= set(document["dependencies"][-1]["pip"])
    assert any("no unlisted==1.0" in warning for warning in report["warnings"])
    assert "pandas==1.5.2 \\\n    --hash=" in (user.home / "out/pip-linux-64.lock").read_text()


@pytest.fixture
def windows_channel(user):
    windows = Channel(user.home / "windows")
    for name, versions in {
        "python": ["3.10.1"],
        "pip": ["23.0"],
        "cudatoolkit": ["11.2.2", "11.2.9"],
        "cudnn": ["8.9.7.1"],
    }.items():
        for version in versions:
            windows.add(name, version, subdir="win-64")


@pytest.mark.usefixtures("windows_channel")
@pytest.mark.parametrize("live", [False, True], ids=["recipe", "live"])
def test_a_further_platform_gets_the_same_versions(user, make_environment, live):
    source = ["tf2.9-gpu", "pandas<2", "conda-forge::nccl"]
    source = ["-p", make_environment("env", *source[1:])] if live else source

    report = user.envkit_json(
        "export", *source, "-o", "out", "--platform=win-64", "-c", "./windows"
    )

    there = YAML().load(user.home / "out/environment.win-64.yml")["dependencies"]
    assert "cudatoolkit=11.2.2=0" in there
    assert {"tensorflow==2.9.3", "pandas==1.5.2"} <= set(there[-1]["pip"])
    differences = {each["name"]: each["there"] for each in report["differences"]["win-64"]}
    assert (differences["nccl"], differences["cudnn"]) == (None, "8.9.7.1")
    assert "cudatoolkit" not in differences
    plan = user.envkit_json("create", "-f", "out", "--dry-run", "--platform=win-64")
    assert (plan["platform"], plan["stack"]["cuda"]) == ("win-64", "11.2")


@pytest.mark.usefixtures("windows_channel")
def test_a_further_platform_loses_only_the_package_that_it_cannot_have(user):
    index = Index(user.home / "index")
    index.add("shapes", "2")
    index.add("viewer", "1", requires=['shapes<2; sys_platform == "win32"'])
    with serve(index.root) as server:
        user.env["PIP_EXTRA_INDEX_URL"] = server.url
        options = ("-o", "out", "--platform=win-64", "-c", "./windows")
        report = user.envkit_json("export", "tf2.9-gpu", "shapes", "viewer", *options)
    there = {each["name"]: each["there"] for each in report["differences"]["win-64"]}
    assert (there["viewer"], "shapes" in there) == (None, False)
    assert "shapes==2" in pip_section(user.home / "out/environment.win-64.yml")


def test_a_platform_that_cannot_work_is_refused_before_anything_is_written(user):
    assert "no GPU build" in (
        user.envkit("export", "tf2.9-gpu", "-o", "out", "--platform=osx-64", status=2).stderr
    )
    assert not (user.home / "out").exists()


def test_what_an_export_leaves_behind_is_named(user, make_environment):
    prefix = make_environment("env", "--gpu", "8.6")
    assert user.envkit_json("export", "-p", prefix, "-o", "first")["warnings"] == []
    site = "lib/python3.10/site-packages"
    files = {
        f"{site}/oldlib-1.0-py3.egg/EGG-INFO/PKG-INFO": "Name: oldlib\nVersion: 1.0\n",
        f"{site}/zipped-2.0-py3.10.egg": "PK",
        f"{site}/easy-install.pth": "./oldlib-1.0-py3.egg\n./zipped-2.0-py3.10.egg\n",
        f"{site}/conda.pth": "/code/of/mine\n",
        f"{site}/copied/__init__.py": "",
        "etc/conda/activate.d/mine.sh": "export TOKEN=hunter2",
        "etc/conda/activate.d/packaged.sh": "",
    }
    write(prefix, files)
    edit(next(prefix.glob("conda-meta/cudnn-*")), '"files": [', f'"files": ["{[*files][-1]}",')
    warnings = user.envkit_json("export", "-p", prefix, "-o", "second")["warnings"]
    assert [warning.split(" is left out")[0] for warning in warnings] == [
        "oldlib-1.0-py3.egg",
        "zipped-2.0-py3.10.egg",
        "No package owns conda.pth, copied in site-packages, so the export leaves that out.",
        "Your own activation hooks are not exported: etc/conda/activate.d/mine.sh.",
    ]


def test_what_an_export_of_a_virtual_environment_leaves_behind_is_named(user, make_environment):
    prefix = make_environment("env", "--venv", "--python", make_environment("base") / "bin/python")
    with (prefix / "bin/activate").open("a") as script:
        script.write("export DATA_DIR=/data\n")
    edit(prefix / "pyvenv.cfg", "site-packages = false", "site-packages = true")
    warnings = "\n".join(user.envkit_json("export", "-p", prefix, "-o", "out")["warnings"])
    assert "The variables DATA_DIR, which you added" in warnings
    assert "borrows from its base Python" in warnings


def test_damaged_variables_are_named_and_an_empty_file_has_none(user):
    user.envkit("create", "tf2.9-gpu", "-p", "env")
    state = user.home / "env/conda-meta/state"
    for damaged in ('{"env_vars": {', "[]"):
        state.write_text(damaged)
        done = user.envkit("export", "-p", "env", "-o", "out", status=1)
        assert f"{state} is damaged" in done.stderr
    state.write_text("")
    user.envkit("export", "-p", "env", "-o", "out")
