"""conda's `environment.yml`, written by hand or exported."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from packaging.markers import Marker
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from envkit._base.yaml import compose_yaml
from envkit._formats.project.conda_spec import parse_conda_spec
from envkit._formats.project.draft import Draft
from envkit._formats.project.requirements import RequirementsReader
from envkit._model.project import Location, ProjectSetting, quoted

# micromamba's `sel(win): name`, and conda-lock's `name  # [win]`.
_SELECTOR = re.compile(r"(?:^sel\(|#\s*\[)(not )?(linux|osx|win|unix)(?:64)?[)\]]\s*$")
_SYSTEMS = {"linux": "linux", "osx": "darwin", "win": "win32", "unix": "linux darwin"}


class EnvironmentReader:
    def __init__(self, path: Path, text: str, draft: Draft) -> None:
        self._path, self._text, self._draft = path, text, draft
        self._lines = dict(enumerate(text.split("\n"), 1))
        self._pip = RequirementsReader(draft, (path,))

    def read(self) -> None:
        root = compose_yaml(self._path, self._text)
        # This is a list because a key may come twice, each time with its own packages.
        sections = list(self._pairs(root)) if isinstance(root, MappingNode) else []
        if "dependencies" not in dict(sections):
            raise Location(self._path, 1).error(
                "there is no `dependencies:` list", "Check that it is a conda environment file."
            )
        for key, value in sections:
            if key == "name":
                self._draft.name = self._scalar(value)
            elif key == "channels":
                self._add_settings("channel", self._items(key, value))
            elif key == "variables" and isinstance(value, MappingNode):
                self._add_settings("variable", [name for name, _ in value.value])
            elif key == "dependencies":
                for item in self._items(key, value):
                    self._dependency(item)
            elif key == "pip":  # it is indented too little, but its meaning is plain
                self._pip_section(value)

    def _add_settings(self, kind: Literal["channel", "variable"], nodes: list[Node]) -> None:
        for node in nodes:
            self._draft.settings.append(ProjectSetting(kind, self._scalar(node), self._place(node)))

    def _dependency(self, item: Node) -> None:
        if not isinstance(item, MappingNode):
            self._conda_package(item, self._lines.get(self._place(item).line, "")[-200:])
            return
        for key, value in self._pairs(item):
            if key == "pip":
                self._pip_section(value)
            elif _SELECTOR.match(key):
                self._conda_package(value, key)
            else:
                raise self._place(item).error(
                    f"{quoted(key)} has a colon after it, and only `pip:` may",
                    "Write a package as `- name=1.2`.",
                )

    def _conda_package(self, item: Node, context: str) -> None:
        if spec := self._scalar(item):
            entry = parse_conda_spec(spec, self._place(item))
            if selector := _SELECTOR.search(context):
                test = f"sys_platform {selector[1] or ''}in '{_SYSTEMS[selector[2]]}'"
                entry = replace(entry, marker=Marker(test))
            self._draft.add(entry)

    def _pip_section(self, section: Node) -> None:
        """Read the items as the lines of one requirements file, which is what conda makes."""
        self._pip.read_lines(
            (self._place(item).line, line)
            for item in self._items("pip", section)
            for line in self._scalar(item).split("\n")
        )

    def _pairs(self, mapping: MappingNode) -> Iterator[tuple[str, Node]]:
        return ((self._scalar(key).lower(), value) for key, value in mapping.value)

    def _items(self, key: str, node: Node) -> list[Node]:
        if isinstance(node, SequenceNode):
            return list(node.value)
        if str(node.tag).endswith(":null"):
            return []
        raise self._place(node).error(
            f"`{key}:` is not followed by a list", "Start each of its lines with `- `."
        )

    def _scalar(self, node: Node) -> str:
        if not isinstance(node, ScalarNode):
            raise self._place(node).error(
                "a single value belongs here, not a list or a mapping", "Check the indentation."
            )
        return "" if str(node.tag).endswith(":null") else str(node.value).strip()

    def _place(self, node: Node) -> Location:
        return Location(self._path, node.start_mark.line + 1)
