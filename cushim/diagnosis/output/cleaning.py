"""From a log as people save it to the lines as the tools wrote them."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator

from cushim.cuda.error_patterns import plain

_MAX_LINE = 4000
_PREFIX = "|".join(
    (
        r"([^\t\n]{0,200}\t){0,2}\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,]*(Z|[+-][\d:]+)?\]?",
        r"\[? *\d\d:\d\d:\d\d[\d.]*\]?",  # Jenkins, ts
        r"#\d+ \d+\.\d+|\d+\.\d{1,3}(?= |$)",  # Docker
        r" *[\u2502\u2503>]|\d\d[OE]\+?(?= )",  # uv, rattler-build, quoted mail, GitLab
        r" *cargo:warning=",
        r"\|(?= +\S)(?! *[~^+])",  # BitBake. A compiler's own `|` lines are indented.
    )
)


def cleaned(output: str) -> str:
    """No colours, stamps, indentation or wrapping, and single spaces."""
    text = plain(_unquoted(output)).replace("\r\n", "\n")
    text = re.sub(rf"(?m)^(?:(?:{_PREFIX}) ?){{1,4}}", "", text.replace("\r", "\n"))
    lines = (" ".join(line[:_MAX_LINE].split()) for line in _unwrapped(text.split("\n")))
    return "\n".join(filter(None, lines))


def _unquoted(output: str) -> str:
    """Docker and others keep each line of a log as a string in a line of JSON."""

    def said(line: re.Match[str]) -> str:
        with contextlib.suppress(ValueError, RecursionError):
            record = json.loads(line[0])
            texts = (record.get(key) for key in ("log", "message", "msg", "line", "text", "stream"))
            return next(
                (
                    text.rstrip("\n")
                    for text in texts
                    if isinstance(text, str) and text not in ("stdout", "stderr")
                ),
                line[0],
            )
        return line[0]

    return re.sub(r'(?m)^\{".*\}(?=\r?$)', said, output)


def _unwrapped(lines: list[str]) -> Iterator[str]:
    """CMake folds each line of its messages into a paragraph, two columns further in."""
    margin, is_warning = -1, False
    paragraph: list[str] = []
    for line in (*lines, ""):
        indent = len(line) - len(line.lstrip())
        inside = 0 <= margin < indent and bool(line.strip())
        if paragraph and not (inside and indent == margin + 2):
            yield " ".join(["warning:", *paragraph] if is_warning else paragraph)
            paragraph = []
        if inside:
            paragraph.append(line)
            continue
        if line.strip():
            heading = line.lstrip().startswith(
                ("CMake Error", "CMake Warning", "CMake Deprecation")
            )
            margin, is_warning = indent if heading else -1, "CMake Error" not in line
        yield line
