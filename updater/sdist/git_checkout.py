"""Fetching a git repository, with the user's own logins and proxies, and none of their settings that change files."""

from __future__ import annotations

import os
import re
from pathlib import Path

from updater.model.errors import EnvironmentFailure, Refusal
from updater.model.git import COMMIT, GitUrl
from updater.system import process
from updater.system.logins import Logins, origin
from updater.system.secrets import expand_variables, mask_variables, redact

TIMEOUT = 1800
"""Seconds for each git command."""

_SETTINGS = {
    "core.autocrlf": "false",
    "core.eol": "lf",
    "core.symlinks": "true",
    "core.attributesFile": os.devnull,
    "core.excludesFile": os.devnull,
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    # A version from `git describe` would otherwise depend on the size of the clone.
    "core.abbrev": "12",
    "clone.defaultRemoteName": "origin",
    "advice.detachedHead": "false",
}
# A git hook that runs us has these, and they would send every command to the user's own repository.
_OF_ANOTHER_REPOSITORY = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"),
    *("GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE"),
)


class Remote:
    """One repository. Every method raises EnvironmentFailure if git fails."""

    def __init__(self, url: GitUrl, scratch: Path, processes: process.ProcessGroup) -> None:
        self._url = url
        self._scratch = scratch
        self._processes = processes
        settings = dict(_SETTINGS)
        self._address = url.repository
        if url.repository.startswith("http"):
            # A login is in no command line and in no file of the clone, which the package's code can read.
            logins = Logins()
            self._address = logins.register(url.repository)
            if login := logins.find(self._address, url.repository):
                settings[f"http.{origin(self._address)}.extraHeader"] = f"Authorization: {login.header()}"
        elif url.repository.startswith("file:"):
            # git refuses a submodule on this disk, which only a repository on this disk has a reason to name.
            settings["protocol.file.allow"] = "always"
        else:
            self._address = expand_variables(url.repository)
        self._environment = _environment(settings)

    def find_commit(self) -> str:
        """Return the commit that the ref names now. Empty if only a clone can tell, as for a short commit."""
        ref = self._url.ref or "HEAD"
        if COMMIT.fullmatch(ref):
            return ref
        # As in pip, a branch comes before a tag. What a tag points to is listed with ^{}.
        names = [f"refs/heads/{ref}", f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"{ref}^{{}}", ref]
        listing = self._git(self._scratch, "ls-remote", "--", self._address, *names)
        commits = {name: commit for commit, _, name in (line.partition("\t") for line in listing.splitlines())}
        return next((commits[name] for name in names if name in commits), "")

    def check_out(self, commit: str, folder: Path) -> str:
        """Make a checkout with its tags and submodules, and return the whole commit. Raises Refusal if it is gone."""
        self._git(self._scratch, "clone", "--quiet", "--no-checkout", "--filter=blob:none", "--", self._address, folder)
        wanted = commit or self._url.ref
        found = self._commit_in(folder, wanted) if commit or re.fullmatch("[0-9a-fA-F]{4,64}", wanted) else ""
        if commit and not found:
            # No branch or tag has it, as with that of a pull request.
            self._git(folder, "fetch", "--quiet", "origin", commit, may_fail=True)
            found = self._commit_in(folder, commit)
        if not found:
            message = f"{redact(self._url.repository)} has no branch, tag or commit {wanted or 'HEAD'}"
            raise Refusal(
                message, fix="correct the requirement; if a locked commit is gone, move it with updater lock -P"
            )
        self._git(folder, "checkout", "--quiet", "--detach", found)
        self._git(folder, "submodule", "--quiet", "update", "--init", "--recursive", "--checkout")
        return found

    def _commit_in(self, folder: Path, revision: str) -> str:
        return self._git(folder, "rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}", may_fail=True).strip()

    def _git(self, folder: Path, *arguments: str | Path, may_fail: bool = False) -> str:
        command = ["git", *arguments]
        outcome = process.run(command, env=self._environment, cwd=folder, timeout=TIMEOUT, group=self._processes)
        if outcome.timed_out or (outcome.code and not may_fail):
            reason = (
                f"it took over {TIMEOUT} s" if outcome.timed_out else outcome.tail(5).replace(str(self._scratch), "")
            )
            message = f"git cannot read {self._url.repository}: {mask_variables(reason, self._url.repository)}"
            raise EnvironmentFailure(redact(message), fix="check the address, and that git can clone it with no prompt")
        return "" if outcome.code else outcome.stdout


def _environment(settings: dict[str, str]) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    count = environment.get("GIT_CONFIG_COUNT", "")
    first = int(count) if count.isdecimal() else 0
    for number, (key, value) in enumerate(settings.items(), first):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return environment | {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_TERMINAL_PROMPT": "0"}
