"""Serve a recording of the public index on loopback, with ETags, gzip, metadata files and 30 ms of latency.

It prints its address, and runs until it is stopped. What is not recorded yet is fetched when it is first asked for, so
run a job once before you time it. Wheels and source archives are not served.
"""

from __future__ import annotations

import argparse
import asyncio
import gzip
import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path

import requests
from platformdirs import user_cache_path
from recording import CONNECTIONS, JSON_PAGE, Recording

from updater.project.config.indexes import public_index

LATENCY = 0.03
HANDSHAKE = 2 * LATENCY
"""What a new connection costs: one round trip for TCP, and one for TLS."""
DEFAULT_FOLDER = user_cache_path("hermetic-updater-benchmarks")

_PAGE_PATH = re.compile(r"/simple/([\w.-]+)/")
_METADATA_PATH = re.compile(r"/files/([\w.-]+)/\w+/([^/]+\.whl)\.metadata")
_PAGE_HEADERS = {"Content-Type": JSON_PAGE, "Content-Encoding": "gzip", "Cache-Control": "max-age=600, public"}
_METADATA_HEADERS = {"Cache-Control": "max-age=31536000, immutable, public"}


class Response:
    """An answer that is encoded once, so that serving it costs one write."""

    def __init__(self, status: int, headers: dict[str, str] | None = None, body: bytes = b"") -> None:
        self.status = status
        self._etag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
        headers = {**(headers or {}), "ETag": self._etag}
        self._not_modified = _encode_head(HTTPStatus.NOT_MODIFIED, headers)
        self._head = _encode_head(status, {**headers, "Content-Length": str(len(body))})
        self._whole = self._head + body

    def for_request(self, request: str) -> bytes:
        """Return what to send, given the request's line and headers."""
        if self.status == HTTPStatus.OK and f"\r\nif-none-match: {self._etag}" in request.lower():
            return self._not_modified
        return self._head if request.startswith("HEAD ") else self._whole


class ReplayIndex:
    """Answers from memory, on one thread. Other threads only read and add to the recording."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._responses: dict[str, asyncio.Future[Response]] = {}
        self._threads = ThreadPoolExecutor(CONNECTIONS)

    async def serve(self, port: int) -> None:
        """Print the address, and serve for ever."""
        server = await asyncio.start_server(self._serve_connection, "127.0.0.1", port, backlog=1024)
        print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/simple", flush=True)
        await server.serve_forever()

    async def _serve_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            await asyncio.sleep(HANDSHAKE)
            while True:
                request = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
                response = await self._respond(request.split(" ", 2)[1])
                writer.write(response.for_request(request))

    async def _respond(self, path: str) -> Response:
        if path not in self._responses:
            self._responses[path] = asyncio.wrap_future(self._threads.submit(self._build_response, path))
        pending = self._responses[path]
        await asyncio.sleep(LATENCY)
        response = await pending
        if response.status not in (HTTPStatus.OK, HTTPStatus.NOT_FOUND):
            self._responses.pop(path, None)
        return response

    def _build_response(self, path: str) -> Response:
        try:
            if found := _PAGE_PATH.fullmatch(path):
                return Response(HTTPStatus.OK, _PAGE_HEADERS, self._compressed_page(found[1]))
            if found := _METADATA_PATH.fullmatch(path):
                return Response(HTTPStatus.OK, _METADATA_HEADERS, self._recording.metadata(found[1], found[2]))
        except requests.HTTPError as error:
            return Response(error.response.status_code)
        except Exception as error:
            print(f"{path} was not recorded: {error!r}", file=sys.stderr)
            return Response(HTTPStatus.BAD_GATEWAY)
        return Response(HTTPStatus.NOT_FOUND)

    def _compressed_page(self, project: str) -> bytes:
        page = self._recording.page(project)
        for file in page["files"]:
            # The public index has a hash in each link too, so the page compresses no better than the real one.
            file["url"] = f"/files/{project}/{file['hashes']['sha256']}/{file['filename']}"
            file["core-metadata"] = file.get("core-metadata") or file["filename"].endswith(".whl")
        return gzip.compress(json.dumps(page).encode(), compresslevel=4, mtime=0)


def _encode_head(status: int, headers: dict[str, str]) -> bytes:
    lines = [f"HTTP/1.1 {status:d} ", *(f"{name}: {value}" for name, value in headers.items())]
    return ("\r\n".join(lines) + "\r\n\r\n").encode()


@contextmanager
def running_replay() -> Iterator[str]:
    """Run this script in a process of its own, and give the address of its index."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            if not url:
                raise SystemExit("the replay index did not start")
            yield url
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="the recording (default: %(default)s)")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    options = parser.parse_args()

    index = ReplayIndex(Recording(options.folder, public_index()))
    with suppress(KeyboardInterrupt):
        asyncio.run(index.serve(options.port))


if __name__ == "__main__":
    main()
