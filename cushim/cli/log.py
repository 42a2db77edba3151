"""`cushim log`."""

from __future__ import annotations

import io
import json
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from cushim.base.context import Context
from cushim.base.text import counted, pasteable
from cushim.cli.command import Given, Misuse, Subcommand
from cushim.cli.output import GREEN, RED, heading, marked, say_marked, warn
from cushim.cli.reading import FILTERS, log_files, records
from cushim.log.write import RUN_NAME, Record
from cushim.settings.flags import Option

_HELP = """
Show what the shims changed and explained, oldest first.

Calls of one run that got the same change are shown together.

Examples:
    cushim log --run last
    cushim log --since 2d --rule device-link --full
"""
_OPTIONS = {
    "last": Option("N", "Only the last N calls", aliases=("-n",)),
    "full": Option("", "Each call whole, before and after, with its steps and variables"),
    **FILTERS,
}
_WIDTH, _FEW_WORDS, _FEW_CALLS = 120, 8, 3
_SOURCES = (".cu", ".c", ".cc", ".cpp", ".cxx", ".f90", ".F90", ".cuf", ".ll", ".ptx")


def main(ctx: Context, given: Given) -> int:
    found: Iterable[Record] = records(log_files(ctx, given), given)
    if not (given.json or given.full):
        found = (record for record in found if record["name"] != RUN_NAME or record["notes"])
    if given.last is not None:
        if not given.last.isdecimal() or not 0 < int(given.last) <= 10**6:
            raise Misuse(f"--last takes a number from 1 to a million, not {given.last!r}")
        found = deque(found, int(given.last))
    if isinstance(sys.stdout, io.TextIOWrapper):  # CI often sets PYTHONUNBUFFERED.
        sys.stdout.reconfigure(write_through=False, line_buffering=sys.stdout.isatty())
    if given.json:
        sys.stdout.writelines(json.dumps(record) + "\n" for record in found)
    elif not (_show_each(found) if given.full else _show_groups(ctx, found)):
        warn("no record matches: nothing needed a change, or no shim was called")
    return 0


def _show_groups(ctx: Context, found: Iterable[Record]) -> int:
    groups: dict[object, tuple[Record, list[Sequence[str]]]] = {}
    for record in found:
        build = record.get("run") or (record["time"][:13], record["cwd"])
        key = (str(build), record["name"], bool(record.get("probe")), *remarks(record, False))
        _, commands = groups.setdefault(key, (record, []))
        commands.append(record["argv_before"] if len(commands) < _FEW_CALLS else ())
    for first, commands in groups.values():
        lines = [f"  {first['name']} {_subject(argv)}" for argv in commands[:_FEW_CALLS]]
        if more := commands[_FEW_CALLS:]:
            lines.append(f"  and {counted(len(more), 'more call')}")
        heading(_shortened(ctx, _title(first)))
        said = (_shortened(ctx, line) for line in (*lines, *remarks(first, False)))
        say_marked(*map(_coloured, said), "")
    return len(groups)


def _show_each(found: Iterable[Record]) -> int:
    count = 0
    for record in found:
        count += 1
        heading(_title(record))
        if record["name"] == RUN_NAME:
            command = pasteable([record["tool"], *record["argv_before"]])
            lines = [marked(f"  run {record.get('run')}: {command}")]
        else:
            before, after = record["argv_before"], record["argv_after"]
            old = _with_marks(before, after, "[-{}-]", RED)
            new = _with_marks(after, before, "{{+{}+}}", GREEN)
            lines = [
                f"  before  {marked(pasteable([record['name']]))} {old}",
                f"  after   {marked(pasteable([record['tool_after']]))} {new}",
            ]
        say_marked(*lines, *map(_coloured, remarks(record)), "")
    return count


def _title(record: Record) -> str:
    parts = [record["time"], record["host"], record["cwd"]]
    if record.get("probe"):
        parts.append("(probe)")
    if record.get("dry_run"):
        parts.append("(dry run)")
    return "  ".join(parts)


def _with_marks(words: Sequence[str], others: Sequence[str], form: str, colour: str) -> str:
    """Each word that the other command lacks is marked, as `git diff --word-diff` does."""
    kept = set(others)
    return " ".join(
        marked(pasteable([word]))
        if word in kept
        else marked(form.format(pasteable([word])), colour)
        for word in words
    )


def _coloured(line: str) -> str:
    return marked(line, {"    + ": GREEN, "    - ": RED}.get(line[:6], ""))


def _shortened(ctx: Context, line: str) -> str:
    home = ctx.home.rstrip("/")
    return line.replace(f"{home}/", "~/") if home else line


def _subject(argv: Sequence[str]) -> str:
    """What the call reads and makes, which is enough to find it in the build."""
    if len(argv) <= _FEW_WORDS:
        text = pasteable(argv)
        return text if len(text) <= _WIDTH else f"{text[:_WIDTH]} ..."
    sources = [word for word in argv if word.endswith(_SOURCES) and word[0] != "-"][:3]
    output = argv[argv.index("-o") :][:2] if "-o" in argv else ()
    return f"... {pasteable([*sources, *output])}"


def remarks(record: Record, full: bool = True) -> Iterator[str]:
    for change in record["changes"]:
        yield f"  {change['rule']}: {change['reason']}"
        if change["removed"]:
            yield f"    - {pasteable(change['removed'])}"
        if change["added"]:
            yield f"    + {pasteable(change['added'])}"
    for name, value in record["env"].items():
        if full:
            yield f"  variable: {name}={value}"
        elif record["name"] != RUN_NAME and not name.startswith("CUSHIM_"):
            first, has_more, _ = value.partition(":")
            yield f"  variable: {name}={first}:..." if has_more else f"  variable: {name}={value}"
    if full:
        for step in record["steps"]:
            yield f"  step: {step['title']}"
            if step.get("command"):
                yield f"    $ {pasteable(list(map(str, step['command'])))}"
    for note in record["notes"]:
        yield f"  {note['kind']} ({note['rule']}): {note['text']}"
        if full:
            yield from (f"    {line}" for line in str(note.get("traceback", "")).splitlines())


COMMAND = Subcommand(main, _HELP, _OPTIONS, "[LOG...]")
