"""`cushim report`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.text import counted
from cushim.cli.command import Given, Subcommand
from cushim.cli.output import Failure, heading, say, say_json, table, warn
from cushim.cli.reading import FILTERS, log_files, records, rule_names
from cushim.log import fixes
from cushim.log.write import RUN_NAME, Record
from cushim.rules import registry
from cushim.settings.flags import Option

_HELP = """
Count the changes in the log, and give the lasting fix for each.

With --check, the exit status is 1 if a rule that is not allowed made a change. It is 2 if the log
is absent or damaged, or has no record of the build, since that proves nothing.

Examples:
    cushim report --run last
    cushim report --check --allow cuda-runtime,device-link
"""
_OPTIONS = {
    "check": Option("", "Exit 1 if there is a change that is not allowed"),
    "allow": Option("RULE", "Allow these rules", True),
    **FILTERS,
}
_NO_RECORDS = (
    "No records: either nothing needed changing, or no shim was called.",
    "To tell which, build with `cushim run --trace` or CUSHIM_TRACE=1, which log every call.",
    "If there is still no record, no shim was called.",
)
_KEYS = ("kind", "probe", "tool", "rule", "count", "fix")  # Released, in JSON.
_CHANGE = "change"
_TITLES = {
    (_CHANGE, False): "Changes",
    (_CHANGE, True): "Changes to build-system probes",
    ("explanation", False): "Failures that were explained",
    ("refusal", False): "Calls that an invalid setting stopped",
    ("note", False): "Notes",
}


class Row(NamedTuple):
    kind: str
    probe: bool
    tool: str
    rule: str


class Tally(NamedTuple):
    rows: list[tuple[Row, int, str]]  # Each with its count and its lasting fix.
    to_paste: dict[str, list[str]]
    records: int
    calls: int
    changed: int


def main(ctx: Context, given: Given) -> int:
    allowed, only = rule_names(given.allow, "--allow"), rule_names(given.rule, "--rule")
    damage: list[str] = []
    tally = _tally(records(log_files(ctx, given), given, damage.append), only)
    for line in damage:
        warn(line)
    forbidden = sorted({row.rule for row, _, _ in tally.rows if row.kind == _CHANGE} - {*allowed})
    if given.json:
        listed = [dict(zip(_KEYS, (*row, count, fix))) for row, count, fix in tally.rows]
        counts = {"calls": tally.calls, "changed": tally.changed}
        say_json({**counts, "rows": listed, "not_allowed": forbidden, "paste": tally.to_paste})
    else:
        _show(tally)
    if not given.check:
        return 0
    if forbidden:
        warn(f"changes outside the allowed list: {', '.join(forbidden)}")
        return 1
    if damage:
        raise Failure("part of the log cannot be read, so --check cannot pass")
    given.rule = given.tool = None  # A build was logged even if none of its calls is of these.
    if not tally.records and not any(records(log_files(ctx, given), given)):
        raise Failure("--check found no record of a build: use `cushim run`, or CUSHIM_TRACE=1")
    return 0


def _tally(found: Iterable[Record], only: Sequence[str]) -> Tally:
    counts: Counter[Row] = Counter()
    own_fixes: dict[Row, dict[str, None]] = {}
    to_paste: dict[fixes.Fix | None, None] = {}
    total = calls = changed = 0
    for record in found:
        total += 1
        calls += record["name"] != RUN_NAME
        changed += bool(record["changes"])
        remarks = [(_CHANGE, change) for change in record["changes"]]
        remarks += [(note["kind"], note) for note in record["notes"]]
        rows = set()
        for kind, remark in remarks:
            if only and remark["rule"] not in only:
                continue
            rows.add(row := Row(kind, bool(record.get("probe")), record["name"], remark["rule"]))
            if kind == _CHANGE:
                to_paste[fixes.fix_for(record, remark)] = None
            if remark.get("fix"):
                own_fixes.setdefault(row, {})[str(remark["fix"])] = None
        counts.update(sorted(rows))
    usual = {rule.name: rule.lasting_fix for rule in registry.every_rule()}
    listed = [
        (row, count, "; ".join(own_fixes.get(row, ())) or usual.get(row.rule, ""))
        for row, count in counts.most_common()
    ]
    return Tally(listed, fixes.lines_of(filter(None, to_paste)), total, calls, changed)


def _show(tally: Tally) -> None:
    for section, title in _TITLES.items():
        rows = [(row, count, fix) for row, count, fix in tally.rows if row[:2] == section]
        if cells := [(str(count), row.tool, row.rule, fix) for row, count, fix in rows]:
            heading(title, *table([("calls", "tool", "rule", "lasting fix"), *cells], "  "), "")
    for file, lines in tally.to_paste.items():
        heading(f"To paste at the end of your {file}", *(f"  {line}" for line in lines), "")
    if not tally.calls:
        say(*_NO_RECORDS)
    else:
        outcome = f"{tally.changed} changed" if tally.rows else "and nothing needed changing"
        say(f"{counted(tally.calls, 'call')} logged, {outcome}.")


COMMAND = Subcommand(main, _HELP, _OPTIONS, "[LOG...]")
