"""Poetry's version ranges in standard words. What is not one passes through, to fail later."""

import re

_CLAUSE = re.compile(r"(?:(\^|~(?!=)|===|[<>=!~]=|[<>=])\s*)?([^\s,]+)")


def pep440(versions: str) -> str:
    # No specifier can say "or", and the last alternative is the latest.
    clauses = _CLAUSE.findall(versions.rpartition("|")[2])
    return ",".join(_clause(*clause) for clause in clauses if clause[1] != "*")


def python_marker(versions: str) -> str:
    return " or ".join(
        " and ".join(
            f"python_full_version {operator} {version!r}"
            for operator, version in _CLAUSE.findall(pep440(alternative))
        )
        for alternative in re.split(r"\|+", re.sub(r"^(\d+\.\d+)$", r"\1.*", versions))
    )


def _clause(operator: str, version: str) -> str:
    numbers = re.match(r"\d{1,9}(\.\d{1,9})*", version, re.ASCII)
    if operator not in ("^", "~") or not numbers:
        return f"{'==' if operator in ('', '=') else operator}{version}"
    parts = [*map(int, numbers[0].split("."))]
    if operator == "~":
        kept = parts[:2]
    else:
        kept = parts[: next((index + 1 for index, part in enumerate(parts) if part), None)]
    return f">={version},<{'.'.join(map(str, [*kept[:-1], kept[-1] + 1]))}"
