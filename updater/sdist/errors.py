"""The failure of a source build, and the settings that can repair one."""

from __future__ import annotations


class BuildError(Exception):
    """A source archive cannot be unpacked or its backend failed. The caller says what the build was for."""


def build_settings_advice(name: str) -> list[str]:
    """Return the lines of a fix that name the settings for a package's build tools."""
    return [
        f'  extra-build-dependencies = {{ "{name}" = ["TOOL"] }}, if it needs a tool that it does not declare',
        '  build-constraint-dependencies = ["TOOL<VERSION"], if a new release of a tool broke it',
    ]
