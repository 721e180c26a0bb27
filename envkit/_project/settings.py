"""The lines of a file that are not packages, and why envkit does not act on them."""

import re
from collections.abc import Sequence

from envkit._project.mending import Mending
from envkit._project.model import Project, Setting


def report_settings(mending: Mending, project: Project, allowed_channels: Sequence[str]) -> None:
    """Nothing in a file chooses where packages come from: only the user's own settings do."""

    def of_kind(kind: str) -> list[Setting]:
        return [each for each in project.settings if each.kind == kind]

    channels = of_kind("channel") + [
        Setting("channel", entry.channel, entry.place) for entry in project.entries if entry.channel
    ]
    first_mentions = {each.text: each for each in reversed(channels)}
    mending.report(
        (
            each
            for each in channels
            if first_mentions[each.text] is each
            and not re.fullmatch(r"(?i)(.*/)?conda-forge/?|nodefaults|", each.text)
            and each.text not in allowed_channels
        ),
        "These channels are not used; conda-forge stands in where it has the package.",
        fix="To allow one, add `--channel NAME` to `envkit create`.",
    )
    mending.report(
        of_kind("index"),
        "A file's own indexes are not used, as any of them could replace any package.",
        "warning",
        fix="To allow one, set PIP_EXTRA_INDEX_URL or PIP_FIND_LINKS.",
    )
    mending.report(
        of_kind("include"),
        "Files that are included by URL are not read.",
        "warning",
        fix="Download each into the project, and include it by its path.",
    )
    mending.report(
        {each.text: each for each in reversed(of_kind("option"))}.values(),
        "These options of pip are not passed on. Downloads are checked against the index's hashes.",
    )
    mending.report(
        of_kind("variable"),
        "These variables are not set. The hooks set those that CUDA needs.",
        fix="Set others with `conda env config vars set`.",
    )
