"""The failure of a source build, and the settings that can repair one."""

from __future__ import annotations

from updater.model.codes import Code
from updater.model.errors import Refusal
from updater.model.finding import Finding


class BuildError(Exception):
    """A source archive cannot be unpacked or its backend failed. The caller says what the build was for."""


def build_settings_advice(name: str) -> list[str]:
    """Return the lines of a fix that name the settings for a package's build tools."""
    return [
        f'  extra-build-dependencies = {{ "{name}" = ["TOOL"] }}, if it needs a tool that it does not declare',
        '  build-constraint-dependencies = ["TOOL<VERSION"], if a new release of a tool broke it',
    ]


def build_failure(name: str, summary: str, error: BuildError) -> Refusal:
    """Return the error for the user, with the settings that may repair the build."""
    fix = "\n".join(["in [tool.updater], set", *build_settings_advice(name)])
    finding = Finding(code=Code.BUILD_FAILED, summary=summary, details=(str(error),), fix=fix, package=name)
    return Refusal.from_findings([finding])
