"""From one call to one plan: run the rules phase by phase, each on what the last one left."""

from __future__ import annotations

from cushim.argv.response import Uninspectable
from cushim.base.cure import Problem
from cushim.base.fast_stdlib import Iterator, NamedTuple, Sequence
from cushim.call.call import Call
from cushim.call.front_ends import handles_device_code
from cushim.planner.apply import Clash, edited
from cushim.planner.proof import Proof
from cushim.rules import registry
from cushim.rules.finding import EXPLANATION, NOTE, REFUSAL, Edit, Remark, Step, StepFailed
from cushim.rules.rule import Finding, Phase, Rule
from cushim.settings.load import OFFER_NVCC
from cushim.settings.values import InvalidSetting

# In the log, these stand where a rule's name would.
SETTINGS, INSPECTION, STEP = "settings", "inspection", "step"


class Change(NamedTuple):
    rule: str
    reason: str
    removed: list[str]
    added: list[str]
    lasting_fix: str


class Note(NamedTuple):
    rule: str
    kind: str
    problem: Problem

    @property
    def text(self) -> str:
        return self.problem.sentence


class Plan(NamedTuple):
    call: Call  # As it will run.
    changes: tuple[Change, ...] = ()
    notes: tuple[Note, ...] = ()
    steps: tuple[Step, ...] = ()

    def said(self, *kinds: str) -> list[Note]:
        return [note for note in self.notes if note.kind in kinds]

    def noting(self, rule: str, text: str | Problem, kind: str = NOTE) -> Plan:
        # One cause is enough, and a later one may only follow from it.
        if kind == EXPLANATION and (self.said(EXPLANATION) or self.call.command.dry):
            kind = NOTE
        said = Problem(text) if isinstance(text, str) else text
        return self._replace(notes=(*self.notes, Note(rule, kind, said)))

    def given_up(self, call: Call, rule: str, text: str | Problem, kind: str = NOTE) -> Plan:
        """The command runs as typed, so no change stands but the offer of nvcc itself."""
        offer = tuple(change for change in self.changes if change.rule == OFFER_NVCC)
        return Plan(call, offer, self.notes).noting(rule, text, kind)


def plan(call: Call) -> Plan:
    """The steps run as they are planned, since later phases read what they make."""
    planned, proof = Plan(call), Proof()
    try:
        for phase in Phase.BEFORE_THE_CALL:
            planned = _after(planned, list(_findings(planned.call, phase, proof)))
        if planned.changes or planned.notes:
            for sentence in call.settings.ignored:
                planned = planned.noting(SETTINGS, sentence)
    except (Uninspectable, Clash) as why:
        return planned.given_up(call, INSPECTION, f"not inspected, and run as typed: {why}")
    except InvalidSetting as error:
        return planned.given_up(
            call, SETTINGS, error.problem, REFUSAL if _must_stop(call) else NOTE
        )
    except StepFailed as error:
        return planned.given_up(call, STEP, str(error))
    return planned


def after_failure(planned: Plan, complaint: str) -> Plan:
    """With the cures for what the compile has just said. No cure is applied twice."""
    planned.call.complaint = complaint
    made = {(change.rule, *change.added) for change in planned.changes}
    findings = [
        (rule, found)
        for rule, found in _findings(planned.call, Phase.AFTER_A_FAILURE, Proof())
        if isinstance(found, Edit)
        and (rule.name, *_logged(planned.call, rule, found).added) not in made
    ]
    if not findings:
        return planned
    # Until now, the source may not have got through the preprocessor.
    planned = _after(planned, findings)
    return _after(planned, list(_findings(planned.call, Phase.READ_SOURCE, Proof())))


def _must_stop(call: Call) -> bool:
    """Past an invalid setting, a command that makes or links device code could miss the GPU."""
    try:
        return handles_device_code(call)
    except InvalidSetting:  # Whether it does hangs on that very setting.
        return True


def _findings(call: Call, phase: int, proof: Proof) -> Iterator[tuple[Rule, Finding]]:
    for rule in registry.applicable(call, phase):
        if not rule.is_on(call.settings):
            continue
        for found in rule.find(call):
            if upheld := proof.upheld(call, rule, found):
                yield rule, upheld


def _after(planned: Plan, findings: Sequence[tuple[Rule, Finding]]) -> Plan:
    call = planned.call
    for rule, found in findings:
        if isinstance(found, Remark):
            planned = planned.noting(rule.name, found.problem, found.kind)
    edits = [(rule, found) for rule, found in findings if isinstance(found, Edit)]
    if not edits:
        return planned
    argv, env, steps = edited(call.ctx, call.command, [edit for _, edit in edits])
    steps = [step for step in steps if step.title not in {done.title for done in planned.steps}]
    for step in steps:
        try:
            step.run()
        except (StepFailed, OSError) as error:
            raise StepFailed(f"could not {step.title}: {str(error).strip()}") from error
    tool = next((edit.tool for _, edit in edits if edit.tool), call.tool)
    logged = [
        _logged(call, rule, edit)
        for rule, edit in edits
        if rule.name == OFFER_NVCC
        or _does_something(call, edit)  # The offer has been made already.
    ]
    changes = (*planned.changes, *logged)
    return Plan(call.rewritten(tool, argv, env), changes, planned.notes, (*planned.steps, *steps))


def _does_something(call: Call, edit: Edit) -> bool:
    replaces = any(list(call.command.typed(arg)) != list(to) for arg, to in edit.replace.items())
    sets = any(call.ctx.env.get(name) != value for name, value in edit.env.items())
    adds = edit.add or edit.first or edit.last or edit.path or edit.steps
    return bool(replaces or sets or adds or edit.tool)


def _logged(call: Call, rule: Rule, edit: Edit) -> Change:
    removed = [word for arg in edit.replace for word in call.command.typed(arg)]
    put = [word for words in edit.replace.values() for word in words]
    added = [*edit.first, *put, *edit.add, *edit.last]
    return Change(rule.name, edit.reason, removed, added, edit.lasting_fix or rule.lasting_fix)
