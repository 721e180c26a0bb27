"""`doctor` and `fix` in this process, on a machine that has only what a test puts there."""

import json
import os

import pytest

import envkit
from envkit._doctor import compiler, loader
from envkit._machine import libraries
from support.scratch import Scratch

MACHINE = ("--gpu", "7.0", "--driver", "535.104.05")


class Clinic:
    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys

    def environment(self, kind="venv", name="my env"):
        return Scratch(self.root / name, kind)

    def run(self, command, target, *arguments, status=0, machine=MACHINE):
        prefix = getattr(target, "prefix", target)
        actual = envkit.main([command, "-p", str(prefix), *machine, *map(str, arguments)])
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
    roots = [row for row in compiler._BUILT_IN_ROOTS if not row[0].startswith("/")]
    monkeypatch.setattr(compiler, "_BUILT_IN_ROOTS", roots)
    monkeypatch.setattr(libraries, "_USUAL_ROOTS", ())
    monkeypatch.setattr(loader, "_system_cache", dict)
    return Clinic(tmp_path, capsys)
