"""Versions: reading them, and questions about ranges that need no index."""

import functools

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import InvalidVersion, Version


def parse_version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None


@functools.cache
def minor_of(version: Version) -> Version:
    return Version(f"{version.major}.{version.minor}")


def late_patch(python: Version) -> Version:
    """3.7 would count as 3.7.0, which rules out every package that needs 3.7.1."""
    return python if len(python.release) > 2 else Version(f"{python}.99")


def cuda_from_number(number: int) -> Version:
    """11020 is 11.2."""
    return Version(f"{number // 1000}.{number % 1000 // 10}")


def cudnn_from_number(number: int) -> Version:
    """8906 is 8.9.6. cuDNN 9 gave the minor a second digit, so 91002 is 9.10.2."""
    major, rest = divmod(number, 10000 if number >= 10000 else 1000)
    return Version(f"{major}.{rest // 100}.{rest % 100}")


def bound_of(clause: Specifier) -> Version | None:
    """The version that a clause names, in full or as the stem of a wildcard."""
    return parse_version(clause.version.removesuffix(".*"))


def exceeded_bounds(version: Version, specifier: SpecifierSet) -> list[Version]:
    """The upper limits that this version is above."""
    return [
        bound
        for clause in specifier
        if clause.operator in ("<", "<=", "==", "~=")
        and not clause.contains(version, prereleases=True)
        and (bound := bound_of(clause))
        and version >= bound
    ]


def public(specifier: SpecifierSet) -> SpecifierSet:
    """Without local versions such as `+cu113`, which no public index has."""
    return SpecifierSet(",".join(str(clause).partition("+")[0] for clause in specifier))


def can_be_met(specifier: SpecifierSet) -> bool:
    """Any range that is not empty holds the lowest version, or one at or just above a bound."""
    samples = [Version("0")]
    for bound in filter(None, map(bound_of, specifier)):
        next_one = (*bound.release[:-1], bound.release[-1] + 1)
        samples += [bound, Version(f"{bound.base_version}.0.0.1")]
        samples.append(Version(".".join(map(str, next_one))))
    return any(specifier.contains(sample, prereleases=True) for sample in samples)


def allows_minor(specifier: SpecifierSet, minor: Version) -> bool:
    return can_be_met(specifier & f"=={minor}.*")
