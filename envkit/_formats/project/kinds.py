"""Telling a file's kind by its name and its text, and handing it to that kind's reader."""

import re
from collections.abc import Callable
from pathlib import Path

from envkit._base.errors import UsageError
from envkit._formats.export.names import pip_extensions
from envkit._formats.project import commands, discover, hosted, images, records, setup_script
from envkit._formats.project.draft import Draft
from envkit._formats.project.environment import EnvironmentReader
from envkit._formats.project.inline_script import read_inline_script
from envkit._formats.project.listing import is_listing, read_listing
from envkit._formats.project.lock_entries import is_lock
from envkit._formats.project.locks import read_lock
from envkit._formats.project.pixi import PixiReader
from envkit._formats.project.pyproject import PyprojectReader
from envkit._formats.project.requirements import RequirementsReader
from envkit._formats.project.toml_file import TomlFile

_Reader = Callable[[Path, str, Draft], None]

_UNSUPPORTED = re.compile(r"(?i)(?!requirements).*\.(lock|json)")
_BY_NAME: dict[str, _Reader] = {
    ".python-version": setup_script.read_python_version,
    "cog.yaml": images.read_cog,
    "cog.yml": images.read_cog,
    "mlmodel": records.read_mlmodel,
    "pipfile": lambda *given: PyprojectReader(*given).read_pipfile(),
    "pixi.toml": lambda path, text, draft: PixiReader(TomlFile(path, text), draft).read(),
    "postbuild": commands.read_script,
    "python_env.yaml": records.read_python_env,
    "setup.cfg": setup_script.read_setup_cfg,
    "setup.py": setup_script.read_setup_py,
    "wandb-metadata.json": records.read_wandb_metadata,
}


def read_file(path: Path, draft: Draft) -> None:
    """Read any file but a notebook."""
    if path.suffix.lower() == ".keras":
        records.read_keras_archive(path, draft)
    elif path.suffix.lower() in (".h5", ".hdf5"):
        raise _unsupported(path)
    else:
        text = draft.read(path)
        _reader_for(path, text)(path, text, draft)


def _reader_for(path: Path, text: str) -> _Reader:
    name, suffix = path.name.lower(), path.suffix.lower()
    if name in _BY_NAME:
        return _BY_NAME[name]
    if is_lock(name):
        return read_lock
    if suffix != ".py" and discover.DOCKERFILE.fullmatch(name):
        return images.read_dockerfile
    if suffix == ".py" or re.match(r"#!.*\b(python|uv run)", text):
        return read_inline_script
    if suffix == ".json" and records.states_a_version(text):
        return records.read_model_config
    if _UNSUPPORTED.fullmatch(name):
        raise _unsupported(path)
    if hosted.is_apt_list(path, text):
        return hosted.read_apt_list
    if hosted.is_runtime(path, text):
        return setup_script.read_python_version
    if suffix in (".sh", ".bash"):
        return commands.read_script
    if suffix in (".md", ".rst") or (discover.README.fullmatch(name) and name != "install.txt"):
        return _read_readme
    if suffix == ".toml" or re.search(r"^\[(project|tool\.[\w.-]+)\]", text, re.M):
        return _read_pyproject
    if re.search(r"^ *dependencies *:", text, re.M | re.I):
        return _read_environment
    if is_listing(text):
        return read_listing
    return _read_environment if suffix in (".yml", ".yaml") else _read_requirements


def _unsupported(path: Path) -> UsageError:
    return UsageError(
        f"envkit does not read files such as {path.name}.",
        "Give it the project's folder, or a file such as environment.yml or requirements.txt.",
    )


def _read_readme(path: Path, text: str, draft: Draft) -> None:
    commands.read_readme(path, text, draft)
    hosted.read_space_header(path, text, draft)


def _read_pyproject(path: Path, text: str, draft: Draft) -> None:
    pyproject = PyprojectReader(path, text, draft)
    pyproject.read()
    if tables := pyproject.file.at("tool.pixi", dict):
        PixiReader(pyproject.file, draft).read(tables)


def _read_environment(path: Path, text: str, draft: Draft) -> None:
    EnvironmentReader(path, text, draft).read()
    # An export keeps its extensions apart, as conda cannot build them along with the rest.
    for extensions in sorted(path.parent.glob(pip_extensions("*")))[:1]:
        read_file(extensions, draft)


def _read_requirements(path: Path, text: str, draft: Draft) -> None:
    RequirementsReader(draft, (path,)).read(text)
