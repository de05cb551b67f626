"""The indexes of a set. pip and uv search several for every package; here each package is bound to one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from updater.commands.init.draft import DraftIndex, DraftSet
from updater.commands.init.evidence import Origin
from updater.commands.init.readers.existing_lock import LockedIndex
from updater.commands.init.readers.list_graph import ListGraph, lists_named, names_by_kind
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.pyproject import read_pyproject
from updater.commands.init.readers.recipe import IndexOptions
from updater.commands.init.readers.requirement_locks import read_index_options
from updater.commands.init.readers.tree import requirement_name
from updater.index.client import IndexClient
from updater.model.errors import UsageError
from updater.model.lock import Pin
from updater.model.target import Platform, Target
from updater.project.config.indexes import Index, is_same_index, public_index
from updater.project.inputs.other_sources import OtherIndex, OtherSources, read_other_sources
from updater.project.inputs.pyproject import uv_tables
from updater.resolver.rivals import has_own_project
from updater.system.excerpt import url_for_configuration
from updater.system.secrets import has_literal_credentials, without_credentials
from updater.system.threads import parallel_map

_PARALLEL_PAGES = 16


def read_indexes(project: Project, draft_set: DraftSet) -> None:
    """Set the default index, and list the others, each with the packages that the project's files bind to it."""
    other = _other_sources(project, draft_set)
    statements = list(_statements(project, draft_set, other.indexes))
    main = next((statement for statement in statements if statement.index), None)
    default_url = main.index if main else _default_of_locks(draft_set, other.indexes)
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

    for source in other.sources:
        platforms = [target.platform.name for target in draft_set.targets_matching(source.marker)]
        if source.index and not source.index.is_folder and platforms:
            origin = Origin(source.path, source.line)
            index = add(source.index.url, origin, is_flat=source.index.flat)
            index.packages.setdefault(source.package, []).extend(platforms)
            draft_set.evidence.fact(origin, f"{source.package} comes from {index.url}")
    bound = {name for index in draft_set.indexes for name in index.packages}
    for (name, url, origin), platform in _locked_indexes(draft_set):
        if url and name not in bound:
            add(url, origin).packages.setdefault(name, []).append(platform)
    for statement in statements:
        if statement.index and main and not is_same_index(statement.index, default_url):
            draft_set.evidence.disagreement(statement.origin, f"this names another index. {main.origin} is followed")
        for url in statement.extra_indexes:
            add(url, statement.origin).is_searched = True
        for url in statement.flat_indexes:
            add(url, statement.origin, is_flat=True).is_searched = True


def bind_extra_indexes(project: Project, draft_set: DraftSet, client: IndexClient) -> None:
    """Bind to each extra index the packages that the project's tools take from there."""
    searched = [index for index in draft_set.indexes if index.is_searched]
    # A uv.lock says where each package came from.
    locks = [lock for lock in draft_set.existing_locks if lock.is_taken_over or lock.tool != "uv"]
    if not searched or (draft_set.has_pins and not locks):
        return
    bound = {name for index in draft_set.indexes for name in index.packages}
    pins = list({pin.name: pin for lock in locks for pin in lock.pins if pin.name not in bound}.values())
    default = Index(name="", url=draft_set.settings.get("index", ""))
    for index in searched:
        extra = Index(name="extra", url=index.url, flat=index.is_flat)
        if pins:
            names = _pins_only_in(client, extra, default, pins) - bound
        else:
            names = _own_projects(client, extra, default, _required_names(project, draft_set)) - bound
        bound |= names
        index.packages |= {name: [] for name in names}
        if names:
            draft_set.evidence.guess(f"these come from {index.url}: {', '.join(sorted(names))}")
        elif not index.packages:
            draft_set.evidence.guess(f"no package comes from {index.url}")


def _pins_only_in(client: IndexClient, index: Index, default: Index, pins: list[Pin]) -> set[str]:
    """The pins whose files an index has, unless the default index has the very same."""

    def is_only_there(pin: Pin) -> bool:
        return _has_pin(client, index, pin) and not (pin.files and _has_pin(client, default, pin))

    found = parallel_map(is_only_there, pins, _PARALLEL_PAGES)
    return {pin.name for pin, is_there in zip(pins, found, strict=True) if is_there}


def _own_projects(client: IndexClient, index: Index, default: Index, required: set[str]) -> set[str]:
    """With no pins to go by: those of these packages that are an index's own, and of what those require."""
    own = set()
    pending = sorted(required)
    seen = set(required)
    while pending:
        name = pending.pop()
        if has_own_project(client, name, index, client.project_page(name, default)):
            own.add(name)
            newest = next(iter(client.project_page(name, index).versions.values()))
            metadata = client.metadata_in_file(newest[0]) if newest else None
            dependencies = {dependency.name for dependency in metadata.requires} if metadata else set()
            pending += sorted(dependencies - seen)
            seen |= dependencies
    return own


def _required_names(project: Project, draft_set: DraftSet) -> set[str]:
    texts = []
    for path, text in draft_set.input_texts(project.tree).items():
        if path.endswith(".toml"):
            pyproject = read_pyproject(project.tree, path)
            lists = [pyproject.dependencies, *pyproject.extras.values(), *pyproject.groups.values()]
            texts += [requirement for requirements in lists for requirement in requirements]
        else:
            texts += text.splitlines()
    return {name for text in texts if (name := requirement_name(text.strip()))}


def _other_sources(project: Project, draft_set: DraftSet) -> OtherSources:
    """Those of the set's projects and of the root, as `lock` will read them."""
    found = OtherSources()
    lists = ListGraph(project.tree, draft_set.inputs.pyprojects)
    in_use = lists.included_by(lists_named(draft_set.inputs.extras, draft_set.inputs.groups))
    extras, groups = names_by_kind(in_use)
    for path in dict.fromkeys([*draft_set.inputs.pyprojects, "pyproject.toml"]):
        document = project.tree.toml(path)
        try:
            own = read_other_sources(document, uv_tables(project.tree.root, document))
        except UsageError as error:
            draft_set.evidence.unreadable(error.findings)
            continue
        found.indexes += own.indexes
        found.sources += [each for each in own.sources if each.extra in ("", *extras) and each.group in ("", *groups)]
    return found


def _has_pin(client: IndexClient, index: Index, pin: Pin) -> bool:
    links = client.project_page(pin.name, index).versions.get(pin.version, ())
    hashes = {file.sha256 for file in pin.files}
    return any(not hashes or not link.sha256 or link.sha256 in hashes for link in links)


def _statements(project: Project, draft_set: DraftSet, other: list[OtherIndex]) -> Iterator[IndexOptions]:
    """Everything that names an index, most trusted first."""
    tree = project.tree
    for lock in draft_set.existing_locks:
        yield from (use.indexes for use in lock.uses)
    for path in draft_set.input_texts(tree):
        yield from read_index_options(tree, path)
    for lock in draft_set.existing_locks:
        yield from lock.index_options
    yield draft_set.recipe.indexes
    for index in other:
        if index.role == "explicit" or index.is_folder:
            continue
        options = IndexOptions(origin=Origin(index.path, index.line))
        if index.flat:
            options.flat_indexes.append(index.url)
        elif index.role == "default":
            options.index = index.url
        else:
            options.extra_indexes.append(index.url)
        yield options


def _locked_indexes(draft_set: DraftSet) -> Iterator[tuple[LockedIndex, str]]:
    """Each package whose index a lock records, with a platform on which it is installed."""
    for python, lock in draft_set.locks.items():
        for platform in draft_set.considered_platforms:
            for locked in lock.indexes_for(Target(python, Platform.named(platform))):
                yield locked, platform


def _default_of_locks(draft_set: DraftSet, declared: list[OtherIndex]) -> str:
    """The index that most locked packages are from, unless some are from the public one."""
    explicit = [index.url for index in declared if index.role == "explicit"]
    urls = Counter(url or public_index() for lock in draft_set.existing_locks for url in lock.index_of_each_pin)
    general = [url for url, _ in urls.most_common() if not any(is_same_index(url, other) for other in explicit)]
    if not general or any(is_same_index(url, public_index()) for url in general):
        return public_index()
    return general[0]


def _without_literal_login(draft_set: DraftSet, url: str, origin: Origin) -> str:
    """The configuration gets no secret, even one that the project's files have."""
    if has_literal_credentials(url):
        url = without_credentials(url)
        draft_set.evidence.not_adopted(origin, "the index's login is not copied", "put it in netrc")
    if url_for_configuration(url) != url:
        url = url_for_configuration(url).removesuffix("?...")
        draft_set.evidence.not_adopted(origin, "what looks like a token is not copied", f"set the variable in {url}")
    return url
