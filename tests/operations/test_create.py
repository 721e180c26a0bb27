"""`create`, against the miniature mirror."""

import json

import pytest
from ruamel.yaml import YAML
from support.packages import Channel, Index
from support.user import conda_versions, simulated

from envkit._base.errors import EnvkitError
from envkit._base.prefix import MANIFEST
from envkit._model.environment import read_manifest

pytestmark = pytest.mark.quick


def test_result_is_an_ordinary_conda_environment(user):
    user.with_conda()
    done = user.envkit("create", "tf2.9-gpu")
    prefix = user.home / "envs" / "tf2.9-gpu"
    pins = prefix / "etc/envkit/environment.yml"
    for said in (
        "TensorFlow 2.9.3",
        str(pins),
        "8 CUDA libraries load",
        "conda activate tf2.9-gpu",
    ):
        assert said in done.stdout
    assert "MB)" in done.stderr
    assert "\x1b" not in done.stderr

    assert user.activated("tf2.9-gpu", "which", "python").stdout == f"{prefix}/bin/python\n"
    assert str(prefix) in user.conda("env", "list").stdout
    exported = YAML().load(user.conda("env", "export", "-n", "tf2.9-gpu").stdout)
    pinned = YAML().load(pins)
    assert sorted(exported["dependencies"][:-1]) == sorted(pinned["dependencies"][:-1])
    assert exported["dependencies"][-1] == pinned["dependencies"][-1]
    assert "cudnn" in user.conda("env", "export", "-n", "tf2.9-gpu", "--from-history").stdout
    assert "envkit" not in user.run(prefix / "bin/pip", "freeze").stdout
    user.run(prefix / "bin/pip", "check")


def test_conda_engine_builds_the_same_with_condas_cache(user, other_environment):
    user.with_conda().env["CONDA_PKGS_DIRS"] = str(user.home / "pkgs")
    create = ("create", "tf2.9-gpu", "--engine", "conda", "--gpu", "9.0")
    built = user.envkit_json(*create)
    prefix = user.home / "envs" / "tf2.9-gpu"
    assert conda_versions(prefix) == conda_versions(other_environment)
    assert user.pip_versions(prefix) == user.pip_versions(other_environment)
    assert user.envkit_json(*create, "--dry-run")["packages"] == built["packages"]  # now cached
    assert (user.home / "pkgs" / "cudnn-8.9.7.29-0").is_dir()


def test_conda_engine_without_conda(user):
    assert "needs conda" in user.envkit("create", "tf2.9-gpu", "--engine=conda", status=2).stderr


def test_dry_run_prints_the_plan_and_makes_nothing(user):
    prefix = user.home / ".conda/envs/tf2.9-gpu"
    done = user.envkit("create", "tf2.9-gpu", "--dry-run", "--tested")
    for said in ("8.1.0.77", "Download", str(prefix), user.env["ENVKIT_CACHE_DIR"]):
        assert said in done.stdout
    plan = user.envkit_json("create", "tf2.9-gpu", "--dry-run")
    assert plan["download_size"] == sum(each["size"] for each in plan["packages"]) > 10**7
    assert not (user.home / ".conda").exists()


def test_the_stack_follows_the_detected_gpu(user):
    plan = user.envkit_json("create", "tf2.9-gpu", "--dry-run", under=simulated("--cc", "9.0"))
    assert {"source": "conda", "name": "cudatoolkit", "version": "11.8.0"}.items() <= next(
        each for each in plan["packages"] if each["name"] == "cudatoolkit"
    ).items()


def test_extra_packages_resolve_under_the_caps(user):
    prefix = user.home / "env"
    user.envkit("create", "tf2.9-gpu", "pandas", "-p", prefix, "conda-forge::nccl", "wants-cpu")
    installed = user.pip_versions(prefix)
    assert (installed["pandas"], installed["numpy"]) == ("2.3.0", "1.26.4")
    assert "tensorflow-cpu" not in installed
    assert (prefix / "share/envkit/cuda/lib/libnccl.so.2").exists()


def test_a_package_in_both_halves_is_installed_once(user):
    def versions(*packages):
        plan = user.envkit_json("create", "tf2.9-gpu", "--dry-run", *packages)
        return [
            (each["source"], each["version"])
            for each in plan["packages"]
            if each["name"] == "numpy"
        ]

    assert versions("conda-forge::pandas") == [("conda", "1.26.4")]
    assert versions("conda-forge::pandas", "numpy<1.24") == [("conda", "1.23.5")]


def test_an_extra_that_breaks_a_cap_is_refused_with_the_reason(user):
    done = user.envkit("create", "tf2.9-gpu", "pandas>=3", "-p", "env", status=1)
    assert "envkit caps numpy<2 because" in done.stderr
    assert not list(user.home.glob("*env*"))


@pytest.mark.parametrize(
    "package", ["--index-url=x", "a b", "pandas\n--no-deps", "conda::-x", "$(id)"]
)
def test_a_malformed_extra_is_refused(user, package):
    assert "is not a package" in user.envkit("create", "tf2.9-gpu", "--", package, status=2).stderr


def test_later_installs_keep_to_the_caps(user, make_environment):
    prefix = make_environment("with space/env")
    user.run(prefix / "bin/python", "-m", "pip", "install", "-U", "pandas", "numpy", "protobuf")
    installed = user.pip_versions(prefix)
    assert [installed[name] for name in ("pandas", "numpy", "protobuf")] == [
        "2.3.0",
        "1.26.4",
        "3.19.6",
    ]

    user.with_conda().conda("install", "-qy", "-p", prefix, "pandas")
    user.conda("update", "-qy", "-p", prefix, "--all")
    installed = conda_versions(prefix)
    assert [installed[name] for name in ("pandas", "numpy", "cudatoolkit")] == [
        "2.3.0",
        "1.26.4",
        "11.2.2",
    ]


def test_unknown_recipe_gets_the_nearest_names(user):
    done = user.envkit("create", "tf2.9-gup", status=2)
    assert "Nearest: tf2.9-gpu" in done.stderr


@pytest.mark.parametrize(
    "where",
    [
        ("-n", "../up"),
        ("-n", "a b"),
        ("-n", ""),
        ("-n", "base"),
        ("-p", "a$(id)"),
        ("-p", "a:b"),
        ("-p", ""),
    ],
)
def test_unusable_places_are_refused(user, where):
    before = set(user.home.iterdir())
    user.envkit("create", "tf2.9-gpu", *where, status=2)
    assert set(user.home.iterdir()) == before


def test_the_manifest_carries_its_format_and_a_newer_one_is_refused(environment, tmp_path):
    stored = json.loads((environment / MANIFEST).read_text())
    assert (stored["format"], read_manifest(environment).recipe) == (1, "tf2.9-gpu")
    (tmp_path / MANIFEST).parent.mkdir(parents=True)
    (tmp_path / MANIFEST).write_text(json.dumps(stored | {"format": 2}))
    with pytest.raises(EnvkitError, match="Upgrade envkit"):
        read_manifest(tmp_path)


def test_clean_frees_only_envkits_caches_and_spares_environments(user):
    user.env["ENVKIT_CACHE_DIR"] = str(user.home)
    user.envkit("create", "tf2.9-gpu", "-p", "env")
    shown = user.envkit_json("clean", "--dry-run")
    assert sum(cache["size"] for cache in shown["caches"]) > shown["freeable"] > 0
    assert (user.home / "conda-packages").exists()

    assert "Freed" in user.envkit("clean").stdout
    assert not (user.home / "conda-packages").exists()
    assert (user.home / ".condarc").exists()
    user.envkit("run", "-p", "env", "--", "python", "-c", "import tensorflow")


def test_a_kernel_is_registered_beside_others_and_removed_with_the_environment(user):
    kernels = user.home / ".local/share/jupyter/kernels"
    (kernels / "env").mkdir(parents=True)
    (kernels / "env/kernel.json").write_text('{"argv": ["/usr/bin/python3"]}')
    assert user.envkit_json("create", "tf2.9-gpu", "-p", "env", "--kernel")["kernel"] == "env-2"
    python = json.loads((kernels / "env-2/kernel.json").read_text())["argv"][0]
    user.run(python, "-c", "import ipykernel, tensorflow")
    user.envkit("remove", "-yp", "env")
    assert [path.name for path in kernels.iterdir()] == ["env"]


def test_an_older_python_is_taken_where_a_package_has_no_wheel_for_the_newest(user):
    Index(user.home / "wheels").add("late", "1.0", tag="cp39-cp39-manylinux1_x86_64")
    channel = Channel(user.home / "channel")
    channel.add("python", "3.9.1")
    channel.add("pip", "23.0")
    create = ("create", "tf2.9-gpu", "late", "--dry-run", "-c", "./channel")
    env = {"PIP_FIND_LINKS": str(user.home / "wheels/late")}
    assert user.envkit_json(*create, env=env)["stack"]["python"] == "3.9"
    assert "cp39" in user.envkit(*create, "--python=3.10", env=env, status=1).stderr
