"""Evaluating Starlark's expressions and statements, which Python's `ast` can parse.

Both arms of an `if` are taken when its condition is unknown, and a loop over an unknown collection runs once. What a
call does is left to a subclass.
"""

from __future__ import annotations

import ast
import contextlib
import enum
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from updater.starlark import operations
from updater.starlark.operations import FAILURES, Struct, Symbol, Unknown, dict_key, first_unknown

MAX_STEPS = 300_000

_MAX_QUOTED_SOURCE = 60


class TooManySteps(Exception):
    """Evaluation has gone past MAX_STEPS."""


@dataclass(frozen=True, eq=False)
class Scope:
    """The names that a piece of code can see, and the file that it is in."""

    path: str
    names: ChainMap[str, Any] = field(default_factory=ChainMap)

    def child(self) -> Scope:
        """Return a scope whose assignments do not change this one."""
        return Scope(self.path, self.names.new_child())


@dataclass(frozen=True, eq=False)
class Macro:
    """A function that a file defines with `def`."""

    node: ast.FunctionDef
    scope: Scope


class _Exit(enum.Enum):
    """How a block was left, where that is certain."""

    RETURN = enum.auto()
    BREAK = enum.auto()
    CONTINUE = enum.auto()


def unknown_value(node: ast.AST) -> Unknown:
    """Return the value of an expression that cannot be evaluated."""
    return Unknown(ast.unparse(node)[:_MAX_QUOTED_SOURCE])


def attribute_of(owner: Any, node: ast.Attribute) -> Any:
    """Return `owner.name`."""
    if isinstance(owner, Struct) and node.attr in owner.fields:
        return owner.fields[node.attr]
    if isinstance(owner, Symbol):
        return Symbol(f"{owner.source}.{node.attr}", owner.label)
    return unknown_value(node)


class Evaluator(ABC):
    """Runs Starlark over its constants, for a limited number of steps."""

    def __init__(self) -> None:
        self.steps = 0
        self.statements: list[ast.stmt] = []
        """The statements that are running, outermost first."""

    @abstractmethod
    def call(self, node: ast.Call, scope: Scope) -> Any:
        """Return the value of a call."""

    def count_steps(self, steps: int = 1) -> None:
        """Add to the steps taken, and raise TooManySteps past the limit."""
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise TooManySteps

    def run_body(self, body: list[ast.stmt], scope: Scope, description: str) -> Any:
        """Run a file or a function, and return its result. That is unknown if it may return different values."""
        results: list[Any] = []
        self._run_block(body, scope, results)
        return _common_value(results or [None], description)

    def evaluate(self, node: ast.expr, scope: Scope) -> Any:
        """Return the value of an expression, or `Unknown`."""
        self.count_steps()
        try:
            result = self._evaluate(node, scope)
        except FAILURES:
            return unknown_value(node)
        # Making a long value costs memory and time, which count as steps.
        if isinstance(node, ast.BinOp | ast.Call | ast.Subscript):
            if isinstance(result, str):
                self.count_steps(len(result) // 256)
            elif isinstance(result, list | tuple | dict):
                self.count_steps(len(result) // 16)
        return result

    def iterate(self, node: ast.expr, scope: Scope) -> list[Any]:
        """Return the items of a collection, or one unknown item if the collection is unknown."""
        collection = self.evaluate(node, scope)
        if isinstance(collection, list | tuple | dict):
            return list(collection)
        return [unknown_value(node)]

    # Statements

    def _run_block(self, body: list[ast.stmt], scope: Scope, results: list[Any]) -> _Exit | None:
        """`results` collects every value that the block may return."""
        for node in body:
            self.statements.append(node)
            try:
                block_exit = self._run_statement(node, scope, results)
            finally:
                self.statements.pop()
            if block_exit:
                return block_exit
        return None

    def _run_statement(self, node: ast.stmt, scope: Scope, results: list[Any]) -> _Exit | None:
        match node:
            case ast.FunctionDef():
                scope.names[node.name] = Macro(node, scope)
            case ast.Assign():
                self._assign(node.targets[0], self.evaluate(node.value, scope), scope)
            case ast.AugAssign():
                combined = ast.BinOp(node.target, node.op, node.value)
                self._assign(node.target, self.evaluate(combined, scope), scope)
            case ast.Expr():
                self.evaluate(node.value, scope)
            case ast.For():
                return self._run_for(node, scope, results)
            case ast.If():
                return self._run_if(node, scope, results)
            case ast.Return():
                results.append(self.evaluate(node.value, scope) if node.value else None)
                return _Exit.RETURN
            case ast.Break():
                return _Exit.BREAK
            case ast.Continue():
                return _Exit.CONTINUE
        return None

    def _run_for(self, node: ast.For, scope: Scope, results: list[Any]) -> _Exit | None:
        for item in self.iterate(node.iter, scope):
            self.count_steps()
            _bind(node.target, item, scope)
            block_exit = self._run_block(node.body, scope, results)
            if isinstance(item, Unknown):
                # The collection may be empty, so the code after the loop may run.
                continue
            if block_exit is _Exit.RETURN:
                return block_exit
            if block_exit is _Exit.BREAK:
                break
        return None

    def _run_if(self, node: ast.If, scope: Scope, results: list[Any]) -> _Exit | None:
        condition = self.evaluate(node.test, scope)
        if not isinstance(condition, Unknown):
            return self._run_block(node.body if condition else node.orelse, scope, results)

        exits = set()
        continuing = []
        for body in node.body, node.orelse:
            arm = scope.child()
            block_exit = self._run_block(body, arm, results)
            exits.add(block_exit)
            if block_exit is not _Exit.RETURN:
                continuing.append(arm.names)
        for name in {name for names in continuing for name in names.maps[0]}:
            scope.names[name] = _common_value([names.get(name) for names in continuing], name)

        if len(exits) == 1:
            return exits.pop()
        return None if None in exits else _Exit.CONTINUE

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        if not isinstance(target, ast.Subscript):
            _bind(target, value, scope)
            return
        container = self.evaluate(target.value, scope)
        key = self.evaluate(target.slice, scope)
        if isinstance(container, dict) and isinstance(key, Unknown):
            container[operations.MORE_KEYWORDS] = key
            return
        with contextlib.suppress(*FAILURES):
            container[dict_key(key)] = value

    # Expressions

    def _evaluate(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.Constant(value=str() | int() | None):
                return node.value
            case ast.Name():
                return scope.names[node.id]
            case ast.List():
                return [self.evaluate(item, scope) for item in node.elts]
            case ast.Tuple():
                return tuple([self.evaluate(item, scope) for item in node.elts])
            case ast.Dict():
                return self._dict(node, scope)
            case ast.ListComp():
                return [self.evaluate(node.elt, inner) for inner in self._loop_scopes(node.generators, scope)]
            case ast.DictComp():
                return self._dict_comprehension(node, scope)
            case ast.Attribute():
                return attribute_of(self.evaluate(node.value, scope), node)
            case ast.Subscript():
                return self._subscript(node, scope)
            case ast.Call():
                return self.call(node, scope)
        return self._operator(node, scope)

    def _operator(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.BinOp():
                operands = [self.evaluate(node.left, scope), self.evaluate(node.right, scope)]
                return first_unknown(operands) or operations.binary(type(node.op), *operands)
            case ast.Compare(ops=[comparison], comparators=[right]):
                operands = [self.evaluate(node.left, scope), self.evaluate(right, scope)]
                return first_unknown(operands) or operations.compare(type(comparison), *operands)
            case ast.UnaryOp(op=ast.Not()):
                operand = self.evaluate(node.operand, scope)
                return first_unknown([operand]) or not operand
            case ast.UnaryOp(op=ast.USub()):
                return -self.evaluate(node.operand, scope)
            case ast.BoolOp():
                return self._and_or(node, scope)
            case ast.IfExp():
                condition = self.evaluate(node.test, scope)
                if not isinstance(condition, Unknown):
                    return self.evaluate(node.body if condition else node.orelse, scope)
                arms = [self.evaluate(node.body, scope), self.evaluate(node.orelse, scope)]
                return _common_value(arms, condition.source)
        return unknown_value(node)

    def _and_or(self, node: ast.BoolOp, scope: Scope) -> Any:
        stops_on = isinstance(node.op, ast.Or)
        for operand in node.values[:-1]:
            value = self.evaluate(operand, scope)
            if isinstance(value, Unknown) or bool(value) == stops_on:
                return value
        return self.evaluate(node.values[-1], scope)

    def _dict(self, node: ast.Dict, scope: Scope) -> dict[Any, Any]:
        entries = {}
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                raise ValueError("Starlark has no ** in a dict")
            entries[dict_key(self.evaluate(key, scope))] = self.evaluate(value, scope)
        return entries

    def _dict_comprehension(self, node: ast.DictComp, scope: Scope) -> dict[Any, Any]:
        entries = {}
        for inner in self._loop_scopes(node.generators, scope):
            entries[dict_key(self.evaluate(node.key, inner))] = self.evaluate(node.value, inner)
        return entries

    def _subscript(self, node: ast.Subscript, scope: Scope) -> Any:
        container = self.evaluate(node.value, scope)
        if not isinstance(node.slice, ast.Slice):
            return container[dict_key(self.evaluate(node.slice, scope))]
        bounds = node.slice.lower, node.slice.upper, node.slice.step
        return container[slice(*[self.evaluate(bound, scope) if bound else None for bound in bounds])]

    def _loop_scopes(self, clauses: list[ast.comprehension], scope: Scope) -> Iterator[Scope]:
        """Yield a scope for each round of a comprehension. An unknown condition counts as true."""
        if not clauses:
            yield scope
            return
        clause = clauses[0]
        for item in self.iterate(clause.iter, scope):
            self.count_steps()
            inner = scope.child()
            _bind(clause.target, item, inner)
            if all(self.evaluate(condition, inner) for condition in clause.ifs):
                yield from self._loop_scopes(clauses[1:], inner)


def _bind(target: ast.expr, value: Any, scope: Scope) -> None:
    if isinstance(target, ast.Name):
        scope.names[target.id] = value
    elif isinstance(target, ast.Tuple | ast.List):
        can_unpack = isinstance(value, list | tuple) and len(value) == len(target.elts)
        for position, element in enumerate(target.elts):
            _bind(element, value[position] if can_unpack else unknown_value(element), scope)


def _common_value(candidates: list[Any], description: str) -> Any:
    """Return the value that all the candidates have, or `Unknown`."""
    first = candidates[0]
    for candidate in candidates[1:]:
        is_equal_scalar = isinstance(first, str | int) and candidate == first
        if candidate is not first and not is_equal_scalar:
            return Unknown(description)
    return first
