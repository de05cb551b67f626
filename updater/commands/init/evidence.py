"""What `init` has read, guessed and left behind, for its report."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field

from updater.model.codes import Code
from updater.model.finding import Finding, Severity

_MAX_CAUSES = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origin:
    """The file and line that state something."""

    path: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


@dataclass(frozen=True)
class Fact:
    """Something that a file states, and that the configuration follows."""

    origin: Origin
    statement: str
    items: list[str]
    """The Pythons or platforms that end the statement, collected from the evaluations of one line."""

    @property
    def text(self) -> str:
        """The whole sentence."""
        return f"{self.statement} {', '.join(self.items)}".rstrip()


@dataclass
class Evidence:
    """Collects facts, guesses and findings. Each is kept once."""

    facts: list[Fact] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def include(self, other: Evidence) -> None:
        """Add all that another has collected."""
        for fact in other.facts:
            for item in fact.items or [""]:
                self.fact(fact.origin, fact.statement, item)
        for guess in other.guesses:
            self.guess(guess)
        self.findings += [finding for finding in other.findings if finding not in self.findings]

    def fact(self, origin: Origin, statement: str, item: str = "") -> None:
        """Record something that a file states. The items of one statement are listed together."""
        log.debug("%s: %s %s", origin, statement, item)
        if statement.startswith(f"{origin.path} is "):
            statement = "it" + statement.removeprefix(origin.path)
        fact = next((fact for fact in self.facts if (fact.origin, fact.statement) == (origin, statement)), None)
        if fact is None:
            fact = Fact(origin, statement, [])
            self.facts.append(fact)
        if item and item not in fact.items:
            fact.items.append(item)

    def guess(self, text: str) -> None:
        """Record something that no file states."""
        if text not in self.guesses:
            log.debug("guessed: %s", text)
            self.guesses.append(text)

    def not_adopted(self, origin: Origin, summary: str, fix: str | None = None) -> None:
        """Warn of something that the configuration does not carry over."""
        self.add(Code.NOT_ADOPTED, "warning", origin, summary, fix)

    def note(self, origin: Origin, summary: str, fix: str | None = None) -> None:
        """Note something that is not carried over, and that goes on working as it did."""
        self.add(Code.NOT_ADOPTED, "note", origin, summary, fix)

    def left_alone(self, lock_path: str, causes: list[Finding]) -> None:
        """Warn that a lock that no hub reads is not adopted, because of some errors."""
        errors = [finding for finding in causes if finding.severity == "error"]
        lines = [f"{finding.location}: {finding.message}".removeprefix(": ") for finding in errors[:_MAX_CAUSES]]
        self.not_adopted(Origin(lock_path), "\n".join(["this lock is left as it is, because", *lines]))

    def unevaluated(self, origin: Origin, summary: str) -> None:
        """Warn of a file or a value that could not be read."""
        self.add(Code.UNEVALUATED, "warning", origin, summary)

    def disagreement(self, origin: Origin, summary: str) -> None:
        """Note a statement that another one overrules."""
        self.add(Code.DISAGREEMENT, "note", origin, summary)

    def add(self, code: Code, severity: Severity, origin: Origin, summary: str, fix: str | None = None) -> None:
        """Record a finding."""
        path = origin.path or None
        finding = Finding(code=code, summary=summary, fix=fix, path=path, line=origin.line, severity=severity)
        if finding not in self.findings:
            self.findings.append(finding)

    def unreadable(self, findings: list[Finding]) -> None:
        """Warn of the errors that keep a file from being read, so that `init` can go on without it."""
        for finding in findings:
            self.unevaluated(Origin(finding.path or "", finding.line), f"{finding.summary}, so it is passed over")
