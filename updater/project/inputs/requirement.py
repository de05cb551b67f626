"""One requirement as people write it: PEP 508, a URL or a path."""

from __future__ import annotations

import posixpath
import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from updater.model.dependency import Dependency, InputLine, parse_dependency
from updater.model.errors import UsageError
from updater.model.filenames import SOURCE_SUFFIXES, name_and_version, url_filename
from updater.system.paths import is_inside_workspace, workspace_path
from updater.system.secrets import has_literal_credentials

_ARCHIVES = (".whl", *SOURCE_SUFFIXES)
_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*\s*(?:\[[^\]]*\])?)\s*@\s*(.*)")
BUILD_A_WHEEL = "build a wheel and list its path, or name a wheel or source archive by URL"


def read_requirement(root: Path, text: str, path: str, line: int) -> InputLine:
    def bad(message: str, fix: str | None = None) -> UsageError:
        return UsageError(message, path=path, line=line, fix=fix)

    def parse(spelled: str) -> Dependency:
        try:
            return parse_dependency(spelled)
        except ValueError as error:
            raise bad(f"{text!r} is not a requirement: {error}", _guess_fix(text)) from None

    # pip accepts a semicolon with no marker after it.
    text = text.strip().removesuffix(";").strip()
    named = _NAMED.fullmatch(text)
    rest = named[2] if named else text
    is_url = re.match(r"[A-Za-z][\w+.-]+://|file:", rest)
    location, *marker = (part.strip() for part in re.split(r";\s|\s;" if is_url else ";", rest, maxsplit=1))
    extras = ""
    if not is_url and (found := re.search(r"\[[\w,. -]*\]$", location)):
        location, extras = location[: found.start()], found[0]
    is_path = location.startswith(".") or re.search(r"[/\\]", location) or location.endswith(_ARCHIVES)
    if not (named or is_url or is_path):
        return InputLine(parse(text), path, line)

    if re.match(r"(git|hg|svn|bzr)[+:]", location):
        raise bad("a version control checkout has no hash, so it cannot be locked", BUILD_A_WHEEL)
    remote = location.startswith(("http://", "https://"))
    if is_url and not remote and not location.startswith("file:"):
        raise bad("only http, https and file URLs can be locked")
    try:
        fragment = parse_qs(urlsplit(location).fragment) if is_url else {}
    except ValueError as error:
        raise bad(f"this URL cannot be read: {error}") from None
    location = location.partition("#")[0] if is_url else location
    local = "" if remote else workspace_path(root, _file_path(location) if is_url else location)
    filename = url_filename(location) if remote else posixpath.basename(local)
    if not filename.endswith(_ARCHIVES):
        raise bad(f"{location} is not a wheel or source archive, so it has no hash to lock", BUILD_A_WHEEL)
    parsed = name_and_version(filename)
    name = named[1] if named else fragment.get("egg", [parsed[0] + extras if parsed else ""])[0]
    if not parsed and (local or filename.endswith(".whl")):
        raise bad(f"{filename} does not give its package and version", "keep the name that the build gave the file")
    if not name:
        raise bad("this URL does not say which package it is", f"write NAME @ {location}")
    dependency = parse(f"{name} ; {marker[0]}" if marker else name)
    if parsed and parsed[0] != dependency.name and (local or filename.endswith(".whl")):
        raise bad(f"{filename} is {parsed[0]}, not {dependency.name}")
    hashes = frozenset(value.lower() for value in fragment.get("sha256", ()))
    if remote:
        if has_literal_credentials(location):
            raise bad("the login in this URL would be written to the lock", "write it as ${TOKEN}, or use netrc")
        if re.search(r"\s", location):
            raise bad("a URL cannot hold a space", "write it as %20")
        return InputLine(replace(dependency, url=location), path, line, hashes=hashes)
    if not is_inside_workspace(local) or not local.isprintable():
        raise bad(f"{location} is outside the workspace, where other checkouts will not find it")
    if not (root / local).is_file():
        raise bad(f"there is no file {local}", "give its path from the workspace root")
    assert parsed
    return InputLine(replace(dependency, specifier=f"=={parsed[1]}"), path, line, hashes=hashes, local_path=local)


def _file_path(url: str) -> str:
    return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(re.sub(r"^file:(//(localhost)?)?", "", url)))


def _guess_fix(text: str) -> str | None:
    if odd := re.search(r"[^\x00-\x7f]", text):
        return f"retype the {unicodedata.name(odd[0], 'byte that is not UTF-8').lower()} in plain ASCII"
    if variable := re.search(r"\$\{(\w+)\}", text):
        return f"set the variable {variable[1]}"
    if "#" in text:
        return "put a space before the # of a comment"
    if re.fullmatch(r"[\w.\[\],-]+\s*=\s*[\w.*]+", text):
        return f"did you mean {text.replace('=', '==')}?"
    if re.search("=>|=<", text):
        return f"did you mean {text.replace('=>', '>=').replace('=<', '<=')}?"
    return None
