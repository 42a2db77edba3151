"""What rules give back, as data."""

from __future__ import annotations

from cushim.argv.parse import Arg
from cushim.base.cure import Cure, Problem, problem
from cushim.base.fast_stdlib import Callable, Mapping, NamedTuple, Sequence

NOTE, EXPLANATION, REFUSAL = "note", "explanation", "refusal"


class StepFailed(Exception):
    """A step could not do its work. The message is the tool's own."""


class Step(NamedTuple):
    title: str
    run: Callable[[], object]
    command: tuple[str, ...] = ()  # The same work by hand, for a step that runs a compiler.


class Edit(NamedTuple):
    reason: str
    add: Sequence[str] = ()  # Options, which go after the user's.
    first: Sequence[str] = ()  # Words that must precede all others.
    last: Sequence[str] = ()  # Inputs and libraries that must follow all others.
    replace: Mapping[Arg, Sequence[str]] = {}
    path: Sequence[str] = ()  # Folders to put first on PATH.
    env: Mapping[str, str] = {}
    tool: str = ""
    steps: Sequence[Step] = ()
    lasting_fix: str = ""  # What to put in the build file, where that is not the rule's usual fix.


class Remark(NamedTuple):
    problem: Problem
    kind: str = NOTE


def change(reason: str, *add: str, steps: Sequence[Step] = ()) -> Edit:
    """The commonest edit: some more options."""
    return Edit(reason, add=add, steps=steps)


def note(text: str) -> Remark:
    """A doubt. It goes to the log and is not printed."""
    return Remark(Problem(text))


def explain(cause: str | Problem, *cures: Cure | str | None, sure: bool = True) -> Remark:
    """The cause and the cures of a failure. Unless the failure is sure, this is only a note."""
    said = Problem(cause) if isinstance(cause, str) else cause
    return Remark(problem(said.cause, *said.cures, *cures), EXPLANATION if sure else NOTE)
