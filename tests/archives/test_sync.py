import json
import random
import socket
import subprocess
import time

import pytest
import requests

from tests.support.packages import tar_of, zip_of
from tests.support.tools import tool

SMALL = tar_of({"lib/a": "a"})
CREDENTIALS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "not-a-secret", "AWS_REGION": "us-east-1"}


def configure(project, index, mirror, **archives):
    tables = f"[tool.updater.bazel]\nmirrors = [{mirror}]\nrequire-mirrors = true\n"
    for name, data in archives.items():
        index.files[f"/{name}"] = data
        tables += f'[tool.updater.archives.{name}]\nurl = "{index.base}/{name}"\n'
    project.configure("", tables=tables)


def test_a_folder_is_filled_and_never_overwritten(project, index, tmp_path):
    configure(project, index, f'"{(tmp_path / "mirror").as_uri()}"', lib=SMALL)
    assert project.codes("lock") == ["mirror-missing"]
    project.run("archive", "sync")
    project.run("lock")
    copy = tmp_path / "mirror" / index.base.removeprefix("http://") / "lib"
    assert copy.read_bytes() == SMALL
    copy.write_bytes(b"other")
    assert project.codes("archive", "sync") == ["mirror-mismatched"]
    assert copy.read_bytes() == b"other"


def test_an_upload_counts_only_once_it_is_read_back(project, index, other):
    configure(project, index, f'{{ url = "{other.base}", upload = "elsewhere" }}', lib=SMALL)
    assert project.codes("archive", "sync") == ["mirror-missing"]
    assert "lockfiles/archives.lock" not in project.files()


@pytest.fixture
def s3(tmp_path):
    names = [f"{part}.port{grpc}" for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")]
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in names]
    ports = {name: listener.getsockname()[1] for name, listener in zip(names, sockets, strict=True)}
    for listener in sockets:
        listener.close()
    command = [tool("misc", "weed"), "server", "-s3", f"-dir={tmp_path}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += [
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        "-master.peers=none",
        "-volume.minFreeSpace=0",
    ]
    command += ["-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())]
    key = {"accessKey": CREDENTIALS["AWS_ACCESS_KEY_ID"], "secretKey": CREDENTIALS["AWS_SECRET_ACCESS_KEY"]}
    users = [{"name": "test", "credentials": [key], "actions": ["Admin"]}, {"name": "anonymous", "actions": ["Admin"]}]
    (tmp_path / "users.json").write_text(json.dumps({"identities": users}))
    command.append("-s3.config=users.json")
    base = f"http://127.0.0.1:{ports['s3.port']}"
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log, cwd=tmp_path) as server:
        try:
            for _ in range(240):
                assert server.poll() is None, (tmp_path / "log").read_text()[-2000:]
                try:
                    requests.put(f"{base}/mirror", timeout=10)
                    if requests.put(f"{base}/mirror/ready", b"x" * 2000, timeout=30).ok:
                        break
                except requests.RequestException:
                    pass
                time.sleep(0.25)
            else:
                pytest.fail((tmp_path / "log").read_text()[-2000:])
            yield base
        finally:
            server.kill()


@pytest.mark.tools
def test_a_real_s3_server(project, index, s3):
    large = zip_of({"big/blob": random.Random(0).randbytes(12 * 2**20)})
    configure(project, index, f'{{ url = "{s3}/mirror/p", upload = "s3://mirror/p" }}', small=SMALL, large=large)
    env = {**CREDENTIALS, "AWS_ENDPOINT": s3}
    assert project.codes("archive", "sync", code=0, env=env).count("uploaded") == 2
    folder = f"{s3}/mirror/p/{index.base.removeprefix('http://')}"
    assert requests.get(f"{folder}/large", timeout=30).content == large
    assert ".part" not in requests.get(f"{s3}/mirror?list-type=2", timeout=30).text
    assert f"{folder}/small" in project.read("bazel/updater.MODULE.bazel")
    assert "uploaded" not in project.codes("archive", "sync", code=0, env=env)

    requests.put(f"{folder}/small", b"other", timeout=30)
    assert project.codes("archive", "sync", env=env) == ["mirror-mismatched"]
    assert requests.get(f"{folder}/small", timeout=30).content == b"other"
