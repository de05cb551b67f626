"""One requirement as people write it: PEP 508, a URL or a path."""

from __future__ import annotations

import posixpath
import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

from packaging.utils import canonicalize_name

from updater.model.codes import Code
from updater.model.dependency import MAX_LENGTH, Dependency, InputLine, parse_dependency
from updater.model.errors import UsageError
from updater.model.filenames import SOURCE_SUFFIXES, name_and_version, url_filename
from updater.model.finding import Finding
from updater.model.git import is_git_url, parse_git_url
from updater.model.release import is_wheel
from updater.model.values import dataclass
from updater.project.inputs.project_file import read_project_file
from updater.system.excerpt import excerpt
from updater.system.paths import is_file, is_folder, is_inside_workspace, workspace_path
from updater.system.secrets import VARIABLE, has_literal_credentials, has_literal_query

ARCHIVE_SUFFIXES = (".whl", *SOURCE_SUFFIXES)
BUILD_A_WHEEL = "build a wheel and list its path, or name a wheel or source archive by URL"
"""The fix for a requirement that has no hash."""

_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*(?:\s*\[[^\]]*\])?)\s*@\s*(.*)")
_URL = re.compile(r"[A-Za-z][\w+.-]+://|file:")
_GIT_URL = re.compile(r"git\+(https?|ssh|file|git)://")
_PATH_EXTRAS = re.compile(r"\[[\w,. -]*\]$")


@dataclass(frozen=True, kw_only=True)
class _Reference:
    """The parts of a requirement that names a file."""

    name: str
    """The `name[extras]` before an `@`, if there is one."""
    location: str
    """A path, or a URL without its fragment."""
    fragment: dict[str, list[str]]
    path_extras: str
    """The `[extras]` after a path."""
    marker: str

    @property
    def hashes(self) -> frozenset[str]:
        return frozenset(value.lower() for value in self.fragment.get("sha256", ()))


def read_requirement(root: Path, text: str, path: str, line: int, *, folder: Path | None = None) -> InputLine:
    """Parse the requirement at a line of an input. Raises UsageError at that line if it cannot be locked.

    A relative path in it starts from `folder`, by default the root.
    """
    # pip accepts a semicolon with no marker after it.
    text = text.strip().removesuffix(";").strip()
    try:
        if len(text) > MAX_LENGTH:
            raise UsageError(f"this requirement is over the limit of {MAX_LENGTH} characters")
        reference = _split_reference(text)
        if reference is None:
            return InputLine(_parse(text, text), path, line)
        _refuse_unhashable(reference.location)
        if is_git_url(reference.location):
            return InputLine(_git_dependency(reference, text), path, line)
        if reference.location.startswith(("http://", "https://")):
            return InputLine(_remote_dependency(reference, text), path, line, hashes=reference.hashes)
        local_path = _local_path(root, reference.location, folder)
        if is_folder(root / local_path):
            return InputLine(
                _member_dependency(root, local_path, reference, text), path, line, member_folder=local_path
            )
        dependency = _local_dependency(root, local_path, reference, text)
        return InputLine(dependency, path, line, hashes=reference.hashes, local_path=local_path)
    except UsageError as error:
        raise UsageError.from_findings(replace(finding, path=path, line=line) for finding in error.findings) from None


def _parse(requirement: str, whole_text: str) -> Dependency:
    try:
        return parse_dependency(requirement)
    except ValueError as error:
        message = f"{excerpt(whole_text)!r} is not a requirement: {error}"
        raise UsageError(message, fix=_guess_fix(whole_text)) from None


def _split_reference(text: str) -> _Reference | None:
    """Return None for a requirement that names no file."""
    named = _NAMED.fullmatch(text)
    name, rest = named.groups() if named else ("", text)
    if _URL.match(rest):
        # PEP 508: a semicolon with no space beside it is part of the URL.
        url, *marker = (part.strip() for part in re.split(r";\s|\s;", rest, maxsplit=1))
        try:
            fragment = parse_qs(urlsplit(url).fragment)
        except ValueError:
            raise UsageError("this URL cannot be read", fix="check its host and port") from None
        location = url.partition("#")[0]
        return _Reference(name=name, location=location, fragment=fragment, path_extras="", marker="".join(marker))

    location, _, marker_text = (part.strip() for part in rest.partition(";"))
    found = _PATH_EXTRAS.search(location)
    extras = found[0] if found else ""
    location = location.removesuffix(extras)
    is_path = location.startswith(".") or re.search(r"[/\\]", location) or location.endswith(ARCHIVE_SUFFIXES)
    if not named and not is_path:
        return None
    return _Reference(name=name, location=location, fragment={}, path_extras=extras, marker=marker_text)


def _refuse_unhashable(location: str) -> None:
    if re.match(r"(hg|svn|bzr)[+:]", location):
        raise UsageError("of version control systems, only git can be locked", fix=BUILD_A_WHEEL)
    if re.match(r"git[+:@]", location) and not _GIT_URL.match(location):
        raise UsageError(
            "this is no URL of a git repository", fix="write git+https://HOST/PATH or git+ssh://git@HOST/PATH"
        )
    if _URL.match(location) and not location.startswith(("http://", "https://", "file:", "git+")):
        raise UsageError("only http, https, file and git URLs can be locked")


def _check_url(url: str) -> None:
    if has_literal_credentials(url):
        raise secret_in_url("the login in this URL", "write it as ${TOKEN}, or use netrc")
    if has_literal_query(url):
        raise secret_in_url(
            "the query of this URL may be a token, and", "write each value as a variable: ?name=${VALUE}"
        )
    if re.search(r"\s", url):
        raise UsageError("a URL cannot contain a space", fix="write it as %20")
    if not url.isprintable():
        raise UsageError("this URL contains a control character, or a byte that is not UTF-8")
    if ";" in url:
        raise UsageError("pip would take the semicolon in this URL for the start of a marker", fix="write it as %3B")


def _git_dependency(reference: _Reference, text: str) -> Dependency:
    _check_url(reference.location)
    url = parse_git_url(reference.location)._replace(subdirectory=_subdirectory(reference, ""))
    if url.ref.startswith("-") or not url.ref.isprintable() or re.search(r"[\s*?:^~\[\\]", url.ref):
        raise UsageError(f"{excerpt(url.ref)!r} cannot be a branch, a tag or a commit")
    return replace(_named_dependency(reference, "", text), url=str(url))


def _remote_dependency(reference: _Reference, text: str) -> Dependency:
    url = reference.location
    _check_url(url)
    filename = url_filename(url)
    # The name of a source archive at a URL is often a commit or a tag.
    dependency = _dependency_of_file(reference, filename, text, trusts_filename=is_wheel(filename))
    subdirectory = _subdirectory(reference, filename)
    if subdirectory:
        url += f"#subdirectory={quote(subdirectory)}"
    return replace(dependency, url=url)


def secret_in_url(subject: str, fix: str) -> UsageError:
    """Return the error for a part of a requirement's URL that may not be committed."""
    finding = Finding(code=Code.SECRET_IN_URL, summary=f"{subject} would be written to the lock", fix=fix)
    return UsageError.from_findings([finding])


def _local_path(root: Path, location: str, folder: Path | None) -> str:
    written = file_url_path(location) if location.startswith("file:") else location
    path = workspace_path(root, str(folder / written) if folder else written)
    if not is_inside_workspace(path) or not path.isprintable():
        raise UsageError(f"{excerpt(location)} is outside the workspace, where other checkouts will not find it")
    return path


def _member_dependency(root: Path, folder: str, reference: _Reference, text: str) -> Dependency:
    name = canonicalize_name(read_project_file(root, folder).table("project").string("name"))
    dependency = _named_dependency(reference, name, text)
    if dependency.name != name:
        raise UsageError(f"{folder} is {name}, not {dependency.name}")
    return dependency


def _local_dependency(root: Path, path: str, reference: _Reference, text: str) -> Dependency:
    """Return the dependency on the version of a file in the workspace."""
    filename = posixpath.basename(path)
    if not filename.endswith(ARCHIVE_SUFFIXES):
        raise UsageError(f"{path} is no wheel, source archive or folder", fix="give its path from the workspace root")
    dependency = _dependency_of_file(reference, filename, text, trusts_filename=True)
    if not is_file(root / path):
        raise UsageError(f"there is no file {path}", fix="give its path from the workspace root")
    if _subdirectory(reference, filename):
        raise UsageError("#subdirectory can be locked only in an http or https URL", fix=BUILD_A_WHEEL)
    parsed = name_and_version(filename)
    assert parsed
    return replace(dependency, specifier=f"=={parsed[1]}")


def _dependency_of_file(reference: _Reference, filename: str, text: str, *, trusts_filename: bool) -> Dependency:
    """Return the name, extras and marker. With `trusts_filename`, the file's name must give the same package."""
    if not filename.endswith(ARCHIVE_SUFFIXES):
        message = f"{excerpt(reference.location)} is not a wheel or source archive, so it has no hash to lock"
        raise UsageError(message, fix=BUILD_A_WHEEL)
    parsed = name_and_version(filename)
    if trusts_filename and not parsed:
        fix = "keep the name that the build gave the file"
        raise UsageError(f"{excerpt(filename)} does not give its package and version", fix=fix)
    file_package = parsed[0] if parsed else ""
    dependency = _named_dependency(reference, file_package, text)
    if trusts_filename and file_package != dependency.name:
        raise UsageError(f"{filename} is {file_package}, not {dependency.name}")
    return dependency


def _named_dependency(reference: _Reference, default_name: str, text: str) -> Dependency:
    name = reference.name or reference.fragment.get("egg", [default_name + reference.path_extras])[0]
    if not name:
        raise UsageError("this URL does not say which package it is", fix="write NAME @ in front of it")
    return _parse(f"{name} ; {reference.marker}" if reference.marker else name, text)


def _subdirectory(reference: _Reference, filename: str) -> str:
    """Return the project's folder inside a source archive, or nothing for its top."""
    subdirectory = posixpath.normpath(reference.fragment.get("subdirectory", ["."])[0])
    if subdirectory == "." or is_wheel(filename):
        return ""
    if subdirectory.startswith("/") or not is_inside_workspace(subdirectory) or not subdirectory.isprintable():
        raise UsageError("#subdirectory must be a folder inside the archive")
    return subdirectory


def file_url_path(url: str) -> str:
    """Return the path of a `file:` URL, which may be relative."""
    path = unquote(re.sub(r"^file:(//(localhost)?)?", "", url))
    # file:///C:/wheels
    return re.sub(r"^/(?=[A-Za-z]:)", "", path)


def _guess_fix(text: str) -> str | None:
    non_ascii = re.search(r"[^\x00-\x7f]", text)
    if non_ascii:
        character = unicodedata.name(non_ascii[0], "byte that is not UTF-8")
        return f"retype the {character.lower()} in plain ASCII"
    variable = VARIABLE.search(text)
    if variable:
        return f"set the variable {variable[1]}"
    if "#" in text:
        return "put a space before the # of a comment"
    if re.fullmatch(r"[\w.\[\],-]+\s*=\s*[0-9][\w.*]*", text):
        return f"did you mean {excerpt(text).replace('=', '==')}?"
    if re.search("=>|=<", text):
        return f"did you mean {excerpt(text).replace('=>', '>=').replace('=<', '<=')}?"
    return None
