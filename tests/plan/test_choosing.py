"""`list` and `show`, and the rules that must hold for every release, GPU and driver."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.version import Version

import envkit
from envkit._base.errors import UsageError
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Gpu, Machine
from envkit._model.packages import Extras
from envkit._model.platforms import library_file, platforms
from envkit._model.stack import StackRequest
from envkit._plan.packages import make_plan
from envkit._plan.reasons import reasons
from envkit._plan.select import nearest_working
from envkit._plan.stack import choose_stack

CATALOG = bundled_catalog()
ROWS = [recipe for platform in platforms() for recipe in CATALOG.patches(platform)]
CAPABILITIES = sorted(set(CATALOG.cards.values()))
DRIVERS = sorted(
    {number for kit in CATALOG.toolkits.values() for number in kit.driver.values()} | {"340", "999"}
)


@pytest.fixture
def ask(capsys):
    def run(command, *more):
        assert envkit.main([*command.split(), *more, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def names(listed):
    return [each["name"] for each in listed]


@pytest.mark.parametrize(
    ("words", "python"),
    [
        ("torch1.13-gpu", "3.10"),
        ("torch2.5-gpu", "3.12"),
        ("torch2.5-cpu", "3.12"),
        ("torch2.5-gpu --python 3.13", "3.13"),
        ("torch2.6-gpu", "3.13"),
    ],
)
def test_the_default_python_leaves_room_for_the_frameworks_own_libraries(ask, words, python):
    assert ask(f"show {words} --platform linux-64")["stack"]["python"] == python


def test_every_minor_is_listed_with_the_contracts_keys(ask):
    listed = ask("list --platform linux-64")
    minors = [f"1.{minor}" for minor in range(16)] + [f"2.{minor}" for minor in range(23)]
    assert {f"tf{minor}-gpu" for minor in minors} | {"jax0.4-gpu", "torch1.13-gpu"} <= set(
        names(listed)
    )
    assert next(each for each in listed if each["name"] == "tf2.9-gpu") == {
        "name": "tf2.9-gpu",
        "framework": "tensorflow",
        "version": "2.9.3",
        "platform": "linux-64",
        "cuda": "11.2",
        "cudnn": "8.1",
        "python": ["3.7", "3.8", "3.9", "3.10"],
        "fit": "unknown",
    }
    assert names(ask("list --platform win-64"))[-1] == "tf2.10-gpu"
    assert names(ask("list --platform osx-64")) == ["tf1.0-gpu", "tf1.1-gpu"]


def test_list_answers_from_the_libraries(ask):
    assert names(ask("list --cuda 8 --cudnn 5.1")) == ["tf1.0-gpu", "tf1.1-gpu", "tf1.2-gpu"]
    tensorflow = ["tf2.1-gpu", "tf2.2-gpu", "tf2.3-gpu"]
    assert names(ask("list --cuda 10.1.243")) == [*tensorflow, "torch1.3-gpu", "torch1.4-gpu"]
    loadable = names(ask("list --cuda 11.5"))
    assert "tf2.9-gpu" in loadable
    assert not {"tf2.4-gpu", "tf2.12-gpu"} & set(loadable)
    assert ask("list --cuda 9.2") == []


def test_list_answers_from_the_gpu_and_driver(ask):
    expected = [f"ort1.{minor}-gpu" for minor in range(11, 19)]
    expected += [f"tf2.{minor}-gpu" for minor in range(4, 15)]
    expected += [
        f"torch{minor}-gpu" for minor in ["1.9", "1.10", "1.11", "1.13", "2.0", "2.1", "2.3", "2.5"]
    ]
    assert names(ask("list --driver 470 --gpu", "RTX 3090")) == expected


@pytest.mark.parametrize(
    ("command", "version", "cuda", "cudnn", "fit"),
    [
        ("tf2.9-gpu --gpu 8.6", "2.9.3", "11.2", "8.9", "native"),
        ("tf2.9-gpu --gpu 8.6 --tested", "2.9.3", "11.2", "8.1", "native"),
        ("tf2.9-gpu --gpu 8.9", "2.9.3", "11.8", "8.9", "native"),
        ("tf2.9-gpu --gpu 9.0", "2.9.3", "11.8", "8.9", "jit"),
        ("tf2.9-gpu --gpu 6.1 --gpu 8.9", "2.9.3", "11.8", "8.9", "native"),
        ("tf2.9-gpu --gpu K80", "2.9.3", "11.2", "8.4", "native"),
        ("tf2.9-gpu --gpu 8.6 --venv", "2.9.3", "11.8", "8.9", "native"),
        ("TF2.9.1-gpu --driver 535", "2.9.1", "11.2", "8.9", "unknown"),
        ("tf2.4-gpu --gpu 8.6", "2.4.4", "11.0", "8.9", "native"),
        ("tf1.12-gpu --gpu 6.1", "1.12.0", "9.0", "7", "native"),
        ("tf2.15-gpu --gpu A100", "2.15.1", "12.2", "8.9", "native"),
        ("tf2.22-gpu --gpu 12.0", "2.22.0", "12.8", "9.20", "jit"),
        ("tf2.21-gpu --gpu V100", "2.21.0", "12.5", "9.10", "native"),
        ("tf-gpu --gpu 8.6 --driver 470", "2.14.1", "11.8", "8.9", "native"),
        ("tf-gpu --gpu 7.5 --driver 418.87", "2.3.4", "10.1", "7.6", "native"),
        ("tf-gpu --gpu 8.6 --platform win-64", "2.10.1", "11.2", "8.9", "native"),
        ("torch-gpu --gpu 6.1", "2.7.1", "12.6", "9.5", "native"),
    ],
)
def test_the_stack(ask, command, version, cuda, cudnn, fit):
    shown = ask(f"show {command}")
    stack = shown["stack"]
    assert (shown["version"], stack["cuda"], stack["cudnn"], shown["fit"]) == (
        version,
        cuda,
        cudnn,
        fit,
    )
    assert ("first starts are slow" in " ".join(shown["reasons"])) == (fit == "jit")


@pytest.mark.parametrize(
    ("command", "code", "way_out"),
    [
        ("tf2.3-gpu --gpu 8.6", "gpu-unsupported", "envkit create tf2.4-gpu"),
        ("tf2.16-gpu --gpu 8.6 --driver 470.82", "driver-too-old", "envkit create tf2.14-gpu"),
        ("tf2.17-gpu --gpu 5.2", "gpu-unsupported", "envkit create tf2.16-gpu"),
        ("torch2.5-gpu --gpu 12.0", "gpu-unsupported", "envkit create torch2.8-gpu"),
        ("tf2.12-gpu --platform win-64", "windows-gpu-unsupported", "envkit create tf2.10-gpu"),
        ("tf2.12-gpu --platform win-64", "windows-gpu-unsupported", "WSL2"),
    ],
)
def test_what_cannot_work_is_refused_before_any_download(ask, user, mirror, command, code, way_out):
    assert ask(f"show {command}")["fit"] == "unsupported"
    mirror.requests.clear()
    done = user.envkit("create", *command.split(), "--dry-run", status=1)
    assert code in done.stderr
    assert way_out in done.stderr
    assert mirror.requests == []


@pytest.mark.parametrize(
    ("name", "platform", "has_xla"),
    [
        ("tf1.11-gpu", "linux-64", False),
        ("tf2.1-gpu", "linux-64", True),
        ("tf1.15-gpu", "win-64", False),
        ("tf2.1-gpu", "win-64", False),
        ("tf2.2-gpu", "win-64", True),
        ("tf2.10-gpu", "win-64", True),
    ],
)
def test_only_a_wheel_with_xla_gets_ptxas(name, platform, has_xla):
    (recipe,) = CATALOG.candidates(name, platform)
    stack = choose_stack(CATALOG, recipe, Machine(platform=platform), StackRequest())
    assert (recipe.release.has_xla, bool(stack.ptxas)) == (has_xla, has_xla)


def test_allow_unsupported_goes_on(user):
    plan = user.envkit_json(
        "create", "tf2.9-gpu", "--driver=390", "--allow-unsupported", "--dry-run"
    )
    assert plan["fit"] == "unsupported"
    assert "nvidia-cuda-nvcc-cu11" not in names(plan["packages"])


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("tf1.15-gpu --python 3.11", "3.6, 3.7"),
        ("tf1.12-gpu --python 3.4", "listed only"),
        ("tf1.15.5-gpu --python 2.7", "no wheel for Python 2.7"),
        ("tf1.15-gpu --python 2.7 --venv", "Leave out `--venv`"),
        ("tf1.0-gpu --python 2.7 --platform osx-64", "only on Linux"),
        ("tf2.4-gpu --venv", "not published as wheels"),
        ("tf2.9-gpu --gpu RTX3909", "Nearest"),
        ("tf2.9-gpu --driver 12.2", "not a driver version"),
        ("tf2.9-gpu --python three", "not a version"),
        ("tf2.9-gpu --venv --python /bin/false", "not a Python 3 that runs"),
    ],
)
def test_bad_flags(capsys, command, said):
    assert envkit.main(["show", *command.split()]) == 2
    assert said in capsys.readouterr().err


def check_loadable(recipe, machine, choices):
    try:
        stack = choose_stack(CATALOG, recipe, machine, choices)
    except UsageError:
        assert choices.venv
        return None
    release = stack.release
    if stack.toolkit:
        cudnn = library_file("cudnn", str(stack.cudnn_version.major), release.platform)
        offered = (
            library_file(*each, release.platform) for each in stack.toolkit.libraries.items()
        )
        assert set(release.build.libraries) <= {*offered, cudnn}
        assert stack.toolkit.version >= release.build.cuda
        assert stack.cudnn_version >= release.build.cudnn
    assert stack.python in release.build.python
    return stack


def test_no_plan_pairs_a_release_with_names_that_it_cannot_load():
    for recipe in ROWS:
        for capability in CAPABILITIES:
            machine = Machine(platform=recipe.release.platform, gpus=(Gpu(capability),))
            assert check_loadable(recipe, machine, StackRequest())


@settings(max_examples=400)
@given(
    st.sampled_from([row for row in ROWS if not row.release.is_without_cuda]),
    st.lists(st.sampled_from(CAPABILITIES), max_size=3),
    st.none() | st.sampled_from(DRIVERS),
    st.builds(StackRequest, tested=st.booleans(), venv=st.booleans(), vendor_indexes=st.booleans()),
)
def test_a_stack_that_is_not_refused_suits_every_gpu_and_the_driver(
    recipe, capabilities, driver, choices
):
    release = recipe.release
    machine = Machine(platform=release.platform, gpus=tuple(map(Gpu, capabilities)), driver=driver)
    if not (stack := check_loadable(recipe, machine, choices)):
        return
    release = stack.release
    assert reasons(stack)
    if stack.fit == "unsupported":
        for nearest in nearest_working(CATALOG, stack):
            assert not choose_stack(CATALOG, nearest, machine, choices).problems
        return
    for capability in capabilities:
        for kernels in filter(None, (release.build.kernels, release.build.elementwise)):
            usable = [code for code in kernels.machine_code if code.major == capability.major]
            if not (usable and min(usable) <= capability):
                assert any(target.compiles_for(capability) for target in kernels.ptx)
                floor = CATALOG.ptx_drivers.get(kernels.ptx_version)
                assert not (driver and floor) or Version(driver) >= Version(floor)
        assert capability.major < 8 or stack.toolkit.version.major >= 11
    for toolkit in filter(None, (stack.toolkit, stack.ptxas)):
        floor = toolkit.driver_floor.get(machine.driver_platform)
        assert not (driver and floor) or Version(driver) >= Version(floor)

    pins = {pin.name: Requirement(pin.spec) for pin in make_plan(stack, Extras()).pip}
    for need in release.build.wheels:
        assert pins[need.name].specifier == need.specifier
