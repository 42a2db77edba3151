"""Trying a cure on the one call that failed, before the whole build is run with it.

A trial runs that call again through a shim, in the C locale, with its outputs thrown away and with
one thing changed.
"""

from __future__ import annotations

import filecmp
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cushim.argv.dialects import LINK
from cushim.base.folders import ScratchFolder
from cushim.call.call import Call
from cushim.call.link.trial import WRITING_VARIABLES, without_files
from cushim.cuda.error_patterns import plain
from cushim.environment import variables
from cushim.environment.plan import BuildPlan
from cushim.log import journal
from cushim.log.failed_calls import FailedCall
from cushim.overlay import view
from cushim.overlay.shims import pinned_shim
from cushim.settings.values import InvalidSetting
from cushim.toolkit.discover import toolkit_of

MAX_TRIALS = 12  # For one run of the build.
MAX_SECONDS = 900  # For those together.
_ERROR = r"(?m)^.*(?:\b(?:error|fatal)\b ?(?:#\S+)? *:|undefined reference|cannot find -l).*"
_NOT_FOR_A_TRIAL = (
    *(journal.JOURNAL, journal.WATCH, journal.STALE, journal.RUN, "CUSHIM_PARENTS", "CUSHIM_TRACE"),
    *("CUSHIM_VERBOSE", *WRITING_VARIABLES),
)


class TrialResult(NamedTuple):
    passed: bool
    output: str = ""

    def is_past(self, complaint: str) -> bool:
        """Is the first error of that complaint gone?"""
        return self.passed or not set(errors_in(complaint)[:1]) <= set(errors_in(self.output))


def errors_in(output: str) -> list[str]:
    """Without the folders and temporary names that differ between two runs."""
    lines = re.findall(_ERROR, output)
    return [re.sub(r"\S*/|tmpxft_\S+|\b\w+-[0-9a-f]{6}\b", "", line) for line in lines]


class Trials:
    """For the calls that failed in one run, which `before` had planned."""

    def __init__(self, before: BuildPlan) -> None:
        self._before, self._left = before, MAX_TRIALS
        self._deadline = time.monotonic() + MAX_SECONDS

    def reproduces(self, failed: FailedCall) -> bool:
        """It does not if its headers or objects have been deleted."""
        result = self.run(failed, self._before)
        return result is not None and not result.is_past(failed.complaint)

    def run(self, failed: FailedCall, plan: BuildPlan) -> TrialResult | None:
        """None once the trials are used up."""
        self._left -= 1
        if self._left < 0 or time.monotonic() > self._deadline:
            return None
        try:
            tool, moves = _moved(failed, self._before, plan)
            env = _environment(failed, self._before, plan)
        except InvalidSetting as error:
            return TrialResult(False, f"{failed.complaint}\n{error}")
        ctx, copy = plan.own, next(iter(failed.copies.values()), "/")
        with ScratchFolder(ctx) as scratch:
            cwd = failed.cwd if os.path.isdir(failed.cwd) else os.path.dirname(copy)
            for argv in _commands(failed, plan, moves, cwd, scratch):
                left = self._deadline - time.monotonic()
                command = [pinned_shim(ctx, tool), *argv]
                status, output = _run(command, {**env, "TMPDIR": scratch}, cwd, left)
                if status:
                    return TrialResult(False, output) if status > 0 else None
        return TrialResult(True)


def _moved(failed: FailedCall, before: BuildPlan, plan: BuildPlan) -> tuple[str, dict[str, str]]:
    """The tool to try, and for each folder of the old toolkit the one that takes its place."""
    old = toolkit_of(plan.ctx, failed.tool) if failed.name == "nvcc" else before.toolkit
    new = plan.toolkit
    if not new or new.is_same(before.toolkit) or new.is_same(old):
        return failed.tool, {}
    folders = [f"{before.shims.root}/cuda", before.shims.root]
    if old:
        folders += [view.path_of(old), *([] if old.shares_prefix else [old.root])]
    aliases = (
        line.partition("\t")[0] for line in failed.env.get("CUSHIM_ALIASES", "").splitlines()
    )
    moves = dict.fromkeys([*folders, *aliases], view.root_for_builds(new))
    return new.tool("nvcc") if failed.name == "nvcc" else failed.tool, moves


def _environment(failed: FailedCall, before: BuildPlan, plan: BuildPlan) -> dict[str, str]:
    changes = variables.difference(before.for_build, plan.for_build)
    ours = {"LC_ALL": "C", "CUSHIM_LOG": os.devnull}
    merged = {**failed.env, **changes, **dict.fromkeys(_NOT_FOR_A_TRIAL), **ours}
    return {name: value for name, value in merged.items() if value is not None}


def _commands(
    failed: FailedCall, plan: BuildPlan, moves: Mapping[str, str], cwd: str, scratch: str
) -> Iterator[list[str]]:
    def replaced(word: str) -> str:
        if word in failed.copies and not _is_as_it_was(
            os.path.join(cwd, word), failed.copies[word]
        ):
            return failed.copies[word]
        for old, new in moves.items():
            if (
                changed := re.sub(re.escape(old) + r"(?![\w.-])", new.replace("\\", "\\\\"), word)
            ) != word:
                return changed
        return word

    home = os.getcwd()
    os.chdir(cwd)  # Response files are named from there.
    try:
        call = Call(plan.ctx, failed.name, failed.tool, failed.argv, lambda: plan.settings)
        sources = call.command.sources
        # With -o, a compile takes only one source.
        left_out = [{*sources} - {source} for source in sources if call.command.mode != LINK]
        commands = [without_files(call, scratch, others) for others in left_out or [set()]]
    finally:
        os.chdir(home)
    return ([*map(replaced, words), "-o", f"{scratch}/trial"] for words in commands)


def _is_as_it_was(path: str, copy: str) -> bool:
    return os.path.isfile(path) and filecmp.cmp(path, copy, shallow=False)


def _run(argv: Sequence[str], env: Mapping[str, str], cwd: str, seconds: float) -> tuple[int, str]:
    """The status is negative if the time ran out."""
    with subprocess.Popen(
        argv,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            return -1, ""
        finally:
            if process.poll() is None:  # Also for Ctrl-C. The compiler has children of its own.
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, plain(output.decode(errors="replace"))
