"""The tools for a source that does not build with today's, because packaging has moved on."""

import json
import re
from dataclasses import dataclass, field

from envkit._model.modules import known_modules
from envkit._model.package_names import framework_named
from envkit._model.packages import name_of

# The later is from before setuptools dropped its test command, and the earlier still runs 2to3.
_EARLIER_SETUPTOOLS = ("setuptools<70", "setuptools<58")
_UNBUILT = re.compile(r"Failed to (?:download and )?build\s+`([\w.-]+)(?:==|\s+@)")
_UNDECLARED = re.compile(r"No module named '(\w+)'")
_NOT_THE_TOOLS = re.compile(r"withheld:|error: command|CMake Error|cargo |\w<0(?![.\d])")


@dataclass
class BuildTools:
    """What each such source gets besides its own build requirements. No other build is affected."""

    _further: dict[str, dict[str, str]] = field(default_factory=dict)
    _hopeless: set[str] = field(default_factory=set)

    def adapt_to(self, output: str) -> bool:
        """Change the tools of the source that uv failed to build. Return whether that may help."""
        unbuilt = _UNBUILT.search(output)
        if not unbuilt or "setuptools" not in output or _NOT_THE_TOOLS.search(output):
            return False
        if (name := name_of(unbuilt[1])) in self._hopeless:
            return False
        tools = self._further.setdefault(name, {})
        if tool := _next_tool(output, tools):
            tools[name_of(tool)] = tool
            return True
        self._hopeless.add(name)
        del self._further[name]
        return False

    def gave_up(self, output: str) -> bool:
        """Return whether no tools helped the source that this output names."""
        unbuilt = _UNBUILT.search(output)
        return bool(unbuilt and name_of(unbuilt[1]) in self._hopeless)

    def to_toml(self) -> str:
        rows = (
            f"{json.dumps(name)} = {json.dumps([*tools.values()])}\n"
            for name, tools in self._further.items()
        )
        return f"[extra-build-dependencies]\n{''.join(rows)}" if self._further else ""


def _next_tool(output: str, tools: dict[str, str]) -> str | None:
    # A script from before isolated builds takes the environment's packages for granted.
    if undeclared := _UNDECLARED.search(output):
        module = undeclared[1]
        providers = ("pip",) if module == "pip" else known_modules().providers_of(module)
        provider = next(iter(providers), "")
        return None if provider in ("", *tools) or framework_named(provider) else provider
    if "cython" in output.lower() and tools.get("cython") != "cython<3":
        return "cython<3"
    ladder = (None, *_EARLIER_SETUPTOOLS, None)
    current = tools.get("setuptools")
    return ladder[ladder.index(current) + 1 if current in ladder else 1]


LEARNT = BuildTools()  # by this process, so that installing does not repeat what resolving found
