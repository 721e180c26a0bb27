"""What `create` and `sync` say of the hashes that a project pins."""

from dataclasses import asdict
from typing import Any

from envkit._base.progress import counted
from envkit._model.solution import Solution

_MOST_NAMED = 8


def hash_rows(environment: Solution) -> list[tuple[str, str]]:
    """Return the closing lines on the hashes, of which a project that pins none has none."""
    if not environment.hash_pins:
        return []
    from envkit._plan.project.hashes import hash_outcome  # slow to import

    outcome = hash_outcome(environment)
    text = f"the project's are enforced for {counted(len(outcome.enforced), 'package')}"
    if unpinned := outcome.unpinned:
        names = ", ".join(unpinned) if len(unpinned) <= _MOST_NAMED else f"{len(unpinned)} others"
        text += f"; it pins none for {names}"
    lapsed = (
        ("", f"the hash of {pin.requested} no longer applies: {pin.instead}")
        for pin in outcome.lapsed
    )
    return [("Hashes", text), *lapsed]


def hashes_json(environment: Solution) -> dict[str, Any] | None:
    if not environment.hash_pins:
        return None
    from envkit._plan.project.hashes import hash_outcome  # slow to import

    return asdict(hash_outcome(environment))
