"""The stand-ins for the standard library behave as the real things do."""

from __future__ import annotations

import json
import shlex
import typing

import pytest

from cushim.base import fast_stdlib
from cushim.base.text import shell_word

ODD = ["", "plain/a.o", "a b", "it's", '"', "\\", "$x", "\n", "\udcff", "\u00e9", "\x00"]


@pytest.mark.parametrize("base", [fast_stdlib.NamedTuple, typing.NamedTuple])
def test_records(base):
    class Point(base):
        x: int
        y: int = 2
        z: int = 3

        @property
        def total(self):
            return self.x + self.y + self.z

    point = Point(1, z=5)
    assert (point, point.total, hash(point)) == ((1, 2, 5), 8, hash((1, 2, 5)))
    assert point._replace(y=0)._asdict() == {"x": 1, "y": 0, "z": 5}
    with pytest.raises(AttributeError):
        point.x = 0


def test_json():
    value = {"words": ODD, "nested": [{"a": (1, True, None)}], "empty": {}}
    assert fast_stdlib.as_json(value) == json.dumps(value)


def test_shell_words():
    assert list(map(shell_word, ODD)) == list(map(shlex.quote, ODD))


def test_suppress_lets_other_errors_through():
    with fast_stdlib.suppress(OSError):
        raise FileNotFoundError
    with pytest.raises(ValueError), fast_stdlib.suppress(OSError):
        raise ValueError
