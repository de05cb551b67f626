"""The step `overlap`: packages that write the same files, so that the order of installing decides what runs."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.patterns import NamePatterns
from updater.model.wording import count
from updater.wheeltest.steps import Verdict, judge, some
from updater.wheeltest.wheel import Wheel, shown


def check_overlap(wheels: Sequence[Wheel], allowed: NamePatterns) -> Verdict:
    contents: dict[str, dict[str, tuple[int, int]]] = {}
    for wheel in sorted(wheels, key=lambda each: each.name):
        for path, member in wheel.placed():
            contents.setdefault(path, {})[wheel.name] = member.CRC, member.file_size
    shared: dict[tuple[str, ...], list[str]] = {}
    for path, writers in contents.items():
        if len(writers) > 1:
            shared.setdefault(tuple(writers), []).append(path)
    findings, rows = [], []
    for names, paths in shared.items():
        differing = [path for path in paths if len(set(contents[path].values())) > 1]
        examples = some([shown(path) for path in differing or paths])
        who = " and ".join([", ".join(names[:-1]), names[-1]])
        summary = f"{who} write the same {count(len(paths), 'file')}"
        if sum(name not in allowed for name in names) < 2:
            rows.append((examples, f"{who}: allowed"))
        elif differing:
            fix = f'depend on only one of them, or add allow-overlap = ["{names[-1]}"]'
            details = (f"{len(differing)} with different contents: {examples}",)
            findings.append(Finding(code=Code.OVERLAP, summary=summary, fix=fix, details=details))
        elif all(posixpath.basename(path) == "__init__.py" for path in paths):
            # This is how the parts of an old-style namespace, such as nvidia, are meant to be.
            rows.append((examples, f"identical in {some(names)}"))
        else:
            fix = "the contents are equal, but uninstalling one package breaks the other"
            findings.append(
                Finding(code=Code.OVERLAP, summary=summary, fix=fix, severity="warning", details=(examples,))
            )
    return judge(findings, f"no conflicting file in {count(len(wheels), 'package')}", rows)
