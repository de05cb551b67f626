"""Asking the programs that `--credential_helper` names in .bazelrc for a request's headers, as Bazel does."""

from __future__ import annotations

import json
import logging
import os
import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from updater.model.errors import EnvironmentFailure
from updater.system import bazelrc, process
from updater.system.excerpt import excerpt
from updater.system.logins import origin
from updater.system.secrets import register_password
from updater.system.threads import ComputeOnce

_OPTIONS = "--credential_helper", "--experimental_credential_helper"
_TIMEOUT = 120
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

log = logging.getLogger(__name__)


class _Answer(NamedTuple):
    headers: dict[str, str]
    failure: str = ""


class CredentialHelpers:
    """The helpers of a workspace. Each is asked once for a URL, and its answer is sent to that URL alone.

    A helper may be set for all hosts. So for the many requests to an index, `only_if_refused` waits until a host
    has asked for a login.
    """

    def __init__(self, root: Path, *, only_if_refused: bool = False) -> None:
        self._root = root
        self._only_if_refused = only_if_refused
        self._refusing: set[str] = set()
        self._answers: ComputeOnce[_Answer] = ComputeOnce()

    def headers(self, url: str) -> dict[str, str]:
        """Return the headers for a request. As in Bazel, it goes without them if the helper fails."""
        return self._answer(url).headers

    def after_refusal(self, url: str) -> dict[str, str]:
        """Return the headers to try after a request with no login was refused. Later requests start with them."""
        self._refusing.add(origin(url))
        return self.headers(url)

    def failure(self, url: str) -> str:
        """Return why the helper gave no headers for a URL, or nothing if none failed."""
        return self._answer(url).failure

    def _answer(self, url: str) -> _Answer:
        if self._only_if_refused and not (self._refusing and origin(url) in self._refusing):
            return _Answer({})
        program = self._program_for(urlsplit(url).hostname or "")
        return self._answers.get(url, lambda: self._ask(program, url)) if program else _Answer({})

    @cached_property
    def _programs(self) -> dict[str, str]:
        """By the pattern of hosts, which is empty for all."""
        programs = {}
        for value in bazelrc.option_values(self._root, _OPTIONS):
            pattern, program = value.split("=", 1) if "=" in value else ("", value)
            programs[pattern.lower()] = program
        return programs

    def _program_for(self, host: str) -> str | None:
        """The most specific pattern wins. `*.example.com` also matches example.com."""
        labels = host.split(".")
        patterns = [host, *("*." + ".".join(labels[start:]) for start in range(len(labels))), ""]
        return next((self._programs[pattern] for pattern in patterns if pattern in self._programs), None)

    def _ask(self, program: str, url: str) -> _Answer:
        command = [program.replace(bazelrc.WORKSPACE, str(self._root.absolute())), "get"]
        try:
            request = json.dumps({"uri": url}).encode()
            outcome = process.run(command, env=os.environ, cwd=self._root, stdin=request, timeout=_TIMEOUT)
            return _Answer(_parse_headers(outcome))
        except (EnvironmentFailure, ValueError) as error:
            failure = f"the credential helper {program} failed: {error}"
            log.debug("%s", failure)
            return _Answer({}, failure)


def _parse_headers(outcome: process.Outcome) -> dict[str, str]:
    """Raises ValueError, with a message that has nothing of what the helper wrote to stdout."""
    if outcome.timed_out:
        raise ValueError(f"it did not answer in {_TIMEOUT} s")
    if outcome.code:
        last_line = outcome.stderr.strip().rpartition("\n")[2]
        raise ValueError(excerpt(last_line, 200) or f"it exited with {outcome.code}")
    unreadable = ValueError('its answer is not like {"headers": {"NAME": ["VALUE"]}}')
    try:
        lists = json.loads(outcome.stdout).get("headers", {})
        headers = {name.title(): ", ".join(values) for name, values in lists.items() if values != []}
    except (ValueError, AttributeError, TypeError):
        raise unreadable from None
    if not all(isinstance(values, list) for values in lists.values()):
        raise unreadable
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise unreadable
        # In "Bearer TOKEN", the last word is the secret.
        register_password(value.rpartition(" ")[2])
    return headers
