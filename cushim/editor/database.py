"""Reading and writing compile_commands.json."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence

from cushim.argv.dialects import COMPILE, GNU_DIALECT, LINK, NVCC_DIALECT
from cushim.argv.names import Family, family_of
from cushim.argv.parse import parse
from cushim.base.context import Context
from cushim.base.files import save
from cushim.editor.entries import Entry, for_clang
from cushim.log import journal

NAME = "compile_commands.json"
MAX_BYTES = 512 << 20


def parsed(data: bytes) -> list[Entry]:
    """Raises ValueError, with the cause."""
    try:
        entries = json.loads(data.decode(json.detect_encoding(data), "surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON: {error}") from error
    if not isinstance(entries, list):
        raise ValueError("a compilation database is a list of entries, and this is none")
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict):
            raise ValueError(f"entry {number} is not an object")
        words = entry.get("arguments", [entry.get("command")])
        texts = {
            "directory": [entry.get("directory")],
            "file": [entry.get("file")],
            "command or arguments": words,
        }
        for key, values in texts.items():
            if not (
                isinstance(values, list)
                and values
                and all(isinstance(value, str) and "\0" not in value for value in values)
            ):
                raise ValueError(f"entry {number} has no valid {key}")
    return entries


def as_bytes(entries: Sequence[Entry]) -> bytes:
    return os.fsencode(json.dumps(entries, indent=2, ensure_ascii=False) + "\n")


def add_calls(ctx: Context, path: str, calls: Iterable[journal.Entry]) -> None:
    """A build compiles only what is out of date, so the entries of other files are kept."""
    earlier: list[Entry] = []
    if os.path.isfile(path) and os.path.getsize(path):
        with open(path, "rb") as file:
            earlier = parsed(file.read(MAX_BYTES))
    seen = [entry for call in calls if not call.probe for entry in _entries_of(call)]
    new = for_clang(ctx, seen, ctx.cwd, lambda _: None)
    latest = {_identity(entry): entry for entry in (*earlier, *new)}
    # An entry that names no output gives way to any newer one of its file.
    fresh = {_identity(entry)[0] for entry in new}
    present = [
        entry
        for (file, output), entry in latest.items()
        if os.path.exists(file) and (output or file not in fresh or entry in new)
    ]
    save(path, as_bytes(present), is_private=True)


def _identity(entry: Entry) -> tuple[str, str]:
    """A file that is compiled in several ways has an entry for each output."""
    file = os.path.normpath(os.path.join(entry["directory"], entry["file"]))
    return file, str(entry.get("output", ""))


def _entries_of(call: journal.Entry) -> Iterator[Entry]:
    family = family_of(os.path.basename(call.tool))
    if family == Family.CMAKE:
        return
    command = parse(NVCC_DIALECT if family == Family.NVCC else GNU_DIALECT, call.options, {})
    if command.mode not in (COMPILE, LINK):
        return
    output = {"output": command.value("-o")} if command.value("-o") else {}
    for source in command.sources:
        others = [arg for arg in command.args if arg.name or arg == source]
        yield {
            "directory": call.folder,
            "file": source.value,
            "arguments": [call.tool, *command.spelt(others)],
            **output,
        }
