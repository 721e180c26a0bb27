"""`doctor` and `fix` in this process, on a machine that has only what a test puts there."""

import json
import os

import pytest

from envkit._cli.main import run
from envkit._model.target import SearchPaths
from support.scratch import Scratch

MACHINE = ("--gpu", "7.0", "--driver", "535.104.05")


class Clinic:
    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys
        self.search = SearchPaths(system_root=root / "system")
        # A system with the usual libraries, such as libstdc++, and no CUDA.
        self.search.system_root.mkdir()
        (self.search.system_root / "lib").symlink_to("/lib")

    def environment(self, kind="venv", name="my env"):
        return Scratch(self.root / name, kind)

    def run(self, command, target, *arguments, status=0, machine=MACHINE):
        prefix = getattr(target, "prefix", target)
        words = [command, "-p", str(prefix), *machine, *map(str, arguments)]
        actual = run(words, system_root=str(self.search.system_root))
        printed = self._capsys.readouterr()
        assert status in (None, actual), printed
        assert "Internal error" not in printed.err, printed.err
        return printed

    def doctor(self, target, *arguments, **options):
        """Errors and warnings by code, in the order reported."""
        printed = self.run("doctor", target, "--json", *arguments, status=None, **options)
        findings = {}
        for each in json.loads(printed.out)["findings"]:
            if each["severity"] != "info":
                findings.setdefault(each["code"], each)
        return findings

    def fix(self, target, *arguments, **options):
        return json.loads(self.run("fix", target, "-y", "--json", *arguments, **options).out)


@pytest.fixture
def clinic(user, tmp_path, monkeypatch, capsys):
    for name in [name for name in os.environ if name not in ("CI", "PYTEST_CURRENT_TEST")]:
        monkeypatch.delenv(name)
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    return Clinic(tmp_path, capsys)
