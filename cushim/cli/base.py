"""What every subcommand shares: its parser, its help, and its files."""

from __future__ import annotations

import inspect
import os
import re
import sys
from functools import cached_property
from typing import Any

from plumbum import cli
from plumbum.cli.switches import PositionalArgumentsError, SwitchCombinationError

from cushim import __version__
from cushim.base.context import Context
from cushim.base.files import save
from cushim.cli.output import Failure, did_you_mean, heading, say, table
from cushim.rules import registry
from cushim.settings.flags import Option
from cushim.settings.load import Settings


class Subcommand(cli.Application):
    """A subclass's docstring is its help, with examples after a line `Examples:`."""

    ALLOW_ABBREV = False
    VERSION = __version__
    ARGUMENTS = ""  # As the help shows them.

    @cached_property
    def ctx(self) -> Context:
        return Context.current()

    @property
    def settings(self) -> Settings:
        return registry.settings(self.ctx)

    def options(self) -> dict[tuple[str, ...], Option]:
        """Each with its spellings. plumbum's own are left out."""
        own = (one for one in self._switches_by_func.values() if one.group == "Switches")
        return {
            tuple("-" * min(len(name), 2) + name for name in one.names): Option(
                one.argname if one.argtype else "", (one.help or "").partition("; ")[0], one.list
            )
            for one in sorted(own, key=lambda one: self._rank(one.names[-1]))
        }

    def _rank(self, name: str) -> int:
        """As they are written in the classes, the command's own first."""
        every = (
            getattr(one, "_switch_info", None)
            for at in type(self).__mro__
            for one in vars(at).values()
        )
        return [info.names[-1] for info in every if info].index(name)

    def words(self) -> list[str]:
        """What a shell offers for an argument. With none, it offers files."""
        return []

    @cli.switch(["-h", "--help", "--help-all"], overridable=True, group="Meta-switches")
    def help(self) -> None:
        text, sections = self.described()
        say(*text, "")
        for title, lines in sections.items():
            heading(title, *lines, "")

    helpall = help

    def described(self) -> tuple[list[str], dict[str, list[str]]]:
        """Its text, and the lines under each heading."""
        text, _, examples = inspect.cleandoc(self.__doc__ or "").partition("\n\nExamples:\n")
        rows = [
            (f"{', '.join(names)} {one.argument}", one.help)
            for names, one in self.options().items()
        ]
        return text.splitlines(), {
            f"Usage: {self.PROGNAME} [OPTIONS] {self.ARGUMENTS}".rstrip(): [],
            "Examples:": [f"  {line.strip()}" for line in examples.splitlines()],
            "Options:": table([*rows, ("-h, --help", "Print this help")], "  "),
        }

    def _parse_args(self, argv: list[str]) -> Any:
        words, valid = (
            list(argv),
            {name: one for names, one in self.options().items() for name in names},
        )
        for at, (last, word) in enumerate(zip(["", *words], words)):
            # plumbum takes a lone dash for an option.
            if word == "-" and "--" not in words and not (last in valid and valid[last].argument):
                argv = [*words[:at], *words[at + 1 :], "--", word]
        try:
            return super()._parse_args(argv)
        except cli.SwitchError as error:
            typed = (
                word.partition("=")[0] for word in words if word.startswith("-") and word != "-"
            )
            wrong = next((word for word in typed if word not in (*valid, "--")), "")
            if wrong and "nknown switch" in str(error):
                raise self.misuse(
                    f"there is no option {wrong}{did_you_mean(wrong, valid)}"
                ) from error
            said = re.sub(r"(?s)^Argument of (.*?):\n.*", r"the value of --\1", str(error))
            raise self.misuse(said.replace("Switch ", "")) from error

    def _validate_args(self, *parsed: Any) -> Any:
        try:
            return super()._validate_args(*parsed)
        except PositionalArgumentsError as error:
            raise self.misuse(f"it takes {self.ARGUMENTS or 'no arguments'}") from error
        except SwitchCombinationError as error:
            raise self.misuse(str(error)) from error

    def misuse(self, text: str) -> Failure:
        return Failure(f"{text}; see `{self.PROGNAME} --help`")


class Reporting(Subcommand):
    as_json = cli.Flag("--json", help="Print JSON")


def read_input(path: str, limit: int) -> bytes:
    """A file's contents, or for `-` those of stdin."""
    if path == "-" and os.isatty(0):
        raise Failure("name a file, or pipe the text in")
    with open(0 if path == "-" else path, "rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise Failure(f"{'stdin' if path == '-' else path} is over {limit >> 20} MiB, the limit")
    return data


def write_output(path: str | None, data: bytes) -> None:
    if path and path != "-":
        save(path, data)
    else:
        sys.stdout.buffer.write(data)
