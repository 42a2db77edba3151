"""Proof before repair: reading a command only raises a suspicion, and a trial settles it."""

from __future__ import annotations

from cushim.argv.names import Family
from cushim.call.call import Call
from cushim.call.job import link_if_any
from cushim.rules.finding import NOTE, Edit, Remark
from cushim.rules.rule import (
    ALWAYS_FAILS,
    HEADER_IS_MISSING,
    LIBRARY_IS_MISSING,
    LINK_FAILS,
    NO_TRIAL,
    Finding,
    Rule,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cushim.call.link.trial import Trial


class Proof:
    """The trials of one call. A failure that one has shown is not sought again."""

    def __init__(self) -> None:
        self._doomed = False
        self._trials: list[Trial] = []

    def upheld(self, call: Call, rule: Rule, found: Finding) -> Finding | None:
        upheld = self._judged(call, rule, found)
        self._doomed |= isinstance(upheld, Edit) and rule.proof != NO_TRIAL
        return upheld

    def _judged(self, call: Call, rule: Rule, found: Finding) -> Finding | None:
        if rule.proof in (NO_TRIAL, ALWAYS_FAILS) or (
            isinstance(found, Remark) and found.kind == NOTE
        ):
            return found
        if any(trial.shows(rule.symptom) for trial in self._trials):
            return found
        costly = rule.proof == LINK_FAILS and bool(call.command.sources)
        if isinstance(found, Edit) and self._doomed and costly:
            return found
        trial = self._tried(call, rule.proof)
        # What a real PGI compiler prints is too little known to rule a fault out by it.
        if trial.passed or (call.family != Family.PGI and trial.rules_out(rule.symptom)):
            return None
        if trial.shows(rule.symptom):
            return found
        if rule.proof == HEADER_IS_MISSING:
            return None
        # A link that fails may be mended in vain, but a wrong cause is worse than silence.
        return found if isinstance(found, Edit) else Remark(found.problem)

    def _tried(self, call: Call, proof: int) -> Trial:
        from cushim.call.link.trial import try_headers, try_libraries, try_link

        if proof == HEADER_IS_MISSING:
            trial = try_headers(call)
        elif proof == LIBRARY_IS_MISSING:
            trial = try_libraries(call)
        else:
            link = link_if_any(call)
            trial = try_link(call, bool(link and link.is_module))
        self._trials.append(trial)
        return trial
