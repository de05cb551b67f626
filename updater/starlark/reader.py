"""Finding the downloads in hand-written Starlark, by running it over its constants.

Nothing is fetched and no rule runs. Macros and loaded files are followed, both arms of an undecided `if` are taken,
and a value that depends on anything else is unknown.
"""

from __future__ import annotations

import ast
import contextlib
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from updater.model.errors import UsageError
from updater.model.finding import Finding
from updater.starlark import values
from updater.starlark.expressions import MAX_STEPS, Expressions, OverBudget, Scope, bind, unknown
from updater.starlark.stanzas import Stanza, is_download, is_rule, read_stanza
from updater.starlark.values import FAILURES, Struct, Unknown

MAX_CALL_DEPTH = 24
_TENSORFLOW_MIRROR = "https://storage.googleapis.com/mirror.tensorflow.org/"
_PATH = "<path>"

Loader = Callable[[str, str], tuple[str, str] | None]
"""From a label and the path of the file that names it, to a path and its text. None for another repository's file."""
Site = tuple[str, int]


@dataclass(frozen=True, eq=False)
class _Macro:
    node: ast.FunctionDef
    scope: Scope

    @property
    def site(self) -> Site:
        return self.scope[_PATH], self.node.lineno


class _Frame(NamedTuple):
    macro: _Macro
    site: Site | None
    """Where it was called with arguments."""


def read_stanzas(paths: Iterable[str], read: Callable[[str], str], loader: Loader) -> list[Stanza]:
    """Each file runs once, however many others load it."""
    reader = _Reader(loader)
    problems: list[Finding] = []
    for path in paths:
        reader.reset_budget()
        try:
            reader.survey(*reader.module(path, read(path)))
        except OverBudget:
            reason = f"evaluating this file is over the limit of {MAX_STEPS:,} steps"
            reader.stanzas[Stanza(path, 0, "?", unevaluated=reason)] = None
        except (RecursionError, MemoryError):
            problems += UsageError("this is nested too deeply to evaluate", path=path).findings
        except UsageError as error:
            problems += error.findings
    if problems:
        raise UsageError.from_findings(dict.fromkeys(problems))
    # A wrapper cannot be evaluated alone. It is not a gap where its callers were.
    return [each for each in reader.stanzas if not (each.unevaluated and (each.path, each.line) in reader.explained)]


def _parse(text: str, path: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except SyntaxError as error:
        raise UsageError(f"this is not valid Starlark: {error.msg}", path=path, line=error.lineno) from None
    except ValueError:
        raise UsageError("this is not valid Starlark", path=path) from None


def _name(node: ast.expr, value: Any = None) -> str:
    """What a function is called where it comes from, whatever alias it has here."""
    if isinstance(value, Unknown) and isinstance(node, ast.Name) and value.source.isidentifier():
        return node.id if is_rule(node.id) else value.source
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _word(node: ast.AST) -> str:
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word) | ast.keyword(arg=str(word)) | ast.Constant(value=str(word)):
            return word
    return ""


class _Reader(Expressions):
    def __init__(self, loader: Loader) -> None:
        super().__init__()
        self.stanzas: dict[Stanza, None] = {}
        self.explained: set[Site] = set()
        """Calls inside macros that a caller's arguments made a stanza of."""
        self._loader = loader
        self._modules: dict[str, tuple[ast.Module, Scope]] = {}
        self._frames: list[_Frame] = []
        self._entered: set[Site] = set()
        self._reached: set[Site] = set()
        self._found = 0

    def module(self, path: str, text: str) -> tuple[ast.Module, Scope]:
        if path not in self._modules:
            tree, scope = self._modules[path] = _parse(text, path), ChainMap({_PATH: path})
            self._run(tree.body, scope, [])
        return self._modules[path]

    def survey(self, tree: ast.Module, scope: Scope) -> None:
        """Run the macros that nothing here has called, callers first, then list the calls that were never reached."""
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        macros = [_Macro(node, scope) for node in tree.body if isinstance(node, ast.FunctionDef)]
        for macro in sorted(macros, key=lambda each: each.node.name in names):
            if macro.site not in self._entered and self._may_download(macro, set()):
                self._enter(macro, [], {}, None)
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and (site := (scope[_PATH], node.lineno)) not in self._reached:
                rule = node.args[0] if _name(node.func).endswith("maybe") and node.args else node.func
                if is_rule(_name(rule)):
                    self._record(site, {each.arg or "**": self.value(each.value, scope) for each in node.keywords})

    def _may_download(self, value: Any, seen: set[int]) -> bool:
        """By the words alone. Most macros have nothing to do with downloads, and some would take long to run."""
        if id(value) in seen:
            return False
        seen.add(id(value))
        self.spend()
        match value:
            case _Macro():
                words = [word for node in ast.walk(value.node) if (word := _word(node))]
                parts = [*words, *(value.scope[word] for word in words if word in value.scope)]
            case Struct():
                parts = [value.fields]
            case dict():
                parts = [*value, *value.values()]
            case list() | tuple():
                parts = [*value]
            case _:
                word = value.source if isinstance(value, Unknown) else value
                return isinstance(word, str) and (is_rule(word) or word in ("url", "urls"))
        return any(self._may_download(part, seen) for part in parts)

    def _run(self, body: list[ast.stmt], scope: Scope, results: list[Any]) -> bool:
        """True once the block has certainly been left. `results` gathers what it may return."""
        for node in body:
            match node:
                case ast.FunctionDef():
                    scope[node.name] = _Macro(node, scope)
                case ast.Assign():
                    self._assign(node.targets[0], self.value(node.value, scope), scope)
                case ast.AugAssign():
                    self._assign(node.target, self.value(ast.BinOp(node.target, node.op, node.value), scope), scope)
                case ast.Expr():
                    self.value(node.value, scope)
                case ast.For():
                    for item in self.items(node.iter, scope):
                        self.spend()
                        bind(node.target, item, scope)
                        self._run(node.body, scope, results)
                case ast.If() if self._branch(node, scope, results):
                    return True
                case ast.Return():
                    results.append(node.value and self.value(node.value, scope))
                    return True
                case ast.Continue() | ast.Break():
                    return True
        return False

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        if isinstance(target, ast.Subscript):
            with contextlib.suppress(*FAILURES):
                self.value(target.value, scope)[values.key(self.value(target.slice, scope))] = value
        else:
            bind(target, value, scope)

    def _branch(self, node: ast.If, scope: Scope, results: list[Any]) -> bool:
        test = self.value(node.test, scope)
        if not isinstance(test, Unknown):
            return self._run(node.body if test else node.orelse, scope, results)
        arms = [(scope.new_child(), body) for body in (node.body, node.orelse)]
        going_on = [inner for inner, body in arms if not self._run(body, inner, results)]
        for name in {name for inner in going_on for name in inner.maps[0]}:
            scope[name] = _agreed([inner.get(name) for inner in going_on], name)
        return not going_on

    def call(self, node: ast.Call, scope: Scope) -> Any:
        arguments, keywords = self._arguments(node, scope)
        site = scope[_PATH], node.lineno
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value, scope)
            if not isinstance(owner, Struct | Unknown):
                return values.method(owner, node.func.attr, arguments, keywords)
            function = owner.fields[node.func.attr] if isinstance(owner, Struct) else owner
        else:
            function = self.value(node.func, scope)
        name = _name(node.func, function)
        if name.endswith("maybe") and node.args:
            name, function = _name(node.args[0], arguments[0]), arguments.pop(0)
            keywords |= {"name": arguments.pop(0)} if arguments else {}
        found = self._found
        if isinstance(function, _Macro):
            result = self._enter(function, arguments, keywords, site if arguments or keywords else None)
            if self._found == found and is_rule(name):
                self._record(site, keywords)
            return result
        if is_download(name, keywords):
            return self._record(site, keywords)
        return self._builtin(name, arguments, keywords, scope) if isinstance(node.func, ast.Name) else unknown(node)

    def _arguments(self, node: ast.Call, scope: Scope) -> tuple[list[Any], dict[str, Any]]:
        arguments: list[Any] = []
        keywords: dict[str, Any] = {}
        for each in node.args:
            arguments += self.items(each.value, scope) if isinstance(each, ast.Starred) else [self.value(each, scope)]
        for keyword in node.keywords:
            value = self.value(keyword.value, scope)
            keywords |= value if not keyword.arg and isinstance(value, dict) else {keyword.arg or "**": value}
        return arguments, keywords

    def _builtin(self, name: str, arguments: list[Any], keywords: dict[str, Any], scope: Scope) -> Any:
        if name in ("load", "include"):
            loaded = self._load(arguments[0], scope[_PATH])
            for alias, symbol in [*zip(arguments[1:], arguments[1:], strict=True), *keywords.items()]:
                scope[values.key(alias)] = loaded.get(values.key(symbol), Unknown(str(symbol)))
            return None
        if name == "use_repo_rule":
            return Unknown(str(values.key(arguments[1])))
        if name == "tf_mirror_urls":
            url = arguments[0] if arguments else keywords["url"]
            return url if isinstance(url, Unknown) else [_TENSORFLOW_MIRROR + url.partition("://")[2], url]
        return values.builtin(name, arguments, keywords)

    def _load(self, label: str, importer: str) -> Scope:
        if not (found := self._loader(label, importer)):
            return ChainMap()
        return self.module(*found)[1]

    def _enter(self, macro: _Macro, arguments: list[Any], keywords: dict[str, Any], site: Site | None) -> Any:
        """A parameter with no argument takes its default. With none, it is unknown."""
        if len(self._frames) == MAX_CALL_DEPTH or any(frame.macro.site == macro.site for frame in self._frames):
            return Unknown(macro.node.name)
        signature, scope = macro.node.args, macro.scope.new_child()
        names = [each.arg for each in signature.args]
        padding = [None] * (len(names) - len(signature.defaults))
        defaults = dict(zip(names, [*padding, *signature.defaults], strict=True))
        defaults |= dict(zip((each.arg for each in signature.kwonlyargs), signature.kw_defaults, strict=True))
        given = {**dict(zip(names, arguments, strict=False)), **keywords}
        for name, default in defaults.items():
            has_default = default and "**" not in keywords
            fallback = self.value(default, macro.scope) if default and has_default else Unknown(name)
            scope[name] = given.pop(name, fallback)
        if signature.vararg:
            scope[signature.vararg.arg] = tuple(arguments[len(names) :])
        if signature.kwarg:
            scope[signature.kwarg.arg] = given if site else Unknown(signature.kwarg.arg)
        self._entered.add(macro.site)
        self._frames.append(_Frame(macro, site))
        try:
            results: list[Any] = []
            self._run(macro.node.body, scope, results)
            return _agreed(results or [None], f"{macro.node.name}()")
        finally:
            self._frames.pop()

    def _record(self, site: Site, keywords: dict[str, Any]) -> None:
        """The stanza's place is the outermost call that passed its URL or name down, where a person would edit it."""
        sites = [site]
        for frame in reversed(self._frames):
            signature = frame.macro.node.args
            names = {each.arg for each in (*signature.args, *signature.kwonlyargs)}
            if not frame.site or not (signature.kwarg or names & {"name", "url", "urls", "sha256", "version"}):
                break
            sites.append(frame.site)
        self._found += 1
        self._reached.update(sites)
        self.explained.update(sites[:-1])
        self.stanzas[read_stanza(*sites[-1], keywords)] = None


def _agreed(candidates: list[Any], source: str) -> Any:
    first = candidates[0]
    same = all(each is first or (isinstance(first, str | int) and each == first) for each in candidates)
    return first if same else Unknown(source)
