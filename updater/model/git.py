"""Git requirements, and the source archives that a lock has in their place."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import parse_qs, quote, unquote

from packaging.version import Version

SOURCES_FOLDER = "lockfiles/sources"
COMMIT = re.compile("[0-9a-f]{40}(?:[0-9a-f]{24})?")


class GitUrl(NamedTuple):
    """The parts of `git+REPOSITORY@REF#subdirectory=FOLDER`."""

    repository: str
    ref: str = ""
    """Empty for the default branch."""
    subdirectory: str = ""

    def is_in_repository_of(self, other: GitUrl) -> bool:
        """Return whether two URLs name one repository, with or without a login and `.git`."""
        return len({re.sub(r"(?<=://)[^/]*@|(\.git)?/?$", "", url.repository) for url in (self, other)}) == 1

    def __str__(self) -> str:
        ref = f"@{quote(self.ref, safe='/+')}" if self.ref else ""
        fragment = f"#subdirectory={quote(self.subdirectory)}" if self.subdirectory else ""
        return f"git+{self.repository}{ref}{fragment}"


def is_git_url(url: str) -> bool:
    """Return whether a requirement's URL names a git repository."""
    return url.startswith("git+")


def parse_git_url(url: str) -> GitUrl:
    """Split a URL as pip does: the ref follows the last `@` of the path."""
    address, _, fragment = url.removeprefix("git+").partition("#")
    scheme, _, rest = address.partition("://")
    host, slash, path = rest.partition("/")
    path, _, ref = path.rpartition("@") if "@" in path else (path, "", "")
    subdirectory = parse_qs(fragment).get("subdirectory", [""])[0]
    return GitUrl(f"{scheme}://{host}{slash}{path}", unquote(ref), subdirectory)


def archive_name(package: str, version: Version, commit: str) -> str:
    """Return the name of a commit's source archive. Many commits have one version.

    What follows the package is never a valid version, which uv would compare with the real one.
    """
    return f"{package.replace('-', '_')}-{version}-git+{commit}.tar.gz"


def commit_of(archive: str) -> str:
    """Return the commit in a result of `archive_name`, or nothing for any other name."""
    commit = archive.removesuffix(".tar.gz").rpartition("-git+")[2]
    return commit if COMMIT.fullmatch(commit) else ""


def version_of(archive: str) -> Version:
    """Return the version in a result of `archive_name`."""
    return Version(archive.split("-")[1])
