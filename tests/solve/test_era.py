"""Dating code that has no list and no history, and building for a script or a notebook."""

import shutil

import pytest
from support.changes import Owner
from support.packages import Index
from support.projects import notebook, write_project
from support.server import serve
from support.sources import publish_sdist, source_files, sources_run

YEARS = ("2019", "2021", "2023", "2025")


@pytest.fixture(scope="module")
def era_mirror(miniatures, tmp_path_factory):
    root = shutil.copytree(miniatures, tmp_path_factory.mktemp("era") / "m", symlinks=True)
    index = Index(root / "simple")
    for year in YEARS:
        old, new = year <= "2021", year >= "2023"
        files = {
            "seaborn": {"seaborn/__init__.py": b"def tsplot(): pass" if old else b""},
            "gensim": {"gensim/__init__.py": b"", **({"gensim/fast.py": b""} if new else {})},
            "skimage": {
                "skimage/__init__.py": b"import lazy_loader" if new else b"def read(): pass"
            },
            "tqdm": None,
        }
        for module, members in files.items():
            name = module.replace("skimage", "scikit-image")
            index.add(name, year, members, uploaded=f"{year}-01-01")
    publish_sdist(index, "toolz", source_files("toolz") | {"toolz/gone.py": ""})
    index.add("theano", "1", uploaded="2022-01-01")
    index.add("toolz", "2", uploaded="2025-01-01")
    publish_sdist(index, "scripted", source_files("scripted", ["tqdm<2020"]))
    with serve(root) as server:
        yield server


@pytest.fixture
def user(user, era_mirror):
    user.use_mirror(era_mirror.url)
    return user


def planned(user, script):
    write_project(user.home, {"a.py": f"import tqdm\n{script}"})
    plan = user.envkit_json("create", "-f", "a.py", "--python=3.10", "--dry-run")
    return {package["name"]: package["version"] for package in plan["packages"]}


@pytest.mark.parametrize(
    ("script", "meant"),
    [
        ("import seaborn as sns\nsns.never_was\nsns.tsplot()", {"seaborn": "2021", "tqdm": "2021"}),
        ("from seaborn import tsplot\nimport gensim.fast", {"seaborn": "2021", "tqdm": "2023"}),
        ("from skimage import read", {"scikit-image": "2025", "tqdm": "2025"}),
        ("import toolz.gone", {"toolz": "1", "tqdm": "2019"}),
        ("import theano", {"theano": "1", "tqdm": "2021"}),
    ],
    ids=[
        "a name that went",
        "and one that came",
        "one made at run time",
        "in a source",
        "discontinued",
    ],
)
def test_the_names_of_one_library_date_the_others(user, script, meant):
    assert meant.items() <= planned(user, script).items()


def test_a_script_is_dated_by_its_own_last_commit(user):
    write_project(user.home, {"a.py": "import tqdm\n"})
    when = {"GIT_AUTHOR_DATE": "2021-06-01T12:00:00Z"}
    git = "git init -q && git add a.py && git -c user.name=a -c user.email=a@a.invalid commit -qm a"
    user.run("sh", "-c", git, env=when)
    assert planned(user, "")["tqdm"] == "2021"


def test_a_notebook_gets_a_kernel_and_is_then_in_sync(user):
    ran = {"ExecuteTime": {"end_time": "2023-06-01T00:00:00Z"}}
    write_project(
        user.home, {"lab.ipynb": notebook("%pip install seaborn==2021", "import tqdm", **ran)}
    )
    result = user.envkit_json("create", "-f", "lab.ipynb", "-p", "env")
    owner = Owner(user, user.home / "env")
    assert (owner.versions["seaborn"], owner.versions["tqdm"]) == ("2021", "2023")
    assert (user.home / ".local/share/jupyter/kernels" / result["kernel"]).is_dir()
    assert owner.change("sync", "-f", "lab.ipynb") == {}


def test_an_import_that_nothing_provides_fails_the_script(user):
    write_project(user.home, {"a.py": "import tqdm, nobodys"})
    result = user.envkit_json("create", "-f", "a.py", "-p", "env", "--python=3.10", status=1)
    assert result["project"]["failed"] == ["nobodys"]


def test_a_setup_script_runs_only_for_the_first_plan(user):
    for ran in (["scripted"], []):
        plan = user.envkit_json("create", "-n", "a", "scripted", "--python=3.10", "--dry-run")
        assert ("tqdm", "2019") in [(it["name"], it["version"]) for it in plan["packages"]]
        assert sources_run(user) == ran
        (user.home / "scripted.ran").unlink(missing_ok=True)


def test_an_index_in_a_folder_dates_nothing_and_still_serves(user, tmp_path):
    Index(tmp_path / "folder").add("tqdm", "3")
    user.env["PIP_INDEX_URL"] = (tmp_path / "folder").as_uri()
    assert planned(user, "")["tqdm"] == "3"
