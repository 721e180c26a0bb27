"""Real images of `tf2.9-gpu`, built from an export's own files on a minimal Debian."""

import json
import os
import shutil
import ssl
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.probe import assert_compiled_within
from support.tools import tool
from support.user import PROBE, User, simulated

pytestmark = [
    pytest.mark.gpu_stack,
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root"),
]
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all")
DRIVER = "/usr/local/nvidia/lib64"
TOOLS = ("bzip2", "ca-certificates", "curl")
PRELOAD = f"LD_PRELOAD={DRIVER}/libgpusim.so"


@pytest.fixture(scope="module")
def site(real_cache):
    """An export, a base, and the simulated driver with the probe, all readable by anyone."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        user = User(Path(folder), real_cache)
        user.env["PATH"] += ":/usr/sbin:/sbin"
        user.envkit("export", "tf2.9-gpu", "--gpu=8.6", "--container", "-o", "export")
        base, driver = user.home / "base", user.home / "driver"
        user.run(tool("debootstrap"), "--variant=minbase", "bookworm", base)
        # As in a company's base, so that a mirror with its own authority is trusted.
        (authorities := base / "usr/local/share/ca-certificates").mkdir(parents=True)
        shutil.copy(ssl.get_default_verify_paths().cafile, authorities / "host.crt")
        (base / DRIVER[1:]).mkdir(parents=True)
        settings = user.run(*simulated(), "env").stdout.splitlines()
        settings = dict(line.split("=", 1) for line in settings)
        shutil.copytree(settings["LD_LIBRARY_PATH"], driver)
        shutil.copy(PROBE, driver)
        driver.chmod(0o755)
        names = [name for name in settings if name.startswith(("GPUSIM_", "NO_GCE_"))]
        variables = [PRELOAD, *(f"{name}={settings[name]}" for name in names)]
        yield SimpleNamespace(user=user, base=base, driver=driver, variables=variables)


def test_the_dockerfile_read_only_and_unprivileged(site):
    def buildah(*words):
        store = site.user.home / "store"
        command = (tool("buildah"), "--storage-driver=vfs", f"--root={store}", f"--runroot={store}")
        return site.user.run(*command, *words, env={"BUILDAH_ISOLATION": "chroot"}).stdout.strip()

    buildah("add", empty := buildah("from", "scratch"), site.base, "/")
    buildah("config", "--env=PATH=/usr/sbin:/usr/bin:/sbin:/bin", empty)
    buildah("commit", "--rm", empty, "base")
    buildah("build", "--build-arg=BASE=localhost/base", "--pull-never", "--tag=image", "export")
    config = json.loads(buildah("inspect", "--type=image", "image"))["OCIv1"]["config"]
    assert "NVIDIA_VISIBLE_DEVICES=all" in config["Env"]

    root = buildah("mount", buildah("from", "--pull-never", "image"))
    os.chmod(root, 0o755)
    inside = (
        *(tool("bwrap"), "--unshare-net", "--ro-bind", root, "/", "--ro-bind", site.driver, DRIVER),
        *("--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/tmp", "--chdir", "/"),
        *(*NOBODY, "env", "-i", *config["Env"], *site.variables),
    )
    assert site.user.run(*inside, "id", "-u").stdout == "65534\n"
    assert "Read-only" in site.user.run(*inside, "touch", "/var/tmp/new", status=1).stderr
    entry = config["Entrypoint"]
    for start in ([], entry, [*entry, "env", "ENVKIT_DISABLE=1"]):  # the last is without the shim
        done = site.user.run(*inside, *start, "python", f"{DRIVER}/{PROBE.name}")
        assert_compiled_within("/opt/env", done)
    shutil.rmtree(site.user.home / "store")


def test_the_definition_built_and_run_without_root(site):
    user, home = site.user, site.user.home / "nobody"
    home.mkdir()
    user.run("cp", "-a", "base", "export", home)
    # A build without root has a single user id, which apt dislikes, so the base gets its tools now.
    user.run(
        "chroot", home / "base", "apt-get", "install", "-qq", "--no-install-recommends", *TOOLS
    )
    user.run("find", home / "base/dev", "-mindepth", "1", "-delete")
    user.run("chown", "-R", "65534:65534", home)

    def apptainer(*words, **options):
        env = {"HOME": str(home), "PATH": f"{Path(tool('apptainer')).parent}:/usr/bin:/bin"}
        return user.run(*NOBODY, "apptainer", *words, env=env, cwd=home / "export", **options)

    base = ("--build-arg=BOOTSTRAP=localimage", f"--build-arg=BASE={home}/base")
    apptainer("build", "--sandbox", *base, home / "image", "apptainer.def")
    driver = (f"--bind={site.driver}:{DRIVER}", *(f"--env={one}" for one in site.variables))
    inside = ("--cleanenv", *driver, home / "image")
    assert "Read-only" in apptainer("exec", *inside, "touch", "/opt/env/new", status=1).stderr
    for command in ("run", "exec"):
        done = apptainer(command, *inside, "python", f"{DRIVER}/{PROBE.name}")
        assert_compiled_within("/opt/env", done)
