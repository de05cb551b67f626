"""Giving a wheel that was built on Linux the tag of the project's oldest host. Whether that is true is checked next."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import re
import zipfile
from pathlib import Path

from updater.model.target import Platform


def with_portable_tag(wheel: Path, platform: Platform) -> Path:
    """Return the wheel, or a copy beside it. A tag such as linux_x86_64 says nothing of the glibc that it needs."""
    own_tag = f"linux_{platform.machine}"
    if not wheel.name.endswith(f"-{own_tag}.whl"):
        return wheel
    family = "manylinux" if platform.runtime == "glibc" else "musllinux"
    tag = "{}_{}_{}_{}".format(family, *platform.min_version, platform.machine)
    copy = wheel.with_name(wheel.name.removesuffix(f"{own_tag}.whl") + f"{tag}.whl")
    with zipfile.ZipFile(wheel) as original, zipfile.ZipFile(copy, "w") as retagged:
        changed = _changed_members(original, own_tag, tag)
        for member in original.infolist():
            retagged.writestr(member, changed.get(member.filename) or original.read(member))
    return copy


def _changed_members(wheel: zipfile.ZipFile, old_tag: str, tag: str) -> dict[str, bytes]:
    """Nothing, if the wheel lacks its WHEEL or its RECORD. The checks then say so."""
    names = set(wheel.namelist())
    name = next((name for name in names if re.fullmatch(r"[^/]+\.dist-info/WHEEL", name)), "")
    record_name = name.removesuffix("WHEEL") + "RECORD"
    if not {name, record_name} <= names:
        return {}
    content = wheel.read(name).replace(f"-{old_tag}".encode(), f"-{tag}".encode())
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    record = io.StringIO()
    writer = csv.writer(record, lineterminator="\n")
    for row in csv.reader(wheel.read(record_name).decode().splitlines()):
        writer.writerow([name, f"sha256={digest}", len(content)] if row[:1] == [name] else row)
    return {name: content, record_name: record.getvalue().encode()}
