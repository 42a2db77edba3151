"""What `cushim log` and `cushim report` share: which logs they read, and the filters."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from cushim.base.context import Context
from cushim.base.folders import own_folder
from cushim.cli.command import JSON, Given
from cushim.cli.output import Failure, warn
from cushim.log import read
from cushim.log.crashes import CRASH
from cushim.log.write import Record
from cushim.planner.plan import INSPECTION, SETTINGS, STEP
from cushim.settings.flags import Option
from cushim.settings.load import load
from cushim.settings.rule_names import RETIRED, RULE_NAMES
from cushim.settings.values import known, split_items

FILTERS = {
    "since": Option("TIME", "From 90m, 2d or 2026-01-31 on"),
    "until": Option("TIME", "Up to this time"),
    "rule": Option("RULE", "Only this rule's calls", True),
    "tool": Option("NAME", "Only this tool's calls", True),
    "folder": Option("DIR", "Only calls made in or under it"),
    "run": Option("ID", "Only this run's calls, or `last`"),
    **JSON,
}


def log_files(ctx: Context, given: Given) -> list[str]:
    """The named files and folders, or else where the shims write."""
    default = load(ctx).log or own_folder(ctx, "state")
    return read.files_at(given.words or list(filter(os.path.exists, [default])))


def records(files: Sequence[str], given: Given, complain: read.Warn = warn) -> Iterator[Record]:
    run, since = (given.run or "").strip().lower(), _stamp(given.since)
    if run == "last":
        run, began = read.last_build(read.read(files, lambda _: None))
        if not run:
            raise Failure("the log has no record of a build")
        if run == read.NO_RUN:
            warn(f"the last calls were not made by `cushim run`, so these are all since {began}")
            since = max(since, began)
    wanted = read.Filter(
        since=since,
        until=_stamp(given.until),
        rules=rule_names(given.rule, "--rule"),
        tools=split_items(given.tool or []),
        folder=os.path.realpath(given.folder) if given.folder else "",
        run=run,
    )
    every = read.read(files, complain)
    return filter(wanted.admits, every) if any(wanted) else every


def _stamp(text: str | None) -> str:
    try:
        return read.stamp_of(text) if text else ""
    except ValueError as error:
        raise Failure(str(error)) from error


def rule_names(values: Sequence[str] | None, option: str) -> list[str]:
    valid = [*RULE_NAMES, *RETIRED, SETTINGS, INSPECTION, STEP, CRASH]
    return [known(name, valid, f"{option}: unknown rule") for name in split_items(values or [])]
