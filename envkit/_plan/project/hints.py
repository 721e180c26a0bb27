"""What only a README, an image or the like names, which is weaker evidence than a list."""

from envkit._base.versions import minor_of, without_local
from envkit._model.package_names import framework_of
from envkit._model.project import Entry, Project
from envkit._model.stack import Stack
from envkit._plan.project.extensions import is_known_extension
from envkit._plan.project.rewrite import Rewrite


def rewrite_hints(rewrite: Rewrite, project: Project) -> None:
    """Mark those packages, and leave out the ones that would be compiled for nothing."""
    imported = {statement.top.lower().replace("_", "-") for statement in project.code.imports}

    def is_needless(entry: Entry) -> bool:
        is_unused = project.code.dependencies and entry.key.removesuffix("-full") not in imported
        return bool(entry.origin == "readme" and is_unused and is_known_extension(entry))

    rewrite.report(
        rewrite.drop(is_needless),
        "These are left out: they take long to compile, no requirements file lists them, and the "
        "code can be imported without them.",
        fix="To have one, name it on the command line.",
    )
    rewrite.report(
        rewrite.where(lambda entry: entry.origin == "readme" and not entry.is_constraint),
        "These come from a README or a script alone, so they give way to the other packages.",
    )


def report_unfollowed(rewrite: Rewrite, project: Project, stack: Stack) -> None:
    """Name each Python, CUDA and release of a framework that is suggested, and is not taken."""
    for kind, title, taken in (("python", "Python", stack.python), ("cuda", "CUDA", stack.cuda)):
        instead = f"{title} {minor_of(taken)}" if taken else f"no {title}"
        rewrite.report(
            (
                setting
                for setting in project.settings
                if setting.kind == kind and not (taken and setting.text == str(minor_of(taken)))
            ),
            f"The environment has {instead}, and not the {title} that these name.",
            fix=f"`--{kind}` asks for another.",
        )
    for release in stack.releases:
        rewrite.report(
            (
                entry
                for entry in rewrite.where(lambda entry: entry.is_suggestion)
                if framework_of(entry) == release.framework.name
                and release.version not in without_local(entry.specifier)
            ),
            f"The environment has {release}, and not the release that these name.",
        )
