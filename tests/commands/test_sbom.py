"""`updater sbom`"""

import json
import shutil

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from inline_snapshot import snapshot
from packageurl import PackageURL

from tests.sdist.projects import backend_wheel, commit, project_files
from tests.support.packages import native, sdist, tar_of, wheel
from tests.support.project import INPUT, THIS_PYTHON, Project

VALIDATOR = JsonStrictValidator(SchemaVersion.V1_6)


def sbom(project, *flags, env=None):
    """Return the document, once the official schema has accepted it."""
    project.run("sbom", "-o", "out/sbom.json", *flags, env=env)
    text = project.read("out/sbom.json")
    assert VALIDATOR.validate_str(text) is None
    return json.loads(text)


def components(document):
    return {component["name"]: component for component in document["components"]}


def properties(component, name):
    return [entry["value"] for entry in component["properties"] if entry["name"] == f"hermetic-updater:{name}"]


def edges(document):
    labels = {
        entry["bom-ref"]: f"{entry['name']} {entry.get('version', '')}" for entry in document.get("components", [])
    }
    labels[document["metadata"]["component"]["bom-ref"]] = "project"
    return {
        labels[entry["ref"]].strip(): [labels[needed].strip() for needed in entry.get("dependsOn", [])]
        for entry in document["dependencies"]
    }


@pytest.fixture
def locked(project, index):
    index.publish(
        wheel("app 1.0", "lib", 'colors; sys_platform == "win32"', fields="License-Expression: MIT\n"),
        wheel("colors 1.0"),
        wheel("lib 1.0", "app"),
        native("lib 2.0", "312"),
        native("lib 2.0", "312", platform="win_amd64"),
    )
    project.configure("app\n", python="3.11 3.12", platforms=["linux-x86_64", "windows-x86_64"])
    project.run("lock")
    return project


def test_each_version_is_one_component_with_its_hashes_and_edges(locked):
    document = sbom(locked)
    assert edges(document) == snapshot(
        {
            "app 1.0": ["colors 1.0", "lib 1.0", "lib 2.0"],
            "colors 1.0": [],
            "lib 1.0": ["app 1.0"],
            "lib 2.0": [],
            "project": ["app 1.0"],
        }
    )
    (newer,) = [component for component in document["components"] if component["version"] == "2.0"]
    assert {entry["content"] for entry in newer["hashes"]} == locked.hashes("lib", "3.12")
    assert properties(newer, "target") == ["3.12/linux-x86_64", "3.12/windows-x86_64"]


def test_only_the_chosen_targets_count(locked, index):
    document = sbom(locked, "--python", "3.12", "--platform", "linux-x86_64")
    assert edges(document) == {"project": ["app 1.0"], "app 1.0": ["lib 2.0"], "lib 2.0": []}
    file = index.projects["lib"]["lib-2.0-cp312-cp312-manylinux_2_17_x86_64.whl"]
    assert components(document)["lib"]["hashes"] == [{"alg": "SHA-256", "content": file.sha256}]
    assert properties(components(document)["lib"], "file") == [f"{file.filename} sha256:{file.sha256}"]


def test_the_same_locks_give_the_same_bytes(locked, index, tmp_path):
    elsewhere = Project(tmp_path / "another name", index)
    shutil.copytree(locked.root, elsewhere.root, dirs_exist_ok=True)
    first, _ = locked.start("sbom", env={"PYTHONHASHSEED": "1"}).communicate()
    index.publish(wheel("app 2.0"))
    second, _ = elsewhere.start("sbom", env={"PYTHONHASHSEED": "2"}).communicate()
    index.close()
    assert elsewhere.run("sbom", "--offline", "-o", "sbom.json").text == snapshot(
        "sbom.json: 4 components, 3 with no licence\n"
    )
    assert first == second == elsewhere.read("sbom.json")
    assert json.loads(first)["serialNumber"] != sbom(locked, "--no-licenses")["serialNumber"]


def test_the_licences_need_the_index_or_the_cache(locked, index):
    shutil.rmtree(locked.cache)
    assert locked.run("sbom", "--offline", code=3).stdout == ""
    index.requests.clear()
    assert "licenses" not in components(sbom(locked, "--no-licenses"))["app"]
    assert not index.requests


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("License-Expression: mit\nLicense: other\n", [{"id": "MIT"}]),
        ("License-Expression: MIT or Apache-2.0\n", [{"expression": "MIT OR Apache-2.0"}]),
        ("License-Expression: LicenseRef-Corp\n", [{"expression": "LicenseRef-Corp"}]),
        ("License-Expression: not (valid\n", [{"name": "not (valid"}]),
        (
            "License: Apache-2.0\nClassifier: License :: OSI Approved :: Apache Software License\n",
            [{"id": "Apache-2.0"}],
        ),
        ("License: BSD\n", [{"name": "BSD"}]),
        ('License: © "Corp" https://example.org/?v=2"\n', [{"name": '© "Corp" https://example.org/?v=2"'}]),
        (
            "License: UNKNOWN\nClassifier: License :: OSI Approved\nClassifier: License :: OSI Approved :: MIT License\n"
            "Classifier: License :: Public Domain\nClassifier: Topic :: Utilities\n",
            [{"name": "MIT License"}, {"name": "Public Domain"}],
        ),
        ("License: Copyright\n    \n    Do as you like.\nClassifier: License :: Freeware\n", [{"name": "Freeware"}]),
        (
            "License: Copyright\n    \n    Do as you like.\n",
            [
                {
                    "name": "Unnamed license",
                    "text": {"content": "Copyright\n\nDo as you like.", "contentType": "text/plain"},
                }
            ],
        ),
        ("License: UNKNOWN\n", []),
    ],
)
def test_a_licence_is_an_spdx_id_only_if_the_package_says_so(project, index, fields, expected):
    index.publish(wheel("app 1.0", fields=fields))
    project.configure("app\n")
    project.run("lock")
    document = sbom(project)
    found = [entry.get("license", entry) for entry in components(document)["app"].get("licenses", [])]
    assert found == [{**entry, "acknowledgement": "declared"} for entry in expected]
    assert components(project.run("sbom").json)["app"].get("licenses") == components(document)["app"].get("licenses")


def test_only_a_package_of_the_public_index_has_a_plain_purl(project, index, other):
    index.publish(wheel("app 1.0+cpu", "corp"))
    other.publish(wheel("corp 1.0"))
    other.login = "ci:hunter2secret"
    private = other.base.replace("://", "://ci:${TOKEN}@") + "/${FOLDER}"
    project.configure(
        "app\n", index="public", tables=f'[tool.updater.indexes.corp]\nurl = "{private}"\npackages = ["corp"]\n'
    )
    env = {"UPDATER_INDEX_URL": index.url, "TOKEN": "hunter2secret", "FOLDER": "simple"}
    project.run("lock", env=env)
    document = sbom(project, env=env)
    found = components(document)
    assert found["app"]["purl"] == "pkg:pypi/app@1.0%2Bcpu"
    assert PackageURL.from_string(found["corp"]["purl"]).qualifiers == {"repository_url": other.base + "/${FOLDER}"}
    assert properties(found["corp"], "index") == ["corp"]
    assert not [secret for secret in ("hunter2secret", "simple", index.base) if secret in json.dumps(document)]


def test_one_release_from_two_indexes_is_two_components(project, index, other):
    index.publish(wheel("app 1.0"))
    other.publish(wheel("app 1.0", fields="License: MIT\n"))
    project.configure("app\n", tables=f'[tool.updater.sets.other]\nindex = "{other.url}"\n')
    project.run("lock")
    purls = [PackageURL.from_string(component["purl"]) for component in sbom(project)["components"]]
    assert {purl.qualifiers["repository_url"] for purl in purls} == {index.url, other.url}
    assert len(sbom(project, "--set", "other")["components"]) == 1


def test_files_urls_members_and_archives(project, index):
    local = wheel("local 1.0", "core", fields="License: MIT\n")
    remote = index.publish(wheel("remote 1.0", fields="License: ISC\n"), sdist("old 1.0"))
    index.files["/zlib.tar.gz?token=hunter2secret"] = tar_of({"zlib/zlib.h": ""})
    project.write(f"wheels/{local.filename}", local.data)
    project.write(
        "core/pyproject.toml", '[project]\nname = "core"\nversion = "3"\nlicense = "0BSD"\ndependencies = ["old"]\n'
    )
    project.configure(
        f"./wheels/{local.filename}\n{index.base}/files/{remote.filename}\n-e ./core\n",
        allow_sdist=["old"],
        tables=f'[tool.updater.archives.zlib]\nurl = "{index.base}/zlib.tar.gz?token=hunter2secret"\n'
        '[project]\nname = "shop"\nversion = "2"\n',
    )
    project.run("lock")
    document = sbom(project)
    found = components(document)
    assert edges(document) == snapshot(
        {
            "core 3": ["old 1.0"],
            "local 1.0": ["core 3"],
            "zlib": [],
            "old 1.0": [],
            "remote 1.0": [],
            "project": ["core 3", "local 1.0", "zlib", "remote 1.0"],
        }
    )
    assert (found["local"]["purl"], found["core"]["purl"]) == ("pkg:generic/local@1.0", "pkg:generic/core@3")
    assert PackageURL.from_string(found["remote"]["purl"]).qualifiers == {
        "download_url": f"{index.base}/files/{remote.filename}"
    }
    assert PackageURL.from_string(found["zlib"]["purl"]).qualifiers == {
        "checksum": f"sha256:{found['zlib']['hashes'][0]['content']}",
        "download_url": f"{index.base}/zlib.tar.gz",
    }
    assert found["zlib"]["hashes"][0]["content"] in project.read("lockfiles/archives.lock")
    assert [found[name]["licenses"][0]["license"]["id"] for name in ("local", "remote", "core")] == [
        "MIT",
        "ISC",
        "0BSD",
    ]
    assert (document["metadata"]["component"]["name"], document["metadata"]["component"]["version"]) == ("shop", "2")

    project.replace("pyproject.toml", "zlib.tar.gz", "zlib-2.tar.gz")
    assert "archive-drift" in project.run("sbom", code=1).stderr


def test_a_git_requirement_has_its_commit_and_a_built_wheel_its_source(project, index, tmp_path):
    index.publish(backend_wheel())
    repository = tmp_path / "repository"
    revision = commit(repository, project_files("shapes 1.0"))
    project.configure(f"shapes @ git+{repository.as_uri()}@main\n", python=THIS_PYTHON, allow_sdist=["shapes"])
    project.run("lock")
    source = components(sbom(project))["shapes"]
    assert PackageURL.from_string(source["purl"]).qualifiers == {"vcs_url": f"git+{repository.as_uri()}@{revision}"}

    project.run("build", "shapes")
    built = components(sbom(project))["shapes"]
    assert built["purl"] == source["purl"]
    assert {entry["content"] for entry in built["hashes"]} == project.hashes("shapes", THIS_PYTHON)
    assert properties(built, "built-from")[0].endswith(source["hashes"][0]["content"])


def test_a_failure_writes_no_document(locked, index):
    locked.write("sbom.json", "earlier")
    index.publish(wheel("app 1.0", "lib", fields="License: other\n"))
    changed = locked.run("sbom", "-o", "sbom.json", code=1)
    assert "changed-file" in changed.stderr
    assert locked.read("sbom.json") == "earlier"

    locked.write(INPUT, "app>1\n")
    stale = locked.run("sbom", code=1)
    assert (stale.stdout, "The locks must be current first." in stale.stderr) == ("", True)


@pytest.mark.parametrize("path", ["pyproject.toml", INPUT, "lockfiles/../lockfiles/requirements_lock_3_11.txt"])
def test_no_file_of_the_workspace_is_overwritten(locked, path):
    before = locked.files()
    locked.run("sbom", "-o", path, code=2)
    assert locked.files() == before


def test_an_empty_lock(project):
    project.configure("")
    project.run("lock")
    assert edges(sbom(project)) == {"project": []}
