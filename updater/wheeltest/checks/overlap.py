"""The step `overlap`: packages that write the same files, so that the order of installing decides what runs."""

from __future__ import annotations

import posixpath

from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.patterns import NamePatterns
from updater.model.wording import abbreviate, count
from updater.wheeltest.context import VenvSession
from updater.wheeltest.steps import Verdict
from updater.wheeltest.wheel import display_path


def check_overlap(session: VenvSession) -> Verdict:
    """Compare the members of the locked wheels, by the checksums in their zip directories."""
    checksums: dict[str, dict[str, tuple[int, int]]] = {}
    for wheel in sorted(session.wheels, key=lambda wheel: wheel.name):
        for path, member in wheel.files.items():
            checksums.setdefault(path, {})[wheel.name] = member.CRC, member.file_size
    shared_paths: dict[tuple[str, ...], list[str]] = {}
    for path, by_package in checksums.items():
        if len(by_package) > 1:
            shared_paths.setdefault(tuple(by_package), []).append(path)

    allowed = NamePatterns(session.settings.allow_overlap)
    findings = []
    rows = []
    for packages, paths in shared_paths.items():
        differing = [path for path in paths if len(set(checksums[path].values())) > 1]
        examples = abbreviate([display_path(path) for path in differing or paths])
        writers = f"{', '.join(packages[:-1])} and {packages[-1]}"
        summary = f"{writers} write the same {count(len(paths), 'file')}"
        if sum(package not in allowed for package in packages) < 2:
            rows.append((examples, f"{writers}: allowed"))
        elif differing:
            fix = f'depend on only one of them, or add allow-overlap = ["{packages[-1]}"]'
            details = (f"{len(differing)} with different contents: {examples}",)
            findings.append(Finding(code=Code.OVERLAP, summary=summary, fix=fix, details=details))
        elif all(posixpath.basename(path) == "__init__.py" for path in paths):
            # This is how the parts of an old-style namespace, such as nvidia, are meant to be.
            rows.append((examples, f"identical in {abbreviate(packages)}"))
        else:
            fix = "the contents are equal, but uninstalling one package breaks the other"
            warning = Finding(code=Code.OVERLAP, summary=summary, fix=fix, severity="warning", details=(examples,))
            findings.append(warning)
    return Verdict.from_findings(findings, f"no conflicting file in {count(len(session.wheels), 'package')}", rows)
