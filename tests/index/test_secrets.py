"""What a variable puts into an address, and any query on a link, is never written, printed or cached."""

import json

import pytest

from tests.support.packages import wheel
from tests.support.project import THIS_PYTHON
from tests.support.server import Answer

HERMETIC = "[tool.updater.bazel]\nhermetic = true\n"


def places_with(secret, project, *runs):
    files = [path for folder in (project.root, project.cache) for path in folder.rglob("*") if path.is_file()]
    found = [path.name for path in files if secret.encode() in path.read_bytes()]
    return found + [run.text for run in runs if secret in run.text]


def serve(server, path, package, link):
    entry = {"filename": package.filename, "url": link, "hashes": {"sha256": package.sha256}}
    server.files[path] = json.dumps({"files": [entry]}).encode()


@pytest.mark.parametrize("token", ["Wordlike", "abc", "v1.Qw3rTy.c2ln"])
@pytest.mark.parametrize("link", ["../../files", "{own}/{token}/files", "{cdn}/{token}/files"])
@pytest.mark.parametrize("variable", ["CORP_INDEX", "TOKEN", "UPDATER_INDEX_URL"])
def test_a_token_in_the_path_of_an_index(project, index, other, token, link, variable):
    lib = wheel("lib 1.0")
    link = link.format(own=index.base, cdn=other.base, token=token)
    serve(index, f"/{token}/simple/lib/", lib, f"{link}/{lib.filename}")
    index.files[f"/{token}/files/{lib.filename}"] = other.files[f"/{token}/files/{lib.filename}"] = lib.data
    env = {variable: token if variable == "TOKEN" else f"{index.base}/{token}/simple"}
    written = {"CORP_INDEX": "${CORP_INDEX}", "TOKEN": f"{index.base}/${{TOKEN}}/simple", "UPDATER_INDEX_URL": "public"}
    project.configure("lib\n", index=written[variable], tables=HERMETIC)

    runs = [project.run("lock", "-v", env=env), project.run("export", "-v", code=1, env=env)]
    runs.append(project.run("lock", "--upgrade", "--offline", "-v", env=env))
    index.fail(f"/{token}/files", 404)
    other.fail(f"/{token}/files", 404)
    runs.append(project.run("wheelhouse", "house", "-v", code=3, env=env))
    assert project.pins() == "lib==1.0"
    assert places_with(f"/{token}/", project, *runs) == []


@pytest.mark.parametrize("link", ["{file}?t=c0ffee11", "{file}?c0ffee11", "http://u:c0ffee11@{host}{file}"])
def test_a_query_or_login_on_a_link(project, index, link):
    lib = wheel("lib 1.0")
    serve(index, "/simple/lib/", lib, link.format(file=f"/f/{lib.filename}", host=index.base.removeprefix("http://")))
    index.intercept = lambda request, _: Answer(200, lib.data) if request.path.startswith("/f/") else None
    project.configure("lib\n", python=THIS_PYTHON, tables=HERMETIC)
    runs = [project.run(*command, "-v") for command in (["lock"], ["lock", "-U", "--offline"], ["wheelhouse", "house"])]
    assert places_with("c0ffee11", project, *runs) == []


@pytest.mark.parametrize("line", ["lib @ {url}?t=c0ffee11", "lib @ ${{WHEEL}}", "${{WHEEL}}", "lib @ {login}"])
def test_a_requirement_that_would_put_a_secret_in_the_lock(project, index, line):
    url = f"{index.base}/files/{index.publish(wheel('lib 1.0')).filename}"
    project.configure(line.format(url=url, login=url.replace("://", "://u:c0ffee11@")) + "\n")
    for command in "lock", "check":
        run = project.run(command, code=2, env={"WHEEL": url.replace("files", "c0ffee11")})
        assert "requirements.in:1: error" in run.text
        assert "[secret-in-url]" in run.text
        assert "c0ffee11" not in run.text


@pytest.mark.parametrize("query", ["raw=true", "t=${TOKEN}"])
def test_a_flag_or_a_variable_in_a_query_is_locked_as_written(project, index, query):
    lib = wheel("lib 1.0")
    index.intercept = lambda *_: Answer(200, lib.data)
    project.configure(f"lib @ {index.base}/{lib.filename}?{query}\n")
    run = project.run("lock", "-v", env={"TOKEN": "c0ffee11"})
    assert project.lock().pins[0].source.url.endswith(f"?{query}")
    assert places_with("c0ffee11", project, run) == []


def test_an_index_option_keeps_its_variable(project, index):
    project.configure("--extra-index-url ${CORP}\n")
    assert 'url = "${CORP}"' in project.run("lock", code=2, env={"CORP": "https://corp.invalid/word/simple"}).text


def test_an_overridden_url_in_metadata_is_recorded_without_its_secrets(project, index):
    index.publish(wheel("app 1.0", "lib @ https://u:c0ffee11@corp.invalid/lib-1-py3-none-any.whl?t=c0ffee11"))
    index.publish(wheel("lib 1.0"))
    project.configure("app\n", override_dependencies=["lib"])
    project.run("lock")
    project.run("check", "--online")
    assert "c0ffee11" not in project.read(project.lock_path())
