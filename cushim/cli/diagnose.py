"""`cushim diagnose`."""

from __future__ import annotations

from cushim.base.context import Context
from cushim.base.cure import labelled
from cushim.cli.command import JSON, Given, Subcommand
from cushim.cli.files import read_input
from cushim.cli.output import Failure, heading, say, say_json
from cushim.diagnosis import fault, matching
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.output.excerpt import RECENT, Excerpt

_HELP = """
Name the cause and the cure, from the saved output of a build or a program.

The exit status is 0 if it finds a fault that it knows, and 1 if it finds none.

Examples:
    cushim diagnose build.log
    make 2>&1 | cushim diagnose
"""
_HANDLING = {
    fault.REPAIRED: "repairs this: run the build with `cushim run`",
    fault.OPT_IN: "repairs this on request: run the build with `cushim run --adapt`",
    fault.EXPLAINED: "does not repair this unasked",
    fault.UNFORESEEN: "does not repair this",
}
_BY_FIX = "applies that cure on request: run the command with `cushim run --fix`"
_NOT_TEXT = {
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text: save it as UTF-8",
    (b"\x1f\x8b", b"PK\3\4", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "is compressed: unpack it first",
    (b"\x7fELF",): "is a program, and not its output: see `cushim inspect`",
}


def main(ctx: Context, given: Given) -> int:
    [file] = given.words or ["-"]
    data, excerpt = read_input(file, matching.MAX_BYTES), Excerpt()
    for starts, why in _NOT_TEXT.items():
        if data.startswith(starts):
            raise Failure(f"{'stdin' if file == '-' else file} {why}")
    for start in range(0, len(data), RECENT):
        excerpt.add(data[start : start + RECENT])
    diagnoses = matching.diagnose(FailedBuild(ctx, excerpt.text()))
    if given.json:
        say_json([found.as_data() for found in diagnoses])
    elif not diagnoses:
        say("No fault that cushim knows shows in this output.")
    else:
        for found in diagnoses:
            _show(found)
    return 0 if diagnoses else 1


def _show(found: fault.Diagnosis) -> None:
    heading(found.name, f"  seen    {found.line}", f"  cause   {found.cause}")
    say(*(f"  {label:6}  {sentence}" for label, sentence in labelled(found.cures)))
    is_fixed = found.handling == fault.EXPLAINED and any(cure.is_automatic for cure in found.cures)
    say(f"  cushim  {_BY_FIX if is_fixed else _HANDLING[found.handling]}", "")


COMMAND = Subcommand(main, _HELP, JSON, "[FILE]")
