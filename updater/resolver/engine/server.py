"""Serves offers to the engines as simple indexes on loopback.

Each version appears as one py3-none-any stand-in with the target's markers already applied, so an engine on any
host and any Python answers for the target.
"""

from __future__ import annotations

import contextlib
import io
import json
import secrets
import socketserver
import threading
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.dependency import Dependency, with_extras
from updater.model.markers import marker_matches
from updater.resolver.problem import ResolutionProblem
from updater.resolver.target_index import Rejection

# A release that turns out to be unusable once its metadata is read depends on this, which has no versions.
_IMPOSSIBLE = "hermetic-updater-impossible"


@dataclass
class Session:
    offer: ResolutionProblem
    url: str
    served: set[Dependency] = field(default_factory=set)
    failure: Exception | None = None
    """An engine may work around a failed request, so its answer counts only while this is None."""


class EngineIndexServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.sessions: dict[str, Session] = {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """An engine hangs up on requests that it no longer needs."""

    @contextlib.contextmanager
    def serving(self, offer: ResolutionProblem) -> Iterator[Session]:
        # The random part keeps other users of the host from reading private indexes through this port.
        token = secrets.token_hex(16)
        self.sessions[token] = Session(offer, f"http://127.0.0.1:{self.server_address[1]}/{token}/")
        try:
            yield self.sessions[token]
        finally:
            del self.sessions[token]


class _Handler(socketserver.StreamRequestHandler):
    """The engines only ever GET and HEAD, and http.server's parsing would cost more than the answers do."""

    server: EngineIndexServer
    disable_nagle_algorithm = True

    def handle(self) -> None:
        while request := self.rfile.readline(4096):
            while self.rfile.readline(4096).strip():
                pass
            method, path, _ = request.decode("ascii").split()
            kind, body = self._answer(*unquote(path).strip("/").split("/"))
            head = (
                f"HTTP/1.1 {'200 OK' if kind else '404 Not Found'}\r\nContent-Type: {kind or 'text/plain'}\r\n"
                f"Content-Length: {len(body)}\r\nCache-Control: no-store\r\n\r\n"
            )
            self.wfile.write(head.encode() + (body if method == "GET" else b""))

    def _answer(self, token: str, *parts: str) -> tuple[str, bytes]:
        session = self.server.sessions.get(token)
        if not session or session.failure or len(parts) not in (1, 2):
            return "", b""
        try:
            name = canonicalize_name(parts[0])
            if len(parts) == 1:
                return "application/vnd.pypi.simple.v1+json", _page(session.offer, name)
            version = Version(parts[1].split("-")[1])
            metadata = _metadata(session, name, version)
            return "application/octet-stream", metadata if parts[1].endswith(".metadata") else _wheel(
                name, version, metadata
            )
        except Exception as error:
            session.failure = error
            return "", b""


def _stem(name: str, version: Version) -> str:
    return f"{name.replace('-', '_')}-{version}"


def _page(offer: ResolutionProblem, name: str) -> bytes:
    filenames = [
        f"{_stem(name, each)}-py3-none-any.whl" for each in (() if name == _IMPOSSIBLE else offer.versions(name))
    ]
    files = [{"filename": each, "url": quote(each), "hashes": {}, "core-metadata": True} for each in filenames]
    return json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files}).encode()


def _metadata(session: Session, name: str, version: Version) -> bytes:
    release, target = session.offer.release(name, version), session.offer.view.target
    fields = ["Metadata-Version: 2.3", f"Name: {name}", f"Version: {version}"]
    if isinstance(release, Rejection):
        return "\n".join([*fields, f"Requires-Dist: {_IMPOSSIBLE}", ""]).encode()
    fields += [f"Provides-Extra: {extra}" for extra in sorted(release.extras)]
    for dependency in release.requires:
        field = f"Requires-Dist: {plain(dependency)}"
        if marker_matches(dependency.marker, target):
            fields.append(field)
        elif "extra" in dependency.marker:
            extras = sorted(release.extras & dependency.marker_extras if dependency.marker_extras else release.extras)
            fields += [
                f'{field}; extra == "{extra}"' for extra in extras if marker_matches(dependency.marker, target, extra)
            ]
        if dependency.names_prerelease and dependency.applies_to(target, release.extras):
            session.served.add(dependency)
    return "\n".join([*fields, ""]).encode()


def plain(dependency: Dependency) -> str:
    """With no URL and no marker: the view has dealt with both. `===` is pip's alone, and the proof holds it."""
    return with_extras(dependency.name, dependency.extras) + dependency.specifier.replace("===", "==")


def _wheel(name: str, version: Version, metadata: bytes) -> bytes:
    folder, buffer = f"{_stem(name, version)}.dist-info", io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(f"{folder}/METADATA", metadata)
        archive.writestr(f"{folder}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{folder}/RECORD", "")
    return buffer.getvalue()
