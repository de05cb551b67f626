"""The step `record`: the archive holds exactly what its RECORD says."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator

from updater.index.distributions import DAMAGED_ARCHIVE_ERRORS
from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding
from updater.model.wording import count
from updater.system.digests import digest_of
from updater.wheeltest.steps import Verdict, judge, some
from updater.wheeltest.wheel import Wheel

MAX_RECORD_SIZE = 64 * 2**20
# The wheel format asks for sha256 or better.
_STRONG = {name for name in hashlib.algorithms_guaranteed if re.search("256|384|512|blake", name)} - {"shake_256"}
_FIX = "build the wheel again; to edit one, use `wheel unpack` and `wheel pack`"


def check_record(wheel: Wheel) -> Verdict:
    """Raises Refusal where the wheel is not safe to unpack."""
    names = Counter(member.filename for member in wheel.members)
    if escaping := [name for name in names if re.search(r"^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)", name)]:
        raise Refusal.from_findings(
            [Finding(code=Code.UNSAFE_PATH, summary=f"it would write outside the venv: {some(escaping)}")]
        )
    faults: dict[str, list[str]] = {}
    if twice := [name for name, times in names.items() if times > 1]:
        faults["in the archive twice"] = twice
    try:
        for fault, name in _faults(wheel):
            faults.setdefault(fault, []).append(name)
    except DAMAGED_ARCHIVE_ERRORS as error:
        raise wheel.unreadable(error) from None
    findings = [
        Finding(code=Code.BAD_RECORD, summary=f"{fault}: {some(where)}", fix=_FIX) for fault, where in faults.items()
    ]
    return judge(findings, f"{count(len(names), 'file')} match RECORD")


def _faults(wheel: Wheel) -> Iterator[tuple[str, str]]:
    path = f"{wheel.dist_info}/RECORD"
    if (data := wheel.read(path, MAX_RECORD_SIZE)) is None:
        yield "missing from the archive", path
        return
    rows = {}
    reader = csv.reader(io.StringIO(data.decode(errors="replace"), newline=""))
    try:
        for row in filter(None, reader):
            if len(row) == 3:
                rows[row[0]] = row[1], row[2]
            else:
                yield "not a path, hash and size", f"{path}:{reader.line_num}"
    except csv.Error:
        yield "not CSV", f"{path}:{reader.line_num}"
        return
    with zipfile.ZipFile(wheel.path) as archive:
        for member in wheel.members:
            if member.filename in (path, f"{path}.jws", f"{path}.p7s"):
                continue
            if member.filename not in rows:
                yield "not listed in RECORD", member.filename
            elif fault := _mismatch(archive, member, *rows[member.filename]):
                yield fault, member.filename
    for name in sorted(rows.keys() - {member.filename for member in wheel.members}):
        if not name.endswith("/"):
            yield "listed in RECORD and missing from the archive", name


def _mismatch(archive: zipfile.ZipFile, member: zipfile.ZipInfo, recorded: str, size: str) -> str:
    algorithm, _, expected = recorded.partition("=")
    if algorithm not in _STRONG:
        return "listed in RECORD without a sha256 or stronger hash"
    with archive.open(member) as file:
        actual = base64.urlsafe_b64encode(bytes.fromhex(digest_of(file, algorithm))).decode()
    if actual.rstrip("=") != expected.rstrip("="):
        return "other bytes than RECORD says"
    return "" if size in ("", str(member.file_size)) else "another size than RECORD says"
