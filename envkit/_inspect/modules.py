"""The module that an installed package is imported by, which its name need not tell."""

import difflib
import re

from envkit._base.text import text_or_empty
from envkit._inspect.environment import InstalledPackage

_MODULE_FILE = re.compile(r"((?:[A-Za-z]\w*/)*[A-Za-z]\w*)(/__init__)?(\.py|(\.[\w-]+)?\.(so|pyd))")
_LIBRARY = re.compile(r"(^|/)lib[\w-]*\.so$")  # which is named like an extension module
# Wheels often install these by accident, and they were not written to be imported.
_STRAYS = re.compile(
    r"tests?|testing|docs?|examples?|samples?|benchmarks?|scripts?|setup|conftest|bin"
)


def main_module(package: InstalledPackage) -> str | None:
    """Return the public module whose name is nearest to the package's, if it has any."""
    if files := package.listed_files:
        modules = _outermost_modules(files)
    else:  # as for many of conda's
        modules = text_or_empty(package.metadata / "top_level.txt").replace("/", ".").split()
    name = package.name.replace("-", "_")
    public = [
        module
        for module in modules
        if module == name or not (module.startswith("_") or _STRAYS.fullmatch(module.split(".")[0]))
    ]

    def likeness(module: str) -> float:
        return difflib.SequenceMatcher(None, name, module.lower().replace(".", "_")).ratio()

    return max(sorted(public), key=likeness, default=None)


def _outermost_modules(files: list[str]) -> list[str]:
    """Return the packages and modules among some files that no other of them holds.

    A folder without `__init__.py` is only a namespace, so it is `google.protobuf` that counts.
    """
    matches = (_MODULE_FILE.fullmatch(file) for file in files if not _LIBRARY.search(file))
    found = {match[1] for match in matches if match}
    depth = min((path.count("/") for path in found if not _STRAYS.fullmatch(path)), default=0)
    return [path.replace("/", ".") for path in found if path.count("/") == depth]
