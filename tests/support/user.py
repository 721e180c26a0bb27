"""Somebody with a home folder and settings of their own, who runs real commands."""

import json
import os
import signal
import subprocess
import sys
from importlib import metadata

from support.tools import ROOT, tool

GPUSIM = ROOT / "tests" / "gpusim" / "gpusim"
PROBE = GPUSIM.with_name("probe_tf.py")


class User:
    def __init__(self, home, cache, mirror=None):
        """With no `mirror`, packages come from wherever this machine gets them."""
        self.home = home
        home.mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(home),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "ENVKIT_CACHE_DIR": str(cache),
            "ENVKIT_VENDOR_INDEXES": "0",
            "CONDA_PKGS_DIRS": str(cache.with_name("conda-pkgs")),
            "CONDA_NUMBER_CHANNEL_NOTICES": "0",
            "NO_GCE_CHECK": "true",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
            "UV_PYTHON_DOWNLOADS": "never",
        }
        self.env |= {k: v for k, v in os.environ.items() if k.startswith("COVERAGE_")}
        if mirror:
            self.use_mirror(mirror)
        else:
            network = (
                "PIP_",
                "SSL_",
                "REQUESTS_",
                "CURL_",
                "HTTP_",
                "HTTPS_",
                "NO_PROXY",
                "OPENBLAS",
            )
            self.env |= {k: v for k, v in os.environ.items() if k.upper().startswith(network)}

    def use_mirror(self, url, condarc="", pip_conf=""):
        (self.home / ".condarc").write_text(
            f"channel_alias: {url}\nchannels: [conda-forge]\n"
            f"notify_outdated_conda: false\n{condarc}"
        )
        (self.home / ".pip").mkdir(exist_ok=True)
        (self.home / ".pip" / "pip.conf").write_text(
            f"[global]\nindex-url = {url}/simple\nextra-index-url =\nfind-links =\n{pip_conf}"
        )

    def with_conda(self):
        self.env |= {"CONDA_EXE": tool("conda"), "CONDA_ENVS_DIRS": str(self.home / "envs")}
        return self

    def run(self, *command, status=0, env=None, cwd=None, stdin="", timeout=900):
        done = subprocess.run(
            [*map(str, command)],
            env=self.env | (env or {}),
            cwd=cwd or self.home,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
        assert status in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def envkit(self, *arguments, under=(), **options):
        done = self.run(*under, sys.executable, "-m", "envkit", *arguments, **options)
        passes_output_on = "--fix" in arguments or "--test" in arguments
        assert passes_output_on or "Traceback" not in done.stderr
        assert "Internal error" not in done.stderr
        return done

    def envkit_json(self, *arguments, **options):
        return json.loads(self.envkit(*arguments, "--json", **options).stdout)

    def modules_loaded_by(self, *arguments, **options):
        """What a command imports. Coverage is off, since it has imports of its own."""
        script = "import sys, envkit; envkit.main(sys.argv[1:]); print(*sys.modules)"
        unmeasured = {name: "" for name in self.env if name.startswith("COVERAGE_")}
        done = self.run(sys.executable, "-c", script, *arguments, env=unmeasured, **options)
        return set(done.stdout.splitlines()[-1].split())

    def start_envkit(self, *arguments, env=None, ignoring=()):
        def set_signals():
            # These would be inherited: a background job ignores Ctrl-C, and nohup a hang-up.
            for number in (signal.SIGINT, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN if number in ignoring else signal.SIG_DFL)

        return subprocess.Popen(
            [sys.executable, "-m", "envkit", *map(str, arguments)],
            env=self.env | (env or {}),
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=set_signals,
        )

    def conda(self, *arguments, **options):
        return self.run(tool("conda"), *arguments, **options)

    def activated(self, target, *command, by="conda", under=(), **options):
        """Run a command in bash, after a real `conda activate` or `micromamba activate`."""
        hook = "shell.bash hook" if by == "conda" else "shell hook -s bash"
        script = f'eval "$("$1" {hook})" && {by} activate "$2" && shift 2 && "$@"'
        return self.run(*under, "bash", "-c", script, "-", tool(by), target, *command, **options)

    def pip_versions(self, prefix):
        [folder] = {path.resolve() for path in prefix.glob("lib/python3*/site-packages")}
        # Where conda has overwritten a package of pip's, both have metadata.
        paths = sorted(folder.glob("*-info"), key=lambda path: path.stat().st_mtime)
        found = map(metadata.PathDistribution, paths)
        return {each.name.lower().replace("_", "-"): each.version for each in found}


def conda_versions(prefix):
    records = (json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json"))
    return {record["name"]: record["version"] for record in records}


def simulated(*options):
    """What to put before a command so that it sees an NVIDIA driver."""
    tool("gcc")
    return (GPUSIM, *options, "--")


def as_nobody():
    """Root can write to anything, so a test of permissions must give that up."""
    return (tool("setpriv"), "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()
