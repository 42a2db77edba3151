"""What every command prints, and how it fails."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Collection, Sequence
from functools import cache

from cushim.base.context import Context
from cushim.base.text import is_printable, printable

BOLD, RED, GREEN, YELLOW = "1", "1;31", "32", "1;33"
_OURS = "cushim:"


class Failure(Exception):
    """The command cannot go on. The message names the cause."""


def say(*lines: str) -> None:
    sys.stdout.write(_shown(lines))


def heading(text: str, *lines: str, colour: str = BOLD) -> None:
    """A title, and any lines under it. One write for all, since a log has many."""
    title, _, rest = _shown([text, *lines]).partition("\n")
    sys.stdout.write(f"{_painted(title, colour, 1)}\n{rest}")


def marked(text: str, colour: str = "") -> str:
    """A piece of a line for `say_marked`."""
    return _painted(printable(text), colour, 1) if colour else printable(text)


def say_marked(*lines: str) -> None:
    sys.stdout.write("\n".join([*lines, ""]))


def tell(*lines: str, colour: str = YELLOW) -> None:
    """On stderr, where cushim's own lines must stand out from a build's."""
    for line in map(printable, lines):
        if line.startswith(_OURS):
            line = _painted(_OURS, colour, 2) + line.removeprefix(_OURS)
        elif line.startswith(f"--- {_OURS}"):
            line = _painted(line, BOLD, 2)
        os.write(2, os.fsencode(f"{line}\n"))


def warn(text: str, colour: str = YELLOW) -> None:
    tell(f"{_OURS} {text}", colour=colour)


def _shown(lines: Sequence[str]) -> str:
    return "\n".join([*(lines if is_printable("".join(lines)) else map(printable, lines)), ""])


def _painted(text: str, colour: str, descriptor: int) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m" if _takes_colour(descriptor) else text


@cache
def _takes_colour(descriptor: int) -> bool:
    ctx = Context.current()
    return os.isatty(descriptor) and not ctx.get("NO_COLOR") and ctx.get("TERM") != "dumb"


def table(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size < 1e7 else f"{size / 1e6:.0f} MB"


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def say_exactly(text: str) -> None:
    """For a path or shell code, which a program reads."""
    sys.stdout.buffer.write(os.fsencode(text + "\n"))


def did_you_mean(typed: str, valid: Collection[str]) -> str:
    """The end of a complaint. Empty if nothing is near."""
    import difflib

    close = difflib.get_close_matches(typed.lower(), valid, n=1, cutoff=0.7)
    return f" (did you mean {close[0]}?)" if close else ""
