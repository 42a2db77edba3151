"""What a command is, how its words are read, and its help."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, NoReturn

from cushim.base.context import Context
from cushim.cli.output import Failure, did_you_mean, table
from cushim.settings.flags import OPTIONS, Flags, Option
from cushim.settings.load import flag_of

Given = argparse.Namespace  # Each option under its key, and the plain arguments as `words`.
JSON = {"json": Option("", "Print JSON")}
OUTPUT = {"output": Option("FILE", "Write there, and not to stdout", aliases=("-o",))}
TOOLKIT_KEYS = ("arch", "driver", "cuda", "cuda_path")


class Subcommand(NamedTuple):
    main: Callable[[Context, Given], int]
    help: str  # With examples after a line `Examples:`.
    options: Mapping[str, Option] = {}  # One with no help is for cushim's own scripts.
    arguments: str = ""  # As the help shows them: [optional], repeated..., `-- a command...`.
    offered: Callable[[Context], Sequence[str]] = lambda _: ()  # Else a shell offers files.

    @property
    def spellings(self) -> dict[str, Option]:
        listed = ((key, option) for key, option in self.options.items() if option.help)
        return {name: option for key, option in listed for name in (flag_of(key), *option.aliases)}

    @property
    def takes_a_command(self) -> bool:
        return self.arguments.startswith("-- ")


class Misuse(Failure):
    """The words do not suit the command."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        name, _, complaint = message.removeprefix("argument ").partition(": ")
        is_lacking = complaint.startswith("expected one")
        verdict = "requires an argument" if is_lacking else "takes no value"
        raise Misuse(f"{name.partition('/')[0]} {verdict}")


def options_of_run(*keys: str) -> dict[str, Option]:
    return {key: OPTIONS[key] for key in keys}


def flags_of(given: Given) -> Flags:
    typed = {key: value for key, value in vars(given).items() if key in OPTIONS and value}
    joined = {key: ",".join(value) for key, value in typed.items() if OPTIONS[key].repeats}
    return Flags(**{**typed, **joined})


def parse(command: Subcommand, words: Sequence[str]) -> Given:
    parser = _Parser(prog="cushim", add_help=False, allow_abbrev=False)
    parser.add_argument("--help", "-h", action="store_true")
    for key, option in command.options.items():
        action = "append" if option.repeats else "store" if option.argument else "store_true"
        parser.add_argument(flag_of(key), *option.aliases, dest=key, action=action)
    own, after_dashes = split(command, words)
    given, plain = parser.parse_known_args(own)
    for word in plain:
        if word.startswith("-") and word != "-":
            name = word.partition("=")[0]
            raise Misuse(f"there is no option {name}{did_you_mean(name, command.spellings)}")
    given.words = [*plain, *(after_dashes or ())]
    if not given.help and not command.takes_a_command:
        _check_count(command.arguments, len(given.words))
    return given


def split(command: Subcommand, words: Sequence[str]) -> tuple[Sequence[str], Sequence[str] | None]:
    """cushim's words, and any that follow them. In `cushim run make -j`, the -j is make's."""
    is_value, spellings = False, command.spellings
    for index, word in enumerate(words):
        if word == "--":
            return words[:index], words[index + 1 :]
        if command.takes_a_command and not is_value and not word.startswith("-"):
            return words[:index], words[index:]
        is_value = word in spellings and bool(spellings[word].argument)
    return words, None


def _check_count(arguments: str, count: int) -> None:
    names = arguments.split()
    needed = sum(not name.startswith("[") for name in names)
    if count < needed or (count > len(names) and "..." not in arguments):
        raise Misuse(f"it takes {arguments or 'no arguments'}")


def described(name: str, command: Subcommand) -> tuple[list[str], dict[str, list[str]]]:
    """Its text, and the lines under each heading."""
    text, _, examples = command.help.strip().partition("\n\nExamples:\n")
    rows = [
        (
            f"{', '.join(sorted([flag_of(key), *option.aliases], key=_is_long))} {option.argument}",
            option.help,
        )
        for key, option in command.options.items()
        if option.help
    ]
    return text.splitlines(), {
        f"Usage: cushim {name} [OPTIONS] {command.arguments}".rstrip(): [],
        "Examples:": [f"  {line.strip()}" for line in examples.splitlines()],
        "Options:": table([*rows, ("-h, --help", "Print this help")], "  "),
    }


def _is_long(spelling: str) -> bool:
    return spelling.startswith("--")
