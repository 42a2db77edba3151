"""What started this process, and what else is running."""

from __future__ import annotations

import os

from cushim.base.fast_stdlib import Iterator
from cushim.base.files import listing, read_start

_MAX_DEPTH = 6
_TELLING = ("cmdline", "maps")


def parent_of(process: int) -> int:
    """0 if there is none to see."""
    fields = read_start(f"/proc/{process}/stat", 4096).rpartition(")")[2].split()
    return int(fields[1]) if len(fields) > 1 else 0


def ancestors() -> Iterator[list[str]]:
    """The command of each, the nearest first."""
    process = os.getpid()
    for _ in range(_MAX_DEPTH):
        if not (process := parent_of(process)):
            return
        yield read_start(f"/proc/{process}/cmdline", 1 << 16).split("\0")


def others() -> list[int]:
    return [int(name) for name in listing("/proc") if name.isdigit() and int(name) != os.getpid()]


def descendants(process: int) -> list[int]:
    parents = {other: parent_of(other) for other in others()}
    family = [process]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family[1:]


def in_use() -> str:
    """The arguments and the mapped files of every other process in sight, as one text to search."""
    own_line = {os.getppid(), parent_of(os.getppid())}
    files = (f"/proc/{other}/{part}" for other in set(others()) - own_line for part in _TELLING)
    return "\n".join(read_start(path, 1 << 22) for path in files)
