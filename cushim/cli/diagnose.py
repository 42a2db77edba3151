from __future__ import annotations

from cushim.cli.base import Reporting, read_input
from cushim.cli.output import Failure, heading, say, say_json
from cushim.diagnosis import fault, matching
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.output.excerpt import RECENT, Excerpt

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


class Diagnose(Reporting):
    """Name the cause and the cure, from the saved output of a build or a program.

    The exit status is 0 if it finds a fault that it knows, and 1 if it finds none.

    Examples:
        cushim diagnose build.log
        make 2>&1 | cushim diagnose
    """

    ARGUMENTS = "[FILE]"

    def main(self, file: str = "-") -> int:
        data, excerpt = read_input(file, matching.MAX_BYTES), Excerpt()
        if why := next((why for starts, why in _NOT_TEXT.items() if data.startswith(starts)), ""):
            raise Failure(f"{'stdin' if file == '-' else file} {why}")
        for at in range(0, len(data), RECENT):
            excerpt.add(data[at : at + RECENT])
        found = matching.diagnose(FailedBuild(self.ctx, excerpt.text()))
        if self.as_json:
            say_json([one.as_data() for one in found])
        elif not found:
            say("No fault that cushim knows shows in this output.")
        for one in () if self.as_json else found:
            heading(one.name, f"  seen    {one.line}", f"  cause   {one.cause}")
            say(
                *(
                    f"  {'or  ' if at else 'cure'}    {cure.sentence}"
                    for at, cure in enumerate(one.cures)
                )
            )
            is_fixed = one.handling == fault.EXPLAINED and any(
                cure.is_automatic for cure in one.cures
            )
            say(f"  cushim  {_BY_FIX if is_fixed else _HANDLING[one.handling]}", "")
        return int(not found)
