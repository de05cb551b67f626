"""The `Hubs` that the project's own rules make."""

from __future__ import annotations

from dataclasses import dataclass

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.downloads.lock import DownloadLock
from updater.bazel.generated_files import BUILD, HERMETIC_FOLDER
from updater.bazel.hermetic.rules import rule_files
from updater.bazel.hermetic.tables import Tables, package_settings, python_name
from updater.bazel.hubs import Statements, declare_repository
from updater.bazel.syntax import (
    Expression,
    Load,
    bazel_dep,
    call,
    comment,
    document,
    lines,
    literal,
)
from updater.bazel.toolchains import for_selected_python
from updater.model.target import Python

_PACKAGE = f"//{HERMETIC_FOLDER}"
_EXTENSION = "hermetic_hubs"
_INPUTS = "updater_inputs"
_INPUTS_RULE = Load(f"{_PACKAGE}:inputs.bzl", "hub_inputs")
# The module with which rules_python describes a package for SBOMs, at the release that it asks for.
_METADATA_MODULE = "package_metadata"
_METADATA_RELEASE = "0.0.7"


@dataclass(frozen=True)
class HermeticHubs:
    """Copies the rules into bazel/hermetic, beside the tables that drive them."""

    context: Context
    downloads: DownloadLock
    lock_command: str
    """What a build tells the user to run, if the tables are out of date."""

    def files(self) -> dict[str, str]:
        """Return the rules, the tables and a BUILD file."""
        texts = rule_files()
        if not self.context.is_bzlmod:
            del texts["extension.bzl"]
        texts[BUILD] = document(call("exports_files", ["build_wheel.py", "shared_init.py"]))
        texts["packages.bzl"] = self._packages_file()
        return {f"hermetic/{name}": text for name, text in texts.items()}

    def module_statements(self) -> Statements:
        """Return the use of the extension. Its repositories are the module's own, so their names cannot clash."""
        context = self.context
        statements = Statements()
        # Bazel allows only one bazel_dep on a module.
        if self._metadata_repository() and not context.user_module.bazel_dep(_METADATA_MODULE):
            statements += Statements(
                body=[bazel_dep(_METADATA_MODULE, _METADATA_RELEASE, dev_dependency=context.is_all_dev)]
            )
        statements += self._inputs()
        for is_dev in False, True:
            names = sorted(name for name in context.hub_names if (name in context.settings.dev_hubs) == is_dev)
            if names:
                extension = context.extension(f"{_PACKAGE}:extension.bzl", _EXTENSION, dev_dependency=is_dev)
                statements += Statements(body=[lines(extension.declaration(), extension.use_repo(*names))])
        return statements

    def before_toolchains(self) -> Statements:
        """Return the call that reads the tables and the locks, since a later step loads what it finds."""
        return self._inputs()

    def declare_hubs(self) -> Statements:
        """Return the call that declares the hubs and the files, for the selected Python."""

        def declare(python: Python) -> str:
            return call("declare_repositories", Expression("INPUTS"), python=python_name(python))

        loads = [
            Load(f"@{_INPUTS}//:inputs.bzl", "INPUTS"),
            Load(f"{_PACKAGE}:repositories.bzl", "declare_repositories"),
        ]
        return Statements(loads) + for_selected_python(self.context, declare)

    def declare_packages(self) -> Statements:
        """The step before has declared them. This one stays, so that the WORKSPACE need not change."""
        return Statements()

    def _inputs(self) -> Statements:
        return declare_repository(
            self.context,
            _INPUTS_RULE,
            name=_INPUTS,
            command=self.lock_command,
            hubs=self.context.hub_names,
            locks=sorted(self.context.lock_labels.values()),
        )

    def _metadata_repository(self) -> str | None:
        """The name under which the wheels' repositories see package_metadata, or None if they may not."""
        own = self.context.user_module.bazel_dep(_METADATA_MODULE)
        if own is None:
            return _METADATA_MODULE if self.context.release.since(rules_python.PACKAGE_METADATA) else None
        if self.context.settings.library and own.keywords.get("dev_dependency") and not self.context.is_all_dev:
            return None
        return self.context.user_module.repository_of(_METADATA_MODULE)

    def _packages_file(self) -> str:
        tables = Tables(self.context, self.downloads)
        variables = [
            ("What this rules_python can do, and its flags that tell one lock from another.", "FLAGS", self._flags()),
            ("From [tool.updater.bazel.packages].", "PACKAGE_SETTINGS", package_settings(self.context)),
            ("Each package's file and dependencies. An entry with no targets is for all.", "HUBS", tables.hubs),
            ("The file of each repository. Its URLs are its verified mirrors, then its origin.", "FILES", tables.files),
        ]
        sections = [lines(comment(remark), f"{name} = {literal(value)}") for remark, name, value in variables]
        return document('"""What the locks say, for the rules in this folder."""', *sections)

    def _flags(self) -> dict[str, object]:
        release = self.context.release
        flags: dict[str, object] = {
            "has_free_threading": release.since(rules_python.FREE_THREADING),
            "has_libc": release.since(rules_python.LIBC_FLAG),
            "has_stubs": release.since(rules_python.STUBS),
            "has_venvs": release.since(rules_python.VENV_SITE_PACKAGES),
            "metadata_repository": self._metadata_repository(),
        }
        if self.context.is_bzlmod:
            flags["version_flag"], flags["versions"] = rules_python.version_flag(self.context)
        return flags
