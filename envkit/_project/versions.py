"""Questions about version ranges that can be answered without an index."""

from packaging.specifiers import SpecifierSet
from packaging.version import Version


def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:
        return None


def public(specifier: SpecifierSet) -> SpecifierSet:
    """Without local versions such as `+cu113`, which no public index has."""
    return SpecifierSet(",".join(str(clause).partition("+")[0] for clause in specifier))


def can_be_met(specifier: SpecifierSet) -> bool:
    """Any range that is not empty holds the lowest version, or one at or just above a bound."""
    bounds = [parse_version(clause.version.removesuffix(".*")) for clause in specifier]
    samples = [Version("0")]
    for bound in filter(None, bounds):
        next_one = (*bound.release[:-1], bound.release[-1] + 1)
        samples += [bound, Version(f"{bound.base_version}.0.0.1")]
        samples.append(Version(".".join(map(str, next_one))))
    return any(specifier.contains(sample, prereleases=True) for sample in samples)


def allows_minor(specifier: SpecifierSet, minor: Version) -> bool:
    return can_be_met(specifier & f"=={minor}.*")
