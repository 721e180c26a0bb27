"""A mirror of one environment's packages, served on loopback at a limited rate."""

import contextlib
import fnmatch
import functools
import http.server
import json
import threading
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests
from bench import Bench
from packaging.utils import parse_wheel_filename
from ruamel.yaml import YAML

from envkit._base.files import file_digest

_PIECE = 2**16
_BURST = 0.01  # the seconds of idle line that a sender may make up for, as a buffer would


def copy_packages(bench: Bench, prefix: Path, root: Path) -> int:
    """Write a channel and an index with an environment's packages, and return their bytes."""
    records = [json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json")]
    for subdir in ("linux-64", "noarch"):
        (folder := root / "conda-forge" / subdir).mkdir(parents=True)
        index: dict[str, dict[str, Any]] = {"packages": {}, "packages.conda": {}}
        for record in (record for record in records if record["subdir"] == subdir):
            (folder / record["fn"]).write_bytes(requests.get(record["url"], timeout=180).content)
            kind = "packages.conda" if record["fn"].endswith(".conda") else "packages"
            index[kind][record["fn"]] = record | {"files": None, "paths_data": None}
        (folder / "repodata.json").write_text(json.dumps(index))

    *_, pins = YAML().load(prefix / "etc/envkit/environment.yml")["dependencies"]
    pip: list[str | Path] = [prefix / "bin/python", "-m", "pip", "download", "--no-deps"]
    bench.run([*pip, "--dest", root / "wheels", *pins["pip"]])
    # The solver looks these up too, though conda then provides them.
    wheels = [*(root / "wheels").iterdir()]
    for record in records:
        if record["name"] in ("packaging", "setuptools", "wheel"):
            bench.run([*pip, "--dest", root / "wheels", "{name}=={version}".format_map(record)])
    for wheel in [*(root / "wheels").iterdir()]:
        publish(wheel, root / "simple" / parse_wheel_filename(wheel.name)[0])
    return sum(record["size"] for record in records) + sum(wheel.stat().st_size for wheel in wheels)


def publish(wheel: Path, folder: Path) -> None:
    """Give a wheel its page, with its metadata beside it as on PyPI."""
    with zipfile.ZipFile(wheel) as archive:
        name = min(
            fnmatch.filter(archive.namelist(), "*.dist-info/METADATA"), key=lambda n: n.count("/")
        )
        wheel.with_name(f"{wheel.name}.metadata").write_bytes(archive.read(name))
    folder.mkdir(parents=True)
    link = f"../../wheels/{wheel.name}#sha256={file_digest(wheel)}"
    facts = 'data-core-metadata="true" data-upload-time="2020-01-01T00:00:00Z"'
    (folder / "index.html").write_text(f'<a href="{link}" {facts}>{wheel.name}</a>')


@contextlib.contextmanager
def serve_slowly(root: Path, rate: int) -> Iterator[str]:
    """Serve a folder, with this many bytes in a second for all connections together."""
    turn, free_at = threading.Lock(), 0.0

    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source: Any, outputfile: Any) -> None:
            nonlocal free_at
            while piece := source.read(_PIECE):
                with turn:
                    free_at = max(free_at, time.monotonic() - _BURST) + len(piece) / rate
                    delay = free_at - time.monotonic()
                time.sleep(max(delay, 0))
                outputfile.write(piece)

        def log_message(self, *arguments: Any) -> None:
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), functools.partial(Handler, directory=str(root))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
