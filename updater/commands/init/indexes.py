"""The indexes of a set. pip and uv search several for every package; here each package is bound to one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from updater.commands.init.draft import DraftIndex, DraftSet
from updater.commands.init.evidence import Origin
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.project_locks import ProjectLock
from updater.commands.init.readers.recipe import Recipe
from updater.commands.init.readers.requirement_locks import RequirementLock, read_index_options
from updater.commands.init.readers.uv_settings import uv_tables
from updater.index.client import IndexClient
from updater.model.lock import Pin
from updater.model.target import Platform, Target
from updater.project.config.indexes import Index, is_same_index, public_index
from updater.project.config.table import Table
from updater.project.excerpt import url_for_configuration
from updater.system.secrets import has_literal_credentials, without_credentials
from updater.system.threads import parallel_map

_PARALLEL_PAGES = 16


def read_indexes(project: Project, draft_set: DraftSet) -> None:
    """Set the default index, and list the others, each with the packages that the project's files bind to it."""
    tables = list(uv_tables(project.tree, draft_set.recipe.pyprojects))
    statements = list(_statements(project, draft_set, tables))
    main = next((statement for statement in statements if statement.index), None)
    default_url = main.index if main else _default_of_project_locks(draft_set)
    if not is_same_index(default_url, public_index()):
        origin = main.origin if main else Origin(draft_set.existing_locks[0].path)
        draft_set.settings["index"] = _without_literal_login(draft_set, default_url, origin)
        draft_set.evidence.fact(origin, f"the index is {draft_set.settings['index']}")

    def add(url: str, origin: Origin, *, is_flat: bool = False) -> DraftIndex:
        if is_same_index(url, default_url):
            # Nothing need be bound to the default index, so this is not kept.
            return DraftIndex(url=url, origin=origin)
        for index in draft_set.indexes:
            if is_same_index(index.url, url):
                return index
        index = DraftIndex(url=_without_literal_login(draft_set, url, origin), origin=origin, is_flat=is_flat)
        draft_set.indexes.append(index)
        return index

    for table in tables:
        for name, url, marker, origin in _uv_sources(table):
            index = add(url, origin)
            index.packages.setdefault(name, []).extend(draft_set.platforms_matching(marker))
            draft_set.evidence.fact(origin, f"{name} comes from {index.url}")
    bound = {name for index in draft_set.indexes for name in index.packages}
    for name, url, platform, origin in _locked_sources(draft_set):
        if name not in bound:
            add(url, origin).packages.setdefault(name, []).append(platform)
    for statement in statements:
        if statement.index and main and not is_same_index(statement.index, default_url):
            draft_set.evidence.disagreement(statement.origin, f"this names another index. {main.origin} is followed")
        for url in statement.extra_indexes:
            add(url, statement.origin).is_searched = True
        for url in statement.flat_indexes:
            add(url, statement.origin, is_flat=True).is_searched = True


def bind_extra_indexes(draft_set: DraftSet, client: IndexClient) -> None:
    """Bind each pin to the extra index that has its files, unless the default index has the very same."""
    searched = [index for index in draft_set.indexes if index.is_searched]
    # A uv.lock says where each package came from.
    locks = [lock for lock in draft_set.existing_locks if not lock.path.endswith("uv.lock")]
    if not searched or not locks:
        return
    bound = {name for index in draft_set.indexes for name in index.packages}
    pins = list({pin.name: pin for lock in locks for pin in lock.pins if pin.name not in bound}.values())

    def pins_in(index: Index) -> set[Pin]:
        found = parallel_map(lambda pin: _has_pin(client, index, pin), pins, _PARALLEL_PAGES)
        return {pin for pin, has_pin in zip(pins, found, strict=True) if has_pin}

    in_default = {pin for pin in pins_in(Index(name="", url=draft_set.settings.get("index", ""))) if pin.files}
    for index in searched:
        in_extra = pins_in(Index(name="extra", url=index.url, flat=index.is_flat))
        # An input may name an index only if some package is bound to it.
        names = sorted({pin.name for pin in (in_extra - in_default) or in_extra} - bound)
        bound.update(names)
        index.packages |= {name: [] for name in names}
        if names:
            draft_set.evidence.guess(f"these come from {index.url}: {', '.join(names)}")
        elif not index.packages:
            draft_set.evidence.not_adopted(index.origin, f"no pin comes from {index.url}, so it is left out")


def _has_pin(client: IndexClient, index: Index, pin: Pin) -> bool:
    links = client.project_page(pin.name, index).versions.get(pin.version, [])
    hashes = {file.sha256 for file in pin.files}
    return any(not hashes or not link.sha256 or link.sha256 in hashes for link in links)


def _statements(project: Project, draft_set: DraftSet, uv: list[Table]) -> Iterator[Recipe]:
    """Everything that names an index, most trusted first."""
    tree = project.tree
    for lock in draft_set.existing_locks:
        yield from (use.indexes for use in lock.uses)
    for path in draft_set.input_texts(tree):
        yield from read_index_options(tree, path)
    for lock in draft_set.existing_locks:
        if isinstance(lock.content, RequirementLock):
            yield from read_index_options(tree, lock.path)
    yield draft_set.recipe
    for table in uv:
        yield from _uv_indexes(table)


def _uv_indexes(table: Table) -> Iterator[Recipe]:
    for entry in table.array_of_tables("index"):
        recipe = Recipe(origin=Origin(table.path, entry.line("url")))
        url = entry.string("url")
        if entry.flag("explicit") or "://" not in url:
            continue
        if entry.string("format") == "flat":
            recipe.flat_indexes.append(url)
        elif entry.flag("default"):
            recipe.index = url
        else:
            recipe.extra_indexes.append(url)
        yield recipe
    yield Recipe(origin=Origin(table.path, table.line("index-url")), index=table.string("index-url"))
    extra_indexes = list(table.strings("extra-index-url"))
    yield Recipe(origin=Origin(table.path, table.line("extra-index-url")), extra_indexes=extra_indexes)
    flat_indexes = [url for url in table.strings("find-links") if "://" in url]
    yield Recipe(origin=Origin(table.path, table.line("find-links")), flat_indexes=flat_indexes)


def _uv_sources(table: Table) -> Iterator[tuple[str, str, str, Origin]]:
    """Each package that [tool.uv.sources] binds to an index, with the index's URL and any marker."""
    urls = {entry.string("name"): entry.string("url") for entry in table.array_of_tables("index")}
    sources = table.table("sources")
    for name, value in sources.values.items():
        for source in value if isinstance(value, list) else [value]:
            url = urls.get(str(source.get("index"))) if isinstance(source, dict) else None
            # A source for one extra or group may have a rival for another. The lock says which was used.
            if url and "extra" not in source and "group" not in source:
                yield (
                    canonicalize_name(name),
                    url,
                    str(source.get("marker", "")),
                    Origin(table.path, sources.line(name)),
                )


def _locked_sources(draft_set: DraftSet) -> Iterator[tuple[str, str, str, Origin]]:
    """Each package whose index a project lock records, with that URL and a platform on which it is installed."""
    for python, lock in draft_set.locks.items():
        if isinstance(lock.content, ProjectLock):
            for platform in draft_set.considered_platforms:
                positions = lock.content.positions_for(Target(python, Platform.named(platform)))
                for package in {(found := lock.content.packages[at]).name: found for at in positions}.values():
                    if package.index:
                        yield package.name, package.index, platform, package.origin


def _default_of_project_locks(draft_set: DraftSet) -> str:
    """The index that most packages of a uv.lock are from. Other formats name none for the public index."""
    urls: Counter[str] = Counter()
    for lock in draft_set.existing_locks:
        if isinstance(lock.content, ProjectLock):
            from_indexes = [package for package in lock.content.packages if not package.other_source]
            urls.update(package.index or public_index() for package in from_indexes)
    if not urls or any(is_same_index(url, public_index()) for url in urls):
        return public_index()
    return urls.most_common(1)[0][0]


def _without_literal_login(draft_set: DraftSet, url: str, origin: Origin) -> str:
    """The configuration gets no secret, even one that the project's files have."""
    if has_literal_credentials(url):
        url = without_credentials(url)
        draft_set.evidence.not_adopted(origin, "the index's login is not copied", "put it in netrc")
    if url_for_configuration(url) != url:
        url = url_for_configuration(url).removesuffix("?...")
        draft_set.evidence.not_adopted(origin, "what looks like a token is not copied", f"set the variable in {url}")
    return url
