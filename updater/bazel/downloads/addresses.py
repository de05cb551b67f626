"""Finding the origin of each file, and verifying or filling its mirrors."""

from __future__ import annotations

import contextlib
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import IO

from updater.archives.findings import Subject
from updater.archives.mirrors import MirrorClient, MirroredFile, MirrorReport, try_all
from updater.archives.probe import bazel_client
from updater.archives.states import GOOD, UNTRIED
from updater.bazel.context import Context
from updater.bazel.downloads.lock import DownloadLock, FileRecord, mirror_path
from updater.bazel.downloads.needed import NeededFile
from updater.bazel.downloads.records import current_record, name_files
from updater.index.addresses import is_replaced_by_mirror
from updater.index.client import IndexClient
from updater.index.downloads import download_locked_file
from updater.index.origins import locked_file_address
from updater.locking.options import LockOptions
from updater.model.codes import Code
from updater.model.finding import Finding
from updater.model.wording import count


def find_addresses(
    context: Context,
    files: Sequence[NeededFile],
    recorded: DownloadLock,
    options: LockOptions,
    get_client: Callable[[], IndexClient],
    *,
    upload: bool,
) -> tuple[list[FileRecord], list[Finding]]:
    """Return a record for each file that had no error, and the findings of all."""
    # A required mirror that does not answer is reported from the records, once for all files.
    root = context.config.root
    mirrors = MirrorClient(root=root, required=False, upload=upload, http=bazel_client(root))
    finder = _AddressFinder(context, recorded, options, get_client(), mirrors)
    results, findings = try_all(finder.record_of, files)

    uploads = Counter(url for _, report in results for url in report.uploaded)
    for url, number in uploads.items():
        summary = f"uploaded {count(number, 'file')} to the mirror {url}, and read each back"
        findings.append(Finding(code=Code.UPLOADED, summary=summary, severity="note"))
    for mirror in context.settings.mirrors:
        kept = [record.file.name for record, report in results if mirror.url in report.kept]
        if kept:
            summary = f"the mirror {mirror.url} was unreachable for {name_files(kept)}; it stays, as it was verified"
            findings.append(Finding(code=Code.MIRROR_UNREACHABLE, summary=summary, severity="warning"))
    return [record for record, _ in results], findings


@dataclass(frozen=True)
class _AddressFinder:
    context: Context
    recorded: DownloadLock
    options: LockOptions
    client: IndexClient
    mirrors: MirrorClient

    def record_of(self, needed: NeededFile) -> tuple[FileRecord, MirrorReport]:
        record = current_record(self.context, self.recorded, needed)
        if record is None or self.options.refresh:
            record = self._with_origin(needed, record)
        if self.options.offline:
            return record, MirrorReport()
        report = self._verify_mirrors(needed, record)
        return replace(record, mirrors={**record.mirrors, **report.states}), report

    def _with_origin(self, needed: NeededFile, record: FileRecord | None) -> FileRecord:
        if record is None:
            # A mirror's copy is found by its hash, so it stays verified when the file comes from another index.
            earlier = self.recorded.files.get(needed.file)
            states = earlier.mirrors if earlier else {}
            states = {mirror.url: states.get(mirror.url, UNTRIED) for mirror in self.context.settings.mirrors}
            record = FileRecord(file=needed.file, source=needed.source, mirrors=states)
        source = needed.pin.source
        if not source.url and is_replaced_by_mirror(needed.lock_set.index_named(source.index)):
            return record
        # Importing requests is slow, and most runs record no address.
        from requests.utils import requote_uri

        address = locked_file_address(self.client, needed.lock_set, needed.pin, needed.file)
        return replace(record, origin=requote_uri(address) if isinstance(address, str) else "")

    def _verify_mirrors(self, needed: NeededFile, record: FileRecord) -> MirrorReport:
        config = self.context.config
        verified = [url for url, state in record.mirrors.items() if state == GOOD]
        try_every_mirror = self.options.refresh or self.mirrors.upload
        file = MirroredFile(
            subject=Subject(needed.file.name, config.name, config.table.table("bazel").line("mirrors")),
            sha256=needed.file.sha256,
            mirrors=[
                mirror for mirror in self.context.settings.mirrors if try_every_mirror or mirror.url not in verified
            ],
            mirror_path=mirror_path(needed.file),
            verified_before=verified,
        )
        with contextlib.ExitStack() as stack:
            return self.mirrors.verify(file, cache(lambda: self._download(needed, file, stack)))

    def _download(self, needed: NeededFile, file: MirroredFile, stack: contextlib.ExitStack) -> IO[bytes]:
        """Another mirror is tried first, so that a new one can be filled while the index is down."""
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "download")
        others = replace(file, mirrors=[mirror for mirror in file.mirrors if mirror.url in file.verified_before])
        with path.open("w+b") as copy:
            is_downloaded = self.mirrors.download(others, copy) is not None
        if not is_downloaded:
            path.unlink()
            download_locked_file(self.client, needed.lock_set, needed.pin, needed.file, path)
        return stack.enter_context(path.open("rb"))
