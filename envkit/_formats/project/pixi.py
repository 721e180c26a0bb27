"""pixi's manifest: `pixi.toml`, or the same tables under `[tool.pixi]` in `pyproject.toml`."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from envkit._base.versions import parse_version
from envkit._formats.project.conda_spec import parse_conda_spec
from envkit._formats.project.draft import Draft
from envkit._formats.project.environment import SELECTOR_SYSTEMS
from envkit._formats.project.pip_spec import parse_marker
from envkit._formats.project.pyproject import poetry_entry, with_source
from envkit._formats.project.toml_file import TomlFile
from envkit._model.package_names import framework_of
from envkit._model.platforms import platforms
from envkit._model.project import Entry, ProjectSetting

_Table = dict[str, Any]
_FOR_GPU = re.compile(r"(?i)(?<!no-)(?<!no)(gpu|cuda|cu\d)")


def best_environment(names: Collection[str]) -> str:
    """Return the one for the GPU, or else the default, with the shortest name among equals."""
    return min(
        names, key=lambda name: (not _FOR_GPU.search(name), name != "default", len(name), name)
    )


def platform_test(platform: str, *, is_negated: bool = False) -> str:
    """Return the marker for one of conda's platforms."""
    operator, joint = ("!=", " or ") if is_negated else ("==", " and ")
    values = platforms()[platform].markers
    keys = ("sys_platform", "platform_machine")
    return f"({joint.join(f'{key} {operator} {values[key]!r}' for key in keys)})"


class PixiReader:
    def __init__(self, file: TomlFile, draft: Draft) -> None:
        self._file, self._draft = file, draft

    def read(self, top: _Table | None = None) -> None:
        """`top` is the table that holds pixi's tables, if they are not at the top of the file."""
        top = top or self._file.document
        about = self._file.inside(top, "workspace", dict) or self._file.inside(top, "project", dict)
        self._draft.name = self._draft.name or self._file.inside(about, "name", str)
        self._add_channels(about)
        features = {"default": top} | self._tables(top, "feature")
        environments = {"default": ["default"]} | {
            name: self._features_of(name, value)
            for name, value in self._file.inside(top, "environments", dict).items()
        }

        def entries(environment: str) -> list[Entry]:
            tables = (features.get(name, {}) for name in environments[environment])
            return [entry for table in tables for entry in self._entries(table)]

        with_framework = [name for name in environments if any(map(framework_of, entries(name)))]
        chosen = best_environment(with_framework or environments)
        self._draft.add_all(entries(chosen))
        for name in environments[chosen]:
            self._add_settings(features.get(name, {}), is_feature=name != "default")
        if others := sorted(features.keys() - environments[chosen]):
            self._draft.note(
                f"pixi's environment `{chosen}` is followed, so these features are not "
                f"installed: {', '.join(others)}.",
                "To have a package of theirs, name it on the command line.",
            )

    def _tables(self, parent: _Table, key: str) -> dict[str, _Table]:
        tables = self._file.inside(parent, key, dict)
        return {name: self._file.expect(name, table, dict) for name, table in tables.items()}

    def _features_of(self, name: str, value: object) -> list[str]:
        table = value if isinstance(value, dict) else {"features": value}
        listed = self._file.expect(name, table.get("features", []), list)
        return [*(() if table.get("no-default-feature") else ["default"]), *map(str, listed)]

    def _entries(self, feature: _Table) -> Iterator[Entry]:
        """A target's version of a package takes the place of the general one on that target."""
        general = {(entry.source, entry.name): entry for entry in self._dependencies(feature)}
        for target, table in self._tables(feature, "target").items():
            if target in platforms():
                test, others = platform_test(target), platform_test(target, is_negated=True)
            elif target in SELECTOR_SYSTEMS:
                test, others = (
                    f"sys_platform {word} {SELECTOR_SYSTEMS[target]!r}" for word in ("in", "not in")
                )
            else:  # envkit builds for no such platform
                continue
            for entry in self._dependencies(table):
                if replaced := general.get((entry.source, entry.name)):
                    general[entry.source, entry.name] = _only_where(replaced, others)
                yield _only_where(entry, test)
        yield from general.values()

    def _dependencies(self, table: _Table) -> Iterator[Entry]:
        for key in ("dependencies", "host-dependencies", "build-dependencies", "pypi-dependencies"):
            for name, value in self._file.inside(table, key, dict).items():
                spec = value if isinstance(value, dict) else {"version": value}
                for field in spec.keys() - {"extras", "editable"}:
                    self._file.expect(name, spec[field], str)
                place = self._file.key_place(name)
                if key == "pypi-dependencies":
                    self._file.expect(name, spec.get("extras", []), list)
                    spec = spec | {"markers": spec.get("env-markers")}
                    yield with_source(poetry_entry(name, spec, place), spec)
                elif "url" in spec:
                    yield parse_conda_spec(spec["url"], place)
                elif spec.keys() & {"path", "git"}:  # only pixi can build a conda package
                    self._draft.settings.append(ProjectSetting("unusable", name, place))
                else:
                    text = f"{name} {spec.get('version', '*')} {spec.get('build', '')}"
                    yield replace(parse_conda_spec(text, place), channel=spec.get("channel", ""))

    def _add_channels(self, table: _Table) -> None:
        for channel in self._file.inside(table, "channels", list):
            name = str(channel.get("channel", "") if isinstance(channel, dict) else channel)
            self._draft.settings.append(ProjectSetting("channel", name, self._file.place(name)))

    def _add_settings(self, feature: _Table, *, is_feature: bool) -> None:
        if is_feature:
            self._add_channels(feature)
        system = self._file.inside(feature, "system-requirements", dict)
        options = self._file.inside(feature, "pypi-options", dict)
        # A major alone is only the least that the driver must support.
        if "." in (cuda := str(system.get("cuda", ""))).removesuffix(".0"):
            self._draft.suggest(self._file.key_place("cuda"), cuda=parse_version(cuda))
        wheels = self._file.inside(feature, "pypi-dependencies", dict)
        indexes = [spec.get("index") for spec in wheels.values() if isinstance(spec, dict)]
        indexes.append(options.get("index-url"))
        indexes += self._file.inside(options, "extra-index-urls", list)
        for url in map(str, filter(None, indexes)):
            self._draft.settings.append(ProjectSetting("index", url, self._file.place(url)))


def _only_where(entry: Entry, test: str) -> Entry:
    both = f"({entry.marker}) and {test}" if entry.marker else test
    return replace(entry, marker=parse_marker(both, entry.place))
