"""What started this process, and what else is running."""

from __future__ import annotations

import os

from cushim.base.fast_stdlib import Iterator
from cushim.base.files import listing, read_start

_MAX_DEPTH = 6


def ancestors() -> Iterator[list[str]]:
    """The command of each, the nearest first."""
    process = "self"
    for _ in range(_MAX_DEPTH):
        fields = read_start(f"/proc/{process}/stat", 4096).rpartition(")")[2].split()
        if len(fields) < 2:
            return
        process = fields[1]
        yield read_start(f"/proc/{process}/cmdline", 1 << 16).split("\0")


def others() -> Iterator[tuple[int, int, str]]:
    """Each process but this one: its id, its parent's, and its program with its arguments."""
    for name in listing("/proc"):
        fields = read_start(f"/proc/{name}/stat", 4096).rpartition(")")[2].split()
        if name.isdigit() and int(name) != os.getpid() and len(fields) > 1:
            words = read_start(f"/proc/{name}/cmdline", 1 << 22)
            yield int(name), int(fields[1]), words.replace("\0", " ")


def descendants(process: int) -> list[int]:
    pairs = [(child, parent) for child, parent, _ in others()]
    family = [process]
    for member in family:
        family += [child for child, parent in pairs if parent == member]
    return family[1:]
