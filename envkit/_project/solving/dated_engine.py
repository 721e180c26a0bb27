"""An engine that solves conda's Python packages as of a day, and all else as of now."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timezone
from pathlib import Path

from envkit._engines.engine import Engine, Unsolvable
from envkit._lock.model import CondaPackage, Lock
from envkit._plan.packages import name_of
from envkit._progress import Progress
from envkit._project.names import INSTALLERS
from envkit._project.solving.channels import Channels
from envkit._project.solving.complaints import names_in


@dataclass(frozen=True)
class DatedEngine:
    """A cut-off for the whole channel would also hide Python, OpenSSL and cuDNN."""

    engine: Engine
    channels: Channels
    day: date

    def solve(
        self, specs: Sequence[str], constraints: Sequence[str], platform: str
    ) -> list[CondaPackage]:
        packages = self.engine.solve(specs, constraints, platform)
        ceilings = self._ceilings(packages, [*specs, *constraints])
        while ceilings:
            try:
                return self.engine.solve(specs, [*constraints, *ceilings.values()], platform)
            except Unsolvable as error:
                blamed = set(names_in(error)) & ceilings.keys() or ceilings.keys()
                ceilings = {name: spec for name, spec in ceilings.items() if name not in blamed}
        return packages

    def install(self, lock: Lock, prefix: Path, specs: Sequence[str], progress: Progress) -> None:
        self.engine.install(lock, prefix, specs, progress)

    def _ceilings(self, packages: list[CondaPackage], limits: list[str]) -> dict[str, str]:
        """For each package that is too new, the last version within its limits that is not."""
        own_limit = {name_of(spec): spec for spec in limits}
        late = {
            package.name: (own_limit.get(name_of(package.name), package.name), package.version)
            for package in packages
            if package.is_python_package
            and package.name not in INSTALLERS
            and _built(package) > self.day
        }
        self.channels.look_up(spec for spec, _ in late.values())
        ceilings = {}
        for name, (spec, version) in late.items():
            then = [each for each in self.channels.usable(spec) if each.existed_on(self.day)]
            if then and then[-1].version != version:
                ceilings[name_of(name)] = f"{name} <={then[-1].version}"
        return ceilings


def _built(package: CondaPackage) -> date:
    milliseconds = package.record.get("timestamp") or 0
    return datetime.fromtimestamp(milliseconds / 1000, timezone.utc).date()
