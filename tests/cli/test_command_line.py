"""What every command does with errors, secrets, empty values and closed streams."""

import json
import sys

import pytest

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("words", "status", "code", "cause"),
    [
        (["show", "tf9.9-gpu"], 2, None, "no recipe named"),
        (["create", "tf2.3-gpu", "--gpu", "8.6"], 1, "gpu-unsupported", "cannot use"),
        (["create", "-f", "requirements.txt"], 1, "version-ambiguous", "pins different"),
        (["create", "tf2.9-gpu", "no-such-package", "--dry-run"], 1, None, "cannot be had"),
        (["check", "missing.txt"], 2, None, "Cannot read"),
        (["doctor", "-p", "nowhere"], 2, None, "no environment"),
        (["export"], 2, None, "required"),
        (["list", "--gpus"], 2, None, "unrecognized arguments: --gpus"),
        (["frobnicate"], 2, None, "invalid choice"),
    ],
)
def test_a_failure_under_json_is_an_error_object(user, words, status, code, cause):
    (user.home / "requirements.txt").write_text("tensorflow==2.3.0\ntensorflow-gpu==2.2.0")
    done = user.envkit(*words, "--json", status=status)
    [(key, error)] = json.loads(done.stdout).items()
    assert (key, list(error), error["code"]) == ("error", ["message", "next_step", "code"], code)
    assert cause in error["message"]
    assert error["next_step"] in done.stderr
    assert error["next_step"]
    assert user.envkit(*words, status=status).stdout == ""


def test_json_after_the_command_of_run_is_not_envkits(user):
    assert user.envkit("run", "-p", "nowhere", "tool", "--json", status=2).stdout == ""


@pytest.mark.parametrize("tail", [f"?token={SECRET}", f"/t/{SECRET}", f'?key={SECRET}"\\'])
def test_json_stays_json_when_a_string_ends_in_a_secret(user, tail):
    url = f"https://packages.invalid/simple{tail}"
    (user.home / "requirements.txt").write_text(f"tensorflow==2.9.3\n--extra-index-url {url}\n")
    (user.home / "log").write_text(f"Could not load dynamic library 'libcudnn.so.8'; see {url}\n")
    for command in (("check", "requirements.txt"), ("explain", "log"), ("check", url)):
        printed = json.dumps(user.envkit_json(*command, status=None))
        assert "packages.invalid" in printed
        assert SECRET not in printed
    assert SECRET not in json.dumps(user.envkit_json("show", url, status=2))


@pytest.mark.parametrize(
    "words",
    [
        ["create", "tf2.9-gpu", "--chanel", f"https://me:{SECRET}@channels.invalid/team"],
        ["create", "tf2.9-gpu", "--password", SECRET],
        ["list", f"--token={SECRET}"],
        ["list", f"-t{SECRET}"],
        ["--token", SECRET, "list"],
        ["list", f"https://me:{SECRET}@channels.invalid"],
        ["list", "--platform", f"https://me:{SECRET}@channels.invalid"],
    ],
)
def test_a_mistyped_flag_does_not_print_its_value(user, words):
    done = user.envkit(*words, "--json", status=2)
    assert "--help" in done.stderr
    assert SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["export", "tf2.9-gpu", "-o"],
        ["create", "-f"],
        ["create", "tf2.9-gpu", "-c"],
        ["create", "tf1.12-gpu", "--cuda-root"],
        ["toolkit", "-o", "out", "--root"],
        ["check"],
        ["refresh"],
    ],
)
def test_an_empty_path_is_not_the_working_directory(user, words):
    (folder := user.home / "project").mkdir()
    assert "is empty" in user.envkit(*words, "", cwd=folder, status=2).stderr
    assert not any(folder.iterdir())


def test_closed_streams(user):
    def envkit(redirection, *words, **options):
        script = f'"$@" {redirection}'
        return user.run("sh", "-c", script, "-", sys.executable, "-m", "envkit", *words, **options)

    for words in (["--help"], ["list"], ["show", "tf2.9-gpu", "--json"]):
        assert envkit(">&-", *words).stderr == ""
    envkit(">&- 2>&- <&-", "create", "tf2.9-gpu", "-p", "env")
    user.envkit("run", "-p", "env", "python", "-c", "import tensorflow")
    assert "error" in json.loads(envkit("2>&-", "show", "nothing", "--json", status=2).stdout)
    full = envkit(">/dev/full", "list", "--json", status=1).stderr
    assert full.startswith("envkit: No space left on device.")
    assert "Exception" not in full


@pytest.mark.parametrize(
    ("spelling", "recipe"),
    [
        ("tensorflow==2.9", "tf2.9-gpu"),
        ("TensorFlow2.9", "tf2.9-gpu"),
        ("tensorflow=2.9.1", "tf2.9.1-gpu"),
        ("tensorflow-gpu==1.15.*", "tf1.15-gpu"),
        ("pytorch2.5", "torch2.5-gpu"),
        ("torch<2.5", "torch2.4-gpu"),
        ("onnxruntime-gpu==1.18", "ort1.18-gpu"),
        ("jax", "jax-gpu"),
    ],
)
def test_a_name_in_the_ecosystems_own_spelling_means_the_recipe(user, spelling, recipe):
    assert user.envkit_json("show", spelling) == user.envkit_json("show", recipe)
