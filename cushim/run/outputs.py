"""The files with GPU code that runs in this folder have made, with their toolkits and GPUs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.cure import REBUILD, Cure, Problem, problem
from cushim.base.files import identity, same_file
from cushim.cuda.gpus import in_order, number
from cushim.log.journal import Entry
from cushim.settings import project_state
from cushim.settings.load import Settings

_MAX_FILES = 20000


class Made(NamedTuple):
    path: str
    identity: str
    toolkit: str
    gpus: Sequence[str]
    run_toolkit: str  # What its run had chosen, and likewise:
    run_gpus: Sequence[str]
    narrowed: bool


def unchanged(ctx: Context) -> list[Made]:
    with contextlib.suppress(TypeError):
        stored = [Made(path, *rest) for path, rest in project_state.recall(ctx, "made").items()]
        return [one for one in stored if identity(one.path) == one.identity]
    return []


def record(
    ctx: Context, settings: Settings, toolkit: str, calls: Iterable[Entry], since: int
) -> list[Made]:
    """Add what this run made, and give what it left as it was."""
    earlier = unchanged(ctx)
    files = {one.path: one for one in earlier}
    for call in calls:
        # A call that failed has left the file that was there before.
        if call.toolkit and not call.probe and _changed_at(call.path) >= since:
            narrowed = "narrow-gpus" in call.rules
            facts = (call.toolkit, call.gpus, toolkit, settings.arch, narrowed)
            files[call.path] = Made(call.path, identity(call.path), *facts)
    if list(files.values()) != earlier:
        kept = list(files.values())[-_MAX_FILES:]
        project_state.keep(ctx, "made", {one.path: one[1:] for one in kept})
    return [one for one in earlier if files[one.path] is one]


def outdated(files: Sequence[Made], settings: Settings, toolkit: str) -> Iterator[Problem]:
    """Why files that the build tool takes to be up to date are not what this run asks for."""

    def said(these: Sequence[Made], what: str) -> Problem:
        names = os.path.relpath(these[0].path) + f" and {len(these) - 1} more" * (len(these) > 1)
        again = Cure("let cushim have it built again", REBUILD)
        return problem(
            f"an earlier run built {names} {what}, and the build kept that",
            again,
            "clean the build",
        )

    asked = {*map(number, settings.arch)}
    others = [one for one in files if one.gpus and list(one.run_gpus) != list(settings.arch)]
    if these := [one for one in others if asked - {*map(number, one.gpus)}]:
        built = ", ".join(in_order(gpu for one in these for gpu in one.gpus))
        yield said(these, f"for {built}, not for {', '.join(settings.arch)}")
    elif these := [one for one in files if one.narrowed and not settings.narrow]:
        yield said(these, f"under --narrow, only for {', '.join(these[0].gpus)}")
    moved = (one for one in files if toolkit and not same_file(one.run_toolkit, toolkit))
    if these := [one for one in moved if not same_file(one.toolkit, toolkit)]:
        yield said(these, f"with the toolkit at {these[0].toolkit}, not with {toolkit}")


def _changed_at(path: str) -> int:
    return os.stat(path).st_ctime_ns if os.path.isfile(path) else -1
