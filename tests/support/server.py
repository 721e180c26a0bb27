"""A folder served on loopback, which can ask for a password, use TLS, act as a proxy, or fail."""

import base64
import bz2
import contextlib
import functools
import http.server
import re
import ssl
import threading
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

_used_ports = set()


@dataclass
class Drops:
    """A file whose connection drops at each of these shares of its size."""

    shares: list
    serves_ranges: bool = True
    garbles: bool = False  # the rest of the file
    starts: list = field(default_factory=list)  # the share at which each reply began


class _Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        self.server.requests.append(self.path)
        self.path = urlsplit(self.path).path  # a proxy is asked for whole URLs
        given = base64.b64decode((self.headers["Authorization"] or "")[6:]).decode()
        folder = self.path.split("/")[1]
        self.server.logins_seen.add((folder, given))
        needed = self.server.logins.get(folder, self.server.login)
        if needed and given != needed:
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.send_header("Content-Length", "0")
            self.end_headers()
            return None
        if drops := next((v for part, v in self.server.drops.items() if part in self.path), None):
            return self.drop(drops)
        fault = next((each for each in self.server.faults if each in self.path), None)
        return self.misbehave(self.server.faults[fault]) if fault else super().send_head()

    def end_headers(self):
        if self.server.is_changing:
            self.send_header("Cache-Control", "no-cache")
        super().end_headers()

    def do_CONNECT(self):
        self.server.requests.append(self.path)
        self.send_error(403)

    def drop(self, drops):
        content = Path(self.translate_path(self.path)).read_bytes()
        size, wanted = len(content), self.headers["Range"] or ""
        asked = drops.serves_ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", wanted)
        start, end = (int(asked[1]), int(asked[2] or size - 1) + 1) if asked else (0, size)
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", str(end - start))
        if drops.serves_ranges:
            self.send_header("Accept-Ranges", "bytes")
        if asked:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        self.end_headers()
        if asked and asked[2]:  # a piece, as of a wheel's metadata
            self.wfile.write(content[start:end])
        elif self.command == "GET":
            drops.starts.append(round(start / size, 1))
            end = int(size * drops.shares.pop(0)) if drops.shares else size
            self.wfile.write(content[start:end][:: -1 if asked and drops.garbles else 1])

    def misbehave(self, fault):
        if isinstance(fault, int):
            return self.send_error(fault)
        path = Path(self.translate_path(self.path))
        content = (path / "index.html" if path.is_dir() else path).read_bytes()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        altered = content  # in a way that only the hash shows
        if fault == "altered" and content[:2] == b"PK":
            altered = content[:10] + b"\1" + content[11:]
        elif fault == "altered":
            altered = bz2.compress(bz2.decompress(content), compresslevel=8)
        if self.command == "GET":
            self.wfile.write(altered if fault == "altered" else content[: len(content) // 2])
        if fault == "stalled" and self.command == "GET":
            self.server.stalling.set()
            self.rfile.read()  # until the client gives up
        return None

    def log_message(self, *arguments):
        pass


class LoopbackServer(http.server.ThreadingHTTPServer):
    """Each has a port of its own, or a shared cache would answer with an earlier one's pages."""

    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        while self.server_port in _used_ports:
            self.server_close()
            super().__init__(("127.0.0.1", 0), handler)
        _used_ports.add(self.server_port)

    def handle_error(self, request, client_address):
        pass  # clients that are killed, or refuse the certificate


@contextlib.contextmanager
def serve(root, login=None, certificate=None):
    server = LoopbackServer(functools.partial(_Handler, directory=root))
    server.requests = []
    server.faults = {}  # by part of a path: a status, "truncated", "altered" or "stalled"
    server.drops = {}  # `Drops`, by part of a path
    server.is_changing = False  # then clients must not trust their copies of its pages
    server.stalling = threading.Event()
    server.login = login
    server.logins = {}  # by top folder, for those that have their own
    server.logins_seen = set()  # pairs of top folder and login
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    user = f"{login}@" if login else ""
    server.url = f"{'https' if certificate else 'http'}://{user}127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
