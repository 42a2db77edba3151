"""The one record of a rule, which feeds the planner, the log, the config and the docs."""

from __future__ import annotations

from cushim.argv.parse import Command
from cushim.base.fast_stdlib import (
    Callable,
    Generic,
    Iterable,
    Iterator,
    NamedTuple,
    TypeVar,
    Union,
)
from cushim.call.call import Call
from cushim.call.front_ends import job_of
from cushim.call.job import Job, link_if_any
from cushim.rules.finding import Edit, Remark
from cushim.settings.load import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cushim.call.link.needs import Link

Subject = TypeVar("Subject")
Finding = Union[Edit, Remark]
Findings = Iterator[Finding]


class Phase:
    """Each sees the command as the earlier ones left it."""

    BEFORE_THE_CALL = range(9)
    SPELL, PREPARE, CHOOSE, REFINE, READ_SOURCE, FIND, DEVICE_LINK, RUNTIME, LOAD = BEFORE_THE_CALL
    AFTER_A_FAILURE = 9  # Of the compile itself.


# What must be seen before a rule's finding at a link or a compile stands.
NO_TRIAL = 1  # Nothing: the command may pass, and is wrong all the same.
ALWAYS_FAILS = 2  # Nothing: it is sure to fail, so later findings need no costly trial either.
LINK_FAILS, LIBRARY_IS_MISSING, HEADER_IS_MISSING = 3, 4, 5
ALWAYS, ADAPT, NARROW = "", "adapt", "narrow"


class Rule(NamedTuple):
    name: str
    find: Callable[[Call], Iterable[Finding]]
    phase: int
    proof: int
    when: str  # ALWAYS, or the setting that switches it on.
    cause: str
    lasting_fix: str  # What to put in the build file, so that the rule is no longer needed.
    symptom: str = ""  # A pattern in the output of its trial, if it has one.
    repair: str = ""  # Empty for a rule that only explains.

    @property
    def default(self) -> bool:
        return self.when == ALWAYS

    def is_on(self, settings: Settings) -> bool:
        asked = {ALWAYS: True, ADAPT: settings.adapt, NARROW: settings.narrow}[self.when]
        return settings.rules.get(self.name, asked)


class RuleDecorator(Generic[Subject]):
    """A decorator for rules of one subject. They are passed over where a call has none."""

    def __init__(self, subject_of: Callable[[Call], Subject | None], usual_proof: int) -> None:
        self.subject_of, self.usual_proof = subject_of, usual_proof

    def __call__(
        self,
        name: str,
        phase: int = Phase.CHOOSE,
        *,
        cause: str,
        lasting_fix: str,
        repair: str = "",
        symptom: str = "",
        proof: int = 0,
        when: str = ALWAYS,
    ) -> Callable[[Callable[[Call, Subject], Iterable[Finding]]], Rule]:
        proof = proof or self.usual_proof
        if bool(symptom) == (proof in (NO_TRIAL, ALWAYS_FAILS)):
            raise ValueError(f"{name}: a rule has a symptom if, and only if, it has a trial")

        def as_rule(function: Callable[[Call, Subject], Iterable[Finding]]) -> Rule:
            def find(call: Call) -> Iterable[Finding]:
                subject = self.subject_of(call)
                return () if subject is None else function(call, subject)

            return Rule(name, find, phase, proof, when, cause, lasting_fix, symptom, repair)

        return as_rule


on_call: RuleDecorator[Command] = RuleDecorator(lambda call: call.command, NO_TRIAL)
on_compile: RuleDecorator[Job] = RuleDecorator(job_of, NO_TRIAL)
on_link: RuleDecorator[Link] = RuleDecorator(
    link_if_any, LINK_FAILS
)  # A new rule breaks no link that works.
# The subject is what the compile printed. These have the phase AFTER_A_FAILURE.
on_failure: RuleDecorator[str] = RuleDecorator(lambda call: call.complaint, NO_TRIAL)
