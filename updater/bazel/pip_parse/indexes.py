"""The indexes that rules_python must be told about."""

from __future__ import annotations

from dataclasses import dataclass
from ipaddress import ip_address

from updater.bazel.context import Context, PythonLocks
from updater.project.config.indexes import public_index
from updater.system.secrets import without_credentials


@dataclass(frozen=True)
class Indexes:
    """The URLs of the indexes that one Python of a hub uses, without logins and with any `${VAR}` unexpanded."""

    default: str
    """Empty for the public index."""
    extra: list[str]
    flat: list[str]
    """Pages of links, which only pip can read."""
    by_package: dict[str, str]
    """The index of each package that comes from one in `extra`."""
    flat_packages: set[str]
    mixed_packages: set[str]
    """Those that come from different indexes on different platforms."""

    @property
    def plain_http(self) -> list[str]:
        """The URLs that are not https."""
        return [url for url in (self.default, *self.extra, *self.flat) if url.startswith("http://")]

    @property
    def untrusted_hosts(self) -> list[str]:
        """The hosts, with any port, that pip ignores unless they are named with --trusted-host."""
        hosts = (url.split("/")[2] for url in self.plain_http)
        return sorted({host for host in hosts if not _is_loopback(host)})


def find_indexes(context: Context, python_locks: PythonLocks) -> Indexes:
    """Return the indexes that the pins come from."""
    default = without_credentials(context.config.sets[python_locks.set_names[0]].index.url)
    extra: dict[str, str] = {}
    flat = set()
    by_package: dict[str, str] = {}
    flat_packages = set()
    urls_by_package: dict[str, set[str]] = {}
    for set_name, index_name, package in sorted(_packages_from_indexes(python_locks)):
        index = context.config.sets[set_name].index_named(index_name)
        url = without_credentials(index.url)
        urls_by_package.setdefault(package, set()).add(url)
        if index.flat:
            flat.add(url)
            flat_packages.add(package)
        elif index.name or url != default:
            # Two sets that share the hub may have different default indexes.
            extra[index.name or url] = url or public_index()
            by_package.setdefault(package, extra[index.name or url])
    return Indexes(
        default=default,
        extra=list(extra.values()),
        flat=sorted(flat),
        by_package=by_package,
        flat_packages=flat_packages,
        mixed_packages={package for package, urls in urls_by_package.items() if len(urls) > 1},
    )


def _packages_from_indexes(python_locks: PythonLocks) -> set[tuple[str, str, str]]:
    """The name of the set, the index and the package, for each pin that is not a local file or a URL."""
    found = set()
    for spec, lock in python_locks.locks.items():
        for target in spec.targets:
            for pin in lock.pins_for(target).values():
                if not pin.source.folder and not pin.source.url:
                    found.add((spec.set_name, pin.source.index, pin.name))
    return found


def _is_loopback(host_and_port: str) -> bool:
    host = host_and_port.rsplit(":", 1)[0] if not host_and_port.endswith("]") else host_and_port
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
