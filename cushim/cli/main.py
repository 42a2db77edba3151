"""The `cushim` command: which subcommand is meant, and how each ends."""

from __future__ import annotations

import io
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from cushim import __version__
from cushim.base.context import Context
from cushim.cli.command import Misuse, described, parse
from cushim.cli.names import GROUPS, NAMES, command_named
from cushim.cli.output import RED, Failure, heading, say, table, warn
from cushim.settings.values import InvalidSetting

_PREFACE = """\
# Commands

Unless its section says otherwise, a command exits with 0 when it has done its work. It exits with 2
for a wrong option, an invalid setting, an input that it cannot read, or a failed download. An
interrupted command ends by SIGINT, which a shell shows as 130. This page is the output of `cushim
help --markdown`."""
_EXAMPLES = (
    ("cushim run --fix -- make", "Build, and install whatever that takes"),
    ("cushim inspect --gpu H100 ./app", "Check that the result will run there"),
)
_PACKAGES = ("plumbum", "shellingham", "tomli")  # A clone runs most commands without them.


def main() -> None:
    # Python ignores these, and would hand that on to a build or print a traceback into `head`.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    sys.stdout = sys.stdout or io.TextIOWrapper(io.BytesIO())  # It is None after `>&-`.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_dispatch(sys.argv[1:]))
    except (Failure, InvalidSetting) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        if error.name not in _PACKAGES:
            raise
        _fail(f"this needs a package: run `{sys.executable} -m pip install {error.name}`")
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)  # So that a script above stops too.


def _fail(message: str) -> NoReturn:
    warn(message, RED)
    sys.exit(2)


def _dispatch(words: Sequence[str]) -> int:
    name, *rest = words or [""]
    if name == "help" and rest == ["--markdown"]:
        _show_reference()
        return 0
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("", "help", "-h", "--help"):
        _show_commands()
        return 0 if name else 2
    if name in ("-V", "--version", "version"):
        say(f"cushim {__version__}")
        return 0
    command = command_named(name)
    try:
        given = parse(command, rest)
        if not given.help:
            return command.main(Context.current(), given)
    except Misuse as error:
        raise Failure(f"{error}; see `cushim {name} --help`") from error
    text, sections = described(name, command)
    say(*text, "")
    for title, lines in sections.items():
        heading(title, *lines, "")
    return 0


def _show_commands() -> None:
    say("Compiler wrappers that repair CUDA builds and log every change.", "")
    heading("Usage: cushim COMMAND [OPTIONS]", "")
    heading("Examples:", *table(_EXAMPLES, "  "), "")
    width = max(map(len, NAMES))
    for title, group in GROUPS.items():
        heading(f"{title}:", *(f"  {name:{width}}  {text}" for name, text in group.items()), "")
    say("`cushim help COMMAND` describes one, and `cushim --version` prints the version.")
    say("The manual is the docs folder of cushim's source.")


def _show_reference() -> None:
    print(_PREFACE)
    for name in NAMES:
        text, sections = described(name, command_named(name))
        lines = (line for title, under in sections.items() for line in (title, *under))
        say("", f"## `cushim {name}`", "", *text, "", "```text", *lines, "```")
