"""Choosing among a release's builds, and choosing frameworks that can share one CUDA."""

import json
import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

import envkit
from envkit._formats.project.read import read_project
from envkit._model.catalog import bundled_catalog
from envkit._model.machine import Gpu, Machine
from envkit._model.packages import Extras
from envkit._model.releases import stem_of
from envkit._model.spec import Spec
from envkit._model.stack import Choice, StackRequest
from envkit._plan.arguments import companions_among, parse_additions
from envkit._plan.packages import make_plan
from envkit._plan.project.review import review
from envkit._plan.select import candidate_stacks

CATALOG = bundled_catalog()
CAPABILITIES = sorted(set(CATALOG.cards.values()))


@pytest.fixture
def ask(capsys, monkeypatch):
    monkeypatch.setenv("ENVKIT_VENDOR_INDEXES", "1")  # nothing here reads them

    def run(command, status=0):
        assert envkit.main([*shlex.split(command), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


def plan_for(recipe, *packages, gpu="8.6", **options):
    machine = Machine(platform="linux-64", gpus=(Gpu(Version(gpu)),))
    main = Choice(tuple(CATALOG.candidates(recipe, machine.platform, options.get("python"))))
    added = parse_additions(CATALOG, packages, main.framework, machine.platform)
    request = StackRequest(companions=companions_among(CATALOG, added.extras), **options)
    stack = next(candidate_stacks(CATALOG, [main, *added.frameworks], machine, request))
    assert not stack.problems
    return make_plan(stack, added.extras)


def versions(report):
    return {each["framework"]: each["version"] for each in report["frameworks"]}


@pytest.mark.parametrize(
    ("command", "cuda", "source"),
    [
        ("torch2.8-gpu --gpu 'GTX 1080'", "12.6", "vendor"),
        ("torch2.8-gpu --gpu 'RTX 3090'", "12.8", "index"),
        ("torch2.5-gpu --gpu 7.5 --driver 470", "11.8", "vendor"),
        ("torch2.7-gpu --gpu 'RTX 5090'", "12.8", "vendor"),
        ("torch2.0-gpu --gpu 'RTX 4090'", "11.8", "vendor"),
        ("torch2.0-gpu --gpu 'RTX 3090'", "11.7", "index"),
        ("torch1.12-gpu --gpu 'RTX 3090'", "11.6", "vendor"),
        ("torch1.12-gpu --gpu 'RTX 3090' --cuda 11.3", "11.3", "vendor"),
        ("torch1.4-gpu --gpu V100", "10.1", "index"),
        ("torch2.5-gpu --gpu 8.6 --cuda 11", "11.8", "vendor"),
        ("torch2.5-gpu --gpu 8.6 --platform win-64", "12.4", "vendor"),
        ("torch1.7-gpu --gpu 7.5 --driver 440 --platform win-64", "10.1", "vendor"),
        ("torch2.16-gpu --gpu GH200 --platform linux-aarch64", "13.2", "index"),
        ("jax0.4.25-gpu --gpu 8.6", "12.3", "index"),
        ("jax0.4.25-gpu --gpu 8.6 --driver 470", "11.8", "index"),
        ("jax0.3-gpu --gpu 8.6", "11.5", "vendor"),
        ("jax0.8-gpu --gpu 8.6 --cuda 13", "13.0", "index"),
        ("tf1.15-gpu --gpu 8.6", "12.1", "vendor"),
        ("tf1.15-gpu --gpu 7.5", "10.0", "index"),
        ("tf2.9-gpu --gpu 8.6 --cuda 11.8", "11.8", "index"),
        ("ort1.18-gpu --gpu 8.6", "11.8", "index"),
    ],
)
def test_the_build_follows_the_machine(ask, command, cuda, source):
    shown = ask(f"show {command}")
    assert (shown["fit"], shown["stack"]["cuda"], shown["stack"]["source"]) == (
        "native",
        cuda,
        source,
    )


def test_without_the_makers_indexes_conda_forge_serves_or_the_setting_is_named(ask, monkeypatch):
    monkeypatch.setenv("ENVKIT_VENDOR_INDEXES", "0")
    assert ask("show torch1.11-gpu --gpu 8.6")["stack"]["source"] == "conda-forge"
    for recipe in ("torch1.12-gpu", "jax0.3-gpu", "tf1.15-gpu"):
        error = ask(f"create {recipe} --gpu 8.6 --dry-run", status=1)["error"]
        assert "Unset ENVKIT_VENDOR_INDEXES" in error["next_step"]
    forced = ask("create jax0.3-gpu --gpu 8.6 --dry-run --allow-unsupported", status=1)
    assert forced["error"]["code"] == "package-unavailable"


def test_a_cuda_that_the_release_has_no_build_for(ask):
    error = ask("show torch2.5-gpu --cuda 11.7", status=2)["error"]
    assert "11.8, 12.1, 12.4" in error["next_step"]
    shown = ask("show torch2.8-gpu --cuda 12.8 --gpu 6.1")
    assert shown["fit"] == "unsupported"
    assert any("Leave out `--cuda`" in reason for reason in shown["reasons"])


def test_tensorflow_is_refused_on_arm_with_the_reason(ask, tmp_path):
    for names in ("tf2.18-gpu", "tf-gpu", "torch-gpu tensorflow"):
        error = ask(f"show {names} --platform linux-aarch64", status=1)["error"]
        assert "built without CUDA" in error["message"]
    (tmp_path / "requirements.txt").write_text("tensorflow==2.18.0")
    report = ask(f"check {tmp_path} --platform linux-aarch64", status=1)
    assert "built without CUDA" in report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("arguments", "expected", "cuda"),
    [
        ("tf2.18-gpu torch", {"tensorflow": "2.18.1", "torch": "2.10.0"}, "12.8"),
        ("tf2.18-gpu 'torch<2.8'", {"tensorflow": "2.18.1", "torch": "2.7.1"}, "12.6"),
        ("tf2.16-gpu torch-gpu", {"tensorflow": "2.16.2", "torch": "2.3.1"}, "12.1"),
        ("torch2.0-gpu tensorflow", {"torch": "2.0.1", "tensorflow": "2.11.1"}, "11.7"),
        ("tf2.14-gpu torch==2.1.2", {"tensorflow": "2.14.1", "torch": "2.1.2"}, "11.8"),
        ("tf2.9-gpu onnxruntime-gpu", {"tensorflow": "2.9.3", "onnxruntime": "1.18.1"}, "11.8"),
        ("torch2.11-gpu 'jax[cuda13]'", {"torch": "2.11.0", "jax": "0.11.2"}, "13.0"),
        ("torch2.5-gpu tensorflow-cpu onnxruntime", {"torch": "2.5.1"}, "12.4"),
    ],
)
def test_frameworks_are_chosen_to_share_a_cuda(ask, arguments, expected, cuda):
    driver = "580" if "cuda13" in arguments else "535"
    shown = ask(f"show {arguments} --gpu 8.6 --driver {driver}")
    assert [*versions(shown).items()] == [*expected.items()]
    assert (shown["fit"], shown["stack"]["cuda"]) == ("native", cuda)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("tf2.18-gpu torch2.16-gpu", "cuda-mismatch"),
        ("tf2.18-gpu torch==2.4.1", "cudnn-mismatch"),
        ("tf2.9-gpu ort1.23-gpu", "cuda-mismatch"),
    ],
)
def test_frameworks_that_cannot_share_are_refused_with_a_pair_that_can(ask, arguments, code):
    machine = "--gpu 8.6 --driver 580"
    error = ask(f"create {arguments} {machine} --dry-run --allow-unsupported", status=1)["error"]
    assert error["code"] == code
    pair = re.search(r"envkit create (\S+ \S+)", error["next_step"])[1]
    assert pair.startswith(arguments.split()[0])
    assert ask(f"show {pair} {machine}")["fit"] == "native"


def test_one_framework_cannot_be_named_twice(ask):
    assert "names two" in ask("show tf2.9-gpu tf2.10-gpu", status=2)["error"]["message"]


@pytest.mark.parametrize(
    ("lines", "gpu", "cuda", "source"),
    [
        ("torch==2.1.2+cu118", "8.6", "11.8", "vendor"),
        ("torch==2.1.2+cu118", "3.7", "11.8", "vendor"),
        ("torch==1.7.1+cu101", "7.0", "10.1", "vendor"),
        ("torch==1.7.1+cu101", "8.6", "11.0", "vendor"),
        ("torch==2.7.1+cu118", "12.0", "12.8", "vendor"),
        ("- pytorch=1.12.1\n- cudatoolkit=11.3", "7.0", "11.3", "vendor"),
        ("- pytorch=2.4.1\n- pytorch-cuda=12.4", "8.6", "12.4", "vendor"),
        ("- pytorch=2.4.1\n- pytorch-cuda=12.1", "8.6", "12.1", "index"),
        ("jax==0.4.13\njaxlib==0.4.13+cuda11.cudnn86", "8.0", "11.8", "vendor"),
    ],
)
def test_a_files_cuda_is_kept_where_it_can_run(tmp_path, lines, gpu, cuda, source):
    stack = reviewed(tmp_path, lines, gpu).stack
    assert (str(stack.cuda), stack.release.build.source, stack.problems) == (cuda, source, ())


def reviewed(folder, lines, gpu="8.6"):
    is_conda = lines.startswith("-")
    path = folder / ("environment.yml" if is_conda else "requirements.txt")
    path.write_text("dependencies:\n" * is_conda + lines)
    machine = Machine(platform="linux-64", gpus=(Gpu(Version(gpu)),))
    spec = Spec(project=read_project(str(path)), stack=StackRequest(vendor_indexes=True))
    return review(CATALOG, spec, machine)


def test_a_projects_frameworks_share_the_stack_unless_one_is_for_the_cpu(tmp_path):
    result = reviewed(tmp_path, "tensorflow==2.9.1\ntorch\nonnxruntime-gpu")
    assert [release.build.cuda.major for release in result.stack.releases] == [11, 11, 11]
    assert result.stack.releases[1].released.year == 2022
    result = reviewed(tmp_path, "torch==2.5.1\ntensorflow-cpu==2.16.1\nonnxruntime")
    assert [*result.frameworks] == ["torch", "tensorflow", "onnxruntime"]
    assert result.stack.name == "torch2.5.1-gpu"
    assert {*map(str, result.entries)} == {"tensorflow-cpu==2.16.1", "onnxruntime"}


def test_a_project_whose_frameworks_cannot_share_names_a_pair_that_can(tmp_path):
    [obstacle] = reviewed(tmp_path, "tensorflow[and-cuda]==2.18.0\ntorch==2.0.1").obstacles
    assert obstacle.code == "cuda-mismatch"
    # 2.6 would share too, but only in a build that the usual index lacks.
    assert "envkit create tf2.18-gpu torch2.7-gpu -f" in obstacle.fix


def test_a_projects_companions_are_made_to_suit(tmp_path):
    result = reviewed(tmp_path, "tensorflow==2.9.1\ntensorflow-probability==0.21.0\ncupy-cuda102")
    assert {*map(str, result.entries)} == {"tensorflow-probability", "cupy-cuda11x"}


@pytest.mark.parametrize(
    ("recipe", "package", "gpu", "expected"),
    [
        ("tf2.9-gpu", "tensorflow-probability", "8.6", {"tensorflow-probability<0.18"}),
        ("tf2.16-gpu", "tensorflow-probability", "8.6", {"tf-keras", "tf-keras==2.16.*"}),
        ("tf2.9-gpu", "tensorflow-addons", "8.6", {"tensorflow-addons<0.18", "typeguard<3"}),
        ("tf2.9-gpu", "cupy<13", "8.6", {"cupy-cuda11x<13"}),
        ("tf2.18-gpu", "cupy", "8.6", {"cupy-cuda12x"}),
        ("torch1.12-gpu", "cupy", "7.0", {"cupy-cuda102", "cudatoolkit 10.2.*"}),
        ("torch2.16-gpu", "cupy", "8.6", {"cupy-cuda13x", "nvidia-curand==10.4.2.66"}),
        ("torch2.0-gpu", "ctranslate2", "8.6", {"ctranslate2!=4.5.0,!=4.6.0,!=4.6.1,!=4.6.2,<4"}),
        ("torch2.5-gpu", "ctranslate2", "8.6", {"ctranslate2>=4,>=4.5"}),
        ("torch2.3-gpu", "bitsandbytes", "8.6", {"bitsandbytes<0.51"}),
        ("torch1.13-gpu", "tensorflow==2.9.3", "8.6", {"nvidia-cufft-cu11==10.9.0.58"}),
    ],
)
def test_companions_get_the_version_and_the_libraries_that_suit(recipe, package, gpu, expected):
    plan = plan_for(recipe, package, gpu=gpu)
    assert expected <= {pin.spec for pin in (*plan.conda, *plan.pip, *plan.limits)}
    assert not any(spec.startswith("cupy") for spec in plan.extras.pip)


def test_a_companion_steers_the_choice_or_is_refused(ask):
    assert ask("show torch2.11-gpu ctranslate2 --gpu 8.6")["stack"]["cuda"] == "12.8"
    for arguments in (
        "torch2.16-gpu ctranslate2",
        "tf2.18-gpu tensorflow-addons",
        "tf2.9-gpu cupy-cuda12x",
    ):
        error = ask(f"create {arguments} --gpu 8.6 --dry-run", status=1)["error"]
        assert error["code"] == "companion-mismatch"


def test_jaxlib_and_the_plugin_match_jax():
    for recipe in CATALOG.patches("linux-64"):
        release = recipe.release
        for build in release.builds if release.framework.name == "jax" else ():
            pins = release.with_build(build).further_requirements
            assert build.extra or any(pin.startswith("jaxlib==") for pin in pins)
            assert all(
                Version(Version(pin.split("==")[1]).public) <= release.version for pin in pins
            )


@settings(max_examples=150)
@given(st.data())
def test_no_plan_has_two_cuda_majors_or_a_build_without_code_for_its_gpu(data):
    platform = data.draw(st.sampled_from(["linux-64", "linux-64", "win-64", "linux-aarch64"]))
    recipes = CATALOG.recipes(platform)
    main = data.draw(st.sampled_from(recipes))
    stems = sorted(
        {one.release.framework.recipe for one in recipes} - {main.release.framework.recipe}
    )
    others = data.draw(st.lists(st.sampled_from(stems), max_size=2, unique=True))
    capability = data.draw(st.sampled_from(CAPABILITIES))
    driver = data.draw(st.sampled_from([None, "440", "470", "535", "570", "580"]))
    companions = data.draw(st.frozensets(st.sampled_from(["cupy", "ctranslate2", "bitsandbytes"])))
    request = StackRequest(companions=companions, vendor_indexes=data.draw(st.booleans()))
    machine = Machine(platform=platform, gpus=(Gpu(capability),), driver=driver)
    choices = [Choice((main,))]
    choices += [Choice(tuple(CATALOG.candidates(f"{stem}-gpu", platform))) for stem in others]
    stack = next(candidate_stacks(CATALOG, choices, machine, request))
    if stack.problems:
        return

    plan = make_plan(stack, Extras())
    majors = {release.build.cuda.major for release in stack.releases}
    for pin in (*plan.conda, *plan.pip):
        marked = re.match(
            r"cudatoolkit (\d+)|(?:nvidia-(?!cuda-nvcc).*-cu|cupy-cuda)(1\d|\d)", pin.spec
        )
        majors |= {int(marked[1] or marked[2])} if marked else set()
    assert majors == {stack.cuda.major}
    files = {name for release in stack.releases for name in release.build.libraries}
    assert len({*map(stem_of, files)}) == len(files)
    for release in stack.releases:
        build = release.build
        has_code = any(c.major == capability.major and c <= capability for c in build.machine_code)
        assert has_code or any(target.compiles_for(capability) for target in build.ptx)
        assert stack.python in build.python
        assert request.vendor_indexes or build.source != "vendor"
