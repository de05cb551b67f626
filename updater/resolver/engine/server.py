"""A simple index on loopback, which serves stand-in releases to the engines."""

from __future__ import annotations

import contextlib
import secrets
import socketserver
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.resolver.engine.stand_ins import StandIns

_MAX_LINE = 4096
_POLL_SECONDS = 0.01


@dataclass
class _Session:
    stand_ins: StandIns
    failure: Exception | None = None


class StandInServer(socketserver.ThreadingTCPServer):
    """Serves the stand-ins of several runs at once, each under its own URL."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._sessions: dict[str, _Session] = {}
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()

    def close(self) -> None:
        """Stop serving."""
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Print nothing: an engine hangs up on requests that it no longer needs."""

    @contextlib.contextmanager
    def serving(self, stand_ins: StandIns) -> Iterator[str]:
        """Yield the URL of an index of these stand-ins.

        An engine may work around a request that failed, by choosing another version. So if answering any request
        raised an error, that error is raised when the block ends, whatever the engine made of it.
        """
        # The random part keeps other users of the host from reading private indexes through this port.
        token = secrets.token_hex(16)
        session = self._sessions[token] = _Session(stand_ins)
        try:
            yield f"http://127.0.0.1:{self.server_address[1]}/{token}/"
        finally:
            del self._sessions[token]
            if session.failure:
                raise session.failure

    def answer(self, path: str) -> tuple[str, bytes] | None:
        """Return the content type and body for /TOKEN/NAME/ or /TOKEN/NAME/FILE, or None for "not found"."""
        token, *parts = unquote(path).strip("/").split("/")
        session = self._sessions.get(token)
        if not session or session.failure or len(parts) not in (1, 2):
            return None
        try:
            return _content(session.stand_ins, *parts)
        except Exception as error:
            session.failure = error
            return None


def _content(stand_ins: StandIns, project: str, filename: str = "") -> tuple[str, bytes]:
    name = canonicalize_name(project)
    if not filename:
        return "application/vnd.pypi.simple.v1+json", stand_ins.page(name)
    version = Version(filename.split("-")[1])
    if filename.endswith(".metadata"):
        return "application/octet-stream", stand_ins.metadata(name, version)
    return "application/octet-stream", stand_ins.wheel(name, version)


class _Handler(socketserver.StreamRequestHandler):
    """The engines send only GET and HEAD, and http.server's parsing would cost more than the answers do."""

    server: StandInServer
    disable_nagle_algorithm = True

    def handle(self) -> None:
        while request_line := self.rfile.readline(_MAX_LINE):
            while self.rfile.readline(_MAX_LINE).strip():
                pass  # No header matters.
            method, path, _ = request_line.decode("ascii").split()
            found = self.server.answer(path)
            status = "200 OK" if found else "404 Not Found"
            content_type, body = found or ("text/plain", b"")
            head = (
                f"HTTP/1.1 {status}\r\n"
                f"Content-Type: {content_type}\r\n"
                f"Content-Length: {len(body)}\r\n"
                "Cache-Control: no-store\r\n\r\n"
            )
            self.wfile.write(head.encode() + (body if method == "GET" else b""))
