"""The repairs in a spec: what they ask for, and how long they stand."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from envkit._base.remedies import Repair
from envkit._model.environment import Plan
from envkit._model.packages import Extras, Pin, is_bare_name, keys_of, name_of
from envkit._model.spec import Spec


def package_of(repair: Repair) -> str:
    return "python" if repair.source == "python" else name_of(repair.requirement)


def as_written(spec: Spec, package: str) -> str:
    """Return the limits that the user or the project's files put on a package, if any."""
    entries = spec.project.entries if spec.project else ()
    limits = [
        str(entry)
        for entry in entries
        if entry.key == package and entry.is_pinned and not entry.is_hint
    ]
    typed = keys_of(spec.packages).get(package, package)
    if package == "python" and spec.stack.python:
        typed = f"python {spec.stack.python}"
    return " ".join(sorted({*limits} if is_bare_name(typed) else {*limits, typed}))


def with_repairs(spec: Spec, repairs: Iterable[Repair]) -> Spec:
    """Add the repairs that still stand. None overrules a Python that the user has chosen."""
    standing = [
        repair for repair in repairs if repair.written == as_written(spec, package_of(repair))
    ]
    python = python_in(standing)
    return replace(
        spec,
        repairs=(*spec.repairs, *standing),
        stack=replace(spec.stack, python=spec.stack.python or python),
    )


def python_in(repairs: Iterable[Repair]) -> Version | None:
    """Return the oldest Python that is asked for, since a repair only ever needs an older one."""
    pythons = (Version(repair.requirement) for repair in repairs if repair.source == "python")
    return min(pythons, default=None)


def requirements_in(repairs: Sequence[Repair]) -> Extras:
    """Return one requirement for each package. One that must be newer moves no further."""
    limits: dict[str, Requirement] = {}
    for repair in (repair for repair in repairs if repair.source == "pip"):
        wanted = Requirement(repair.requirement)
        limits.setdefault(wanted.name, wanted).specifier &= wanted.specifier
    for limit in limits.values():
        if floors := [
            Version(clause.version) for clause in limit.specifier if clause.operator == ">="
        ]:
            limit.specifier &= f"=={max(floors)}"
    conda = (repair.requirement for repair in repairs if repair.source == "conda")
    return Extras(conda=tuple(dict.fromkeys(conda)), pip=tuple(map(str, limits.values())))


def repaired_plan(plan: Plan, repairs: Sequence[Repair]) -> Plan:
    """Add the repairs' requirements. A version that one names is exempt from the project's date."""
    wanted, extras = requirements_in(repairs), plan.extras
    bare = [requirement for requirement in wanted.pip if is_bare_name(requirement)]
    return replace(
        plan,
        pip=(
            *plan.pip,
            *(Pin(requirement, "") for requirement in wanted.pip if requirement not in bare),
        ),
        extras=Extras(conda=(*extras.conda, *wanted.conda), pip=(*extras.pip, *bare)),
    )
