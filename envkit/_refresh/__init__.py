"""Comparing a `recipes/` folder with the published wheels, and adding new releases to it."""

from envkit._refresh.core import refresh
from envkit._refresh.difference import Difference

__all__ = ["Difference", "refresh"]
