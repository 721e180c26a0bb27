"""`sync`, against the miniature mirror."""

from support.scratch import snapshot


def test_sync_follows_a_teammates_exports(user, build):
    theirs = build("tf2.9-gpu", "plots<2", "tiny==1.0", name="theirs")
    theirs.envkit("export", "-o", "gpu")
    mine = build("-f", "gpu")
    assert mine.result("sync", "-f", "gpu")["changed"] is False

    mine.pip("install", "tool")
    theirs.change("uninstall", "plots")
    theirs.change("update", "tf2.10-gpu", "tiny>=2", "--gpu=9.0")
    theirs.change("install", "conda-forge::nccl")
    theirs.envkit("export", "-o", "gpu", "--force")
    before = snapshot(mine.prefix)
    assert "2.9.3 -> 2.10.1" in mine.envkit("sync", "-f", "gpu", "--dry-run").stdout
    assert snapshot(mine.prefix) == before

    result = mine.result("sync", "-f", "gpu", "-y")
    assert (result["recipe"], result["kept"]) == ("tf2.10-gpu", ["tool"])
    assert mine.versions == theirs.versions | {"tool": "1.0"}
    for name in ("etc/envkit/constraints.txt", "etc/envkit/manifest.json", "conda-meta/pinned"):
        assert (mine.prefix / name).read_text() == (theirs.prefix / name).read_text()
    assert "pins-outdated" not in mine.codes()
    again = mine.result("sync", "-f", "gpu/environment.yml")
    assert (again["changed"], again["kept"]) == (False, ["tool"])


def test_sync_warns_of_a_kept_package_that_no_longer_fits(user, build):
    mine = build("tf2.9-gpu", "pandas<2")
    mine.pip("install", "plots==1.0")
    user.envkit("export", "tf2.9-gpu", "pandas>=2", "-o", "gpu")
    result = mine.result("sync", "-f", "gpu", "-y")
    assert [each["name"] for each in result["packages"]] == ["pandas"]
    [warning] = result["findings"]
    assert "plots 1.0 is kept, but it needs pandas<2" in warning["message"]


def test_sync_to_a_projects_file(user, build):
    mine = build("tf2.9-gpu", "plots")
    (user.home / "requirements.txt").write_text("tensorflow==2.9.3\ntiny==1.0\n")
    mine.change("sync", "-f", "requirements.txt")
    assert mine.versions["tiny"] == "1.0"
    assert "plots" not in mine.versions
    assert "tiny==1.0" in mine.requested
    assert "nonesuch" in mine.refusal("sync", "-f", "nonesuch", status=2)


def test_sync_of_an_environment_that_conda_built(user, build):
    user.envkit("export", "tf2.9-gpu", "-o", "gpu")
    user.conda("env", "create", "-qf", "gpu/environment.yml", "-p", user.home / "env")
    user.envkit("export", "tf2.10-gpu", "tiny", "-o", "gpu", "--force")
    user.envkit("sync", "-yp", "env", "-f", "gpu")
    script = "import tiny, tensorflow; print(tensorflow.__version__)"
    assert user.activated(user.home / "env", "python", "-c", script).stdout == "2.10.1\n"
