"""Rules for what an environment lacks: a module, a system's package, or a release that fits."""

from collections.abc import Iterator

from envkit._base.remedies import ProvideName, Require
from envkit._diagnose.explain.conditions import Rule
from envkit._diagnose.explain.context import LogContext
from envkit._diagnose.explain.patterns import Match
from envkit._diagnose.explain.rules.removed import MISSING, missing_name
from envkit._model.modules import SystemPackage, known_modules
from envkit._model.package_names import framework_named

_NO_MODULE = ("No module named '{module}'",)


def _system_patterns(package: SystemPackage) -> Iterator[str]:
    for library in package.libraries:
        yield f"{library}{{|.0|.1|.2|.3|.6}}: cannot open shared object file"
    for program in package.programs:
        yield f"No such file or directory: '{program}'"
        yield f"{program}: {{command |}}not found"
    yield from package.signs


def _system_rule(package: SystemPackage) -> Rule:
    wanted = f"conda-forge::{package.conda.replace(' ', '=').removesuffix('.*')}"
    return Rule(
        code="system-package-missing",
        patterns=tuple(_system_patterns(package)),
        message=f"The code needs {package.title}, which the system and the environment lack.",
        fix=(f"This needs no root: envkit install {wanted}",),
        remedy=Require(package.conda, f"the code needs {package.title}", "conda"),
    )


def _has_left_python(match: Match, context: LogContext) -> bool:
    """An error names the outermost part that is missing, so any longer name has another cause."""
    return any(missing_name(match) in removal.names for removal in known_modules().standard)


def _removal_details(match: Match, context: LogContext) -> dict[str, str]:
    name = missing_name(match)
    removal = known_modules().standard_removal_of(name)
    assert removal
    step = (
        f"pip install {removal.backport}"
        if removal.backport
        else "Update the package that uses it."
    )
    return {"missing": name, "last": str(removal.last), "step": step}


def _provider(match: Match) -> str | None:
    """Return the distribution of a top-level module. A namesake may be the project's own."""
    providers = known_modules().distributions.get(match.fields["module"], ())
    return next((name for name in providers[:1] if not framework_named(name)), None)


RULES = (
    *map(_system_rule, known_modules().system),
    Rule(
        code="python-too-new",
        patterns=MISSING[:2] + MISSING[3:4],
        when=_has_left_python,
        details=_removal_details,
        message="The code uses {missing}, which Python has only up to version {last}.",
        fix=("{step}", "Or go back to that Python: envkit update --python {last}"),
    ),
    Rule(
        code="dependency-too-new",
        patterns=("No module named 'pkg_resources'",),
        message="The code imports pkg_resources, which setuptools has only up to version 81.",
        fix=('pip install "setuptools<81"',),
    ),
    Rule(
        code="module-missing",
        patterns=_NO_MODULE,
        unless=("dependency-too-new", "setup-script", "isolated-build"),
        when=lambda match, context: bool(_provider(match)),
        details=lambda match, context: {"provider": _provider(match) or ""},
        message="The code imports {module}, which is in the package {provider}.",
        fix=("envkit install {provider}",),
    ),
    Rule(
        code="dependency-too-new",
        patterns=("{name}() takes {0|1} positional argument{s|} but",),
        needs=("librosa",),
        when=lambda match, context: "keyword-only" in match.evidence,
        message="From 0.10 on, librosa takes most of its arguments only by name.",
        fix=('pip install "librosa<0.10"', "Or name the arguments in the call."),
    ),
    Rule(
        code="dependency-too-old",
        patterns=("has model type `{module}` but Transformers does not recognize this",),
        message="The installed transformers is older than the model type {module}.",
        fix=("envkit update transformers",),
        remedy=lambda match: ProvideName(
            f"transformers.models.{match.fields['module'].replace('-', '_')}"
        ),
    ),
    Rule(
        code="wheel-unfit",
        patterns=("version `GLIBC_{version}' not found (required by...-packages/{name}",),
        message="The wheel that holds {name} needs glibc {version}, and this system's is older.",
        fix=(
            "Take an earlier release of that package, or compile it here from source:",
            "pip install --force-reinstall --no-deps --no-binary :all: PACKAGE",
            "flash-attn compiles only with FLASH_ATTENTION_FORCE_BUILD=TRUE.",
        ),
    ),
    Rule(
        code="package-unavailable",
        patterns=(
            "Please use pip<24.1 if you need to use this version",
            "since it has invalid metadata:...suffix can only be used with",
        ),
        message="From 24.1 on, pip ignores old releases whose metadata breaks today's rules.",
        fix=('pip install "pip<24.1"', "`envkit install` takes such releases as they are."),
    ),
)
