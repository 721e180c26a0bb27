"""conda-forge's Python for Windows, and cmd, under Wine. Wine is not Windows."""

import json
import os
import shutil
import subprocess

from support.tools import ROOT, WINDOWS, fetched, tool

_DUMP = "import json, os; print(json.dumps(dict(os.environ)))"


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    def __init__(self, root):
        self.root = root
        self.python = fetched(WINDOWS) / "python.exe"
        self.env = {
            "HOME": str(root),
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(root / "wine"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=",  # or it offers to download them
        }
        (root / "wine").mkdir()
        # Without a server that stays, each command waits for Wine to start and stop.
        self._quietly(tool("wineserver"), "--persistent")
        self._quietly(tool("wine"), "wineboot", "--init")

    def stop(self):
        self._quietly(tool("wineserver"), "--kill")

    def _quietly(self, *command):
        nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(command, env=self.env, check=True, timeout=300, **nowhere)

    def run(self, *command, env=None, status=0, stdin=""):
        done = subprocess.run(
            [tool("wine"), *map(str, command)],
            env=self.env | (env or {}),
            cwd=self.root,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=300,
        )
        assert done.returncode == status, f"{done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def envkit(self, *arguments, env=None, **options):
        path = ";".join(map(windows_path, (ROOT, WINDOWS / "envkit-dependencies")))
        variables = {"PYTHONPATH": path, **(env or {})}
        return self.run(self.python, "-m", "envkit", *arguments, env=variables, **options)

    def states(self, steps, env=None):
        """The variables after each step of a batch file. Nothing else may be printed."""
        report = f'"{windows_path(self.python)}" -I -S -c "{_DUMP}"'
        lines = ["@echo off", *(line for step in steps for line in (step, report))]
        (self.root / "steps.bat").write_text("\n".join(lines) + "\n", newline="\r\n")
        done = self.run("cmd", "/d", "/c", "steps.bat", env=env)
        assert done.stderr == "", done.stderr
        states = [json.loads(line) for line in done.stdout.splitlines()]
        assert len(states) == len(steps)
        return states


def copy_python(prefix):
    """A conda environment of its own, with no file shared with the cache's."""
    unwanted = shutil.ignore_patterns(
        "envkit-dependencies", "__pycache__", "*.pdb", "tcl*", "include"
    )
    return shutil.copytree(fetched(WINDOWS), prefix, ignore=unwanted)
