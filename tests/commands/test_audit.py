import json

import pytest
from inline_snapshot import snapshot

from tests.support.packages import wheel
from tests.support.server import Answer


def advisory(advisory_id, *events, aliases=(), **more):
    affected = {
        "package": {"name": "Lib", "ecosystem": "PyPI"},
        "ranges": [{"type": "ECOSYSTEM", "events": list(events)}],
    }
    return {"id": advisory_id, "summary": "Leaks cookies", "aliases": list(aliases), "affected": [affected], **more}


RECORDS = [
    advisory(
        "GHSA-1", {"introduced": "0"}, {"fixed": "1.2"}, {"introduced": "2.0"}, {"fixed": "2.1"}, aliases=["CVE-1"]
    ),
    advisory("PYSEC-1", {"introduced": "0"}, {"fixed": "1.3"}, aliases=["CVE-1"]),
    advisory("GHSA-2", {"introduced": "0"}, withdrawn="2024-01-01T00:00:00Z"),
]


@pytest.fixture
def batches(other):
    """A stand-in for OSV that gives one advisory on a page."""
    seen = []

    def result(query):
        if query["package"] != {"name": "lib", "ecosystem": "PyPI"}:
            return {}
        page = int(query.get("page_token", 0))
        return {"vulns": [{"id": RECORDS[page]["id"]}], **({"next_page_token": str(page + 1)} if page < 2 else {})}

    def answer(request, _):
        if request.path != "/v1/querybatch":
            return None
        queries = json.loads(request.body)["queries"]
        seen.append([query["package"]["name"] for query in queries])
        return Answer(200, json.dumps({"results": [*map(result, queries)]}).encode())

    other.intercept = answer
    other.files |= {f"/v1/vulns/{record['id']}": json.dumps(record).encode() for record in RECORDS}
    return seen


@pytest.fixture
def configure(project, index, other, batches):
    def with_table(text=""):
        project.configure(
            "app\nzed\n", python="3.11 3.12", tables=f'[tool.updater.audit]\nurl = "{other.base}"\n{text}'
        )

    index.publish(wheel("app 1.0", "lib<1.3"), wheel("lib 1.0"), wheel("zed 1.0"))
    with_table()
    project.run("lock")
    return with_table


def test_one_vulnerability_is_one_finding_with_its_chain_and_its_fix(project, configure):
    assert project.run("audit", code=1).stdout == snapshot("""\
lockfiles/requirements_lock_3_11.txt:13: error: lib 1.0 has GHSA-1 (CVE-1) [advisory]
  Leaks cookies
  lockfiles/requirements.in:1 asks for app, and app 1.0 requires lib<1.3
  fixed in 1.3
  app 1.0 requires lib<1.3, which rules that out
  targets: 3.11, 3.12 on linux-x86_64
  fix: updater lock -P 'lib>=1.3' -P app

Asked OSV about 3 pins: 1 vulnerability, 0 ignored.
""")


def test_each_pin_is_asked_once_in_batches_and_only_further_pages_again(project, configure, batches, monkeypatch):
    monkeypatch.setattr("updater.commands.audit.osv.BATCH_SIZE", 2)
    project.run("audit", code=1)
    assert batches == [["app", "lib"], ["zed"], ["lib"], ["lib"]]


@pytest.mark.parametrize(
    ("expires", "code", "finding"), [("2999-01-01", 0, "ignored-advisory"), ("2020-01-01", 1, "advisory")]
)
def test_an_ignore_applies_until_it_expires(project, configure, expires, code, finding):
    configure(f'ignore.CVE-1 = {{ reason = "no cookies", expires = {expires} }}\n')
    assert project.codes("audit", code=code) == [finding]


def test_an_ignore_needs_a_reason_and_an_expiry(project, configure):
    configure('ignore.CVE-1 = { reason = "no cookies" }\n')
    assert "give a reason and a date" in project.run("audit", code=2).text


def test_a_skipped_name_stays_on_the_machine(project, configure, batches):
    configure('skip = ["lib"]\nignore.CVE-9 = { reason = "old", expires = 2999-01-01 }\n')
    assert project.codes("audit", code=0) == ["unused-ignore", "skipped"]
    assert batches == [["app", "zed"]]


@pytest.mark.parametrize(
    "answer", [Answer(503), Answer(200, b"<html>"), Answer(200, b'{"results": []}'), Answer(200, b"{}")]
)
def test_no_answer_is_never_no_findings(project, configure, other, answer):
    other.intercept = lambda *_: answer
    assert project.codes("audit", code=3) == ["environment"]


@pytest.fixture
def replace_record(other, configure):
    def replace(position, **fields):
        record = {**RECORDS[position], **fields}
        other.files[f"/v1/vulns/{record['id']}"] = json.dumps(record).encode()

    return replace


VECTOR = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"


@pytest.mark.parametrize(
    ("first", "second", "severity"),
    [
        ({"database_specific": {"severity": "MODERATE"}}, {"database_specific": {"severity": "HIGH"}}, "high"),
        ({}, {"severity": [{"type": "CVSS_V3", "score": VECTOR}]}, VECTOR),
        ({"database_specific": None}, {"severity": None}, None),
    ],
)
def test_severity_is_the_highest_rating_or_else_the_vector(project, replace_record, first, second, severity):
    replace_record(0, **first)
    replace_record(1, **second)
    report = project.run("audit", "--format", "json", code=1).json
    assert report["advisories"][0]["severity"] == severity
    assert (f"severity: {severity}" in report["findings"][0]["message"]) == bool(severity)


@pytest.mark.parametrize("mark", [{"aliases": ["CVE-1", "MAL-1"]}, {"database_specific": {"cwe_ids": ["CWE-506"]}}])
def test_malware_must_be_removed_and_cannot_be_ignored(project, configure, replace_record, mark):
    replace_record(0, affected=[], **mark)
    replace_record(1, affected=[])
    configure('ignore.CVE-1 = { reason = "later", expires = 2999-01-01 }\n')
    report = project.run("audit", "--format", "json", code=1).json
    (finding,) = report["findings"]
    assert finding["message"].startswith("lib 1.0 is malware: GHSA-1")
    assert finding["fix"] == "remove lib, or require lib!=1.0 if other releases are safe; then updater lock"
    assert (report["advisories"][0]["malware"], report["advisories"][0]["ignored"]) == (True, False)


def test_a_batch_may_take_longer_than_other_requests(project, other, configure):
    answer = other.intercept

    def slow(request, true_answer):
        if request.path == "/v1/querybatch":
            other.closed.wait(0.3)
            other.intercept = answer
        return answer(request, true_answer)

    other.intercept = slow
    configure('skip = ["lib"]\n')
    project.run("audit", env={"UPDATER_TIMEOUT": "0.1", "UPDATER_RETRIES": "0"})


def test_the_fix_names_an_override_that_rules_out_the_fixed_release(project, configure):
    configure()
    project.replace("pyproject.toml", "[tool.updater]\n", '[tool.updater]\noverride-dependencies = ["lib<1.1"]\n')
    (finding,) = project.findings("audit")
    assert finding["fix"] == "loosen lib in override-dependencies, then updater lock -P 'lib>=1.3'"


def test_the_fix_is_never_to_edit_the_lock_that_a_set_builds_on(project, configure):
    project.write("dev.in", "lib\n")
    configure('[tool.updater.sets.dev]\ninput = "dev.in"\nconstraints = ["lockfiles/requirements_lock_{python}.txt"]')
    project.run("lock")
    (finding,) = project.findings("audit", "--set", "dev")
    assert finding["fix"] == "updater lock -P 'lib>=1.3'"
