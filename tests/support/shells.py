"""One driver for every shell: run steps in the real shell, and report the exported variables."""

import json
import re
import shlex
import sys
from dataclasses import dataclass

from support.tools import tool

_DUMP = "import json, os; print(json.dumps(dict(os.environ)))"
# What shells and conda change for themselves.
_NOT_OURS = re.compile(r"_|SHLVL|PS1|_CE_\w+|CONDA_(SHLVL|PROMPT_MODIFIER|PREFIX_\d|STACKED_\d)")


@dataclass(frozen=True)
class Shell:
    name: str
    options: tuple = ()
    suffix: str = "sh"
    export: str = "export {}={}"
    source: str = "."
    call: str = ""
    strict: str = "set -eu"
    conda_init: str = 'eval "$("$CONDA_EXE" shell.posix hook)"'

    def quote(self, text):
        if self.suffix == "ps1":
            return "'" + str(text).replace("'", "''") + "'"
        return shlex.quote(str(text))

    def set(self, name, value):
        return self.export.format(name, self.quote(value))

    def hook(self, action, prefix):
        """Source a hook directly, as conda does."""
        path = prefix / "etc" / "conda" / f"{action}.d" / f"envkit.{self.suffix}"
        return f"{self.set('CONDA_PREFIX', prefix)}\n{self.source} {self.quote(path)}"

    def conda(self, *words):
        return " ".join(
            ["conda", *(self.quote(word) if "/" in str(word) else word for word in words)]
        )

    def states(self, user, steps, env=None, under=(), warning=""):
        """The variables after each step. Nothing else may be printed."""
        report = f"{self.call}{self.quote(sys.executable)} -I -S -c {self.quote(_DUMP)}"
        script = user.home / f"script.{self.suffix}"
        lines = [line for step in steps for line in (step, report)]
        script.write_text("\n".join(lines) + "\n")
        done = user.run(*under, tool(self.name), *self.options, script, env=env, timeout=120)
        assert done.stderr.strip() == warning
        states = [json.loads(line) for line in done.stdout.splitlines() if line]
        assert len(states) == len(steps)
        return [{k: v for k, v in state.items() if not _NOT_OURS.fullmatch(k)} for state in states]


SHELLS = [
    Shell("bash"),
    Shell("dash"),
    Shell("zsh", ("-f",)),
    Shell(
        "fish",
        ("--no-config",),
        suffix="fish",
        export="set -gx {} {}",
        source="source",
        strict="",
        conda_init="$CONDA_EXE shell.fish hook | source",
    ),
    Shell(
        "tcsh",
        ("-f",),
        suffix="csh",
        export="setenv {} {}",
        source="source",
        strict="",
        conda_init='set prompt = ""\nsource "$CONDA_EXE:h:h/etc/profile.d/conda.csh"',
    ),
    Shell(
        "pwsh",
        ("-NoProfile", "-NonInteractive", "-File"),
        suffix="ps1",
        export="$env:{} = {}",
        call="& ",
        strict="Set-StrictMode -Version Latest; $ErrorActionPreference = 'Stop'",
        conda_init="& $env:CONDA_EXE shell.powershell hook | Out-String | Invoke-Expression",
    ),
]
