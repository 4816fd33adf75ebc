"""A proxy between the workers and the web process, which can repeat requests and lose answers."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_LOST_ANSWERS = 0.3


class Relay(ThreadingHTTPServer):
    def __init__(self, web_port: int, seed: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.web_port = web_port
        self.rng = random.Random(seed)
        self.unreliable = False
        self.repeated = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """A worker that is killed hangs up in the middle of a request."""


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.server.unreliable and self.command == "POST":
            self.server.repeated += 1
            with ThreadPoolExecutor(2) as pool:
                _, (status, content) = pool.map(self._forward, [body, body])
            if self.server.rng.random() < _LOST_ANSWERS:
                return
        else:
            status, content = self._forward(body)
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def _forward(self, body: bytes) -> tuple[int, bytes]:
        connection = HTTPConnection("127.0.0.1", self.server.web_port, timeout=120)
        try:
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            return answer.status, answer.read()
        except (OSError, HTTPException):
            return 502, b""
        finally:
            connection.close()
