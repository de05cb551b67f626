"""Collecting calls from Starlark files, by running the files over their constants.

Nothing is fetched and no rule of another repository runs. `load`, `include`, macros, module extensions and repository
rules are followed within the repository. A value that depends on anything else is `Unknown`.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.starlark import operations
from updater.starlark.calls import Call, CallResult, Gap, Query, Span
from updater.starlark.evaluator import MAX_STEPS, Evaluator, Macro, Scope, TooManySteps, attribute_of, unknown_value
from updater.starlark.files import StarlarkFiles
from updater.starlark.operations import MORE_KEYWORDS, Struct, Symbol, Unknown

MAX_CALL_DEPTH = 24

_TENSORFLOW_MIRROR = "https://storage.googleapis.com/mirror.tensorflow.org/"
_EMPTY_ATTRIBUTES: dict[str, Any] = {"string": "", "bool": False, "int": 0, "label": None}


@dataclass(frozen=True)
class _Definition:
    """A repository rule or module extension that this repository defines."""

    implementation: Macro
    defaults: dict[str, Any]


class Scanner(Evaluator):
    """Runs files and collects the calls that a query matches. Each file runs once, however many others load it."""

    def __init__(self, files: StarlarkFiles, query: Query) -> None:
        super().__init__()
        self.calls: list[Call] = []
        """In the order of evaluation. The call of a macro comes before the calls in its body."""
        self.errors: list[Finding] = []
        """The files that could not be read or parsed."""
        self.gaps: list[Gap] = []
        self._files = files
        self._query = query
        self._scopes: dict[str, Scope] = {}
        self._entry = ""
        self._callers: list[Call] = []
        self._running: list[ast.FunctionDef] = []
        self._reached: set[ast.AST] = set()
        self._words: dict[ast.FunctionDef, set[str]] = {}
        self._macro_has_clue: dict[ast.FunctionDef, bool] = {}

    def run(self, path: str) -> None:
        """Run a file as Bazel would."""
        with self._starting_from(path):
            self._run_file(path)

    def run_unreached(self, path: str) -> None:
        """After `run`, also run the file's macros that nothing called, and the calls that no branch led to."""
        if path not in self._scopes:
            return
        scope = self._scopes[path]
        tree = self._files.parse(path)
        used_names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        macros = [Macro(node, scope) for node in tree.body if isinstance(node, ast.FunctionDef)]
        # Callers go first, since they give the other macros their arguments.
        macros.sort(key=lambda macro: macro.node.name in used_names)
        with self._starting_from(path):
            for macro in macros:
                if macro.node not in self._reached and self._may_match(macro):
                    self._run_macro(macro, [], {}, has_caller=False)
            for node in ast.walk(tree):
                if isinstance(node, ast.Call) and node not in self._reached and self._call_has_clue(node, scope):
                    self.evaluate(node, scope)

    @contextlib.contextmanager
    def _starting_from(self, path: str) -> Iterator[None]:
        self._entry = path
        self.steps = 0
        try:
            yield
        except TooManySteps:
            self.gaps.append(Gap(path, 0, f"evaluating this file is over the limit of {MAX_STEPS:,} steps"))
        except (RecursionError, MemoryError):
            self.errors += UsageError("this is nested too deeply to evaluate", path=path).findings

    # Files

    def _run_file(self, path: str) -> Scope | None:
        if path in self._scopes:
            return self._scopes[path]
        try:
            tree = self._files.parse(path)
        except UsageError as error:
            self.errors += [finding for finding in error.findings if finding not in self.errors]
            return None
        scope = self._scopes[path] = Scope(path)
        self.run_body(tree.body, scope, path)
        return scope

    def _run_label(self, label: Any, call: Call) -> Scope | None:
        """Run the file that a call names, unless it is in another repository."""
        path = self._files.resolve(label, call.span.path) if isinstance(label, str) else None
        if path is None:
            return None
        if not self._files.exists(path):
            self.gaps.append(Gap(call.span.path, call.span.line, f"there is no file {path}"))
            return None
        return self._run_file(path)

    def _import(self, call: Call, label: Any, name: Any) -> Any:
        scope = self._run_label(label, call)
        name = str(operations.dict_key(name))
        if scope and name in scope.names:
            return scope.names[name]
        return Symbol(name, label if isinstance(label, str) else "")

    # Calls

    def call(self, node: ast.Call, scope: Scope) -> Any:
        self._reached.add(node)
        arguments, keywords = self._evaluate_arguments(node, scope)
        function_node = node.func
        if isinstance(function_node, ast.Attribute):
            owner = self.evaluate(function_node.value, scope)
            if not isinstance(owner, Struct | Unknown | _Definition):
                return operations.call_method(owner, function_node.attr, arguments, keywords)
            function = attribute_of(owner, function_node)
        elif isinstance(function_node, ast.Name) and _is_builtin(function_node.id, scope):
            return operations.call_builtin(function_node.id, arguments, keywords)
        else:
            function = self.evaluate(function_node, scope)

        # maybe(rule, name, ...) calls the rule unless the repository exists.
        if _function_name(function_node, function).endswith("maybe") and node.args:
            function_node = node.args[0]
            function = arguments.pop(0)
            if arguments:
                keywords["name"] = arguments.pop(0)

        statement = self.statements[-1] if self.statements else node
        call = Call(
            name=_function_name(function_node, function),
            origin=function.label if isinstance(function, Symbol) else "",
            arguments=tuple(arguments),
            keywords=keywords,
            span=_span(scope.path, node),
            statement=_span(scope.path, statement),
            keyword_lines={keyword.arg: keyword.lineno for keyword in node.keywords if keyword.arg},
            entry=self._entry,
            callers=tuple(self._callers),
            parameters=_parameters(function),
        )
        is_match = self._query.matches(call)
        if is_match:
            self.calls.append(call)
        if isinstance(function, Macro | _Definition):
            return self._call_own_function(function, call)
        result = self._call_bazel_function(call, node, scope)
        return CallResult(result.source, call) if is_match and type(result) is Unknown else result

    def _evaluate_arguments(self, node: ast.Call, scope: Scope) -> tuple[list[Any], dict[str, Any]]:
        arguments: list[Any] = []
        for argument in node.args:
            if isinstance(argument, ast.Starred):
                arguments += self.iterate(argument.value, scope)
            else:
                arguments.append(self.evaluate(argument, scope))
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value, scope)
            if keyword.arg:
                keywords[keyword.arg] = value
            elif isinstance(value, dict):
                keywords.update({str(name): item for name, item in value.items()})
            else:
                keywords[MORE_KEYWORDS] = value
        return arguments, keywords

    def _call_bazel_function(self, call: Call, node: ast.Call, scope: Scope) -> Any:
        """Return the value of a function that this repository does not define."""
        arguments = [*call.arguments, *call.keywords.values()]
        match call.name:
            case "load":
                aliases = {name: name for name in call.arguments[1:] if isinstance(name, str)}
                for alias, name in {**aliases, **call.keywords}.items():
                    scope.names[alias] = self._import(call, arguments[0], name)
                return None
            case "include":
                self._run_label(arguments[0], call)
                return None
            case "use_repo_rule":
                return self._import(call, arguments[0], arguments[1])
            case "use_extension":
                extension = self._import(call, arguments[0], arguments[1])
                if isinstance(extension, _Definition) and extension.implementation.node not in self._reached:
                    self._run_macro(extension.implementation, [], {}, has_caller=False)
                return extension
            case "repository_rule" | "module_extension":
                return _define(call) or unknown_value(node)
            case "tf_mirror_urls" if isinstance(arguments[0], str):
                return [_TENSORFLOW_MIRROR + arguments[0].partition("://")[2], arguments[0]]
        if call.name.startswith("attr."):
            return _attribute_default(call)
        return unknown_value(node)

    def _call_own_function(self, function: Macro | _Definition, call: Call) -> Any:
        self._callers.append(call)
        try:
            if isinstance(function, Macro):
                has_caller = bool(call.arguments or call.keywords)
                return self._run_macro(function, list(call.arguments), dict(call.keywords), has_caller=has_caller)
            if not self._may_match(function.implementation):
                return None
            attributes = dict(call.keywords)
            if MORE_KEYWORDS not in attributes:
                attributes = {**function.defaults, **attributes}
            context = Struct({"name": attributes.get("name", Unknown("name")), "attr": Struct(attributes)})
            return self._run_macro(function.implementation, [context], {}, has_caller=True)
        finally:
            self._callers.pop()

    def _run_macro(self, macro: Macro, arguments: list[Any], keywords: dict[str, Any], *, has_caller: bool) -> Any:
        node = macro.node
        if node in self._running:
            return Unknown(node.name)
        if len(self._running) == MAX_CALL_DEPTH:
            self.gaps.append(Gap(macro.scope.path, node.lineno, f"macros are nested over {MAX_CALL_DEPTH} deep"))
            return Unknown(node.name)
        scope = self._bind_parameters(macro, arguments, keywords)
        if node.args.kwarg and not has_caller:
            scope.names[node.args.kwarg.arg] = Unknown(node.args.kwarg.arg)
        self._reached.add(node)
        self._running.append(node)
        try:
            return self.run_body(node.body, scope, f"{node.name}()")
        finally:
            self._running.pop()

    def _bind_parameters(self, macro: Macro, arguments: list[Any], keywords: dict[str, Any]) -> Scope:
        """A parameter with no argument takes its default. Without one, it is unknown."""
        signature = macro.node.args
        positional = [parameter.arg for parameter in signature.args]
        defaults: dict[str, ast.expr | None] = dict.fromkeys(positional)
        defaults.update(zip(reversed(positional), reversed(signature.defaults), strict=False))
        defaults.update(zip([parameter.arg for parameter in signature.kwonlyargs], signature.kw_defaults, strict=True))
        given = dict(zip(positional, arguments, strict=False)) | keywords

        scope = macro.scope.child()
        for name, default in defaults.items():
            if name in given:
                scope.names[name] = given.pop(name)
            elif default and MORE_KEYWORDS not in keywords:
                scope.names[name] = self.evaluate(default, macro.scope)
            else:
                scope.names[name] = Unknown(name)
        if signature.vararg:
            scope.names[signature.vararg.arg] = tuple(arguments[len(positional) :])
        if signature.kwarg:
            scope.names[signature.kwarg.arg] = given
        return scope

    # Clues

    def _call_has_clue(self, node: ast.Call, scope: Scope) -> bool:
        words = [_word(part) for part in (node.func, *node.args[:1], *node.keywords)]
        symbols = [scope.names.get(word) for word in words]
        words += [symbol.source for symbol in symbols if isinstance(symbol, Symbol)]
        return any(map(self._query.is_clue, words))

    def _may_match(self, macro: Macro) -> bool:
        """Go by the words alone. Most macros have nothing to do with the query, and some would take long to run."""
        if macro.node not in self._macro_has_clue:
            self._macro_has_clue[macro.node] = self._has_clue(macro, set())
        return self._macro_has_clue[macro.node]

    def _has_clue(self, value: Any, seen: set[int]) -> bool:
        if isinstance(value, str):
            return self._query.is_clue(value)
        if id(value) in seen:
            return False
        seen.add(id(value))
        self.count_steps()
        match value:
            case Macro():
                if value.node not in self._words:
                    self._words[value.node] = {_word(node) for node in ast.walk(value.node)}
                words = self._words[value.node]
                parts = [*words, *(value.scope.names[word] for word in words if word in value.scope.names)]
            case _Definition():
                parts = [value.implementation]
            case Struct():
                parts = [value.fields]
            case Unknown():
                parts = [value.source]
            case dict():
                parts = [*value, *value.values()]
            case list() | tuple():
                parts = list(value)
            case _:
                parts = []
        return any(self._has_clue(part, seen) for part in parts)


def _is_builtin(name: str, scope: Scope) -> bool:
    return name in operations.BUILTINS and name not in scope.names


def _span(path: str, node: ast.expr | ast.stmt) -> Span:
    return Span(path, node.lineno, node.end_lineno or node.lineno)


def _function_name(node: ast.expr, function: Any) -> str:
    if isinstance(function, Symbol):
        return function.source
    if isinstance(node, ast.Attribute):
        return f"{_word(node.value)}.{node.attr}"
    return _word(node)


def _word(node: ast.AST) -> str:
    """The name or string that a node consists of, or nothing."""
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word) | ast.keyword(arg=str(word)) | ast.Constant(value=str(word)):
            return word
    return ""


def _parameters(function: Any) -> frozenset[str] | None:
    if isinstance(function, _Definition):
        return frozenset(["name", *function.defaults])
    if not isinstance(function, Macro):
        return None
    signature = function.node.args
    names = [parameter.arg for parameter in (*signature.args, *signature.kwonlyargs)]
    if signature.kwarg:
        names.append(MORE_KEYWORDS)
    return frozenset(names)


def _define(call: Call) -> _Definition | None:
    implementation = call.arguments[0] if call.arguments else call.keywords.get("implementation")
    if not isinstance(implementation, Macro):
        return None
    attributes = call.keywords.get("attrs")
    return _Definition(implementation, attributes if isinstance(attributes, dict) else {})


def _attribute_default(call: Call) -> Any:
    """`attr.string(...)` and its like evaluate to the value that the attribute has when it is not set."""
    if "default" in call.keywords:
        return call.keywords["default"]
    if call.last_name.endswith("_dict"):
        return {}
    if call.last_name.endswith("_list"):
        return []
    return _EMPTY_ATTRIBUTES.get(call.last_name)
