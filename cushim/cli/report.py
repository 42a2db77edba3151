from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from plumbum import cli

from cushim.cli.output import heading, say, say_json, table, warn
from cushim.cli.reading import Reading, rule_names
from cushim.log.write import RUN_NAME
from cushim.rules import registry

_NO_RECORDS = (
    "No records: either nothing needed changing, or no shim was called.",
    "To tell which, build with `cushim run --trace` or CUSHIM_TRACE=1, which log every call.",
    "If there is still no record, no shim was called.",
)
_KEYS = ("kind", "probe", "tool", "rule", "count", "fix")  # Released, in JSON.
_TITLES = {
    ("change", False): "Changes",
    ("change", True): "Changes to build-system probes",
    ("explanation", False): "Failures that were explained",
    ("refusal", False): "Calls that an invalid setting stopped",
    ("note", False): "Doubts",
}


class Row(NamedTuple):
    kind: str
    probe: bool
    tool: str
    rule: str


class Report(Reading):
    """Count the changes in the log, and give the lasting fix for each.

    With --check, the exit status is 1 if a rule that is not allowed made a change.

    Examples:
        cushim report --run last
        cushim report --check --allow cuda-runtime,device-link
    """

    ARGUMENTS = "[LOG...]"
    check = cli.Flag("--check", help="Exit 1 if there is a change that is not allowed")
    allow = cli.SwitchAttr("--allow", str, list=True, argname="RULE", help="Allow these rules")

    def main(self, *logs: str) -> int:
        allowed, only = rule_names(self.allow, "--allow"), rule_names(self.rule, "--rule")
        counts: Counter[Row] = Counter()
        calls = changed = 0
        made: dict[Row, dict[str, None]] = {}  # Where a change has a fix of its own.
        for record in self.records(logs):
            calls += record["name"] != RUN_NAME
            changed += bool(record["changes"])
            found = {("change", change["rule"]) for change in record["changes"]}
            found |= {(note["kind"], note["rule"]) for note in record["notes"]}
            is_probe = bool(record.get("probe"))
            for kind, rule in found:
                if rule in only or not only:
                    counts[Row(kind, is_probe, record["name"], rule)] += 1
            for change in record["changes"]:
                if fix := change.get("fix"):
                    made.setdefault(Row("change", is_probe, record["name"], change["rule"]), {})[
                        str(fix)
                    ] = None
        fixes = {rule.name: rule.lasting_fix for rule in registry.every_rule()}
        rows = [
            (row, count, "; ".join(made.get(row, ())) or fixes.get(row.rule, ""))
            for row, count in counts.most_common()
        ]
        forbidden = sorted({row.rule for row in counts if row.kind == "change"} - set(allowed))
        if self.as_json:
            listed = [dict(zip(_KEYS, (*row, count, fix))) for row, count, fix in rows]
            say_json({"calls": calls, "changed": changed, "rows": listed, "not_allowed": forbidden})
        else:
            _show(rows, calls, changed)
        if self.check and forbidden:
            warn(f"changes outside the allowed list: {', '.join(forbidden)}")
        return int(bool(self.check and forbidden))


def _show(rows: list[tuple[Row, int, str]], calls: int, changed: int) -> None:
    for section, title in _TITLES.items():
        cells = [(str(n), row.tool, row.rule, fix) for row, n, fix in rows if row[:2] == section]
        if cells:
            heading(title)
            say(*table([("calls", "tool", "rule", "lasting fix"), *cells], "  "), "")
    if not calls:
        say(*_NO_RECORDS)
    else:
        outcome = f"{changed} changed" if rows else "and nothing needed changing"
        say(f"{calls} {'call' if calls == 1 else 'calls'} logged, {outcome}.")
