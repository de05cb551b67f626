import hashlib
import io
import random
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from updater.archives import buckets
from updater.model.errors import EnvironmentFailure
from updater.project.config.archives import Mirror, read_mirrors
from updater.project.config.table import parse_toml


@pytest.mark.parametrize(
    ("url", "upload", "region"),
    [
        ("https://s3.amazonaws.com/shop", "s3://shop", ""),
        ("https://s3.amazonaws.com/shop/bazel/", "s3://shop/bazel", ""),
        ("https://s3.eu-west-1.amazonaws.com/shop/bazel", "s3://shop/bazel", "eu-west-1"),
        ("https://s3-us-gov-west-1.amazonaws.com/shop", "s3://shop", "us-gov-west-1"),
        ("https://shop.s3.amazonaws.com", "s3://shop", ""),
        ("https://my.s3.shop.s3.ap-southeast-2.amazonaws.com/p", "s3://my.s3.shop/p", "ap-southeast-2"),
        ("https://shop.s3.dualstack.us-east-2.amazonaws.com", "s3://shop", "us-east-2"),
        ("http://shop.s3-website-us-west-2.amazonaws.com", "s3://shop", "us-west-2"),
        ("https://shop.s3-accelerate.amazonaws.com", "s3://shop", ""),
        ("https://shop.s3.cn-north-1.amazonaws.com.cn", "s3://shop", "cn-north-1"),
        ("https://storage.googleapis.com/shop/bazel", "gs://shop/bazel", ""),
        ("https://shop.storage.googleapis.com", "gs://shop", ""),
        ("https://s3.amazonaws.com", "", ""),
        ("https://s3.amazonaws.com.example/shop", "", ""),
    ],
)
def test_the_bucket_behind_a_url(url, upload, region):
    (mirror,) = read_mirrors(parse_toml(f'mirrors = ["{url}"]', "pyproject.toml"))
    assert (mirror.upload, mirror.region) == (upload, region)


class CreateOnlyBucket(BaseHTTPRequestHandler):
    """S3 for a writer who may not read, copy or delete."""

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.signatures.append(self.headers["Authorization"])
        if self.headers["If-None-Match"] != "*":
            self.answer(403)
        elif self.path in self.server.objects:
            self.answer(412)
        else:
            self.server.objects[self.path] = hashlib.sha256(body).hexdigest()
            self.answer(200)

    def refuse(self):
        self.answer(403)

    do_GET = do_HEAD = do_POST = do_DELETE = refuse

    def answer(self, status):
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.send_header("ETag", '"1"')
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def bucket(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), CreateOnlyBucket) as server:
        server.objects = {}
        server.signatures = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-a-secret")
        monkeypatch.setenv("AWS_REGION", "us-east-1")
        yield server
        server.shutdown()


def test_a_large_upload_needs_only_the_right_to_create(bucket, tmp_path):
    data = random.Random(0).randbytes(12 * 2**20)
    mirror = Mirror("https://mirror.example", "s3://shop/p", "eu-west-1")
    with tempfile.TemporaryFile() as file:
        file.write(data)
        assert buckets.upload(tmp_path, mirror, "host/large.zip", file)
        assert not buckets.upload(tmp_path, mirror, "host/large.zip", file)
    assert bucket.objects == {"/shop/p/host/large.zip": hashlib.sha256(data).hexdigest()}
    assert "/eu-west-1/s3/" in bucket.signatures[0]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for the AWS CLI is a shell script")
def test_a_profile_is_read_through_the_aws_command(bucket, tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_PROFILE", "release")
    monkeypatch.setenv("PATH", str(tmp_path))
    mirror = Mirror("https://mirror.example", "s3://shop", "")
    with tempfile.TemporaryFile() as file:
        with pytest.raises(EnvironmentFailure, match="no aws command"):
            buckets.upload(tmp_path, mirror, "a.zip", file)
        answer = '{\\"AccessKeyId\\": \\"key-of-$AWS_PROFILE\\", \\"SecretAccessKey\\": \\"made-up-1\\"}'
        (tmp_path / "aws").write_text(f'#!/bin/sh\necho "{answer}"\n')
        (tmp_path / "aws").chmod(0o755)
        assert buckets.upload(tmp_path, mirror, "a.zip", file)
    assert "Credential=key-of-release/" in bucket.signatures[0]


def test_a_folder_needs_no_library_and_keeps_what_it_has(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore.exceptions", None)
    mirror = Mirror("https://mirror.example", "folder", "")
    assert buckets.upload(tmp_path, mirror, "host/a.zip", io.BytesIO(b"first"))
    assert not buckets.upload(tmp_path, mirror, "host/a.zip", io.BytesIO(b"second"))
    assert {path.name: path.read_bytes() for path in (tmp_path / "folder/host").iterdir()} == {"a.zip": b"first"}
