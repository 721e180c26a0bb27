"""The user's own conda as the engine, with its cache, settings and plugins."""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from envkit._base import processes
from envkit._base.errors import EnvkitError, UsageError
from envkit._base.progress import Progress
from envkit._base.redact import redact
from envkit._base.settings.settings import Settings
from envkit._model.packages import CondaPackage, Lock
from envkit._solve.engines.engine import failure, unsolvable, virtual_packages
from envkit._solve.engines.linked_files import share_conda_packages
from envkit._solve.engines.pip import install_with_pip


class CondaEngine:
    """The engine behind `--engine conda`."""

    def __init__(self, settings: Settings) -> None:
        if settings.conda.executable is None:
            raise UsageError(
                "`--engine conda` needs conda, which is neither on PATH nor in CONDA_EXE.",
                "Leave the flag out: the embedded engine needs nothing installed.",
            )
        self._conda = settings.conda.executable
        self._settings = settings

    def read_ahead(self, platform: str) -> None:
        """Each of conda's solves is a process of its own, which can be given nothing."""

    def solve(
        self,
        specs: Sequence[str],
        constraints: Sequence[str],
        platform: str,
        installed: Sequence[CondaPackage] = (),
    ) -> list[CondaPackage]:
        kept = [f"{package.name} =={package.version}" for package in installed]
        assumed = virtual_packages(platform, self._settings)
        variables = {
            "CONDA_SUBDIR": platform,
            "CONDA_PINNED_PACKAGES": "&".join([*constraints, *kept]),
            **{f"CONDA_OVERRIDE_{name[2:].upper()}": value for name, value in assumed.items()},
        }
        with tempfile.TemporaryDirectory() as folder:
            arguments = ["create", "--json", "--dry-run", "--no-default-packages"]
            arguments += [f"--prefix={folder}/env", *self._channel_flags()]
            actions = self._run("solve with conda", [*arguments, *specs], variables)["actions"]
        fetched = {record["name"]: record for record in actions.get("FETCH", ())}
        return [
            CondaPackage(fetched.get(linked["name"]) or self._cached_record(linked))
            for linked in actions["LINK"]
        ]

    def install(
        self,
        lock: Lock,
        prefix: Path,
        specs: Sequence[str],
        progress: Progress,
        after_wheels: Callable[[], object] = lambda: None,
    ) -> None:
        what = f"{len(lock.conda)} conda packages"
        sizes = {package.name: package.size for package in lock.conda}
        # `conda create` would clear the folder, and with it the mark of an unfinished build.
        (prefix / "conda-meta").mkdir(exist_ok=True)
        (prefix / "conda-meta" / "history").touch()
        with progress.fetching(what, sizes), tempfile.TemporaryDirectory() as folder:
            explicit = Path(folder, "explicit.txt")
            lines = ["@EXPLICIT", *(package.explicit_line for package in lock.conda)]
            explicit.write_text("\n".join(lines), "utf-8")
            # conda copies its command line into the prefix's history.
            channels = map(redact, self._channel_flags())
            self._run(
                f"install {what}",
                ["install", f"--prefix={prefix}", f"--file={explicit}", *channels],
                {"CONDA_REGISTER_ENVS": "false"},  # until the build has succeeded
            )
        share_conda_packages(prefix)
        install_with_pip(lock, prefix, self._settings, progress)
        after_wheels()

    def _channel_flags(self) -> list[str]:
        addresses = map(self._settings.conda.channel_addresses, self._settings.channels)
        return ["--override-channels", *(f"--channel={first}" for first, *_ in addresses)]

    def _cached_record(self, linked: Mapping[str, Any]) -> dict[str, Any]:
        """Read a record from conda's cache, as conda prints only those that it must download."""
        for folder in self._settings.conda.pkgs_dirs:
            path = folder / linked["dist_name"] / "info" / "repodata_record.json"
            if path.exists():
                return dict(json.loads(path.read_bytes()))
        raise EnvkitError(
            f"conda has {linked['dist_name']} in its cache, but not its record.",
            "Run `conda clean --tarballs` and try again.",
        )

    def _run(self, doing: str, arguments: list[str], variables: dict[str, str]) -> Any:
        options = ["--yes", "--quiet"]
        if self._settings.offline:
            options.append("--offline")
        result = processes.run([self._conda, arguments[0], *options, *arguments[1:]], env=variables)
        try:
            reply = json.loads(result.stdout[result.stdout.index("{") :])
        except ValueError:
            reply = {}  # with --json, conda would not say why an explicit file failed
        if result.status:
            result = processes.ProcessResult(
                result.status, "", reply.get("message") or result.stderr
            )
            if any(part in reply.get("exception_name", "") for part in ("Unsatisf", "NotFound")):
                raise unsolvable("conda packages", result.error_output)
            raise failure(doing, result)
        return reply
