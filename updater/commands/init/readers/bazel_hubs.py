"""A project's hubs: which lock each one reads, for which Python and platforms."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from updater.commands.init.evidence import Evidence, Origin
from updater.commands.init.readers.bazel_calls import HUB_CALLS, BazelCalls, origin_of, strings
from updater.commands.init.readers.bazel_python import Toolchain
from updater.commands.init.readers.recipe import IndexOptions, index_options_in, parse_python
from updater.model.target import Python
from updater.starlark.calls import Call
from updater.starlark.operations import Symbol, Unknown

LOCK_KEYWORDS = {
    "requirements": "",
    "requirements_lock": "",
    "requirements_linux": "linux_*",
    "requirements_darwin": "osx_*",
    "requirements_windows": "windows_*",
    "uv_lock": "",
}
"""The keywords that name one lock, with rules_python's pattern for its platforms."""
TARGET_PLATFORM_KEYWORDS = "target_platforms", "experimental_target_platforms"
COMMON_PLATFORMS = "linux-x86_64", "linux-aarch64", "macos-arm64", "macos-x86_64", "windows-x86_64"
"""Those that a lock is tried on when nothing says which it is for."""
VARIABLE_WITH_DEFAULT = re.compile(r"\$\{\w+:-([^}]*)\}")
"""As `envsubst` expands it."""

_PLATFORMS = {
    "linux_x86_64": "linux-x86_64",
    "linux_aarch64": "linux-aarch64",
    "osx_aarch64": "macos-arm64",
    "osx_x86_64": "macos-x86_64",
    "windows_x86_64": "windows-x86_64",
    "windows_aarch64": "windows-arm64",
}
# TensorFlow's macros give their hub this name.
_TENSORFLOW_HUB = "pypi"


@dataclass(frozen=True, kw_only=True)
class LockUse:
    """One hub's use of a lock, for one Python."""

    hub: str
    lock_path: str
    origin: Origin
    python: Python | None
    platforms: tuple[str, ...]
    """Those on which Bazel would read it."""
    named_platforms: tuple[str, ...]
    """Those among them that the call names one by one."""
    indexes: IndexOptions


@dataclass
class Hub:
    """The calls that declare one hub."""

    name: str
    calls: list[Call]
    uses: list[LockUse]
    is_complete: bool = True
    """False if some call's lock or Python is not known."""


def read_hubs(bazel: BazelCalls, toolchains: list[Toolchain], evidence: Evidence) -> list[Hub]:
    """Return the hubs, in the order of their declaration."""
    hubs: dict[str, Hub] = {}
    for call in bazel.named(*HUB_CALLS):
        if any(caller.name in HUB_CALLS for caller in call.callers):
            continue
        name = call.string("hub_name") or call.string("name") or ""
        if call.name == "python_init_repositories":
            name = _TENSORFLOW_HUB
        hub = hubs.setdefault(name, Hub(name, [], [], is_complete=bool(name)))
        hub.calls.append(call)
        uses = list(_read_uses(bazel, call, hub, toolchains, evidence))
        hub.uses += uses
        if not uses:
            hub.is_complete = False
    return list(hubs.values())


def _read_uses(
    bazel: BazelCalls, call: Call, hub: Hub, toolchains: list[Toolchain], evidence: Evidence
) -> Iterator[LockUse]:
    python = _python_of(call, toolchains)
    locks = list(_locks_of(call))
    targets = [pattern for keyword in TARGET_PLATFORM_KEYWORDS for pattern in strings(call.keywords.get(keyword))]
    unclaimed = _unclaimed_platforms(
        [patterns for _, _, patterns, _ in locks if not _is_free_threaded(patterns)], targets
    )
    if python is None and "python_version" in call.keywords:
        evidence.unevaluated(origin_of(call, "python_version"), f"the Python of this {call.name} is not known")
        hub.is_complete = False

    for keyword, label, patterns, version in locks:
        origin = origin_of(call, keyword)
        path = bazel.path_of(label, call)
        if isinstance(label, Unknown):
            evidence.unevaluated(origin, f"the lock of this {call.name} is not known: {label.source} is not constant")
        platforms = _match_platforms(patterns) if patterns else unclaimed
        if path is None or not platforms:
            hub.is_complete = hub.is_complete and not patterns and path is not None
            continue
        use_python = parse_python(version) or python
        if use_python and _is_free_threaded(patterns):
            use_python = replace(use_python, free_threaded=True)
        named = _named_platforms([*patterns, *targets])
        yield LockUse(
            hub=hub.name,
            lock_path=path,
            origin=origin,
            python=use_python,
            platforms=tuple(platforms),
            named_platforms=tuple(platform for platform in platforms if platform in named),
            indexes=_indexes_of(call),
        )


def _unclaimed_platforms(patterns_of_locks: list[list[str]], targets: list[str]) -> list[str]:
    """The platforms that no lock of a call names. Its general lock is for those."""
    claimed = {platform for patterns in patterns_of_locks for platform in _match_platforms(patterns)}
    known = dict.fromkeys([*COMMON_PLATFORMS, *_named_platforms(targets)])
    return [platform for platform in known if platform not in claimed]


def _locks_of(call: Call) -> Iterator[tuple[str, Any, list[str], str]]:
    """For each lock of a call: its keyword, its label, the patterns of its platforms, and any Python of its own."""
    for keyword, pattern in LOCK_KEYWORDS.items():
        value = call.keywords.get(keyword)
        if isinstance(value, dict):
            for version, label in value.items():
                yield keyword, label, [], str(version)
        elif value:
            yield keyword, value, [pattern] if pattern else [], ""
    by_platform = call.keywords.get("requirements_by_platform")
    if isinstance(by_platform, dict):
        for label, patterns in by_platform.items():
            listed = str(patterns).replace(" ", "").split(",")
            free_threaded = [pattern for pattern in listed if _is_free_threaded([pattern])]
            usual = [pattern for pattern in listed if pattern not in free_threaded]
            for same_abi in filter(None, [usual, free_threaded]):
                yield "requirements_by_platform", label, same_abi, ""
    elif by_platform:
        yield "requirements_by_platform", by_platform, [], ""


def _is_free_threaded(patterns: list[str]) -> bool:
    """rules_python has platforms of their own for such a Python, so its lock claims none of the usual ones."""
    return any(re.search(r"freethreaded|^cp3[0-9.]+t_", pattern) for pattern in patterns)


def _plain_pattern(pattern: str) -> str:
    """`cp313_linux_x86_64_freethreaded` is `linux_x86_64`."""
    pattern = re.sub(r"^(cp3[0-9.]+t?|\{abi\}|\*)_|_freethreaded$", "", pattern)
    return pattern.replace("macos", "osx").replace("arm64", "aarch64")


def _match_platforms(patterns: list[str]) -> list[str]:
    matched = set(_named_platforms(patterns))
    for pattern in patterns:
        matched.update(_PLATFORMS[name] for name in fnmatch.filter(_PLATFORMS, _plain_pattern(pattern)))
    named = _named_platforms(patterns)
    return [
        platform for platform in _PLATFORMS.values() if platform in matched and platform in (*COMMON_PLATFORMS, *named)
    ]


def _named_platforms(patterns: list[str]) -> list[str]:
    return [_PLATFORMS[name] for name in map(_plain_pattern, patterns) if name in _PLATFORMS]


def _python_of(call: Call, toolchains: list[Toolchain]) -> Python | None:
    if "python_version" in call.keywords:
        python = parse_python(call.string("python_version") or "")
        # A hub for 3.11 runs on a toolchain for 3.11.8.
        same_minor = {toolchain.python for toolchain in toolchains if python and toolchain.python.minor == python.minor}
        return same_minor.pop() if len(same_minor) == 1 and python and python.patch is None else python

    interpreter = call.keywords.get("python_interpreter_target") or call.keywords.get("python_interpreter")
    label = interpreter.label if isinstance(interpreter, Symbol) else interpreter
    if not isinstance(label, str):
        return None
    repository = label.lstrip("@").partition("//")[0]
    owners = [toolchain for toolchain in toolchains if f"{repository}_".startswith(f"{toolchain.repository}_")]
    longest_name = max((len(toolchain.repository) for toolchain in owners), default=0)
    owners = [toolchain for toolchain in owners if len(toolchain.repository) == longest_name]
    if len(owners) == 1:
        return owners[0].python
    return parse_python(re.sub(r"(?<![0-9])3_?([0-9]{1,2})(?![0-9])", r"3.\1", label))


def _indexes_of(call: Call) -> IndexOptions:
    keyword = "experimental_index_url" if call.string("experimental_index_url") else "extra_pip_args"
    options = index_options_in(strings(call.keywords.get("extra_pip_args")), origin_of(call, keyword))
    options.index = VARIABLE_WITH_DEFAULT.sub(r"\1", call.string("experimental_index_url") or options.index)
    urls = options.extra_indexes + strings(call.keywords.get("experimental_extra_index_urls"))
    overrides = call.keywords.get("experimental_index_url_overrides")
    if isinstance(overrides, dict):
        urls += strings(list(overrides.values()))
    options.extra_indexes = list(filter(None, (VARIABLE_WITH_DEFAULT.sub(r"\1", url) for url in urls)))
    return options
