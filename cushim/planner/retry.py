"""Under `--adapt`: run the compile itself, and if it fails for a known cause, adapt it and retry.

The run is the real one, so a compile that works is made only once, and exactly as it was planned.
"""

from __future__ import annotations

import os
import subprocess
import tempfile

from cushim.argv.response import is_rereadable
from cushim.base.fast_stdlib import NamedTuple, re, suppress
from cushim.call.call import Call
from cushim.call.link.trial import names_a_pipe
from cushim.cuda.error_patterns import plain
from cushim.planner.apply import Clash
from cushim.planner.plan import Plan, after_failure
from cushim.rules.finding import EXPLANATION, REFUSAL, StepFailed

_MAX_TRIES = 12
# C only warns of a function that is not declared, and the link fails later.
_IMPLICIT = r"(?:implicit declaration of|call to undeclared) function 'cu"


class Finished(NamedTuple):
    status: int  # Negative for a signal.
    stdout: bytes
    stderr: bytes


def can_be_retried(planned: Plan) -> bool:
    """A probe must keep its answer, and a pipe can be neither read nor written twice."""
    call, command = planned.call, planned.call.command
    output = command.value("-o")
    streams = output != os.devnull and (
        output == "-" or output.startswith(("/dev/std", "/dev/fd/"))
    )
    if planned.said(EXPLANATION, REFUSAL) or streams or command.dry or command.has("-run"):
        return False
    is_question = call.is_probe or names_a_pipe(call)
    return not is_question and all(is_rereadable(arg.value) for arg in command.sources)


def until_it_compiles(planned: Plan) -> tuple[Plan, Finished]:
    for _ in range(_MAX_TRIES):
        done = _run(planned.call)
        said = plain((done.stderr + done.stdout * bool(done.status)).decode(errors="replace"))
        if done.status < 0 or not (done.status or re.search(_IMPLICIT, said)):
            break
        adapted = planned
        with suppress(StepFailed, Clash):
            adapted = after_failure(planned, said)
        if adapted.changes == planned.changes:
            break
        planned = adapted
    return planned, done


def _run(call: Call) -> Finished:
    """Our own stdout is the reply. If the build shows on a terminal, the compiler gets one too."""
    # While it waits for us, the launcher has set its stderr aside as descriptor 10.
    is_terminal = os.isatty(2) or "/dev/pts/" in os.path.realpath(f"/proc/{os.getppid()}/fd/10")
    source, sink = os.openpty() if is_terminal else os.pipe()
    with tempfile.TemporaryFile() as stdout:
        process = subprocess.Popen(
            [call.tool, *call.argv],
            env=call.ctx.as_started().env,
            stdout=stdout,
            stderr=sink,
            close_fds=False,  # make passes its jobserver as open descriptors.
        )
        os.close(sink)
        pieces = []
        with suppress(OSError):  # A terminal's way of saying that it was closed.
            while piece := os.read(source, 1 << 16):
                pieces.append(piece)
        os.close(source)
        status = process.wait()
        stdout.seek(0)
        stderr = b"".join(pieces)
        return Finished(
            status, stdout.read(), stderr.replace(b"\r\n", b"\n") if is_terminal else stderr
        )
