"""The step `imports`: each public module imports, and each name in its `__all__` loads."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from updater.model.codes import Code
from updater.model.finding import Finding, Severity
from updater.model.wording import abbreviate, count
from updater.wheeltest.checks.loading import Outcomes, excuses_in, history_of, load_names
from updater.wheeltest.context import VenvSession
from updater.wheeltest.importing.excuses import Excuse, Excuses
from updater.wheeltest.modules import helper_modules, public_modules, select_modules
from updater.wheeltest.probe import ProbeResult, Raised
from updater.wheeltest.steps import Verdict, skipped

_NAMES_IN_DETAILS = 100


def check_imports(session: VenvSession) -> Verdict:
    """Import every public module, or those that the settings list."""
    excuses = excuses_in(session)
    modules, listed = select_modules(session.wheel, excuses.own, session.settings, session.context.root)
    if session.only_names is not None:
        modules &= {name.partition(":")[0] for name in session.only_names}
    if not modules:
        has_public = public_modules(session.wheel)
        return skipped("the settings leave no module to import" if has_public else "it has no public module")
    session.selected_modules = modules

    def find_excuse(module: str, failed_module: str, raised: Raised) -> Excuse | None:
        is_top_level = excuses.own.is_top_level(failed_module)
        if module in listed or is_top_level:
            return excuses.for_required_module(raised, any_extra=not is_top_level)
        return excuses.for_optional_module(failed_module, raised)

    imports = load_names(session, modules, find_excuse)
    # An old failure is no reason to release a wheel of which nothing works, or to pass over what the user listed.
    imports.failed_before -= listed if imports.passed else modules
    exports = _load_exports(session, excuses, imports)
    findings = [*_import_failures(session, excuses, imports, listed), *_export_failures(session, excuses, exports)]
    findings += [*imports.warnings(session), *exports.warnings(session)]

    rows = [*imports.rows(), *exports.rows(lambda name: name.replace(":", "."))]
    helpers = sorted(helper_modules(session.wheel) - modules)
    if helpers:
        rows.append((abbreviate(helpers, 2), "not run: examples, templates and test helpers are only compiled"))
    if not imports.passed and not imports.failed:
        return Verdict("skipped", "no module can be loaded in this venv", tuple(findings), tuple(rows))
    summary = imports.summary("module")
    if exports.passed:
        summary += f"; {count(len(exports.passed), 'lazy export')}"
    return Verdict.from_findings(findings, summary, rows)


def _load_exports(session: VenvSession, excuses: Excuses, imports: Outcomes) -> Outcomes:
    """The names in an `__all__` that the import did not define. One that is a module has been dealt with as such."""
    names = {
        f"{module}:{name}"
        for module in imports.passed
        for name in imports.results[module].unloaded_exports
        if f"{module}.{name}" not in excuses.own.modules
    }
    if not names:
        return Outcomes()

    def find_excuse(name: str, _: str, raised: Raised) -> Excuse | None:
        return excuses.for_exported_name(name.partition(":")[0], raised)

    return load_names(session, names, find_excuse, apart=False)


def _import_failures(
    session: VenvSession, excuses: Excuses, outcomes: Outcomes, listed: Collection[str]
) -> Iterator[Finding]:
    for modules in _by_cause(outcomes):
        untried = [module for module in modules if outcomes.failed_parent.get(module) in modules]
        tried = [module for module in modules if module not in untried]
        details = []
        if len(tried) > 3:
            details.append(f"these fail alike: {abbreviate(tried, _NAMES_IN_DETAILS)}")
        if untried:
            details.append(f"not tried, since a parent failed: {abbreviate(untried)}")
        summary = f"import {abbreviate(tried)} failed: {outcomes.results[tried[0]].failure}"
        # They all end in the same circle, though some may then lack an optional package.
        reordered = [module for module in tried if module in outcomes.predecessors]
        if reordered and not any(module in listed for module in tried):
            details.append(f"{reordered[0]} works after import {outcomes.predecessors[reordered[0]]}")
            fix = "break the circle of imports, if users are meant to import this module first"
            yield Finding(code=Code.IMPORT_FAILED, summary=summary, fix=fix, severity="warning", details=tuple(details))
            continue
        yield Finding(
            code=Code.IMPORT_FAILED,
            summary=summary,
            fix=_import_fix(excuses, outcomes, tried[0]),
            severity="warning" if tried[0] in outcomes.failed_before else "error",
            details=(*details, *history_of(session, outcomes, tried[0])),
        )


def _import_fix(excuses: Excuses, outcomes: Outcomes, module: str) -> str:
    fix = _remedy(excuses, outcomes.results[module].raised) or "correct it"
    if module in outcomes.newly_optional:
        return f"{fix} or, if the module is meant to be optional now, name it in allow-removed"
    if module in outcomes.loaded_before or excuses.own.is_top_level(module):
        return fix
    return f"{fix} or, if the module is not meant to be imported here, list it in skip-imports"


def _remedy(excuses: Excuses, raised: Raised | None) -> str:
    """Only for the errors whose cause is plain."""
    if raised is None or raised.type != "ModuleNotFoundError":
        return ""
    if excuses.missing_own_module(raised):
        return f"include {raised.module} in the build"
    return f"require the package that has {raised.module}" if excuses.missing_package(raised) else ""


def _export_failures(session: VenvSession, excuses: Excuses, outcomes: Outcomes) -> Iterator[Finding]:
    for names in _by_cause(outcomes):
        result = outcomes.results[names[0]]
        module = names[0].partition(":")[0]
        summary = f"{abbreviate([name.replace(':', '.') for name in names])} is in __all__, and does not load"
        is_warning = names[0] in outcomes.failed_before
        details = history_of(session, outcomes, names[0])
        if _is_undefined(names[0], result):
            # That breaks only `import *`, which nobody does with a module deep in a package, or for its __author__.
            is_deep = not any(map(excuses.own.is_top_level, [module, module.rpartition(".")[0]]))
            is_metadata = all(name.endswith("__") for name in names)
            is_warning |= (is_deep or is_metadata) and names[0] not in outcomes.loaded_before
            summary += ": nothing defines it"
            details = tuple(line for line in details if line not in result.details)
        else:
            summary += f": {result.failure}"
        fix = _remedy(excuses, result.raised) or "make it load, or take it out of __all__"
        severity: Severity = "warning" if is_warning else "error"
        yield Finding(code=Code.BAD_EXPORT, summary=summary, fix=fix, severity=severity, details=details)


def _is_undefined(name: str, result: ProbeResult) -> bool:
    """Whether an exported name failed only because its module does not have it."""
    attribute = name.partition(":")[2]
    raised = result.raised
    if not attribute or raised is None or raised.type != "AttributeError":
        return False
    return not raised.importing and attribute in raised.message


def _by_cause(outcomes: Outcomes) -> Collection[list[str]]:
    groups: dict[object, list[str]] = {}
    for name in outcomes.failed:
        history = name in outcomes.failed_before, name in outcomes.loaded_before
        result = outcomes.results[name]
        cause = name.partition(":")[0] if _is_undefined(name, result) else result.failure
        groups.setdefault((cause, history), []).append(name)
    return groups.values()
