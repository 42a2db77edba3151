"""The `cushim` command: which subcommand is meant, and how each ends."""

from __future__ import annotations

import importlib
import io
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cushim import __version__
from cushim.base.context import Context
from cushim.cli.output import RED, Failure, did_you_mean, heading, say, table, warn
from cushim.settings.flags import OPTIONS, flag_of, split_off
from cushim.settings.values import InvalidSetting

if TYPE_CHECKING:
    from cushim.cli.base import Subcommand

GROUPS = {
    "Build": {
        "run": "Run a build, repair it, and explain a failure",
        "install": "Download a CUDA toolkit, its libraries or a gcc, with no root",
        "env": "Print the set-up of `run` as shell code",
        "shims": "Print the folder to put first on PATH",
        "toolkit": "Print the root of the chosen toolkit",
        "compile-commands": "Rewrite compile_commands.json for clangd and clang-tidy",
        "libdevice": "Make PTX that calls libdevice self-contained",
    },
    "Find a fault": {
        "doctor": "Check whether this machine can build and run CUDA code",
        "inspect": "Check whether a program, library or wheel runs on a GPU",
        "diagnose": "Name the cause in a failed build's saved output",
        "explain": "Show what one compiler command would become",
    },
    "Audit and set up": {
        "log": "Show what was changed",
        "report": "Count the changes, and give the lasting fix for each",
        "rules": "List the repairs",
        "diagnoses": "List the known faults, or check a site's own",
        "config": "Show each setting, and where it came from",
        "clean": "Clear the caches",
        "completions": "Print the completion script for bash, zsh or fish",
    },
}
SUBCOMMANDS = {name: text for group in GROUPS.values() for name, text in group.items()}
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
_OTHER_WORDS = {
    "fix": "run --fix",
    "build": "run",
    "cache": "clean",
    "uninstall": "install --remove",
}


def main() -> None:
    # Python ignores these, and would hand that on to a build or print a traceback into `head`.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    sys.stdout = sys.stdout or io.TextIOWrapper(io.BytesIO())  # It is None after `>&-`.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_dispatch(sys.argv[1:]))
    except (Failure, InvalidSetting, OSError) as error:
        is_of_file = isinstance(error, OSError) and error.filename and error.strerror
        warn(
            f"{error.filename}: {error.strerror}"
            if isinstance(error, OSError) and is_of_file
            else str(error),
            RED,
        )
        sys.exit(2)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)  # So that a script above stops too.


def _dispatch(words: list[str]) -> int:
    name, *rest = words or [""]
    if words == ["help", "--markdown"]:
        _show_reference()
        return 0
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("", "help", "-h", "--help", "--help-all"):
        _show_commands()
        return 0 if name else 2
    if name in ("-V", "-v", "--version", "version"):
        say(f"cushim {__version__}")
        return 0
    # A build should not wait for the parser to load, which takes as long as all the rest.
    if name == "run" and (plain := split_off(rest)):
        from cushim.cli.running import run

        run(Context.current(), *plain)
    if name == "inspect":
        from cushim.cli.inspecting import without_parser

        if (verdict := without_parser(rest)) is not None:
            return verdict
    name = "completions" if name == "--completions" else name
    status: int = subcommand(name).run([f"cushim {name}", *with_dashes(name, rest)], exit=False)[1]
    return status


def subcommand(name: str) -> type[Subcommand]:
    if name not in SUBCOMMANDS:
        hint = did_you_mean(name, SUBCOMMANDS)
        if name in _OTHER_WORDS:
            hint = f"; did you mean `cushim {_OTHER_WORDS[name]}`?"
        elif Context.current().which(name) or "/" in name or name in map(flag_of, OPTIONS):
            hint = "; to build, put `run` first, as in `cushim run -- make`"
        raise Failure(f"there is no command {name!r}{hint or '; see `cushim --help`'}")
    module = importlib.import_module(f"cushim.cli.{name.replace('-', '_')}")
    found: type[Subcommand] = getattr(module, name.title().replace("-", ""))
    return found


def _show_commands() -> None:
    say("Compiler wrappers that repair CUDA builds and log every change.", "")
    heading("Usage: cushim COMMAND [OPTIONS]", "")
    heading("Examples:", *table(_EXAMPLES, "  "), "")
    width = max(map(len, SUBCOMMANDS))
    for title, group in GROUPS.items():
        heading(f"{title}:", *(f"  {name:{width}}  {text}" for name, text in group.items()), "")
    say("`cushim help COMMAND` describes one, and `cushim --version` prints the version.")


def _show_reference() -> None:
    print(_PREFACE)
    for name in SUBCOMMANDS:
        text, sections = subcommand(name)(f"cushim {name}").described()
        lines = (line for title, under in sections.items() for line in (title, *under))
        say("", f"## `cushim {name}`", "", *text, "", "```text", *lines, "```")


def with_dashes(name: str, words: Sequence[str]) -> list[str]:
    """In `cushim run make -j`, the options after the first plain word are make's."""
    with_values = [flag_of(key) for key, option in OPTIONS.items() if option.argument]
    at = 0
    while name in ("run", "explain") and at < len(words) and words[at] != "--":
        if words[at][:1] != "-":
            return [*words[:at], "--", *words[at:]]
        at += 2 if words[at] in with_values else 1
    return list(words)
