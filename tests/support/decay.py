"""A miniature mirror on which packages have drifted apart, as real ones do over the years."""

import json
import shutil

from support.packages import Channel, Index

HUB = {
    "1.0": "def fetch(url): pass",
    "2.0": "def fetch(url, token=None): pass\ndef cached(): pass",
    "2.1": "def fetch(url, token=None): pass\ndef cached(): pass\ndef listed(): pass",
    "3.0": "def fetch(url, *, token=None): pass",
    "4.0": "def fetch(url): pass\ndef snapshot(): pass",
    "5.0": "def fetch(url): pass\ndef snapshot(): pass",
}
# It serves `float` only through `__getattr__`, which later merely mentions it.
ARRAYS = {
    "1.0": "def __getattr__(name):\n    if name == 'float': return float\n    raise AttributeError",
    "2.0": "def __getattr__(name):\n    raise AttributeError('float is gone')",
    "3.0": "def __getattr__(name):\n    raise AttributeError('float is gone')",
}
OTHERS = [
    ("diffuse", "1.0", "from hub import cached", ["hub"]),
    ("caption", "1.0", "from hub import cached", ["hub"]),
    ("caption", "2.0", "from hub import fetch", ["hub"]),
    ("shell", "0.6", "from collections import Iterable", []),
    ("shell", "0.7", "from collections.abc import Iterable", []),
    ("shell", "0.8", "", []),
    ("forgetful", "1.0", "import helper_lib", ["helper-lib; extra == 'all'"]),
    ("helper-lib", "1.0", "", []),
    ("careless", "1.0", "import squatted", []),
    ("squatted", "1.0", "", []),
    ("reserved", "1.0", "def copy(async=False): pass", []),
    ("reserved", "1.1", "def copy(async=False): pass", []),
    ("reserved", "1.2", "def copy(non_blocking=False): pass", []),
    ("reserved", "1.3", "", []),
    ("fragile", "1.0", "import hub", ["hub"]),
    ("fragile", "2.0", "import hub; assert not hasattr(hub, 'snapshot')", ["hub"]),
]


def publish_decay(changes, root):
    shutil.copytree(changes, root, symlinks=True)
    index = Index(root / "simple")
    releases = [("hub", version, source, []) for version, source in HUB.items()]
    releases += [("arrays", version, source, []) for version, source in ARRAYS.items()]
    for name, version, source, requires in (*releases, *OTHERS):
        files = {f"{name.replace('-', '_')}/__init__.py": source.encode()}
        is_recent = (name, version) == ("caption", "2.0")
        index.add(name, version, files, requires, "2025-01-01" if is_recent else "2020-01-01")
    index.add("pyyaml", "6.0", {"yaml/__init__.py": b""})
    index.add("tqdm", "4.0")

    channel = Channel(root / "conda-forge")
    for path in channel.root.glob("*/repodata.json"):
        listed = json.loads(path.read_text())
        channel.records += [*listed["packages"].values(), *listed["packages.conda"].values()]
    channel.add("poppler", "1", {"share/poppler/installed": b""})
