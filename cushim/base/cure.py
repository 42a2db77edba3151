"""A cause and its cures, as values. Only this file turns them into sentences."""

from __future__ import annotations

from cushim.base.actions import ON, Action, Export, Install, Set, UseToolkit, command_for
from cushim.base.fast_stdlib import Iterable, Iterator, NamedTuple, Sequence


class Cure(NamedTuple):
    text: str
    action: Action | None = None  # None if a person must act.

    @property
    def is_automatic(self) -> bool:
        return self.action is not None and self.action.is_safe

    @property
    def command(self) -> str:
        return "" if self.action is None else command_for(self.action)

    @property
    def sentence(self) -> str:
        return f"{self.text}: `{self.command}`" if self.command else self.text

    def for_a_person(self) -> Cure:
        return self._replace(action=self.action and self.action._replace(is_safe=False))


class Problem(NamedTuple):
    cause: str
    cures: Sequence[Cure] = ()  # The least change first.

    @property
    def sentence(self) -> str:
        return "; ".join(filter(None, (self.cause, either(self.cures))))

    def after(self, fault: str) -> Problem:
        """The same, as the reason why `fault` cannot be repaired."""
        return Problem(f"{fault}, and {self.cause}", self.cures)


def problem(cause: str, *cures: Cure | str | None) -> Problem:
    """Plain words are a cure for a person, and None is none."""
    given = (Cure(cure) if isinstance(cure, str) else cure for cure in cures if cure)
    return Problem(cause, tuple(given))


def either(cures: Iterable[Cure]) -> str:
    return ", or ".join(cure.sentence for cure in cures)


def labelled(cures: Iterable[Cure]) -> Iterator[tuple[str, str]]:
    """Each sentence after the word that leads to it, for a list."""
    return (("or" if index else "cure", cure.sentence) for index, cure in enumerate(cures))


def adapting(text: str) -> Cure:
    return Cure(text, Set((("adapt", ON),), is_safe=True))


def under_cushim(text: str) -> Cure:
    return Cure(text, Set((), is_safe=True))


def exporting(text: str, variable: str, value: str) -> Cure:
    return Cure(text, Export(variable, value, is_safe=True))


def installing(text: str, *parts: str, release: tuple[int, ...] = ()) -> Cure:
    return Cure(text, Install(release, parts, is_safe=True))


def using(text: str, root: str) -> Cure:
    return Cure(text, UseToolkit(root, is_safe=True))


def as_data(cure: Cure) -> dict[str, object]:
    """For the log and for JSON. These keys are released."""
    verb, args = ("", []) if cure.action is None else cure.action.released_form
    said = {"text": cure.text, "action": verb, "args": args}
    return {**said, "command": cure.command, "automatic": cure.is_automatic}
