"""Every command gives one verdict on a release's kernels, a GPU and a driver."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.version import Version
from support.scratch import elf, write
from support.user import simulated

import envkit
from envkit._base.errors import UsageError
from envkit._base.files import RECIPES
from envkit._formats.project.read import read_project
from envkit._model.catalog import bundled_catalog, read_catalog
from envkit._model.machine import Gpu, Machine
from envkit._model.packages import CondaPackage, Lock, PipPackage
from envkit._model.releases import PtxTarget
from envkit._model.spec import Spec
from envkit._model.stack import StackRequest
from envkit._plan.identify import identify
from envkit._plan.project.review import review
from envkit._plan.select import next_steps, select_stack
from envkit._plan.stack import choose_stack

pytest_plugins = ["support.clinic"]

CATALOG = bundled_catalog()
HARDWARE_CODES = {"gpu-unsupported", "driver-too-old"}
# A release, a capability, a driver, the fit, and what a refusal says.
VERDICTS = [
    ("2.4.4", "8.0", "450.80.02", "native", ""),
    ("2.12.1", "8.0", "450.80.02", "native", ""),
    ("2.13.1", "7.5", "450.80.02", "native", ""),
    ("2.13.1", "8.0", "450.80.02", "unsupported", "needs driver 455 or later"),
    ("2.14.1", "8.6", "450.80.02", "unsupported", "needs driver 455 or later"),
    ("2.14.1", "8.6", "455.32", "native", ""),
    ("2.15.1", "9.0", "525.60.13", "unsupported", "needs driver 530 or later"),
    ("2.15.1", "9.0", "535.54.03", "jit", ""),
    ("2.15.1", "12.0", "580.65.06", "unsupported", "cuDNN 8.9"),
    ("2.16.2", "9.0", "525.60.13", "native", ""),
    ("2.17.1", "8.9", "535.104.05", "native", ""),
    ("2.17.1", "9.0", "470.82.01", "unsupported", "needs driver 545 or later"),
    ("2.17.1", "9.0", "535.104.05", "unsupported", "needs driver 545 or later"),
    ("2.18.1", "9.0", "550.54.15", "native", ""),
    ("2.19.1", "9.0", "550.54.15", "unsupported", "needs driver 555 or later"),
    ("2.22.0", "9.0", "550.54.15", "unsupported", "needs driver 555 or later"),
    ("2.22.0", "9.0", "555.42.02", "native", ""),
    ("2.16.2", "12.0", "580.65.06", "unsupported", "PTX is for 9.0 alone"),
    ("2.18.1", "10.0", "580.65.06", "unsupported", "PTX is for 9.0 alone"),
    ("2.20.0", "12.0", "580.65.06", "unsupported", "PTX is for 9.0 alone"),
    ("2.21.0", "10.0", "580.65.06", "unsupported", "XLA writes PTX 8.5"),
    ("2.21.0", "12.0", "580.65.06", "unsupported", "XLA writes PTX 8.5"),
    ("2.22.0", "10.0", "580.65.06", "unsupported", "XLA writes PTX 8.5"),
    ("2.22.0", "10.3", "580.65.06", "unsupported", "XLA writes PTX 8.5"),
    ("2.22.0", "12.0", "580.65.06", "jit", ""),
]


@pytest.fixture
def ask(capsys):
    def run(*arguments):
        assert envkit.main([*map(str, arguments), "--json"]) in (0, 1)
        return json.loads(capsys.readouterr().out)

    return run


def machine_with(capability, driver=None, platform="linux-64", name=""):
    return Machine(platform=platform, gpus=(Gpu(Version(capability), name),), driver=driver)


def stack_on(name, machine):
    return select_stack(CATALOG, name, machine, StackRequest())


def install(clinic, stack, **options):
    """A miniature of the environment that the stack describes."""
    environment = clinic.environment().add_tensorflow(str(stack.release.version), **options)
    cuda, cudnn = f"{stack.toolkit.version}.89", str(stack.cudnn.version)
    return environment.add_cuda_wheels(stack.release.build.libraries, cuda, cudnn)


def lock_of(stack):
    toolkit = stack.toolkit
    wheels = {
        stack.release.build.dist: stack.release.version,
        toolkit.wheel_name("cuda-runtime"): toolkit.version,
        toolkit.wheel_name("cudnn"): stack.cudnn.version,
    }
    return Lock(
        platform="linux-64",
        conda=(CondaPackage({"name": "python", "version": f"{stack.python}.1"}),),
        pip=tuple(PipPackage(name=name, version=str(number)) for name, number in wheels.items()),
    )


def hardware_faults(findings):
    return [finding for finding in findings if finding["code"] in HARDWARE_CODES]


@pytest.mark.parametrize(("version", "gpu", "driver", "fit", "said"), VERDICTS)
def test_every_command_agrees(ask, clinic, tmp_path, version, gpu, driver, fit, said):
    flags, machine = ("--gpu", gpu, "--driver", driver), machine_with(gpu, driver)
    stack = stack_on(f"tf{version}-gpu", machine)
    shown = ask("show", stack.recipe.name, *flags)
    assert shown["fit"] == fit
    assert said in shown["reasons"][0]

    listed = {recipe["name"]: recipe["fit"] for recipe in ask("list", *flags)}
    assert listed.get(stack.release.recipe, "unsupported") == fit
    assert identify(CATALOG, lock_of(stack), machine, None).fit == fit

    write(tmp_path, {"requirements.txt": f"tensorflow=={version}"})
    checked = ask("check", tmp_path / "requirements.txt", *flags)["findings"]
    examined = clinic.doctor(install(clinic, stack), machine=flags).values()
    for findings in (checked, examined):
        messages = [finding["message"] for finding in hardware_faults(findings)]
        assert messages == (shown["reasons"][:1] if said else [])


@pytest.mark.parametrize(
    ("gpu", "driver", "version"),
    [("9.0", "535", "2.16.2"), ("9.0", "550", "2.18.1"), ("8.0", "450", "2.12.1")],
)
def test_the_newest_that_fits_is_one_that_the_driver_can_compile(ask, gpu, driver, version):
    assert ask("show", "tf-gpu", "--gpu", gpu, "--driver", driver)["version"] == version


@pytest.mark.parametrize("gpu", ["10.0", "12.0"])
def test_jax_reaches_blackwell_from_the_first_release_that_compiles_for_it(ask, gpu):
    names = ("jax0.4.30-gpu", "jax0.4.34-gpu", "jax0.4.35-gpu", "jax0.5-gpu", "jax0.6-gpu")
    fits = [ask("show", name, "--gpu", gpu)["fit"] for name in names]
    assert fits == ["unsupported", "unsupported", "jit", "jit", "native"]


def test_a_suggested_recipe_overrules_a_patch_that_cannot_run(tmp_path):
    write(tmp_path, {"requirements.txt": "jax[cuda12]==0.4.30"})
    project, machine = read_project(str(tmp_path / "requirements.txt")), machine_with("12.0")
    assert (
        "envkit create jax0.4-gpu"
        in review(CATALOG, Spec(project=project), machine).obstacles[0].fix
    )
    assert review(CATALOG, Spec(project=project, recipe="jax0.4-gpu"), machine).stack.fit == "jit"


def test_create_refuses_with_the_driver_and_the_release_that_work(user):
    flags = ("--gpu=9.0", "--driver=535", "--dry-run")
    said = " ".join(user.envkit("create", "tf2.19-gpu", *flags, status=1).stderr.split())
    for part in ("driver 555 or later", "envkit create tf2.16-gpu", "cuda-compat"):
        assert part in said


@pytest.mark.parametrize(
    ("suffix", "capabilities"),
    [("", ["10.0", "10.3", "12.0"]), ("f", ["10.0", "10.3"]), ("a", ["10.0"])],
)
def test_what_a_ptx_target_compiles_for(suffix, capabilities):
    target, known = PtxTarget(f"10.0{suffix}"), ("9.0", "10.0", "10.3", "12.0")
    assert [name for name in known if target.compiles_for(Version(name))] == capabilities


@pytest.mark.parametrize("platform", ["linux-64", "win-64"])
@pytest.mark.parametrize("capability", ["3.7", "7.0", "8.0", "9.0", "10.0", "12.0"])
def test_every_suggested_recipe_is_accepted(platform, capability):
    for driver in ("450.80.02", "535.104.05", "580.65.06"):
        machine = machine_with(capability, driver, platform)
        wsl = Machine(platform="linux-64", gpus=machine.gpus, driver=driver, wsl=True)
        stacks = [
            choose_stack(CATALOG, row, machine, StackRequest()) for row in CATALOG.recipes(platform)
        ]
        refused = [stack for stack in stacks if stack.problems]
        assert refused
        for step in (step for stack in refused[::4] for step in next_steps(CATALOG, stack)):
            if name := re.search(r"envkit create (\S+-gpu)", step):
                suggested = stack_on(name[1], wsl if "WSL2" in step else machine)
                assert not suggested.problems, step
                assert suggested.source != "elsewhere", step


@pytest.mark.parametrize(("python", "nearest"), [("3.9", "tf2.16-gpu"), ("3.8", "tf2.13-gpu")])
def test_a_suggestion_has_the_python_that_was_asked_for(python, nearest):
    stack = stack_on("tf2.17-gpu", machine_with("9.0", "535"))
    stack = replace(stack, request=StackRequest(python=Version(python)))
    assert next_steps(CATALOG, stack)[0].endswith(nearest)


def test_an_undecided_project_is_pointed_at_a_release_that_works(ask, tmp_path):
    write(tmp_path, {"requirements.txt": "tensorflow\ntensorboard==2.19.0"})
    finding = ask("check", tmp_path / "requirements.txt", "--gpu=12.0")["findings"][0]
    assert finding["code"] == "version-ambiguous"
    assert re.findall(r"create (\S+)", finding["fix"]) == ["tf2.22-gpu"]


def test_a_build_from_source_is_judged_by_its_own_kernels(clinic):
    stack = stack_on("tf2.20-gpu", machine_with("12.0"))
    info = {"cuda_version": "12.5.1", "cuda_compute_capabilities": ["sm_89", "compute_120"]}
    findings = clinic.doctor(install(clinic, stack, info=info), machine=("--gpu", "12.0"))
    assert not hardware_faults(findings.values())


def test_the_published_build_keeps_the_target_that_its_files_do_not_show(clinic):
    stack = stack_on("tf2.20-gpu", machine_with("12.0"))
    names = ["sm_60", "sm_70", "sm_80", "sm_89", "compute_90"]
    info = {"cuda_version": "12.5.1", "cuda_compute_capabilities": names}
    findings = clinic.doctor(install(clinic, stack, info=info), machine=("--gpu", "12.0"))
    assert "envkit create tf2.22-gpu" in findings["gpu-unsupported"]["fix"]


@pytest.mark.parametrize(
    ("name", "fit"), [("tf2.20-build", "unsupported"), ("tf2.22-build", "jit")]
)
def test_a_hermetic_build_reaches_blackwell_only_where_the_wheel_does(ask, name, fit):
    assert ask("show", name, "--gpu=12.0")["fit"] == fit


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('ptx: ["9.0a"]', 'ptx: ["sm_90a"]', "expected a target"),
        ('ptx: ["9.0a"]', 'target: ["9.0a"]', "unknown field `target`"),
        ('ptx_version: "8.5"', 'ptx_version: "99.0"', "which the data lacks"),
    ],
)
def test_faults_in_the_kernel_data_are_named(tmp_path, old, new, said):
    path = Path(shutil.copytree(RECIPES, tmp_path / "recipes")) / "tensorflow.yaml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UsageError, match=said):
        read_catalog(path.parent)


@pytest.mark.parametrize(
    ("command", "is_warned"),
    [
        ("torch1.13-gpu --gpu 8.9", True),
        ("torch2.1-gpu --gpu 8.9", False),
        ("tf2.4-gpu --gpu 8.9", True),
        ("tf2.4-gpu --gpu 8.6", False),
        ("tf2.9-gpu --gpu 8.9 --tested", True),
        ("tf2.9-gpu --gpu 8.9 --tested --platform win-64", True),
        ("tf2.9-gpu --gpu 8.9", False),
    ],
)
def test_an_old_cufft_on_ada_is_a_warning(ask, command, is_warned):
    shown = ask("show", *command.split())
    assert (shown["fit"], "cuFFT" in " ".join(shown["reasons"])) == ("native", is_warned)


@pytest.mark.parametrize(("pin", "is_warned"), [("=11.2", True), ("=11.8", False), ("", False)])
def test_a_projects_own_toolkit_is_checked_for_cufft(ask, tmp_path, pin, is_warned):
    lines = f"dependencies:\n- cudatoolkit{pin}\n- pip:\n  - tensorflow==2.9.3\n"
    write(tmp_path, {"environment.yml": lines})
    findings = ask("check", tmp_path / "environment.yml", "--gpu=8.9")["findings"]
    found = [(fault["severity"], fault["fix"]) for fault in hardware_faults(findings)]
    assert found == [("warning", "Remove the cudatoolkit pin, to get CUDA 11.8.")] * is_warned


def test_doctor_warns_of_cufft_and_names_a_recipe_without_the_fault(clinic):
    environment = install(clinic, stack_on("tf2.4-gpu", machine_with("8.9")))
    finding = clinic.doctor(environment, machine=("--gpu", "8.9"))["gpu-unsupported"]
    assert finding["severity"] == "warning"
    assert "cuFFT" in finding["message"]
    assert finding["fix"].endswith("envkit create tf2.5-gpu")


@pytest.mark.parametrize(
    ("options", "fit", "said"),
    [
        ("--driver 535.104.05", "unsupported", "forward-compatibility package"),
        ("--driver 470.82.01 --compat 570.124.06", "native", "built against"),
        ("--driver 535.104.05 --compat 550.54.15", "unsupported", "with cuda-compat 550.54.15"),
        ("--driver 535.104.05 --compat 570.124.06 --name GeForce", "unsupported", "error 804"),
        ("--driver 570.124.06 --compat 550.54.15", "native", "error 803"),
    ],
)
def test_a_forward_compatibility_package_counts_where_it_starts(user, options, fit, said):
    shown = user.envkit_json("show", "tf2.20-gpu", under=simulated("--cc", "9.0", *options.split()))
    assert shown["fit"] == fit
    assert said in " ".join(shown["reasons"])


@pytest.mark.parametrize(
    ("name", "platform", "is_offered"),
    [
        ("Tesla T4", "linux-64", True),
        ("Tesla T4", "win-64", False),
        ("NVIDIA GeForce RTX 2080", "linux-64", False),
    ],
)
def test_forward_compatibility_is_offered_only_where_it_exists(name, platform, is_offered):
    (problem,) = stack_on("tf2.9-gpu", machine_with("7.5", "440.33", platform, name)).problems
    assert ("cuda-compat" in problem.fix) == is_offered


@pytest.mark.parametrize(
    ("status", "codes"), [(0, []), (804, ["driver-missing", "driver-too-old"])]
)
def test_doctor_follows_a_hook_to_a_forward_compatibility_package(clinic, user, status, codes):
    stack = stack_on("tf2.20-gpu", machine_with("9.0"))
    environment = clinic.environment("conda").add_tensorflow("2.20.0")
    environment.add_cuda_wheels(stack.release.build.libraries, "12.5.82", "9.3.0.75")
    source = f"int cuInit(void) {{ return {status}; }}"
    compat = environment.prefix / "cuda-compat"
    write(compat, {"libcuda.so.570.124.06": elf("libcuda.so.1", source=source)})
    (compat / "libcuda.so.1").symlink_to("libcuda.so.570.124.06")

    def driver_codes():
        under = simulated("--cc", "9.0", "--driver", "535.104.05")
        report = user.envkit_json("doctor", "-p", environment.prefix, under=under, status=None)
        return [item["code"] for item in report["findings"] if item["code"].startswith("driver")]

    assert driver_codes() == ["driver-too-old"]
    environment.add_hook("compat.sh", f'export LD_LIBRARY_PATH="{compat}:$LD_LIBRARY_PATH"')
    assert driver_codes() == codes
