"""Evaluating Starlark expressions, which are a subset of Python's."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator
from typing import Any

from updater.starlark import values
from updater.starlark.values import FAILURES, Struct, Unknown, first_unknown

MAX_STEPS = 300_000

Scope = ChainMap[str, Any]


class OverBudget(Exception):
    pass


def unknown(node: ast.AST) -> Unknown:
    return Unknown(ast.unparse(node)[:60])


def bind(target: ast.expr, value: Any, scope: Scope) -> None:
    if isinstance(target, ast.Name):
        scope[target.id] = value
    elif isinstance(target, ast.Tuple | ast.List):
        fits = isinstance(value, list | tuple) and len(value) == len(target.elts)
        for number, each in enumerate(target.elts):
            bind(each, value[number] if fits else unknown(each), scope)


class Expressions(ABC):
    def __init__(self) -> None:
        self._steps = 0

    @abstractmethod
    def call(self, node: ast.Call, scope: Scope) -> Any: ...

    def reset_budget(self) -> None:
        self._steps = 0

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise OverBudget

    def value(self, node: ast.expr, scope: Scope) -> Any:
        self.spend()
        try:
            result = self._value(node, scope)
        except FAILURES:
            return unknown(node)
        if isinstance(node, ast.BinOp | ast.Call | ast.Subscript) and isinstance(result, str | list | tuple | dict):
            # Making a long value costs memory and time, which count as steps.
            self.spend(len(result) // (256 if isinstance(result, str) else 16))
        return result

    def items(self, node: ast.expr, scope: Scope) -> list[Any]:
        """What a loop goes over. For an unknown collection, its body runs once, with an unknown item."""
        collection = self.value(node, scope)
        return list(collection) if isinstance(collection, list | tuple | dict) else [unknown(node)]

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.Constant(value=str() | int() | None):
                return node.value
            case ast.Name():
                return scope[node.id]
            case ast.List() | ast.Tuple():
                items = [self.value(each, scope) for each in node.elts]
                return items if isinstance(node, ast.List) else tuple(items)
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return {values.key(key and self.value(key, scope)): self.value(each, scope) for key, each in pairs}
            case ast.BinOp():
                left, right = self.value(node.left, scope), self.value(node.right, scope)
                return first_unknown([left, right]) or values.binary(type(node.op), left, right)
            case ast.Compare(ops=[operator], comparators=[other]):
                left, right = self.value(node.left, scope), self.value(other, scope)
                return first_unknown([left, right]) or values.compare(type(operator), left, right)
            case ast.UnaryOp(op=ast.Not() | ast.USub()):
                operand = self.value(node.operand, scope)
                return first_unknown([operand]) or (not operand if isinstance(node.op, ast.Not) else -operand)
            case ast.BoolOp():
                for each in node.values:
                    result = self.value(each, scope)
                    if isinstance(result, Unknown) or bool(result) == isinstance(node.op, ast.Or):
                        break
                return result
            case ast.IfExp():
                test = self.value(node.test, scope)
                return first_unknown([test]) or self.value(node.body if test else node.orelse, scope)
            case ast.Attribute():
                owner = self.value(node.value, scope)
                return owner.fields[node.attr] if isinstance(owner, Struct) else unknown(node)
            case ast.Subscript(slice=ast.Slice() as span):
                bounds = [each and self.value(each, scope) for each in (span.lower, span.upper, span.step)]
                return self.value(node.value, scope)[slice(*bounds)]
            case ast.Subscript():
                return self.value(node.value, scope)[values.key(self.value(node.slice, scope))]
            case ast.ListComp():
                return [self.value(node.elt, inner) for inner in self._rounds(node.generators, scope)]
            case ast.DictComp():
                rounds = self._rounds(node.generators, scope)
                return {values.key(self.value(node.key, inner)): self.value(node.value, inner) for inner in rounds}
            case ast.Call():
                return self.call(node, scope)
        return unknown(node)

    def _rounds(self, clauses: list[ast.comprehension], scope: Scope) -> Iterator[Scope]:
        """An unknown condition counts as true, since a URL too many does no harm."""
        if not clauses:
            yield scope
            return
        for item in self.items(clauses[0].iter, scope):
            self.spend()
            bind(clauses[0].target, item, inner := scope.new_child())
            if all(self.value(condition, inner) for condition in clauses[0].ifs):
                yield from self._rounds(clauses[1:], inner)
