"""What a notebook installs, which Python it ran on, and when."""

import ast
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from envkit._base.errors import UsageError
from envkit._base.versions import parse_version
from envkit._formats.project.commands import add_mention, read_commands
from envkit._formats.project.draft import Draft
from envkit._formats.project.notebook.cells import Notebook, read_cells
from envkit._formats.project.notebook.magics import CellParts, take_apart
from envkit._formats.project.notebook.printed import printed_versions
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.project.records import last_run
from envkit._formats.project.requirements import RequirementsReader
from envkit._formats.project.shell_text import shell_lines
from envkit._formats.setup_files import parse_python
from envkit._model.modules import known_modules
from envkit._model.project import Entry, Location, NotebookCode
from envkit._model.pythons import replaced_on
from envkit._model.spec import Cutoff

_FETCHES_CODE = re.compile(r"\bgit +clone\b|\b(wget|curl|cp)\b.*\.py\b|\bsys\.path\.")
_INCLUDE = re.compile(r"(?:-[Uq]*r|--requirement|--file)[ =]?(.+)")
_COLAB_TENSORFLOW = re.compile(r"%tensorflow_version +([12])\b")


def read_notebook(path: Path, draft: Draft) -> Draft:
    """Read a notebook into a draft, and return another with the versions that it printed."""
    draft.files.append(path)
    notebook = read_cells(path)
    _read_kernel(path, notebook, draft)
    draft.last_run = last_run(notebook.last_run, f"the day on which {path.name} last ran")
    cells = [take_apart("".join(cell.source)) for cell in notebook.cells]
    written = {name: text for cell in cells for name, text in cell.files.items()}
    for number, cell in enumerate(cells, 1):
        for line, place in shell_lines(path, cell.shell):
            _read_line(line, replace(place, cell=number), written, draft)
    lengths = (cell.python.count("\n") + 1 for cell in cells)
    draft.notebook = NotebookCode(
        path=path,
        text="\n".join(cell.python for cell in cells),
        starts=(*itertools.accumulate(lengths, initial=1),)[:-1],
        is_python_2=any(
            (found.kind, found.text) == ("python", "2.7") for found in draft.settings[:1]
        ),
        written=frozenset(Path(name).stem for name in written if name.endswith(".py")),
        fetches_code=any(_FETCHES_CODE.search(cell.shell + cell.python) for cell in cells),
    )
    draft.trust_as("notebook")
    printed = Draft(files=[path])
    for entry in _printed(path, notebook, cells, draft.entries):
        printed.add(replace(entry, origin="output", is_constraint=True))
    return printed


def _read_kernel(path: Path, notebook: Notebook, draft: Draft) -> None:
    language = notebook.about.get("language", "python")
    if not re.match("(?i)i?python", language):
        raise UsageError(
            f"{path} is a notebook for {language[:40]!r}, and not for Python.",
            "Name a Python notebook, or a file that lists the project's packages.",
        )
    python = parse_version(notebook.about.get("version"))
    if not python and notebook.about.get("kernel") == "python2":
        python = Version("2.7")
    if python and python.release[1:]:
        draft.suggest(Location(path, 0), python=python)
        if day := replaced_on(python):
            draft.suggested_time = Cutoff(day, f"the time of its kernel's Python {python}")


def _read_line(line: str, place: Location, written: dict[str, str], draft: Draft) -> None:
    """Read a command, and any list of the project's own that it installs."""
    if major := _COLAB_TENSORFLOW.match(line):
        add_mention(parse_pip_spec(f"tensorflow=={major[1]}.*", place), draft)
    known = len(draft.settings)
    read_commands(line, place, draft, "notebook")
    for setting in draft.settings[known:]:
        if not (setting.kind == "unusable" and (include := _INCLUDE.fullmatch(setting.text))):
            continue
        reader, name = RequirementsReader(draft, (place.path,)), include[1]
        if name in written:
            for requirement in re.sub("#.*", "", written[name]).split("\n"):
                reader.read_line(requirement, place)
            draft.settings.remove(setting)
        elif "/" not in name and draft.has(place.path.parent / name):
            reader.include(name, place)


def _printed(
    path: Path, notebook: Notebook, cells: list[CellParts], installed: list[Entry]
) -> list[Entry]:
    """Return the last version that was printed of each package that it installs or imports."""
    packages = {entry.key: entry.key for entry in installed}
    importing = (cell.python for cell in cells if "import" in cell.python)
    for module, alias in itertools.chain(*map(_imports, importing)):
        if providers := known_modules().providers_of(module):
            names = (providers[0], module, alias or module)
            packages |= dict.fromkeys(map(canonicalize_name, names), providers[0])
    found: dict[str, Entry] = {}
    for number, cell in enumerate(notebook.cells, 1):
        for package, limit in printed_versions("".join(cell.source), cell.printed, packages):
            if limit.startswith("==") or package not in found:
                found[package] = parse_pip_spec(package + limit, Location(path, 0, number))
    return [*found.values()]


def _imports(python: str) -> Iterator[tuple[str, str | None]]:
    """Yield each top-level module, with any other name that is given to the whole of it."""
    for node in ast.walk(parse_python(python) or ast.Module([], [])):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top, _, inner = alias.name.partition(".")
                yield top, None if inner else alias.asname
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0], None
