"""Taking out of a project what belonged to the machine that it was written on."""

import functools
import re
from dataclasses import replace

from envkit._base.versions import can_be_met, intersection, without_local
from envkit._model import package_names
from envkit._model.catalog import bundled_catalog
from envkit._model.package_names import BUILD_SELECTORS, MISTAKEN_NAMES, SYSTEM_TOOLS
from envkit._model.platforms import Platform, platforms
from envkit._model.project import Entry, Project
from envkit._plan.project.rewrite import EntryTest, Rewrite

_CONDA_BUILD_FOLDER = re.compile(r"/work\b|/(conda-bld|build_artifacts|croot|ci|tmp/build)/")


def make_portable(rewrite: Rewrite, project: Project, platform: str) -> None:
    """Drop or rewrite the entries that could not be installed here, and merge duplicates."""
    _drop_foreign_packages(rewrite, platform)
    _rewrite_urls(rewrite, project, platform)
    _rewrite_names(rewrite)
    _merge_duplicates(rewrite)


def _drop_foreign_packages(rewrite: Rewrite, platform: str) -> None:
    def drop(pattern: re.Pattern[str], message: str, sources: str = "conda pip") -> None:
        found = rewrite.drop(lambda entry: entry.source in sources and pattern.fullmatch(entry.key))
        rewrite.report(found, message)

    def is_foreign(owner: Platform, entry: Entry) -> bool:
        return owner.has_own(entry.key) and not platforms()[platform].has_own(entry.key)

    is_export = rewrite.where(lambda entry: entry.build or entry.key == "ca-certificates")
    drop(
        re.compile(package_names.HOOKS_DISTRIBUTION),
        "An export's hook wheel is left out: envkit adds the hooks.",
    )
    for owner in platforms().values():
        foreign = rewrite.drop(functools.partial(is_foreign, owner))
        rewrite.report(foreign, f"Packages for {owner.title} are left out.")
    drop(SYSTEM_TOOLS, "Parts of Anaconda or of the operating system are left out.", "pip")
    drop(BUILD_SELECTORS, "Packages that only select a conda build are left out.", "conda")
    if is_export:
        drop(SYSTEM_TOOLS, "Parts of Anaconda itself are left out.", "conda")
        support_libraries = rewrite.drop(
            lambda entry: (
                entry.source == "conda"
                and package_names.LINKED_LIBRARIES.fullmatch(entry.key)
                and not package_names.CUDA_PARTS.fullmatch(entry.key)
            )
        )
        rewrite.report(
            support_libraries,
            "The export's support libraries are left to the solver, as they depend on the "
            "channel and the system.",
        )


def _rewrite_urls(rewrite: Rewrite, project: Project, platform: str) -> None:
    def leave_out(test: EntryTest, message: str, fix: str) -> None:
        rewrite.report(rewrite.drop(test), message, "warning", "package-unavailable", fix)

    def is_foreign_wheel(entry: Entry) -> bool:
        tag = re.search(r"-([\w.]+)\.whl($|[#?])", entry.url)
        return bool(tag and not any(map(platforms()[platform].takes_wheel, tag[1].split("."))))

    def from_index(entry: Entry) -> Entry:
        return replace(_without_local(entry), url="", editable=False)

    def is_published(entry: Entry) -> bool:
        # Any other folder held the project's own code, and its name on PyPI may be a stranger's.
        is_known = entry.name and (entry.specifier or _CONDA_BUILD_FOLDER.search(entry.url))
        return entry.url in project.absent and bool(is_known)

    rewrite.report(
        rewrite.change(is_published, from_index),
        "These paths were on another machine, so the packages come from the index, unpinned "
        "unless the path tells the version.",
        "warning",
    )
    leave_out(
        lambda entry: entry.url in project.absent,
        "These paths do not exist or are empty, so their packages are left out.",
        "Put the code there, check out its Git submodule, or correct the path.",
    )
    rewrite.report(
        rewrite.change(is_foreign_wheel, from_index),
        "These wheels are for another system, so the same versions come from the index.",
    )
    leave_out(
        lambda entry: re.match(r"(hg|svn|bzr)\+", entry.url) or "${" in entry.url,
        "URLs that need an environment variable, or version control other than Git, are left out.",
        "If you trust them, install them afterwards with the environment's pip.",
    )
    rewrite.change(  # an archive cannot be edited
        lambda entry: entry.editable and not entry.url.startswith(("file:", "git+")),
        lambda entry: replace(entry, editable=False),
    )
    rewrite.report(
        rewrite.change(
            lambda entry: entry.url.startswith("git+git://github.com/"),
            lambda entry: replace(entry, url=entry.url.replace("git+git:", "git+https:", 1)),
        ),
        "GitHub no longer serves git://, so these are fetched over HTTPS.",
    )


def _rewrite_names(rewrite: Rewrite) -> None:
    misnamed = rewrite.change(
        lambda entry: entry.key in MISTAKEN_NAMES and not entry.url,
        lambda entry: replace(entry.loosened(), name=MISTAKEN_NAMES[entry.key]),
    )
    for wrong, meant in MISTAKEN_NAMES.items():
        lines = (entry for entry in misnamed if entry.key == wrong)
        rewrite.report(lines, f"{meant} replaces {wrong}, which does not install.", "warning")

    def is_local(entry: Entry) -> bool:
        return "+" in str(entry.specifier) and not (entry.url or package_names.framework_of(entry))

    # A maker's packages follow the build of its framework, whichever that turns out to be.
    frameworks = bundled_catalog().frameworks.values()
    vendors = (framework.vendor for framework in frameworks if framework.vendor)
    makers = {name for vendor in vendors for name in vendor.packages}
    rewrite.change(lambda entry: is_local(entry) and entry.key in makers, _without_local)
    rewrite.report(
        rewrite.change(is_local, _without_local),
        "PyPI has no local versions such as `+cu113`, so its build of the same version is used.",
        "warning",
    )


def _without_local(entry: Entry) -> Entry:
    return replace(entry, specifier=without_local(entry.specifier))


def _merge_duplicates(rewrite: Rewrite) -> None:
    """Leave one entry for each package, beside its constraints."""
    groups: dict[str, list[Entry]] = {}
    for entry in rewrite.where(lambda entry: entry.name and not entry.is_constraint):
        if not (package_names.framework_of(entry) or package_names.is_not_python(entry)):
            groups.setdefault(entry.key, []).append(entry)
    merged: dict[int, Entry | None] = {}
    for first, *repeats in groups.values():
        if repeats:
            merged[id(first)] = _merged(rewrite, [first, *repeats])
            merged |= dict.fromkeys(map(id, repeats))
    rewrite.change(lambda entry: id(entry) in merged, lambda entry: merged[id(entry)])


def _merged(rewrite: Rewrite, group: list[Entry]) -> Entry:
    """Return one entry that says what all of them do, and report pins that contradict it."""
    # A URL is the most specific, pip runs after conda, and `matplotlib` holds `matplotlib-base`.
    last_first = reversed(group)  # among equals, the last line wins
    winner, *others = sorted(
        last_first,
        key=lambda pin: (not pin.url, not pin.is_pinned, pin.source != "pip", len(pin.name)),
    )
    kept, conflicting = [winner, *others], []
    if not can_be_met(intersection(entry.specifier for entry in group)):
        kept, limits = [winner], winner.specifier
        for entry in others:
            if can_be_met(both := intersection((limits, entry.specifier))):
                kept, limits = [*kept, entry], both
            else:
                conflicting.append(entry)

    merged = replace(winner, extras=tuple(sorted({name for pin in group for name in pin.extras})))
    if winner.source == "conda":  # whose `|` cannot be combined with a further limit
        kept = [pin for pin in kept if pin.conda_version and "|" not in f"{winner}{pin}"]
        kept = kept if winner.conda_version else []
        clauses = ",".join(dict.fromkeys(entry.conda_version for entry in kept))
        merged = replace(merged, conda_version=clauses or winner.conda_version)
    if len(kept) > 1:
        merged = replace(merged, specifier=intersection(entry.specifier for entry in kept))
    if conflicting:
        involved = {*map(id, (winner, *conflicting))}
        times = "twice" if len(conflicting) == 1 else f"{len(involved)} times"
        rewrite.report(
            (entry for entry in group if id(entry) in involved),
            f"{winner.key} is pinned {times}, and `{winner}` is the one that is used.",
            "error" if any(entry.source == winner.source for entry in conflicting) else "warning",
            "pin-conflict",
        )
    return merged
