"""Sources with a backend of their own, which leaves a mark in the home folder when it runs."""

import hashlib
import io
import tarfile

BACKEND = """
import os, zipfile
open(os.path.expanduser("~/{name}.ran"), "w").close()

def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(os.path.join(folder, "{name}-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("{name}.py", "origin = 'source'; main = lambda: print('it ran')")
        if scripts := open("pyproject.toml").read().partition("[project.scripts]")[2]:
            points = "[console_scripts]" + scripts.replace('"', "")
            wheel.writestr("{name}-1.dist-info/entry_points.txt", points)
        wheel.writestr("{name}-1.dist-info/METADATA", {metadata!r})
        wheel.writestr("{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("{name}-1.dist-info/RECORD", "")
    return "{name}-1-py3-none-any.whl"

build_editable = build_wheel
"""
IN_TREE = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def source_files(name, requires=()):
    """Only its backend knows what it `requires`."""
    fields = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1"]
    metadata = "\n".join([*fields, *(f"Requires-Dist: {need}" for need in requires), ""])
    return {"pyproject.toml": IN_TREE, "backend.py": BACKEND.format(name=name, metadata=metadata)}


def write_sdist(folder, name, files):
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path := folder / f"{name}-1.tar.gz", "w:gz") as archive:
        for file, text in files.items():
            member = tarfile.TarInfo(f"{name}-1/{file}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return path


def publish_sdist(index, name, files=None):
    path = write_sdist(index.root / name, name, files or source_files(name))
    link = f"{path.name}#sha256={hashlib.sha256(path.read_bytes()).hexdigest()}"
    with path.with_name("index.html").open("a") as page:
        page.write(f'<a href="{link}" data-upload-time="2020-01-01T00:00:00Z">{path.name}</a>\n')
    return path


def sources_run(user):
    return sorted(path.stem for path in user.home.glob("*.ran"))
