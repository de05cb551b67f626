"""What becomes of the targets that wrote the adopted locks, and of all that calls them.

Such a target is a second writer, and its test fails on a lock that it did not write. It is deleted if Bazel can run the
tool in its place. Each of its names that the project still uses then stands for a generated target.
"""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from updater.bazel import syntax
from updater.commands.init.bazel.file_edit import Edits
from updater.commands.init.bazel.mentions import Mention, ProjectTexts, is_bazel_file
from updater.commands.init.bazel.tool_module import ToolObstacle
from updater.commands.init.draft import Draft
from updater.commands.init.evidence import Evidence, Origin
from updater.commands.init.readers.bazel_calls import is_constant, origin_of
from updater.commands.init.readers.bazel_rules import LockWriter
from updater.commands.init.readers.project import Project
from updater.starlark.calls import Call, Span
from updater.starlark.files import BUILD_FILES

# A label, or a target's name alone. Parts of the name may be variables of a script, or the holes of a format string.
_VARIABLE = r"\$\{\{[^}]*\}\}|\$?\{\w*\}|\$\(\w+\)|\$\w+|%s"
_TARGET = rf"(?:[\w.-]|{_VARIABLE})+"
_LABEL = rf"(?<![\w./@-])(?:(?:@@?)?//[\w./-]*(?::{_TARGET})?|[\w./-]*:{_TARGET}|[\w.-]+\.update\b)"


def writers_of_adopted_locks(project: Project, draft: Draft) -> list[LockWriter]:
    """Return the writers of the adopted locks. One whose output is not known is told by its inputs."""
    locks = {lock.path for draft_set in draft.sets for lock in draft_set.existing_locks}
    inputs = {path for draft_set in draft.sets if draft_set.existing_locks for path in draft_set.inputs.paths}

    def writes_one(writer: LockWriter) -> bool:
        return not (locks.isdisjoint(writer.outputs) if writer.outputs else inputs.isdisjoint(writer.inputs))

    return list(filter(writes_one, project.lock_writers))


def report_kept(writers: list[LockWriter], obstacle: ToolObstacle, evidence: Evidence) -> None:
    """Say why the writers stay, and how to finish the job."""
    if writers:
        places = dict.fromkeys(str(_origin(writer.call)) for writer in writers)
        summary = f"this target stays, though its test fails on a lock that it did not write: {obstacle.reason}"
        fix = "\n".join([*obstacle.steps, f"then delete the targets at {', '.join(places)}"])
        evidence.not_adopted(_origin(writers[0].call), summary, fix)


@dataclass
class WriterRemoval:
    """Deletes writers, and keeps the labels that they declared working."""

    project: Project
    texts: ProjectTexts
    edits: Edits
    package: str
    """That of the generated targets."""
    evidence: Evidence

    def remove(self, writers: list[LockWriter]) -> None:
        """Delete each statement that declares only such writers."""
        kept = {writer.call.statement for writer in self.project.lock_writers if writer not in writers}
        removed = [writer for writer in writers if writer.call.statement not in kept]
        for writer in writers:
            if writer in removed:
                self.edits.file(writer.call.statement.path).replace(writer.call.statement)
            else:
                summary = "this target stays, since its statement also declares one for a lock that is not adopted"
                self.evidence.not_adopted(_origin(writer.call), summary, "remove it: its test will fail")
        if not removed:
            return

        remaining = self.edits.remaining_texts()
        labels = list(self.texts.find(_LABEL, remaining))
        stand_ins: dict[Span, list[str]] = {}
        declared: set[str] = set()
        for writer in removed:
            texts = stand_ins.setdefault(_outermost(writer.call).statement, [])
            texts += self._stand_ins(writer, labels, declared)
        for statement, texts in stand_ins.items():
            file = self.edits.file(statement.path)
            if texts and any(writer.call.statement == statement for writer in removed):
                file.replace(statement, "\n\n".join(texts))
            elif texts:
                file.add_after(statement.end_line, "\n\n".join(texts))

    def _stand_ins(self, writer: LockWriter, labels: list[Mention], declared: set[str]) -> Iterator[str]:
        """Yield a target for each name of the writer that is in use, and one that declares its files."""
        call = writer.call
        name = call.string("name") or next((text for text in call.arguments if isinstance(text, str)), "")
        package = posixpath.dirname(call.entry)
        visibility = call.keywords["visibility"] if is_constant(call.keywords.get("visibility")) else None
        # In rules_uv the bare name runs the update. Elsewhere it stands for files.
        runs_by_name = "rules_uv" in call.origin
        lock, check = f"//{self.package}:lock", f"//{self.package}:check"
        for suffix, actual in {"": lock, ".update": lock, ".run": lock, "_test": check, ".test": check}.items():
            uses = _uses(labels, package, name + suffix)
            if not uses or (not suffix and not runs_by_name) or self._is_declared(call.entry, name + suffix):
                continue
            self._report_uses(call, f"//{package}:{name}{suffix} now stands for {actual}", uses)
            if actual == check:
                yield syntax.call("test_suite", name=name + suffix, tests=[check], visibility=visibility)
            else:
                yield syntax.call("alias", name=name + suffix, actual=actual, visibility=visibility)

        paths = writer.outputs if call.name == "lock" else [*writer.inputs, *writer.outputs]
        uses = [] if runs_by_name else _uses(labels, package, name)
        if uses:
            self._report_uses(call, f"//{package}:{name} now only lists the files", uses)
            yield syntax.call("filegroup", name=name, srcs=self._labels(call, paths), visibility=visibility)
            declared.update(paths)
        needed = [path for path in (*writer.inputs, *writer.outputs) if self._must_stay_a_target(path, call, labels)]
        if not declared.issuperset(needed):
            yield syntax.call("filegroup", name=f"{name}_files", srcs=self._labels(call, sorted({*needed} - declared)))
            declared.update(needed)

    def _report_uses(self, call: Call, summary: str, uses: list[Origin]) -> None:
        self.evidence.note(_origin(call), "\n".join([f"{summary}. It is named in", *map(str, uses)]))

    def _is_declared(self, build_file: str, name: str) -> bool:
        """Whether another rule has that name, as a `diff_test` of the project's own may."""
        text = self.edits.file(build_file).remaining_text()
        return bool(re.search(rf"""\bname\s*=\s*["']{re.escape(name)}["']""", text))

    def _must_stay_a_target(self, path: str, call: Call, labels: list[Mention]) -> bool:
        """A source file is a target only while a rule of its package names it, or it is exported."""
        package = posixpath.dirname(call.entry)
        name = posixpath.relpath(path, package or ".")
        text = self.edits.file(call.entry).remaining_text()
        if self._package_of(path) != package or re.search(rf"""["':]{re.escape(name)}["']""", text):
            return False
        users = [origin.path for origin in _uses(labels, package, name) if is_bazel_file(origin.path)]
        # A repository rule needs no target. Without a rule that names it, a lock's folder would become a package.
        assert self.project.bazel
        return "/" in name or any(not user.endswith(("MODULE.bazel", self.project.bazel.path)) for user in users)

    def _labels(self, call: Call, paths: list[str]) -> list[str]:
        labels = []
        for path in paths:
            package = self._package_of(path)
            name = posixpath.relpath(path, package or ".")
            labels.append(name if package == posixpath.dirname(call.entry) else f"//{package}:{name}")
        return sorted(labels, key=lambda label: (label.startswith("//"), label))

    def _package_of(self, path: str) -> str:
        folder = posixpath.dirname(path)
        while folder and not any(self.project.tree.exists(f"{folder}/{name}") for name in BUILD_FILES):
            folder = posixpath.dirname(folder)
        return folder


def _uses(labels: list[Mention], package: str, name: str) -> list[Origin]:
    """The places that may name a target."""
    return list(dict.fromkeys(mention.origin for mention in labels if _may_name(mention, package, name)))


def _may_name(mention: Mention, package: str, name: str) -> bool:
    label = mention.text.lstrip("@").rstrip(".")
    written_package, colon, written_name = label.rpartition(":")
    if label.startswith("//") and not colon:
        written_package, written_name = label, posixpath.basename(label)
    if written_package:
        is_same_package = written_package.removeprefix("//") == package
    else:
        # A script or a macro may be used in any folder.
        path = mention.origin.path
        is_build_file = posixpath.basename(path) in BUILD_FILES
        is_same_package = posixpath.dirname(path) == package or not (is_build_file or written_name.isalnum())
    pattern = re.sub(_VARIABLE, "*", written_name)
    return is_same_package and not pattern.startswith("*") and fnmatch.fnmatchcase(name, pattern)


def _outermost(call: Call) -> Call:
    return (*call.callers, call)[0]


def _origin(call: Call) -> Origin:
    """A macro's caller is where a person would look."""
    return origin_of(_outermost(call))
