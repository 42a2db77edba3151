"""Reading logs back: many hosts' files as one stream, in the order of time."""

from __future__ import annotations

import heapq
import json
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone
from functools import partial
from operator import itemgetter
from typing import Callable, NamedTuple

from cushim.base.files import listing
from cushim.log.write import FORMAT, RECORD_START, RUN_NAME, Record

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
        if self.run and record.get("run") != self.run:
            return False
        if self.tools and record["name"] not in self.tools and record["tool"] not in self.tools:
            return False
        if self.folder and not f"{record['cwd']}/".startswith(f"{self.folder.rstrip('/')}/"):
            return False
        return not self.rules or any(
            remark["rule"] in self.rules for remark in (*record["changes"], *record["notes"])
        )


def last_run(records: Iterator[Record]) -> str:
    """The run that began last."""
    runs = (record.get("run") for record in records if record["name"] == RUN_NAME)
    return str(next(iter(deque(runs, 1)), ""))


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
        names = (name for name in listing(place) if re.search(r"\.jsonl(\.\d+)?$", name))
        files += [f"{place}/{name}" for name in names] if os.path.isdir(place) else [place]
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
