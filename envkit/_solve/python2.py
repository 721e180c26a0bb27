"""What to tell Python 2's pip, which obeys only the first limit that it meets for a package."""

import contextlib
import functools
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date

from packaging.requirements import InvalidRequirement, Requirement

from envkit._base.errors import EnvkitError
from envkit._base.settings.settings import Settings
from envkit._model.package_names import INSTALLERS
from envkit._model.packages import name_of
from envkit._model.platforms import markers_for_minor
from envkit._solve.index.pages import Index, open_index
from envkit._solve.request import Request


def merged_for_pip(request: Request, settings: Settings) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the requirements, each with all its package's limits, and the other packages' caps."""
    specs = (*request.pip.required, *request.pip.optional)
    located = [spec for spec in specs if not _is_from_index(spec)]
    wanted = _merged((spec for spec in specs if spec not in located), request)
    caps = _merged(request.pip.constraints, request)
    for name in map(name_of, located):
        wanted.pop(name, None)
        caps.pop(name, None)
    for name in wanted.keys() & caps.keys():
        wanted[name].specifier &= caps.pop(name).specifier
    if request.exclude_newer:
        free = INSTALLERS | request.preferences.names
        dated = [wanted[name] for name in wanted if name not in free]
        ceilings = _ceilings(dated, request.exclude_newer, request.platform, settings)
        for requirement, ceiling in zip(dated, ceilings, strict=True):
            requirement.specifier &= ceiling
    return (*map(str, wanted.values()), *located), (*map(str, caps.values()),)


def _is_from_index(spec: str) -> bool:
    try:
        return not Requirement(spec).url
    except InvalidRequirement:  # a bare address
        return False


def _merged(specs: Iterable[str], request: Request) -> dict[str, Requirement]:
    """Return one requirement for each package, from those whose markers apply."""
    values = markers_for_minor(request.platform, request.python)
    merged: dict[str, Requirement] = {}
    for requirement in map(Requirement, specs):
        if not requirement.marker or requirement.marker.evaluate(values):
            whole = merged.setdefault(name_of(requirement.name), Requirement(requirement.name))
            whole.specifier &= requirement.specifier
            whole.extras |= requirement.extras
    return merged


def _ceilings(
    requirements: Sequence[Requirement], day: date, platform: str, settings: Settings
) -> list[str]:
    """Return limits that keep out later releases, many of which claim Python 2 and fail on it."""

    def ceiling(requirement: Requirement, index: Index | None) -> str:
        if not index or any(clause.operator == "==" for clause in requirement.specifier):
            return ""
        with contextlib.suppress(EnvkitError):  # pip will say what is wrong
            files = index.one_file_each(requirement.name, platform)
            for version in sorted(requirement.specifier.filter(files), reverse=True):
                if (files[version].uploaded or date.max) <= day:
                    return f"<={version}"
        return ""

    with open_index(settings) as index, ThreadPoolExecutor(8) as pool:
        return [*pool.map(functools.partial(ceiling, index=index), requirements)]
