"""Do the shell's settings, or hooks made by hand, get in the way?"""

import re
from collections.abc import Iterator

from envkit._doctor.activation import ENVKIT
from envkit._doctor.commands import fix_command
from envkit._doctor.model import Entry, Examination, File, Runtime
from envkit._doctor.xla_flags import DATA_DIR, names_a_file, parse_flags
from envkit._findings import Finding, Severity
from envkit._machine.libraries import is_cuda_library
from envkit._recipes.catalog import Catalog


def check(catalog: Catalog, examination: Examination) -> Iterator[Finding]:
    activation = examination.activation
    if any(runtime.build.release.has_xla for runtime in examination.runtimes):
        yield from _xla_flags(examination)
    for runtime in examination.runtimes:
        yield from _shadowing(examination, runtime)
    yield from _library_path(examination)
    if activation.failed_hook:
        yield Finding(
            code="library-path-pollution",
            severity="warning",
            message="An activation hook ends the shell or does not finish, so its settings and "
            "those of later hooks were not examined.",
            evidence=str(activation.failed_hook),
            fix="Correct or delete that file.",
        )
    if activation.hooks == "disabled":
        yield Finding(
            code="harmless",
            severity="info",
            message="ENVKIT_DISABLE is set, so the environment was examined without its hooks.",
            fix="Unset ENVKIT_DISABLE.",
        )


def _xla_flags(examination: Examination) -> Iterator[Finding]:
    if not (setting := examination.activation.variables.get("XLA_FLAGS")):
        return
    value = setting.value
    severity: Severity = "error"
    flags = parse_flags(value if examination.flags_file is None else examination.flags_file)
    fault: str | None = None
    dashes = re.search(r"(?:^|\s)-?([\u2010-\u2015\u2212])", value)
    if dashes:
        fault = f"has a typographic dash (U+{ord(dashes[1]):04X}) where a flag needs two hyphens"
    elif not value.strip():
        fault = "holds only white space, which XLA takes for the name of a file, and aborts"
    elif names_a_file(value) and examination.flags_file is None:
        fault = "does not start with a dash, so XLA takes it for the name of a file, and aborts"
    elif flags.unknown:
        fault = f"holds {flags.unknown[0]}, which is no flag, so XLA aborts"
    elif flags.dropped:
        word = flags.dropped.split()[0]
        fault = f"has a space outside quotes, so XLA drops everything from {word!r} on"
    elif re.search(rf'{DATA_DIR}="[^"\\]*\\[^"\\]', value):
        fault = "has a path in double quotes, between which XLA drops each backslash"
    elif examination.flags_file is not None:
        fault, severity = "names a file of flags, so no hook can add libdevice's folder", "warning"
    if fault:
        shown = value.removesuffix(examination.activation.added_flag)
        yield Finding(
            code="xla-flags-malformed",
            severity=severity,
            message=f"XLA_FLAGS {fault}.",
            evidence=f"XLA_FLAGS={shown!r}, from {setting.origin}",
            fix="Unset it there, or write each flag as --name='value' with plain hyphens.",
        )


def _shadowing(examination: Examination, runtime: Runtime) -> Iterator[Finding]:
    """Files from outside that win over the environment's own, by what lets them in."""
    winners = [
        (library.file, library.through)
        for name, library in runtime.libraries.items()
        if is_cuda_library(name) and library.is_usable
    ]
    winners += [(tool.file, tool.through) for tool in (runtime.libdevice, runtime.ptxas) if tool]
    pairs: dict[Entry, list[tuple[File, File]]] = {}
    for file, through in winners:
        own = file and runtime.own.get(file.path.name)
        if file and own and through and own.path != file.path:
            is_inside = file.path.is_relative_to(examination.environment.prefix)
            if not is_inside and through.origin != ENVKIT:
                pairs.setdefault(through, []).append((file, own))

    for through, files in pairs.items():
        is_older = any(a.version and b.version and a.version < b.version for a, b in files)
        fix = fix_command(examination)
        if examination.activation.hooks == "on":
            fix = f"Take {through.folder} out of the settings in {through.origin}."
        yield Finding(
            code="library-path-pollution",
            severity="error" if is_older else "warning",
            message=f"{runtime.build.release} takes {', '.join(a.path.name for a, _ in files)} "
            f"from {through.folder}, in place of the environment's own{', newer' * is_older} "
            f"cop{'y' if len(files) == 1 else 'ies'}.",
            evidence="\n".join(
                [f"that folder comes from {through.origin}", *(f"{a} hides {b}" for a, b in files)]
            ),
            fix=fix,
        )


def _library_path(examination: Examination) -> Iterator[Finding]:
    for entry, replaced in examination.whole_lib_folders.items():
        then = "envkit's hooks already offer the CUDA libraries alone."
        if examination.activation.hooks == "absent":
            then = f"Then offer the CUDA libraries alone: {fix_command(examination)}"
        yield Finding(
            code="library-path-pollution",
            severity="warning",
            message=f"All of {entry.folder} is on LD_LIBRARY_PATH, so system programs such as ssh "
            "and git load conda's libraries, and may not start.",
            evidence=f"from {entry.origin}"
            + f"; it replaces {', '.join(replaced)}" * bool(replaced),
            fix=f"Take it out of the settings in {entry.origin}.\n{then}",
        )
    for entry in examination.activation.paths["LD_LIBRARY_PATH"]:
        if not entry.folder:
            yield Finding(
                code="library-path-pollution",
                severity="info",
                message="LD_LIBRARY_PATH has an empty entry, so programs load libraries from the "
                "working directory.",
                evidence=f"from {entry.origin}",
                fix='Add to it as in LD_LIBRARY_PATH="DIR${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}".',
            )
