"""A project's imports, and its use of the frameworks, read from all of its Python files."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._base.text import read_text, text_or_empty
from envkit._formats.project.own_modules import OwnModules, Place
from envkit._formats.project.python_file import Imported, read_python
from envkit._formats.source_tree import read_source_tree
from envkit._model.graph import closure
from envkit._model.project import Import, Location, ProjectCode

_NOT_TO_IMPORT = {"__future__", "__main__", "antigravity", "this"}
_RUNS_SCRIPT = re.compile(
    r"\b(?:python[\d.]*|torchrun|deepspeed|accelerate launch|streamlit run)"
    r"(?:[ \t]+-[\w-]+(?:=\S+|[ \t]+\d+)?){0,9}?[ \t]+(?:\./|-m[ \t]+)?(\w[\w./-]*)"
)
_COLAB = re.compile(r"google\.colab\b")


def read_code(root: Path, members: Sequence[Path] = ()) -> ProjectCode:
    """Read a project's own Python files, and any other that they import. None of them is run."""
    commands = [module for top in (root, *members) for module in read_source_tree(top).commands]
    readmes = (text_or_empty(path) for path in sorted(root.glob("[Rr][Ee][Aa][Dd][Mm][Ee].[mr]*")))
    documented = [script for text in readmes for script in _RUNS_SCRIPT.findall(text)]
    return _CodeReader(OwnModules(root, members)).read(commands, documented)


class _CodeReader:
    """Reads one file at a time, and keeps only what it imports and uses."""

    def __init__(self, modules: OwnModules) -> None:
        self._modules = modules
        self._paths: dict[Place, Path] = {}  # of the files that have been read, or are waiting
        self._waiting: deque[Place] = deque()
        self._foreign: dict[Path, list[Import]] = defaultdict(list)
        self._dependencies: dict[Path, frozenset[Path]] = {}
        self._uses: dict[str, list[Location]] = defaultdict(list)
        self._named: set[Place] = set()  # the entry points that are not at the top
        self._entry_points: list[Path] = []
        self._script_imports: dict[Place, Iterable[Imported]] = {}
        self._cython: dict[Path, Location] = {}
        self._keras_backend: str | None = None
        self._outlined: list[Path] = []
        self._unreadable = [*modules.unreadable]

    def read(self, commands: Iterable[str], documented: Iterable[str]) -> ProjectCode:
        """The project declares the modules of `commands`, and its README runs `documented`."""
        scripts = [*filter(None, map(self._modules.script, documented))]
        self._named = {*scripts[:1], *filter(None, map(self._modules.script, commands))}
        for place in (*self._modules.main_files, *sorted(self._named), *scripts):
            self._wait_for(place)
        self._read_waiting()
        # In a file that others import, that block is usually a forgotten trial of the module.
        imported = {file for files in self._dependencies.values() for file in files}
        for place, imports in [*self._script_imports.items()]:
            if self._paths[place] not in imported:
                self._follow(place, imports)
        self._read_waiting()

        central = closure(self._entry_points, self._dependencies)
        reached = closure([*central, *map(self._paths.__getitem__, scripts)], self._dependencies)
        files = [
            file
            for place, file in self._paths.items()
            if file in reached or not self._modules.is_in_another_project(place)
        ]
        return ProjectCode(
            imports=tuple(statement for file in files for statement in self._foreign.get(file, ())),
            central=frozenset(central),
            documented=frozenset(reached),
            uses={name: tuple(places) for name, places in self._uses.items()},
            cython=self._cython,
            keras_backend=self._keras_backend,
            dependencies=self._dependencies,
            unparsed=tuple(self._outlined),
            unreadable=tuple(self._unreadable),
        )

    def _wait_for(self, place: Place) -> Path:
        if place not in self._paths:
            self._paths[place] = self._modules.root.joinpath(*place)
            self._waiting.append(place)
        return self._paths[place]

    def _read_waiting(self) -> None:
        while self._waiting:
            place = self._waiting.popleft()
            try:
                if os.path.isfile(self._paths[place]):  # opening a pipe would wait for ever
                    self._read_file(place)
            except UsageError:
                self._unreadable.append(self._paths[place])

    def _read_file(self, place: Place) -> None:
        file = self._paths[place]
        source = read_python(read_text(file))
        packages = map(self._wait_for, self._modules.packages_above(place))
        self._dependencies[file] = frozenset(packages)
        self._follow(place, source.imports)
        for name, line in source.uses.items():
            self._uses[name].append(Location(file, line))
        self._keras_backend = self._keras_backend or source.keras_backend
        if source.is_outlined:
            self._outlined.append(file)
        # A file for Colab or for Python 2 runs in no environment that envkit builds.
        is_for_colab = any(_COLAB.match(f"{module}.{name}") for module, name, *_ in source.imports)
        is_entry_point = place in self._named or self._modules.is_entry_point(place)
        if is_entry_point and not (is_for_colab or source.is_python_2):
            self._entry_points.append(file)
            self._script_imports[place] = source.script_imports

    def _follow(self, place: Place, imports: Iterable[Imported]) -> None:
        """Sort a file's imports into the project's own, which are read in turn, and the others."""
        file = self._paths[place]
        own = {*self._dependencies[file]}
        for module, name, level, line in imports:
            parts = tuple(filter(None, (*module.split("."), name)))
            if (found := self._modules.find(place, parts, level)) is not None:
                own.update(map(self._wait_for, found))
                if source := self._modules.cython_source(place, parts, level):
                    self._cython.setdefault(source, Location(file, line))
            elif (found := self._modules.find_off_the_path(parts)) is not None:
                for candidate in found:  # whether this file needs them to start is not certain
                    self._wait_for(candidate)
            elif module not in _NOT_TO_IMPORT:
                statement = Import(module=module, name=name, place=Location(file, line))
                self._foreign[file].append(statement)
        self._dependencies[file] = frozenset(own - {file})
