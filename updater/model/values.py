"""`@dataclass` at a quarter of the start-up time, for the modules that `check` and `lock` import.

The standard decorator compiles six methods for a frozen class. This one compiles `__init__` and shares the rest.
`frozen` is enforced by mypy, which takes this for the standard decorator, and not at run time.
"""

from __future__ import annotations

import dataclasses
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any


def _make_dataclass(cls: Any = None, /, *, frozen: bool = False, kw_only: bool = False) -> Any:
    if cls is None:
        return partial(_make_dataclass, frozen=frozen, kw_only=kw_only)
    dataclasses.dataclass(cls, kw_only=kw_only, eq=False, repr=False)
    compared = attrgetter(*[field.name for field in dataclasses.fields(cls) if field.compare] or ["__class__"])

    def is_equal(self: object, other: object) -> Any:
        return (self is other or compared(self) == compared(other)) if type(self) is type(other) else NotImplemented

    hash_of = (lambda self: hash(compared(self))) if frozen else None
    for name, method in ("__eq__", is_equal), ("__hash__", hash_of), ("__repr__", _describe):
        if name not in vars(cls):
            setattr(cls, name, method)
    return _with_slots(cls)


def _with_slots(cls: Any) -> Any:
    """A slot is quicker to read. Unlike with `slots=True`, instances keep a `__dict__`, for `cached_property`.

    As with it, the class is a new one: it has no attributes for the defaults, and `super()` would not find it.
    """
    if cls.__bases__ != (object,):
        return cls
    slots = (*[field.name for field in dataclasses.fields(cls)], "__dict__")
    members = {name: member for name, member in vars(cls).items() if name not in (*slots, "__weakref__")}
    return type(cls.__name__, (), {**members, "__slots__": slots, "__qualname__": cls.__qualname__})


def _describe(self: Any) -> str:
    shown = [f"{field.name}={getattr(self, field.name)!r}" for field in dataclasses.fields(self) if field.repr]
    return f"{type(self).__qualname__}({', '.join(shown)})"


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
else:
    dataclass = _make_dataclass
