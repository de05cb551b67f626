"""Carrying over how a lock was resolved. A setting that changes versions or builds is kept, or is an error."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import canonicalize_name

from updater.commands.init.cutoffs import set_cutoff, set_package_cutoff
from updater.commands.init.draft import DraftSet
from updater.commands.init.evidence import Origin
from updater.commands.init.readers import tool_settings
from updater.commands.init.readers.project import Project
from updater.commands.init.readers.tool_settings import Setting
from updater.commands.init.readers.tree import Tree, requirement_name
from updater.model.codes import Code
from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.model.inputs import ALL
from updater.model.release import is_wheel
from updater.project.config.indexes import is_same_index, public_index
from updater.project.inputs.uv_settings import SAME_LISTS
from updater.project.policy import Policy

_SAME_LISTS = *SAME_LISTS, "dependency-metadata"
_SAME_TABLES = "extra-build-dependencies", "extra-build-variables", "config-settings-package"
_PRERELEASE_OPTIONS = {"allow": "--all-releases", "disallow": "--only-final"}
# What these mean depends on which packages are built from source, or come from which index.
_LATE_KEYS = (
    *("config-settings", "exclude-newer-index", "no-build-isolation", "no-build-isolation-package", "torch-backend"),
)
# These options choose among the requirements, so the first lock shows all that they did.
_SELECTING_KEYS = (
    *("all-build-deps", "build-deps-for", "no-deps", "only", "only-build-deps", "only-dev", "only-group", "package"),
)


def read_settings(project: Project, draft_set: DraftSet) -> None:
    """Add the settings that the project's tools and the set's recipe give."""
    tree = project.tree
    recipe = draft_set.recipe
    pip_options: list[str] = []
    try:
        for setting in _settings_of(tree, draft_set):
            _carry_over(draft_set, setting, pip_options)
    except UsageError as error:
        draft_set.evidence.findings += [replace(finding, code=Code.NOT_ADOPTED) for finding in error.findings]
    _write_options(tree, draft_set, pip_options)
    _copy_files(tree, draft_set, "override-dependencies", recipe.overrides)
    _copy_files(tree, draft_set, "exclude-dependencies", recipe.excludes)
    _copy_files(tree, draft_set, "build-constraint-dependencies", recipe.build_constraints)
    _allow_no_binary(tree, draft_set)
    for mention in recipe.missing_files:
        # Locks that were made together often name the same one, and it is reported once.
        finding = Finding(
            code=Code.NOT_ADOPTED,
            summary=f"{mention} is not a file in the project, so it is not read",
            path=recipe.origin.path,
            line=recipe.origin.line,
            severity="note",
            in_lock=True,
        )
        draft_set.evidence.findings.append(finding)


def read_source_settings(draft_set: DraftSet, policy: Policy) -> None:
    """Add the settings that follow from where packages come from. The set's packages are bound to indexes by now."""
    _allow_source_files(draft_set, policy)
    has_torch = any(pin.name == "torch" for lock in draft_set.existing_locks for pin in lock.pins)
    for setting in draft_set.late_settings:
        if setting.key == "exclude-newer-index":
            _set_index_cutoffs(draft_set, setting)
        elif setting.spelling == "--torch-backend" and has_torch and not draft_set.indexes:
            fix = "name that index with --extra-index-url in an input"
            _refuse(draft_set, setting, "takes torch from an index that the project does not name", fix)


def _allow_source_files(draft_set: DraftSet, policy: Policy) -> None:
    """Allow a build of each package that the project takes from git, or from a source archive that it names."""
    member_lines = [
        line for member in policy.members.values() for lines in member.requirements.values() for line in lines
    ]
    needed = {line.dependency.name for line in (*policy.inputs.lines, *member_lines) if not line.constraint}
    for lock in draft_set.existing_locks:
        needed.update(lock.direct_urls, (pin.name for pin in lock.pins))
    for line in policy.inputs.lines:
        file = re.split("[?#]", line.dependency.url or line.local_path)[0]
        if file and not is_wheel(file) and (line.dependency.name in needed or not draft_set.has_pins):
            draft_set.add_names("allow-sdist", [line.dependency.name])
            draft_set.evidence.fact(Origin(line.path, line.line), "it asks for a source build of", line.dependency.name)


def read_build_settings(draft_set: DraftSet) -> None:
    """Carry over the settings that had to wait for the set's source builds to be known."""
    built = draft_set.settings.get("allow-sdist", [])
    for setting in draft_set.late_settings:
        match setting.key:
            case "config-settings" if "*" in built:
                _refuse(draft_set, setting, "cannot be given to every package", "use config-settings-package")
            case "config-settings":
                for name in built:
                    by_package = draft_set.settings.setdefault("config-settings-package", {})
                    by_package[name] = setting.value | by_package.get(name, {})
                    draft_set.evidence.fact(setting.origin, f"{setting.spelling} is carried over for", name)
            case "no-build-isolation":
                _require_build_tools(draft_set, setting, built)
            case "no-build-isolation-package":
                names = map(canonicalize_name, setting.value)
                _require_build_tools(draft_set, setting, [name for name in names if name in built or "*" in built])


def _settings_of(tree: Tree, draft_set: DraftSet) -> Iterator[Setting]:
    """A later one wins. The tables of a tool count unless the lock says that another tool wrote it."""
    tools = {lock.tool for lock in draft_set.existing_locks} - {""}
    pins = [pin for lock in draft_set.existing_locks for pin in lock.pins]
    # uv and pip-compile read the root's file even if it is no input. Members follow the root, which overrules them.
    for path in reversed(draft_set.inputs.pyprojects or ["pyproject.toml"]):
        is_input = path in draft_set.inputs.pyprojects
        if is_input or "uv" in tools:
            yield from tool_settings.uv_settings(tree, path)
        if "pip-compile" in tools:
            yield from tool_settings.pip_tools_settings(tree, path)
        if is_input and tools <= {"pdm"}:
            yield from tool_settings.pdm_settings(tree, path, pins)
        if is_input and tools <= {"poetry"}:
            yield from tool_settings.poetry_settings(tree, path)
    yield from tool_settings.command_settings(tree, draft_set.recipe)


def _carry_over(draft_set: DraftSet, setting: Setting, pip_options: list[str]) -> None:
    if not setting.value:
        return
    options = _as_pip_options(setting)
    pip_options += options
    try:
        is_carried_over = bool(options) or _set_key(draft_set, setting)
    except ValueError as error:
        _refuse(draft_set, setting, f"cannot be read: {error}", "correct it")
        return
    if is_carried_over:
        draft_set.evidence.fact(setting.origin, "carried over:", setting.spelling)
    elif setting.key in _LATE_KEYS:
        draft_set.late_settings.append(setting)
    elif setting.key == "python-platform":
        glibc = re.search(r"manylinux_2_([0-9]+)", str(setting.value))
        draft_set.settings |= {"glibc": f"2.{glibc[1]}"} if glibc else {}
    elif setting.key == "no-emit-package":
        _exclude_omitted(draft_set, setting)
    elif setting.key in ("allow-insecure-host", "trusted-host"):
        summary = f"{setting.spelling} is not carried over, since certificates are always verified"
        draft_set.evidence.not_adopted(setting.origin, summary, "name the host's certificate in REQUESTS_CA_BUNDLE")
    elif setting.key in _SELECTING_KEYS and setting.spelling.startswith("--"):
        summary = f"{setting.spelling} has no setting, so the lock will have all that its inputs need, and no more"
        draft_set.evidence.not_adopted(setting.origin, summary)


def _set_key(draft_set: DraftSet, setting: Setting) -> bool:
    """Returns whether we have a key for it. Raises ValueError."""
    key, value = setting.key, setting.value
    settings = draft_set.settings
    if key in _SAME_LISTS:
        if not isinstance(value, list):
            raise ValueError("it must be a list")
        listed = settings.setdefault(key, [])
        listed += [entry for entry in value if entry not in listed]
    elif key in _SAME_TABLES:
        settings[key] = settings.get(key, {}) | {canonicalize_name(name): entry for name, entry in value.items()}
    elif key == "resolution":
        settings[key] = value
    elif key == "fork-strategy":
        settings["align"] = True
    elif key == "environments":
        draft_set.limit_targets(value)
    elif key == "exclude-newer":
        set_cutoff(draft_set, value)
    elif key == "exclude-newer-package":
        for name, cutoff in value.items():
            set_package_cutoff(draft_set, name, cutoff)
    else:
        return False
    return True


def _as_pip_options(setting: Setting) -> list[str]:
    """Some settings are ours only as options in a requirements file."""
    match setting.key:
        case "prerelease" if setting.value == "allow":
            return ["--pre"]
        case "prerelease" if setting.value == "disallow":
            return [f"--only-final {ALL}"]
        case "prerelease-package":
            modes = {name: str(mode) for name, mode in setting.value.items()}
            return [
                f"{_PRERELEASE_OPTIONS[mode]} {name}" for name, mode in modes.items() if mode in _PRERELEASE_OPTIONS
            ]
        case "no-binary-package":
            return [f"--no-binary {','.join(setting.value)}"]
        case "find-links":
            return [f"--find-links {shlex.quote(folder)}" for folder in setting.value]
        case "no-index" | "prefer-binary":
            return [f"--{setting.key}"]
    return []


def _write_options(tree: Tree, draft_set: DraftSet, options: list[str]) -> None:
    """An option for all packages cancels the earlier ones for a single package, so it comes first."""
    present = {line.strip() for text in draft_set.input_texts(tree).values() for line in text.splitlines()}
    missing = [option for option in dict.fromkeys(options) if option not in present]
    if missing:
        missing.sort(key=lambda option: " " in option and ALL not in option)
        stem = posixpath.splitext(draft_set.existing_locks[0].path)[0] if draft_set.locks else "pip"
        text = "# How versions are chosen. These options hold for all the inputs of the set.\n"
        draft_set.inputs.add_new_file(
            tree, f"{stem}_options", text + "".join(f"{' '.join(line.split())}\n" for line in missing)
        )


def _refuse(draft_set: DraftSet, setting: Setting, reason: str, fix: str) -> None:
    draft_set.evidence.add(Code.NOT_ADOPTED, "error", setting.origin, f"{setting.spelling} {reason}", fix)


def _require_build_tools(draft_set: DraftSet, setting: Setting, built: list[str]) -> None:
    """Every build of ours is isolated, and nothing says what one takes from the project's environment."""
    for name in built:
        if name not in draft_set.settings.get("extra-build-dependencies", {}):
            reason = f"lets the build of {name} use the locked packages, and nothing says which it needs"
            example = '[{ requirement = "PACKAGE", match-runtime = true }]'
            fix = f"list them in [tool.uv.extra-build-dependencies], as in {name} = {example}"
            _refuse(draft_set, setting, reason, fix)


def _set_index_cutoffs(draft_set: DraftSet, setting: Setting) -> None:
    """A package's own cutoff wins over that of its index."""
    settings = draft_set.settings
    for url, cutoff in setting.value.items():
        has_own = {*settings.get("exclude-newer-package", ()), *settings.get("cooldown-exempt", ())}
        names = [name for index in draft_set.indexes if is_same_index(index.url, url) for name in index.packages]
        try:
            if is_same_index(url, settings.get("index") or public_index()) or url.lower() == "pypi":
                set_cutoff(draft_set, cutoff)
            for name in sorted(set(names) - has_own):
                set_package_cutoff(draft_set, name, cutoff)
            draft_set.evidence.fact(setting.origin, "carried over:", setting.spelling)
        except ValueError as error:
            _refuse(draft_set, setting, f"cannot be read: {error}", "correct it")


def _copy_files(tree: Tree, draft_set: DraftSet, key: str, paths: list[str]) -> None:
    """The setting takes requirements, where the tool took files of them."""
    for path in paths:
        statements = [text for text in tree.statements(path) if requirement_name(text)]
        draft_set.settings[key] = [*draft_set.settings.get(key, []), *statements]
        draft_set.evidence.not_adopted(Origin(path), f"these lines are copied to {key}, which is read from now on")


def _exclude_omitted(draft_set: DraftSet, setting: Setting) -> None:
    """`--no-emit-package` keeps a package's dependencies, which `exclude-dependencies` does not."""
    parents = {name for lock in draft_set.existing_locks for pin in lock.pins for name in lock.parents(pin.name)}
    for name in map(canonicalize_name, setting.value):
        if name in parents:
            summary = f"{name} was left out of the lock, and will be added, since other pins are there for it"
            draft_set.evidence.not_adopted(setting.origin, summary)
        else:
            draft_set.add_names("exclude-dependencies", [name])
            draft_set.evidence.fact(setting.origin, "the lock leaves out", name)


def _allow_no_binary(tree: Tree, draft_set: DraftSet) -> None:
    """An input with `--no-binary` is refused unless `allow-sdist` has the package."""
    for path, text in draft_set.input_texts(tree).items():
        for listed in re.findall(r"(?m)^\s*--no-binary[ =]+([\w:,.-]+)", text):
            for name in [name.replace(ALL, "*") for name in listed.split(",") if name not in ("", ":none:")]:
                draft_set.add_names("allow-sdist", [canonicalize_name(name)])
                draft_set.evidence.fact(Origin(path), "it asks for a source build of", name)
