from __future__ import annotations

from cushim.audit import faults
from cushim.cli.base import Reporting, heading, read_input, say, say_json

_HANDLING = {
    faults.REPAIRED: "repairs this: run the build with `cushim run`",
    faults.OPT_IN: "repairs this if the config enables the rule",
    faults.EXPLAINED: "does not repair this: no safe repair exists",
    faults.UNFORESEEN: "does not repair this: no wrapper can foresee it",
}


class Diagnose(Reporting):
    """Name the cause and the cure, from a failed build's output in a file or on stdin"""

    def main(self, file: str = "-") -> int:
        found = faults.faults_in(read_input(file, faults.MAX_BYTES).decode(errors="replace"))
        if self.as_json:
            keys = ("name", "cause", "cure", "handling")
            say_json(
                [{**{key: getattr(one, key) for key in keys}, "line": at} for one, at in found]
            )
        elif not found:
            say("No fault that cushim knows shows in this output.")
        else:
            for fault, line in found:
                heading(fault.name)
                say(f"  seen    {line}", f"  cause   {fault.cause}", f"  cure    {fault.cure}")
                say(f"  cushim  {_HANDLING[fault.handling]}", "")
        return int(not found)
