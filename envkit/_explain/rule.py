"""The form of a rule."""

from collections.abc import Callable
from dataclasses import dataclass

from envkit._explain.conditions import Condition, always
from envkit._explain.setting import Setting
from envkit._findings import Code, Severity


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A cause, and the ways in which programs word it.

    `message` may name the fields of its wordings. `needs` (any one) and `unless` name clues, or
    the codes of earlier rules. Each line of the fix is a text, or a function that gives one.
    """

    code: Code
    severity: Severity = "error"
    wordings: tuple[str, ...]
    needs: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    when: Condition = always
    message: str
    fix: tuple[str | Callable[[Setting], str], ...] = ()
