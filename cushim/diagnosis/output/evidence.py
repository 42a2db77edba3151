"""Which lines of a cleaned log can show why the build failed."""

from __future__ import annotations

import re
from collections.abc import Iterator

_END = 48 << 10  # So much of a long log's end is searched whole,
_SIFTED = 192 << 10  # and so much of the complaints before it. Every symptom is a pass over them.
_CONTEXT = 4  # The lines after a complaint that a symptom may read.

_ERROR = re.compile(
    r"(?m)^(?!warning: |cuobjdump )(?:.*[:);] |\w+ )?"
    r"(?:fatal error|error|fatal|ERROR|\w*Error)\b ?[:#]|undefined ref"
)
_COMPLAINT = re.compile(
    r"[Ee]rror\b|ERROR|[Ff]atal|undefined|[Cc]annot |[Nn]ot found|NOT find|No such|Killed|needed by"
)
_REMARK = re.compile(r"(?i)(warning|\bnote|\bremark)\b( #\S+)? ?:|^-- ")
# The failures of configure's, CMake's and a setup.py's test programs are answers, not faults.
_PROBE = re.compile(
    r"\S*\b(conftest|Check(IncludeFiles?|SymbolExists|FunctionExists)|tmp\w{8}/a)\.c\w*\b"
)
_COMMAND = re.compile(r"\++ |(\[\d+/\d+\] |#\$ |: && |cd \S+ && )?[\w+./-]+ --?[A-Za-z]")
# Each layer above the one that failed reports the failure again.
_ECHO = re.compile(
    r"subprocess-exited|CalledProcessError|Error (compiling objects|building extension)"
    r"|[Ff]ailed (building|to build|to solve|to run custom)|Could not build wheels"
    r"|exit (code|status)|-(failed|failure|for-install)\b|configuration failed|Command errored out"
    r"|\*\*\* .*(Error (2|127)\b|Waiting for)|build stopped|FAILED: "
    r"|errors occurred|CMakeError\.log|[Ee]ncountered error while"
    r"|scons: building terminated|did (not|NOT) (run|complete) successfully"
    r"|Traceback|^File \"|^raise |During handling|above exception|^(note|hint|INFO): |^Aborted"
    r"|Invalid handle\. Cannot load|returned an error|CMake Error|^cushim: |^Use --verbose_fail"
)
_TROUBLE = re.compile(
    r"(?i:\b(error|fatal|fail(ed|ure|s)?|panicked|abort(ed)?)\b)|\wError\b|\wException\b|ERR!"
    r"|\*\*\* |[Cc]annot |[Cc]ould (not|NOT) |[Nn]ot found|No such|undefined|Segmentation|Killed"
)
_OUTLIVED = (
    r".*\n(?:.*\n){0,3}?(?:compilation terminated|collect2: error|1 error generated).*\n"
    r"(?:.*\n)*?(?P<error>\S+:\d+:(?:\d+:)? (?:fatal )?error.*)"
)
_GPU_WORDS = re.compile(
    r"\bnvcc\b|\.cuh?\b|tmpxft_|cudafe|\bcicc\b|ptxas|nvlink|fatbin|FatBin|nvptx|\bsm_\d\d"
    r"|\bCUDA|_CUDA|[/_-]l?(ib)?cuda|\bcuda[A-Z_/]|\bnvc(\+\+)?-|pgacclnk|libomptarget|-fsycl"
    r"|host_config\.h|\b(lib)?cu(blas|dnn|fft|rand|solver|sparse)|nvvm|__shfl|__global__"
)
# A configure step's word that CUDA is off, or its mere question, is no sign of GPU work.
_TURNED_OFF = re.compile(
    r"(?i)\b(off|no|none|false|disabled?|without|not ?found|not find|skipp\w+)\b|=0\b|Looking for"
    r"|^checking "
)


def relevant_lines(text: str) -> str:
    """Without echoed commands, and of a long log only the first complaints and the end."""
    lines = [line for line in text.split("\n") if not _is_command(line)]
    text = "\n".join(lines)
    if len(text) <= _SIFTED + _END:
        return text
    end = text[-_END:].split("\n")[1:]
    return "\n".join([*_complaints(lines[: len(lines) - len(end)]), *end])


def has_errors(text: str) -> bool:
    return "CMake Error" in text or bool(_ERROR.search(text))


def line_of(match: re.Match[str]) -> str:
    """The line in which it starts, up to its end."""
    return match.string[match.string.rfind("\n", 0, match.start()) + 1 : match.end()]


def is_quoted(text: str, start: int, takes_probes: bool = False) -> bool:
    """Is the line at `start` a line of source, or a probe's?"""
    line, _, rest = text[start : start + 8192].partition("\n")
    if re.match(r"(\d+ )?\| ", line) or (_PROBE.match(line) and not takes_probes):
        return True
    before = text[text.rfind("\n", 0, max(start - 1, 0)) + 1 : start]
    marked = before.startswith('File "') or re.match(r"[~ ]*\^[~^ ]*(\n|$)", rest)
    return bool(marked) and not line.startswith('File "') and not _ERROR.search(line)


def is_remark(match: re.Match[str], start: int) -> bool:
    """Is it in a warning, and does it reach no error?"""
    lead = match.string[start : match.start() + 1]
    return bool(_REMARK.search(lead)) and not _ERROR.search(match[0])


def mentions_gpu(text: str) -> bool:
    index = 0
    while found := _GPU_WORDS.search(text, index):
        index = text.find("\n", found.end()) + 1 or len(text)
        line = text[text.rfind("\n", 0, found.start()) + 1 : index]
        if _ERROR.search(line) or ".cu" in line or not _TURNED_OFF.search(line):
            return True
    return False


def is_trouble(line: str) -> bool:
    """Is it a complaint, and not only a later layer's report of one?"""
    return bool(_TROUBLE.search(line)) and not (
        _ECHO.search(line) or "*** " in line or _REMARK.search(line)
    )


def was_survived(text: str, start: int, end: int) -> bool:
    """Did the build go on after these lines, to fail over something else?"""
    line, later = text[start:].partition("\n")[0], text[end:].split("\n")[1:]
    # A shell that misses a program gives 127. Any other end of that recipe has another cause.
    is_shells = bool(re.search(r": ([cC]ommand )?not found$|^make\S*: .*No such file", line))
    was_trouble = False
    for index, other in enumerate(later):
        if _REMARK.search(other[:200]) or not _TROUBLE.search(other):
            continue
        if status := re.search(r"\*\*\* .*Error (\d+)", other):
            if status[1] == "127" or (not is_shells and index < _CONTEXT * 10):
                return False
            return not (was_trouble or status[1] == "2")
        if not _ECHO.search(other):
            if not (_GPU_WORDS.search(other) or re.search("(?i)nvidia|gpu|cuda", other)):
                return True
            was_trouble = True
    return False


def was_outlived(text: str, end: int) -> bool:
    """Did that command end, and a later one fail in other code? Two failed jobs are both causes."""
    later = re.match(_OUTLIVED, text[end:])
    failed_jobs = re.findall(r"\*\*\* .*Error 1\b|FAILED: ", text) if later else ()
    return bool(later and len(failed_jobs) < 2 and not mentions_gpu(later["error"]))


def _is_command(line: str) -> bool:
    # Parallel jobs can leave one's error at the end of another's command.
    return bool(_COMMAND.match(line)) and not re.search(r" (error|fatal) ?: |-Fatal-", line)


def _complaints(lines: list[str]) -> Iterator[str]:
    seen: set[str] = set()
    room, kept_to = _SIFTED, 0
    for index, line in enumerate(lines):
        word = _COMPLAINT.search(line)
        if not word or (_REMARK.search(line, 0, word.start()) and word[0] != "needed by"):
            continue
        if line[word.start() :] not in seen:  # The same words for another file add nothing.
            seen.add(line[word.start() :])
            for kept in lines[max(index - 2, kept_to) : index + 1 + _CONTEXT]:
                room -= len(kept) + 1
                yield kept
            kept_to = index + 1 + _CONTEXT
        if room < 0:
            return
