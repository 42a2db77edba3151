"""What `cushim run` says when the build has ended, to people and as JSON."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cushim.base.cure import as_data
from cushim.cuda.gpus import in_order
from cushim.log.journal import RUN
from cushim.run.outcome import Outcome
from cushim.settings import project_state
from cushim.settings.load import BY_FIX
from cushim.toolkit import abilities
from cushim.toolkit.layout import toolkit_at

if TYPE_CHECKING:
    from cushim.base.cure import Cure
    from cushim.diagnosis.fault import Diagnosis

REPORT_FORMAT = 1
_MAX_CAUSES = 3


def summary(outcome: Outcome) -> Iterator[str]:
    ctx, settings = outcome.prepared.ctx, outcome.prepared.settings
    changed = sum(bool(call.rules) for call in outcome.calls)
    count = f"{changed} {'call' if changed == 1 else 'calls'}"
    what = f"{count}; see `cushim log --run {ctx.get(RUN)}`" if changed else "nothing"
    yield f"cushim: changed {what}"
    if rules := _rules(outcome):
        yield "  rules    " + ", ".join(f"{rule} ({times})" for rule, times in rules.most_common())
    for toolkit in filter(None, (toolkit_at(ctx, root) for root in _toolkits(outcome))):
        yield f"  toolkit  {abilities.label(toolkit)}"
    if gpus := _gpus(outcome):
        yield f"  GPUs     {', '.join(gpus)}"
    by_fix = [key for key, origin in settings.origins.items() if origin == BY_FIX]
    if by_fix := [*by_fix, *project_state.choices(ctx).env]:
        yield f"  --fix    chose {', '.join(by_fix)} for this folder; see `cushim config`"
    # A test program's output goes only to config.log or its like.
    hidden = (
        said.sentence for call in outcome.calls if call.probe for _, said in call.explanations
    )
    yield from (
        f"  in a configure test: {text}" for text in list(dict.fromkeys(hidden))[:_MAX_CAUSES]
    )
    yield from told(outcome.doubts)


def told(diagnoses: Sequence[Diagnosis], prefix: str = "") -> Iterator[str]:
    for found in diagnoses[:_MAX_CAUSES]:
        yield f"cushim: {prefix}{found.cause}"
        for at, cure in enumerate(found.cures):
            yield f"  {'  or' if at else 'cure'}: {cure.sentence}"
        if found.line:
            yield f"  seen: {found.line}"


def report(command: Sequence[str], rounds: Sequence[tuple[Outcome, Sequence[Cure]]]) -> object:
    """Each round comes with the cures that were applied after it. These keys are released."""
    each = [{**_round(outcome), "applied": [*map(as_data, cures)]} for outcome, cures in rounds]
    return {
        "version": REPORT_FORMAT,
        "command": list(command),
        **_round(rounds[-1][0]),
        "cures": [as_data(cure) for _, cures in rounds for cure in cures],
        "rounds": each,
    }


def _round(outcome: Outcome) -> dict[str, object]:
    return {
        "run": outcome.prepared.ctx.get(RUN),
        "status": os.waitstatus_to_exitcode(outcome.status),
        "changes": dict(_rules(outcome)),
        "toolkits": _toolkits(outcome),
        "gpus": _gpus(outcome),
        "causes": [found.as_data() for found in outcome.causes],
        "warnings": [found.as_data() for found in (*outcome.warnings, *outcome.doubts)],
    }


def _rules(outcome: Outcome) -> Counter[str]:
    return Counter(rule for call in outcome.calls for rule in call.rules)


def _toolkits(outcome: Outcome) -> list[str]:
    return list({call.toolkit: 0 for call in outcome.calls if call.toolkit and not call.probe})


def _gpus(outcome: Outcome) -> tuple[str, ...]:
    return in_order(gpu for call in outcome.calls if not call.probe for gpu in call.gpus)
