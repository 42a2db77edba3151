"""The runs of one `cushim run --fix`, and what is remembered of them."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial

from cushim.base.actions import ON, Action, Install, Rebuild, Set, UseToolkit
from cushim.base.cure import Cure, problem
from cushim.diagnosis.fault import Diagnosis
from cushim.environment.plan import BuildPlan
from cushim.environment.torch import NO_ISOLATION, is_built_on_torch
from cushim.install.errors import InstallError
from cushim.run import python_packages
from cushim.run.attempt import Outcome, prepare
from cushim.run.build import Result, Round, Session, build
from cushim.run.fix import cures, provide
from cushim.run.fix.stdin import Stdin
from cushim.settings import project_state
from cushim.settings.project_state import Choices
from cushim.settings.values import InvalidSetting
from cushim.toolkit.layout import Toolkit, toolkit_at

MAX_RUNS = 12


def fix(session: Session, stored: BuildPlan) -> Result:
    stdin = Stdin()
    plan = stored.with_choices(_adapting(stored.choices))
    provided = _provide(session, plan)
    if sight := provide.sight_of_torch(plan):
        session.say(f"cushim: the project is built on PyTorch\n  fix: {sight.text}")
        provided.append(sight)
    if provided:
        plan = plan.with_choices(cures.with_action(plan.choices, provided[-1].action))
    rounds: list[Round] = []
    tried: list[Action] = []
    outcome = last = build(session, prepare(plan, session.run))
    kept = plan.choices
    while len(rounds) + 1 < MAX_RUNS and _is_worth_a_cure(outcome):
        from cushim.run.fix.choose import choose

        try:
            choice = choose(outcome, tried, partial(_fetch, session, outcome, tried))
            if not choice.cures:
                break
            _announce(session, outcome, choice.cures, choice.cause)
            plan = _applied(session, outcome, choice.cures)
        except (InstallError, InvalidSetting) as error:
            session.say(f"cushim: {error}")
            break
        tried += [cure.action for cure in choice.cures if cure.action]
        if not stdin.rewind():
            kept, last = plan.choices, _not_repeated(outcome, "it has read its standard input")
            break
        rounds.append(Round(outcome, choice.cures))
        session.say(f"\n--- cushim: run {len(rounds) + 1} ---")
        before, outcome = outcome, build(session, prepare(plan, session.run), rounds)
        if not outcome.status or outcome.was_stopped:
            kept, last = kept if outcome.was_stopped else plan.choices, outcome
        elif before.real_calls and not outcome.calls and not outcome.causes:
            kept, last = (
                plan.choices,
                _not_repeated(before, "its second run stopped before any compile"),
            )
            break
        elif choice.is_a_long_shot and not outcome.causes:
            break
        else:
            has_helped = choice.is_proved or _faults(outcome) != _faults(before)
            kept, last = plan.choices if has_helped else kept, outcome
    rounds.append(Round(outcome))
    kept = _as_needed(stored.choices, kept, rounds)
    if kept != stored.choices:
        with contextlib.suppress(OSError):
            project_state.keep(stored.ctx, stored.project, project_state.CHOSEN, kept._asdict())
    last = last._replace(causes=[_without_spent_cures(last, found, tried) for found in last.causes])
    return Result(rounds, last, provided, kept, kept != stored.choices)


def _without_spent_cures(last: Outcome, found: Diagnosis, tried: Sequence[Action]) -> Diagnosis:
    """The last lines do not send the user back to what this very command has tried."""
    if not any(isinstance(action, Rebuild) for action in tried):
        return found
    left = [
        cure
        for cure in found.cures
        if not isinstance(cure.action, Rebuild)
        and not (
            isinstance(cure.action, Set)
            and last.plan.settings.adapt
            and ("adapt", ON) in cure.action.settings
        )
    ]
    return (
        found
        if left == list(found.cures)
        else found._replace(cures=[*left, Cure("clean the build, and run it again")])
    )


def _adapting(choices: Choices) -> Choices:
    return choices._replace(settings={**choices.settings, "adapt": ON})


def _provide(session: Session, plan: BuildPlan) -> list[Cure]:
    cure = provide.needed_first(plan)
    if not cure or not isinstance(cure.action, Install):
        return []
    try:
        cures.install(plan, [cure.action], None, session.say)
    except InstallError as error:
        if plan.settings.cuda:
            raise InvalidSetting(str(error)) from error
        session.say(f"cushim: warning: the build runs with what is here: {error}")
        return []
    return [cure]


def _is_worth_a_cure(outcome: Outcome) -> bool:
    """A command that passed and made nothing is never run again."""
    has_passed = outcome.ended.status == 0
    if outcome.was_stopped or not (outcome.status or outcome.warnings):
        return False
    made = (path for call in outcome.real_calls for path in call.outputs)
    if not has_passed or any(map(outcome.has_written, made)):
        return True
    return bool(python_packages.installed_by(outcome))


def _fetch(session: Session, outcome: Outcome, tried: list[Action], action: Install) -> str:
    tried.append(action)
    return cures.install(outcome.plan, [action], None, session.say)


def _announce(session: Session, outcome: Outcome, chosen: Sequence[Cure], cause: str) -> None:
    faults = outcome.causes or outcome.warnings
    cured = [found.cause for found in faults if any(cure in found.cures for cure in chosen)]
    if outcome.transcript.ends_within_a_line:
        session.say("")
    shown = outcome.transcript.text()
    causes = cured or [cause or faults[0].cause]
    # A shim may have said it already, a few lines above.
    for line in [line for line in causes if f"cushim: {line}" not in shown] or ["the build failed"]:
        session.say(f"cushim: {line}")
    for cure in chosen:
        session.say(f"  fix: {cure.text}")


def _applied(session: Session, outcome: Outcome, chosen: Sequence[Cure]) -> BuildPlan:
    plan, actions = outcome.plan, [cure.action for cure in chosen]
    if installs := [action for action in actions if isinstance(action, Install)]:
        root = cures.install(plan, installs, _toolkit_that_ran(outcome), session.say)
        # The first toolkit of a machine is only a last resort, and nobody's choice.
        if root and plan.toolkit and plan.toolkit.tool("nvcc") and not plan.settings.cuda:
            actions.append(UseToolkit(root, is_safe=True))
    choices = plan.choices
    for action in actions:
        choices = cures.with_action(choices, action)
    return plan.with_choices(choices)


def _toolkit_that_ran(outcome: Outcome) -> Toolkit | None:
    roots = (call.toolkit for call in reversed(outcome.calls) if call.toolkit)
    root = next(roots, "")
    return toolkit_at(outcome.plan.own, root) if root else outcome.plan.toolkit


def _faults(outcome: Outcome) -> list[str]:
    return [found.line or found.name for found in outcome.causes]


def _not_repeated(outcome: Outcome, why: str) -> Outcome:
    from cushim.diagnosis.matching import observed

    cause = f"the command could not be run again, since {why}"
    said = problem(cause, "run it again from a clean state: the fix is in place")
    return outcome._replace(causes=[observed(outcome.ctx, "command-not-repeated", said)])


def _as_needed(stored: Choices, kept: Choices, rounds: Sequence[Round]) -> Choices:
    """`--fix` always adapts, but later runs do so only for a project that was seen to need it."""
    if not is_built_on_torch(rounds[0].outcome.plan.project):  # It was for one package by name.
        env = {name: to for name, to in kept.env.items() if (name, to) not in NO_ISOLATION}
        kept = kept._replace(env=env)
    if "adapt" in stored.settings or any(_was_adapted(outcome) for outcome, _ in rounds):
        return kept
    return kept._replace(settings={key: to for key, to in kept.settings.items() if key != "adapt"})


def _was_adapted(outcome: Outcome) -> bool:
    if not outcome.calls:
        return False
    from cushim.rules import registry
    from cushim.rules.rule import ADAPT

    adaptations = {rule.name for rule in registry.every_rule() if rule.when == ADAPT}
    return any(call.was_led or adaptations.intersection(call.rules) for call in outcome.calls)
