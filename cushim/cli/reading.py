"""What `cushim log` and `cushim report` share: which logs they read, and the filters."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from plumbum import cli

from cushim.base.folders import own_folder
from cushim.cli.base import Reporting
from cushim.cli.output import Failure, warn
from cushim.log import read as records
from cushim.log.write import Record
from cushim.planner.plan import INSPECTION, SETTINGS, STEP
from cushim.rules import registry
from cushim.settings.values import known, split_items


class Reading(Reporting):
    since = cli.SwitchAttr("--since", str, argname="TIME", help="From 90m, 2d or 2026-01-31 on")
    until = cli.SwitchAttr("--until", str, argname="TIME", help="Up to this time")
    rule = cli.SwitchAttr("--rule", str, list=True, argname="RULE", help="Only this rule's calls")
    tool = cli.SwitchAttr("--tool", str, list=True, argname="NAME", help="Only this tool's calls")
    folder = cli.SwitchAttr("--folder", str, argname="DIR", help="Only calls made in or under it")
    of_run = cli.SwitchAttr("--run", str, argname="ID", help="Only this run's calls, or `last`")

    def records(self, places: Sequence[str]) -> Iterator[Record]:
        """From the named files and folders, or else from where the shims write."""
        default = self.settings.log or own_folder(self.ctx, "state")
        files = records.files_at(places or list(filter(os.path.exists, [default])))
        run = (self.of_run or "").strip().lower()
        if run == "last" and not (run := records.last_run(records.read(files, lambda _: None))):
            raise Failure("the log has no record of a `cushim run`")
        wanted = records.Filter(
            since=_stamp(self.since),
            until=_stamp(self.until),
            rules=rule_names(self.rule, "--rule"),
            tools=split_items(self.tool),
            folder=os.path.realpath(self.folder) if self.folder else "",
            run=run,
        )
        every = records.read(files, warn)
        return filter(wanted.admits, every) if any(wanted) else every


def _stamp(text: str | None) -> str:
    try:
        return records.stamp_of(text) if text else ""
    except ValueError as error:
        raise Failure(str(error)) from error


def rule_names(values: object, option: str) -> list[str]:
    typed = split_items(values)
    valid = [*registry.names(), SETTINGS, INSPECTION, STEP] if typed else []
    return [known(name, valid, f"{option}: unknown rule") for name in typed]
