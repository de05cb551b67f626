"""An inventory as CycloneDX JSON. It has no time, and nothing else that is not in the workspace or its files."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Sequence

from cyclonedx.model import HashAlgorithm, HashType, Property
from cyclonedx.model.bom import Bom, BomMetaData
from cyclonedx.model.bom_ref import BomRef
from cyclonedx.model.component import Component, ComponentType
from cyclonedx.model.dependency import Dependency
from cyclonedx.model.lifecycle import LifecyclePhase, PredefinedLifecycle
from cyclonedx.model.tool import ToolRepository
from cyclonedx.output.json import JsonV1Dot6

from updater import __version__
from updater.commands.sbom.inventory import Item
from updater.commands.sbom.licenses import licenses_in_project
from updater.model.target import TargetId
from updater.project.config.loader import MAX_CONFIG_SIZE, Config
from updater.project.config.table import parse_toml
from updater.system.text import read_text

_TOOL = "hermetic-updater"
_PROJECT_REFERENCE = "project"


def as_cyclonedx(config: Config, items: Sequence[Item], targets: Iterable[TargetId]) -> str:
    """Return the document. The library sorts each of its lists."""
    project = _project(config, targets)
    tool = Component(name=_TOOL, version=__version__, type=ComponentType.APPLICATION, bom_ref=_TOOL)
    metadata = BomMetaData(
        component=project,
        tools=ToolRepository(components=[tool]),
        lifecycles=[PredefinedLifecycle(LifecyclePhase.PRE_BUILD)],
    )
    metadata.timestamp = None  # type: ignore[assignment]
    dependencies = [_dependency(str(item.purl), item.needs) for item in items]
    dependencies.append(_dependency(_PROJECT_REFERENCE, [str(item.purl) for item in items if item.is_direct]))
    bom = Bom(metadata=metadata, components=map(_component, items), dependencies=dependencies)

    # Some readers require a serial number, so it is made from the rest of the document.
    placeholder = bom.serial_number = uuid.UUID(int=0)
    text = JsonV1Dot6(bom).output_as_string(indent=2)
    before, _, after = text.rpartition(f'"serialNumber": "{placeholder.urn}"')
    return f'{before}"serialNumber": "{uuid.uuid5(uuid.NAMESPACE_OID, text).urn}"{after}\n'


def _project(config: Config, targets: Iterable[TargetId]) -> Component:
    """The name of the root folder would differ from one checkout to the next, so it is not used."""
    path = "pyproject.toml"
    project = parse_toml(read_text(config.root, path, MAX_CONFIG_SIZE) or "", path).table("project")
    return Component(
        name=project.string("name") or "workspace",
        version=project.string("version") or None,
        type=ComponentType.APPLICATION,
        bom_ref=_PROJECT_REFERENCE,
        licenses=licenses_in_project(project),
        properties=_properties(("target", str(target)) for target in targets),
    )


def _component(item: Item) -> Component:
    return Component(
        name=item.purl.name,
        version=item.purl.version,
        type=ComponentType.LIBRARY,
        bom_ref=str(item.purl),
        purl=item.purl,
        hashes=[HashType(alg=HashAlgorithm.SHA_256, content=sha256) for sha256 in item.hashes],
        licenses=item.licenses,
        properties=_properties(item.facts),
    )


def _properties(facts: Iterable[tuple[str, str]]) -> list[Property]:
    return [Property(name=f"{_TOOL}:{name}", value=value) for name, value in facts]


def _dependency(reference: str, needs: Iterable[str]) -> Dependency:
    return Dependency(BomRef(reference), [Dependency(BomRef(needed)) for needed in needs])
