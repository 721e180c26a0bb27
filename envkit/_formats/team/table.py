"""Reading and editing the project file. A fault is reported with its line."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomlkit
from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.remedies import Repair
from envkit._formats.project.conda_spec import parse_conda_spec
from envkit._formats.project.draft import place_at
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.project.toml_file import TomlFile
from envkit._formats.team.find import OWN_FILE
from envkit._model.catalog import bundled_catalog
from envkit._model.platforms import DEFAULT_PLATFORM, has_cuda, platforms
from envkit._model.project import Entry, Location, Optionals, quoted
from envkit._model.team import MACHINE_NAME, MachineEntry, ProjectTable

_T = TypeVar("_T")
MAX_MACHINES = 100
_KEYS = ("python", "conda", "as-of", "test", "compilers", "groups", "extras", "machines", "repairs")
_REPAIR_SOURCES = ("pip", "conda", "python", "framework")
_KINDS: dict[type, str] = {
    dict: "a table",
    list: "an array",
    str: "a string, in quotes",
    bool: "true or false",
}
_NO_SOURCES = (
    "A file never chooses where packages come from. Set a mirror in .condarc or pip.conf, or name "
    "a channel with `--channel`."
)


def read_table(path: Path, text: str) -> ProjectTable:
    file = TomlFile(path, text)
    values = file.document if path.name == OWN_FILE else file.at("tool.envkit", dict)
    start = re.search(r"(?m)^[^#\n]*\btool\W+envkit", text) if path.name != OWN_FILE else None
    table = _Table(path, text, values, start.start() if start else 0)
    table.require_keys(_KEYS)
    groups = table.texts("groups") if "groups" in values else None
    return ProjectTable(
        python=table.version("python", "3.11"),
        conda=tuple(_conda_entry(spec, table.place_of(spec)) for spec in table.texts("conda")),
        as_of=_date(table),
        test=table.get("test", str) or None,
        compilers=bool(table.get("compilers", bool)),
        optionals=Optionals(extras=table.texts("extras"), groups=groups),
        machines=_machines(table.inner("machines")),
        repairs=tuple(_repairs(table)),
    )


class _Table:
    """A table's values, and the offset from which their keys are looked for in the text."""

    def __init__(self, path: Path, text: str, values: Mapping[str, Any], start: int) -> None:
        self._path, self._text, self.values, self._start = path, text, values, start

    def require_keys(self, known: Collection[str]) -> None:
        for key in (key for key in self.values if key not in known):
            nearest = difflib.get_close_matches(key.lower(), known, 1, 0.5)
            advice = f"The nearest is `{nearest[0]}`." if nearest else ""
            if re.search("channel|index|mirror|sources?$", key):
                advice = _NO_SOURCES
            raise self.place(key).error(
                f"envkit has no key {quoted(key)}", advice or f"The keys are: {', '.join(known)}."
            )

    def get(self, key: str, kind: type[_T]) -> _T | None:
        value = self.values.get(key)
        if value is None or isinstance(value, kind):
            return value
        raise self.place(key).error(f"{quoted(key)} needs {_KINDS[kind]}")

    def texts(self, key: str) -> tuple[str, ...]:
        items = self.get(key, list) or ()
        if not all(isinstance(item, str) for item in items):
            raise self.place(key).error(f"{quoted(key)} needs an array of strings")
        return tuple(items)

    def version(self, key: str, example: str) -> Version | None:
        text = self.get(key, str)
        if text is not None and not re.fullmatch(r"\d{1,2}(\.\d{1,3}){1,2}", text, re.ASCII):
            raise self.place(key).error(
                f"{quoted(text)} is not a version", f'Write it as in `{key} = "{example}"`.'
            )
        return Version(text) if text else None

    def inner(self, key: str) -> "_Table":
        return self.from_offset(self.get(key, dict) or {}, self.offset(key))

    def from_offset(self, values: Mapping[str, Any], start: int) -> "_Table":
        return _Table(self._path, self._text, values, start)

    def offset(self, key: str) -> int:
        return self._find(rf"""(?<![\w-])["']?{re.escape(key)}["']?[ \t]*[=.\]]""")

    def place(self, key: str) -> Location:
        return place_at(self._path, self._text, self.offset(key))

    def place_of(self, text: str) -> Location:
        return place_at(self._path, self._text, self._find(rf"""["']{re.escape(text)}["']"""))

    def _find(self, pattern: str) -> int:
        for found in re.compile(pattern).finditer(self._text, self._start):
            line = self._text[self._text.rfind("\n", 0, found.start()) + 1 : found.start()]
            if "#" not in line:
                return found.start()
        return self._start


def _date(table: _Table) -> date | None:
    value = table.values.get("as-of")
    if value is None or isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise table.place("as-of").error(
            "this is not a date", "Write it as in `as-of = 2024-06-01`."
        ) from None


def _conda_entry(spec: str, place: Location) -> Entry:
    entry = parse_conda_spec(spec, place)
    if entry.channel not in ("", "conda-forge"):
        raise place.error(f"{quoted(spec)} names a channel", _NO_SOURCES)
    return entry


def _machines(table: _Table) -> dict[str, MachineEntry]:
    machines: dict[str, MachineEntry] = {}
    for name in table.values:
        if not re.fullmatch(MACHINE_NAME, name):
            raise table.place(name).error(
                f"{quoted(name)} cannot be a machine's name", "Use letters, digits, `-` and `_`."
            )
        if len(machines) == MAX_MACHINES:
            raise table.place(name).error(
                f"there are more machines than the limit of {MAX_MACHINES}",
                "One entry serves every machine that can run its packages.",
            )
        machines[name] = _machine(table.inner(name))
    return machines


def _machine(table: _Table) -> MachineEntry:
    table.require_keys(MachineEntry.__struct_fields__)
    gpu, glibc = table.values.get("gpu"), table.version("glibc", "2.17")
    entry = MachineEntry(
        platform=table.get("platform", str) or DEFAULT_PLATFORM,
        gpu=table.texts("gpu")
        if isinstance(gpu, list)
        else (*filter(None, [table.get("gpu", str)]),),
        driver=table.get("driver", str),
        glibc=str(glibc) if glibc else None,
    )
    if entry.platform not in platforms():
        raise table.place("platform").error(
            f"envkit does not know the platform {quoted(entry.platform)}",
            f"It knows {', '.join(platforms())}.",
        )
    if entry.gpu and not has_cuda(entry.platform):
        raise table.place("gpu").error(
            f"{entry.platform} has no NVIDIA GPU",
            "Leave out `gpu`. The machine gets Apple's wherever the framework can use it.",
        )
    if entry.driver and not entry.gpu:
        raise table.place("driver").error(
            "this machine has a driver and no GPU", 'Name its card, or write `gpu = "any"`.'
        )
    try:
        entry.machine  # noqa: B018
    except UsageError as error:
        place = table.place("driver" if "driver version" in error.message else "gpu")
        advice = re.sub(r"`--gpu (\S+)`", r'`gpu = "\1"`', error.next_step)
        raise place.error(error.message.rstrip("."), advice) from error
    return entry


def _repairs(table: _Table) -> Iterable[Repair]:
    start = table.offset("repairs")
    for values in table.get("repairs", list) or ():
        if not isinstance(values, dict):
            raise table.place("repairs").error("'repairs' needs an array of tables")
        repair = table.from_offset(values, start)
        repair.require_keys((*_REPAIR_SOURCES, "reason", "code", "written"))
        sources = [source for source in _REPAIR_SOURCES if source in values]
        if len(sources) != 1:
            raise repair.place(next(iter(values), "repairs")).error(
                f"a repair needs exactly one of {', '.join(_REPAIR_SOURCES)}"
            )
        fields = {
            "source": sources[0],
            "requirement": _requirement(repair, sources[0]),
            "message": repair.get("reason", str) or "The project file asks for it.",
            "code": repair.get("code", str) or "project-changed",
            "written": repair.get("written", str) or "",
        }
        yield msgspec.convert(fields, Repair)
        start = repair.offset(sources[0]) + 1


def _requirement(repair: _Table, source: str) -> str:
    text, place = repair.get(source, str) or "", repair.place(source)
    if source == "python":
        return str(repair.version(source, "3.11"))
    if source == "conda":
        return str(_conda_entry(text, place))
    entry = parse_pip_spec(text, place)
    is_release = entry.name in bundled_catalog().frameworks and entry.version
    if not entry.name or (source == "framework" and not is_release):
        raise place.error(f"{quoted(text)} is no requirement for a repair", "Delete that repair.")
    return str(entry)


def setting(path: Path, values: Mapping[str, Any]) -> Callable[[str], str]:
    """Return the edit that sets these keys, and makes the table if there is none."""
    return _editing(path, lambda table: table.update(values))


def listing(
    path: Path, key: str, added: Iterable[str] = (), drops: Callable[[str], bool] = lambda _: False
) -> Callable[[str], str]:
    """Return the edit that takes items out of an array, and adds others."""

    def edit(table: Any) -> None:
        items = table.setdefault(key, tomlkit.array())
        for item in [*filter(drops, items)]:
            items.remove(item)
        items.extend(item for item in dict.fromkeys(added) if item not in items)

    return _editing(path, edit)


def adding_machines(path: Path, machines: Mapping[str, MachineEntry]) -> Callable[[str], str]:
    def edit(table: Any) -> None:
        listed = table.setdefault("machines", tomlkit.table())
        for name, entry in machines.items():
            fields = msgspec.to_builtins(entry)
            if len(entry.gpu) == 1:
                fields["gpu"] = entry.gpu[0]
            listed[name] = inline_table(fields)

    return _editing(path, edit)


def changing_repairs(
    path: Path, dropped: Collection[int], added: Iterable[Repair] = ()
) -> Callable[[str], str]:
    """Return the edit that takes out the repairs at these positions, and adds others."""

    def edit(table: Any) -> None:
        is_inline = isinstance(table, tomlkit.items.InlineTable)
        repairs = table.setdefault("repairs", tomlkit.array() if is_inline else tomlkit.aot())
        for position in sorted(dropped, reverse=True):
            del repairs[position]
        for repair in added:
            fields = {
                repair.source: repair.requirement,
                "written": repair.written,
                "code": repair.code,
                "reason": repair.message,
            }
            repairs.append({key: value for key, value in fields.items() if value})

    return _editing(path, edit)


def inline_table(values: Mapping[str, Any]) -> Any:
    """Return a table on one line, spaced as people write it."""
    pairs = (f"{key} = {tomlkit.item(value).as_string()}" for key, value in values.items())
    return tomlkit.value(f"{{ {', '.join(pairs)} }}")


def _editing(path: Path, edit: Callable[[Any], object]) -> Callable[[str], str]:
    def edited(text: str) -> str:
        document: Any = tomlkit.parse(text)
        if path.name != OWN_FILE and "envkit" not in document.get("tool", {}):
            # At the end, and not among the other tools' tables.
            document = tomlkit.parse(f"{text.rstrip()}\n\n[tool.envkit]\n".lstrip())
        edit(document if path.name == OWN_FILE else document["tool"]["envkit"])
        return tomlkit.dumps(document)

    return edited
