"""What `cushim run` says when the build has ended, to people and as JSON."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cushim.base.cure import Cure, as_data, labelled
from cushim.base.text import counted
from cushim.cuda.gpus import in_order
from cushim.log.journal import RUN, Entry
from cushim.run.attempt import Outcome
from cushim.toolkit import abilities
from cushim.toolkit.layout import toolkit_at

if TYPE_CHECKING:
    from cushim.diagnosis.fault import Diagnosis

REPORT_FORMAT = 1
_MAX_CAUSES = 3
Rounds = Sequence[tuple[Outcome, Sequence[Cure]]]  # Each run, with the cures applied after it.


def summary(outcome: Outcome, calls: Sequence[Entry]) -> Iterator[str]:
    """`calls` are those of every run."""
    ctx, plan = outcome.ctx, outcome.plan
    if changed := sum(bool(call.rules) for call in calls):
        yield f"cushim: changed {counted(changed, 'call')}; see `cushim log --run {ctx.get(RUN)}`"
        counts = _rules(calls).most_common()
        yield "  rules    " + ", ".join(f"{rule} ({times})" for rule, times in counts)
    else:
        yield "cushim: changed nothing"
    for toolkit in filter(None, (toolkit_at(ctx, root) for root in _toolkits(outcome))):
        yield f"  toolkit  {abilities.label(toolkit)}"
    if gpus := _gpus(outcome):
        yield f"  GPUs     {', '.join(gpus)}"
    if not plan.flags.fix and (chosen := [*plan.choices.settings, *plan.choices.env]):
        yield f"  --fix    chose {', '.join(chosen)} for this project; see `cushim config`"
    # A test program's output goes only to config.log or its like.
    probes = (call for call in outcome.calls if call.probe and call.options)
    hidden = dict.fromkeys(said.sentence for call in probes for _, said in call.explanations)
    yield from (f"  in a configure test: {text}" for text in list(hidden)[:_MAX_CAUSES])
    yield from told(outcome.doubts)


def told(diagnoses: Sequence[Diagnosis], prefix: str = "") -> Iterator[str]:
    for found in diagnoses[:_MAX_CAUSES]:
        yield f"cushim: {prefix}{found.cause}"
        yield from (f"  {label:>4}: {sentence}" for label, sentence in labelled(found.cures))
        if found.line and not found.line.startswith("cushim: "):
            yield f"  seen: {found.line}"


def crashed(crashes: Sequence[str]) -> Iterator[str]:
    if crashes:
        times = f" ({len(crashes)} times)" if crashes[1:] else ""
        yield f"cushim: warning: {crashes[0]}{times}"
        yield "  `cushim log --run last --full` has the details, and CUSHIM_DEBUG=1 prints them"


def report(last: Outcome, rounds: Rounds, provided: Sequence[Cure]) -> object:
    """These keys are released."""
    each = [{**_round(outcome), "applied": [*map(as_data, cures)]} for outcome, cures in rounds]
    applied = [*provided, *(cure for _, cures in rounds for cure in cures)]
    return {
        "version": REPORT_FORMAT,
        "command": list(last.plan.command),
        **_round(last),
        "cures": [*map(as_data, applied)],
        "rounds": each,
    }


def _round(outcome: Outcome) -> dict[str, object]:
    return {
        "run": outcome.ctx.get(RUN),
        "status": os.waitstatus_to_exitcode(outcome.status),
        "changes": dict(_rules(outcome.calls)),
        "toolkits": _toolkits(outcome),
        "gpus": _gpus(outcome),
        "causes": [found.as_data() for found in outcome.causes],
        "warnings": [found.as_data() for found in (*outcome.warnings, *outcome.doubts)],
    }


def _rules(calls: Sequence[Entry]) -> Counter[str]:
    return Counter(rule for call in calls for rule in call.rules)


def _toolkits(outcome: Outcome) -> list[str]:
    return list(dict.fromkeys(call.toolkit for call in outcome.real_calls if call.toolkit))


def _gpus(outcome: Outcome) -> tuple[str, ...]:
    return in_order(gpu for call in outcome.real_calls for gpu in call.gpus)
