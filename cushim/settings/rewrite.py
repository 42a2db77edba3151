"""Setting keys in the text of a config, with all the rest kept as it was."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cushim.settings.values import InvalidSetting, parse_toml

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_VALUE = rf"""(?:{_STRING}|\[(?:{_STRING}|#[^\n]*\n|[^\]"'#])*\]|[^\s#"'\[]+)"""
_FIRST_TABLE = r"(?m)^(?:[ \t]*#.*\n)*[ \t]*\[[\w .\"'+-]+\][ \t]*(?:#.*)?\r?$"


def with_lines(path: str, text: str, lines: Sequence[str]) -> str:
    """Each line is `key = value`, for the top level."""
    newline = "\r\n" if "\r\n" in text else "\n"
    first_table = re.search(_FIRST_TABLE, text)
    end = first_table.start() if first_table else len(text)
    top, tables = text[:end], text[end:]
    expected = {key.lower(): value for key, value in parse_toml(path, text).items()}
    for line in lines:
        key, _, value = line.partition(" = ")
        expected |= parse_toml(path, line)
        if old := re.search(rf"""(?im)^([ \t]*["']?{key}["']?[ \t]*=[ \t]*)({_VALUE})""", top):
            inner_comments = re.findall(r"#[^\n]*\n", re.sub(_STRING, "", old[2]))
            top = "".join([top[: old.start()], *inner_comments, old[1], value, top[old.end() :]])
        else:
            settings = top.rstrip()
            blank_lines = top[len(settings) :] or newline
            top = f"{settings}{newline}{line}{blank_lines}" if settings else f"{line}{newline}{top}"
    if {key.lower(): value for key, value in parse_toml(path, top + tables).items()} != expected:
        raise InvalidSetting(f"{path} cannot be edited safely, so put in: {'; '.join(lines)}")
    return top + tables
