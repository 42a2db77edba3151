"""Setting variables in each shell's own words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Callable, NamedTuple

from cushim.base.text import shell_word
from cushim.settings.values import InvalidSetting


class Syntax(NamedTuple):
    assign: str
    remove: str
    quote: Callable[[str], str]


def _fish_word(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _csh_word(text: str) -> str:
    if "\n" in text:
        raise InvalidSetting(f"tcsh cannot be given a line break, as in {text!r}")
    return "'" + text.replace("'", "'\\''").replace("!", "\\!") + "'"


_POSIX = Syntax("export {}={};", "unset {};", shell_word)
SHELLS = {
    **dict.fromkeys(("bash", "zsh", "sh", "dash", "ksh"), _POSIX),
    "fish": Syntax("set -gx {} {};", "set -e {};", _fish_word),
    **dict.fromkeys(("tcsh", "csh"), Syntax("setenv {} {};", "unsetenv {};", _csh_word)),
}


def script(shell: str, changes: Mapping[str, str | None]) -> list[str]:
    """Lines that set each variable, or unset it for None."""
    assign, remove, quote = SHELLS[shell]
    return [
        remove.format(name) if value is None else assign.format(name, quote(value))
        for name, value in changes.items()
        if name.isidentifier()
    ]
