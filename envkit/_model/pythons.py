"""When each release of Python came out, from `recipes/pythons.yaml`."""

import functools
from datetime import date

from packaging.version import Version

from envkit._base.files import RECIPES
from envkit._base.versions import minor_of
from envkit._model.documents import Record, read_data


class _Pythons(Record, frozen=True):
    released: dict[Version, list[date]]  # the day of each patch of a minor


@functools.cache
def _pythons() -> _Pythons:
    return read_data(RECIPES / "pythons.yaml", _Pythons)


def replaced_on(python: Version) -> date | None:
    """Return the day on which a patch stopped being its minor's newest. For the last, its own."""
    days = _pythons().released.get(minor_of(python), [])
    known = days[python.micro : python.micro + 2] if len(python.release) > 2 else []
    return known[-1] if known else None
