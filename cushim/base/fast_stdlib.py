"""The bits of the standard library that a compile needs, without the cost of importing it.

typing, re, json, functools and contextlib together take twice as long to load as Python takes to
start, and every repaired call would pay that. A type checker sees the real ones.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import re as re
    from collections.abc import Callable as Callable
    from collections.abc import Collection as Collection
    from collections.abc import Hashable as Hashable
    from collections.abc import Iterable as Iterable
    from collections.abc import Iterator as Iterator
    from collections.abc import Mapping as Mapping
    from collections.abc import Sequence as Sequence
    from contextlib import suppress as suppress
    from functools import cached_property as cached_property
    from typing import Any as Any
    from typing import Generic as Generic
    from typing import NamedTuple as NamedTuple
    from typing import TypeVar as TypeVar
    from typing import Union as Union

    def as_json(value: object) -> str: ...
else:
    from _collections import _tuplegetter
    from _collections_abc import *  # noqa: F403

    class _OnlyForTheChecker:
        def __init__(self, *_, **__):
            pass

        def __class_getitem__(cls, _):
            return object

    Any = Generic = TypeVar = Union = _OnlyForTheChecker

    class _WhenFirstUsed:
        def __getattr__(self, name):
            import re

            vars(self).update(vars(re))
            return getattr(re, name)

    re = _WhenFirstUsed()

    _new_tuple = tuple.__new__

    class _Record(tuple):
        __slots__ = ()

        def __new__(cls, *values, **named):
            if not named and len(values) == cls._width:
                return _new_tuple(cls, values)
            if named and not named.keys() <= {*cls._fields[len(values) :]}:
                raise TypeError(f"{cls.__name__} cannot take all of {', '.join(named)}")
            if len(values) < len(cls._fields):
                given = {**cls._field_defaults, **named}
                values += tuple([given[name] for name in cls._fields[len(values) :]])
            return _new_tuple(cls, values)

        def _asdict(self):
            return dict(zip(self._fields, self))

        def _replace(self, **changes):
            return type(self)(**{**self._asdict(), **changes})

    class _RecordType(type):
        def __new__(cls, name, bases, body):
            fields = tuple(body["__annotations__"])
            defaults = {field: body[field] for field in fields if field in body}
            getters = {field: _tuplegetter(index, None) for index, field in enumerate(fields)}
            made = {
                "__slots__": (),
                "_fields": fields,
                "_width": len(fields),
                "_field_defaults": defaults,
            }
            return type(name, (_Record,), {**body, **getters, **made})

    NamedTuple = type.__new__(_RecordType, "NamedTuple", (), {})

    class cached_property:
        def __init__(self, compute):
            self.compute = compute

        def __get__(self, instance, owner=None):
            value = vars(instance)[self.compute.__name__] = self.compute(instance)
            return value

    class suppress:
        def __init__(self, *kinds):
            self.kinds = kinds

        def __enter__(self):
            pass

        def __exit__(self, kind, *_):
            return kind is not None and issubclass(kind, self.kinds)

    def as_json(value):
        from _json import encode_basestring_ascii, make_encoder

        encode = make_encoder(None, None, encode_basestring_ascii, None, ": ", ", ", 0, 0, 0)
        return "".join(encode(value, 0))
