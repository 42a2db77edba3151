"""What the shims tell the `cushim run` above them: one line for each call that concerns a GPU.

The log cannot serve: it has only changed calls, and may be long, shared or /dev/null.
"""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.cure import Cure, Problem
from cushim.base.fast_stdlib import Iterator, NamedTuple, Sequence, as_json, suppress

RUN, JOURNAL = "CUSHIM_RUN", "CUSHIM_JOURNAL"
STALE = "CUSHIM_STALE"  # The identity of each object that no link may take, one to a line.
EVERY_COMPILE = "CUSHIM_JOURNAL_ALL"  # Host compiles too, each with all its words.


class Entry(NamedTuple):
    tool: str
    options: Sequence[str]  # Its first few hundred words.
    toolkit: str
    gpus: Sequence[str]
    rules: Sequence[str]  # Those that changed it.
    explanations: Sequence[tuple[str, Problem]]  # Each with its rule.
    probe: bool
    folder: str = ""  # The working folder.
    output: str = ""  # The file with GPU code that it makes, or cmake's build folder.
    links: bool = False

    @property
    def path(self) -> str:
        return self.output and os.path.normpath(os.path.join(self.folder, self.output))


def append(ctx: Context, entry: Entry) -> None:
    with suppress(OSError):  # The run may be over, and this a daemon's call.
        descriptor = os.open(ctx.get(JOURNAL), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(descriptor, (as_json(entry) + "\n").encode())
        os.close(descriptor)


def read(path: str) -> Iterator[Entry]:
    import json

    with suppress(OSError), open(path, "rb") as file:
        for line in file:
            with suppress(ValueError, TypeError):
                entry = Entry(*json.loads(line))
                said = [
                    (rule, Problem(cause, [Cure(*cure) for cure in cures]))
                    for rule, (cause, cures) in entry.explanations
                ]
                yield entry._replace(explanations=said)
