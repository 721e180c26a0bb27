"""The caps in an environment's own files, where the user may have lifted some and added others."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement

from envkit._base.prefix import CONSTRAINTS
from envkit._base.text import text_or_empty
from envkit._formats.pinned import is_stock_comment
from envkit._inspect.environment import InstalledEnvironment
from envkit._model.catalog import bundled_catalog
from envkit._model.package_names import STACK_PARTS
from envkit._model.packages import Pin, conda_spec, is_met_by, name_of, pip_name
from envkit._model.releases import Framework, Release
from envkit._plan.caps import parse_pins

_OWN_REASON = "you added it"


@dataclass(frozen=True)
class StoredCaps:
    """Reads pip's file of caps or conda's, and tells envkit's lines from the user's."""

    environment: InstalledEnvironment
    frameworks: Sequence[Framework]
    releases: Sequence[Release]

    def all_in(self, file: PurePosixPath) -> list[Pin]:
        caps = self._read(file)
        ours = self._written_by_envkit(caps)
        # A line that the user has appended comes under the last of envkit's comments.
        taken = {cap.reason for cap in ours}
        return [
            replace(cap, reason=_OWN_REASON) if cap not in ours and cap.reason in taken else cap
            for cap in caps
        ]

    def for_pip(self) -> Iterator[Pin]:
        """Yield those of pip's caps that apply here, each as a name and a specifier."""
        for cap in self.all_in(CONSTRAINTS):
            with contextlib.suppress(InvalidRequirement):  # pip's files may hold options too
                limit = Requirement(cap.spec)
                if limit.specifier and self.environment.applies(limit):
                    yield Pin(f"{cap.name}{limit.specifier}", cap.reason)

    def users_own(self, file: PurePosixPath) -> tuple[str, ...]:
        """Return the user's caps on packages beside the stack, which a new stack must keep to."""
        caps = self._read(file)
        ours = self._written_by_envkit(caps)
        return tuple(cap.spec for cap in caps if cap not in ours and not self._is_on_the_stack(cap))

    def with_users_lines(self, file: PurePosixPath, new: bytes, changing: Collection[str]) -> bytes:
        """Return a new stack's file with the user's lines, but for pins on parts that change."""
        caps, names = self._read(file), {*map(pip_name, changing)}
        ours = {cap.spec for cap in self._written_by_envkit(caps)}
        outdated = {
            cap.spec for cap in caps if pip_name(cap.name) in names and self._is_on_the_stack(cap)
        }
        old = text_or_empty(self.environment.prefix / file).splitlines()
        there = new.decode(errors="replace").splitlines()
        own = [
            line
            for line, following in itertools.pairwise([*old, ""])
            if line.partition(" #")[0].strip() not in ours | outdated
            if not (line in there or is_stock_comment(line.encode()))
            if not (file == CONSTRAINTS and line.startswith("#") and following in ours)
        ]
        return "".join(f"{line}\n" for line in (*there, *own)).encode()

    def _read(self, file: PurePosixPath) -> list[Pin]:
        return parse_pins(text_or_empty(self.environment.prefix / file), _OWN_REASON)

    def _written_by_envkit(self, caps: list[Pin]) -> list[Pin]:
        """Return the first pin on each part of the stack, and the limits that a framework caused.

        They are told by what they say, since conda's file can hold no comment to mark them.
        """
        clauses: dict[str, set[str]] = {}
        for limit in self._frameworks_limits():
            spec = f"{limit.name}{limit.specifier}"
            clauses.setdefault(name_of(spec), set()).update(
                _clauses(spec), _clauses(conda_spec(spec))
            )
        ours, seen = [], set()
        for cap in caps:
            known = clauses.get(pip_name(cap.name))
            if self._is_on_the_stack(cap):
                if cap.name not in seen:
                    ours.append(cap)
            # One that the package has outgrown was for a release that pip has since replaced.
            elif known and (_clauses(cap.spec) <= known or self._is_overruled(cap)):
                ours.append(cap)
            seen.add(cap.name)
        return ours

    def _frameworks_limits(self) -> Iterator[Requirement]:
        packages = self.environment.packages
        for framework in self.frameworks:
            yield from (cap.requirement for cap in framework.caps)
            for name in filter(framework.is_named_by, packages):
                yield from packages[name].requirements
        for release in self.releases:
            yield from map(Requirement, release.further_requirements)
            yield from release.build.wheels

    def _is_on_the_stack(self, cap: Pin) -> bool:
        """Return whether a cap is on a package whose version follows from the choice of a stack."""
        name = pip_name(cap.name)
        return bool(
            name == "python"
            or STACK_PARTS.fullmatch(name)
            or bundled_catalog().companion_named(name)
            or any(framework.is_named_by(name) for framework in self.frameworks)
        )

    def _is_overruled(self, cap: Pin) -> bool:
        found = self.environment.packages.get(pip_name(cap.name))
        try:
            return bool(found and not is_met_by(cap.spec, str(found.version)))
        except InvalidRequirement:  # conda has forms that pip lacks
            return False


def _clauses(spec: str) -> set[str]:
    return {*re.sub(r"^[\w.-]+|\s", "", spec).split(",")}
