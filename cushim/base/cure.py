"""A cause and its cures, as values. Only this file turns them into sentences."""

from __future__ import annotations

from cushim.base.fast_stdlib import Iterable, NamedTuple, Sequence
from cushim.base.text import shell_word, shell_words

# What a program would do about a cure.
INSTALL = "install"  # The arguments are those of `cushim install`.
RERUN = "rerun"  # The arguments are flags of `cushim run`.
SET = "set"  # The arguments are a variable and its value.
REBUILD = "rebuild"  # Make again what another toolkit made, or what is for another GPU.
# A cure adds a folder to these, and replaces any other variable.
PATH_LISTS = (
    "PATH",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "CPATH",
    "CMAKE_LIBRARY_PATH",
    "CMAKE_PREFIX_PATH",
)


class Cure(NamedTuple):
    text: str
    action: str = ""  # Empty if a person must act.
    args: Sequence[str] = ()
    safe: bool = True  # May `--fix` apply it?

    @property
    def is_automatic(self) -> bool:
        return bool(self.action) and self.safe

    @property
    def command(self) -> str:
        """What to paste. Empty if there is nothing."""
        if self.action == SET:
            name, value = self.args
            rest = f'"${{{name}:+:${name}}}"' * (name in PATH_LISTS)
            return f"export {name}={shell_word(value)}{rest}"
        start = {INSTALL: ["install"], RERUN: ["run"], REBUILD: ["run", "--fix"]}.get(self.action)
        return shell_words(["cushim", *start, *self.args]) if start else ""

    @property
    def sentence(self) -> str:
        return f"{self.text}: `{self.command}`" if self.command else self.text


class Problem(NamedTuple):
    cause: str
    cures: Sequence[Cure] = ()  # The least change first.

    @property
    def sentence(self) -> str:
        return "; ".join(filter(None, (self.cause, either(self.cures))))

    def after(self, fault: str) -> Problem:
        """The same, as the reason why `fault` cannot be mended."""
        return Problem(f"{fault}, and {self.cause}", self.cures)


def problem(cause: str, *cures: Cure | str | None) -> Problem:
    """Plain words are a cure for a person, and None is none."""
    given = (Cure(one) if isinstance(one, str) else one for one in cures if one)
    return Problem(cause, tuple(given))


def either(cures: Iterable[Cure]) -> str:
    return ", or ".join(cure.sentence for cure in cures)


def adapting(text: str) -> Cure:
    return Cure(text, RERUN, ("--adapt",))


def exporting(text: str, variable: str, value: str) -> Cure:
    return Cure(text, SET, (variable, value))


def as_data(cure: Cure) -> dict[str, object]:
    """For the log and for JSON. These keys are released."""
    said = {"text": cure.text, "action": cure.action, "args": list(cure.args)}
    return {**said, "command": cure.command, "automatic": cure.is_automatic}
