"""How a lock spells the URL of a pin.

To pip, a URL with another fragment is another requirement, which has no hash. So where a parent requires a package
by a URL with a fragment, the pin has the same.
"""

from __future__ import annotations

from collections.abc import Iterable

from updater.model.lock import Pin


def source_url(url: str) -> str:
    """Return a URL as a `Source` has it: with no fragment but `#subdirectory`."""
    address, _, fragment = url.partition("#")
    subdirectories = [parameter for parameter in fragment.split("&") if parameter.startswith("subdirectory=")]
    return "#".join([address, *subdirectories[:1]])


def url_to_write(pin: Pin, pins: Iterable[Pin]) -> str:
    """Return the `written_url` that a pin with a URL needs among these pins."""
    urls = {edge.dependency.url for other in pins for edge in other.edges if edge.dependency.name == pin.name}
    return min((url for url in urls if url != pin.source.url and source_url(url) == pin.source.url), default="")
