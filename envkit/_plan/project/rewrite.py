"""Rewriting a project's requirements, with a finding for each change."""

import itertools
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from envkit._base.findings import Code, Finding, Severity
from envkit._base.progress import some_of
from envkit._model.project import Entry, Project, ProjectSetting, finding

EntryTest = Callable[[Entry], object]


@dataclass
class Rewrite:
    """A project's entries as they stand, and the findings that explain the changes so far."""

    entries: list[Entry]
    findings: list[Finding] = field(default_factory=list)
    left_out: list[Entry] = field(default_factory=list)  # wanted, and not to be had

    def where(self, test: EntryTest) -> list[Entry]:
        """Return the entries that pass a test."""
        return list(filter(test, self.entries))

    def drop(self, test: EntryTest) -> list[Entry]:
        """Remove the entries that pass a test, and return them."""
        return self.change(test, lambda entry: None)

    def change(self, test: EntryTest, edit: Callable[[Entry], Entry | None]) -> list[Entry]:
        """Edit the entries that pass a test, and return them as they were, for the evidence."""
        before = self.where(test)
        after = {id(entry): edit(entry) for entry in before}
        self.entries = [new for entry in self.entries if (new := after.get(id(entry), entry))]
        return before

    def report(
        self,
        lines: Iterable[Entry | ProjectSetting],
        message: str,
        severity: Severity = "info",
        code: Code = "project-changed",
        fix: str = "",
    ) -> None:
        """Add one finding for all these lines, if there are any."""
        lines = list(lines)
        if code in ("package-unavailable", "nvcc-missing"):
            self.left_out += [line for line in lines if isinstance(line, Entry)]
        # What a Dockerfile or a README only suggests is no fault of the project's.
        if all(isinstance(line, Entry) and line.is_suggestion for line in lines):
            severity = "info"
        if lines:
            self.findings.append(finding(code, severity, message, lines, fix))

    def note(self, message: str, severity: Severity = "info", fix: str = "") -> None:
        """Add a finding that concerns no line of the project."""
        self.findings.append(finding("project-changed", severity, message, (), fix))


def report_reading(rewrite: Rewrite, project: Project) -> None:
    """Report the files, the code and the words of install commands that were not read or taken."""
    if project.unread:
        unread = ", ".join(os.path.relpath(file, project.root) for file in project.unread)
        rewrite.note(f"These files are not read: {unread}. To use one instead, name it.")
    if unparsed := project.code.unparsed:
        rewrite.note(
            "These files are very large, or are not Python that envkit can parse, so only their "
            f"unindented imports are known: {some_of(unparsed)}."
        )
    if unreadable := project.code.unreadable:
        rewrite.note(
            f"These cannot be read, so any imports in them are unknown: {some_of(unreadable)}.",
            "warning",
            "If they hold code, check their permissions.",
        )
    if for_colab := project.code.for_colab:
        rewrite.note(
            f"`{for_colab[0]}` ({for_colab[0].place}) works only in Colab.",
            "warning",
            "Leave out the lines that use it.",
        )
    rewrite.report(
        _words_passed_over(project, "unusable"),
        "These words of install commands are passed over. Only names and versions are taken from "
        "such a file, and never an address, a path or what only a shell could tell.",
        "warning",
        fix="To have such a package, name it on the command line, as `NAME` or `'NAME @ URL'`.",
    )
    rewrite.report(
        _words_passed_over(project, "needless"),
        "These words of install commands are passed over, as they are options, tools or "
        "alternatives, or are in prose or a section on something else.",
    )
    rewrite.report(
        _words_passed_over(project, "system"),
        "These apt packages are not installed, as envkit knows no stand-in that needs no root.",
        fix="If the system lacks one, and conda-forge has it, add `conda-forge::NAME`.",
    )


def _words_passed_over(project: Project, kind: str) -> Iterator[ProjectSetting]:
    """Yield each command's words together, less those for what is installed in another way."""
    files = {os.path.abspath(file) for file in project.files}

    def is_covered(word: ProjectSetting) -> bool:
        path = re.sub(r"^(-[er]|--(editable|file|requirement))[ =]?", "", word.text)
        starts = (word.place.path.parent, project.root)
        paths = {os.path.abspath(os.path.join(start, path.replace("\\", "/"))) for start in starts}
        return bool(project.packages and path in (".", "./")) or not files.isdisjoint(paths)

    words = (word for word in project.settings if word.kind == kind and not is_covered(word))
    for _, command in itertools.groupby(words, key=lambda word: word.place):
        first, *rest = command
        text = " ".join(word.text for word in (first, *rest))
        for line in textwrap.wrap(text, 100, break_long_words=False, break_on_hyphens=False):
            yield replace(first, text=line)


def report_settings(rewrite: Rewrite, project: Project, allowed_channels: Sequence[str]) -> None:
    """Report the settings that are ignored, since a file never chooses where packages come from."""

    def of_kind(kind: str) -> list[ProjectSetting]:
        return [setting for setting in project.settings if setting.kind == kind]

    channels = of_kind("channel") + [
        ProjectSetting("channel", entry.channel, entry.place)
        for entry in project.entries
        if entry.channel
    ]
    first_mentions = {channel.text: channel for channel in reversed(channels)}
    rewrite.report(
        (
            channel
            for channel in channels
            if first_mentions[channel.text] is channel
            and not re.fullmatch(r"(?i)(.*/)?conda-forge/?|nodefaults|", channel.text)
            and channel.text not in allowed_channels
        ),
        "These channels are not used; conda-forge stands in where it has the package.",
        fix="To allow one, add `--channel NAME` to `envkit create`.",
    )
    rewrite.report(
        of_kind("index"),
        "A file's own indexes are not used, as any of them could replace any package.",
        "warning",
        fix="To allow one, set PIP_EXTRA_INDEX_URL or PIP_FIND_LINKS.",
    )
    rewrite.report(
        of_kind("include"),
        "Files that are included by URL are not read.",
        "warning",
        fix="Download each into the project, and include it by its path.",
    )
    rewrite.report(
        {option.text: option for option in reversed(of_kind("option"))}.values(),
        "These options of pip are not passed on.",
    )
    rewrite.report(
        of_kind("variable"),
        "These variables are not set. The hooks set those that CUDA needs.",
        fix="Set others with `conda env config vars set`.",
    )
