"""What the shims tell the `cushim run` above them: one line for each call that concerns a GPU.

The log cannot serve: it has only changed calls, and may be long, shared or /dev/null.
"""

from __future__ import annotations

import os

from cushim.base.actions import packed, unpacked
from cushim.base.context import Context
from cushim.base.cure import Cure, Problem
from cushim.base.fast_stdlib import Iterator, NamedTuple, Sequence, as_json, suppress

RUN, JOURNAL = "CUSHIM_RUN", "CUSHIM_JOURNAL"
STALE = "CUSHIM_STALE"  # Set while no link may take an object that is marked as out of date.
EVERY_COMPILE = "CUSHIM_JOURNAL_ALL"  # Host compiles too, each with all its words.
WATCH = "CUSHIM_WATCH"  # Each GPU call is run to its end, so that its outcome can be told.
OLD_DATE = 10**9  # One second into 1970, in nanoseconds. Ninja takes 0 for a missing file.


class Entry(NamedTuple):
    tool: str
    options: Sequence[str] = ()  # Its first few hundred words.
    toolkit: str = ""
    gpus: Sequence[str] = ()
    rules: Sequence[str] = ()  # Those that changed it.
    explanations: Sequence[tuple[str, Problem]] = ()  # Each with its rule.
    probe: bool = False
    folder: str = ""  # The working folder, or for cmake the build folder.
    uses_cuda: bool = False
    outputs: Sequence[str] = ()
    links: bool = False
    inputs: Sequence[str] = ()  # The objects and archives with device code that it links.
    failure: str = ""  # The folder in which the call is kept, if it was seen to fail.
    unfit: str = ""  # Why what it linked cannot run on the target, if that was seen.
    was_led: bool = False  # Did it reach its shim, or its toolkit, only through paths.c?


def append(ctx: Context, entry: Entry) -> None:
    said = [
        (rule, cause, [(cure.text, packed(cure.action)) for cure in cures])
        for rule, (cause, cures) in entry.explanations
    ]
    with suppress(OSError):  # The run may be over, and this a daemon's call.
        descriptor = os.open(ctx.get(JOURNAL), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(descriptor, (as_json({**entry._asdict(), "explanations": said}) + "\n").encode())
        os.close(descriptor)


def read(path: str) -> Iterator[Entry]:
    import json

    with suppress(OSError), open(path, "rb") as file:
        for line in file:
            with suppress(ValueError, TypeError, KeyError):
                fields = json.loads(line)
                said = [
                    (rule, Problem(cause, [Cure(text, unpacked(action)) for text, action in cures]))
                    for rule, cause, cures in fields["explanations"]
                ]
                yield Entry(**{**fields, "explanations": said})
