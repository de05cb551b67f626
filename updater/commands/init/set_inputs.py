"""What a set will be locked from."""

from __future__ import annotations

from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from updater.commands.init.readers.tree import Tree


@dataclass(kw_only=True)
class SetInputs:
    """The files and lists that the configuration names. Unlike a recipe's, `lock` can read them all."""

    paths: list[str]
    constraints: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    new_files: dict[str, str] = field(default_factory=dict)
    """The text of those of `paths` that `init` must write."""
    pyprojects: list[str] = field(default_factory=list)
    """The pyproject.toml files that the requirements come from, directly or by way of `new_files`."""
    requires_python: SpecifierSet = field(default_factory=SpecifierSet)
    is_guessed: bool = False
    has_text_of_lock: bool = False
    """Whether one of `new_files` takes the text of the lock, since that has lines that only an input may have."""

    def add_new_file(self, tree: Tree, stem: str, text: str) -> str:
        """Add an input for `init` to write, under a name that no file has, and return its path."""
        while (tree.root / f"{stem}.in").exists() or f"{stem}.in" in self.new_files:
            stem += "_new"
        self.new_files[f"{stem}.in"] = text
        self.paths.append(f"{stem}.in")
        return f"{stem}.in"
