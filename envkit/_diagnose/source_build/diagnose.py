"""The entry point that reads a build's setup from this machine and checks it."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envkit._base.findings import Finding, root_cause_first
from envkit._base.prefix import PREFIX
from envkit._base.text import read_text
from envkit._base.versions import minor_of
from envkit._diagnose.source_build import lookup, rules
from envkit._diagnose.source_build.linux import linux_findings
from envkit._diagnose.source_build.rules import BuildTool, Setup
from envkit._diagnose.source_build.windows import windows_findings
from envkit._inspect.activation import activation_variables
from envkit._inspect.environment import inspect
from envkit._inspect.toolkits import trees_under
from envkit._inspect.versions import cuda_version, find_version, macro_version, output_of
from envkit._model.catalog import Catalog, build_recipe, bundled_catalog, is_build_recipe
from envkit._model.environment import read_manifest
from envkit._model.releases import Release
from envkit._model.source_build import build_requirements

_VSWHERE = "Microsoft Visual Studio/Installer/vswhere.exe"
_HEADER = "tensorflow/core/public/version.h"
_MACROS = ("TF_MAJOR_VERSION", "TF_MINOR_VERSION", "TF_PATCH_VERSION")
_BZL = "tensorflow/tf_version.bzl"  # where later releases keep it


def build_findings(
    prefix: Path | None, platform: str, cuda_roots: Sequence[str] = ()
) -> list[Finding]:
    """Find what would stop a build started from this folder and shell, with `prefix` active."""
    catalog, variables = bundled_catalog(), _variables(prefix)
    trees = trees_under(cuda_roots, "--cuda-root")
    release = _release_to_build(catalog, Path.cwd(), prefix, platform)
    needs = build_requirements(catalog, release) if release else None
    setup = _with_bazel(Setup(variables=variables, needs=needs))
    if platform == "win-64":
        setup = _on_windows(setup, trees)
        findings = [*windows_findings(setup)]
    else:
        setup = replace(setup, tensorrt_headers=lookup.has_tensorrt_headers(variables, trees))
        searches = setup.wants_cuda and not setup.is_hermetic
        found = lookup.look_up(variables, trees, needs) if searches else None
        findings = [*linux_findings(setup, _host_compiler(setup), found)]
    findings += rules.missing_tensorrt(setup)
    findings += rules.executable_on_pythonpath(setup, ";" if platform == "win-64" else ":")
    findings += rules.unknown_release(setup)
    return root_cause_first(findings)


def _variables(prefix: Path | None) -> dict[str, str]:
    if prefix is None:
        return dict(os.environ)
    manifest = read_manifest(prefix)
    defaults = manifest.variables if manifest else {}
    return {
        **{name: value.replace(PREFIX, str(prefix)) for name, value in defaults.items()},
        # What the hooks of another environment set would be gone by then.
        **{
            name: value
            for name, value in os.environ.items()
            if name not in defaults or f"_ENVKIT_{name}" not in os.environ
        },
        **activation_variables(prefix),
    }


def _with_bazel(setup: Setup) -> Setup:
    path = _which("bazel", setup.variables)
    # Bazelisk is not run, as it would download a Bazel.
    if _is_bazelisk(path) if path else _which("bazelisk", setup.variables):
        return replace(setup, bazelisk=True)
    if not path:
        return setup
    version = find_version(r"bazel (\d+(\.\d+)+)", output_of(path, "--version"))
    return replace(setup, bazel=BuildTool(path, version))


def _is_bazelisk(path: str) -> bool:
    real = Path(os.path.realpath(path))
    return "bazelisk" in real.name.lower() or b"BAZELISK_HOME" in real.read_bytes()


def _host_compiler(setup: Setup) -> BuildTool:
    variables = setup.variables
    name = variables.get("GCC_HOST_COMPILER_PATH") or "gcc"
    if setup.is_on("TF_CUDA_CLANG", default=setup.is_hermetic):
        name = variables.get("CLANG_CUDA_COMPILER_PATH") or "clang"
    path = _which(name, variables) or name
    first_line = output_of(path, "--version").partition("\n")[0]
    if version := find_version(r"clang version (\d+(\.\d+)+)", first_line):
        return BuildTool(path, version, "Clang")
    return BuildTool(path, find_version(r"\) (\d+(\.\d+)+)", first_line), "GCC")


def _on_windows(setup: Setup, trees: Sequence[Path]) -> Setup:
    toolkit = Path(setup.variables.get("CUDA_PATH", "").strip('" '))
    vswhere = Path(os.getenv("PROGRAMFILES(X86)", "C:/Program Files (x86)"), _VSWHERE)
    newest = output_of(vswhere, "-latest", "-products", "*", "-property", "installationPath")
    return replace(
        setup,
        cuda_path_version=cuda_version(toolkit / "include"),
        newest_visual_studio=newest.strip() or None,
        tensorrt_headers=lookup.has_tensorrt_headers(setup.variables, [*trees, toolkit]),
    )


def _which(name: str, variables: Mapping[str, str]) -> str | None:
    found = shutil.which(name, path=variables.get("PATH"))
    return found and os.path.abspath(found)


def _release_to_build(
    catalog: Catalog, folder: Path, prefix: Path | None, platform: str
) -> Release | None:
    """Return the release of the source at `folder`, or else of the recipe, or else installed."""
    version = next(filter(None, map(_version_of_source, (folder, *folder.parents))), None)
    if not version and prefix:
        version = _version_of_recipe(catalog, prefix) or _installed_version(catalog, prefix)
    if not version:
        return None
    patches = [
        release
        for release in catalog.releases
        if (release.framework.name, release.platform) == ("tensorflow", platform)
        and release.minor == minor_of(version)
    ]
    exact = [release for release in patches if release.version == version]
    return next(reversed(exact or patches), None)


def _version_of_source(folder: Path) -> Version | None:
    bzl = read_text(folder / _BZL) if (folder / _BZL).is_file() else ""
    version = find_version(r'(?m)^TF_VERSION = "(\d+(\.\d+)+)', bzl)
    return version or macro_version([folder / _HEADER], _MACROS)


def _version_of_recipe(catalog: Catalog, prefix: Path) -> Version | None:
    manifest = read_manifest(prefix)
    if manifest and manifest.recipe and is_build_recipe(manifest.recipe):
        return build_recipe(catalog, manifest.recipe, "linux-64").release.version
    return None


def _installed_version(catalog: Catalog, prefix: Path) -> Version | None:
    packages = inspect(prefix).packages
    found = {framework.name: name for framework, name in catalog.find_frameworks(packages)}
    return packages[found["tensorflow"]].version if "tensorflow" in found else None
