"""A package index on the loopback interface, which can be told to misbehave."""

import io
import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler

from support.server import LoopbackServer

LINUX = "manylinux_2_28_x86_64"


class LoopbackIndex(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.yanked = set()
        self.html = False
        self.ranges = "served"
        self.authorization = None
        self.files_url = "../.."
        # What goes wrong with the next requests for wheels: a status, "truncate" or "stall".
        self.faults = []
        self.seen = []
        self.bytes_sent = 0
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def publish(self, name, version, members, *, requires=(), python="cp311", platform=LINUX):
        stem = f"{name.replace('-', '_')}-{version}"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        metadata += "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, data in {**members, f"{stem}.dist-info/METADATA": metadata}.items():
                archive.writestr(path, data)
        abi = "none" if platform == "any" else python
        filename = f"{stem}-{python.removesuffix('t')}-{abi}-{platform}.whl"
        self.files[filename] = content.getvalue()
        return filename


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.seen.append(self.headers)
        if self.server.authorization not in (None, self.headers["Authorization"]):
            self._reply(401)
        elif project := re.search(r"/simple/([\w-]+)/$", self.path):
            self._page(project[1].replace("-", "_"))
        else:
            self._wheel(self.server.files[self.path.rpartition("/")[2].partition("?")[0]])

    def _page(self, project):
        index = self.server
        files = [
            {
                "filename": name,
                "url": f"{index.files_url}/{name}?token=hush",
                "yanked": name in index.yanked,
                "upload-time": "2030-01-02T03:04:05Z",
            }
            for name in index.files
            if name.startswith(f"{project}-")
        ]
        if not files:
            self._reply(404)
        elif index.html:
            page = "".join(
                f'<a href="{file["url"]}#sha256=0"{" data-yanked" * file["yanked"]}>file</a>'
                for file in files
            )
            self._reply(200, page.encode(), {"Content-Type": "text/html"})
        else:
            kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
            self._reply(200, json.dumps({"files": files}).encode(), kind)

    def _wheel(self, content):
        index = self.server
        fault = index.faults.pop(0) if index.faults else None
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if fault == "stall":
            index.closing.wait()
        elif isinstance(fault, int):
            self._reply(fault)
        elif asked and index.ranges == "refused":
            self._reply(501)
        elif asked and index.ranges != "ignored":
            start, last = int(asked[1]) + (index.ranges == "wrong"), int(asked[2])
            part = {"Content-Range": f"bytes {start}-{last}/{len(content)}"}
            self._reply(206, content[start : last + 1], part, fault)
        else:
            self._reply(200, content, {}, fault)

    def _reply(self, status, body=b"", headers=None, fault=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.server.bytes_sent += len(body)
        self.wfile.write(body[: len(body) // 2] if fault == "truncate" else body)
