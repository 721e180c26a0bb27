"""The user's conda installation and `.condarc`, read without starting conda."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from envkit._disk import typed_path
from envkit._errors import UsageError

_SYNONYMS = {
    "envs_path": "envs_dirs",
    "verify_ssl": "ssl_verify",
    "channel": "channels",
    "client_cert": "client_ssl_cert",
}
_SHAPES: dict[str, type | tuple[type, ...]] = {
    "channel_alias": str,
    "channels": list,
    "custom_channels": dict,
    "custom_multichannels": dict,
    "mirrored_channels": dict,
    "proxy_servers": dict,
    "ssl_verify": (bool, str),
    "client_ssl_cert": str,
    "envs_dirs": list,
    "pkgs_dirs": list,
    "register_envs": (bool, str),
    "remote_read_timeout_secs": (int, float, str),
}
_LIST_SEPARATORS = {"channels": ",", "envs_dirs": os.pathsep, "pkgs_dirs": ","}


@dataclass(frozen=True, kw_only=True)
class CondaSettings:
    executable: Path | None = None
    root: Path | None = None
    mamba_root: Path | None = None
    values: Mapping[str, Any] = field(default_factory=dict)

    @property
    def envs_dirs(self) -> list[Path]:
        """Where environments are found by name, in order."""
        folders = [*map(typed_path, self.values.get("envs_dirs", ()))]
        user = Path.home() / ".conda" / "envs"
        mamba = [self.mamba_root / "envs"] if self.mamba_root else []
        folders += [self.root / "envs", user, *mamba] if self.root else [*mamba, user]
        return list(dict.fromkeys(folders))

    @property
    def pkgs_dirs(self) -> list[Path]:
        if configured := self.values.get("pkgs_dirs"):
            return [*map(typed_path, configured)]
        if self.root:
            return [self.root / "pkgs", Path.home() / ".conda" / "pkgs"]
        return [self.mamba_root / "pkgs"] if self.mamba_root else []

    @property
    def proxies(self) -> dict[str, str]:
        servers = self.values.get("proxy_servers", {})
        return {scheme: servers[scheme] for scheme in ("http", "https") if servers.get(scheme)}

    @property
    def verifies_tls(self) -> bool:
        return not _is_false(self.values.get("ssl_verify"))

    @property
    def ca_bundle(self) -> str | None:
        setting = str(self.values.get("ssl_verify", True))
        if not self.verifies_tls or setting.lower() in ("true", "yes", "on", "1", "truststore"):
            return os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("CURL_CA_BUNDLE")
        if not typed_path(setting).exists():
            raise UsageError(
                f"conda's `ssl_verify` names {setting}, which does not exist.",
                "Correct it in your .condarc.",
            )
        return str(typed_path(setting))

    @property
    def registers_envs(self) -> bool:
        return not _is_false(self.values.get("register_envs"))

    @property
    def read_timeout(self) -> float:
        setting = str(self.values.get("remote_read_timeout_secs", 60))
        if not (re.fullmatch(r"\d+\.?\d*", setting) and float(setting)):
            raise UsageError(
                f"conda's `remote_read_timeout_secs` is {setting!r}, not a number of seconds.",
                "Correct it in your .condarc.",
            )
        return float(setting)

    def channel_addresses(self, name: str) -> list[str]:
        """Where the user gets a channel: its mirrors, or the bare name for the usual place."""
        if "://" in name:
            return [name]
        if os.path.isabs(name) or name.startswith((".", "~")):
            return [typed_path(name).as_uri()]
        values = self.values
        bases = (values.get("custom_channels", {}).get(name), values.get("channel_alias"))
        custom, alias = ([f"{str(base).rstrip('/')}/{name}"] if base else [] for base in bases)
        listed = [url for url in values.get("channels", ()) if url.rstrip("/").endswith(f"/{name}")]
        grouped = (
            values.get(key, {}).get(name) for key in ("mirrored_channels", "custom_multichannels")
        )
        addresses = next(filter(None, (*grouped, custom, listed, alias)), [name])
        return [
            Path(address).as_uri() if os.path.isabs(address) else address.rstrip("/")
            for address in ([addresses] if isinstance(addresses, str) else addresses)
        ]


def read_conda_settings() -> CondaSettings:
    executable = _find_conda()
    root = executable.parent.parent if executable else None
    mamba_root = typed_path(text) if (text := os.getenv("MAMBA_ROOT_PREFIX")) else None
    values: dict[str, Any] = {}
    for layer in (*map(_read_file, _config_files(root, mamba_root)), _read_variables()):
        for key, value in layer.items():
            if isinstance(value, list):
                value = [*value, *values.get(key, ())]
            elif isinstance(value, dict):
                value = {**values.get(key, {}), **value}
            values[key] = value
    return CondaSettings(executable=executable, root=root, mamba_root=mamba_root, values=values)


def _find_conda() -> Path | None:
    # Last, the conda that envkit itself is installed beside.
    beside = os.pathsep.join(str(Path(sys.prefix, folder)) for folder in ("bin", "Scripts"))
    for found in (
        os.getenv("CONDA_EXE"),
        shutil.which("conda"),
        shutil.which("conda", path=beside),
    ):
        if found and os.path.isfile(found):
            return Path(found).resolve()
    return None


def _config_files(root: Path | None, mamba_root: Path | None) -> Iterator[Path]:
    """conda's search path, each file overriding those before it, with mamba's files among them."""
    home = Path.home()
    system = ["C:/ProgramData/conda"] if os.name == "nt" else ["/etc/conda", "/var/lib/conda"]
    xdg = os.getenv("XDG_CONFIG_HOME")

    def within(*folders: Path | str | None) -> list[Path]:
        names = (".condarc", "condarc", "condarc.d", ".mambarc")
        return [Path(folder, name) for folder in folders if folder for name in names]

    places = [
        *within(*system, root, mamba_root, xdg and f"{xdg}/conda"),
        *within(home / ".config" / "conda", home / ".conda"),
        *(home / ".condarc", home / ".mambarc"),
        *within(os.getenv("CONDA_PREFIX")),
        *(typed_path(named) for key in ("CONDARC", "MAMBARC") if (named := os.getenv(key))),
    ]
    for place in places:
        if os.path.isdir(place):
            yield from sorted(path for path in place.iterdir() if path.suffix in (".yml", ".yaml"))
        elif os.path.isfile(place):
            yield place


def _read_file(path: Path) -> dict[str, Any]:
    from envkit._yaml import load_yaml

    document = load_yaml(path) or {}
    if not isinstance(document, dict):
        raise UsageError(f"{path} is not a list of `key: value` settings.", "Correct the file.")
    settings = {}
    for written, value in document.items():
        key = _SYNONYMS.get(written, written)
        if key in _SHAPES and value is not None:
            if not isinstance(value, _SHAPES[key]):
                raise UsageError(
                    f"{path}: `{written}` has the wrong kind of value.",
                    f"`conda config --describe {key}` shows what it takes.",
                )
            settings[key] = _expanded(value)
    return settings


def _read_variables() -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for written in (*_SYNONYMS, *_SHAPES):
        key = _SYNONYMS.get(written, written)
        if (text := os.getenv(f"CONDA_{written.upper()}")) and _SHAPES[key] is not dict:
            separator = _LIST_SEPARATORS.get(key)
            settings[key] = [*filter(None, text.split(separator))] if separator else text
    return settings


def _expanded(value: Any) -> Any:
    if isinstance(value, list):
        return [_expanded(str(item)) for item in value if item is not None]
    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items()}
    return os.path.expandvars(value) if isinstance(value, str) else value


def _is_false(value: object) -> bool:
    return str(value).lower() in ("false", "no", "off", "0")
