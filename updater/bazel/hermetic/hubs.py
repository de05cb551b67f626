"""The `Hubs` that the project's own rules make."""

from __future__ import annotations

from dataclasses import dataclass

from updater.bazel import rules_python
from updater.bazel.context import Context
from updater.bazel.downloads.lock import DownloadLock
from updater.bazel.generated_files import BUILD, HERMETIC_FOLDER
from updater.bazel.hermetic.rules import rule_files
from updater.bazel.hermetic.tables import Tables, package_settings, python_name
from updater.bazel.hubs import Statements
from updater.bazel.syntax import Expression, Load, call, comment, document, lines, literal, use_extension
from updater.bazel.toolchains import for_selected_python
from updater.model.target import Python

_PACKAGE = f"//{HERMETIC_FOLDER}"
_EXTENSION = "hermetic_hubs"


@dataclass(frozen=True)
class HermeticHubs:
    """Copies the rules into bazel/hermetic, beside the tables that drive them."""

    context: Context
    downloads: DownloadLock

    def files(self) -> dict[str, str]:
        """Return the rules, the tables and a BUILD file."""
        texts = rule_files()
        if not self.context.is_bzlmod:
            del texts["extension.bzl"]
        texts[BUILD] = document(call("exports_files", ["build_wheel.py"]))
        texts["packages.bzl"] = self._packages_file()
        return {f"hermetic/{name}": text for name, text in texts.items()}

    def module_statements(self, module_name: str) -> Statements:
        """Return the use of the extension. Its repositories are the module's own, so their names cannot clash."""
        use_repo = call("use_repo", Expression(_EXTENSION), *sorted(self.context.hub_names))
        return Statements(body=[lines(use_extension(f"{_PACKAGE}:extension.bzl", _EXTENSION), use_repo)])

    def before_toolchains(self) -> Statements:
        """Nothing needs to be there that early."""
        return Statements()

    def declare_hubs(self) -> Statements:
        """Return the call that declares the hubs and the files, for the selected Python."""

        def declare(python: Python) -> str:
            return call("declare_repositories", python=python_name(python))

        loads = [Load(f"{_PACKAGE}:hub.bzl", "declare_repositories")]
        return Statements(loads) + for_selected_python(self.context, declare)

    def declare_packages(self) -> Statements:
        """The step before has declared them. This one stays, so that the WORKSPACE need not change."""
        return Statements()

    def _packages_file(self) -> str:
        tables = Tables(self.context, self.downloads)
        variables = [
            ("The flags of this rules_python that tell one lock from another.", "FLAGS", self._flags()),
            ("From [tool.updater.bazel.packages].", "PACKAGE_SETTINGS", package_settings(self.context)),
            ("Each package's file and dependencies. An entry with no targets is for all.", "HUBS", tables.hubs),
            ("Each file's verified mirrors, then its origin. Logins come from netrc.", "FILES", tables.files),
        ]
        sections = [lines(comment(remark), f"{name} = {literal(value)}") for remark, name, value in variables]
        return document('"""What the locks say, for the rules in this folder."""', *sections)

    def _flags(self) -> dict[str, object]:
        release = self.context.release
        flags: dict[str, object] = {
            "has_free_threading": release.since(rules_python.FREE_THREADING),
            "has_libc": release.since(rules_python.LIBC_FLAG),
        }
        if self.context.is_bzlmod:
            flags["version_flag"], flags["versions"] = rules_python.version_flag(self.context)
        return flags
