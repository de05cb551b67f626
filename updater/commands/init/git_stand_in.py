"""What `init` resolves in place of the archive of a git requirement, since it runs no package's code."""

from __future__ import annotations

import contextlib
import io
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.index.client import GitArchiver, GitRequest, IndexClient
from updater.index.pages import Link, file_link
from updater.model.dependency import parse_dependency
from updater.model.git import SOURCES_FOLDER, archive_name, parse_git_url
from updater.project.config.loader import MAX_CONFIG_SIZE
from updater.project.config.table import Table, parse_toml
from updater.sdist.git_checkout import Remote
from updater.system.process import ProcessGroup
from updater.system.text import read_text
from updater.system.threads import ComputeOnce


@contextlib.contextmanager
def archiver_without_a_build() -> Iterator[GitArchiver]:
    """Yield an archiver whose archives have only a PKG-INFO, with what the checkout's pyproject.toml says."""
    archives: ComputeOnce[Link] = ComputeOnce()
    processes = ProcessGroup()
    with tempfile.TemporaryDirectory(prefix="updater-init-", ignore_cleanup_errors=True) as scratch:

        def archive(client: IndexClient, request: GitRequest) -> Link:
            url = parse_git_url(request.url)
            folder = Path(tempfile.mkdtemp(dir=scratch))
            remote = Remote(url, folder, processes)
            commit = remote.check_out(request.commit or remote.find_commit(), folder / "checkout")
            pyproject = read_text(folder / "checkout" / url.subdirectory, "pyproject.toml", MAX_CONFIG_SIZE) or ""
            project = parse_toml(pyproject, f"the pyproject.toml of {request.name}").table("project")
            version = project.convert("version", Version, project.string("version", "0"))
            link = file_link(f"{SOURCES_FOLDER}/{archive_name(request.name, version, commit)}")
            info = _package_info(request.name, version, project).encode()
            with tarfile.open(folder / link.name, "w:gz") as file:
                member = tarfile.TarInfo("project/PKG-INFO")
                member.size = len(info)
                file.addfile(member, io.BytesIO(info))
            client.new_files[link.href] = folder / link.name
            return link._replace(git=request.url)

        try:
            yield lambda client, request: archives.get((request.url, request.commit), lambda: archive(client, request))
        finally:
            processes.stop()


def _package_info(name: str, version: Version, project: Table) -> str:
    """Version 2.2 of the format says that the dependencies are static."""
    is_static = "name" in project and {"dependencies", "optional-dependencies"}.isdisjoint(project.strings("dynamic"))
    fields = [f"Metadata-Version: {'2.2' if is_static else '2.1'}", f"Name: {name}", f"Version: {version}"]
    extras = project.table("optional-dependencies")
    by_extra = {"": project.list_items("dependencies"), **{extra: extras.list_items(extra) for extra in extras.values}}
    for extra, items in by_extra.items():
        fields += [f"Provides-Extra: {canonicalize_name(extra)}"] if extra else []
        for item in items:
            dependency = item.convert(parse_dependency, item.text)
            conditions = [
                dependency.marker and f"({dependency.marker})",
                extra and f'extra == "{canonicalize_name(extra)}"',
            ]
            fields.append(f"Requires-Dist: {replace(dependency, marker=' and '.join(filter(None, conditions)))}")
    return "\n".join(fields) + "\n"
