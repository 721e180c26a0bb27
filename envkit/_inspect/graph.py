"""An environment's packages as a lock, and which of them needs which."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from packaging.requirements import Requirement

from envkit._base.versions import parse_version
from envkit._inspect.environment import InstalledEnvironment, InstalledPackage
from envkit._inspect.extensions import extension_binaries, is_built_by_envkit
from envkit._inspect.origins import developed_packages, origin_of
from envkit._model.graph import PackageGraph
from envkit._model.package_names import HOOKS_DISTRIBUTION
from envkit._model.packages import Lock, PipPackage, conda_key


def installed_lock(environment: InstalledEnvironment) -> Lock:
    """Return the packages as they are, with their origins and with no hashes for pip's."""
    pip = [
        origin_of(found) for found in environment.pip_packages if found.name != HOOKS_DISTRIBUTION
    ]
    pip += developed_packages(environment.site_packages) if environment.site_packages else ()
    conda = (record.package for _, record in sorted(environment.conda.items()))
    return Lock(platform=environment.platform, conda=tuple(conda), pip=tuple(pip))


def package_graph(environment: InstalledEnvironment) -> tuple[Lock, PackageGraph]:
    """Read an environment's packages, each of pip's with the requirements that it declares."""
    lock, holders = installed_lock(environment), environment.conda_owners
    from_conda = {
        name: PipPackage(name=name, version=found.stated_version)
        for name, found in environment.packages.items()
        if found.metadata.name in holders
    }
    owners = {name: conda_key(package.name) for name, package in lock.conda_by_pip_name.items()}
    owners |= {
        name: conda_key(holders[environment.packages[name].metadata.name]) for name in from_conda
    }
    owners |= {package.name: package.name for package in lock.pip}

    def declaring(package: PipPackage) -> PipPackage:
        found = environment.packages.get(package.name)
        if not (found and parse_version(package.version)):
            return package
        return replace(package, requires=tuple(_standing_requirements(found, environment, owners)))

    needs = {
        package.key: frozenset(map(conda_key, package.record.get("depends", ())))
        for package in lock.conda
    }
    for package in lock.pip:
        found = environment.packages.get(package.name)
        required = filter(environment.applies, found.requirements if found else ())
        needs[package.key] = frozenset(
            owners[need.name] for need in required if need.name in owners
        )
    graph = PackageGraph(
        needs=needs,
        owners=owners,
        from_conda={name: declaring(package) for name, package in from_conda.items()},
        compiled={
            package.name: marked
            for package in lock.pip
            if (marked := _as_compiled(package, environment))
        },
    )
    return replace(lock, pip=tuple(map(declaring, lock.pip))), graph


def _as_compiled(package: PipPackage, environment: InstalledEnvironment) -> PipPackage | None:
    """Return a package as it must be compiled again, if it was compiled here."""
    found = environment.packages.get(package.name)
    if not (found and package.version):
        return None
    # A local version from an index is a maker's build, of which there may be no source.
    is_prebuilt = package.filename.endswith(".whl") or (found.version.local and not package.url)
    if is_built_by_envkit(found) or (not is_prebuilt and extension_binaries(found)):
        version = package.version if package.url else found.version.public
        return replace(package, version=version, build_need="nvcc-if-any")
    return None


def _standing_requirements(
    package: InstalledPackage, environment: InstalledEnvironment, owners: Mapping[str, str]
) -> Iterator[str]:
    """Yield a package's requirements, less what the environment already does without.

    A change is no repair, so what the user has forced or left out must not come back with it.
    """
    for need in package.requirements:
        found = environment.packages.get(need.name)
        is_met = not need.url and (not found or need.specifier.contains(found.version, True))
        if not environment.applies(need) or (need.name in owners and is_met):
            yield str(need)
        elif need.name in owners:
            yield _any_version(need)


def _any_version(need: Requirement) -> str:
    return f"{need.name}[{','.join(sorted(need.extras))}]" if need.extras else need.name
