"""Putting the hooks, the shim and the layout into an environment."""

from pathlib import Path

from envkit import _child
from envkit._disk import write_file
from envkit._errors import EnvkitError
from envkit._hooks.files import SCRIPTS, prefix_files, shim_files
from envkit._hooks.venv_scripts import patched_scripts
from envkit._prefix.manifest import MANIFEST, Manifest
from envkit._prefix.paths import is_conda_environment, python_of, site_packages_of


def hook_files(prefix: Path, manifest: Manifest) -> dict[Path, bytes]:
    venv = not is_conda_environment(prefix)
    site_packages = site_packages_of(prefix)
    files = {
        prefix / path: text for path, text in prefix_files(manifest.variables, venv=venv).items()
    }
    files |= {site_packages / path: text for path, text in shim_files().items()}
    files |= patched_scripts(prefix) if venv else {}
    return files | {prefix / MANIFEST: manifest.to_json().encode()}


def install_hooks(prefix: Path, manifest: Manifest) -> None:
    for path, content in hook_files(prefix, manifest).items():
        write_file(path, content)
    build_layout(prefix)


def build_layout(prefix: Path) -> None:
    outcome = _child.run([python_of(prefix), "-I", "-S", prefix / SCRIPTS / "layout.py"])
    if outcome.status:
        raise EnvkitError(
            f"Could not build the CUDA layout:\n{outcome.complaint}",
            "Check that the file system has room and supports symbolic links.",
        )
