"""The rules, by subject. For each code the first that applies wins, so the surest come first."""

from envkit._diagnose.explain.rules import (
    building,
    containers,
    extensions,
    harmless,
    libraries,
    machine,
    missing,
    packages,
    removed,
    toolchain,
    xla,
)

RULES = (
    *building.RULES,
    *toolchain.RULES,
    *extensions.RULES,
    *libraries.RULES,
    *packages.RULES,
    *removed.RULES,
    *missing.RULES,
    *xla.RULES,
    *containers.RULES,
    *machine.RULES,
    *harmless.RULES,
)
