"""The files that compilers made for a project, and marking those that are out of date.

When the toolkit or the GPU changes, such a file gets an old date, and the build tool does the rest.
One that it does not make again gets its date back. Nothing else of the project's is touched.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cushim.base.files import same_file, short_hash
from cushim.cuda.gpus import number
from cushim.environment.plan import BuildPlan
from cushim.log.journal import OLD_DATE
from cushim.run.attempt import Outcome
from cushim.settings import project_state

_MADE = "made"
_MAX_FILES = 20_000
_IN_UVS_CACHE = r"/(sdists|git)-v\d+/"  # It builds there, and what it installs is judged instead.


class Output(NamedTuple):
    path: str
    identity: str  # Its path, inode, size and date.
    toolkit: str
    gpus: Sequence[str]
    run_toolkit: str  # What its run had chosen.
    run_gpus: Sequence[str]  # What its run had asked for.
    narrowed: bool
    command: str = ""  # A hash of its run's command and folder.

    def misses_the_gpus(self, plan: BuildPlan) -> bool:
        settings = plan.settings
        lacking = {*map(number, settings.arch)} - {*map(number, self.gpus)}
        is_for_others = bool(self.gpus and lacking) and tuple(self.run_gpus) != settings.arch
        return is_for_others or (self.narrowed and not settings.narrow)

    def is_of_another_toolkit(self, plan: BuildPlan) -> bool:
        """One that the build chose for itself does not count."""
        if not plan.toolkit or not self.toolkit:
            return False
        return not any(
            same_file(root, plan.toolkit.root) for root in (self.toolkit, self.run_toolkit)
        )


def command_key(plan: BuildPlan) -> str:
    return short_hash(plan.ctx.cwd, *plan.command)


def recorded(plan: BuildPlan) -> list[Output]:
    """Those that are still as their compiler left them."""
    with contextlib.suppress(TypeError):
        stored = project_state.recall(plan.ctx, plan.project, _MADE).items()
        own = (Output(path, *rest) for path, rest in stored if not re.search(_IN_UVS_CACHE, path))
        return list(filter(_is_unchanged, own))
    return []


def outdated(plan: BuildPlan) -> list[Output]:
    """Without --fix, only what this very command made here is in question."""
    own = (
        output for output in recorded(plan) if plan.flags.fix or output.command == command_key(plan)
    )
    return [
        output
        for output in own
        if output.misses_the_gpus(plan)
        or output.is_of_another_toolkit(plan)
        or (plan.flags.fix and _cannot_run(plan, output))
    ]


def _cannot_run(plan: BuildPlan, output: Output) -> bool:
    """A run that could only warn of this file has left it, and the build tool takes it for done."""
    if output.command != command_key(plan) or {*plan.settings.arch} <= {*output.gpus}:
        return False
    from cushim.inspection.files import lacks_code

    return lacks_code(plan.ctx, output.path, plan.target)


def record(outcome: Outcome) -> None:
    plan = outcome.plan
    of_the_run = (plan.toolkit.root if plan.toolkit else "", plan.settings.arch)
    new = {
        path: Output(
            *(path, _identity(path), call.toolkit, call.gpus, *of_the_run),
            narrowed="narrow-gpus" in call.rules,
            command=command_key(plan),
        )
        for call in outcome.real_calls
        for path in call.outputs
        if outcome.has_written(path)  # A call that failed has left the file that was there before.
    }
    if new:
        earlier = [output for output in recorded(plan) if output.path not in new]
        kept = [*earlier, *new.values()][-_MAX_FILES:]
        record = {output.path: output[1:] for output in kept}
        project_state.keep(plan.ctx, plan.project, _MADE, record)


@contextlib.contextmanager
def marked(paths: Iterable[str]) -> Iterator[list[str]]:
    """These files are out of date within the `with`. The list then has those that stayed so."""
    dates: dict[str, int] = {}
    stayed: list[str] = []
    try:
        for path in dict.fromkeys(paths):
            with contextlib.suppress(OSError):
                status = os.stat(path)
                os.utime(path, ns=(status.st_atime_ns, OLD_DATE))
                dates[path] = status.st_mtime_ns
        yield stayed
    finally:
        stayed += _restored(dates)


def _restored(dates: Mapping[str, int]) -> Iterator[str]:
    for path, date in dates.items():
        with contextlib.suppress(OSError):
            if (status := os.stat(path)).st_mtime_ns == OLD_DATE:
                os.utime(path, ns=(status.st_atime_ns, date))
                yield path


def _identity(path: str) -> str:
    status = os.stat(path)
    return f"{path} {status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _is_unchanged(output: Output) -> bool:
    """A file whose run was killed while it was marked still has the old date."""
    with contextlib.suppress(OSError):
        now = _identity(output.path)
        return f"{output.identity} ".startswith(f"{now.removesuffix(f' {OLD_DATE}')} ")
    return False
