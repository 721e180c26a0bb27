"""For each requirement, the ways to install it, from the most faithful to leaving it out."""

import re
from dataclasses import dataclass, field, replace
from datetime import date

from packaging.version import Version

from envkit._base.findings import Code
from envkit._model import package_names
from envkit._model.project import Entry, Project
from envkit._plan.project.cuda import PINNED_BY_PLAN
from envkit._solve.channels import ChannelRecord, Channels
from envkit._solve.relax import Choice

# PyPI has packages of these names, but they are not what conda means by them.
_ONLY_FROM_CONDA = {"python", *PINNED_BY_PLAN}


@dataclass(frozen=True)
class Rejection:
    """Why one way to install a requirement did not work."""

    code: Code
    reason: str
    packages: tuple[str, ...] = ()  # that the solver named


@dataclass(eq=False)
class Candidates:
    """The ways to install one requirement, best first. None means leaving it out."""

    entry: Entry
    options: list[Entry | None]
    index: int = 0
    rejections: dict[Entry, Rejection] = field(default_factory=dict)

    @property
    def current(self) -> Entry | None:
        return self.options[self.index]

    @property
    def remaining(self) -> list[Entry | None]:
        return self.options[self.index + 1 :]

    @property
    def is_from_conda(self) -> bool:
        return self.current is not None and self.current.source == "conda"

    @property
    def is_lost(self) -> bool:
        """Whether the version that was asked for is given up, or the whole package."""
        return not self.current or self.current.is_pinned != self.entry.is_pinned

    def choice(self) -> Choice:
        """Return the options from the current one on, with what it costs to give up each."""
        costs = [_priority(self.entry, option) for option in self.options[self.index : -1]]
        return Choice(f"{self.entry.key} {self.entry.source} {self.entry}", costs)

    def advance(self, rejection: Rejection) -> None:
        """Move to the next option, and keep the current one to be tried again."""
        assert self.current
        self.rejections[self.current] = rejection
        self.index += 1

    def reject(self, rejection: Rejection) -> None:
        """Remove the current option for good."""
        assert self.current
        self.rejections[self.current] = rejection
        del self.options[self.index]


def _priority(entry: Entry, option: Entry | None) -> int:
    """Rank an option so that hints give way first, and a version before a whole package."""
    if entry.key == "python":  # which every error names, so it outranks the other versions
        return 3
    of_version, of_package = (0, 1) if entry.is_hint else (2, 4)
    return of_version if option and option.specifier else of_package


def pip_candidates(entry: Entry) -> Candidates:
    if entry.url:
        return Candidates(entry, [entry])
    looser = [] if entry.is_constraint else [entry.loosened()]
    return Candidates(entry, [*dict.fromkeys([entry, *looser]), None])


def venv_candidates(entry: Entry, project: Project) -> Candidates:
    options: list[Entry | None] = [None]
    if _may_be_on_pypi(entry, project):
        options = pip_candidates(entry.for_pip()).options
    rejection = Rejection("package-unavailable", "A virtual environment holds no conda packages.")
    return Candidates(entry, options, rejections={entry: rejection})


def conda_forms(entry: Entry) -> list[Entry]:
    """Return the entry as written, then without its build, then without its version."""
    return [*dict.fromkeys([entry, replace(entry, build=""), entry.loosened()])]


def conda_candidates(
    entry: Entry, project: Project, channels: Channels, python: Version, day: date | None
) -> Candidates:
    """Return a conda entry's options, with the same version from PyPI before a looser pin."""
    records = channels.records(entry.name)
    if entry.key in _ONLY_FROM_CONDA:
        on_pypi = False
    elif records:
        on_pypi = records[-1].is_python_package and entry.key[0].isalnum()
    else:
        on_pypi = _may_be_on_pypi(entry, project)

    candidates = Candidates(entry, [])
    for form in conda_forms(entry):
        usable = channels.usable(str(form))
        # No PEP 440 specifier says what conda's 2020d says.
        has_pip_form = on_pypi and not form.build and bool(form.specifier) == form.is_pinned
        options = [form] if usable else []
        if has_pip_form:
            options.append(form.for_pip())
        if not usable:
            missing = "such version" if records else "such package"
            if channels.records(str(form)):
                missing = f"build for Python {python}"
            reason = f"There is no {missing} in {channels}."
            candidates.rejections[form] = Rejection("package-unavailable", reason)
        elif day and _is_too_new(form, usable, day):
            reason = f"Nothing in {channels} is old enough."
            candidates.rejections[form] = Rejection("project-changed", reason)
            options.reverse()
        candidates.options += options
    candidates.options.append(None)
    return candidates


def _is_too_new(entry: Entry, records: list[ChannelRecord], day: date) -> bool:
    is_dated = entry.version is None and entry.key not in package_names.INSTALLERS
    return is_dated and not any(record.existed_on(day) for record in records)


def _may_be_on_pypi(entry: Entry, project: Project) -> bool:
    """Return whether PyPI's package of this name would be the same one, and not a stranger's."""
    listed = [setting.text for setting in project.settings if setting.kind == "channel"]
    is_public = all(
        map(package_names.is_public_channel, [entry.channel] if entry.channel else listed)
    )
    is_native = entry.build and not re.search(r"py|^\d+$", entry.build)
    is_plumbing = package_names.LINKED_LIBRARIES.fullmatch(
        entry.key
    ) or package_names.is_not_python(entry)
    return is_public and not (is_native or is_plumbing)
