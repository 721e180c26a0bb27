"""All that goes into an environment. `create` builds one, and `export` writes one down."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from envkit._findings import Finding
from envkit._lock.model import Lock
from envkit._plan.packages import Plan
from envkit._plan.stack import Stack
from envkit._prefix.caps import cap_files
from envkit._prefix.manifest import Manifest
from envkit._source_build.stack import BuildStack


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    lock: Lock
    manifest: Manifest
    stack: Stack | None  # None where the data does not know the framework's build
    specs: Sequence[str] = ()  # the conda packages that were asked for
    reasons: Mapping[str, str] = field(default_factory=dict)
    caps: Mapping[PurePosixPath, bytes] = field(default_factory=dict)
    plan: Plan | None = None  # None where it copies another environment
    changes: Sequence[Finding] = ()  # where it departs from the user's file
    source_build: BuildStack | None = None  # in place of a stack, for a build environment

    @classmethod
    def of(cls, plan: Plan, lock: Lock, changes: Sequence[Finding] = ()) -> "Blueprint":
        return cls(
            lock=lock,
            manifest=Manifest.of(plan),
            stack=plan.stack,
            specs=plan.conda_specs,
            reasons=plan.reasons,
            caps=cap_files(plan, ()),
            plan=plan,
            changes=changes,
        )
