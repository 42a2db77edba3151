"""Reading logs back: many hosts' files as one stream, in the order of time."""

from __future__ import annotations

import heapq
import json
import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone
from functools import partial
from operator import itemgetter
from typing import Callable, NamedTuple

from cushim.log.write import FORMAT, RECORD_START, RUN_NAME, Record

NO_RUN = "none"  # For calls that came through PATH or CXX, and not through `cushim run`.
MAX_LINE = 16 << 20
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_TEXTS = itemgetter("time", "host", "cwd", "name", "tool", "tool_after")
_DECODER = json.JSONDecoder()
_TITLE = itemgetter("title")
Warn = Callable[[str], None]


class Filter(NamedTuple):
    since: str = ""
    until: str = ""
    rules: Sequence[str] = ()
    tools: Sequence[str] = ()
    folder: str = ""
    run: str = ""

    def admits(self, record: Record) -> bool:
        if record["time"] < self.since or (self.until and record["time"] > self.until):
            return False
        if self.run and record.get("run", NO_RUN) != self.run:
            return False
        if self.tools and record["name"] not in self.tools and record["tool"] not in self.tools:
            return False
        if self.folder and not f"{record['cwd']}/".startswith(f"{self.folder.rstrip('/')}/"):
            return False
        return not self.rules or any(
            remark["rule"] in self.rules for remark in (*record["changes"], *record["notes"])
        )


def last_build(records: Iterator[Record]) -> tuple[str, str]:
    """The run that began last, or NO_RUN if other calls came after it, and when that began."""
    last, began, run = "", "", ""
    for record in records:
        if record["name"] == RUN_NAME and record.get("run"):
            last, began, run = record["run"], record["time"], record["run"]
        elif not record.get("run") and last != NO_RUN:
            last, began = NO_RUN, record["time"]
        elif record.get("run") == run:  # It was still going.
            last = run
    return str(last), began


def stamp_of(text: str) -> str:
    """The log's form of `90m`, `2d`, `2026-01-31` or `2026-01-31 14:00`, which is local time."""
    try:
        if match := re.fullmatch(r"(\d+) ?([smhdw])", text.strip().lower()):
            moment = datetime.now(timezone.utc) - timedelta(**{_UNITS[match[2]]: int(match[1])})
        else:
            moment = datetime.fromisoformat(text.strip().upper().replace("Z", "+00:00"))
        return moment.astimezone(timezone.utc).isoformat(timespec="milliseconds")[:-6] + "Z"
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{text!r} is no time: write it like 90m, 2d or 2026-01-31") from error


def files_at(places: Sequence[str]) -> list[str]:
    """The places that are files, and the logs in those that are folders."""
    files = []
    for place in places:
        if os.path.isdir(place):
            names = filter(re.compile(r"\.jsonl(\.\d+)?$").search, sorted(os.listdir(place)))
            files += [f"{place}/{name}" for name in names]
        else:
            files.append(place)
    return files


def read(files: Sequence[str], warn: Warn) -> Iterator[Record]:
    if len(files) > 200:  # A cluster has more hosts than a process may have open files.
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return iter(heapq.merge(*(_records(file, warn) for file in files), key=itemgetter("time")))


def _records(path: str, warn: Warn) -> Iterator[Record]:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
            record = _parsed(line)
            if record is None and line.strip():
                warn(f"{path}, line {number}: skipped a torn or foreign record")
                # The next writer appended straight after a torn line.
                record = _parsed(line[line.rfind(RECORD_START) :])
            if record and record["version"] > FORMAT:
                warn(f"{path}, line {number}: skipped a record of a later cushim")
            elif record:
                yield record


def _parsed(line: str) -> Record | None:
    try:
        record: Record = _DECODER.decode(line)
        if record["version"] <= FORMAT:
            # Joining fails on anything that is not text, and later code can rely on that.
            texts = [*_TEXTS(record), *record["argv_before"], *record["argv_after"]]
            for change in record["changes"]:
                texts += [change["rule"], change["reason"], *change["added"], *change["removed"]]
            for note in record["notes"]:
                texts += [note["rule"], note["kind"], note["text"]]
            "".join([*texts, *record["env"].values(), *map(_TITLE, record["steps"])])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return record
