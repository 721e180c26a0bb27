"""The digest of what a project asks for, which is the same in every clone of it."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from envkit._base.files import file_digest, local_path
from envkit._base.text import text_or_empty
from envkit._formats.project.local_packages import PACKAGE_FILES
from envkit._formats.source_tree import read_source_tree
from envkit._formats.team.addresses import relative_to
from envkit._model.project import Project
from envkit._model.team import ProjectTable


def inputs_digest(project: Project, table: ProjectTable) -> str:
    """Comments, the order of lines and the test command do not count."""
    lines = sorted(relative_to(project.root, line) for line in _inputs(project, table))
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:32]


def local_files(project: Project) -> Iterator[Path]:
    """Yield the files on this machine that say what a listed folder or archive is."""
    urls = (*(entry.url for entry in project.entries), *(own.url for own in project.packages))
    for path in filter(None, map(local_path, urls)):
        yield from (path / name for name in PACKAGE_FILES) if path.is_dir() else [path]


def _inputs(project: Project, table: ProjectTable) -> Iterator[str]:
    yield f"{table.python} {table.as_of} {table.compilers} {bool(project.compiling_script)}"
    yield f"suggests {project.suggested_python}"
    for repair in table.repairs:
        yield f"repair {repair.source} {repair.requirement} {repair.written}"
    for own in project.packages:
        yield f"project {own.url} {own.version} {own.build_need}"
    for entry in project.entries:
        yield f"{entry.source} {entry} {entry.marker} {entry.is_constraint} {sorted(entry.hashes)}"
        path = local_path(entry.url) if entry.url.startswith("file:") else None
        if path and path.is_file():
            yield f"{entry.url} {file_digest(path)}"
        elif path and path.is_dir():
            tree = read_source_tree(path)
            # What a setup script requires may show only when it runs.
            script = text_or_empty(path / "setup.py")
            yield f"{entry.url} {tree.name} {tree.version} {sorted(tree.requirements)} {script!r}"
