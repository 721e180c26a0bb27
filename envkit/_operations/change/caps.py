"""The caps in an environment's own files, where the user may have lifted some and added others."""

import contextlib
from collections.abc import Mapping
from pathlib import PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement

from envkit._base.prefix import CONSTRAINTS, PINNED
from envkit._base.text import text_or_empty
from envkit._model.catalog import bundled_catalog
from envkit._model.package_names import STACK_PARTS
from envkit._model.packages import Pin, name_of, pip_name
from envkit._operations.change.current import Current
from envkit._plan.caps import format_pins, parse_pins

_OWN_REASON = "you added it"


def stored_caps(current: Current, file: PurePosixPath) -> list[Pin]:
    """Return the caps in pip's file or in conda's."""
    return parse_pins(text_or_empty(current.environment.prefix / file), _OWN_REASON)


def standing(current: Current, caps: list[Pin]) -> list[Pin]:
    """Return those of pip's caps that apply, less any that the user has already overruled."""
    environment, kept = current.environment, []
    for cap in caps:
        with contextlib.suppress(InvalidRequirement):  # pip's files may hold options too
            limit, found = Requirement(cap.spec), environment.packages.get(cap.name)
            is_met = not found or limit.specifier.contains(found.version, prereleases=True)
            if is_met and limit.specifier and environment.applies(limit):
                kept.append(Pin(f"{cap.name}{limit.specifier}", cap.reason))
    return kept


def users_own(current: Current, file: PurePosixPath) -> list[Pin]:
    """Return the caps on packages that the stack has no bearing on, which outlast it."""
    catalog, packages = bundled_catalog(), current.environment.packages
    ours = {"python", *(name for one in catalog.companions.values() for name in one.names)}
    for framework in current.frameworks:
        ours.update(name_of(cap.spec) for cap in framework.caps)
        for name in filter(framework.is_named_by, packages):
            ours.update([name], (need.name for need in packages[name].requirements))
    return [
        cap
        for cap in stored_caps(current, file)
        if (name := pip_name(cap.name)) not in ours and not STACK_PARTS.fullmatch(name)
        if not any(framework.is_named_by(name) for framework in current.frameworks)
    ]


def with_users_own(
    files: Mapping[PurePosixPath, bytes], own: Mapping[PurePosixPath, list[Pin]]
) -> dict[PurePosixPath, bytes]:
    """Return a new stack's files of caps, with the user's own added to them."""
    merged = {}
    for file in {CONSTRAINTS, PINNED}.intersection(files):
        there = {cap.spec for cap in parse_pins(files[file].decode(errors="replace"), "")}
        more = format_pins(cap for cap in own[file] if cap.spec not in there)
        merged[file] = files[file] + more.encode()
    return merged
