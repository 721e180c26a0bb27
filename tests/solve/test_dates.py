"""A framework's own dependencies are those of a day on which it imported."""

import io
import shutil
import sys
import tarfile
from datetime import date, timedelta

import pytest
from support.changes import Owner
from support.packages import Channel, Index
from support.server import serve
from support.tools import ROOT, tool

from envkit._model.catalog import bundled_catalog, read_catalog

TF = bundled_catalog().candidates("tf2.9-gpu", "linux-64")[0].release
KNOWN = bundled_catalog().dates.of(TF)
LATER = str(max(bundled_catalog().dates.checked, KNOWN) + timedelta(days=30))
PYTHON = ("--python", "3.10")


def broken(name):
    return {f"{name}/__init__.py": b"raise AttributeError('a later release broke this')"}


@pytest.fixture
def index(user, stacks_mirror, tmp_path):
    """An index whose TensorFlow 2.9 imports `glue` and `grease`."""
    root = tmp_path / "mirror"
    shutil.copytree(stacks_mirror.root, root, symlinks=True)
    shutil.rmtree(root / "simple/tensorflow")
    index = Index(root / "simple")
    files = {"tensorflow/__init__.py": b"import glue, grease"}
    index.add("tensorflow", "2.9.3", files, ["glue", "grease", "numpy"], uploaded="2022-11-16")
    for name in ("glue", "grease"):
        index.add(name, "1.0")
        index.add(name, "1.1", uploaded="2023-06-01")
    with serve(root) as server:
        server.is_changing = True
        user.use_mirror(server.url)
        yield index


def planned(user, *arguments):
    plan = user.envkit_json("create", *arguments, "--dry-run", "--refresh")
    return {package["name"]: package["version"] for package in plan["packages"]}


def with_dates(user, tmp_path, text):
    """Make the user run a copy of envkit whose data has these days."""
    for folder in ("envkit", "recipes", "activate.d"):
        shutil.copytree(ROOT / folder, tmp_path / "copy" / folder)
    (tmp_path / "copy/recipes/dates.yaml").write_text(text)
    user.env["PYTHONPATH"] = str(tmp_path / "copy")


def test_every_recipe_that_can_be_built_has_a_day():
    catalog = bundled_catalog()
    for recipe in catalog.recipes("linux-64"):
        release = recipe.release
        toolkit = catalog.toolkits[release.build.cuda]
        has_cuda = release.pins_its_cuda or toolkit.cudatoolkit or toolkit.wheels
        if (
            release.build.source == "index"
            and has_cuda
            and release.released <= catalog.dates.checked
        ):
            day = catalog.dates.recipes[recipe.name]
            assert release.released <= day
            assert "numpy" in catalog.dates.versions[day]


def test_no_recipe_takes_what_is_published_after_the_data():
    catalog = bundled_catalog()
    latest = max([catalog.dates.checked, *catalog.dates.recipes.values()])
    for release in catalog.releases:
        assert release.released > catalog.dates.checked or catalog.dates.of(release) <= latest


def test_a_broken_dependency_breaks_no_recipe(user, index):
    index.add("glue", "2.0", broken("glue"), uploaded=LATER)
    index.add("numpy", "1.99", broken("numpy"), uploaded=LATER)  # which its cap allows
    index.add("plots", "1.0", requires=["glue"])
    index.add("plots", "2.0", requires=["glue"], uploaded=LATER)
    done = user.envkit("create", "tf2.9-gpu", "plots", "glue", "-p", "env")
    assert "Trying again" not in done.stderr
    assert f"{KNOWN} for tensorflow's dependencies" in done.stdout
    versions = user.pip_versions(user.home / "env")
    assert [versions[name] for name in ("glue", "numpy", "plots")] == ["1.1", "1.26.4", "2.0"]


def test_the_setup_script_of_a_later_dependency_is_not_run(user, index):
    with tarfile.open(path := index.root / "glue/glue-2.0.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("glue-2.0/setup.py")
        member.size = len(script := b"raise SystemExit(1)")
        archive.addfile(member, io.BytesIO(script))
    with (index.root / "glue/index.html").open("a") as page:
        page.write(f'<a href="{path.name}" data-upload-time="{LATER}T00:00:00Z">{path.name}</a>')
    assert planned(user, "tf2.9-gpu")["glue"] == "1.1"


def test_only_what_the_user_requires_is_newer(user, index):
    for name in ("glue", "grease"):
        index.add(name, "2.0", uploaded=LATER)
    # The solver's explanation names both, and only one has to move.
    index.add("sticky", "1.0", requires=["glue>=2", "grease>=9"])
    index.add("sticky", "2.0", requires=["glue>=2"], uploaded=LATER)
    for asked in ("glue>=2", "sticky"):
        versions = planned(user, "tf2.9-gpu", asked)
        assert (versions["glue"], versions["grease"]) == ("2.0", "1.1")


def test_condas_packages_are_held_too(user, index):
    index.add("glue", "2.0", uploaded=LATER)
    channel = Channel(index.root.parent / "extra")
    for version in ("1.1", "2.0"):
        channel.add("glue", version, depends=["python"])
    channel.add("viewer", "1", depends=["python", "glue"])
    plan = user.envkit_json(
        "create", "tf2.9-gpu", "conda-forge::viewer", "-c", "extra", "--dry-run"
    )
    glue = [
        (each["source"], each["version"]) for each in plan["packages"] if each["name"] == "glue"
    ]
    assert glue == [("conda", "1.1")]


def test_update_takes_newer_and_install_keeps_it(user, index):
    for name in ("glue", "grease"):
        index.add(name, "2.0", uploaded=LATER)
    user.envkit("create", "tf2.9-gpu", "-p", "env", "--no-verify")
    owner = Owner(user, user.home / "env")
    assert owner.change("update", "glue") == {"glue": ("1.1", "2.0")}
    assert [*owner.change("install", "ipykernel")] == ["ipykernel"]
    assert owner.change("update")["grease"] == ("1.1", "2.0")


def test_a_project_of_today_and_an_export_are_held(user, index):
    index.add("glue", "2.0", broken("glue"), uploaded=LATER)
    (project := user.home / "project").mkdir()
    (project / "requirements.txt").write_text("tensorflow==2.9.3\n")
    assert planned(user, "-f", project, "--as-of", LATER)["glue"] == "1.1"
    assert planned(user, "-f", project, "--as-of", "2023-01-01")["glue"] == "1.0"
    user.envkit("export", "tf2.9-gpu", "-o", "gpu")
    assert "glue==1.1" in (user.home / "gpu/environment.yml").read_text()


def test_a_framework_that_comes_for_the_cpu_is_held(user, index):
    shutil.rmtree(index.root / "tensorflow-cpu")
    index.add("tensorflow-cpu", "2.9.3", requires=["glue"])
    index.add("glue", "2.0", broken("glue"), uploaded=LATER)
    assert planned(user, "torch2.5-gpu", "wants-cpu", *PYTHON)["glue"] == "1.1"


def test_a_dependency_with_no_release_that_old_frees_no_other(user, index):
    shutil.rmtree(index.root / "grease")
    index.add("grease", "3.0", uploaded=LATER)
    index.add("glue", "2.0", uploaded=LATER)
    versions = planned(user, "tf2.9-gpu")
    assert (versions["glue"], versions["grease"]) == ("1.1", "3.0")


@pytest.mark.parametrize("undated", ["glue", "*"])
def test_an_index_with_no_upload_times_gives_the_recorded_versions(user, index, tmp_path, undated):
    index.add("glue", "2.0", uploaded=LATER)
    for page in index.root.glob(f"{undated}/index.html"):
        page.write_text(page.read_text().replace("data-upload-time", "data-other"))
    recorded = "versions: {2026-01-01: {glue: '1.1', pandas: '1.5.2'}}"
    with_dates(user, tmp_path, f"checked: 2026-01-01\n{recorded}")
    for flags in ((), ("--offline",)):
        versions = planned(user, "tf2.9-gpu", "pandas", *flags)
        assert (versions["glue"], versions["pandas"]) == ("1.1", "2.3.0")


def test_a_requirement_beats_the_day_offline_too(user, index):
    index.add("glue", "2.0", uploaded=LATER)
    for flags in ((), ("--offline",)):
        assert planned(user, "tf2.9-gpu", "glue>=2", *flags)["glue"] == "2.0"


def test_a_release_newer_than_the_data_is_tried_again_as_of_its_own_day(user, index, tmp_path):
    with_dates(user, tmp_path, "checked: 2021-01-01")
    assert planned(user, "tf2.9-gpu")["glue"] == "1.1"
    index.add("glue", "2.0", broken("glue"), uploaded="2024-01-01")
    built = user.envkit_json("create", "tf2.9-gpu", "-p", "env")
    assert built["as_of"] == {"tensorflow": str(TF.released)}
    assert (built["imports"]["failed"], built["findings"]) == ([], [])
    assert user.pip_versions(user.home / "env")["glue"] == "1.0"


def test_a_change_of_release_is_held_and_tried_again(user, index):
    index.add("tensorflow", "2.10.1")
    user.envkit("create", "tf2.10-gpu", "-p", "env", "--no-verify")
    owner = Owner(user, user.home / "env")
    index.add("glue", "3.0", uploaded=LATER)
    plan = owner.result("update", "tf2.9-gpu", "--dry-run")["packages"]
    assert {each["name"]: each["after"] for each in plan}["glue"] == "1.1"
    index.add("glue", "2.0", broken("glue"), uploaded="2024-01-01")
    assert owner.change("update", "tf2.9-gpu")["glue"] == (None, "1.0")


@pytest.mark.parametrize(
    ("earlier", "said"), [("1.5", "It does not import with those either"), (None, "same packages")]
)
def test_after_a_second_try_that_fails_the_first_environment_is_repaired(
    user, index, earlier, said
):
    index.add("glue", "2.0", broken("glue"), uploaded="2024-01-01" if earlier else "2020-01-01")
    shutil.rmtree(index.root / "grease")
    index.add("grease", "1.0")
    index.add("glue", "1.5", broken("glue"))
    asked = () if earlier else ("numpy==1.23.5",)
    done = user.envkit("create", "tf2.9-gpu", *asked, "-p", "env")
    assert said in done.stderr
    assert "Move glue 2.0 to 1.1" in done.stdout
    assert user.pip_versions(user.home / "env")["glue"] == "1.1"


def test_the_maintainers_command_records_the_last_day_that_works(user, index, tmp_path):
    tool("gcc")
    index.add("glue", "2.0", broken("glue"), uploaded="2025-03-10")
    folder = shutil.copytree(ROOT / "recipes", tmp_path / "recipes")
    script = (sys.executable, ROOT / "scripts/import_dates.py", "--imports-only", "--keep-cache")
    user.run(*script, "tf2.9-gpu", "--folder", folder)
    dates, day = read_catalog(folder).dates, date(2025, 3, 9)
    assert dates.recipes == bundled_catalog().dates.recipes | {"tf2.9-gpu": day}
    assert str(dates.versions[day]["glue"]) == "1.1"


def test_torch_comes_with_numpy_and_keeps_it(user, index):
    (project := user.home / "project").mkdir()
    (project / "requirements.txt").write_text("torch==2.5.1\n")
    assert planned(user, "-f", project, "--as-of", "2024-11-01", *PYTHON)["numpy"] == "1.26.4"
    user.envkit("create", "torch2.5-gpu", "pandas", "-p", "env", "--no-verify", *PYTHON)
    owner = Owner(user, user.home / "env")
    assert [*owner.change("uninstall", "pandas")] == ["pandas"]
    assert [*owner.change("uninstall", "numpy")] == ["numpy"]
    assert [*owner.change("install", "glue")] == ["glue"]
    shutil.rmtree(index.root / "numpy")
    assert "numpy" not in planned(user, "torch2.5-gpu", *PYTHON)
