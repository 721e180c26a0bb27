"""Answering questions about the channels, whose indexes are read once for them all."""

import contextlib
import functools
import json
import sys
from operator import attrgetter
from typing import Any

import rattler
from rattler.exceptions import SolverError

from envkit._solve.engines.worker.network import NO_BUILD, Network
from envkit._solve.engines.worker.records import to_record
from envkit._solve.engines.worker.watch import Watch

_Json = dict[str, Any]


async def answer_questions(request: _Json, watch: Watch) -> None:
    """Read a question from each line of stdin, and reply with a line on stdout."""
    channels = _Channels(request)
    for number, question in enumerate(map(json.loads, sys.stdin)):
        watch.awaited["the index"] = number  # so that another question counts as an advance
        try:
            answer = await getattr(channels, question.pop("action"))(**question)
        except SolverError as error:
            print(json.dumps({"conflict": str(error)}), flush=True)
        else:
            if answer is not None:
                print(json.dumps({"answer": answer}), flush=True)
        watch.awaited.clear()


class _Channels:
    def __init__(self, request: _Json) -> None:
        self._sources = functools.cache(Network(request).sources)

    async def read_ahead(self, platform: str) -> None:
        """Fetch and parse what every environment needs. This has no reply."""
        channels, gateway = self._sources()
        await gateway.query(channels, _subdirs(platform), ["python", "pip"])

    async def search(self, specs: list[str], platform: str, python: str) -> dict[str, list[_Json]]:
        """Return the records that match each spec, in order of version."""
        channels, gateway = self._sources()
        names = sorted({text.split()[0] for text in specs})
        sources = await gateway.query(channels, _subdirs(platform), names, recursive=False)
        by_name: dict[str, list[rattler.RepoDataRecord]] = {}
        for record in (record for records in sources for record in records):
            by_name.setdefault(record.name.normalized, []).append(record)
        interpreter = rattler.PackageRecord("python", python, NO_BUILD, 0, "noarch")
        return {
            text: [
                _describe(record, interpreter)
                for record in sorted(by_name.get(text.split()[0], ()), key=attrgetter("version"))
                if spec.matches(record)
            ]
            for text, spec in zip(specs, map(rattler.MatchSpec, specs), strict=True)
        }

    async def solve(
        self,
        specs: list[str],
        constraints: list[str],
        installed: list[_Json],
        platform: str,
        virtual_packages: dict[str, str],
    ) -> list[_Json]:
        virtual = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), NO_BUILD
            )
            for name, version in virtual_packages.items()
        ]
        defaults = {"subdir": platform}  # py-rattler needs it, and `conda-meta` may lack it
        solve_with = functools.partial(
            rattler.solve,
            specs=specs,
            platforms=_subdirs(platform),
            virtual_packages=virtual,
            constraints=constraints,
            locked_packages=[to_record(defaults | fields) for fields in installed],
            channel_priority=rattler.ChannelPriority.Disabled,
        )
        records = None
        if installed:  # which may be all that is needed, and then no channel has to be read
            with contextlib.suppress(SolverError):
                records = await solve_with([])
        if records is None:
            channels, gateway = self._sources()
            records = await solve_with(channels, gateway=gateway)
        return [
            {**json.loads(record.to_json()), "fn": record.file_name, "url": record.url}
            for record in records
        ]


def _subdirs(platform: str) -> list[rattler.Platform]:
    return [rattler.Platform(platform), rattler.Platform("noarch")]


def _describe(record: rattler.RepoDataRecord, python: rattler.PackageRecord) -> _Json:
    # Only the version is compared, and the build of Python is left to the solver.
    needs = [" ".join(spec.split()[:2]) for spec in record.depends if spec.split()[0] == "python"]
    return {
        "version": str(record.version),
        "built": record.timestamp and record.timestamp.date().isoformat(),
        "is_python_package": bool(needs),
        "suits_python": all(rattler.MatchSpec(need).matches(python) for need in needs),
    }
