"""What must be installed and removed to get from one lock to another."""

from dataclasses import dataclass, replace
from urllib.parse import urldefrag

from envkit._base.redact import redact
from envkit._base.versions import minor_of, parse_version
from envkit._model.package_names import framework_named
from envkit._model.packages import Lock, PipPackage, pip_name


@dataclass(frozen=True)
class Difference:
    """The packages to install, in place of any with the same keys, and those to remove."""

    added: Lock
    removed: Lock
    is_new_python: bool


def difference(before: Lock, after: Lock) -> Difference:
    """Return what differs, and what must be installed again because something under it does."""
    pythons = {
        minor_of(found)
        for lock in (before, after)
        if (found := parse_version(lock.version_of("python")))
    }
    is_new_python, stems = len(pythons) > 1, {package.stem for package in before.conda}
    # Both locks are asked, because an export's does not say what its packages depend on.
    for_python = {one.name for one in (*before.conda, *after.conda) if one.is_python_package}
    conda = [
        package
        for package in after.conda
        if package.stem not in stems or (is_new_python and package.name in for_python)
    ]
    old = {package.name: package for package in before.pip}
    moved = {one.name for one in after.pip if not _is_same(old.get(one.name), one)}
    staying = after.by_key
    removed = replace(
        before,
        conda=tuple(package for package in before.conda if package.key not in staying),
        pip=tuple(package for package in before.pip if package.key not in staying),
    )
    # Where pip's package has overwritten conda's, a change to conda's takes the files of both.
    shared = {pip_name(one.name) for one in (*conda, *removed.conda) if one.name in for_python}
    is_new_framework = any(map(framework_named, moved | shared))
    pip = [
        package
        for package in after.pip
        if is_new_python
        or package.name in moved | shared
        or (is_new_framework and package.build_need)
    ]
    # The other way round, conda's must be put back once pip's has gone.
    overwritten = {one.name for one in removed.pip} & before.conda_by_pip_name.keys()
    conda += [
        package
        for package in after.conda
        if pip_name(package.name) in overwritten and package not in conda
    ]
    return Difference(replace(after, conda=tuple(conda), pip=tuple(pip)), removed, is_new_python)


def _is_same(old: PipPackage | None, new: PipPackage) -> bool:
    if old is None or old.editable != new.editable:
        return False
    before, after = parse_version(old.version), parse_version(new.version)
    if not (old.url or new.url):
        # An extension's build may add a local part to the version of its source.
        is_built = new.build_need and before and after and before.public == after.public
        return bool(is_built) or (before or old.version) == (after or new.version)
    if old.filename.endswith(".whl"):  # which is the same file from any mirror
        return old.filename == new.filename
    return _bare(old.url) == _bare(new.url)


def _bare(url: str | None) -> str:
    return urldefrag(redact(url or "")).url.rstrip("/")
