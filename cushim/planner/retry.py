"""Running the call here, and not by the launcher's exec, to see how it ends.

Under `--adapt`, a compile that fails for a known cause is adapted and run again. The run is the
real one, so a call that works is made only once, and exactly as it was planned.
"""

from __future__ import annotations

import os
import subprocess
import tempfile

from cushim.argv.response import is_rereadable
from cushim.base.context import Context
from cushim.base.fast_stdlib import NamedTuple, re, suppress
from cushim.call.call import Call
from cushim.call.link.trial import names_a_pipe, try_preprocessor
from cushim.cuda.error_patterns import plain
from cushim.planner import foresight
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
    complaint: str = ""  # What it says in English, whatever the build's language.


def can_be_run_here(planned: Plan) -> bool:
    """A pipe can be neither read nor written twice."""
    call, command = planned.call, planned.call.command
    output = command.value("-o")
    streams = output == "-" or output.startswith(("/dev/std", "/dev/fd/"))
    if planned.said(REFUSAL) or streams or command.dry or command.has("-run"):
        return False
    return not names_a_pipe(call) and all(is_rereadable(arg.value) for arg in command.sources)


def run_and_adapt(planned: Plan) -> tuple[Plan, Finished]:
    # A probe must keep its answer.
    if planned.call.is_probe or planned.said(EXPLANATION):
        return planned, _finished(planned.call)
    text = ""
    if planned.call.settings.adapt and foresight.is_slow(planned.call):
        planned, text = _past_the_preprocessor(planned)
    first, complaints = planned.call, foresight.recalled(planned.call, text) if text else []
    for complaint in complaints:
        planned = _adapted(planned, complaint)
    for _ in range(_MAX_TRIES):
        done = _finished(planned.call)
        if not (done.status > 0 or re.search(_IMPLICIT, done.complaint)):
            break
        if (adapted := _adapted(planned, done.complaint)).changes == planned.changes:
            break
        planned, complaints = adapted, [*complaints, done.complaint]
        if text:
            foresight.remember(first, text, complaints)
    return planned, done


def _past_the_preprocessor(planned: Plan) -> tuple[Plan, str]:
    """With the preprocessed text, unless that step still fails."""
    for _ in range(_MAX_TRIES):
        trial = try_preprocessor(planned.call)
        if trial.passed:
            return planned, trial.output
        if (adapted := _adapted(planned, plain(trial.output))).changes == planned.changes:
            break
        planned = adapted
    return planned, ""


def _adapted(planned: Plan, complaint: str) -> Plan:
    with suppress(StepFailed, Clash):
        return after_failure(planned, complaint)
    return planned


def _finished(call: Call) -> Finished:
    ctx = call.ctx.as_started()
    done = in_english = _run(call, ctx)
    if ctx.language and (done.status > 0 or b"cudaThread" in done.stderr):
        in_english = _run(call, ctx.changed({"LC_ALL": "C"}))
    said = in_english.stderr + in_english.stdout if done.status else in_english.stderr
    return done._replace(complaint=plain(said.decode(errors="replace")))


def _run(call: Call, ctx: Context) -> Finished:
    """Our own stdout is the reply. If the build shows on a terminal, the compiler gets one too."""
    # While it waits for us, the launcher has set its stderr aside as descriptor 10.
    is_terminal = os.isatty(2) or "/dev/pts/" in os.path.realpath(f"/proc/{os.getppid()}/fd/10")
    source, sink = os.openpty() if is_terminal else os.pipe()
    with tempfile.TemporaryFile() as stdout:
        process = subprocess.Popen(
            [call.tool, *call.argv],
            env=ctx.env,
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
        stderr = stderr.replace(b"\r\n", b"\n") if is_terminal else stderr
        return Finished(status, stdout.read(), stderr)
