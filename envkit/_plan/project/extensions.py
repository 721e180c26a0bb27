"""A project's packages that compile against its framework, and its need for an nvcc."""

import functools
import shlex
from collections.abc import Sequence

from envkit._model.extensions import extension_data
from envkit._model.package_names import NVCC_PACKAGES
from envkit._model.project import Entry, Project
from envkit._model.stack import Stack
from envkit._plan.compilers import NoCompilers
from envkit._plan.prebuilt import has_wheel
from envkit._plan.project.rewrite import Rewrite


def is_known_extension(entry: Entry) -> bool:
    data = extension_data()
    is_listed = entry.key in data.packages and not entry.is_constraint
    return is_listed and data.is_known(entry.key, entry.version, entry.url)


def why_it_compiles(project: Project, entries: Sequence[Entry]) -> str | None:
    """Return what shows that a project needs an nvcc, before any package's source is read."""
    for entry in entries:
        if is_known_extension(entry):
            return f"{entry.key} compiles against the framework"
        # An export lists NVIDIA's own package only because something else once depended on it.
        is_meant = not entry.build or entry.key == "cuda-nvcc-impl"
        if entry.source == "conda" and is_meant and NVCC_PACKAGES.fullmatch(entry.key):
            return f"the project lists {entry.name}"
    return f"{project.compiling_script} compiles CUDA code" if project.compiling_script else None


def is_prebuilt_for(stack: Stack | None, entry: Entry) -> bool:
    """Return whether an extension's makers should have a wheel of it for a stack."""
    releases = stack.releases if stack and stack.request.vendor_indexes else []
    return not entry.url and has_wheel(entry.key, entry.specifier, releases)


def rewrite_extensions(rewrite: Rewrite, stack: Stack | None) -> None:
    """Take extensions from their source, and drop those whose names on PyPI are not theirs."""
    is_prebuilt = functools.partial(is_prebuilt_for, stack)
    rewrite.change(
        lambda entry: entry.source == "conda" and (is_known_extension(entry) or is_prebuilt(entry)),
        Entry.for_pip,
    )
    for entry in rewrite.drop(lambda entry: _is_unpublished(entry) and not is_prebuilt(entry)):
        address = extension_data().about(entry.key).address
        rewrite.report(
            [entry],
            f"{entry.key} is left out, as its makers do not publish it on PyPI.",
            "warning",
            "package-unavailable",
            f"To have it built, name its source in this line: {entry.key} @ {address}",
        )


def _is_unpublished(entry: Entry) -> bool:
    known = extension_data().about(entry.key)
    if not known.address or entry.url or entry.is_constraint:
        return False
    return not (entry.version and entry.version < known.since)


def leave_out_extensions(rewrite: Rewrite, stack: Stack, error: NoCompilers) -> None:
    """Drop the packages that are known to need an nvcc, where there is none to be had."""
    dropped = rewrite.drop(
        lambda entry: is_known_extension(entry) and not is_prebuilt_for(stack, entry)
    )
    words = shlex.join(str(entry).removeprefix("-e ") for entry in dropped)
    rewrite.report(
        dropped,
        f"These are left out, as they need an nvcc. {error.message}",
        "warning",
        "nvcc-missing",
        f"{error.next_step}\n"
        f"Or afterwards, with nvcc on PATH: pip install --no-build-isolation {words}",
    )
