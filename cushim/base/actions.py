"""What a program would do about a cure. Each action states whether `--fix` may take it."""

from __future__ import annotations

from cushim.base.fast_stdlib import Any, NamedTuple, Sequence, Union
from cushim.base.text import dotted, shell_word, shell_words

# An export adds a folder to these, and replaces any other variable.
PATH_LISTS = (
    *("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH"),
    *("CMAKE_LIBRARY_PATH", "CMAKE_PREFIX_PATH"),
)
ON = "1"  # The value of a switch.
_WITHOUT_A_FLAG = ("lend", "host_compiler")


class Install(NamedTuple):
    release: tuple[int, ...]  # Empty for that of the toolkit in use, or for cushim's choice.
    parts: tuple[str, ...]  # Components. With none, it is the toolkit itself.
    is_safe: bool

    @property
    def released_form(self) -> tuple[str, list[str]]:
        return "install", [*filter(None, [dotted(self.release)]), *self.parts]


class UseToolkit(NamedTuple):
    root: str
    is_safe: bool

    @property
    def released_form(self) -> tuple[str, list[str]]:
        return "rerun", ["--cuda-path", self.root]


class Set(NamedTuple):
    """Run under cushim, with these settings. Each value is as its variable would hold it."""

    settings: tuple[tuple[str, str], ...]
    is_safe: bool

    @property
    def released_form(self) -> tuple[str, list[str]]:
        flags = []
        for key, value in self.settings:
            if key in _WITHOUT_A_FLAG:
                return "set", [f"CUSHIM_{key.upper()}", value]
            flag = f"--{key.replace('_', '-')}"
            flags += [flag] if value == ON else [flag, value]
        return "rerun", flags


class Export(NamedTuple):
    name: str
    value: str
    is_safe: bool

    @property
    def released_form(self) -> tuple[str, list[str]]:
        return "set", [self.name, self.value]


class Rebuild(NamedTuple):
    """Mark these outputs of compilers as out of date, with all that another toolkit made."""

    files: tuple[str, ...]
    is_safe: bool

    @property
    def released_form(self) -> tuple[str, list[str]]:
        return "rebuild", []


Action = Union[Install, UseToolkit, Set, Export, Rebuild]
_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Install, UseToolkit, Set, Export, Rebuild)
}
_COMMANDS = {"install": ["install"], "rerun": ["run"], "rebuild": ["run", "--fix"]}


def command_for(action: Action) -> str:
    """What a person would paste."""
    verb, args = action.released_form
    if verb in _COMMANDS:
        return shell_words(["cushim", *_COMMANDS[verb], *args])
    name, value = args
    the_rest = f'"${{{name}:+:${name}}}"' if name in PATH_LISTS else ""
    return f"export {name}={shell_word(value)}{the_rest}"


def packed(action: Action | None) -> list[object]:
    """As plain data, for the journal."""
    return [] if action is None else [type(action).__name__, *action]


def unpacked(data: Sequence[Any]) -> Action | None:
    return _KINDS[data[0]](*map(_with_tuples, data[1:])) if data else None


def _with_tuples(value: object) -> object:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
