"""A package index and file server on loopback."""

import base64
import hashlib
import html
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    """A value of None leaves the header out. Without Content-Length, the body ends with the connection."""
    cut: bool = False
    """Promise the whole body, and send half."""
    hang: bool = False
    trickle: bool = False
    """Send the body a byte at a time, slowly."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        owner = self.server.owner
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = owner.respond(self)
        headers = {"Content-Length": len(answer.body), **answer.headers}
        self.close_connection = answer.cut or answer.hang or headers["Content-Length"] is None
        if answer.hang:
            owner.closed.wait(60)
            return
        self.send_response(answer.status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self._send_body(answer)

    do_HEAD = do_POST = do_GET

    def _send_body(self, answer):
        if answer.cut:
            self.wfile.write(answer.body[: len(answer.body) // 2])
        elif answer.trickle:
            for byte in answer.body:
                self.wfile.write(bytes([byte]))
                self.server.owner.closed.wait(0.05)
        else:
            self.wfile.write(answer.body)

    def log_message(self, *arguments):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, address):
        """Clients hang up on purpose."""


class Server:
    """Serves published packages under /simple and /files, and whatever is in `files` by path."""

    def __init__(self, tls=None):
        """`tls` is a server's `ssl.SSLContext`."""
        self.projects = {}
        self.files = {}
        self.requests = []
        """The path of each request."""
        self.answers = []
        """The path and status of each request."""
        self.login = None
        """What a request must send, as "user:password"."""
        self.html = False
        self.hashes = True
        self.metadata_files = True
        self.metadata_hashes = False
        self.ranges = True
        self.etags = False
        self.intercept = None
        """Is called with each request and its true answer, and may return another answer."""
        self.closed = threading.Event()
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner = self
        if tls:
            self._listener.socket = tls.wrap_socket(
                self._listener.socket, server_side=True, do_handshake_on_connect=False
            )
        self.base = f"{'https' if tls else 'http'}://127.0.0.1:{self._listener.server_port}"
        self.url = f"{self.base}/simple"
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        if not self.closed.is_set():
            self.closed.set()
            self._listener.shutdown()
            self._listener.server_close()

    def publish(self, *packages):
        """Serve packages and lists of packages, and return the first package."""
        flat = [package for item in packages for package in (item if isinstance(item, list) else [item])]
        for package in flat:
            self.projects.setdefault(package.name, {})[package.filename] = package
            self.files[f"/files/{package.filename}"] = package.data
            self.files[f"/files/{package.filename}.metadata"] = package.metadata.encode()
        return flat[0]

    def fail(self, prefix, status):
        """Answer with a status wherever the path starts with a prefix."""
        self.intercept = lambda request, _: Answer(status) if request.path.startswith(prefix) else None

    def respond(self, request):
        self.requests.append(request.path)
        answer = self.answer(request.path, request.headers)
        if self.intercept:
            answer = self.intercept(request, answer) or answer
        if self.etags and answer.status == 200:
            answer = _with_etag(answer, request.headers["If-None-Match"])
        self.answers.append((request.path, answer.status))
        return answer

    def answer(self, path, headers):
        """Return the true answer for a path, which `intercept` may ask for another path than the request's."""
        if self.login and headers["Authorization"] != basic_auth(self.login):
            return Answer(401)
        # pip escapes the plus sign of a local version.
        path = path if path in self.files else path.replace("%2B", "+")
        if path in self.files and (self.metadata_files or not path.endswith(".metadata")):
            return self._file(self.files[path], headers["Range"])
        found = re.fullmatch(r"/simple/([^/]+)/", path)
        if not found or found[1] not in self.projects:
            return Answer(404)
        entries = [self._entry(package) for package in self.projects[found[1]].values()]
        if self.html:
            page = f"<html><body><h1>Links for {found[1]}</h1>{''.join(map(_anchor, entries))}</body></html>"
            return Answer(200, page.encode(), {"Content-Type": "text/html"})
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": found[1], "files": entries})
        return Answer(200, page.encode(), {"Content-Type": "application/vnd.pypi.simple.v1+json"})

    def _file(self, data, wanted):
        if not (self.ranges and wanted):
            return Answer(200, data)
        first, last = wanted.removeprefix("bytes=").split("-")
        start = int(first) if first else max(0, len(data) - int(last))
        end = min(int(last) + 1, len(data)) if first and last else len(data)
        return Answer(206, data[start:end], {"Content-Range": f"bytes {start}-{end - 1}/{len(data)}"})

    def _metadata_listing(self, package):
        if not (self.metadata_files and package.filename.endswith(".whl")):
            return False
        return {"sha256": hashlib.sha256(package.metadata.encode()).hexdigest()} if self.metadata_hashes else True

    def _entry(self, package):
        return {
            "filename": package.filename,
            "url": f"../../files/{package.filename}",
            "hashes": {"sha256": package.sha256} if self.hashes else {},
            "requires-python": package.requires_python,
            "core-metadata": self._metadata_listing(package),
            "yanked": package.yanked,
            "size": len(package.data),
            "upload-time": package.uploaded,
        }


def basic_auth(login):
    """Return the Authorization header for "user:password"."""
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def _with_etag(answer, known_etag):
    etag = f'"{hashlib.sha256(answer.body).hexdigest()[:16]}"'
    if known_etag == etag:
        return Answer(304, headers={"ETag": etag})
    return Answer(200, answer.body, {**answer.headers, "ETag": etag})


def _anchor(entry):
    fragment = "".join(f"#{name}={value}" for name, value in entry["hashes"].items())
    attributes = {"href": entry["url"] + fragment}
    if entry["requires-python"]:
        attributes["data-requires-python"] = entry["requires-python"]
    if entry["core-metadata"]:
        attributes["data-core-metadata"] = "true"
    if entry["yanked"]:
        attributes["data-yanked"] = ""
    listed = " ".join(f'{name}="{html.escape(value)}"' for name, value in attributes.items())
    return f"<a {listed}>{entry['filename']}</a><br>\n"
