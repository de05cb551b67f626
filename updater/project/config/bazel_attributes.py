"""`pip-parse` and `toolchain`: attributes that are passed on to rules_python."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from updater.project.config.table import Table, suggest_spelling

Value = str | int | bool | list[str] | dict[str, str] | dict[str, list[str]]

_INT32 = range(-(2**31), 2**31)


class Attribute(NamedTuple):
    """An attribute's type, and the first release of rules_python that has it in each mode. None means no release."""

    kind: str
    bzlmod: str | None = "0.26.0"
    workspace: str | None = "0.26.0"
    removed_in: str | None = None


PIP_PARSE = {
    "add_libdir_to_library_search_path": Attribute("bool", "1.3.0", "1.3.0"),
    "annotations": Attribute("string_dict", bzlmod=None),
    "auth_patterns": Attribute("string_dict", "0.32.0", None),
    "download_only": Attribute("bool"),
    "enable_implicit_namespace_pkgs": Attribute("bool"),
    "environment": Attribute("string_dict"),
    "envsubst": Attribute("string_list", "0.30.0", "0.30.0"),
    "experimental_extra_index_urls": Attribute("string_list", "0.32.0", None),
    "experimental_index_url": Attribute("string", "0.32.0", None),
    "experimental_index_url_overrides": Attribute("string_dict", "0.32.0", None),
    "experimental_requirement_cycles": Attribute("string_list_dict", "0.28.0", "0.28.0"),
    "experimental_target_platforms": Attribute("string_list", "0.28.0", "0.28.0", removed_in="2.1.0"),
    "extra_hub_aliases": Attribute("string_list_dict", "0.38.0", "1.0.0"),
    "extra_pip_args": Attribute("string_list"),
    "hub_name": Attribute("string", workspace=None),
    "incompatible_generate_aliases": Attribute("bool", bzlmod=None, removed_in="0.29.0"),
    "isolated": Attribute("bool"),
    "netrc": Attribute("string", "0.32.0", None),
    "parallel_download": Attribute("bool", "0.32.0", None),
    "parse_all_requirements_files": Attribute("bool", "0.38.0", None, removed_in="1.0.0"),
    "pip_data_exclude": Attribute("string_list"),
    "python_interpreter": Attribute("string"),
    "python_interpreter_target": Attribute("string"),
    "quiet": Attribute("bool"),
    "simpleapi_skip": Attribute("string_list", "1.4.0", None),
    "target_platforms": Attribute("string_list", "1.8.0", None),
    "timeout": Attribute("int"),
    "use_hub_alias_dependencies": Attribute("bool", "0.32.0", "0.32.0"),
    "whl_modifications": Attribute("string_dict", workspace=None),
}
"""What `pip-parse` may set on pip.parse and pip_parse."""

TOOLCHAIN = {
    "auth_patterns": Attribute("string_dict", bzlmod=None),
    "base_url": Attribute("string", bzlmod=None),
    "configure_coverage_tool": Attribute("bool"),
    "distutils": Attribute("string", bzlmod=None),
    "distutils_content": Attribute("string", bzlmod=None),
    "ignore_root_user_error": Attribute("bool"),
    "minor_mapping": Attribute("string_dict", None, "0.36.0"),
    "name": Attribute("string", bzlmod=None),
    "netrc": Attribute("string", bzlmod=None),
    "register_coverage_tool": Attribute("bool"),
    "register_toolchains": Attribute("bool", bzlmod=None),
    "set_python_version_constraint": Attribute("bool", bzlmod=None),
}
"""What `toolchain` may set on python.toolchain and python_register_toolchains. Either coverage name works in both."""

GENERATED = {
    "is_default": "default-python",
    "name": "hub",
    "pyproject_toml": "python",
    "python_version": "python",
    "requirements": "output",
    "requirements_by_platform": "output",
    "requirements_darwin": "output",
    "requirements_linux": "output",
    "requirements_lock": "output",
    "requirements_windows": "output",
    "uv_lock": "output",
}
"""The attributes that cannot be set, each with the setting that it is generated from."""

_KIND_OF_TYPE = {bool: "bool", int: "int", list: "string_list", dict: "string_dict"}


def read_attributes(table: Table, known: Mapping[str, Attribute], *, allow_unknown: bool) -> dict[str, Value]:
    """Return a table's values by attribute name. A key may be spelled with dashes or, as in Bazel, with underscores.

    `allow_unknown` is for a rules_python that is newer than `known`, and may have gained attributes.
    """
    attributes: dict[str, Value] = {}
    for key, value in table.values.items():
        name = key.replace("-", "_")
        if name in GENERATED and name not in known:
            raise table.error(key, f"{key} is generated from {GENERATED[name]}", "remove it")
        if name in attributes:
            raise table.error(key, f"{key} is given twice, in two spellings")
        if name in known:
            kind = known[name].kind
        elif allow_unknown and re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)+", name):
            kind = _KIND_OF_TYPE.get(type(value), "string")
        else:
            raise table.error(key, f"{table.keys[-1]} has no attribute {key!r}", suggest_spelling(name, known))
        attributes[name] = _read_value(table, key, kind)
    return attributes


def _read_value(table: Table, key: str, kind: str) -> Value:
    if kind == "bool":
        return table.flag(key)
    if kind == "string":
        return table.string(key)
    if kind == "string_list":
        return list(table.strings(key))
    if kind == "string_dict":
        return table.string_table(key)
    if kind == "string_list_dict":
        lists = table.table(key)
        return {name: list(lists.strings(name)) for name in lists.values}
    number = table.values[key]
    if type(number) is not int or number not in _INT32:
        raise table.error(key, f"{key} must be a whole number below 2^31")
    return number
