"""A teammate: a user with a clone of a project, and real Git."""

import json

from support.projects import write_project
from support.user import conda_versions

MACHINES = """
[tool.envkit.machines]
cluster = { platform = "linux-64", gpu = "A100", driver = "535.104.05" }
desk = { platform = "linux-64", gpu = "RTX 4090", driver = "580.65.06" }
ci = { platform = "linux-64" }  # no GPU
"""


def pyproject(*requirements, settings='python = "3.10"', machines=MACHINES):
    listed = "".join(f'    "{requirement}",\n' for requirement in requirements)
    return (
        f'# Our model.\n[project]\nname = "model"\nversion = "1"\ndependencies = [\n{listed}]\n\n'
        f"[tool.envkit]\n{settings}\n{machines}"
    )


class Teammate:
    def __init__(self, user, folder="my project"):
        self.user, self.root = user, user.home / folder
        self.prefix = self.root / ".conda"

    def begin(self, files):
        write_project(self.root, files)
        self.git("init", "-q", "-b", "main")
        return self

    def clone(self, other):
        self.user.run("git", "clone", "-q", other.root, self.root)
        return self

    def git(self, *arguments, status=0):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        return self.user.run("git", *identity, *arguments, cwd=self.root, status=status).stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "A change")

    def envkit(self, *arguments, **options):
        return self.user.envkit(*arguments, **{"cwd": self.root} | options)

    def result(self, *arguments, **options):
        return json.loads(self.envkit(*arguments, "--json", **options).stdout)

    def python(self, code, **options):
        return self.envkit("run", "--", "python", "-c", code, **options).stdout.strip()

    def read(self, name):
        return (self.root / name).read_text()

    def replace(self, name, old, new):
        assert old in self.read(name)
        (self.root / name).write_text(self.read(name).replace(old, new))

    @property
    def files(self):
        return {path.name: path.read_bytes() for path in self.root.iterdir() if path.is_file()}

    @property
    def versions(self):
        return conda_versions(self.prefix) | self.user.pip_versions(self.prefix)


def locked_versions(result):
    """Each machine's packages in the JSON of a command, by name."""
    return {
        name: {package["name"]: package["version"] for package in machine["packages"]}
        for name, machine in result["machines"].items()
    }
