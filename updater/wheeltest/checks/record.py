"""The step `record`: the archive is safe to unpack, and contains exactly what its RECORD says."""

from __future__ import annotations

import base64
import csv
import hashlib
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from installer.records import InvalidRecordEntry, RecordEntry, parse_record_file

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import abbreviate, count
from updater.wheeltest.context import WheelSession
from updater.wheeltest.members import Content
from updater.wheeltest.steps import Verdict
from updater.wheeltest.wheel import Wheel

MAX_RECORD_SIZE = 64 * 2**20
# PEP 427 asks for sha256 or better. A shake has no fixed length.
_STRONG_HASHES = {name for name in hashlib.algorithms_guaranteed if re.search("(?<!shake_)256|384|512|blake", name)}
_ESCAPING_PATH = re.compile(r"^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)")
_FIX = "build the wheel again; to edit one, use `wheel unpack` and `wheel pack`"


def check_record(session: WheelSession) -> Verdict:
    """Check every member's path, hash and size."""
    wheel = session.wheel
    names = Counter(member.filename for member in wheel.members)
    escaping = [name for name in names if _ESCAPING_PATH.search(name)]
    if escaping:
        summary = f"it would write outside the venv: {abbreviate(escaping)}"
        return Verdict.from_findings([Finding(code=Code.UNSAFE_PATH, summary=summary)])

    paths_by_problem: dict[str, list[str]] = {}
    duplicates = [("in the archive twice", name) for name, times in names.items() if times > 1]
    for problem, path in [*duplicates, *_record_problems(wheel)]:
        paths_by_problem.setdefault(problem, []).append(path)
    findings = [
        Finding(code=Code.BAD_RECORD, summary=f"{problem}: {abbreviate(paths)}", fix=_FIX)
        for problem, paths in paths_by_problem.items()
    ]
    verdict = Verdict.from_findings(findings, f"{count(len(names), 'file')} match RECORD")
    # A wheel that differs from its RECORD still installs, and the other steps may say more.
    return replace(verdict, blocks_later_steps=False)


def _record_problems(wheel: Wheel) -> Iterator[tuple[str, str]]:
    """Yield each problem with the path that has it.

    `WheelFile.validate_record` would accept md5 and a listed file that is absent, and reports only in sentences.
    """
    record_path = f"{wheel.dist_info}/RECORD"
    data = wheel.read(record_path, MAX_RECORD_SIZE)
    if data is None:
        yield "missing from the archive", record_path
        return
    entries = {}
    for number, line in enumerate(data.splitlines(), 1):
        try:
            for row in parse_record_file([line.decode(errors="replace")] if line else []):
                entries[row[0]] = RecordEntry.from_elements(*row)
        except (InvalidRecordEntry, csv.Error):
            yield "not a path, hash and size", f"{record_path}:{number}"

    unhashed = record_path, f"{record_path}.jws", f"{record_path}.p7s"
    with wheel.open() as archive:
        for member, content in wheel.contents(wheel.members).items():
            problem = _mismatch(archive, member, content, entries.get(member.filename))
            if problem and member.filename not in unhashed:
                yield problem, member.filename
    for name in sorted(entries.keys() - {member.filename for member in wheel.members}):
        if not name.endswith("/"):
            yield "listed in RECORD and missing from the archive", name


def _mismatch(archive: zipfile.ZipFile, member: zipfile.ZipInfo, content: Content, entry: RecordEntry | None) -> str:
    if entry is None:
        return "not listed in RECORD"
    if entry.hash_ is None or entry.hash_.name not in _STRONG_HASHES:
        return "listed in RECORD without a sha256 or stronger hash"
    digest = content.sha256 if entry.hash_.name == "sha256" else _digest(archive, member, entry.hash_.name)
    # Some build tools leave the padding on, and installers accept that.
    if base64.urlsafe_b64encode(digest).decode().rstrip("=") != entry.hash_.value.rstrip("="):
        return "hash mismatch with RECORD"
    if entry.size not in (None, member.file_size):
        return "size mismatch with RECORD"
    return ""


def _digest(archive: zipfile.ZipFile, member: zipfile.ZipInfo, algorithm: str) -> bytes:
    digest = hashlib.new(algorithm)
    with archive.open(member) as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.digest()
