"""A folder served on loopback, which can also ask for a password, use TLS, or act as a proxy."""

import base64
import contextlib
import functools
import http.server
import ssl
import threading
from urllib.parse import urlsplit


class _Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        self.server.requests.append(self.path)
        self.path = urlsplit(self.path).path  # a proxy is asked for whole URLs
        if self.server.login and self.headers["Authorization"] != self.server.login:
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.send_header("Content-Length", "0")
            self.end_headers()
            return None
        return super().send_head()

    def log_message(self, *arguments):
        pass


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        pass  # clients that are killed, or refuse the certificate


@contextlib.contextmanager
def serve(root, login=None, certificate=None):
    server = _Server(("127.0.0.1", 0), functools.partial(_Handler, directory=root))
    server.requests = []
    server.login = login and "Basic " + base64.b64encode(login.encode()).decode()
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
