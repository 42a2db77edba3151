"""The commands by name. Each has a module of that name, which loads only when it is meant."""

from __future__ import annotations

import importlib

from cushim.base.context import Context
from cushim.cli.command import Subcommand
from cushim.cli.output import Failure, did_you_mean
from cushim.settings.flags import OPTIONS
from cushim.settings.load import flag_of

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
        "errors": "List the known errors, or check a site's own",
        "config": "Show the settings, or save a project's",
        "clean": "Clear the caches",
        "completions": "Print the completion script for bash, zsh or fish",
    },
}
NAMES = [name for group in GROUPS.values() for name in group]
_ALIASES = {"diagnoses": "errors"}
_OTHER_WORDS = {
    "fix": "run --fix",
    "build": "run",
    "cache": "clean",
    "uninstall": "install --remove RELEASE",
}


def command_named(name: str) -> Subcommand:
    name = _ALIASES.get(name, name)
    if name not in NAMES:
        hint = did_you_mean(name, NAMES)
        if name in _OTHER_WORDS:
            hint = f"; did you mean `cushim {_OTHER_WORDS[name]}`?"
        elif Context.current().which(name) or "/" in name or name in map(flag_of, OPTIONS):
            hint = "; to build, put `run` first, as in `cushim run -- make`"
        raise Failure(f"there is no command {name!r}{hint or '; see `cushim --help`'}")
    command: Subcommand = importlib.import_module(f"cushim.cli.{name.replace('-', '_')}").COMMAND
    return command
