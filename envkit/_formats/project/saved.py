"""The notebooks and saved models in a project's folder, and how much say each has."""

import itertools
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._base.progress import some_of
from envkit._formats.folders import walk
from envkit._formats.project.discover import RECORDS
from envkit._formats.project.draft import Draft
from envkit._formats.project.own_modules import SIDE_FOLDER
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.project.python_file import read_python
from envkit._formats.project.reading import Reading
from envkit._formats.project.records import read_keras_archive, read_model_config, states_a_version
from envkit._formats.source_tree import read_source_tree
from envkit._model.project import Location

_MODEL = re.compile(
    r"(adapter_)?config(_sentence_transformers)?\.json|(metadata|model.*|.*_model)\.json|.*\.keras"
)
_DEEPEST = 3  # as in wandb/run-1/files and runs/first/checkpoint-500


def add_saved_files(reading: Reading) -> None:
    """Read a folder's notebooks and models, after its lists and hints."""
    files = [
        Path(folder.path, name)
        for folder in itertools.takewhile(
            lambda folder: len(folder.parts) <= _DEEPEST, walk(reading.root, _is_saved)
        )
        for name in (*folder.files, *folder.links)
    ]
    notebooks = [file for file in files if file.suffix.lower() == ".ipynb" and file.is_file()]
    scripts = {file.stem for file in reading.root.glob("*.py")}
    has_program = bool(scripts or read_source_tree(reading.root).is_package)
    taken = [file for file in notebooks if file.parent == reading.root]
    if not (taken or has_program or reading.has_list):
        taken = notebooks
    if taken:
        add_notebooks(reading, taken, scripts)
    _add_models(reading, [file for file in files if _MODEL.fullmatch(file.name)], has_program)
    records = (file for file in files if file.name.lower() in RECORDS)
    seen = {*reading.files, *taken}
    if unread := [file for file in (*notebooks, *records) if file not in seen]:
        reading.note(
            f"These may state versions, and are not read: {some_of(unread)}.",
            f"To build for one instead: envkit create -f {shlex.quote(str(unread[0]))}",
            "info",
        )


def _is_saved(name: str) -> bool:
    is_known = name.lower().endswith(".ipynb") or name.lower() in RECORDS or _MODEL.fullmatch(name)
    return bool(is_known) and not name.startswith(".")


def add_notebooks(reading: Reading, paths: Sequence[Path], scripts: set[str] | None = None) -> None:
    """Read a named notebook, or those of a folder with these scripts at its top."""
    from envkit._formats.project.notebook.read import read_notebook  # slow to import

    found: list[tuple[Draft, Draft]] = []
    for path in paths:
        try:
            found.append((draft := Draft(), read_notebook(path, draft)))
        except UsageError as error:
            if scripts is None or (len(paths) == 1 and not (scripts or reading.drafts)):
                raise
            reading.pass_over(path, error)
    found.sort(key=lambda drafts: _age(drafts[0]), reverse=True)
    drafts, has_list = [draft for draft, _ in found], reading.has_list
    if reading.lists_packages and ((scripts or set()) - _imported_by(drafts) or reading.members):
        drafts = [*map(_as_a_clue, drafts)]
    elif drafts:
        if not has_list:
            for draft in drafts:
                draft.trust_as("requirements")
        drafts.append(kernel := Draft())
        place = Location(drafts[0].files[0], 0)
        kernel.add(replace(parse_pip_spec("ipykernel", place), origin="notebook"))
    reading.drafts += (*drafts, *(printed for _, printed in found))


def _age(draft: Draft) -> date:
    time = draft.last_run or draft.suggested_time
    return time.day if time else date.min


def _imported_by(drafts: Sequence[Draft]) -> set[str]:
    texts = (draft.notebook.text for draft in drafts if draft.notebook)
    return {found.module for text in texts for found in read_python(text).imports}


def _as_a_clue(draft: Draft) -> Draft:
    """Keep only the versions of a notebook that is a demonstration beside the project's program."""
    path = draft.files[0]
    clue = Draft(files=draft.files, entries=draft.entries)
    clue.only_narrow()
    clue.settings = [setting for setting in draft.settings if setting.kind == "python"]
    clue.note(
        f"Only versions are taken from {path.name}, as the project has scripts of its own.",
        f"To build for the notebook instead: envkit create -f {shlex.quote(str(path))}",
    )
    return clue


def _add_models(reading: Reading, paths: Sequence[Path], has_program: bool) -> None:
    """A model asks for its library only where the folder has nothing else."""
    is_alone = not (has_program or reading.drafts)
    for path in paths:
        if any(map(SIDE_FOLDER.fullmatch, path.relative_to(reading.root).parts[:-1])):
            continue
        draft = Draft()
        try:
            if not path.is_file():
                continue
            if path.suffix == ".keras":
                read_keras_archive(path, draft)
            elif states_a_version(text := draft.read(path)):
                read_model_config(path, text, draft)
            if not is_alone:
                draft.only_narrow()
            reading.drafts += [draft] if draft.entries else []
        except UsageError as error:
            if path.suffix == ".keras":  # a JSON file of that name may be anything
                reading.pass_over(path, error, "info")
