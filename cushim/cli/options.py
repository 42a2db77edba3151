"""The flags of `cushim run`, for the commands that take some of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from plumbum import cli

from cushim.cli.base import Subcommand
from cushim.settings.flags import OPTIONS, Flags, flag_of, flags_from

Command = TypeVar("Command", bound=type[Subcommand])


def taking(*keys: str) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for key in keys:
            argument, text, repeats = OPTIONS[key]
            if argument:
                switch = cli.SwitchAttr(
                    flag_of(key), str, list=repeats, argname=argument, help=text
                )
            setattr(
                command, f"flag_{key}", switch if argument else cli.Flag(flag_of(key), help=text)
            )
        return command

    return decorate


def flags_of(command: Subcommand) -> Flags:
    return flags_from({key: getattr(command, f"flag_{key}", None) for key in OPTIONS})
