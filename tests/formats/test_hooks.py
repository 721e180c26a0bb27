"""The hooks, in every real shell."""

import os
import shutil
import subprocess
import venv

import pytest
from support.shells import SHELLS
from support.tools import TOOLS, tool
from support.user import as_nobody

from envkit._base.files import write_files
from envkit._formats.hooks import hook_files, prefix_files
from envkit._install.layout import build_layout
from envkit._model.environment import Manifest

every_shell = pytest.mark.parametrize("shell", SHELLS, ids=lambda shell: shell.name)
TCSH = next(shell for shell in SHELLS if shell.name == "tcsh")
JIT_CACHE = str(4 * 2**30)

USERS_VALUES = {
    "unset": {},
    "own": {
        "LD_LIBRARY_PATH": "/opt/my libs:/x",
        "XLA_FLAGS": "--xla_dump_to=\"/a b\"  --x='$(id) `id` \\ ! *' ",
        "CUDA_CACHE_MAXSIZE": "5",
    },
    "empty": {"LD_LIBRARY_PATH": "", "XLA_FLAGS": ""},
    "odd": {
        "LD_LIBRARY_PATH": ":/x::",
        "XLA_FLAGS": "\n--a=1\n--b=2",
        "CUDA_CACHE_MAXSIZE": JIT_CACHE,
    },
}


def layout(prefix):
    return prefix / "share" / "envkit" / "cuda"


def flag(prefix):
    return f"--xla_gpu_cuda_data_dir='{layout(prefix)}'"


def without_prefix(state):
    return {name: value for name, value in state.items() if name != "CONDA_PREFIX"}


@every_shell
@pytest.mark.parametrize("values", USERS_VALUES.values(), ids=USERS_VALUES)
def test_activating_twice_then_deactivating_restores_everything(user, environment, shell, values):
    on, off = shell.hook("activate", environment), shell.hook("deactivate", environment)
    before, once, twice, after, again = shell.states(user, [shell.strict, on, on, off, off], values)

    own_libraries, own_flags = values.get("LD_LIBRARY_PATH"), values.get("XLA_FLAGS")
    assert once["LD_LIBRARY_PATH"] == ":".join(
        filter(None, [f"{layout(environment)}/lib", own_libraries])
    )
    assert once["XLA_FLAGS"] == " ".join(filter(None, [own_flags, flag(environment)]))
    assert once["PATH"] == f"{layout(environment)}/bin:{before['PATH']}"
    assert once["CUDA_CACHE_MAXSIZE"] == values.get("CUDA_CACHE_MAXSIZE", JIT_CACHE)
    assert twice == once
    assert without_prefix(after) == without_prefix(again) == before


@every_shell
def test_real_conda_switches_stacks_and_leaves(user, environment, other_environment, shell):
    user.with_conda().env["CONDA_AUTO_ACTIVATE_BASE"] = "false"
    user.env["PATH"] += f":{TOOLS / 'condabin'}"  # or conda adds it on the way
    first, second = environment, other_environment
    # conda cannot stack in PowerShell.
    stack = ["activate", *["--stack"] * (shell.name != "pwsh"), second]
    steps = [["activate", first], ["activate", first], stack, ["deactivate"], ["deactivate"]]
    before, active, again, stacked, back, after = shell.states(
        user, [shell.conda_init, *(shell.conda(*step) for step in steps)], {"XLA_FLAGS": "--own"}
    )
    assert active["LD_LIBRARY_PATH"] == f"{layout(first)}/lib"
    assert shutil.which("ptxas", path=active["PATH"]).startswith(str(first))
    assert stacked["LD_LIBRARY_PATH"].startswith(f"{layout(second)}/lib")
    assert stacked["XLA_FLAGS"].endswith(flag(second))
    assert active == again == back
    emptied_by_conda = {"CONDA_PREFIX": "", "CONDA_DEFAULT_ENV": ""}
    assert emptied_by_conda | after == emptied_by_conda | before


@every_shell
@pytest.mark.parametrize("values", [{}, USERS_VALUES["empty"]], ids=["unset", "empty"])
def test_stacked_hooks_each_remove_only_their_own(
    user, environment, other_environment, shell, values
):
    first, second = environment, other_environment
    steps = [("activate", first), ("activate", second), ("deactivate", second), ("activate", first)]
    hooks = [shell.hook(*step) for step in [*steps, ("deactivate", first)]]
    before, alone, both, left, renewed, after = shell.states(user, [shell.strict, *hooks], values)
    assert both["LD_LIBRARY_PATH"] == f"{layout(second)}/lib:{layout(first)}/lib"
    assert without_prefix(left) == without_prefix(alone) == without_prefix(renewed)
    assert without_prefix(after) == before


def test_switching_to_a_plain_environment_leaves_nothing_behind(user, environment):
    plain = user.home / "plain"
    (plain / "conda-meta").mkdir(parents=True)
    (plain / "conda-meta" / "history").touch()
    bash = SHELLS[0]
    steps = [bash.conda_init, bash.conda("activate", environment), bash.conda("activate", plain)]
    switched = bash.states(user.with_conda(), steps)[-1]
    assert {name for name, value in switched.items() if str(environment) in value} == set()


@every_shell
def test_edits_made_while_active_are_kept(user, environment, shell):
    edits = [
        shell.set("LD_LIBRARY_PATH", f"/first:{layout(environment)}/lib:/last"),
        shell.set("XLA_FLAGS", f"--a {flag(environment)} --z"),
        shell.set("CUDA_CACHE_MAXSIZE", "7"),
    ]
    steps = [
        shell.hook("activate", environment),
        "\n".join(edits),
        shell.hook("deactivate", environment),
    ]
    after = shell.states(user, steps)[-1]
    assert (after["LD_LIBRARY_PATH"], after["XLA_FLAGS"]) == ("/first:/last", "--a --z")
    assert after["CUDA_CACHE_MAXSIZE"] == "7"
    assert not [name for name in after if name.startswith("_ENVKIT_")]


@every_shell
def test_flags_file_is_left_alone_and_hooks_can_be_disabled(user, environment, shell):
    on = shell.hook("activate", environment)
    steps = [shell.set("ENVKIT_DISABLE", "1"), on, f"{shell.set('ENVKIT_DISABLE', '0')}\n{on}"]
    before, disabled, enabled = shell.states(user, steps, {"XLA_FLAGS": " /my/flags.txt"})
    assert without_prefix(disabled) == before
    assert enabled["XLA_FLAGS"] == " /my/flags.txt"
    assert enabled["LD_LIBRARY_PATH"] == f"{layout(environment)}/lib"


@pytest.mark.parametrize("action", ["activate", "deactivate"])
def test_tcsh_is_left_with_no_job_and_no_variable_of_its_own(user, environment, action):
    steps = [TCSH.hook(action, environment), "jobs > jobs", "set > variables"]
    TCSH.states(user, steps)
    assert (user.home / "jobs").read_text() == ""
    assert "\n_envkit" not in (user.home / "variables").read_text()


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("setting", ["", "set backslash_quote", "set noglob"])
def test_tcsh_takes_the_users_text_as_text_under_its_settings(user, environment, setting, locale):
    flags = "--a='\\' \"$HOME\" `id` !! {b,c} ~ * é \udce9;\\\n\n\t--d  \\"
    on, off = TCSH.hook("activate", environment), TCSH.hook("deactivate", environment)
    _, active, after = TCSH.states(user, [setting, on, off], {"XLA_FLAGS": flags, "LANG": locale})
    assert active["XLA_FLAGS"] == f"{flags} {flag(environment)}"
    assert after["XLA_FLAGS"] == flags


@every_shell
@pytest.mark.parametrize("part", [".", "nvvm", "lib/libcudnn.so.8"])
def test_a_deleted_layout_comes_back_and_a_fresh_one_is_left(user, environment, shell, part):
    target = layout(environment) / part
    target.unlink() if target.is_symlink() else shutil.rmtree(target)
    shell.states(user, [shell.hook("activate", environment)])
    assert (layout(environment) / "nvvm/libdevice/libdevice.10.bc").read_bytes() == b"BC"
    assert (layout(environment) / "lib/libcudnn.so.8").exists()

    built = (layout(environment) / "stamp").stat().st_mtime_ns
    shell.states(user, [shell.hook("activate", environment)])
    assert (layout(environment) / "stamp").stat().st_mtime_ns == built


@pytest.fixture
def read_only(environment):
    def change(mode):
        subprocess.run(["chmod", mode, environment, environment / "bin"], check=True)
        subprocess.run(["chmod", "-R", mode, environment / "share/envkit"], check=True)

    yield lambda: change("a-w")
    change("u+w")
    subprocess.run([environment / "bin/python", environment / "etc/envkit/layout.py"], check=True)


@every_shell
@pytest.mark.parametrize("built", [True, False], ids=["stale", "missing"])
def test_read_only_prefix(user, environment, shell, read_only, built):
    warning = ""
    if built:
        os.utime(environment / "conda-meta")
    else:
        shutil.rmtree(layout(environment))
        warning = f"envkit: {layout(environment)} is missing. "
        warning += "Activate once with write access to build it."
    read_only()
    steps = [
        shell.strict,
        shell.hook("activate", environment),
        shell.hook("deactivate", environment),
    ]
    before, active, after = shell.states(user, steps, under=as_nobody(), warning=warning)
    assert active.get("XLA_FLAGS") == (flag(environment) if built else None)
    assert without_prefix(after) == before


@every_shell
def test_a_quote_in_the_path(user, shell, quoted_environment):
    prefix = quoted_environment
    steps = [shell.strict, shell.hook("activate", prefix), shell.hook("deactivate", prefix)]
    before, active, after = shell.states(user, steps)
    assert active["XLA_FLAGS"] == f'--xla_gpu_cuda_data_dir="{layout(prefix)}"'
    assert without_prefix(after) == before


@pytest.fixture(scope="module")
def quoted_environment(tmp_path_factory):
    """conda's Python cannot live under such a path, but a virtual environment's can."""
    prefix = tmp_path_factory.mktemp("quoted") / "o'brien [1] $x"
    venv.create(prefix, symlinks=True)
    (prefix / "conda-meta").mkdir()
    (prefix / "lib" / "libdevice.10.bc").touch()
    write_files(hook_files(prefix, Manifest()))
    build_layout(prefix)
    return prefix


def test_many_activations_at_once_on_a_missing_layout(user, environment):
    shutil.rmtree(layout(environment))
    script = SHELLS[1].hook("activate", environment) + '\ntest -e "$LD_LIBRARY_PATH/libcudnn.so.8"'
    runs = [
        subprocess.Popen([tool("dash"), "-euc", script], env=user.env, stderr=subprocess.PIPE)
        for _ in range(32)
    ]
    assert {(run.communicate()[1], run.returncode) for run in runs} == {(b"", 0)}
    assert not list(layout(environment).glob(".*"))


def test_hooks_hold_no_absolute_path(environment):
    for path in prefix_files({}):
        assert str(environment.parent.parent).encode() not in (environment / path).read_bytes()


def test_a_variable_that_would_need_quoting_is_refused():
    with pytest.raises(ValueError, match="unquoted"):
        prefix_files({"NAME": "$(id)"})
