"""Frozen dataclasses that are quick to define.

`@dataclass(frozen=True)` compiles six methods for each class, on every start. Over the classes that
a run imports, that is a sixth of a small run's time. `@record` compiles only `__init__`, and shares
the other methods. Assigning to a field is refused by mypy, not at run time, so classes that users
handle stay ordinary frozen dataclasses.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def record(cls: type[T], /) -> type[T]: ...
@overload
def record(
    *, eq: bool = True, repr: bool = True, slots: bool = False, kw_only: bool = False
) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: Any = None, /, *, eq: bool = True, repr: bool = True, **options: bool) -> Any:
    """The options are those of `dataclass`, and so are `fields`, `replace` and `asdict`."""

    def decorate(cls: Any) -> Any:
        cls.__doc__ = cls.__doc__ or cls.__name__  # Otherwise `dataclass` takes time to write one.
        cls = dataclass(cls, eq=False, repr=False, **options)
        methods = _equality(cls) if eq else {}
        if repr:
            methods["__repr__"] = _repr
        for name, method in methods.items():
            if vars(cls).get(name) is None:
                setattr(cls, name, method)
        return cls

    return decorate if cls is None else decorate(cls)


def _equality(cls: Any) -> dict[str, Callable[..., Any]]:
    values = attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))

    def equal(self: object, other: object) -> Any:
        return values(self) == values(other) if type(other) is type(self) else NotImplemented

    return {"__eq__": equal, "__hash__": lambda self: hash(values(self))}


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
