"""A miniature mirror with releases to move between, and a user who changes an environment."""

import json
import shutil

from support.packages import Channel, Index
from support.user import conda_versions


def publish_changes(stacks, root):
    """Add to a copy of the stacks' mirror. Further conda packages are in the channel `extra`."""
    shutil.copytree(stacks, root, symlinks=True)
    index = Index(root / "simple")
    index.add(
        "tensorflow", "2.10.1", requires=["numpy>=1.20", "protobuf<3.20", "keras<2.11,>=2.10"]
    )
    index.add("keras", "2.10.0")
    index.add("tf-keras", "2.18.0")
    index.add("laggard", "1.0", tag="cp39-cp39-manylinux1_x86_64")
    index.add("plots", "1.0", requires=["pandas<2", "colours"])
    index.add("plots", "2.0", requires=["pandas>=2", "colours"])
    for version in ("1.0", "2.0"):
        index.add("colours", version)
        index.add("tiny", version, {"tiny/__init__.py": b"", f"tiny/v{version[0]}.py": b""})
    index.add("faulty", "1.0", {"faulty/__init__.py": b"raise ImportError('no such thing')"})
    for name in ("left", "right"):
        index.add(name, "1.0", {"shared/__init__.py": b"", f"shared/{name}.py": b""})
    script = {"tool/__init__.py": b"def main(): print('tool ran')"}
    script["tool-1.0.dist-info/entry_points.txt"] = b"[console_scripts]\ntool = tool:main\n"
    index.add("tool", "1.0", script)

    channel = Channel(root / "extra")
    channel.add("codec", "1", {"lib/codec.txt": b"1"})
    channel.add("pure", "1", {"site-packages/pure.py": b""}, ["python"], subdir="noarch")
    # PyPI's `tiny` too, and a program that has only its name in common with PyPI's `colours`.
    files = {
        "tiny/__init__.py": b"",
        "tiny/from_conda.py": b"",
        "tiny-2.0.dist-info/METADATA": b"Metadata-Version: 2.1\nName: tiny\nVersion: 2.0\n",
    }
    files["tiny-2.0.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files).encode()
    files = {f"lib/python3.10/site-packages/{name}": text for name, text in files.items()}
    channel.add("tiny", "2.0", files, ["python"])
    channel.add("colours", "7")
    # Like gdk-pixbuf's, its script needs another package to be in place.
    script = b'cp "$PREFIX/lib/codec.txt" "$PREFIX/share/player/found.txt"\n'
    files = {"bin/.player-post-link.sh": script, "share/player/README": b""}
    channel.add("player", "1", files, ["codec"])


class Owner:
    """A user, and one environment of theirs."""

    def __init__(self, user, prefix):
        self.user, self.prefix = user, prefix

    def envkit(self, command, *arguments, **options):
        return self.user.envkit(command, "-p", self.prefix, *arguments, **options)

    def result(self, command, *arguments, **options):
        return json.loads(self.envkit(command, "--json", *arguments, **options).stdout)

    def change(self, command, *arguments, **options):
        """Make a change, and return each package's versions before and after it."""
        packages = self.result(command, "-y", *arguments, **options)["packages"]
        return {each["name"]: (each["before"], each["after"]) for each in packages}

    def refusal(self, command, *arguments, status=1):
        return self.envkit(command, "-y", *arguments, status=status).stderr

    def pip(self, *arguments):
        return self.user.run(self.prefix / "bin/python", "-m", "pip", *arguments)

    def codes(self):
        found = self.result("doctor", "--gpu=8.6", "--driver=535", status=None)["findings"]
        return {each["code"]: each for each in found}

    @property
    def versions(self):
        return conda_versions(self.prefix) | self.user.pip_versions(self.prefix)

    @property
    def pins(self):
        return (self.prefix / "etc/envkit/environment.yml").read_text()

    @property
    def requested(self):
        stored = json.loads((self.prefix / "etc/envkit/request.json").read_text())
        return stored["conda"] + stored["pip"]
