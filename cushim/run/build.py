"""One whole run of the user's command: what is out of date, the run itself, and its verdict."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cushim.base.actions import Rebuild
from cushim.base.cure import Cure
from cushim.environment.plan import BuildPlan
from cushim.environment.toolkit_variables import is_for_python
from cushim.log import journal
from cushim.log.crashes import survived
from cushim.project.cmake_trees import trees_of
from cushim.run import outputs
from cushim.run.attempt import Outcome, Prepared, attempt, prepare
from cushim.settings.load import Level
from cushim.settings.project_state import Choices


class Session(NamedTuple):
    """What lasts for all runs of one `cushim run`."""

    run: str  # The id in the log.
    scratch: str
    say: Callable[[str], None]


class Round(NamedTuple):
    outcome: Outcome
    applied: Sequence[Cure] = ()  # After it.


class Result(NamedTuple):
    rounds: Sequence[Round]
    last: Outcome  # The one to report. It is an earlier one if the last run showed nothing new.
    provided: Sequence[Cure] = ()  # Before the first run.
    kept: Choices = Choices()
    has_new_choices: bool = False

    @property
    def calls(self) -> list[journal.Entry]:
        return [call for outcome, _ in self.rounds for call in outcome.calls]


def build(
    session: Session,
    prepared: Prepared,
    earlier: Sequence[Round] = (),
) -> Outcome:
    """`earlier` has the runs that `--fix` has made so far."""
    plan, log = prepared.plan, prepared.plan.settings.log
    calls = [call for outcome, _ in earlier for call in outcome.calls]
    rebuilds = _rebuilds_due(earlier)
    rebuilt = [path for action in rebuilds for path in action.files]
    outdated: list[outputs.Output] = []
    found: list[str] = []
    with survived(prepared.ctx, log, "looking for files that are out of date") as crashes:
        outdated = [] if plan.settings.dry_run else outputs.outdated(plan)
        if plan.flags.fix and not plan.settings.dry_run:
            from cushim.run import leftovers

            found = leftovers.outdated(plan, _before_the_move(plan, earlier))
        if outdated or plan.flags.fix or _builds_for_a_typed_gpu(plan):
            folders = [*(call.folder for call in calls), *(output.path for output in outdated)]
            _reconfigure(session, plan, list(dict.fromkeys(folders)), is_asked=bool(rebuilds))
    more = {journal.WATCH: "1"} if plan.flags.fix else {}
    if plan.flags.fix and any(output.is_of_another_toolkit(plan) for output in outdated):
        more[journal.STALE] = "1"
    files = [path for path in rebuilt if not path.endswith(".dist-info")]
    with contextlib.ExitStack() as stack:
        if packages := [path for path in rebuilt if path not in files]:
            from cushim.run import python_packages

            more |= python_packages.variables_to_build_again(plan.command)
            stack.enter_context(python_packages.set_aside(packages))
        stayed = stack.enter_context(
            outputs.marked([*(old.path for old in outdated), *files, *found])
        )
        outcome = attempt(prepared, session.scratch, more)
    try:
        outputs.record(outcome)
    except OSError as error:
        session.say(f"cushim: warning: cannot note which files were built: {error.strerror}")
    kept = [output for output in outdated if output.path in stayed]
    is_shown = plan.flags.summary or plan.flags.report or plan.flags.fix or os.isatty(2)
    may_be_cached = plan.settings.arch and is_for_python(plan.ctx, plan.command)
    has_news = (
        may_be_cached or outcome.status or outcome.calls or outcome.driver_lines or kept or is_shown
    )
    with survived(prepared.ctx, log, "judging the build") as later_crashes:
        if has_news and not outcome.was_stopped:
            from cushim.run.verify import judged

            linked = {path for call in calls if call.links for path in call.outputs}
            unmade = [path for path in found if path in stayed]
            outcome = judged(outcome, kept, [path for path in files if path in linked], unmade)
    return outcome._replace(crashes=[*crashes, *outcome.crashes, *later_crashes])


def _builds_for_a_typed_gpu(plan: BuildPlan) -> bool:
    is_typed = bool(plan.flags.arch) and not plan.settings.dry_run
    return is_typed and bool(re.search(r"\b(cmake|g?make|ninja)\b", " ".join(plan.command)))


def _rebuilds_due(earlier: Sequence[Round]) -> list[Rebuild]:
    """One that was asked for stays due until the command has got to its end."""
    due: list[Rebuild] = []
    for outcome, applied in earlier:
        due = due if outcome.ended.status else []
        due += [cure.action for cure in applied if isinstance(cure.action, Rebuild)]
    return due


def _before_the_move(plan: BuildPlan, earlier: Sequence[Round]) -> Outcome | None:
    """The first run, if this one has another toolkit than the last had."""
    last = earlier[-1].outcome.plan.toolkit if earlier else None
    return earlier[0].outcome if last and not last.is_same(plan.toolkit) else None


def _reconfigure(session: Session, plan: BuildPlan, used: Sequence[str], is_asked: bool) -> None:
    from cushim.run import reconfigure

    is_chosen_by_fix = plan.flags.fix and plan.settings.level("cuda", "cuda_path") == Level.FIX
    for tree in trees_of(plan.ctx.cwd, plan.command, used):
        if command := reconfigure.command_for(plan, tree, is_asked or is_chosen_by_fix):
            name = os.path.relpath(tree)
            session.say(
                f"cushim: configuring {name} again for this toolkit and GPU, with its options"
            )
            if attempt(prepare(plan, session.run, command), session.scratch).was_stopped:
                raise KeyboardInterrupt
